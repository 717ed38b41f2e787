//! Which git commands make commits, and where a trailer goes.

use std::path::PathBuf;

use crate::{
    Action, Call, Insertion, Link,
    options::{Grammar, Options},
    script::{Simple, change_dir},
    word::Word,
};

const COMMIT: Grammar = Grammar {
    with_value: "m message F file C reuse-message c reedit-message t template author date fixup
        squash cleanup trailer pathspec-from-file",
    flags: "a all amend no-edit e edit n no-verify verify s signoff no-signoff q quiet v verbose
        o only i include S gpg-sign no-gpg-sign allow-empty allow-empty-message reset-author
        no-post-rewrite status no-status untracked-files pathspec-file-nul
        dry-run short porcelain long z null h help",
};

const ONLY_REPORTS: [&str; 8] = ["dry-run", "short", "porcelain", "long", "z", "null", "h", "help"];

/// Git's own commands that make no new commit. Any other name may be an alias of one that does.
const NEVER_COMMITS: &str = "add apply archive bisect blame branch bundle cat-file check-ignore
    checkout clean clone commit-graph commit-tree config describe diff diff-tree fetch for-each-ref
    format-patch fsck gc grep help init lfs log ls-files ls-remote ls-tree merge-base mv notes push
    rebase reflog remote reset restore rev-list rev-parse rm shortlog show show-ref stash status
    submodule switch symbolic-ref tag update-index update-ref version worktree";

struct Invocation<'a> {
    dir: Option<PathBuf>,
    subcommand: &'a str,
    arguments: &'a [Word],
    /// False if an expansion may put the subcommand elsewhere.
    certain: bool,
}

fn invocation(simple: &Simple) -> Option<Invocation<'_>> {
    let mut words = simple.runs("git").then(|| simple.words[1..].iter())?;
    let (mut dir, mut certain) = (simple.dir.clone(), true);
    let mut elsewhere = simple.variables.iter().any(|name| name == "GIT_DIR");
    loop {
        let word = words.next().filter(|word| !word.splits)?;
        elsewhere |= word.known.starts_with("--git-dir");
        match word.literal() {
            Some(option @ ("-C" | "-c" | "--git-dir" | "--work-tree" | "--namespace")) => {
                let value = words.next()?;
                certain &= !value.splits;
                if option == "-C" {
                    dir = change_dir(dir.as_deref(), value);
                }
            }
            Some("-h" | "--help" | "-v" | "--version") => return None,
            _ if word.known.starts_with('-') => {}
            subcommand => {
                let (dir, arguments) = (dir.filter(|_| !elsewhere), words.as_slice());
                return Some(Invocation { dir, subcommand: subcommand?, arguments, certain });
            }
        }
    }
}

pub fn call(simple: &Simple) -> Option<Call> {
    let Invocation { dir, subcommand, arguments, .. } = invocation(simple)?;
    let announced = match subcommand {
        "commit" => {
            let options = commit_options(arguments)?;
            options.certain && !options.has(&["q", "quiet"]) && !simple.diverted
        }
        _ if NEVER_COMMITS.split_whitespace().any(|name| name == subcommand) => return None,
        _ => false,
    };
    Some(Call { action: Action::Commit { announced }, dir })
}

fn commit_options(arguments: &[Word]) -> Option<Options<'_>> {
    Some(COMMIT.read(arguments)).filter(|options| !options.has(&ONLY_REPORTS))
}

/// The trailer goes after every other option, so that a rule for a prefix of the command holds.
pub fn add_trailer(line: &str, simple: &Simple, link: &Link) -> Option<Insertion> {
    let git = invocation(simple).filter(|git| git.certain && git.subcommand == "commit")?;
    let options = commit_options(git.arguments).filter(|options| options.certain)?;
    // Git refuses an empty message, and a trailer alone would turn that into a commit.
    let has_message = match options.value(&["m", "message", "F", "file", "C", "reuse-message"]) {
        Some(message) => message.literal().is_none_or(|text| !text.trim().is_empty()),
        None => options.has(&["amend"]),
    };
    let mut text = [simple.span()].into_iter().chain(simple.heredoc.clone());
    if !has_message || text.any(|span| line[span].contains(link.url())) {
        return None;
    }
    let last = &simple.words[simple.words.len() - git.arguments.len() + options.end - 1];
    Some(Insertion { at: last.span.end, text: format!(" --trailer '{}'", link.trailer()) })
}
