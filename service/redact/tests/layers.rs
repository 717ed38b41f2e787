//! How JSON, escapes and broken lines are handled.

use fastrand::Rng;

use crate::{standard, template};

/// The secrets of `line` become markers of the types `kinds`, and nothing else changes.
#[track_caller]
fn check(line: &str, kinds: &[&str]) {
    let case = template::case(line, &mut Rng::with_seed(1));
    assert_eq!(case.secrets.len(), kinds.len());
    let mut expected = case.context[0].clone();
    for (kind, text) in kinds.iter().zip(&case.context[1..]) {
        expected += &format!("[REDACTED:{kind}]{text}");
    }
    assert_eq!(&*standard().line(case.text.as_bytes()), expected);
}

#[test]
fn numbers_order_spacing_and_escapes_survive_beside_a_secret() {
    check(
        r#"{"z":9007199254740993, "a":1.0,"a":1e999,"t":"<\u00e9>\/\ud83d «ghp_‹a36›»\n\ud83d\ude00"}"#,
        &["GITHUB_TOKEN"],
    );
}

#[test]
fn a_line_with_no_secret_is_borrowed() {
    let line = br#"{"text":"the password is \"required\"\n","input_tokens":12}"#;
    assert_eq!(standard().line(line).as_ptr(), line.as_ptr());
}

#[test]
fn the_go_clients_field_names_are_redacted_in_any_case() {
    let names = "password PASSWD Secret api_key apikey api_secret token auth_token access_token \
                 refresh_token private_key credential credentials";
    for name in names.split(' ') {
        check(&format!(r#"{{"{name}":"«hunter2024»"}}"#), &["SENSITIVE_FIELD"]);
    }
}

#[test]
fn array_items_inherit_their_key_and_nested_objects_do_not() {
    check(
        r#"{"password":["«hunter2»",{"hint":"swordfish"},["«hunter3»"]],"user":"hunter4"}"#,
        &["SENSITIVE_FIELD"; 2],
    );
}

#[test]
fn text_that_a_record_repeats_is_redacted_in_each_place_by_its_own_key() {
    check(r#"{"a":"x\n PWD=«hunter2»","b":"x\n PWD=«hunter2»"}"#, &["PASSWORD"; 2]);
    check(r#"{"a":"blue \"horse\"","password":"«blue \"horse\"»"}"#, &["SENSITIVE_FIELD"]);
}

#[test]
fn escapes_hide_neither_a_secret_nor_its_key() {
    check(r#"{"t":"a\n«\u0067hp\u005f‹a36›»\tb"}"#, &["GITHUB_TOKEN"]);
    check(r#"{"pass\u0077ord":"«hun\"ter\\2»"}"#, &["SENSITIVE_FIELD"]);
    check(r#"{"t":"redis:\/\/:«‹a12›»@cache"}"#, &["PASSWORD"]);
    check(r#"{"t":"\u001b[1mDB_PASSWORD\u001b[0m=\u001b[32m«hunter2»\u001b[0m"}"#, &["PASSWORD"]);
}

#[test]
fn field_rules_apply_to_lines_that_are_not_json() {
    check(r#"{"n":1e999,"password":"«hunter2»""#, &["SENSITIVE_FIELD"]);
    check(r#"{"password":"«hunter2»"#, &["SENSITIVE_FIELD"]);
    check(r#"of a line","password":"«hunter2»"}"#, &["PASSWORD"]);
    check("\u{feff}{\"password\": \"«hunter2»\"}", &["PASSWORD"]);
}

#[test]
fn invalid_utf8_is_replaced_and_the_line_still_redacted() {
    assert_eq!(
        &*standard().line(b"{\"t\":\"\xff\xfe\",\"password\":\"hunter\xff2\"}"),
        "{\"t\":\"\u{fffd}\u{fffd}\",\"password\":\"[REDACTED:SENSITIVE_FIELD]\"}"
    );
}

#[test]
fn a_pretty_printed_document_is_redacted() {
    check("{⏎  \"env\" : {⏎    \"apiKey\" :⏎ \"«‹h32›»\"⏎  }⏎}⏎", &["SENSITIVE_FIELD"]);
}

#[test]
fn context_reaches_across_array_items() {
    check(r#"{"command":["mysql","-u","root","--password","«hunter2»","shop"]}"#, &["PASSWORD"]);
    check(r#"{"args":["curl","-u","ada:«hunter2»"]}"#, &["PASSWORD"]);
    check(
        r#"{"lines":["+«-----BEGIN PRI‹›VATE KEY-----»","«+‹b64›»","«+-----END PRIVATE KEY-----»"," x"]}"#,
        &["PRIVATE_KEY"; 3],
    );
}

#[test]
fn a_token_used_as_a_key_is_redacted() {
    check(r#"{"«ghp_‹a36›»":{"password":1234,"token":null}}"#, &["GITHUB_TOKEN"]);
}

#[test]
fn signatures_ciphertexts_and_images_stay_whole() {
    let blob = "‹u80›-sk-‹a40›_ghp_‹a36›_AIza‹u80›";
    for key in ["signature", "thoughtSignature", "encrypted_content", "reasoningOpaque", "data"] {
        check(&format!(r#"{{"{key}":"{blob}=="}}"#), &[]);
    }
    check(&format!(r#"{{"image_url":"data:image/png;base64,{blob}"}}"#), &[]);
}

#[test]
fn a_secret_under_the_key_of_an_opaque_field_is_still_found() {
    check(r#"{"data":"«sk-ant-api03-‹u95›»"}"#, &["API_KEY"]);
    check(r#"{"encrypted_content":"‹a64› deploy with «ghp_‹a36›»"}"#, &["GITHUB_TOKEN"]);
}

#[test]
fn what_the_backend_reads_survives() {
    check(
        r#"{"uuid":"‹g›","parentUuid":"‹g›","sessionId":"‹g›","sessionID":"ses_‹a26›","cwd":"/home/ada/task-add-retry-logic-to-uploader","gitBranch":"fix/token-refresh","id":"toolu_‹a24›","call_id":"call_‹a24›","credential":"key","key":"v2:‹h64›","usage":{"input_tokens":3},"prUrl":"https://github.com/a/secret/pull/1"}"#,
        &[],
    );
}
