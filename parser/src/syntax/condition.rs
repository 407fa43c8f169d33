//! Parses a condition by recursive descent, with a method for each rule of this grammar:
//!
//! ```text
//! disjunction = conjunction { ("or" | "||") conjunction }
//! conjunction = term { ("and" | "&&") term }
//! term        = ("not" | "!") term | "(" disjunction ")" | leaf
//! leaf        = "intersects" "(" name "," number "," number "," number "," number ")"
//!             | literal operator name | "true" | "false"
//!             | name [ predicate ]
//! predicate   = operator (literal | name)
//!             | "is" ["not"] ("missing" | "null" | "present" | "nan")
//!             | ["not"] ("between" literal "and" literal | "in" list | pattern_word text)
//! ```
//!
//! The result is not yet bound to a schema. **All recursion goes through `term`, which limits the
//! depth**, so that no text can overflow the stack.

use std::sync::Arc;

use tamis_core::{Error, Result, error::Cause, name::RESERVED, value::Value};
use tamis_vm::{
    condition::{
        Condition, Connective, MAX_DEPTH, MAX_MEMBERS, PatternKind, Predicate, Spanned, TOO_DEEP,
        TOO_MANY_MEMBERS,
    },
    literal::Literal,
};

use super::{
    cursor::Cursor,
    error::{ConditionSyntaxError, Expected},
    lexer::Token,
    literal::{is_at_literal, take_coordinate, take_literal, take_text},
};

/// Parses a condition, such as `age >= 18 and city in ('Oslo', 'Bergen')`.
pub fn parse_condition(text: &str) -> Result<Condition> {
    let mut parser = Parser {
        cursor: Cursor::new(text)?,
        depth: 0,
    };
    let condition = parser.disjunction()?;
    parser.cursor.expect_end(Expected::ConnectiveOrEnd)?;
    Ok(condition)
}

struct Parser {
    cursor: Cursor,
    /// The parentheses and negations around the current token.
    depth: usize,
}

/// What is asked of a column. `x not in (1, 2)` is `In`, negated.
struct ParsedPredicate {
    predicate: Predicate,
    is_negated: bool,
}

impl Parser {
    fn disjunction(&mut self) -> Result<Condition> {
        let mut condition = self.conjunction()?;
        while self.cursor.accept("or")? || self.cursor.accept("||")? {
            let next = self.conjunction()?;
            condition = self.check_limits(condition.join(Connective::Or, next))?;
        }
        Ok(condition)
    }

    fn conjunction(&mut self) -> Result<Condition> {
        let mut condition = self.term()?;
        while self.cursor.accept("and")? || self.cursor.accept("&&")? {
            let next = self.term()?;
            condition = self.check_limits(condition.join(Connective::And, next))?;
        }
        Ok(condition)
    }

    fn term(&mut self) -> Result<Condition> {
        let is_negation = self.cursor.is_at("not") || self.cursor.is_at("!");
        if !is_negation && !self.cursor.is_at("(") {
            return self.leaf();
        }
        let outer_depth = self.depth;
        // Printing a condition adds parentheses after each `not`. The two count as one level, so
        // that whatever is printed can be parsed again.
        if !(is_negation && self.cursor.is_followed_by('(')) {
            self.depth += 1;
        }
        if self.depth > MAX_DEPTH {
            return Err(self.too_large(TOO_DEEP));
        }
        self.cursor.advance()?;
        let condition = if is_negation {
            !self.term()?
        } else {
            let inner = self.disjunction()?;
            self.cursor.expect(")")?;
            inner
        };
        self.depth = outer_depth;
        self.check_limits(condition)
    }

    /// Building a condition never fails: one that exceeds a limit only remembers that it does.
    /// This turns that into an error at the current token.
    fn check_limits(&self, condition: Condition) -> Result<Condition> {
        match condition.refusal() {
            Some(limit) => Err(self.too_large(limit)),
            None => Ok(condition),
        }
    }

    #[cold]
    fn too_large(&self, limit: &'static str) -> Error {
        self.cursor.error(ConditionSyntaxError::TooLarge(limit))
    }

    // Inlining this would add its many locals to each frame of the recursion.
    #[inline(never)]
    fn leaf(&mut self) -> Result<Condition> {
        if self.cursor.is_at("intersects") && self.cursor.is_followed_by('(') {
            return self.intersects();
        }
        if is_at_literal(&self.cursor) {
            return self.leaf_with_literal_first();
        }
        let column = self.name()?;
        let parsed = self.predicate()?;
        let leaf = Condition::test(column, parsed.predicate);
        Ok(if parsed.is_negated { !leaf } else { leaf })
    }

    /// Parses `true`, `false`, or a comparison such as `18 <= age`, which becomes `age >= 18`.
    fn leaf_with_literal_first(&mut self) -> Result<Condition> {
        let literal = take_literal(&mut self.cursor)?;
        let Spanned(value, span) = &literal;
        let Token::Operator(operator) = *self.cursor.token() else {
            return match value {
                Literal::Other(Value::Bool(truth)) => Ok(Condition::constant(*truth)),
                _ => Err(self.cursor.unexpected(Expected::Comparison)),
            };
        };
        self.cursor.advance()?;
        if is_at_literal(&self.cursor) {
            return Err(ConditionSyntaxError::NoColumn.report().at(span).error());
        }
        let column = self.name()?;
        let predicate = Predicate::Compare(operator.flipped(), literal);
        Ok(Condition::test(column, predicate))
    }

    /// Parses `intersects(column, x_min, y_min, x_max, y_max)`.
    fn intersects(&mut self) -> Result<Condition> {
        self.cursor.advance()?;
        self.cursor.expect("(")?;
        let column = self.name()?;
        let mut bounding_box = [0.0; 4];
        for coordinate in &mut bounding_box {
            self.cursor.expect(",")?;
            *coordinate = take_coordinate(&mut self.cursor)?;
        }
        self.cursor.expect(")")?;
        Ok(Condition::test(column, Predicate::Intersects(bounding_box)))
    }

    /// Parses the name of a column.
    fn name(&mut self) -> Result<Spanned<Arc<str>>> {
        let name = match self.cursor.token() {
            Token::QuotedName(name) => name.as_str().into(),
            Token::Word(word) if !self.cursor.is_at_any(&RESERVED) => word.as_str().into(),
            _ => return Err(self.cursor.unexpected(Expected::ColumnOrValue)),
        };
        let span = self.cursor.token_span();
        self.cursor.advance()?;
        Ok(Spanned(name, span))
    }

    /// Parses what follows the name of a column. A name alone asks whether the column is true.
    fn predicate(&mut self) -> Result<ParsedPredicate> {
        if let Token::Operator(operator) = *self.cursor.token() {
            self.cursor.advance()?;
            let predicate = if is_at_literal(&self.cursor) {
                Predicate::Compare(operator, take_literal(&mut self.cursor)?)
            } else {
                Predicate::CompareColumn(operator, self.name()?)
            };
            return Ok(ParsedPredicate {
                predicate,
                is_negated: false,
            });
        }
        if self.cursor.accept("is")? {
            return self.predicate_after_is();
        }
        let is_negated = self.cursor.accept("not")?;
        let predicate = if self.cursor.accept("between")? {
            self.bounds()?
        } else if self.cursor.accept("in")? {
            self.list()?
        } else if let Some(kind) = self.pattern_kind() {
            self.cursor.advance()?;
            let span = self.cursor.token_span();
            Predicate::Pattern(kind, Spanned(take_text(&mut self.cursor)?, span))
        } else if is_negated {
            return Err(self.cursor.unexpected(Expected::WordAfterNot));
        } else {
            Predicate::IsTrue
        };
        Ok(ParsedPredicate {
            predicate,
            is_negated,
        })
    }

    fn predicate_after_is(&mut self) -> Result<ParsedPredicate> {
        let mut is_negated = self.cursor.accept("not")?;
        // `nan` is lexed as a number, so this goes by the text of the token and not by its kind.
        let predicate = match self.cursor.token_text().to_ascii_lowercase().as_str() {
            "missing" | "null" => Predicate::IsMissing,
            "present" => {
                is_negated = !is_negated;
                Predicate::IsMissing
            }
            "nan" => Predicate::IsNan,
            _ => return Err(self.cursor.unexpected(Expected::WordAfterIs)),
        };
        self.cursor.advance()?;
        Ok(ParsedPredicate {
            predicate,
            is_negated,
        })
    }

    /// The kind of pattern that the current token names, if it is `like`, `ilike` or `matches`.
    fn pattern_kind(&self) -> Option<PatternKind> {
        PatternKind::ALL
            .into_iter()
            .find(|kind| self.cursor.is_at(kind.word()))
    }

    /// Parses the `low and high` after `between`.
    fn bounds(&mut self) -> Result<Predicate> {
        let low = take_literal(&mut self.cursor)?;
        if !self.cursor.accept("and")? {
            return Err(self.cursor.unexpected(Expected::BetweenAnd));
        }
        let high = take_literal(&mut self.cursor)?;
        Ok(Predicate::Between(Box::new([low, high])))
    }

    /// Parses the list after `in`. It may be empty, and may end with a comma.
    fn list(&mut self) -> Result<Predicate> {
        let start = self.cursor.position();
        let mut members = Vec::new();
        self.cursor.expect("(")?;
        while !self.cursor.accept(")")? {
            if members.len() == MAX_MEMBERS {
                return Err(self.too_large(TOO_MANY_MEMBERS));
            }
            let Spanned(member, _) = take_literal(&mut self.cursor)?;
            members.push(member);
            if !self.cursor.is_at(")") {
                self.cursor.expect(",")?;
            }
        }
        let span = self.cursor.span_since(start);
        Ok(Predicate::In(Spanned(members, span)))
    }
}
