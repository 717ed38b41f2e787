//! Compiles `schema/*.proto` in pure Rust, so that building needs no protoc.

use std::{error::Error, fs};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=schema");
    let mut files = fs::read_dir("schema")?
        .map(|entry| entry.map(|entry| entry.path()))
        .collect::<Result<Vec<_>, _>>()?;
    files.sort();
    tonic_prost_build::configure()
        .build_transport(false)
        // Replies are also what `confabctl --json` prints.
        .type_attribute(".", "#[derive(serde::Serialize)]")
        .compile_fds(protox::compile(files, ["schema"])?)?;
    Ok(())
}
