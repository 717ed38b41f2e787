//! Forgiving, borrowed access to an agent's JSON.
//!
//! A value is decoded only when it is asked for. One that is absent or of another type reads as
//! empty, so an odd field or a lone surrogate never costs the rest of its record.

use std::{borrow::Cow, fmt, ops::Index};

use confab_proto::{Millis, hook::lossy_string};
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

/// The text of one JSON value, or nothing.
#[derive(Clone, Copy, Debug, Default)]
pub struct Json<'a>(&'a str);

/// The fields of a JSON object, in order.
#[derive(Debug, Default)]
pub struct Object<'a>(Vec<(&'a str, Json<'a>)>);

impl<'a> Json<'a> {
    pub fn raw(self) -> &'a str {
        self.0
    }

    pub fn is_present(self) -> bool {
        !matches!(self.0, "" | "null")
    }

    pub fn is_true(self) -> bool {
        self.0 == "true"
    }

    pub fn object(self) -> Object<'a> {
        if self.0.starts_with('{') { Object::parse(self.0) } else { Object::default() }
    }

    /// One field. For several, call [`Self::object`] once.
    pub fn get(self, name: &str) -> Self {
        self.object()[name]
    }

    pub fn list(self) -> impl Iterator<Item = Json<'a>> {
        let values = self.0.starts_with('[').then(|| serde_json::from_str(self.0).ok());
        let values: Vec<&RawValue> = values.flatten().unwrap_or_default();
        values.into_iter().map(|value| Json(value.get()))
    }

    pub fn objects(self) -> impl Iterator<Item = Object<'a>> {
        self.list().map(Self::object)
    }

    /// A string with its escapes left in: for tags and ids, which have none.
    pub fn word(self) -> &'a str {
        self.0.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or_default()
    }

    pub fn text(self) -> Cow<'a, str> {
        let word = self.word();
        if memchr::memchr(b'\\', word.as_bytes()).is_none() {
            return word.into();
        }
        lossy_string(self.0).unwrap_or_default().into()
    }

    /// A string that is not empty.
    pub fn string(self) -> Option<String> {
        Some(self.text().into_owned()).filter(|text| !text.is_empty())
    }

    /// A string, or the `text` of each block in a list, one to a line.
    pub fn prose(self) -> Cow<'a, str> {
        if self.0.starts_with('[') {
            join_lines(self.list().map(|block| block.get("text").text())).into()
        } else {
            self.text()
        }
    }

    pub fn number(self) -> Option<i64> {
        self.0.parse().ok()
    }

    pub fn count(self) -> u64 {
        self.0.parse().unwrap_or_default()
    }

    /// An RFC 3339 time, or milliseconds since the epoch.
    pub fn time(self) -> Option<Millis> {
        self.number().or_else(|| self.word().parse().ok().map(jiff::Timestamp::as_millisecond))
    }
}

impl<'a> Object<'a> {
    /// Text that is not an object gives one with no fields.
    pub fn parse(text: &'a str) -> Self {
        serde_json::Deserializer::from_str(text).deserialize_map(Fields).unwrap_or_default()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&'a str, Json<'a>)> {
        self.0.iter().copied()
    }
}

impl<'a> Index<&str> for Object<'a> {
    type Output = Json<'a>;

    fn index(&self, name: &str) -> &Json<'a> {
        self.0.iter().find(|(key, _)| *key == name).map_or(&Json(""), |(_, value)| value)
    }
}

/// Writes an object whose values are JSON text already.
#[derive(Default)]
pub struct Builder(Vec<(String, String)>);

impl Builder {
    pub fn copy(object: &Object<'_>) -> Self {
        Self(object.iter().map(|(name, value)| (name.into(), value.0.into())).collect())
    }

    pub fn without(mut self, name: &str) -> Self {
        self.0.retain(|(key, _)| key != name);
        self
    }

    pub fn raw(self, name: &str, json: impl Into<String>) -> Self {
        let mut builder = self.without(name);
        builder.0.push((name.into(), json.into()));
        builder
    }

    pub fn text(self, name: &str, text: &str) -> Self {
        self.raw(name, serde_json::Value::from(text).to_string())
    }

    pub fn list(self, name: &str, values: &[String]) -> Self {
        self.raw(name, format!("[{}]", values.join(",")))
    }

    /// Adds nothing for a value that is absent.
    pub fn copied(self, name: &str, value: Json<'_>) -> Self {
        if value.is_present() { self.raw(name, value.0) } else { self }
    }

    pub fn finish(self) -> String {
        let fields: Vec<_> =
            self.0.iter().map(|(name, json)| format!("\"{name}\":{json}")).collect();
        format!("{{{}}}", fields.join(","))
    }
}

/// Joins the texts that are not empty.
pub fn join_lines(texts: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let mut joined = String::new();
    for text in texts {
        if !joined.is_empty() && !text.as_ref().is_empty() {
            joined.push('\n');
        }
        joined.push_str(text.as_ref());
    }
    joined
}

struct Fields;

impl<'a> Visitor<'a> for Fields {
    type Value = Object<'a>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> Result<Object<'a>, A::Error> {
        let mut fields = Vec::with_capacity(24);
        while let Some((key, value)) = map.next_entry::<&RawValue, &RawValue>()? {
            fields.push((Json(key.get()).word(), Json(value.get())));
        }
        Ok(Object(fields))
    }
}

/// `from_utf8` is several times faster than the lossy form, and nearly always enough.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed)
}
