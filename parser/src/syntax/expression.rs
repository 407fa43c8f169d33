//! Parses an expression by recursive descent, with a method for each rule of this grammar:
//!
//! ```text
//! sum     = product { ("+" | "-") product }
//! product = signed { ("*" | "/" | "%") signed }
//! signed  = ("-" | "+") signed | atom
//! atom    = literal | name | function "(" [ disjunction { "," disjunction } ] ")"
//!         | window "(" [ disjunction ] [ "by" ( disjunction | "(" disjunction "," … ")" ) ] ")"
//!         | ("cast" | "try_cast") "(" disjunction "as" type ")"
//!         | "case" [ sum ] { "when" disjunction "then" disjunction } [ "else" disjunction ] "end"
//!         | "(" disjunction ")" | "(" disjunction "," … ")" ["not"] "in" table
//! ```
//!
//! `condition` has the rules above these. A word is a function only where `(` follows it.

use tamis_core::{Result, error::Cause, value::Value};
use tamis_vm::condition::{
    AggregateFunction, Arithmetic, Expr, ExprNode, Function, Operator, Spanned,
};

use super::{
    condition::Parser,
    error::{ConditionSyntaxError, Expected, SchemaSyntaxError},
    lexer::Token,
    literal::{is_at_literal, take_literal},
    schema::parse_type,
};

/// The keywords that may follow a value, apart from `when` and the reserved ones. Before them, `case` is a column.
const AFTER_VALUE: [&str; 9] = [
    "as", "asc", "by", "desc", "else", "end", "nulls", "on", "then",
];

impl Parser {
    pub(super) fn sum(&mut self) -> Result<Expr> {
        self.operations(false)
    }

    /// Parses a product if `is_product`, and otherwise a sum.
    fn operations(&mut self, is_product: bool) -> Result<Expr> {
        let start = self.cursor.position();
        let mut left = self.operand(is_product)?;
        while let Some(operator) = self.arithmetic_operator()
            && operator.binds_tightly() == is_product
        {
            self.cursor.advance()?;
            let right = self.operand(is_product)?;
            left = self.finish(Expr::new(ExprNode::Binary(operator, [left, right])), start)?;
        }
        Ok(left)
    }

    fn operand(&mut self, is_in_product: bool) -> Result<Expr> {
        if is_in_product {
            self.signed()
        } else {
            self.operations(true)
        }
    }

    fn arithmetic_operator(&self) -> Option<Arithmetic> {
        let mut operators = Arithmetic::ALL.into_iter();
        operators.find(|operator| self.cursor.is_at(operator.symbol()))
    }

    fn signed(&mut self) -> Result<Expr> {
        let is_minus = self.cursor.is_at("-");
        if !is_minus && !self.cursor.is_at("+") {
            return self.atom();
        }
        let start = self.cursor.position();
        let operand = self.after_prefix(Self::signed)?;
        if !is_minus {
            return Ok(operand);
        }
        self.finish(Expr::new(ExprNode::Negate(operand)), start)
    }

    fn atom(&mut self) -> Result<Expr> {
        let start = self.cursor.position();
        if self.cursor.is_at("(") {
            let mut values = self.arguments()?;
            if values.len() == 1 {
                return Ok(values.remove(0));
            }
            return self.key_in_table(values, start);
        }
        if self.is_at_case() {
            return self.case(start);
        }
        let is_call = matches!(self.cursor.token(), Token::Word(_))
            && self.cursor.is_followed_by('(')
            && !self.cursor.is_at_reserved_word()
            && !is_at_literal(&self.cursor);
        if !is_call {
            return self.leaf();
        }
        if self.cursor.is_at("intersects") {
            return self.intersects();
        }
        if let Some(function) = AggregateFunction::named(self.cursor.token_text()) {
            return self.aggregate_call(function);
        }
        let function = self.function()?;
        let arguments = match function.key_start() {
            Some(values) => self.keyed_arguments(values)?,
            None if function.takes_type() => self.value_and_type()?,
            None => self.arguments()?,
        };
        self.finish(Expr::new(ExprNode::Call(function, arguments)), start)
    }

    // Inlining this would add its many locals to each frame of the recursion.
    #[inline(never)]
    fn leaf(&mut self) -> Result<Expr> {
        if is_at_literal(&self.cursor) {
            let Spanned(literal, span) = take_literal(&mut self.cursor)?;
            return Ok(Expr::new(ExprNode::Literal(literal)).at(span));
        }
        let Spanned(name, span) = self.name()?;
        Ok(Expr::new(ExprNode::Column(name)).at(span))
    }

    #[inline(never)]
    fn function(&mut self) -> Result<&'static Function> {
        let name = self.cursor.token_text();
        let Some(function) = Function::named(name) else {
            let cause = ConditionSyntaxError::UnknownFunction(name.into());
            return Err(self.cursor.error(cause));
        };
        self.cursor.advance()?;
        Ok(function)
    }

    /// Parses one or more expressions in parentheses.
    fn arguments(&mut self) -> Result<Vec<Expr>> {
        self.descend()?;
        self.cursor.expect("(")?;
        let mut arguments = vec![self.disjunction()?];
        while self.cursor.accept(",")? {
            arguments.push(self.disjunction()?);
        }
        self.cursor.expect(")")?;
        self.depth -= 1;
        Ok(arguments)
    }

    /// Whether the current word is `case`, and no column of that name.
    #[inline(never)]
    fn is_at_case(&self) -> bool {
        if !self.cursor.is_at("case") {
            return false;
        }
        let mut next = self.cursor.clone();
        next.advance().is_ok()
            && matches!(
                next.token(),
                Token::Word(_) | Token::QuotedName(_) | Token::Punctuation("(")
            )
            && !next.is_at_reserved_word()
            && !next.is_at_any(&AFTER_VALUE)
    }

    /// Parses from `case` to its `end`, as calls of `if`.
    #[inline(never)]
    fn case(&mut self, start: usize) -> Result<Expr> {
        self.cursor.advance()?;
        let mut subject = None;
        if !self.cursor.is_at("when") {
            self.descend()?;
            subject = Some(self.sum()?);
            self.depth -= 1;
        }
        if !self.cursor.is_at("when") {
            self.cursor.expect("when")?;
        }
        let choice = self.choice(subject.as_ref(), start)?;
        self.cursor.expect("end")?;
        self.finish(choice, start)
    }

    /// Parses the remaining arms. With a `subject`, each `when` has a value that it may equal.
    #[inline(never)]
    fn choice(&mut self, subject: Option<&Expr>, start: usize) -> Result<Expr> {
        if self.cursor.accept("else")? {
            return self.disjunction();
        }
        if !self.cursor.accept("when")? {
            return Ok(Expr::new(ExprNode::Literal(Value::Missing.into())));
        }
        self.descend()?;
        let condition = match subject {
            Some(subject) => subject.clone().compare(Operator::Eq, self.sum()?).into(),
            None => self.disjunction()?,
        };
        self.cursor.expect("then")?;
        let arguments = vec![condition, self.disjunction()?, self.choice(subject, start)?];
        self.depth -= 1;
        self.finish(Expr::call("if", arguments), start)
    }

    /// Parses `(x as Decimal(9, 2))`. The type becomes a text.
    #[inline(never)]
    fn value_and_type(&mut self) -> Result<Vec<Expr>> {
        self.descend()?;
        self.cursor.expect("(")?;
        let value = self.disjunction()?;
        self.cursor.expect("as")?;
        let start = self.cursor.position();
        let mut text = String::new();
        while *self.cursor.token() != Token::End
            && (!self.cursor.is_at(")") || text.contains('(') && !text.contains(')'))
        {
            text += self.cursor.token_text();
            self.cursor.advance()?;
        }
        let Some(data_type) = parse_type(&text) else {
            let span = self.cursor.span_since(start.min(self.cursor.previous_end));
            return Err(SchemaSyntaxError::UnknownType(text)
                .report()
                .at(&span)
                .error());
        };
        self.cursor.expect(")")?;
        self.depth -= 1;
        let target = Value::String(data_type.to_string());
        Ok(vec![value, Expr::new(ExprNode::Literal(target.into()))])
    }

    #[inline(never)]
    fn aggregate_call(&mut self, function: AggregateFunction) -> Result<Expr> {
        let start = self.cursor.position();
        self.cursor.advance()?;
        // `count(*)` is how SQL writes `count()`.
        let is_star = function == AggregateFunction::Count && self.cursor.is_followed_by('*');
        let mut arguments = Vec::new();
        if is_star || self.cursor.is_followed_by(')') {
            self.cursor.advance()?;
            self.cursor.accept("*")?;
            self.cursor.expect(")")?;
        } else {
            arguments = self.arguments()?;
        }
        self.finish(Expr::new(ExprNode::Aggregate(function, arguments)), start)
    }

    /// Parses `(x)`, `(x by a)` or `(x by (a, b))`, with this many values before the key.
    #[inline(never)]
    fn keyed_arguments(&mut self, values: usize) -> Result<Vec<Expr>> {
        self.descend()?;
        self.cursor.expect("(")?;
        let mut arguments = Vec::new();
        for _ in 0..values {
            arguments.push(self.disjunction()?);
        }
        if self.cursor.accept("by")? {
            if self.cursor.is_at("(") {
                arguments.extend(self.arguments()?);
            } else {
                arguments.push(self.disjunction()?);
            }
        }
        if !self.cursor.accept(")")? {
            return Err(self.cursor.unexpected(Expected::KeyOrEnd));
        }
        self.depth -= 1;
        Ok(arguments)
    }

    /// Parses what follows `(a, b)`.
    #[inline(never)]
    fn key_in_table(&mut self, values: Vec<Expr>, start: usize) -> Result<Expr> {
        let is_negated = self.cursor.accept("not")?;
        if !self.cursor.accept("in")? || self.cursor.is_at("(") {
            return Err(self.cursor.unexpected(Expected::Table));
        }
        let test = Expr::in_table(values, self.table()?);
        self.finish(if is_negated { !test } else { test }.into(), start)
    }
}
