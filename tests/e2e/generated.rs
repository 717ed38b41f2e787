//! The files in the repository that the code makes. `CONFAB_REGENERATE=1` rewrites them.

use std::{env, fs};

use confab_installer::plugins;
use confab_testkit::{Sandbox, repository};

#[track_caller]
fn assert_current(file: &str, text: &str) {
    let path = repository().join(file);
    if env::var_os("CONFAB_REGENERATE").is_some() {
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
    }
    assert!(
        fs::read_to_string(path).is_ok_and(|committed| committed == text),
        "{file} is out of date; run `CONFAB_REGENERATE=1 cargo test --test e2e generated`"
    );
}

#[test]
fn the_command_reference_is_current() {
    assert_current("docs/commands.md", &Sandbox::new().ctl(&["reference"]).ok());
}

#[test]
fn the_plugins_are_current() {
    let files = plugins::files();
    files.iter().for_each(|(file, text)| assert_current(file, text));
    for entry in walkdir::WalkDir::new(repository().join("plugins")) {
        let path = entry.unwrap().into_path();
        let file = path.strip_prefix(repository()).unwrap().to_str().unwrap();
        assert!(path.is_dir() || files.contains_key(file), "{file} is no longer made; delete it");
    }
}
