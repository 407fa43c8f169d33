//! A literal as JSON: the name of its type, and its exact text. An expression is only text.
//!
//! A JSON number would be rounded by many readers, so every value is text. **A literal is stored
//! only if it reads back as the same literal.**

use serde::{Deserialize, Serialize};
use tamis_core::{
    Result,
    value::{Value, with_cell},
};
use tamis_parser::syntax::{parse_expression, parse_literal};
use tamis_vm::{condition::Expr, literal::Literal};

use super::error::PersistError;

/// A stored literal. The text of a string is the string itself, and that of any other value is as
/// a condition writes it.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StoredLiteral {
    #[serde(rename = "type")]
    type_name: String,
    text: String,
}

impl StoredLiteral {
    /// The stored form of a literal.
    pub fn new(literal: &Literal) -> Result<Self> {
        let text = match literal {
            Literal::Other(Value::String(text)) => text.clone(),
            _ => literal.to_string(),
        };
        let stored = Self {
            type_name: type_name(literal),
            text,
        };
        match stored.to_literal() {
            Ok(read_back) if read_back == *literal => Ok(stored),
            _ => Err(PersistError::UnstorableLiteral(literal.to_string()).into()),
        }
    }

    /// Reads the text, and checks that it has the stored type.
    pub fn to_literal(&self) -> Result<Literal> {
        let literal = if self.type_name == "String" {
            Literal::Other(Value::String(self.text.clone()))
        } else {
            parse_literal(&self.text)?
        };
        if type_name(&literal) != self.type_name {
            let error = PersistError::LiteralType {
                text: self.text.clone(),
                type_name: self.type_name.clone(),
            };
            return Err(error.into());
        }
        Ok(literal)
    }
}

fn type_name(literal: &Literal) -> String {
    match literal {
        Literal::Number(..) => "Number".into(),
        Literal::Other(Value::Missing) => "Null".into(),
        Literal::Other(value) => with_cell(value, |_, data_type| data_type.to_string()),
    }
}

/// A stored expression: its text, which has each literal exactly.
#[derive(Serialize, Deserialize)]
pub struct StoredExpr(String);

impl StoredExpr {
    /// The stored form of an expression.
    #[inline(never)]
    pub fn new(expr: &Expr) -> Result<Self> {
        if let Some(reason) = expr.refusal() {
            return Err(PersistError::InvalidCondition(reason).into());
        }
        let stored = Self(expr.to_string());
        match stored.to_expr() {
            Ok(read_back) if read_back == *expr => Ok(stored),
            _ => Err(PersistError::UnstorableLiteral(stored.0).into()),
        }
    }

    /// Reads the text.
    pub fn to_expr(&self) -> Result<Expr> {
        parse_expression(&self.0)
    }
}
