//! Pins a project's hooks to what the user saw: the file, and the project's scripts that it names.
//!
//! What those scripts go on to read or run is not pinned.

use std::{
    collections::BTreeMap,
    fs,
    io::{self, Read},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use confab_proto::{
    Paths,
    config::{read_json, update_json},
    hook::HookFiles,
};
use sha2::{Digest, Sha256};

use crate::{Handler, State, file::File};

const INTERPRETERS: &str = "sh bash zsh dash ksh fish source . python node deno bun ruby perl php
    lua awk make just run tsx";
const SCRIPT_EXTENSIONS: &str = "sh bash zsh fish py js mjs cjs ts mts rb pl php lua awk jq mk jar";

/// Digests by path, relative to the project.
type Digests = BTreeMap<PathBuf, String>;
type Store = BTreeMap<PathBuf, Digests>;

#[derive(Debug)]
pub struct Pin {
    pub project: PathBuf,
    digests: Digests,
}

impl Pin {
    pub(crate) fn of(project: PathBuf, file: &File) -> Self {
        let mut digests =
            Digests::from([(HookFiles::NAME.into(), hex(&Sha256::digest(&file.text)))]);
        let handlers = file.groups.iter().flat_map(|group| &group.handlers);
        for script in handlers.flat_map(|handler| scripts(handler, &project)) {
            let real = script.canonicalize().unwrap_or_else(|_| script.clone());
            let name = real.strip_prefix(&project).or_else(|_| script.strip_prefix(&project));
            let Ok(name) = name else { continue };
            digests.entry(name.components().collect()).or_insert_with(|| {
                // A link to a program elsewhere may not be pointed at another, but may be upgraded.
                match real.starts_with(&project) {
                    true => digest(&real).unwrap_or_else(|error| error.to_string()),
                    false => real.display().to_string(),
                }
            });
        }
        Self { project, digests }
    }

    /// The pinned files, relative to the project.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.digests.keys().map(PathBuf::as_path)
    }

    /// Arms the hooks as they were when loaded, whatever has changed since.
    pub fn trust(&self, paths: &Paths) -> anyhow::Result<()> {
        let add =
            |store: &mut Store| drop(store.insert(self.project.clone(), self.digests.clone()));
        update_json(paths, &store_path(paths), add).map(drop)
    }

    pub(crate) fn state(&self, paths: &Paths) -> State {
        let Ok(store) = read_json::<Store>(&store_path(paths)) else {
            return State::Changed(store_path(paths));
        };
        let Some(trusted) = store.get(&self.project) else { return State::Untrusted };
        let mut names = self.digests.keys().chain(trusted.keys());
        let changed = names.find(|name| trusted.get(*name) != self.digests.get(*name));
        changed.map_or(State::Armed, |name| State::Changed(self.project.join(name)))
    }
}

fn store_path(paths: &Paths) -> PathBuf {
    paths.root.join("trusted-hooks.json")
}

/// The program, and each file in the arguments that is code. A log that the hook writes is not.
fn scripts(handler: &Handler, project: &Path) -> Vec<PathBuf> {
    let is_punctuation = |c: char| c.is_whitespace() || ";&|()<>=`'\"".contains(c);
    let mut scripts = vec![handler.program.clone()];
    let mut interpreted = is_interpreter(&handler.argv[0]);
    for argument in &handler.argv[1..] {
        let words = argument.split(is_punctuation).filter(|word| !word.is_empty());
        let whole = argument.contains(is_punctuation).then_some((argument.as_str(), true));
        for (word, is_whole) in whole.into_iter().chain(words.map(|word| (word, false))) {
            // `$ROOT/script` and `$(…)/script` most likely start at the project.
            let rooted = word.split_once('/').filter(|(first, _)| {
                first.starts_with('$') || first.is_empty() && !Path::new(word).exists()
            });
            let path = project.join(rooted.map_or(word, |(_, rest)| rest));
            if path.is_file() && (interpreted || looks_like_code(&path)) {
                scripts.push(path);
            }
            if !is_whole && !word.starts_with('-') {
                interpreted = is_interpreter(word);
            }
        }
    }
    scripts
}

fn is_interpreter(word: &str) -> bool {
    let name = word.rsplit('/').next().unwrap_or(word);
    let unversioned = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    INTERPRETERS.split_whitespace().any(|known| known == name || known == unversioned)
}

fn looks_like_code(path: &Path) -> bool {
    let mut start = [0; 2];
    let extension = path.extension().unwrap_or_default();
    SCRIPT_EXTENSIONS.split_whitespace().any(|known| extension == known)
        || path.metadata().is_ok_and(|metadata| metadata.permissions().mode() & 0o111 != 0)
        || fs::File::open(path).and_then(|mut f| f.read_exact(&mut start)).is_ok()
            && start == *b"#!"
}

fn digest(path: &Path) -> io::Result<String> {
    if !path.is_file() {
        return Ok("missing".into());
    }
    let (mut file, mut hash, mut buffer) = (fs::File::open(path)?, Sha256::new(), [0; 1 << 16]);
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(hex(&hash.finalize())),
            len => hash.update(&buffer[..len]),
        }
    }
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
