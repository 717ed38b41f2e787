//! The Markdown that models write, made safe to embed: no HTML of its own, no image that a viewer
//! would fetch, and links only to the web and to mail.

use std::fmt::Write;

use pulldown_cmark::{Alignment, CodeBlockKind, Event, LinkType, Options, Parser, Tag, TagEnd};

use super::highlight;

const LINK_SCHEMES: [&str; 3] = ["https://", "http://", "mailto:"];

fn parse(text: &str) -> Parser<'_> {
    let options =
        Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    Parser::new_ext(text, options)
}

fn has_safe_scheme(url: &str) -> bool {
    let starts_with =
        |scheme: &&str| url.get(..scheme.len())?.eq_ignore_ascii_case(scheme).then_some(());
    LINK_SCHEMES.iter().find_map(starts_with).is_some()
}

/// `text` as HTML. An image becomes a link, and a link that may not be followed shows its target.
pub fn html(text: &str) -> String {
    let (mut events, mut safe) = (parse(text), Vec::new());
    let mut link_endings = Vec::new();
    while let Some(event) = events.next() {
        match event {
            Event::Start(Tag::CodeBlock(kind)) => {
                let code: String = std::iter::from_fn(|| match events.next()? {
                    Event::Text(text) => Some(text.into_string()),
                    _ => None,
                })
                .collect();
                let language = match &kind {
                    CodeBlockKind::Fenced(info) => info.split([' ', ',', ':']).next(),
                    CodeBlockKind::Indented => None,
                };
                let code = highlight::html(code.trim_end(), language.unwrap_or_default());
                safe.push(Event::Html(format!("<pre><code>{code}</code></pre>").into()));
            }
            Event::Start(
                Tag::Link { link_type, dest_url, title, id }
                | Tag::Image { link_type, dest_url, title, id },
            ) => {
                if link_type == LinkType::Email || has_safe_scheme(&dest_url) {
                    safe.push(Event::Start(Tag::Link { link_type, dest_url, title, id }));
                    link_endings.push(Event::End(TagEnd::Link));
                } else {
                    link_endings.push(Event::Text(format!(" ({dest_url})").into()));
                }
            }
            Event::End(TagEnd::Link | TagEnd::Image) => safe.extend(link_endings.pop()),
            // Alignment would take a `style` attribute, which the page's policy forbids.
            Event::Start(Tag::Table(columns)) => {
                safe.push(Event::Start(Tag::Table(vec![Alignment::None; columns.len()])));
            }
            Event::Start(Tag::HtmlBlock) => safe.push(Event::Html("<pre>".into())),
            Event::End(TagEnd::HtmlBlock) => safe.push(Event::Html("</pre>".into())),
            Event::Html(text) | Event::InlineHtml(text) => safe.push(Event::Text(text)),
            Event::SoftBreak => safe.push(Event::HardBreak),
            other => safe.push(other),
        }
    }
    let mut html = String::new();
    pulldown_cmark::html::push_html(&mut html, safe.into_iter());
    html
}

/// `text` as a part of a longer Markdown document. Its tags are escaped, and if that does not
/// make it harmless, all of it becomes a block of code.
pub fn markdown(text: &str) -> String {
    let (mut escaped, mut copied) = (String::new(), 0);
    for (event, range) in parse(text).into_offset_iter() {
        if matches!(event, Event::Html(_) | Event::InlineHtml(_)) && range.start >= copied {
            escaped.push_str(&text[copied..range.start]);
            escaped.push_str(&text[range.clone()].replace('<', "&lt;"));
            copied = range.end;
        }
    }
    escaped.push_str(&text[copied..]);
    if is_harmless(&escaped) { escaped } else { fenced(text, "") }
}

/// A fence left open, or the definition of a link, would also change the text that follows.
fn is_harmless(text: &str) -> bool {
    let followed = format!("{text}\n\n---");
    let events = parse(&followed);
    let has_definitions = events.reference_definitions().iter().next().is_some();
    let harmless = events.map(|event| match &event {
        Event::Html(_) | Event::InlineHtml(_) | Event::Start(Tag::Image { .. }) => None,
        Event::Start(Tag::Link { dest_url, .. }) => {
            let is_path = !dest_url.split('/').next().unwrap_or_default().contains(':');
            (is_path || has_safe_scheme(dest_url)).then_some(event)
        }
        _ => Some(event),
    });
    let last = harmless.reduce(|before, event| before.and(event));
    !has_definitions && last == Some(Some(Event::Rule))
}

/// A block of code that `text` cannot close.
pub fn fenced(text: &str, language: &str) -> String {
    let fence = "`".repeat((longest_backtick_run(text) + 1).max(3));
    let language = language.replace(|c: char| !c.is_ascii_alphanumeric(), "");
    format!("{fence}{language}\n{text}\n{fence}")
}

/// One line as a span of code that it cannot close.
pub fn code_span(line: &str) -> String {
    let ticks = "`".repeat(longest_backtick_run(line) + 1);
    let pad = if ticks.len() > 1 || line.is_empty() { " " } else { "" };
    format!("{ticks}{pad}{}{pad}{ticks}", line.replace('\n', " "))
}

/// One line in which nothing is markup.
pub fn literal(line: &str) -> String {
    line.chars().fold(String::new(), |mut escaped, c| {
        let backslash = if "\\`*_[]<>&#~|".contains(c) { "\\" } else { "" };
        write!(escaped, "{backslash}{}", if c == '\n' { ' ' } else { c }).ok();
        escaped
    })
}

fn longest_backtick_run(text: &str) -> usize {
    text.split(|c| c != '`').map(str::len).max().unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn html_has_no_markup_of_the_texts_own() {
        for (text, expected) in [
            ("a <b onclick=x>", "<p>a &lt;b onclick=x&gt;</p>\n"),
            ("<script>\nx\n</script>", "<pre>&lt;script&gt;\nx\n&lt;/script&gt;</pre>"),
            ("[a](JavaScript:x)", "<p>a (JavaScript:x)</p>\n"),
            ("[a](java&#115;cript:x)", "<p>a (javascript:x)</p>\n"),
            ("[a](//example.com)", "<p>a (//example.com)</p>\n"),
            (
                "![a](https://example.com/\"x)",
                "<p><a href=\"https://example.com/%22x\">a</a></p>\n",
            ),
            ("```\"><i>\n<i>\n```", "<pre><code>&#60;i&#62;</code></pre>"),
        ] {
            assert_eq!(html(text), expected);
        }
    }

    #[test]
    fn markdown_is_kept_unless_it_would_reach_beyond_itself() {
        for (text, expected) in [
            ("- `<b>` and [a](src/a.rs:1)", "- `<b>` and [a](src/a.rs:1)"),
            ("a Vec<String>", "a Vec&lt;String>"),
            ("```\nopen", "````\n```\nopen\n````"),
            ("![a](https://example.com)", "```\n![a](https://example.com)\n```"),
            ("<div>\n![a](b)", "```\n<div>\n![a](b)\n```"),
            ("[a]: https://example.com", "```\n[a]: https://example.com\n```"),
            ("[a](javascript:x)", "```\n[a](javascript:x)\n```"),
        ] {
            assert_eq!(markdown(text), expected);
        }
    }
}
