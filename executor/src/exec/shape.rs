//! Follows the steps that add, rename, drop and select columns.
//!
//! **A column never loses its position.** One that is added or renamed takes the next position, and
//! one whose name is taken gets another name, so that earlier expressions can still read it.

use std::sync::Arc;

use tamis_core::{
    ErrorKind, Result,
    schema::{Field, Schema, renamed},
    types::{DataType, FloatOrder},
};
use tamis_vm::{
    bind::Scope,
    condition::{Expr, ExprNode, Function},
    literal::Literal,
};

use super::{columns::SourceColumns, error::StepError};

/// In a pattern, this stands for any text.
const WILDCARD: char = '*';

/// The columns of a plan after some of its steps.
pub struct Shape {
    /// The name of every column, and the expression of each added one.
    pub scope: Scope,
    /// The columns of the output, in order.
    pub selected: Vec<usize>,
    /// What the output would be if nothing were selected or dropped. Patterns choose from these.
    offered: Vec<usize>,
}

impl Shape {
    /// The shape before any step.
    pub fn new(source: &SourceColumns, order: FloatOrder) -> Self {
        Self {
            scope: Scope::new(&source.schema, order),
            selected: (0..source.visible).collect(),
            offered: (0..source.visible).collect(),
        }
    }

    fn find(&self, name: &str) -> Result<usize> {
        Ok(self.scope.names().find(name, ErrorKind::Usage)?)
    }

    fn name_of(&self, column: usize) -> &str {
        self.scope.names().fields()[column].name()
    }

    /// The position of a column, unless it was added or renamed.
    pub fn source_column(&self, name: &str) -> Result<Option<usize>> {
        let column = self.find(name)?;
        Ok((column < self.scope.source.fields().len()).then_some(column))
    }

    /// Makes these the output columns. A pattern leaves out those that are listed elsewhere.
    pub fn select(&mut self, names: &[String]) -> Result<()> {
        self.selected = self.expand(names)?;
        Ok(())
    }

    /// Takes columns out of the output.
    pub fn drop(&mut self, names: &[String]) -> Result<()> {
        let mut dropped = self.expand(names)?;
        dropped.sort_unstable();
        self.selected
            .retain(|column| dropped.binary_search(column).is_err());
        if self.selected.is_empty() {
            return Err(StepError::AllDropped.into());
        }
        Ok(())
    }

    /// The columns that some names and patterns stand for, each once.
    fn expand(&self, names: &[String]) -> Result<Vec<usize>> {
        if names.is_empty() {
            return Err(StepError::NoColumns.into());
        }
        let is_pattern =
            |name: &str| name.contains(WILDCARD) && self.scope.names().lookup(name).is_none();
        let mut is_listed = vec![false; self.scope.names().fields().len()];
        for name in names.iter().filter(|name| !is_pattern(name)) {
            if std::mem::replace(&mut is_listed[self.find(name)?], true) {
                return Err(StepError::RepeatedColumn(name.clone()).into());
            }
        }
        let mut columns = Vec::new();
        for name in names {
            if !is_pattern(name) {
                columns.push(self.find(name)?);
                continue;
            }
            let mut fitting = self.offered.clone();
            fitting.retain(|&column| fits(name, self.name_of(column)));
            if fitting.is_empty() {
                return Err(StepError::UnmatchedPattern(name.clone()).into());
            }
            for column in fitting {
                if !std::mem::replace(&mut is_listed[column], true) {
                    columns.push(column);
                }
            }
        }
        Ok(columns)
    }

    /// Adds a column to the output: in the place of the one of this name, or else at the end.
    pub fn add(&mut self, name: &str, expr: &Expr) -> Result<()> {
        let replaced = self.scope.names().position(name);
        let column = self.define(name, expr)?;
        for list in [&mut self.selected, &mut self.offered] {
            match list.iter_mut().find(|own| Some(**own) == replaced) {
                Some(place) => *place = column,
                None => list.push(column),
            }
        }
        Ok(())
    }

    /// Puts a value wherever an added column has none.
    pub fn fill(&mut self, name: &str, literal: &Literal) -> Result<()> {
        let old = self.find(name)?;
        let name = self.name_of(old).to_owned();
        let coalesce = Function::named("coalesce").expect("the table has this function");
        let arguments = vec![
            self.expr_of(old),
            Expr::new(ExprNode::Literal(literal.clone())),
        ];
        let new = self.define(&name, &Expr::new(ExprNode::Call(coalesce, arguments)))?;
        self.replace(old, new);
        Ok(())
    }

    /// Gives columns new names, all at once, so that two can exchange theirs.
    pub fn rename(&mut self, pairs: &[(String, String)]) -> Result<()> {
        let mut columns = Vec::new();
        for (old_name, _) in pairs {
            let column = self.find(old_name)?;
            if columns.contains(&column) {
                return Err(StepError::RepeatedColumn(old_name.clone()).into());
            }
            columns.push(column);
        }
        for (&old, (_, name)) in columns.iter().zip(pairs) {
            if let Some(holder) = self.scope.names().position(name)
                && self.selected.contains(&holder)
                && !columns.contains(&holder)
            {
                return Err(StepError::NameTaken(name.clone()).into());
            }
            let new = self.define(name, &self.expr_of(old))?;
            self.replace(old, new);
        }
        Ok(())
    }

    fn expr_of(&self, column: usize) -> Expr {
        Expr::new(ExprNode::Column(Arc::from(self.name_of(column))))
    }

    fn replace(&mut self, old: usize, new: usize) {
        for column in self.selected.iter_mut().chain(&mut self.offered) {
            if *column == old {
                *column = new;
            }
        }
    }

    /// Gives the next position to a column, and returns it.
    fn define(&mut self, name: &str, expr: &Expr) -> Result<usize> {
        let names = self.scope.names();
        let mut fields = names.fields().to_vec();
        if let Some(holder) = names.position(name) {
            let mut other_name = format!("{name} (replaced)");
            while names.position(&other_name).is_some() {
                other_name.push('\'');
            }
            fields[holder] = renamed(&fields[holder], &other_name);
        }
        let column = fields.len();
        // Only the names of a scope's columns count, so any type will do.
        fields.push(Field::new(name, DataType::Bool));
        self.scope.define(expr, Schema::new(fields)?)?;
        Ok(column)
    }
}

/// Whether a whole name fits a pattern that has at least one wildcard.
fn fits(pattern: &str, name: &str) -> bool {
    let mut parts = pattern.split(WILDCARD);
    let first = parts.next().unwrap_or_default();
    let last = parts.next_back().unwrap_or_default();
    let Some(mut rest) = name.strip_prefix(first) else {
        return false;
    };
    for part in parts {
        match rest.split_once(part) {
            Some((_, after)) => rest = after,
            None => return false,
        }
    }
    rest.ends_with(last)
}
