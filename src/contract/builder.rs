//! A contract, and how a scan takes it up.

use std::path::PathBuf;

use tamis_executor::plan::{Gate, Plan, Rule, Step};

use crate::{
    Condition, DataType, Dialect, Field, Join, MaxRejects, Scan, Schema, names::owned_names,
};

/// What a rule calls the table that is being checked.
pub const OWN_TABLE: &str = "self";

/// What a source must obey: its columns, rules for each row, unique keys, and its number of rows.
///
/// ```
/// use tamis::{Contract, Scan, col};
///
/// let contract = Contract::new().rule("adult", col("age").ge(18)).unique(["id"]);
/// let check = Scan::open("examples/visits.csv").contract(contract).check(20)?;
/// assert_eq!((check.passed(), check.failed_rows()), (false, 1));
/// # Ok::<(), tamis::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Contract {
    pub(super) columns: Option<Schema>,
    pub(super) dialect: Option<Dialect>,
    pub(super) references: Vec<(String, Scan)>,
    /// The columns of [`OWN_TABLE`] that its rules refer to.
    pub(super) referred_columns: Vec<String>,
    pub(super) time_zone: Option<String>,
    pub(super) joins: Vec<Join>,
    pub(super) gate: Gate,
    /// The file that it was loaded from.
    pub(super) path: Option<PathBuf>,
}

impl Contract {
    /// A contract that asks nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Declares every column.
    pub fn columns(mut self, schema: Schema) -> Self {
        self.columns = Some(schema);
        self
    }

    /// Says how the files are written. A scan's own settings override these.
    pub fn dialect(mut self, dialect: Dialect) -> Self {
        self.dialect = Some(dialect);
        self
    }

    /// Adds a rule, which a row fails if the condition is false. The name may have no spaces.
    pub fn rule(mut self, name: impl Into<String>, condition: Condition) -> Self {
        self.gate.rules.push(Rule {
            name: name.into(),
            condition: condition.0,
            line: None,
        });
        self
    }

    /// Adds a key. A row fails if an earlier row has the same values in these columns, and none of
    /// them is missing.
    pub fn unique(mut self, columns: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.gate.unique.push(owned_names(columns));
        self
    }

    /// Supplies the table that a rule such as `customer in customers(id)` calls `name`.
    pub fn reference(mut self, name: impl Into<String>, table: Scan) -> Self {
        self.references.push((name.into(), table));
        self
    }

    /// Looks each row up in one of its tables, whose columns the rules and the steps can then name.
    pub fn join(mut self, join: Join) -> Self {
        self.joins.push(join);
        self
    }

    /// Asks for at least this many records of data, whether they pass or not.
    pub fn min_rows(mut self, rows: u64) -> Self {
        self.gate.bounds.min_rows = Some(rows);
        self
    }

    /// Allows at most this many records of data.
    pub fn max_rows(mut self, rows: u64) -> Self {
        self.gate.bounds.max_rows = Some(rows);
        self
    }
}

impl Contract {
    /// The contract by which a table's own keys are read, if a rule refers to them. Its other columns
    /// are text, so that a fault in one of those is left for the check to find.
    fn of_referred_columns(&self) -> Option<Self> {
        let schema = self
            .columns
            .as_ref()
            .filter(|_| !self.referred_columns.is_empty())?;
        let relaxed = |field: &Field| {
            let is_referred = self
                .referred_columns
                .iter()
                .any(|name| name == field.name());
            let data_type = if is_referred {
                field.data_type()
            } else {
                DataType::String
            };
            Field::new(field.name(), data_type).with_nullable(true)
        };
        Some(Self {
            columns: Schema::new(schema.fields().iter().map(relaxed)).ok(),
            dialect: self.dialect.clone(),
            ..Self::default()
        })
    }
}

/// Contracts.
impl Scan {
    /// Holds the source to a contract, beside any earlier one. The rules see every well-typed row
    /// before any step does. A row that fails one ends the run, or goes to the
    /// [`rejects`](Self::rejects).
    pub fn contract(mut self, contract: Contract) -> Self {
        if let Some(keys) = contract.of_referred_columns() {
            let source = self
                .clone()
                .change(|plan| plan.plan = Plan::new(plan.origin.clone()));
            let own_table = source.contract(keys);
            self = self.reference(OWN_TABLE, own_table);
        }
        if let Some(path) = contract.path {
            self = self.change(|plan| plan.hooks.contract_path = Some(path));
        }
        let declares_columns = contract.columns.is_some();
        if let Some(schema) = contract.columns {
            self = self.with_schema(schema);
        }
        if let Some(dialect) = contract.dialect {
            self = self.change_files(|files| files.dialect = files.dialect.or(&dialect.0));
        }
        if declares_columns {
            // A gate must not let a stray `€5` pass as a price, so it guesses no such spelling.
            self = self.change_files(|files| {
                if files.dialect.symbol.is_none() {
                    files.dialect.loose_values.get_or_insert(false);
                }
            });
        }
        if let Some(name) = contract.time_zone {
            self = self.time_zone(name);
        }
        for (name, table) in contract.references {
            self = self.reference(name, table);
        }
        self.change(|plan| {
            let Gate {
                rules,
                unique,
                bounds,
            } = contract.gate;
            plan.steps.splice(
                ..0,
                contract.joins.into_iter().map(|join| Step::Join(join.0)),
            );
            plan.gate.rules.extend(rules);
            for key in unique {
                if !plan.gate.unique.contains(&key) {
                    plan.gate.unique.push(key);
                }
            }
            let own = &mut plan.gate.bounds;
            own.enforces_schema |= declares_columns;
            own.min_rows = own.min_rows.max(bounds.min_rows);
            own.max_rows = own.max_rows.into_iter().chain(bounds.max_rows).min();
        })
    }

    /// Fails a run that sets more records aside. The file of rejects is still written.
    pub fn max_rejects(self, limit: MaxRejects) -> Self {
        self.change(|plan| plan.gate.bounds.max_rejects = Some(limit))
    }
}
