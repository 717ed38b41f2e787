//! Flattens a command line into the simple commands that it may run, each with its folder.

use std::{
    ops::Range,
    path::{Path, PathBuf},
};

use brush_parser::ast::{
    self, AndOr, Command, CommandPrefixOrSuffixItem as Item, CompoundCommand as Compound,
    IoFileRedirectKind as Redirection, IoFileRedirectTarget as Target, IoRedirect,
};

use crate::{
    parse::{Offsets, Parser},
    word::Word,
};

/// How far `$(…)` and `sh -c` are followed into each other.
const MAX_DEPTH: usize = 3;

#[derive(Clone, Debug, Default)]
pub struct Simple {
    /// The program and its arguments, without wrappers such as `env`. Never empty.
    pub words: Vec<Word>,
    /// Where it starts in the line, with its assignments and wrappers.
    pub start: usize,
    /// The names of the variables that are set for it alone.
    pub variables: Vec<String>,
    /// See [`crate::Call::dir`].
    pub dir: Option<PathBuf>,
    /// The body of the here-document that it reads, directly or through `cat`.
    pub heredoc: Option<Range<usize>>,
    /// The file that `>` replaces with its output.
    pub output_file: Option<Word>,
    /// Whether its output may go elsewhere than the line's.
    pub diverted: bool,
    /// False where an edit is unsafe, as in the string of `sh -c`, whose spans are not the line's.
    pub editable: bool,
}

impl Simple {
    pub fn runs(&self, program: &str) -> bool {
        self.words[0].literal().is_some_and(|path| path.rsplit('/').next() == Some(program))
    }

    pub fn span(&self) -> Range<usize> {
        self.words[0].span.start..self.words[self.words.len() - 1].span.end
    }

    /// The here-document that this prints unchanged.
    pub fn echoed_heredoc(&self) -> Option<Range<usize>> {
        self.heredoc.clone().filter(|_| self.runs("cat") && self.words.len() == 1)
    }
}

/// Empty when the line cannot be read with certainty.
pub fn read(line: &str) -> Vec<Simple> {
    let mut found = Vec::new();
    let place = Place { dir: Some(PathBuf::new()), diverted: false, editable: true, depth: 0 };
    let read = crate::may_have_calls(line)
        && read_part(line, 0..line.len(), place, &mut Parser::new(), &mut found).is_some();
    if read { found } else { Vec::new() }
}

/// Where `dir` leads after a change to the folder that `to` names.
pub fn change_dir(dir: Option<&Path>, to: &Word) -> Option<PathBuf> {
    let to = Path::new(to.literal()?);
    match to.to_str()?.as_bytes() {
        [b'/', ..] | [b'~'] | [b'~', b'/', ..] => Some(to.into()),
        [b'~' | b'-' | b'+', ..] => None,
        _ => Some(dir?.join(to)),
    }
}

#[derive(Clone)]
struct Place {
    dir: Option<PathBuf>,
    diverted: bool,
    editable: bool,
    depth: usize,
}

fn read_part(
    line: &str,
    part: Range<usize>,
    place: Place,
    parser: &mut Parser,
    found: &mut Vec<Simple>,
) -> Option<()> {
    let text = line.get(part.clone())?;
    let program = parser.program(text)?;
    let mut walk = Walk { line, offsets: Offsets::new(text, part.start), place, parser, found };
    program.complete_commands.iter().try_for_each(|list| walk.list(list))
}

struct Walk<'a> {
    line: &'a str,
    offsets: Offsets,
    place: Place,
    parser: &'a mut Parser,
    found: &'a mut Vec<Simple>,
}

impl Walk<'_> {
    fn list(&mut self, list: &ast::CompoundList) -> Option<()> {
        list.0.iter().try_for_each(|ast::CompoundListItem(chain, separator)| match separator {
            ast::SeparatorOperator::Async => self.subshell(true, |walk| walk.chain(chain)),
            ast::SeparatorOperator::Sequence => self.chain(chain),
        })
    }

    /// Assumes that commands succeed. Whether a commit was made is checked afterwards.
    fn chain(&mut self, chain: &ast::AndOrList) -> Option<()> {
        self.pipeline(&chain.first)?;
        chain.additional.iter().try_for_each(|next| match next {
            AndOr::And(pipeline) => self.pipeline(pipeline),
            AndOr::Or(pipeline) => self.perhaps(|walk| walk.pipeline(pipeline)),
        })
    }

    fn pipeline(&mut self, pipeline: &ast::Pipeline) -> Option<()> {
        if let [only] = &pipeline.seq[..] {
            return self.command(only, None);
        }
        let mut piped = None;
        for (index, command) in pipeline.seq.iter().enumerate() {
            let before = self.found.len();
            let is_last = index + 1 == pipeline.seq.len();
            self.subshell(!is_last, |walk| walk.command(command, piped.take()))?;
            if let (Command::Simple(_), [only]) = (command, &self.found[before..]) {
                piped = only.echoed_heredoc().filter(|_| only.output_file.is_none());
            }
        }
        Some(())
    }

    fn command(&mut self, command: &Command, piped: Option<Range<usize>>) -> Option<()> {
        match command {
            Command::Simple(simple) => self.simple(simple, piped),
            Command::Compound(compound, redirects) => {
                let diverted = self.place.diverted;
                self.place.diverted |= redirects.is_some();
                self.compound(compound)?;
                self.place.diverted = diverted;
                Some(())
            }
            Command::Function(function) => {
                (!["git", "gh", "cd", "cat"].contains(&&*function.fname.value)).then_some(())
            }
            Command::ExtendedTest(..) => Some(()),
        }
    }

    fn compound(&mut self, compound: &Compound) -> Option<()> {
        let branches: Vec<&ast::CompoundList> = match compound {
            Compound::BraceGroup(group) => return self.list(&group.list),
            Compound::Subshell(inner) => {
                return self.subshell(false, |walk| walk.list(&inner.list));
            }
            Compound::Arithmetic(_) | Compound::Coprocess(_) => Vec::new(),
            Compound::ArithmeticForClause(clause) => vec![&clause.body.list],
            Compound::ForClause(clause) => vec![&clause.body.list],
            Compound::CaseClause(clause) => clause.cases.iter().flat_map(|c| &c.cmd).collect(),
            Compound::WhileClause(clause) | Compound::UntilClause(clause) => {
                vec![&clause.0, &clause.1.list]
            }
            Compound::IfClause(clause) => {
                let others = clause.elses.iter().flatten();
                let others = others.flat_map(|other| other.condition.iter().chain([&other.body]));
                [&clause.condition, &clause.then].into_iter().chain(others).collect()
            }
        };
        branches.into_iter().try_for_each(|branch| self.perhaps(|walk| walk.list(branch)))
    }

    fn subshell(
        &mut self,
        diverted: bool,
        run: impl FnOnce(&mut Self) -> Option<()>,
    ) -> Option<()> {
        let outer = self.place.clone();
        self.place.diverted |= diverted;
        run(self)?;
        self.place = Place { editable: self.place.editable, ..outer };
        Some(())
    }

    /// A part that may not run, so that a `cd` in it leaves the folder unknown.
    fn perhaps(&mut self, run: impl FnOnce(&mut Self) -> Option<()>) -> Option<()> {
        let before = self.place.dir.clone();
        run(self)?;
        self.place.dir.take_if(|after| Some(&*after) != before.as_ref());
        Some(())
    }

    fn simple(&mut self, command: &ast::SimpleCommand, piped: Option<Range<usize>>) -> Option<()> {
        let Place { dir, diverted, editable, .. } = self.place.clone();
        let mut simple = Simple { dir, diverted, editable, heredoc: piped, ..Simple::default() };
        for item in command.prefix.iter().flat_map(|prefix| &prefix.0) {
            self.item(item, &mut simple)?;
        }
        if let Some(name) = &command.word_or_name {
            simple.words.push(self.word(name)?);
        }
        for item in command.suffix.iter().flat_map(|suffix| &suffix.0) {
            self.item(item, &mut simple)?;
        }
        simple.words.is_sorted_by(|a, b| a.span.end < b.span.start).then_some(())?;
        simple.start = simple.words.first().map_or(0, |word| word.span.start);
        unwrap(self.line, &mut simple);
        if !simple.words.is_empty() {
            self.follow(&simple);
            // Inside `$(…)`, bash 5.2 joins the commands that follow a here-document into one.
            self.place.editable &= self.place.depth == 0 || simple.heredoc.is_none();
            self.found.push(simple);
        }
        Some(())
    }

    fn item(&mut self, item: &Item, simple: &mut Simple) -> Option<()> {
        match item {
            Item::Word(word) | Item::AssignmentWord(_, word) => simple.words.push(self.word(word)?),
            Item::ProcessSubstitution(..) => simple.editable = false,
            Item::IoRedirect(IoRedirect::HereDocument(descriptor, document)) => {
                let body = self.heredoc_body(document)?;
                if descriptor.unwrap_or(0) == 0 {
                    simple.heredoc = Some(body);
                }
            }
            Item::IoRedirect(IoRedirect::File(Some(2..), ..)) => {}
            Item::IoRedirect(IoRedirect::File(None, Redirection::Write, Target::Filename(to))) => {
                (simple.output_file, simple.diverted) = (Some(self.word(to)?), true);
            }
            Item::IoRedirect(_) => {
                (simple.heredoc, simple.output_file, simple.diverted) = (None, None, true);
            }
        }
        Some(())
    }

    /// `None` where the shell would not end the document on the line that the parser did.
    fn heredoc_body(&self, document: &ast::IoHereDocument) -> Option<Range<usize>> {
        let span = self.offsets.of(document.doc.loc.as_ref()?)?;
        let text = self.line.get(span.clone())?;
        let text = text.strip_suffix('\n').unwrap_or(text);
        let (body, last) = text.split_at(text.rfind('\n').map_or(0, |at| at + 1));
        let is_tag = shlex::split(&document.here_end.value)? == [last.trim_start_matches('\t')];
        let is_continued = document.requires_expansion && body.ends_with("\\\n");
        (is_tag && !is_continued).then(|| span.start..span.start + body.len())
    }

    fn word(&mut self, word: &ast::Word) -> Option<Word> {
        let word = Word::read(self.line, self.offsets.of(word.loc.as_ref()?)?, self.parser)?;
        for part in &word.substitutions {
            self.nested(self.line, part.clone(), Place { diverted: true, ..self.place.clone() });
        }
        Some(word)
    }

    /// An inner script that cannot be read spoils nothing around it.
    fn nested(&mut self, line: &str, part: Range<usize>, mut place: Place) {
        let before = self.found.len();
        place.depth += 1;
        if place.depth <= MAX_DEPTH
            && line.get(part.clone()).is_some_and(crate::may_have_calls)
            && read_part(line, part, place, self.parser, self.found).is_none()
        {
            self.found.truncate(before);
        }
    }

    /// Follows a command that changes the folder or runs a script.
    fn follow(&mut self, simple: &Simple) {
        let is_shell = ["sh", "bash", "zsh", "dash"].iter().any(|shell| simple.runs(shell));
        match &simple.words[..] {
            [name, rest @ ..] if name.is("cd") || name.is("pushd") || name.is("popd") => {
                let is_option = |word: &&Word| ["--", "-L", "-P"].iter().any(|flag| word.is(flag));
                self.place.dir = match rest.iter().find(|word| !is_option(word)) {
                    Some(to) => change_dir(self.place.dir.as_deref(), to),
                    None => name.is("cd").then(|| "~".into()),
                };
            }
            [name, rest @ ..] if name.is("export") => {
                self.place.dir.take_if(|_| rest.iter().any(|w| w.known.starts_with("GIT_DIR")));
            }
            [_, option, script, ..] if is_shell && (option.is("-c") || option.is("-lc")) => {
                let script = script.literal().unwrap_or_default();
                let (diverted, outer) = (simple.diverted, self.place.clone());
                self.nested(script, 0..script.len(), Place { editable: false, diverted, ..outer });
            }
            _ => {}
        }
    }
}

/// Drops leading assignments, and the programs that only run their arguments.
fn unwrap(line: &str, simple: &mut Simple) {
    let mut skipped = 0;
    while let Some(word) = simple.words.get(skipped) {
        let name = line[word.span.clone()].split_once('=').map(|(name, _)| name);
        if let Some(name) = name.filter(|name| is_variable_name(name)) {
            simple.variables.push(name.into());
            skipped += 1;
            continue;
        }
        skipped += match word.literal() {
            Some("command" | "env" | "exec" | "nice" | "nohup") => 1,
            Some("timeout") => 2,
            _ => break,
        };
    }
    simple.words.drain(..skipped.min(simple.words.len()));
}

fn is_variable_name(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit())
        && name.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_')
}
