//! Turns a message row into a line. Values are copied as text, so none is changed on the way.

use confab_proto::Millis;

use crate::json::{Builder, Json, Object};

/// Tool parts that never finished, which the backend does not expect among `parts`.
pub const UNFINISHED_PARTS: &str = "unfinishedParts";
/// The message that this one follows, when those in between were undone.
pub const FOLLOWS: &str = "follows";

pub struct Message<'a> {
    pub id: &'a str,
    pub session: &'a str,
    pub role: &'a str,
    pub created_at: Millis,
    pub data: Object<'a>,
    pub follows: Option<String>,
}

pub fn from_v1(message: &Message<'_>, parts: &[(String, String)], lines: &mut Vec<u8>) {
    let parts = parts.iter().map(|(id, data)| {
        let data = Object::parse(data);
        (id.clone(), is_unfinished_tool(&data), Builder::copy(&data))
    });
    write(message, Builder::copy(&message.data), parts, lines);
}

/// The backend knows only prompts and replies, in version 1's shape.
pub fn from_v2(message: &Message<'_>, lines: &mut Vec<u8>) {
    let data = &message.data;
    let info = Builder::copy(data).without("content").without("text").text("role", message.role);
    let (info, parts) = match message.role {
        "user" => {
            let text = Builder::default().text("type", "text").copied("text", data["text"]);
            (info.without("files"), vec![(false, text)])
        }
        "assistant" => {
            let model = data["model"].object();
            let mut info = info
                .text("modelID", &model["id"].text())
                .text("providerID", &model["providerID"].text());
            if !data["tokens"].is_present() {
                info = info.raw(
                    "tokens",
                    r#"{"input":0,"output":0,"reasoning":0,"cache":{"read":0,"write":0}}"#,
                );
            }
            let parts =
                data["content"].objects().map(|item| (is_unfinished_tool(&item), v2_part(&item)));
            (info, parts.collect())
        }
        _ => return,
    };
    let stem = message.id.trim_start_matches("msg_");
    let parts = parts.into_iter().enumerate();
    let parts = parts.map(|(index, (is_unfinished, part))| {
        (format!("prt_{stem}{index:04}"), is_unfinished, part)
    });
    write(message, info, parts, lines);
}

fn v2_part(item: &Object<'_>) -> Builder {
    if item["type"].word() != "tool" {
        return Builder::copy(item);
    }
    let state = item["state"].object();
    let mut converted =
        Builder::copy(&state).without("content").text("output", &state["content"].prose());
    if state["error"].is_present() {
        converted = converted.text("error", &error_text(state["error"]));
    }
    let time = item["time"].object();
    let time = Builder::default().copied("start", time["created"]).copied("end", time["completed"]);
    Builder::default()
        .text("type", "tool")
        .copied("tool", item["name"])
        .copied("callID", item["id"])
        .raw("state", converted.raw("time", time.finish()).finish())
}

/// A row of version 2 as its `export` writes it.
pub fn original(message: &Message<'_>, lines: &mut Vec<u8>) {
    let row = Builder::copy(&message.data).text("id", message.id).text("type", message.role);
    push(row, message, lines);
}

/// An error is a string, or an object with a message.
pub fn error_text(error: Json<'_>) -> String {
    let messages =
        [error, error.get("message"), error.get("data").get("message"), error.get("name")];
    messages.into_iter().find_map(Json::string).unwrap_or_else(|| error.raw().into())
}

fn is_unfinished_tool(part: &Object<'_>) -> bool {
    part["type"].word() == "tool"
        && !matches!(part["state"].get("status").word(), "completed" | "error")
}

/// Each part comes as its id, whether it is unfinished, and its fields.
fn write(
    message: &Message<'_>,
    info: Builder,
    parts: impl Iterator<Item = (String, bool, Builder)>,
    lines: &mut Vec<u8>,
) {
    let (mut finished, mut unfinished) = (Vec::new(), Vec::new());
    for (id, is_unfinished, part) in parts {
        let part =
            part.text("id", &id).text("sessionID", message.session).text("messageID", message.id);
        if is_unfinished { &mut unfinished } else { &mut finished }.push(part.finish());
    }
    let info = info.text("id", message.id).text("sessionID", message.session);
    let mut line = Builder::default().raw("info", info.finish()).list("parts", &finished);
    if !unfinished.is_empty() {
        line = line.list(UNFINISHED_PARTS, &unfinished);
    }
    push(line, message, lines);
}

fn push(mut line: Builder, message: &Message<'_>, lines: &mut Vec<u8>) {
    if let Some(id) = &message.follows {
        line = line.text(FOLLOWS, id);
    }
    // In JSON, a line break can only be space between tokens.
    lines.extend(line.finish().bytes().filter(|byte| !matches!(byte, b'\n' | b'\r')));
    lines.push(b'\n');
}
