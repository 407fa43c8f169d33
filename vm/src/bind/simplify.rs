//! Simplifies a bound tree while the binder builds it.
//!
//! **Every rewrite must keep all three truth values of every row.** For example, `x < 0 or x >= 0`
//! is not always true, because it is unknown where `x` is missing.

use std::collections::BTreeMap;

use tamis_core::{
    schema::Schema,
    types::{key_range, type_info},
};

use crate::{
    condition::Connective,
    predicate::{BoundPredicate, BoundTree},
    ranges::Ranges,
};

/// Makes a tree of one predicate. A predicate that holds for all values or for none becomes a
/// constant, but only if its column cannot have missing values.
pub(super) fn leaf(mut predicate: BoundPredicate, schema: &Schema) -> BoundTree {
    let field = &schema.fields()[predicate.columns()[0]];
    let constant = match &mut predicate {
        BoundPredicate::Keys(_, ranges) => {
            let all_keys = key_range(type_info(field.data_type()).physical_type);
            ranges.clamp(all_keys.start(), Some(all_keys.end()));
            ranges.as_constant()
        }
        BoundPredicate::Texts(_, ranges) => {
            ranges.clamp(&Vec::new(), None);
            ranges.as_constant()
        }
        BoundPredicate::Presence { present, .. } => Some(*present),
        _ => None,
    };
    match constant {
        Some(truth) if !field.is_nullable() => BoundTree::constant(truth),
        _ => BoundTree::Leaf(predicate),
    }
}

/// Joins terms with a connective. It flattens nested chains, folds constants, and merges the sets
/// on each column, so `x > 1 and x < 5` becomes one range. Merging is sound because those sets are
/// unknown on the same rows.
pub(super) fn chain(connective: Connective, terms: Vec<BoundTree>, schema: &Schema) -> BoundTree {
    let mut key_sets = BTreeMap::<usize, Vec<_>>::new();
    let mut text_sets = BTreeMap::<usize, Vec<_>>::new();
    let mut kept = Vec::new();
    for term in terms.into_iter().flat_map(|term| flatten(connective, term)) {
        match term {
            BoundTree::Leaf(BoundPredicate::Keys(column, ranges)) => {
                key_sets.entry(column).or_default().push(ranges);
            }
            BoundTree::Leaf(BoundPredicate::Texts(column, ranges)) => {
                text_sets.entry(column).or_default().push(ranges);
            }
            other => kept.push(other),
        }
    }
    for (column, sets) in key_sets {
        let merged = BoundPredicate::Keys(column, Ranges::combine(connective, sets));
        kept.extend(flatten(connective, leaf(merged, schema)));
    }
    for (column, sets) in text_sets {
        let merged = BoundPredicate::Texts(column, Ranges::combine(connective, sets));
        kept.extend(flatten(connective, leaf(merged, schema)));
    }
    // Flattening has removed each `true` from an `and`, and each `false` from an `or`. So a
    // constant that is left decides the whole chain.
    match kept.iter().position(BoundTree::is_constant) {
        Some(constant) => kept.swap_remove(constant),
        None if kept.len() == 1 => kept.swap_remove(0),
        None => BoundTree::Chain(connective, kept),
    }
}

/// The terms that a tree adds to a chain of `connective`.
fn flatten(connective: Connective, tree: BoundTree) -> Vec<BoundTree> {
    match tree {
        BoundTree::Chain(inner, terms) if inner == connective => terms,
        other => vec![other],
    }
}
