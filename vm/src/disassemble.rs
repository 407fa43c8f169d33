//! Prints a program, with one instruction on each line. This is for people, and nothing parses it.
//!
//! ```text
//!    0  set  r0  true
//!    1  and  r0  compare    age in {18..}
//!    2  and  r0  suffix     name like '%son'
//! ```
//!
//! Literals may be long or hold control characters, so they are printed through [`excerpt`].

use std::fmt;

use tamis_core::{
    error::excerpt,
    name::Name,
    schema::Schema,
    text,
    types::{DataType, PhysicalType, key_float, key_range, type_info},
    value::Cell,
};

use crate::{
    predicate::BoundPredicate,
    program::{Instruction, Program},
    ranges::Ranges,
};

/// The ranges of a set that are shown. A list may have millions.
const MAX_SHOWN_RANGES: usize = 6;

/// The characters that are shown of each text in a set, so that several fit on a line.
const MAX_TEXT_CHARS: usize = 40;

/// The characters that are shown of a whole predicate, whose names and pattern have no limit.
const MAX_PREDICATE_CHARS: usize = 400;

/// The instructions of a formula are indented to stand under its predicate.
const FORMULA_INDENT: usize = 28;

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (number, &instruction) in self.instructions().iter().enumerate() {
            write!(f, "{number:>4}  ")?;
            write_instruction(f, self, instruction)?;
        }
        Ok(())
    }
}

fn write_instruction(
    f: &mut fmt::Formatter<'_>,
    program: &Program,
    instruction: Instruction,
) -> fmt::Result {
    match instruction {
        Instruction::Store(register, slot) => writeln!(f, "put  s{slot}  r{}", register.index()),
        Instruction::Open(register, connective) | Instruction::Begin(register, connective) => {
            writeln!(f, "set  r{}  {}", register.index(), connective.identity())
        }
        Instruction::Fold(register, connective) => {
            let register = register.index();
            writeln!(
                f,
                "{:<3}  r{register}  r{}",
                connective.word(),
                register + 1
            )
        }
        Instruction::Test(register, connective, kernel) => {
            let register = register.index();
            let kernel = &program.kernels()[kernel as usize];
            let method = kernel.cost(program.physical_type(&kernel.test)).method;
            let predicate = describe_predicate(&kernel.test, program.schema());
            let predicate = excerpt(predicate.as_bytes(), MAX_PREDICATE_CHARS);
            writeln!(
                f,
                "{:<3}  r{register}  {method:<10} {predicate}",
                connective.word()
            )?;
            if let BoundPredicate::Formula(formula) = &kernel.test {
                for line in formula.lines(program.schema()) {
                    let line = excerpt(line.as_bytes(), MAX_PREDICATE_CHARS);
                    writeln!(f, "{:FORMULA_INDENT$}{line}", "")?;
                }
            }
            Ok(())
        }
    }
}

fn describe_predicate(predicate: &BoundPredicate, schema: &Schema) -> String {
    let first_column = predicate.columns().first().copied();
    let field = &schema.fields()[first_column.unwrap_or(0)];
    let name = Name(field.name());
    match predicate {
        BoundPredicate::Formula(_) => "the last value of:".into(),
        BoundPredicate::Keys(_, ranges) => {
            format!("{name} in {}", describe_keys(ranges, field.data_type()))
        }
        BoundPredicate::Texts(_, ranges) => format!("{name} in {}", describe_texts(ranges)),
        BoundPredicate::Pattern {
            pattern, negated, ..
        } => {
            let not = if *negated { "not " } else { "" };
            format!("{name} {not}{pattern}")
        }
        BoundPredicate::Pair {
            columns: [_, right],
            pair,
            negated,
        } => {
            let symbol = match (pair.is_less, negated) {
                (false, false) => "=",
                (false, true) => "!=",
                (true, false) => "<",
                (true, true) => ">=",
            };
            format!("{name} {symbol} {}", Name(schema.fields()[*right].name()))
        }
        BoundPredicate::Presence { present: true, .. } => format!("{name} is not missing"),
        BoundPredicate::Presence { present: false, .. } => format!("{name} is missing"),
        BoundPredicate::Intersects(_, corners) => {
            format!("{name} may meet {corners:?} (coarse: decides whole row groups)")
        }
    }
}

/// Puts the first few ranges of a set in braces.
fn describe_set(mut ranges: impl Iterator<Item = String>) -> String {
    let shown: Vec<String> = ranges.by_ref().take(MAX_SHOWN_RANGES).collect();
    let ellipsis = if ranges.next().is_some() { ", …" } else { "" };
    format!("{{{}{ellipsis}}}", shown.join(", "))
}

fn describe_keys(ranges: &Ranges<i128>, data_type: DataType) -> String {
    describe_set(
        ranges
            .spans()
            .map(|(start, end)| describe_key_range(start, end, data_type)),
    )
}

/// Writes a range of keys as `3`, `3..=7`, `3..` or `..=7`.
fn describe_key_range(start: Option<&i128>, end: Option<&i128>, data_type: DataType) -> String {
    let all_keys = key_range(type_info(data_type).physical_type);
    let first = *start.unwrap_or(all_keys.start());
    let last = end.map_or(*all_keys.end(), |end| end - 1);
    if first == last {
        return describe_key(first, data_type);
    }
    let mut range = String::new();
    if start.is_some() {
        range += &describe_key(first, data_type);
    }
    range += "..";
    if end.is_some() {
        range += "=";
        range += &describe_key(last, data_type);
    }
    range
}

fn describe_key(key: i128, data_type: DataType) -> String {
    match type_info(data_type).physical_type {
        PhysicalType::F64 => text::to_string(Cell::Float(key_float(key as i64)), DataType::Float64),
        _ => text::to_string(Cell::Int(key), data_type),
    }
}

fn describe_texts(ranges: &Ranges<Vec<u8>>) -> String {
    describe_set(ranges.spans().map(|(start, end)| {
        // A range that ends at its start and a zero byte holds only that one text.
        if let (Some(start), Some(end)) = (start, end)
            && end.strip_suffix(&[0]) == Some(start)
        {
            return describe_text(Some(start));
        }
        format!("{}..{}", describe_text(start), describe_text(end))
    }))
}

fn describe_text(bound: Option<&Vec<u8>>) -> String {
    match bound {
        Some(text) => format!("'{}'", excerpt(text, MAX_TEXT_CHARS)),
        None => String::new(),
    }
}
