//! Digests the built-in rules and the code that applies them, for `Redactor::fingerprint`.
//! A version number would do the same only as long as nobody forgot to raise it.

use std::{fs, io, path::Path};

use xxhash_rust::xxh3::Xxh3;

fn main() -> io::Result<()> {
    let mut digest = Xxh3::new();
    for dir in ["rules", "src"] {
        println!("cargo::rerun-if-changed={dir}");
        add(Path::new(dir), &mut digest)?;
    }
    println!("cargo::rustc-env=BUILTIN_DIGEST={:x}", digest.digest());
    Ok(())
}

fn add(path: &Path, digest: &mut Xxh3) -> io::Result<()> {
    if path.is_file() {
        digest.update(&fs::read(path)?);
        return Ok(());
    }
    let mut entries = fs::read_dir(path)?.collect::<io::Result<Vec<_>>>()?;
    entries.sort_by_key(fs::DirEntry::file_name);
    entries.iter().try_for_each(|entry| add(&entry.path(), digest))
}
