use confab_proto::Agent::Cursor;

use super::*;

#[test]
fn a_prompt_loses_its_wrappers_and_gives_the_time() {
    let reading = read_sample(Cursor, "551011.jsonl");
    reading.check(&[
        "Prompt: Tidy the price list.",
        "Reply: I will look first.",
        "Task: {",
        "Shell: sort -o prices.txt prices.txt",
        "Reply: The list is sorted.",
    ]);
    assert_eq!(reading.entries[1], "Reply: I will look first.");
    assert_eq!(reading.facts.started_at, Some(1_798_891_800_000));
}

#[test]
fn the_workspace_is_the_folder_that_has_the_slug() {
    let scratch = tempfile::tempdir().unwrap();
    let workspace = scratch.path().join("my_shop/.work/web-app");
    fs::create_dir_all(&workspace).unwrap();
    let text = workspace.to_string_lossy();
    let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    let slug = words.collect::<Vec<_>>().join("-");
    // The flat layout of early versions.
    let path = write(scratch.path(), &format!("projects/{slug}/agent-transcripts/c1.jsonl"), "");
    let finding = inspect(Cursor, scratch.path(), &path).remove(0);
    assert_eq!((&*finding.session_id, finding.facts.cwd), ("c1", Some(workspace)));
}
