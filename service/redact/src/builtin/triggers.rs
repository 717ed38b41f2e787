//! Finds a few hundred short literals at once.
//!
//! This is the one loop that touches every byte. Aho-Corasick's vector search takes far fewer
//! literals than we have, and its automaton waits for a memory load on each byte. Looking up a
//! hash of the three bytes at each place has no such chain of loads.

use std::array;

use super::randomness::rarity;

pub struct Triggers<T> {
    /// By hash of a literal's three rarest bytes, its place in `groups`. Group 0 is empty.
    table: Box<[u8; 1 << u16::BITS]>,
    groups: Box<[Vec<Literal<T>>; 256]>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Case {
    Exact,
    Any,
}

struct Literal<T> {
    bytes: Box<[u8]>,
    /// Where the bytes are that were hashed.
    rarest: usize,
    case: Case,
    tag: T,
}

impl<T: Copy> Triggers<T> {
    pub fn new<'a>(literals: impl Iterator<Item = (&'a str, Case, T)>) -> Self {
        let mut table = Box::new([0; _]);
        let mut groups: Box<[Vec<_>; _]> = Box::new(array::from_fn(|_| Vec::new()));
        // With more hashes than groups, some share one.
        let mut unused = (1..=u8::MAX).cycle();
        for (literal, case, tag) in literals {
            let places = literal.as_bytes().array_windows().enumerate();
            let (rarest, &three) =
                places.max_by_key(|(_, three)| rarity(three)).expect("three bytes or more");
            let own = unused.next().unwrap_or(1);
            let mut joined = Vec::new();
            for [a, b, c] in spellings(three, case) {
                let group = &mut table[hash([a, b, c, 0])];
                *group = if *group == 0 { own } else { *group };
                if !joined.contains(group) {
                    joined.push(*group);
                    let bytes = literal.as_bytes().into();
                    groups[usize::from(*group)].push(Literal { bytes, rarest, case, tag });
                }
            }
        }
        Self { table, groups }
    }

    /// Calls `found` with the start, end and tag of each occurrence. Those that overlap may come in
    /// any order.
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

    /// Calls `found` for each literal whose rarest bytes are at `at`.
    #[cold]
    #[inline(never)]
    fn confirm(&self, text: &[u8], at: usize, group: u8, found: &mut impl FnMut(usize, usize, T)) {
        for Literal { bytes, rarest, case, tag } in &self.groups[usize::from(group)] {
            let Some(start) = at.checked_sub(*rarest) else { continue };
            let Some(there) = text.get(start..start + bytes.len()) else { continue };
            // The ends turn nearly all down, at less cost than the whole comparison.
            let differ = |at: usize| (there[at] ^ bytes[at]) & !0x20;
            if differ(0) | differ(bytes.len() - 1) == 0
                && if *case == Case::Any {
                    there.eq_ignore_ascii_case(bytes)
                } else {
                    there == &**bytes
                }
            {
                found(start, start + bytes.len(), *tag);
            }
        }
    }
}

fn spellings(three: [u8; 3], case: Case) -> impl Iterator<Item = [u8; 3]> {
    (0..if case == Case::Any { 8 } else { 1 }).map(move |flips| {
        array::from_fn(|at| {
            let is_flipped = flips >> at & 1 == 1 && three[at].is_ascii_alphabetic();
            three[at] ^ if is_flipped { 0x20 } else { 0 }
        })
    })
}

/// Hashes the first three bytes. The factor ends in a zero byte, which shifts the fourth out.
#[inline(always)]
fn hash(bytes: [u8; 4]) -> usize {
    (u32::from_le_bytes(bytes).wrapping_mul(0xdf0d_6d00) >> u16::BITS) as usize
}
