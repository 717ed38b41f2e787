//! Links `confab-hook` statically on Linux, where loading and relocating take a third of its run.
//!
//! Cargo can do that only for a whole build, and the service needs a dynamic libc to look up host
//! names. So the shim alone gets a folder in which each system library's name is a linker script
//! that stands for the static one.

use std::{env, error::Error, fs, path::Path, process::Command};

const SCRIPTS: [(&str, &str); 3] = [
    ("libc.so", "GROUP(libc.a libgcc_eh.a libgcc.a)"),
    ("libgcc_s.so", "GROUP(libgcc_eh.a libgcc.a)"),
    ("libm.so", "GROUP(libm.a)"),
];

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    let target = env::var("TARGET")?;
    let dir = Path::new(&env::var("OUT_DIR")?).to_owned();
    if target != env::var("HOST")? || !target.ends_with("linux-gnu") {
        return Ok(());
    }
    for (name, script) in SCRIPTS {
        fs::write(dir.join(name), script)?;
    }
    let arguments = ["-static".into(), "-no-pie".into(), format!("-L{}", dir.display())];
    // Some distributions ship no static libc, and the shim is then linked as usual.
    if links_and_runs(&dir, &arguments).unwrap_or(false) {
        for argument in arguments {
            println!("cargo::rustc-link-arg-bin=confab-hook={argument}");
        }
    }
    Ok(())
}

fn links_and_runs(dir: &Path, arguments: &[String]) -> Result<bool, Box<dyn Error>> {
    let (source, program) = (dir.join("probe.rs"), dir.join("probe"));
    fs::write(&source, "fn main() { std::panic::catch_unwind(|| panic!()).ok(); }")?;
    let mut rustc = Command::new(env::var("RUSTC")?);
    rustc
        .arg(&source)
        .arg("-o")
        .arg(&program)
        .args(arguments.iter().map(|argument| format!("-Clink-arg={argument}")));
    Ok(rustc.output()?.status.success() && Command::new(program).output()?.status.success())
}
