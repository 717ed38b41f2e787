//! Marks the comments, strings, numbers and keywords of code, for the page's style sheet to colour.
//!
//! Languages are told apart only by how they write comments and strings. Full grammars would add
//! megabytes to the program.

use std::{fmt::Write, sync::LazyLock};

use askama::filters::{Escaper, Html};
use regex::Regex;

const KEYWORDS: &str = "and|as|async|await|break|case|catch|class|const|continue|def|defer|do|\
    done|elif|else|end|enum|esac|except|export|extends|false|False|fi|finally|fn|for|from|func|\
    function|if|impl|import|in|interface|let|loop|match|mod|mut|new|nil|None|not|null|or|package|\
    private|pub|public|raise|return|self|static|struct|switch|then|this|throw|trait|true|True|try|\
    type|use|var|void|while|with|yield";

const SLASH_COMMENT: &str = r"//.*|/\*(?s:.*?)(?:\*/|\z)";
const HASH_COMMENT: &str = r"(?m:^|[ \t])#.*";
/// A string may be left open, which keeps the search linear.
const QUOTED: &str = r#""(?:[^"\\\n]|\\.)*"?"#;
const ALSO_QUOTED: &str = r"(?-u:\B)'(?:[^'\\\n]|\\.)*'?|`[^`]*`?";

/// Each group's name is a class in the style sheet.
fn lexer(comment: &str, string: &str) -> Regex {
    let pattern = format!(
        r"(?<comment>{comment})|(?<string>{string}|{QUOTED})|(?-u:\b)(?:(?<number>[0-9][0-9a-fx_.]*)|(?<keyword>{KEYWORDS}))(?-u:\b)"
    );
    Regex::new(&pattern).expect("a valid expression")
}

fn lexer_for(language: &str) -> Option<&'static Regex> {
    static SLASHES: LazyLock<Regex> = LazyLock::new(|| lexer(SLASH_COMMENT, ALSO_QUOTED));
    static RUST: LazyLock<Regex> = LazyLock::new(|| lexer(SLASH_COMMENT, r"'\\?.'"));
    static HASHES: LazyLock<Regex> =
        LazyLock::new(|| lexer(HASH_COMMENT, &format!(r#""""(?s:.*?)(?:"""|\z)|{ALSO_QUOTED}"#)));
    static DASHES: LazyLock<Regex> = LazyLock::new(|| lexer("--.*", ALSO_QUOTED));
    static DIFF: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?m)^(?:(?<comment>(?:@@|\*\*\*).*)|(?<added>\+.*)|(?<removed>-.*))")
            .expect("a valid expression")
    });
    Some(match language.to_ascii_lowercase().as_str() {
        "c" | "h" | "cc" | "cpp" | "c++" | "hpp" | "cs" | "csharp" | "css" | "dart" | "go"
        | "java" | "js" | "jsx" | "mjs" | "javascript" | "json" | "jsonc" | "jsonl" | "kt"
        | "kotlin" | "php" | "proto" | "scala" | "swift" | "ts" | "tsx" | "typescript" | "zig" => {
            &SLASHES
        }
        "rs" | "rust" => &RUST,
        "sh" | "bash" | "zsh" | "shell" | "console" | "dockerfile" | "ex" | "elixir" | "make"
        | "nix" | "pl" | "perl" | "py" | "python" | "r" | "rb" | "ruby" | "tf" | "toml"
        | "yaml" | "yml" => &HASHES,
        "sql" | "lua" | "hs" | "haskell" => &DASHES,
        "diff" | "patch" => &DIFF,
        _ => return None,
    })
}

/// `code`, escaped. `language` is a name or a file extension; an unknown one is not coloured.
pub fn html(code: &str, language: &str) -> String {
    let (mut out, mut copied) = (String::new(), 0);
    if let Some(lexer) = lexer_for(language) {
        for groups in lexer.captures_iter(code) {
            let mut classes = lexer.capture_names().flatten();
            if let Some((class, token)) = classes.find_map(|name| Some((name, groups.name(name)?)))
            {
                escape(&code[copied..token.start()], &mut out);
                write!(out, "<span class=\"{class}\">").ok();
                escape(token.as_str(), &mut out);
                out.push_str("</span>");
                copied = token.end();
            }
        }
    }
    escape(&code[copied..], &mut out);
    out
}

fn escape(text: &str, out: &mut String) {
    Html.write_escaped_str(out, text).ok();
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tokens_are_marked_and_everything_is_escaped() {
        for (language, code, expected) in [
            ("rs", "fn f<'a>() // <", "[keyword]fn[] f&#60;&#39;a&#62;() [comment]// &#60;[]"),
            (
                "sh",
                "echo $# '#' 12 # if",
                "echo $# [string]&#39;#&#39;[] [number]12[][comment] # if[]",
            ),
            ("js", "iffy /* open", "iffy [comment]/* open[]"),
            ("sql", "x1 -- y", "x1 [comment]-- y[]"),
            ("diff", "-a\n+b\n c-", "[removed]-a[]\n[added]+b[]\n c-"),
            ("prose", "if <", "if &#60;"),
        ] {
            let marked = html(code, language).replace("<span class=\"", "[");
            assert_eq!(marked.replace("\">", "]").replace("</span>", "[]"), expected);
        }
    }
}
