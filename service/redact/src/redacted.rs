//! Text that has been through the redactor. Whatever leaves the machine takes this type.

use std::{borrow::Cow, fmt, ops::Deref};

use serde::{Serialize, Serializer};

/// Text with its secrets replaced. Only a [`Redactor`](crate::Redactor) can make one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Redacted<'a>(pub(crate) Cow<'a, str>);

impl Redacted<'_> {
    pub fn into_owned(self) -> Redacted<'static> {
        Redacted(Cow::Owned(self.into_string()))
    }

    pub fn into_string(self) -> String {
        self.0.into_owned()
    }
}

impl Deref for Redacted<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Redacted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Serialize for Redacted<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self)
    }
}
