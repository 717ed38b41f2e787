//! Puts a session's files back where its agent looks for them.
//!
//! Capture then finds what it has already, so no line repeats. The files are dated now, because
//! agents delete old ones by their modification time.

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, bail, ensure};
use confab_archive::{Archive, Session, Shape, Version};
use confab_proto::{Environment, Folder};
use xxhash_rust::xxh3::Xxh3Default;

use super::{Content, Original, Standing, below, imports, place_in_folder, stage, standing};
use crate::Service;

pub struct Restored {
    pub files: Vec<(PathBuf, Outcome)>,
    /// To run one after the other, each as its words.
    pub commands: Vec<Vec<String>>,
    pub notes: Vec<String>,
    pub other_versions: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Restored,
    Replaced,
    Unchanged,
}

struct Step<'a> {
    target: PathBuf,
    /// On the target's file system, and not where capture would take a half-written file.
    staging: PathBuf,
    content: Content<'a>,
    outcome: Outcome,
}

/// Writes nothing unless every file can take its place. `wanted` is an [`Original::number`].
pub fn run(
    service: &Service,
    session: &Session,
    wanted: Option<u32>,
    force: bool,
) -> anyhow::Result<Restored> {
    let archive = &service.archive;
    let originals = super::of(archive, session)?;
    let chosen = choose(session, &originals, wanted)?;
    let files = chosen.iter().filter(|original| original.version.shape != Shape::Rows);
    let files =
        files.map(|original| Ok((*original, whole_base(archive, session, &original.version)?)));
    let files = files.collect::<anyhow::Result<Vec<_>>>()?;
    let imports = imports(archive, session, &chosen)?;

    let (mut steps, mut commands) = (Vec::new(), Vec::new());
    commands.extend(session.facts.cwd.iter().map(|cwd| command(&["cd"], cwd)));
    for (original, base) in &files {
        steps.push(file_step(service, session, original, base.as_ref())?);
    }
    for import in &imports {
        let staging = below(&service.paths.restored(), &session.id)?;
        let target = below(&staging, &import.file_name)?;
        commands.push(command(import.command, &target));
        let is_in_place = fs::read(&target).is_ok_and(|bytes| bytes == import.bytes);
        let outcome = outcome(&target, is_in_place);
        steps.push(Step { target, staging, content: Content::Made(&import.bytes), outcome });
    }
    let format = confab_agents::format(session.folder.agent);
    commands.push(command(format.resume_command(), session.id.as_ref()));

    let in_the_way = steps.iter().filter(|step| step.outcome == Outcome::Replaced);
    let in_the_way: String =
        in_the_way.map(|step| format!("\n  {}", step.target.display())).collect();
    ensure!(
        force || in_the_way.is_empty(),
        "nothing was restored, because these hold something else; move them away, or replace them with --force:{in_the_way}"
    );
    write(archive, &steps)?;
    let others = originals.iter().filter(|original| original.is_conversation()).count()
        - chosen.iter().filter(|original| original.is_conversation()).count();
    Ok(Restored {
        files: steps.into_iter().map(|step| (step.target, step.outcome)).collect(),
        commands,
        notes: notes(service, session),
        other_versions: others as u32,
    })
}

/// The latest version of each source, but `wanted` for its own.
fn choose<'a>(
    session: &Session,
    originals: &'a [Original],
    wanted: Option<u32>,
) -> anyhow::Result<Vec<&'a Original>> {
    let latest = originals.iter().filter(|original| original.is_latest);
    let Some(number) = wanted else { return Ok(latest.collect()) };
    let Some(wanted) = originals.iter().find(|original| original.number == number) else {
        bail!(
            "there is no version {number}; `confabctl restore {} --versions` lists them",
            session.id
        );
    };
    Ok(latest.map(|latest| if latest.has_source_of(wanted) { wanted } else { latest }).collect())
}

/// A fork has only the start of its base. Writing just that would cut the base's own session
/// short, so this finds the archived file that begins with it.
fn whole_base(
    archive: &Archive,
    session: &Session,
    start: &Version,
) -> anyhow::Result<Option<Version>> {
    if start.shape != Shape::Inherited {
        return Ok(None);
    }
    let hash = |version: &Version| {
        let mut prefix = PrefixHash { hasher: Xxh3Default::new(), left: start.bytes };
        archive.copy_version(version.key, &mut prefix).map(|()| prefix.hasher.digest())
    };
    for whole in archive.whole_versions(&session.folder, &start.part)? {
        if hash(&whole)? == hash(start)? {
            return Ok(Some(whole));
        }
    }
    Ok(None)
}

struct PrefixHash {
    hasher: Xxh3Default,
    left: u64,
}

impl Write for PrefixHash {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let taken = self.left.min(bytes.len() as u64);
        self.hasher.update(&bytes[..taken as usize]);
        self.left -= taken;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn file_step<'a>(
    service: &Service,
    session: &Session,
    original: &'a Original,
    base: Option<&'a Version>,
) -> anyhow::Result<Step<'a>> {
    let (version, folder) = (&original.version, &session.folder);
    let target = below(&folder.data, place_in_folder(session, version)?)?;
    let dir = service.paths.resolve(target.parent().unwrap_or(&target));
    let mut roots = confab_agents::format(folder.agent).roots(folder).into_iter();
    let staging = roots.find(|root| dir.starts_with(service.paths.resolve(root)));
    let staging = staging.with_context(|| {
        format!(
            "{} leads out of {}; remove the link on its way",
            target.display(),
            folder.data.display()
        )
    })?;

    // A file that its agent has packed since, or a base that has moved, needs no second copy.
    let last_seen = [Some(version), base].into_iter().flatten().map(|version| &version.path);
    let is_usable =
        |path: &&PathBuf| version.shape == Shape::Inherited || path.parent() == target.parent();
    let may_be_elsewhere = target.symlink_metadata().is_err();
    let elsewhere = last_seen.filter(|path| may_be_elsewhere && is_usable(path));
    let in_place = [&target].into_iter().chain(elsewhere).find(|path| {
        match standing(&service.archive, version, path) {
            Ok(Standing::Longer) => original.is_latest,
            standing => standing.is_ok_and(|standing| standing == Standing::Same),
        }
    });
    Ok(Step {
        outcome: outcome(&target, in_place.is_some()),
        target: in_place.unwrap_or(&target).clone(),
        staging,
        content: Content::Archived(base.unwrap_or(version)),
    })
}

fn outcome(target: &Path, is_in_place: bool) -> Outcome {
    match target.symlink_metadata() {
        _ if is_in_place => Outcome::Unchanged,
        Ok(_) => Outcome::Replaced,
        Err(_) => Outcome::Restored,
    }
}

fn write(archive: &Archive, steps: &[Step<'_>]) -> anyhow::Result<()> {
    let mut staged = Vec::new();
    for step in steps.iter().filter(|step| step.outcome != Outcome::Unchanged) {
        let file = stage(&step.staging, &step.target, |file| step.content.copy(archive, file))?;
        staged.push((step, file.into_temp_path()));
    }
    for (step, file) in staged {
        let renamed = match step.outcome {
            Outcome::Replaced => file.persist(&step.target),
            _ => file.persist_noclobber(&step.target),
        };
        renamed
            .map_err(|failure| failure.error)
            .with_context(|| format!("cannot write {}", step.target.display()))?;
    }
    Ok(())
}

fn command(words: &[&str], last: &Path) -> Vec<String> {
    words.iter().map(|word| word.to_string()).chain([last.to_string_lossy().into()]).collect()
}

fn notes(service: &Service, session: &Session) -> Vec<String> {
    let (folder, facts) = (&session.folder, &session.facts);
    let caveat = confab_agents::format(folder.agent).resume_caveat(facts).map(Into::into);
    let standard = Folder::locate(folder.agent, &service.paths.home, &Environment::default());
    let moved = (standard.data != folder.data).then(|| {
        format!(
            "{} must be set to use {}, as it was then.",
            folder.agent.title(),
            folder.data.display()
        )
    });
    let gone = facts.cwd.as_ref().filter(|cwd| !cwd.is_dir());
    let gone = gone
        .map(|cwd| format!("Its working folder, {}, is gone; make it again first.", cwd.display()));
    [caveat, moved, gone].into_iter().flatten().collect()
}
