//! An added column, compiled: a formula, and a program for the conditions inside it.

use tamis_core::{Result, dictionary::Dictionary, schema::Field, types::DataType};

use crate::{
    bind::{Scope, TableKeys, bind_column, bind_key_number},
    condition::Expr,
    entries::EntryValues,
    formula::{Formula, Output},
    machine::{ColumnProvider, Machine},
    program::Program,
};

/// A column that is computed from those of a source.
#[derive(Clone, Debug)]
pub struct ComputedColumn {
    field: Field,
    /// It has one output for each condition that the formula reads.
    conditions: Program,
    formula: Formula,
}

/// A value that its column's type cannot hold.
#[derive(Debug)]
pub struct Misfit {
    /// Its row in the batch.
    pub row: usize,
    /// The exact value.
    pub value: String,
}

impl ComputedColumn {
    /// Compiles the defined column at a position of a scope.
    pub fn compile(scope: &Scope, column: usize) -> Result<Self> {
        let (field, formula, conditions) = bind_column(scope, column)?;
        Ok(Self {
            field,
            conditions: Program::with_outputs(conditions, &scope.source),
            formula,
        })
    }

    /// Compiles the number that some values have among the keys of a table. It is negative or missing
    /// unless `in` would be true.
    pub fn key_number(scope: &Scope, key: &[Expr], table: &TableKeys) -> Result<Self> {
        let (formula, conditions) = bind_key_number(scope, key, table)?;
        Ok(Self {
            field: Field::new(&table.name.table, DataType::Int64).with_nullable(true),
            conditions: Program::with_outputs(conditions, &scope.source),
            formula,
        })
    }

    /// Its name and its type.
    pub fn field(&self) -> &Field {
        &self.field
    }

    /// The columns that it reads, apart from those of its conditions.
    pub fn columns(&self) -> &[usize] {
        self.formula.columns()
    }

    /// The conditions inside it.
    pub fn conditions(&self) -> &Program {
        &self.conditions
    }

    /// The columns that its formula and its conditions read. One may stand twice.
    pub fn inputs(&self) -> Vec<usize> {
        [self.columns(), self.conditions().columns()].concat()
    }

    /// The registers that a machine needs for it.
    pub fn registers(&self) -> usize {
        self.conditions.registers()
    }

    /// The column on whose value alone it depends, if [`for_entries`](Self::for_entries) can be used.
    pub fn only_column(&self) -> Option<usize> {
        let suits = !self.formula.has_conditions() && EntryValues::can_hold(self.field.data_type());
        match self.formula.columns() {
            &[column] if suits => Some(column),
            _ => None,
        }
    }

    /// Its value for each entry of the dictionary of its only column, if those make a dictionary.
    pub fn for_entries(
        &self,
        machine: &mut Machine,
        dictionary: Dictionary<'_>,
    ) -> Result<Option<EntryValues>> {
        let budget = machine.budget().clone();
        EntryValues::new(
            dictionary,
            self.field.data_type(),
            &budget,
            |column, output| {
                let Machine {
                    level, workspace, ..
                } = machine;
                let misfit = self
                    .formula
                    .compute(*level, &|_| column, workspace, output)?;
                Ok(misfit.is_none())
            },
        )
    }

    /// Computes the rows that `output` asks for, up to the first whose value does not fit.
    pub fn compute<P: ColumnProvider + ?Sized>(
        &self,
        machine: &mut Machine,
        provider: &mut P,
        output: &mut Output<'_>,
    ) -> Result<Option<Misfit>> {
        let rows = output.target.rows;
        machine.run_each(&self.conditions, provider, rows)?;
        for &column in self.formula.columns() {
            provider.load(column, rows)?;
        }
        let provider = &*provider;
        let columns = |column| provider.column(column);
        let level = machine.level;
        let misfit = self
            .formula
            .compute(level, &columns, &mut machine.workspace, output)?;
        Ok(misfit.map(|(row, value)| Misfit { row, value }))
    }
}
