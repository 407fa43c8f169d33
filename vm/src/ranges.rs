//! Sets of ordered keys. Every comparison with a literal becomes one.
//!
//! A set is stored as the keys at which membership changes, so negating it flips one flag:
//!
//! ```text
//! x >= 3                  starts outside, boundaries [3]
//! x in (1, 2, 7)          starts outside, boundaries [1, 3, 7, 8]
//! x not between 1 and 5   starts inside,  boundaries [1, 6]
//! ```
//!
//! **The boundaries must be strictly increasing**, because they are searched by bisection.

use std::borrow::Borrow;

use crate::condition::Connective;

/// The keys in `start..end`. For a literal, these are the keys that equal it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct KeyBounds<K> {
    /// The first key that is not below the literal.
    pub start: K,
    /// The first key that is above the literal.
    pub end: K,
}

impl KeyBounds<i128> {
    /// One key.
    pub const fn single(key: i128) -> Self {
        Self {
            start: key,
            end: key.saturating_add(1),
        }
    }

    /// No key, for a literal that lies just below `key`.
    pub const fn empty_at(key: i128) -> Self {
        Self {
            start: key,
            end: key,
        }
    }
}

/// A set of keys, as a union of half-open ranges.
#[derive(Clone, Debug, PartialEq)]
pub struct Ranges<K> {
    /// Whether the keys below the first boundary are members.
    pub starts_inside: bool,
    /// The first key after each change of membership, in strictly increasing order.
    pub boundaries: Vec<K>,
}

impl<K: Ord> Ranges<K> {
    /// The set of all keys, or the empty set.
    pub fn constant(holds_all: bool) -> Self {
        Self {
            starts_inside: holds_all,
            boundaries: Vec::new(),
        }
    }

    /// The set of `start` and every key above it.
    pub fn grow_to(start: K) -> Self {
        Self {
            starts_inside: false,
            boundaries: vec![start],
        }
    }

    /// The set of the keys that lie in any of `ranges`, which may be empty, overlap, and come in
    /// any order.
    pub fn union(mut ranges: Vec<KeyBounds<K>>) -> Self {
        ranges.sort_unstable();
        let mut boundaries: Vec<K> = Vec::with_capacity(2 * ranges.len());
        for KeyBounds { start, end } in ranges {
            if start >= end {
                continue;
            }
            match boundaries.last_mut() {
                Some(previous_end) if *previous_end >= end => {}
                Some(previous_end) if *previous_end >= start => *previous_end = end,
                _ => boundaries.extend([start, end]),
            }
        }
        Self {
            starts_inside: false,
            boundaries,
        }
    }

    /// The complement if `negate` is set, and otherwise the same set.
    pub fn negated_if(mut self, negate: bool) -> Self {
        self.starts_inside ^= negate;
        self
    }

    /// The intersection (for `and`) or the union (for `or`) of some sets. It sweeps once over all
    /// their boundaries, and counts the sets that hold each key.
    pub fn combine(connective: Connective, mut sets: Vec<Self>) -> Self {
        if sets.len() == 1 {
            return sets.swap_remove(0);
        }
        let min_count = match connective {
            Connective::And => sets.len() as isize,
            Connective::Or => 1,
        };
        let mut count = sets.iter().filter(|set| set.starts_inside).count() as isize;

        // At each boundary, one set is entered (+1) or left (-1).
        let mut events = Vec::new();
        for set in sets {
            let changes = if set.starts_inside { [-1, 1] } else { [1, -1] };
            events.extend(set.boundaries.into_iter().zip(changes.into_iter().cycle()));
        }
        events.sort_by(|(left, _), (right, _)| left.cmp(right));

        let mut combined = Self::constant(count >= min_count);
        let mut events = events.into_iter().peekable();
        while let Some((key, change)) = events.next() {
            count += change;
            let is_last_at_key = events.peek().is_none_or(|(next, _)| *next != key);
            let was_inside = combined.is_inside_at(combined.boundaries.len());
            if is_last_at_key && (count >= min_count) != was_inside {
                combined.boundaries.push(key);
            }
        }
        combined
    }

    /// Drops the boundaries that make no difference to the keys from `min` to `max`, inclusive.
    pub fn clamp(&mut self, min: &K, max: Option<&K>) {
        if let Some(max) = max {
            self.boundaries.truncate(self.rank(max));
        }
        let min_rank = self.rank(min);
        self.starts_inside = self.is_inside_at(min_rank);
        self.boundaries.drain(..min_rank);
    }

    /// The number of boundaries at or below a key.
    #[inline(always)]
    pub fn rank<Q: Ord + ?Sized>(&self, key: &Q) -> usize
    where
        K: Borrow<Q>,
    {
        self.boundaries
            .partition_point(|boundary| boundary.borrow() <= key)
    }

    /// Whether the keys with this [`rank`](Self::rank) are members.
    #[inline(always)]
    pub fn is_inside_at(&self, rank: usize) -> bool {
        self.starts_inside ^ (rank % 2 == 1)
    }

    /// Whether a key is a member.
    #[inline(always)]
    pub fn contains<Q: Ord + ?Sized>(&self, key: &Q) -> bool
    where
        K: Borrow<Q>,
    {
        self.is_inside_at(self.rank(key))
    }

    /// `Some(true)` if every key is a member, and `Some(false)` if none is.
    pub fn as_constant(&self) -> Option<bool> {
        self.boundaries.is_empty().then_some(self.starts_inside)
    }

    /// The start and the exclusive end of each range of members, in order. `None` is unbounded.
    pub fn spans(&self) -> impl Iterator<Item = (Option<&K>, Option<&K>)> {
        (0..=self.boundaries.len())
            .filter(|&rank| self.is_inside_at(rank))
            .map(|rank| {
                let start = rank.checked_sub(1).map(|index| &self.boundaries[index]);
                (start, self.boundaries.get(rank))
            })
    }
}
