//! The `redaction` section.

use confab_redact::{Counts, Redactor};
use serde_json::{Value, json};

use crate::{configured, standard};

fn with_pattern(entry: Value) -> Redactor {
    configured(json!({"patterns": [entry]}))
}

#[test]
fn redaction_is_on_unless_turned_off() {
    let line = "DB_PASSWORD=hunter2";
    for section in [json!(null), json!({}), json!({"enabled": true, "patterns": null})] {
        assert_eq!(&*configured(section).text(line), "DB_PASSWORD=[REDACTED:PASSWORD]");
    }
    let off = json!({"enabled": false});
    assert_ne!(&*Redactor::ignoring_enabled(Some(&off)).unwrap().text(line), line);
    assert_eq!(&*configured(off).text(line), line);
    assert_eq!(&*configured(json!({"use_default_patterns": false})).text(line), line);
}

#[test]
fn a_pattern_replaces_its_group_in_values_only() {
    let redactor =
        with_pattern(json!({"pattern": r"tkt=(\w+)", "type": "ticket", "capture_group": 1}));
    assert_eq!(
        &*redactor.line(br#"{"tkt=a":"x\ntkt=b\u0063 tkt=d"}"#),
        r#"{"tkt=a":"x\ntkt=[REDACTED:TICKET] tkt=[REDACTED:TICKET]"}"#
    );
}

#[test]
fn a_pattern_leaves_json_numbers_alone() {
    let redactor = with_pattern(json!({"pattern": r"^\d[\d-]+$", "type": "my id\""}));
    assert_eq!(&*redactor.line(br#"[1234,"1234"]"#), r#"[1234,"[REDACTED:MY_ID_]"]"#);
    assert_eq!(&*redactor.line(b"1234"), "1234");
    assert_eq!(&*redactor.line(b"12-34"), "[REDACTED:MY_ID_]");
}

#[test]
fn a_field_pattern_replaces_whole_values_even_in_broken_lines() {
    let redactor =
        with_pattern(json!({"field_pattern": "(?i)^pin$", "pattern": "", "type": "pin"}));
    for line in [
        r#"{"PIN":["@",{"a":"1"},"@"],"spin":"1"}"#,
        r#"cut","pin": "@"}"#,
        r#"{"t":"{\"pin\":\"@\"}"}"#,
    ] {
        let redacted = redactor.line(line.replace('@', "1 2").as_bytes()).into_string();
        assert_eq!(redacted, line.replace('@', "[REDACTED:PIN]"));
    }
}

#[test]
fn with_both_the_pattern_applies_only_under_matching_keys() {
    let redactor = with_pattern(json!({"field_pattern": "card", "pattern": r"\d{4}", "type": "n"}));
    assert_eq!(
        &*redactor.line(br#"{"card":"no 1234","year":"2024"}"#),
        r#"{"card":"no [REDACTED:N]","year":"2024"}"#
    );
}

#[test]
fn a_pattern_that_matches_markers_leaves_them_alone() {
    let redactor = with_pattern(json!({"pattern": "[A-Z]{4,}|x*"}));
    assert_eq!(&*redactor.text("a ABCD [REDACTED:JWT]"), "a [REDACTED:CUSTOM] [REDACTED:JWT]");
}

#[test]
fn expressions_mean_what_they_mean_in_go() {
    for (pattern, text, expected) in [
        (r"\w+", "abé", "@é"),
        (r"\d", "1٣", "@٣"),
        (r"\bk\b", "éké", "é@é"),
        (r"[\w-.]+", "a-b.c d", "@ @"),
        (r"[a-c-e]+", "b-ed", "@d"),
        (r"[][&&~~]+", "a[&~]", "a@"),
        (r"[[:digit:]\s]+", "a1 2", "a@"),
        (r"\Qa.b\E+", "a.bb acb", "@ acb"),
        (r"\${a}{2}|b{,3}", "${a}} b{,3}", "@ @"),
        (r"\<a\>", "<a> a", "@ a"),
        (r"\141\x{62}\p{Greek}", "abλ", "@"),
        (r"(?P<n>a)\/\-", "a/-", "@"),
    ] {
        let redacted = with_pattern(json!({"pattern": pattern, "type": "t"})).text(text);
        assert_eq!(redacted.replace("[REDACTED:T]", "@"), expected, "{pattern}");
    }
}

#[test]
fn the_allowlist_spares_only_whole_matches() {
    let redactor = configured(json!({"allowlist": ["postgres", r"test-\d+"]}));
    assert_eq!(
        &*redactor.text("A_PASSWORD=postgres B_PASSWORD=postgres9 C_PASSWORD=test-12"),
        "A_PASSWORD=postgres B_PASSWORD=[REDACTED:PASSWORD] C_PASSWORD=test-12"
    );
}

#[test]
fn errors_name_the_rule_and_do_not_quote_it() {
    let pattern = |entry| json!({"patterns": [{"pattern": "a"}, entry]});
    for (section, expected) in [
        (
            pattern(json!({"name": "Ticket", "pattern": "hunter2("})),
            r#""Ticket" is not valid: unclosed group in "pattern""#,
        ),
        (
            pattern(json!({"field_pattern": "[hunter2"})),
            r#"number 2 is not valid: unclosed character class in "field_pattern""#,
        ),
        (pattern(json!({"name": "Empty"})), r#""Empty" is not valid: it has neither"#),
        (pattern(json!({"pattern": "a", "capture_group": 1})), "no such group"),
        (pattern(json!({"pattern": "(a{999}){999}"})), "size limit"),
        (pattern(json!({"pattern": "é\\"})), "incomplete escape"),
        (pattern(json!("hunter2")), "it must be an object"),
        (json!({"allowlist": ["hunter2)("]}), "entry 1 of the redaction allowlist"),
        (json!({"enabled": "false"}), r#""enabled" must be true or false"#),
        (json!({"patterns": {}}), r#""patterns" must be a list"#),
        (json!(false), "it must be an object"),
    ] {
        let error = Redactor::from_config(Some(&section)).unwrap_err().to_string();
        assert!(error.contains(expected) && error.ends_with("in config.json"), "{error}");
        assert!(!error.contains("hunter2"), "{error}");
    }
}

#[test]
fn the_fingerprint_follows_the_effective_rules() {
    let same = configured(json!({"enabled": true, "use_default_patterns": true, "patterns": []}));
    assert_eq!(same.fingerprint(), standard().fingerprint());
    let different = [
        json!({}),
        json!({"enabled": false}),
        json!({"allowlist": ["(a)"]}),
        json!({"patterns": [{"pattern": "(a)"}]}),
        json!({"patterns": [{"pattern": "(b)"}]}),
        json!({"patterns": [{"field_pattern": "(a)"}]}),
        json!({"patterns": [{"pattern": "(a)", "type": "t"}]}),
        json!({"patterns": [{"pattern": "(a)", "capture_group": 1}]}),
        json!({"patterns": [{"pattern": "(a)"}], "use_default_patterns": false}),
    ];
    let prints = different.clone().map(|section| configured(section).fingerprint());
    assert_eq!(std::collections::BTreeSet::from(prints).len(), different.len());
}

#[test]
fn counts_add_up_by_type_and_ignore_old_markers() {
    let mut counts = Counts::new();
    for line in ["DB_PASSWORD=hunter2 [REDACTED:JWT]", "redis://:hunter2@a APP_SECRET=hunter2"] {
        standard().line_counted(line.as_bytes(), &mut counts);
    }
    assert_eq!(counts, Counts::from([("PASSWORD".into(), 2), ("SECRET".into(), 1)]));
}
