//! Walks a condition, checks each predicate against the schema, and gives it its meaning.
//!
//! `not` is pushed down to the predicates on the way. Three-valued logic allows that, because a
//! negated predicate is still unknown exactly where a value is missing. So a bound tree has only
//! `and` and `or`.
//!
//! An error keeps the first span that it is given, so the innermost one must be added first.

use std::sync::Arc;

use tamis_core::{
    error::{Cause, Report},
    iso8601::parse_temporal,
    schema::{Field, Schema},
    text::Quoted,
    types::{Family, FloatOrder, PhysicalType, type_info},
    value::Value,
};

use super::{
    constants,
    expression::ExpressionBinder,
    key_bounds::{NAN_BOUNDS, key_bounds, text_bounds},
    scope::{Scope, TableKeys},
    simplify,
};
use crate::{
    condition::{
        Condition, Connective, Expr, ExprNode, Node, Operator, PatternKind, Predicate, Question,
        Spanned,
    },
    error::{BindError, Requirement, family_of},
    formula::{Formula, Operation, Scalar},
    kernel::{Pair, Pattern, Regexes},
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
pub fn bind(condition: &Condition, scope: &Scope) -> tamis_core::Result<BoundTree> {
    Ok(Binder::new(scope, scope.names()).bind_tree(condition, false)?)
}

/// Binds the defined column at a position. Returns its field, its formula, and the conditions that
/// the formula reads.
pub(crate) fn bind_column(
    scope: &Scope,
    column: usize,
) -> Result<(Field, Formula, Vec<BoundTree>)> {
    let definition = scope
        .definition(column)
        .expect("the column is a defined one");
    let mut expressions = ExpressionBinder::new(scope);
    let value = expressions.bind(&definition.expr, &definition.names)?;
    let field = value.field(scope.names().fields()[column].name())?;
    let root = expressions.builder.stored(&value, false);
    let formula = Formula::new(&expressions.builder.graph, root);
    Ok((field, formula, bind_nested(scope, &expressions.conditions)?))
}

/// The formula for the number of some values among the keys of a table, and its conditions.
pub(crate) fn bind_key_number(
    scope: &Scope,
    key: &[Expr],
    table: &TableKeys,
) -> Result<(Formula, Vec<BoundTree>)> {
    let mut expressions = ExpressionBinder::new(scope);
    let mut values = Vec::new();
    for value in key {
        values.push(expressions.bind(value, scope.names())?);
    }
    let builder = &mut expressions.builder;
    let operands = builder.key_in(&values, table)?;
    let root = builder
        .graph
        .apply(Operation::KeyNumber(table.keys.clone()), &operands);
    Ok((
        Formula::new(&builder.graph, root),
        bind_nested(scope, &expressions.conditions)?,
    ))
}

fn bind_nested(scope: &Scope, conditions: &[(Condition, &Schema)]) -> Result<Vec<BoundTree>> {
    let mut trees = Vec::new();
    for (condition, names) in conditions {
        trees.push(Binder::new(scope, names).bind_tree(condition, false)?);
    }
    Ok(trees)
}

#[derive(Clone, Copy)]
struct Binder<'a> {
    scope: &'a Scope,
    /// The names that the condition sees.
    names: &'a Schema,
    /// The columns of the source.
    schema: &'a Schema,
    order: FloatOrder,
}

impl<'a> Binder<'a> {
    fn new(scope: &'a Scope, names: &'a Schema) -> Self {
        Self {
            scope,
            names,
            schema: &scope.source,
            order: scope.order,
        }
    }

    /// `negated` says that an odd number of `not`s stand above the condition.
    fn bind_tree(self, condition: &Condition, negated: bool) -> Result<BoundTree> {
        constants::check_condition(condition, self.names)?;
        match condition.node() {
            Node::Refused(limit) => Err(BindError::LimitExceeded(limit).report()),
            Node::Not(inner) => self.bind_tree(inner, !negated),
            Node::Computed(Question::Between, operands)
                if matches!(operands[0].node(), ExprNode::Column(_)) =>
            {
                // Each end that is a literal or a column keeps the rules of a plain test.
                let ends = [(Operator::Ge, 1), (Operator::Le, 2)].map(|(operator, end)| {
                    operands[0].clone().compare(operator, operands[end].clone())
                });
                self.bind_tree(&Condition::chain(Connective::And, ends), negated)
            }
            Node::Computed(question, operands) => self.bind_formula(question, operands, negated),
            Node::Test(column, predicate) if self.needs_formula(&column.0, predicate) => {
                let (question, operands) = as_question(column, predicate);
                self.bind_formula(&question, &operands, negated)
            }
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

    /// Whether a plain test names a defined column, or needs the time zone.
    #[inline(never)]
    fn needs_formula(self, name: &str, predicate: &Predicate) -> bool {
        if self.scope.definitions.is_empty() && self.scope.time_zone.is_none() {
            return false;
        }
        let mut names = vec![name];
        let mut literals = Vec::new();
        match predicate {
            Predicate::CompareColumn(_, other) => names.push(&other.0),
            Predicate::Compare(_, literal) => literals.push(&literal.0),
            Predicate::Between(ends) => literals.extend(ends.iter().map(|end| &end.0)),
            Predicate::In(members) => literals.extend(&members.0),
            _ => {}
        }
        let mut families = Vec::new();
        for name in names {
            // The plain test reports a name that is unknown.
            let Ok(column) = self.scope.resolve(self.names, name) else {
                return false;
            };
            match self.schema.fields().get(column) {
                Some(field) => families.push(type_info(field.data_type()).family),
                None => return true,
            }
        }
        families.extend(literals.into_iter().map(|literal| match literal {
            Literal::Other(Value::String(text)) => {
                parse_temporal(text).map_or(Family::String, |time| family_of(&Literal::Other(time)))
            }
            _ => family_of(literal),
        }));
        self.scope.time_zone.is_some()
            && families[0].is_temporal()
            && families.contains(&Family::Instant)
            && (families.contains(&Family::Date) || families.contains(&Family::WallClock))
    }

    #[inline(never)]
    fn bind_formula(
        self,
        question: &Question,
        operands: &[Expr],
        negated: bool,
    ) -> Result<BoundTree> {
        let mut expressions = Box::new(ExpressionBinder::new(self.scope));
        let mut root = expressions.test(question, operands, self.names)?;
        let conditions = bind_nested(self.scope, &expressions.conditions)?;
        let graph = &mut expressions.builder.graph;
        if negated {
            root = graph.apply(Operation::Not, &[root]);
        }
        Ok(match graph.value(root) {
            Some(Scalar::Bool(truth)) => BoundTree::constant(*truth),
            _ => BoundTree::Formula(Box::new(Formula::new(graph, root)), conditions),
        })
    }

    #[inline(never)]
    fn bind_predicate(
        self,
        name: &str,
        predicate: &Predicate,
        negated: bool,
    ) -> Result<BoundPredicate> {
        let column = self.scope.resolve(self.names, name)?;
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
                bind_pattern(column, *kind, text, negated, &self.scope.regexes)
                    .map_err(|report| report.at(span))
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
        match self.scope.resolve(self.names, name) {
            Err(report) if type_info(left.data_type()).family == Family::String => Err(report
                .hint(format!(
                    "text goes in single quotes: {}",
                    Quoted('\'', name)
                ))),
            found => found,
        }
    }
}

/// A plain test as a test on expressions.
#[inline(never)]
fn as_question(column: &Spanned<Arc<str>>, predicate: &Predicate) -> (Question, Vec<Expr>) {
    let of_column = |Spanned(name, span): &Spanned<Arc<str>>| {
        Expr::new(ExprNode::Column(name.clone())).at(span.clone())
    };
    let of_literal = |Spanned(literal, span): &Spanned<Literal>| {
        Expr::new(ExprNode::Literal(literal.clone())).at(span.clone())
    };
    let mut operands = vec![of_column(column)];
    let question = match predicate {
        Predicate::Compare(operator, literal) => {
            operands.push(of_literal(literal));
            Question::Compare(*operator)
        }
        Predicate::CompareColumn(operator, other) => {
            operands.push(of_column(other));
            Question::Compare(*operator)
        }
        Predicate::Between(ends) => {
            operands.extend(ends.iter().map(of_literal));
            Question::Between
        }
        other => Question::Predicate(other.clone()),
    };
    (question, operands)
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
    regexes: &Regexes,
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
    let pattern = Pattern::new(kind, text, regexes)?;
    Ok(BoundPredicate::Pattern {
        column,
        pattern: Box::new(pattern),
        negated,
    })
}
