//! Which gh commands open a pull request, and where its body ends.

use std::ops::Range;

use crate::{
    Action, Call, Insertion, Link,
    options::{Grammar, Options},
    script::Simple,
};

const GH: Grammar = Grammar {
    with_value: "R repo a assignee B base b body F body-file H head l label m milestone p project
        r reviewer T template t title recover",
    flags: "d draft e editor f fill fill-first fill-verbose no-maintainer-edit w web dry-run h help",
};

fn creation(simple: &Simple) -> Option<Options<'_>> {
    let arguments = simple.runs("gh").then(|| &simple.words[1..])?;
    let options = GH.read(arguments);
    let [noun, verb, ..] = options.operands[..] else { return None };
    let creates = noun.is("pr") && (verb.is("create") || verb.is("new"));
    (creates && !options.has(&["w", "web", "dry-run", "h", "help"])).then_some(options)
}

pub fn call(simple: &Simple) -> Option<Call> {
    let repository = creation(simple)?.value(&["R", "repo"]).and_then(|value| value.literal());
    let action = Action::PullRequest { repository: repository.map(str::to_owned) };
    Some(Call { action, dir: simple.dir.clone() })
}

/// Only a body that the line itself spells out is edited. Reading a file through `$(cat …)` would
/// hide the command from permission rules, and open a pull request where gh would have failed.
pub fn add_link(line: &str, simple: &Simple, earlier: &[Simple], link: &Link) -> Option<Insertion> {
    let options = creation(simple).filter(|options| options.certain)?;
    let lacks_link = |span: &Range<usize>| !line[span.clone()].contains(link.url());
    let Some(file) = options.value(&["F", "body-file"]) else {
        let body = options.value(&["b", "body"])?.word;
        return lacks_link(&body.span).then(|| body.append(&format!("\n\n{}", link.body_line())));
    };
    let body = match file.literal()? {
        "-" | "/dev/stdin" => simple.heredoc.clone(),
        path => written_just_before(path, simple, earlier),
    };
    Some(Insertion { at: body.filter(lacks_link)?.end, text: format!("\n{}\n", link.body_line()) })
}

/// The here-document of `cat > path <<EOF`, if nothing but a push comes between that and `reader`.
fn written_just_before(path: &str, reader: &Simple, earlier: &[Simple]) -> Option<Range<usize>> {
    let pushes = |simple: &&Simple| {
        simple.runs("git") && simple.words.get(1).is_some_and(|word| word.is("push"))
    };
    let writer = earlier.iter().rev().find(|simple| !pushes(simple))?;
    let same_file = writer.output_file.as_ref()?.is(path) && writer.dir == reader.dir;
    writer.echoed_heredoc().filter(|_| same_file && writer.editable)
}
