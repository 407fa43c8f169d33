//! The checks and the meaning of each kind of test.

use super::error::BindError;
use std::sync::Arc;
use tamis_core::error::Cause;

use tamis_units::Conversion;

use super::{
    Binder, Test,
    cut::{Cut, NAN_CUT, describe, key_cut, text_cut},
    refusal,
};
use crate::{
    condition::{Operator, PatternKind, Predicate, Spanned},
    kernel::{Pair, Pattern},
    literal::Literal,
    ranges::Ranges,
};
use tamis_core::{
    ErrorKind,
    error::{Report, Span},
    name::Name,
    schema::{Field, type_text},
    text::Quoted,
    types::{Family, PhysicalType, traits},
};

type Result<T> = std::result::Result<T, Box<Report>>;

impl Binder<'_> {
    pub(super) fn test(
        self,
        name: &Spanned<Arc<str>>,
        predicate: &Predicate,
        negated: bool,
    ) -> Result<Test> {
        let column = self
            .schema
            .find(&name.0, ErrorKind::Condition)
            .map_err(|report| report.at(&name.1))?;
        self.ask(column, predicate, negated)
            .map_err(|report| report.at(&name.1))
    }

    fn ask(self, column: usize, predicate: &Predicate, negated: bool) -> Result<Test> {
        let field = &self.schema.fields()[column];
        let (name, kind) = (Name(field.name()), traits(field.data_type()));
        let unfit = |needs: &str| {
            BindError::TypeMismatch {
                column: field.clone(),
                reason: needs.into(),
            }
            .report()
        };
        let keys = |ranges: Ranges<i128>| Test::Keys(column, ranges.negated_if(negated));
        let orders = matches!(predicate, Predicate::Between(_))
            || matches!(predicate, Predicate::Compare(operator, _) | Predicate::CompareColumn(operator, _)
                if !matches!(operator, Operator::Eq | Operator::Ne));
        match predicate {
            Predicate::IsMissing => Ok(Test::Presence {
                column,
                present: negated,
            }),
            _ if kind.family == Family::Nested => Err(unfit(
                "a list, a map or a struct can only be tested for presence",
            )),
            _ if orders && matches!(kind.family, Family::Bool | Family::Interval) => {
                Err(unfit("that has no order").help("use =, != or in"))
            }
            Predicate::IsTrue if kind.family == Family::Bool => Ok(keys(Ranges::from(1))),
            Predicate::IsTrue => {
                Err(unfit("only a Bool can stand alone").help("compare it with something"))
            }
            Predicate::IsNan if kind.float.is_some() => Ok(keys(Ranges::union(vec![NAN_CUT]))),
            Predicate::IsNan if kind.family == Family::Number => Ok(keys(Ranges::constant(false))),
            Predicate::IsNan => Err(unfit("only a number can be NaN")
                .help(format_args!("for gaps, write {name} is missing"))),
            Predicate::Pattern(pattern_kind, Spanned(text, span))
                if kind.family == Family::String =>
            {
                pattern(column, *pattern_kind, text, negated).map_err(|report| report.at(span))
            }
            Predicate::Pattern(..) => Err(unfit("a pattern needs text").help(format_args!(
                "read it as text with --type '{name}: String?'"
            ))),
            Predicate::Intersects(_) if negated => Err(refusal(
                "intersects is true for whole row groups that may intersect, so it cannot stand under not",
            )),
            Predicate::Intersects(corners)
                if !corners.iter().all(|c| c.is_finite()) || corners[1] > corners[3] =>
            {
                Err(refusal(
                    "a box is xmin, ymin, xmax, ymax: finite numbers, with ymin up to ymax",
                ))
            }
            Predicate::Intersects(corners) if kind.family == Family::Binary => {
                Ok(Test::Intersects(column, *corners))
            }
            Predicate::Intersects(_) => Err(unfit("intersects needs a geometry column")),
            Predicate::CompareColumn(operator, other) => self
                .pair(column, *operator, &other.0, negated)
                .map_err(|report| report.at(&other.1)),
            _ if kind.physical_type == PhysicalType::Bytes => Ok(Test::Texts(
                column,
                members(predicate, |literal| text_cut(field, literal))?.negated_if(negated),
            )),
            _ => Ok(keys(members(predicate, |literal| {
                key_cut(field, literal, self.order)
            })?)),
        }
    }

    fn pair(self, left: usize, operator: Operator, other: &str, negated: bool) -> Result<Test> {
        let fields = self.schema.fields();
        let right = self
            .schema
            .find(other, ErrorKind::Condition)
            .map_err(|report| {
                let is_text = traits(fields[left].data_type()).family == Family::String;
                if is_text {
                    report.help(format_args!(
                        "text goes in single quotes: {}",
                        Quoted('\'', other)
                    ))
                } else {
                    report
                }
            })?;
        // Every operator is `<` or `=`, with its sides exchanged or its answer negated.
        let (columns, less, opposite) = match operator {
            Operator::Eq => ([left, right], false, false),
            Operator::Ne => ([left, right], false, true),
            Operator::Lt => ([left, right], true, false),
            Operator::Ge => ([left, right], true, true),
            Operator::Gt => ([right, left], true, false),
            Operator::Le => ([right, left], true, true),
        };
        let pair = Pair::new(columns.map(|column| &fields[column]), less, self.order)?;
        Ok(Test::Pair {
            columns,
            pair: Box::new(pair),
            negated: negated != opposite,
        })
    }
}

/// Checks that two columns compare, and gives the conversion from the unit of the left to that of
/// the right.
pub fn comparable([left, right]: [&Field; 2]) -> Result<Conversion> {
    let refuse = |reason: &dyn std::fmt::Display| {
        let [a, b] =
            [left, right].map(|field| format!("{} ({})", Name(field.name()), type_text(field)));
        refusal(format_args!("{a} cannot be compared with {b}: {reason}"))
    };
    match [left, right].map(|field| traits(field.data_type()).family) {
        [Family::Date, Family::WallClock] | [Family::WallClock, Family::Date] => {}
        [a, b] if a == b => {}
        [a, b] => {
            return Err(refuse(&format_args!(
                "one is {} and the other is {}",
                describe(a),
                describe(b)
            )));
        }
    }
    match (left.unit(), right.unit()) {
        (None, None) => Ok(Conversion::identity()),
        (Some(from), Some(to)) => Conversion::between(from, to).map_err(|reason| refuse(&reason)),
        _ => Err(refuse(&"only one has a unit")),
    }
}

/// The keys for which a comparison, a range or a list is true.
fn members<K: Ord>(
    predicate: &Predicate,
    cut: impl Fn(&Literal) -> Result<Cut<K>>,
) -> Result<Ranges<K>> {
    let cut = |literal: &Literal, span: &Span| cut(literal).map_err(|report| report.at(span));
    Ok(match predicate {
        Predicate::Compare(operator, Spanned(literal, span)) => {
            let [equal, above] = cut(literal, span)?;
            match operator {
                Operator::Eq | Operator::Ne => Ranges::union(vec![[equal, above]]),
                Operator::Ge | Operator::Lt => Ranges::from(equal),
                Operator::Gt | Operator::Le => Ranges::from(above),
            }
            .negated_if(matches!(
                operator,
                Operator::Ne | Operator::Lt | Operator::Le
            ))
        }
        Predicate::Between(ends) => {
            let ([start, _], [_, end]) =
                (cut(&ends[0].0, &ends[0].1)?, cut(&ends[1].0, &ends[1].1)?);
            Ranges::union(vec![[start, end]])
        }
        Predicate::In(Spanned(list, span)) => Ranges::union(
            list.iter()
                .map(|member| cut(member, span))
                .collect::<Result<_>>()?,
        ),
        _ => unreachable!("the caller handles every other predicate"),
    })
}

/// `like` with no wildcard, or only a closing `%`, is a range of texts, which statistics can rule out.
fn pattern(column: usize, kind: PatternKind, text: &str, negated: bool) -> Result<Test> {
    if text.contains('\0') {
        return Err(refusal("a pattern cannot hold a NUL"));
    }
    let prefix = text.trim_end_matches('%');
    if kind == PatternKind::Like && !prefix.contains(['%', '_']) {
        // No UTF-8 holds the byte 0xff, so it ends the texts that start with the prefix.
        let end = [
            prefix.as_bytes(),
            if prefix == text { &[0] } else { &[0xff] },
        ]
        .concat();
        return Ok(Test::Texts(
            column,
            Ranges::union(vec![[prefix.into(), end]]).negated_if(negated),
        ));
    }
    Ok(Test::Pattern {
        column,
        pattern: Box::new(Pattern::new(kind, text).map_err(refusal)?),
        negated,
    })
}
