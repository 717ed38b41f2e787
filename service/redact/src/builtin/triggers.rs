//! Finds a few hundred short literals at once, ignoring case.
//!
//! This is the one loop that touches every byte. Aho-Corasick's vector search takes far fewer
//! literals than we have, and its automaton waits for a memory load on each byte. Looking up a
//! hash of the last three bytes has no such chain of loads.

/// The shortest literal that can be searched for.
const GRAM: usize = 3;

pub struct Triggers<T> {
    /// By hash of a literal's first bytes, its place in `groups`. Group 0 is empty.
    table: Box<[u8; 1 << u16::BITS]>,
    groups: Vec<Vec<(Box<[u8]>, T)>>,
}

impl<T: Copy> Triggers<T> {
    pub fn new<'a>(literals: impl Iterator<Item = (&'a str, T)>) -> Self {
        let mut triggers = Self { table: Box::new([0; _]), groups: vec![Vec::new()] };
        for (literal, tag) in literals {
            let gram = literal.as_bytes()[..GRAM].iter().fold(0, |gram, &byte| roll(gram, byte));
            let group = &mut triggers.table[hash(gram)];
            if *group == 0 {
                *group = triggers.groups.len().try_into().expect("at most 255 distinct starts");
                triggers.groups.push(Vec::new());
            }
            triggers.groups[usize::from(*group)].push((literal.as_bytes().into(), tag));
        }
        triggers
    }

    /// Calls `found` with the start, end and tag of each occurrence, in order of start.
    #[inline]
    pub fn find(&self, text: &[u8], mut found: impl FnMut(usize, usize, T)) {
        let table = &*self.table;
        let mut gram = 0;
        for (last, &byte) in text.iter().enumerate() {
            gram = roll(gram, byte);
            let group = table[hash(gram)];
            if group != 0 {
                self.confirm(text, last, group, &mut found);
            }
        }
    }

    #[cold]
    fn confirm(
        &self,
        text: &[u8],
        last: usize,
        group: u8,
        found: &mut impl FnMut(usize, usize, T),
    ) {
        let Some(start) = (last + 1).checked_sub(GRAM) else { return };
        for (literal, tag) in &self.groups[usize::from(group)] {
            let end = start + literal.len();
            if text.get(start..end).is_some_and(|text| text.eq_ignore_ascii_case(literal)) {
                found(start, end, *tag);
            }
        }
    }
}

fn roll(gram: u32, byte: u8) -> u32 {
    gram << 8 | u32::from(byte)
}

/// The factor ends in a zero byte, so all but the last three bytes are shifted out.
fn hash(gram: u32) -> usize {
    ((gram | 0x0020_2020).wrapping_mul(0x9e37_7900) >> u16::BITS) as usize
}
