//! Finds a few hundred short literals at once, ignoring case.
//!
//! This is the one loop that touches every byte. Aho-Corasick's vector search takes far fewer
//! literals than we have, and its automaton waits for a memory load on each byte. Looking up a
//! hash of the three bytes at each place has no such chain of loads.

use std::array;

pub struct Triggers<T> {
    /// By hash of a literal's first bytes, its place in `groups`. Group 0 is empty.
    table: Box<[u8; 1 << u16::BITS]>,
    groups: Vec<Vec<(Box<[u8]>, T)>>,
}

impl<T: Copy> Triggers<T> {
    pub fn new<'a>(literals: impl Iterator<Item = (&'a str, T)>) -> Self {
        let mut triggers = Self { table: Box::new([0; _]), groups: vec![Vec::new()] };
        for (literal, tag) in literals {
            let [a, b, c] = *literal.as_bytes().first_chunk().expect("three bytes or more");
            let group = &mut triggers.table[hash([a, b, c, 0])];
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
        let mut start = 0;
        // Eight places at a time take one branch, with their groups as the bytes of one number.
        while let Some(block) = text[start..].first_chunk::<11>() {
            let group = |at: usize| table[hash(*block[at..].first_chunk().expect("four bytes"))];
            let mut groups = u64::from_le_bytes(array::from_fn(group));
            while groups != 0 {
                let at = groups.trailing_zeros() as usize / 8;
                self.confirm(text, start + at, groups.to_le_bytes()[at], &mut found);
                groups &= !(0xff << (8 * at));
            }
            start += 8;
        }
        for (at, &[a, b, c]) in text[start..].array_windows().enumerate() {
            let group = table[hash([a, b, c, 0])];
            if group != 0 {
                self.confirm(text, start + at, group, &mut found);
            }
        }
    }

    #[cold]
    fn confirm(
        &self,
        text: &[u8],
        start: usize,
        group: u8,
        found: &mut impl FnMut(usize, usize, T),
    ) {
        for (literal, tag) in &self.groups[usize::from(group)] {
            let end = start + literal.len();
            // The last byte turns nearly all down, at less cost than the whole comparison.
            if text
                .get(end - 1)
                .is_some_and(|last| last.eq_ignore_ascii_case(&literal[literal.len() - 1]))
                && text[start..end].eq_ignore_ascii_case(literal)
            {
                found(start, end, *tag);
            }
        }
    }
}

/// Hashes the first three bytes. The factor ends in a zero byte, which shifts the fourth out.
#[inline(always)]
fn hash(bytes: [u8; 4]) -> usize {
    ((u32::from_le_bytes(bytes) | 0x0020_2020).wrapping_mul(0x9e37_7900) >> u16::BITS) as usize
}
