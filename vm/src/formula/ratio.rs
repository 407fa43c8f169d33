//! Rewrites a formula without division, so that integer lanes can run it.
//!
//! Each number becomes a numerator and a positive denominator. For example, `a / b = c` becomes
//! `a × sign(b) = c × |b|`. The sign of zero is missing, so **a numerator is missing exactly where
//! the number is**. The rewrite holds only for finite numbers, which are all that those lanes take.

use super::{
    graph::{Graph, Id, MAX_DIGITS},
    operation::{Operation, Sort},
    real::Real,
    tape::Tape,
};

#[derive(Clone, Copy)]
struct Ratio {
    numerator: Id,
    denominator: Id,
}

/// A tape whose results are the numerator and the denominator of `root`, or only `root` if that is
/// a Bool. There is none if integer lanes cannot compute it.
pub fn without_division(source: &Graph, root: Id) -> Option<Tape> {
    let mut graph = Graph::default();
    let one = graph.whole(1);
    let mut ratios: Vec<Option<Ratio>> = Vec::new();
    for (node, is_needed) in source.nodes().iter().zip(source.needed_by(&[root])) {
        if !is_needed {
            ratios.push(None);
            continue;
        }
        let operands = node.operands.iter().map(|id| ratios[id.0]);
        let operands: Vec<Ratio> = operands.collect::<Option<_>>()?;
        let ratio = match &node.operation {
            Operation::Constant(value) => Ratio {
                numerator: graph.constant(value.clone(), node.sort),
                denominator: one,
            },
            operation => rewrite(&mut graph, operation, &operands, one)?,
        };
        if graph.digits(ratio.numerator) > MAX_DIGITS {
            return None;
        }
        ratios.push(Some(ratio));
    }
    let result = ratios[root.0]?;
    Some(match source.sort(root) {
        Sort::Bool => Tape::new(&graph, &[result.numerator]),
        _ => Tape::new(&graph, &[result.numerator, result.denominator]),
    })
}

fn rewrite(graph: &mut Graph, operation: &Operation, operands: &[Ratio], one: Id) -> Option<Ratio> {
    let times = |graph: &mut Graph, a, b| graph.apply(Operation::Multiply, &[a, b]);
    let cross = |graph: &mut Graph, a: Ratio, b: Ratio| {
        [
            times(graph, a.numerator, b.denominator),
            times(graph, b.numerator, a.denominator),
        ]
    };
    let (numerator, denominator) = match (operation, operands) {
        (Operation::Compare(_), &[a, b]) if graph.sort(a.numerator) != Sort::Number => {
            let sides = [a.numerator, b.numerator];
            (graph.apply(operation.clone(), &sides), one)
        }
        (Operation::Add | Operation::Subtract | Operation::Remainder, &[a, b]) => {
            let sides = cross(graph, a, b);
            let denominator = times(graph, a.denominator, b.denominator);
            (graph.apply(operation.clone(), &sides), denominator)
        }
        (Operation::Compare(_) | Operation::Quotient(_), &[a, b]) => {
            let sides = cross(graph, a, b);
            (graph.apply(operation.clone(), &sides), one)
        }
        (Operation::Multiply, &[a, b]) => (
            times(graph, a.numerator, b.numerator),
            times(graph, a.denominator, b.denominator),
        ),
        (Operation::Divide, &[a, b]) => {
            let [dividend, divisor] = cross(graph, a, b);
            if graph.number(divisor).is_some_and(Real::is_finite) {
                let inverse = graph.apply(Operation::Divide, &[one, divisor]);
                (times(graph, dividend, inverse), one)
            } else {
                let sign = graph.apply(Operation::Sign, &[divisor]);
                let magnitude = graph.apply(Operation::Abs, &[divisor]);
                (times(graph, dividend, sign), magnitude)
            }
        }
        (Operation::Abs, &[a]) => (graph.apply(Operation::Abs, &[a.numerator]), a.denominator),
        (Operation::IsMissing | Operation::IsNan, &[a]) => {
            (graph.apply(operation.clone(), &[a.numerator]), one)
        }
        (Operation::Select, &[test, a, b]) => {
            let mut select = |a, b| graph.apply(Operation::Select, &[test.numerator, a, b]);
            let numerator = select(a.numerator, b.numerator);
            if a.denominator == b.denominator {
                (numerator, a.denominator)
            } else {
                (numerator, select(a.denominator, b.denominator))
            }
        }
        (Operation::Float(_), _) | (Operation::Member(_) | Operation::KeyNumber(_), [_, _, ..]) => {
            return None;
        }
        _ if operands.iter().any(|ratio| ratio.denominator != one) => return None,
        _ => {
            let numerators: Vec<Id> = operands.iter().map(|ratio| ratio.numerator).collect();
            (graph.apply(operation.clone(), &numerators), one)
        }
    };
    Some(Ratio {
        numerator,
        denominator,
    })
}
