//! What a release consists of, and the checks that it passes before any of it is used.
//!
//! The signature covers the list, and the list gives each archive's version, in its name, and its
//! checksum. A host can therefore withhold a release, but cannot alter one or pass an old one off
//! as new.

use std::{
    env::consts::{ARCH, OS},
    fs::File,
    io::{self, Read},
    os::unix::fs::OpenOptionsExt,
    path::Path,
};

use anyhow::{Context, ensure};
use aws_lc_rs::{
    digest::{SHA256, digest},
    signature::{ED25519, ParsedPublicKey},
};
use base64::prelude::{BASE64_STANDARD, Engine};
use confab_installer::{Programs, programs};
use confab_proto::VERSION;
use flate2::read::GzDecoder;

/// In the format of `sha256sum`.
pub const LIST: &str = "checksums.txt";
pub const SIGNATURE: &str = "checksums.txt.sig";

const MAX_UNPACKED_BYTES: u64 = 512 << 20;

#[derive(Clone, Debug)]
pub struct Release {
    pub version: String,
    sha256: String,
}

impl Release {
    /// The release for this machine in `list`, provided that `key` signed the list.
    pub fn verified(list: &[u8], signature: &[u8], key: &str) -> anyhow::Result<Self> {
        let key = BASE64_STANDARD.decode(key).ok();
        let key = key.and_then(|der| ParsedPublicKey::new(&ED25519, der).ok()).context(
            "`release_key` is not an Ed25519 public key; give the line of Base64 in its PEM file",
        )?;
        key.verify_sig(list, signature)
            .ok()
            .context("the release does not have a valid signature; check the release source")?;
        let (list, ending) = (String::from_utf8_lossy(list), format!("-{ARCH}-{OS}.tar.gz"));
        let ours = list.lines().find_map(|line| {
            let (sha256, name) = line.split_once("  ")?;
            let version = name.strip_prefix("confab-")?.strip_suffix(&ending)?;
            Some(Self { version: version.into(), sha256: sha256.into() })
        });
        ours.with_context(|| format!("the latest release has no archive for {ARCH} {OS}"))
    }

    pub fn is_newer(&self) -> bool {
        programs::is_older(VERSION, &self.version)
    }

    pub fn archive_name(&self) -> String {
        format!("{}.tar.gz", self.top_folder())
    }

    fn top_folder(&self) -> String {
        format!("confab-{}-{ARCH}-{OS}", self.version)
    }

    /// Writes the three programs into `dir`. No path in the archive decides where anything goes.
    pub fn unpack(&self, archive: &[u8], dir: &Path) -> anyhow::Result<()> {
        let name = self.archive_name();
        let sum = digest(&SHA256, archive);
        let sum: String = sum.as_ref().iter().map(|byte| format!("{byte:02x}")).collect();
        ensure!(sum == self.sha256, "{name} does not match its signed checksum; try again");
        let programs = Programs { dir: dir.into() };
        self.extract(archive, &programs).with_context(|| format!("cannot unpack {name}"))
    }

    fn extract(&self, archive: &[u8], into: &Programs) -> anyhow::Result<()> {
        let mut archive = tar::Archive::new(GzDecoder::new(archive).take(MAX_UNPACKED_BYTES));
        let top = self.top_folder();
        for entry in archive.entries()? {
            let mut entry = entry?;
            let end = entry.raw_file_position().saturating_add(entry.size());
            ensure!(end < MAX_UNPACKED_BYTES, "it holds over {} MiB", MAX_UNPACKED_BYTES >> 20);
            let path = entry.path()?.into_owned();
            let is_here = |name: &&str| path == Path::new(&top).join(name);
            let Some(name) = programs::ALL.into_iter().find(is_here) else { continue };
            ensure!(entry.header().entry_type().is_file(), "{name} is not a regular file");
            let mut file =
                File::options().write(true).create_new(true).mode(0o700).open(into.path(name))?;
            io::copy(&mut entry, &mut file)?;
        }
        ensure!(into.missing().is_none(), "it lacks one of the three programs");
        Ok(())
    }
}
