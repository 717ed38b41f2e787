//! Splits a command's arguments into options and their values, as git and gh both do.

use crate::word::Word;

/// One subcommand's options, as names between spaces. A name of one letter is a short option.
pub struct Grammar {
    pub with_value: &'static str,
    pub flags: &'static str,
}

#[derive(Default)]
pub struct Options<'a> {
    given: Vec<(&'static str, Option<Value<'a>>)>,
    pub operands: Vec<&'a Word>,
    /// The index of the `--` that ends the options, or else the number of arguments.
    pub end: usize,
    /// False if an option is unknown, or an argument may expand to something that changes how the
    /// later ones are read.
    pub certain: bool,
}

#[derive(Clone, Copy)]
pub struct Value<'a> {
    /// The word that ends with the value.
    pub word: &'a Word,
    /// How much of that word is the option's name.
    skip: usize,
}

impl<'a> Value<'a> {
    pub fn literal(self) -> Option<&'a str> {
        self.word.literal().map(|text| &text[self.skip..])
    }
}

impl Grammar {
    pub fn read<'a>(&self, arguments: &'a [Word]) -> Options<'a> {
        let mut options = Options { certain: true, end: arguments.len(), ..Options::default() };
        let mut rest = arguments.iter();
        while let Some(word) = rest.next() {
            if word.is("--") {
                options.end -= rest.len() + 1;
                break;
            }
            if word.known.starts_with('-') {
                options.certain &= self.option(word, &mut rest, &mut options).is_some();
            } else {
                options.certain &= word.is_operand();
                options.operands.push(word);
            }
        }
        options
    }

    fn option<'a>(
        &self,
        word: &'a Word,
        rest: &mut impl Iterator<Item = &'a Word>,
        options: &mut Options<'a>,
    ) -> Option<()> {
        let known = word.known.as_str();
        let is_long = known.starts_with("--");
        let mut at = if is_long { 2 } else { 1 };
        loop {
            let len = if is_long { known[at..].split('=').next()?.len() } else { 1 };
            let name = known.get(at..at + len).filter(|_| is_long == (len > 1))?;
            let find = |names: &'static str| names.split_whitespace().find(|known| *known == name);
            at += len;
            let is_last = word.literal() == Some(&known[..at]);
            let Some(name) = find(self.with_value) else {
                options.given.push((find(self.flags)?, None));
                match (is_last, is_long) {
                    (true, _) => return Some(()),
                    (false, true) => return word.literal().map(drop),
                    (false, false) => continue,
                }
            };
            let skip = at + usize::from(is_long);
            // `-m"$x"` takes the next argument too when `x` is empty.
            let is_attached = known.len() > at;
            let value = match is_last {
                true => Value { word: rest.next()?, skip: 0 },
                false => is_attached.then_some(Value { word, skip })?,
            };
            options.given.push((name, Some(value)));
            return (!value.word.splits).then_some(());
        }
    }
}

impl<'a> Options<'a> {
    pub fn has(&self, names: &[&str]) -> bool {
        self.given.iter().any(|(name, _)| names.contains(name))
    }

    /// The value of the last of these options to be given.
    pub fn value(&self, names: &[&str]) -> Option<Value<'a>> {
        self.given.iter().rev().find(|(name, _)| names.contains(name))?.1
    }
}
