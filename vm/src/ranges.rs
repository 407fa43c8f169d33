//! Sets of ordered keys. Every comparison with a literal becomes one.

use std::borrow::Borrow;

use crate::condition::Connective;

/// A union of half-open ranges: membership changes at each cut, from that key upwards.
#[derive(Clone, Debug, PartialEq)]
pub struct Ranges<K> {
    /// Whether keys below the first cut are members.
    pub starts_inside: bool,
    /// Strictly increasing.
    pub cuts: Vec<K>,
}

impl<K: Ord> Ranges<K> {
    pub fn constant(truth: bool) -> Self {
        Self {
            starts_inside: truth,
            cuts: Vec::new(),
        }
    }

    pub fn from(start: K) -> Self {
        Self {
            starts_inside: false,
            cuts: vec![start],
        }
    }

    /// The keys that lie in any `start..end`.
    pub fn union(mut ranges: Vec<[K; 2]>) -> Self {
        ranges.sort_unstable();
        let mut cuts: Vec<K> = Vec::with_capacity(2 * ranges.len());
        for [start, end] in ranges.into_iter().filter(|[start, end]| start < end) {
            match cuts.last_mut() {
                Some(last) if *last >= end => {}
                Some(last) if *last >= start => *last = end,
                _ => cuts.extend([start, end]),
            }
        }
        Self {
            starts_inside: false,
            cuts,
        }
    }

    pub fn negated_if(mut self, negate: bool) -> Self {
        self.starts_inside ^= negate;
        self
    }

    /// The intersection or the union, in one sweep that counts how many sets hold each key.
    pub fn combine(connective: Connective, mut sets: Vec<Self>) -> Self {
        if sets.len() == 1 {
            return sets.swap_remove(0);
        }
        let needed = if connective == Connective::And {
            sets.len() as isize
        } else {
            1
        };
        let mut holding = sets.iter().filter(|set| set.starts_inside).count() as isize;
        let mut steps = Vec::new();
        for set in sets {
            let signs = if set.starts_inside { [-1, 1] } else { [1, -1] };
            steps.extend(set.cuts.into_iter().zip(signs.into_iter().cycle()));
        }
        steps.sort_by(|a, b| a.0.cmp(&b.0));
        let mut combined = Self::constant(holding >= needed);
        let mut steps = steps.into_iter().peekable();
        while let Some((key, step)) = steps.next() {
            holding += step;
            let last_at_key = steps.peek().is_none_or(|(next, _)| *next != key);
            if last_at_key && (holding >= needed) != combined.inside_after(combined.cuts.len()) {
                combined.cuts.push(key);
            }
        }
        combined
    }

    /// Forgets the cuts that no key from `least` to `most` can tell apart.
    pub fn clamp(&mut self, least: &K, most: Option<&K>) {
        if let Some(most) = most {
            self.cuts.truncate(self.passed(most));
        }
        let below = self.passed(least);
        self.starts_inside = self.inside_after(below);
        self.cuts.drain(..below);
    }

    /// Membership of the keys that have passed this many cuts.
    #[inline(always)]
    pub fn inside_after(&self, cuts: usize) -> bool {
        self.starts_inside ^ (cuts % 2 == 1)
    }

    #[inline(always)]
    pub fn passed<Q: Ord + ?Sized>(&self, key: &Q) -> usize
    where
        K: Borrow<Q>,
    {
        self.cuts.partition_point(|cut| cut.borrow() <= key)
    }

    #[inline(always)]
    pub fn contains<Q: Ord + ?Sized>(&self, key: &Q) -> bool
    where
        K: Borrow<Q>,
    {
        self.inside_after(self.passed(key))
    }

    pub fn as_constant(&self) -> Option<bool> {
        self.cuts.is_empty().then_some(self.starts_inside)
    }

    /// The ranges of members, where `None` is no bound.
    pub fn spans(&self) -> impl Iterator<Item = (Option<&K>, Option<&K>)> {
        let parts = (0..=self.cuts.len()).filter(|&passed| self.inside_after(passed));
        parts.map(|passed| {
            (
                passed.checked_sub(1).map(|before| &self.cuts[before]),
                self.cuts.get(passed),
            )
        })
    }
}
