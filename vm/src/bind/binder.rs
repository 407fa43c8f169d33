//! Walks a condition, checks each predicate against the schema, and gives it its meaning.
//!
//! `not` is pushed down to the predicates on the way. Three-valued logic allows that, because a
//! negated predicate is still unknown exactly where a value is missing. So a bound tree has only
//! `and` and `or`.
//!
//! An error keeps the first span that it is given, so the innermost one must be added first.

use tamis_core::{
    ErrorKind,
    error::{Cause, Report},
    schema::{Field, Schema},
    text::Quoted,
    types::{Family, FloatOrder, PhysicalType, type_info},
};

use super::{
    key_bounds::{NAN_BOUNDS, key_bounds, text_bounds},
    simplify,
};
use crate::{
    condition::{Condition, Node, Operator, PatternKind, Predicate, Spanned},
    error::{BindError, Requirement},
    kernel::{Pair, Pattern},
    literal::Literal,
    predicate::{BoundPredicate, BoundTree},
    ranges::{KeyBounds, Ranges},
};

type Result<T> = std::result::Result<T, Box<Report>>;

/// The key of `true` in a `Bool` column.
const TRUE_KEY: i128 = 1;

/// No UTF-8 holds this byte, so a prefix followed by it is above every text with that prefix.
const ABOVE_UTF8: u8 = 0xff;

/// Checks a condition against a schema, and returns it simplified.
pub fn bind(
    condition: &Condition,
    schema: &Schema,
    order: FloatOrder,
) -> tamis_core::Result<BoundTree> {
    let binder = Binder { schema, order };
    Ok(binder.bind_tree(condition, false)?)
}

#[derive(Clone, Copy)]
struct Binder<'a> {
    schema: &'a Schema,
    order: FloatOrder,
}

impl Binder<'_> {
    /// `negated` says that an odd number of `not`s stand above the condition.
    fn bind_tree(self, condition: &Condition, negated: bool) -> Result<BoundTree> {
        match condition.node() {
            Node::Refused(limit) => Err(BindError::LimitExceeded(limit).report()),
            Node::Not(inner) => self.bind_tree(inner, !negated),
            Node::Test(Spanned(name, span), predicate) => {
                let bound = self
                    .bind_predicate(name, predicate, negated)
                    .map_err(|report| report.at(span))?;
                Ok(simplify::leaf(bound, self.schema))
            }
            Node::Chain(connective, terms) => {
                // De Morgan's laws: `not (a and b)` is `not a or not b`.
                let connective = if negated {
                    connective.opposite()
                } else {
                    *connective
                };
                let terms = terms
                    .iter()
                    .map(|term| self.bind_tree(term, negated))
                    .collect::<Result<_>>()?;
                Ok(simplify::chain(connective, terms, self.schema))
            }
        }
    }

    fn bind_predicate(
        self,
        name: &str,
        predicate: &Predicate,
        negated: bool,
    ) -> Result<BoundPredicate> {
        let column = self.schema.find(name, ErrorKind::Condition)?;
        let field = &self.schema.fields()[column];
        let column_traits = type_info(field.data_type());
        let family = column_traits.family;
        let in_keys = |keys: Ranges<i128>| BoundPredicate::Keys(column, keys.negated_if(negated));

        if family == Family::Nested && !matches!(predicate, Predicate::IsMissing) {
            return Err(unsupported(field, Requirement::NotNested));
        }
        if needs_order(predicate) && matches!(family, Family::Bool | Family::Interval) {
            return Err(unsupported(field, Requirement::Ordered));
        }
        match predicate {
            Predicate::IsMissing => Ok(BoundPredicate::Presence {
                column,
                present: negated,
            }),
            Predicate::IsTrue => {
                if family != Family::Bool {
                    return Err(unsupported(field, Requirement::Bool));
                }
                Ok(in_keys(Ranges::grow_to(TRUE_KEY)))
            }
            Predicate::IsNan => {
                if column_traits.float.is_some() {
                    Ok(in_keys(Ranges::union(vec![NAN_BOUNDS])))
                } else if family == Family::Number {
                    Ok(in_keys(Ranges::constant(false)))
                } else {
                    Err(unsupported(field, Requirement::Number))
                }
            }
            Predicate::Pattern(kind, Spanned(text, span)) => {
                if family != Family::String {
                    return Err(unsupported(field, Requirement::Text));
                }
                bind_pattern(column, *kind, text, negated).map_err(|report| report.at(span))
            }
            Predicate::Intersects(corners) => {
                check_box(*corners, negated)?;
                if family != Family::Binary {
                    return Err(unsupported(field, Requirement::Geometry));
                }
                Ok(BoundPredicate::Intersects(column, *corners))
            }
            Predicate::CompareColumn(operator, Spanned(other, span)) => self
                .bind_pair(column, *operator, other, negated)
                .map_err(|report| report.at(span)),
            Predicate::Compare(..) | Predicate::Between(_) | Predicate::In(_) => {
                if column_traits.physical_type == PhysicalType::Bytes {
                    let texts = matching_keys(predicate, |literal| text_bounds(field, literal))?;
                    Ok(BoundPredicate::Texts(column, texts.negated_if(negated)))
                } else {
                    matching_keys(predicate, |literal| key_bounds(field, literal, self.order))
                        .map(in_keys)
                }
            }
        }
    }

    /// Binds a comparison of two columns.
    fn bind_pair(
        self,
        left: usize,
        operator: Operator,
        right_name: &str,
        negated: bool,
    ) -> Result<BoundPredicate> {
        let fields = self.schema.fields();
        let right = self.find_right_column(&fields[left], right_name)?;
        // Every operator is `<` or `=`, perhaps with its sides exchanged or its result negated. For
        // example, `a <= b` is `not (b < a)`.
        let is_less = !matches!(operator, Operator::Eq | Operator::Ne);
        let is_inverted = matches!(operator, Operator::Ne | Operator::Ge | Operator::Le);
        let columns = match operator {
            Operator::Gt | Operator::Le => [right, left],
            _ => [left, right],
        };
        let pair = Pair::new(columns.map(|column| &fields[column]), is_less, self.order)?;
        Ok(BoundPredicate::Pair {
            columns,
            pair: Box::new(pair),
            negated: negated != is_inverted,
        })
    }

    /// An unknown name that is compared with a text column is probably a text without its quotes.
    fn find_right_column(self, left: &Field, name: &str) -> Result<usize> {
        match self.schema.find(name, ErrorKind::Condition) {
            Err(report) if type_info(left.data_type()).family == Family::String => Err(report
                .hint(format!(
                    "text goes in single quotes: {}",
                    Quoted('\'', name)
                ))),
            found => found,
        }
    }
}

fn unsupported(field: &Field, requirement: Requirement) -> Box<Report> {
    BindError::UnsupportedPredicate {
        column: field.clone(),
        requirement,
    }
    .report()
}

/// Whether the predicate asks which of two values is the greater.
fn needs_order(predicate: &Predicate) -> bool {
    match predicate {
        Predicate::Between(_) => true,
        Predicate::Compare(operator, _) | Predicate::CompareColumn(operator, _) => {
            !matches!(operator, Operator::Eq | Operator::Ne)
        }
        _ => false,
    }
}

/// Checks the use of `intersects`. `xmin` may exceed `xmax`, for a box across the antimeridian.
fn check_box(corners: [f64; 4], negated: bool) -> Result<()> {
    if negated {
        return Err(BindError::NegatedIntersects.report());
    }
    let [_, ymin, _, ymax] = corners;
    if !corners.iter().all(|corner| corner.is_finite()) || ymin > ymax {
        return Err(BindError::InvalidBox.report());
    }
    Ok(())
}

/// The keys for which a comparison with a literal, a `between` or an `in` is true.
fn matching_keys<K: Ord>(
    predicate: &Predicate,
    bounds_of: impl Fn(&Literal) -> Result<KeyBounds<K>>,
) -> Result<Ranges<K>> {
    let bounds_at = |literal, span| bounds_of(literal).map_err(|report| report.at(span));
    match predicate {
        Predicate::Compare(operator, Spanned(literal, span)) => {
            Ok(compared_keys(*operator, bounds_at(literal, span)?))
        }
        Predicate::Between(ends) => {
            let [Spanned(low, low_span), Spanned(high, high_span)] = &**ends;
            let start = bounds_at(low, low_span)?.start;
            let end = bounds_at(high, high_span)?.end;
            Ok(Ranges::union(vec![KeyBounds { start, end }]))
        }
        Predicate::In(Spanned(members, span)) => {
            let bounds = members
                .iter()
                .map(|member| bounds_at(member, span))
                .collect::<Result<_>>()?;
            Ok(Ranges::union(bounds))
        }
        _ => unreachable!("the caller handles every other predicate"),
    }
}

/// The keys for which `key <operator> literal` is true, given the keys that equal the literal.
fn compared_keys<K: Ord>(operator: Operator, equal: KeyBounds<K>) -> Ranges<K> {
    let keys = match operator {
        Operator::Eq | Operator::Ne => Ranges::union(vec![equal]),
        Operator::Ge | Operator::Lt => Ranges::grow_to(equal.start),
        Operator::Gt | Operator::Le => Ranges::grow_to(equal.end),
    };
    keys.negated_if(matches!(
        operator,
        Operator::Ne | Operator::Lt | Operator::Le
    ))
}

/// Binds `like`, `ilike` or `matches`.
///
/// A `like` with no wildcard, or with only a closing `%`, becomes a range of texts, which
/// statistics can rule out. For example, `like 'ab%'` is the range from `ab` up to `ab\xff`.
fn bind_pattern(
    column: usize,
    kind: PatternKind,
    text: &str,
    negated: bool,
) -> Result<BoundPredicate> {
    if text.contains('\0') {
        return Err(BindError::NulInPattern.report());
    }
    let prefix = text.trim_end_matches('%');
    if kind == PatternKind::Like && !prefix.contains(['%', '_']) {
        // Without a wildcard, the range ends at the very next text.
        let last_byte = if prefix == text { 0 } else { ABOVE_UTF8 };
        let bounds = KeyBounds {
            start: prefix.as_bytes().to_vec(),
            end: [prefix.as_bytes(), &[last_byte]].concat(),
        };
        let texts = Ranges::union(vec![bounds]).negated_if(negated);
        return Ok(BoundPredicate::Texts(column, texts));
    }
    let pattern =
        Pattern::new(kind, text).map_err(|error| BindError::InvalidPattern(error).report())?;
    Ok(BoundPredicate::Pattern {
        column,
        pattern: Box::new(pattern),
        negated,
    })
}
