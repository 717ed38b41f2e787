//! Small looks at the agents' folders and files.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Read},
    path::{Path, PathBuf},
};

use crate::json::decode;

/// A header holds a system prompt at most.
const MAX_HEADER_BYTES: u64 = 4 << 20;

/// The names on the way from `root` to `path`. None for a path elsewhere.
pub fn names_below<'a>(root: &Path, path: &'a Path) -> Vec<&'a str> {
    let below = path.strip_prefix(root).ok();
    below.and_then(|below| below.iter().map(|name| name.to_str()).collect()).unwrap_or_default()
}

/// What a folder holds, in order of name. Nothing, when it cannot be read.
pub fn children(dir: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(dir).into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

pub fn is_zstd(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "zst")
}

/// The whole lines at the start of a file. One that runs past the limit comes cut short.
pub fn first_lines(path: &Path) -> io::Result<impl Iterator<Item = io::Result<String>>> {
    let file = File::open(path)?;
    let reader: Box<dyn Read> =
        if is_zstd(path) { Box::new(zstd::Decoder::new(file)?) } else { Box::new(file) };
    let mut reader = BufReader::new(reader).take(MAX_HEADER_BYTES);
    Ok(std::iter::from_fn(move || {
        let mut line = Vec::new();
        let read = reader.read_until(b'\n', &mut line);
        let is_whole = line.ends_with(b"\n") || !line.is_empty() && reader.limit() == 0;
        read.map(|_| is_whole.then(|| decode(&line).into_owned())).transpose()
    }))
}

pub fn read_text(path: &Path) -> io::Result<String> {
    Ok(decode(&std::fs::read(path)?).into_owned())
}

pub fn unreadable() -> anyhow::Error {
    anyhow::anyhow!("it is in a format that this version of Confab cannot read")
}

pub fn is_uuid(text: &str) -> bool {
    let fits = |(index, byte): (usize, u8)| match index {
        8 | 13 | 18 | 23 => byte == b'-',
        _ => byte.is_ascii_hexdigit(),
    };
    text.len() == 36 && text.bytes().enumerate().all(fits)
}
