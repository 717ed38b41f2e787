//! Scores a session by where its terms occur: together rather than apart, in what people and the
//! model said rather than in tool output, and often rather than once.

use crate::passage::{PassageId, Voice};

/// For each term, the passages of one session that have it, ascending. None of the lists is empty.
pub type Matches = Vec<Vec<PassageId>>;

/// The weighted count at which a term earns half of what repetition can earn.
const HALF_SATURATED: f64 = 3.0;

/// How much the best passage counts, where repetition counts at most 1.
const BEST_PASSAGE: f64 = 2.0;

pub struct Ranked {
    pub score: f64,
    /// The one or two passages that show best why the session matched.
    pub best: Vec<PassageId>,
}

pub fn rank(matches: &Matches) -> Ranked {
    // A term that is all over the session says little about a passage.
    let rarity: Vec<_> = matches.iter().map(|list| (list.len() as f64).sqrt().recip()).collect();
    let (first, value) = best_passage(matches, &rarity, None).expect("every term has a passage");
    let unseen = matches.iter().zip(&rarity).map(|(list, rarity)| {
        if list.binary_search(&first).is_ok() { rarity / 100.0 } else { *rarity }
    });
    let second = best_passage(matches, &Vec::from_iter(unseen), Some(first));

    let saturated = |list: &Vec<PassageId>| {
        let count: f64 = list.iter().map(|passage| weight(*passage)).sum();
        count / (count + HALF_SATURATED)
    };
    let repetition = matches.iter().map(saturated).sum::<f64>() / matches.len() as f64;
    Ranked {
        score: repetition + BEST_PASSAGE * value,
        best: [first].into_iter().chain(second.map(|(passage, _)| passage)).collect(),
    }
}

/// The earliest of the best passages, and its value. `worth` is what each term adds.
fn best_passage(
    matches: &Matches,
    worth: &[f64],
    except: Option<PassageId>,
) -> Option<(PassageId, f64)> {
    let total: f64 = worth.iter().sum();
    let mut shares: Vec<_> = matches
        .iter()
        .zip(worth)
        .flat_map(|(list, worth)| list.iter().map(move |passage| (*passage, worth / total)))
        .filter(|(passage, _)| Some(*passage) != except)
        .collect();
    shares.sort_by_key(|(passage, _)| *passage);
    let values = shares.chunk_by(|a, b| a.0 == b.0).map(|shares| {
        let (passage, coverage) = (shares[0].0, shares.iter().map(|(_, share)| share).sum::<f64>());
        (passage, coverage * coverage * (1.0 + weight(passage)) / 2.0)
    });
    values.min_by(|a, b| b.1.total_cmp(&a.1))
}

fn weight(passage: PassageId) -> f64 {
    match passage.voice() {
        _ if passage.record().is_none() => 1.25,
        Voice::User => 1.0,
        Voice::Model => 0.6,
        Voice::Command => 0.35,
        Voice::Output => 0.15,
    }
}
