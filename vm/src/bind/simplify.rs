//! Rewrites that keep all three truth values of every row.

use std::collections::BTreeMap;

use super::{Bound, Test};
use crate::{condition::Connective, ranges::Ranges};
use tamis_core::{
    schema::Schema,
    types::{key_range, traits},
};

/// A test that holds for all values or for none is a constant, but only on a column without gaps.
pub(super) fn test(mut test: Test, schema: &Schema) -> Bound {
    let field = &schema.fields()[test.columns()[0]];
    let constant = match &mut test {
        Test::Keys(_, ranges) => {
            let keys = key_range(traits(field.data_type()).physical_type);
            ranges.clamp(keys.start(), Some(keys.end()));
            ranges.as_constant()
        }
        Test::Texts(_, ranges) => {
            ranges.clamp(&Vec::new(), None);
            ranges.as_constant()
        }
        Test::Presence { present, .. } => Some(*present),
        _ => None,
    };
    constant
        .filter(|_| !field.is_nullable())
        .map_or(Bound::Test(test), Bound::constant)
}

/// Flattens a chain, folds its constants, and merges the sets on each column, which are unknown on
/// the same rows.
pub(super) fn chain(connective: Connective, terms: Vec<Bound>, schema: &Schema) -> Bound {
    let mut keys = BTreeMap::<usize, Vec<_>>::new();
    let mut texts = BTreeMap::<usize, Vec<_>>::new();
    let mut kept = Vec::new();
    for term in terms
        .into_iter()
        .flat_map(|term| terms_of(connective, term))
    {
        match term {
            Bound::Test(Test::Keys(column, ranges)) => keys.entry(column).or_default().push(ranges),
            Bound::Test(Test::Texts(column, ranges)) => {
                texts.entry(column).or_default().push(ranges)
            }
            other => kept.push(other),
        }
    }
    let keys = keys
        .into_iter()
        .map(|(column, sets)| Test::Keys(column, Ranges::combine(connective, sets)));
    let texts = texts
        .into_iter()
        .map(|(column, sets)| Test::Texts(column, Ranges::combine(connective, sets)));
    kept.extend(
        keys.chain(texts)
            .flat_map(|merged| terms_of(connective, test(merged, schema))),
    );
    // What is left of constants is an empty chain of the other connective, which decides this one.
    match kept
        .iter()
        .position(|term| matches!(term, Bound::Chain(_, terms) if terms.is_empty()))
    {
        Some(deciding) => kept.swap_remove(deciding),
        None if kept.len() == 1 => kept.swap_remove(0),
        None => Bound::Chain(connective, kept),
    }
}

fn terms_of(connective: Connective, bound: Bound) -> Vec<Bound> {
    match bound {
        Bound::Chain(own, terms) if own == connective => terms,
        other => vec![other],
    }
}
