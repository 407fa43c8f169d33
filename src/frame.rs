//! The public view of a frame: a table prepared for modelling. The executor holds the rules that
//! keep test data from leaking into fitted steps.

use std::{fmt, sync::Arc};

use ndarray::Array2;
use tamis_executor::jobs::frame;

use crate::{
    Condition, Experiment, Field, Population, Preprocessing, Result, Role, Scan, Schema, Table,
    names::owned_names,
};

/// A table prepared for modelling. It has an ID for each observation, a role for each field, a
/// population, the identity of its experiment, and the steps fitted so far. Every frame made from
/// it keeps these.
///
/// ```
/// use tamis::{Frame, Population, Preprocessing, Role, Scan, col};
///
/// let table = Scan::open("examples/visits.csv").collect()?;
/// let all = Frame::new(table)?.with_role("measurement", Role::Target)?;
/// let (train, test) = all.hold_out(col("site").eq("south"), Population::Test)?;
/// assert!(test.fit(Preprocessing::Standardize, "age").is_err());
///
/// let step = train.fit(Preprocessing::Standardize, "age")?;
/// assert_eq!(test.apply(&step)?.to_matrix(Role::Feature, 1 << 20)?.dim(), (2, 1));
/// # Ok::<(), tamis::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Frame(pub(crate) frame::Frame);

impl Frame {
    /// Starts an experiment with a table as its training population. An observation's ID is its
    /// [source row](Table::source_rows). Numbers start as features, and other fields as metadata.
    ///
    /// # Errors
    ///
    /// Fails if rows that were spilled to disk cannot be read.
    pub fn new(table: Table) -> Result<Self> {
        frame::Frame::new(table.0).map(Self)
    }

    /// Adds other observations to the same experiment, as a new frame. They get IDs of their own
    /// and this frame's roles, and no step is applied to them yet.
    ///
    /// # Errors
    ///
    /// Fails if the rows cannot be copied within the limits of the scan that made the table.
    pub fn attach(&self, table: &Table, population: Population) -> Result<Self> {
        self.0.attach(&table.0, population).map(Self)
    }

    /// The observations for which a condition is false or unknown, and those for which it is true,
    /// which become a validation or test population. It is refused once a step has been applied,
    /// because that step has seen the rows that would be held out.
    ///
    /// # Errors
    ///
    /// Fails as [any run](crate::Scan#errors-of-a-run) can, and if a step has been applied or
    /// `population` is the training one.
    pub fn hold_out(&self, condition: Condition, population: Population) -> Result<(Self, Self)> {
        let [rest, held_out] = self.0.hold_out(condition.0, population)?;
        Ok((Self(rest), Self(held_out)))
    }

    /// The observations for which a condition is true, in order. It sees current names and values,
    /// and never refits.
    ///
    /// # Errors
    ///
    /// Fails as [any run](crate::Scan#errors-of-a-run) can.
    pub fn filter(&self, condition: Condition) -> Result<Self> {
        self.0.filter(condition.0).map(Self)
    }

    /// A frame with only these fields.
    ///
    /// # Errors
    ///
    /// Fails as [any run](crate::Scan#errors-of-a-run) can, and if a field is unknown or repeated.
    pub fn select(&self, fields: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self> {
        self.0.select(&owned_names(fields)).map(Self)
    }

    /// Gives a field another name.
    ///
    /// # Errors
    ///
    /// Fails if there is no field `from`, or if another is called `to`.
    pub fn rename(&self, from: &str, to: &str) -> Result<Self> {
        self.0.rename(from, to).map(Self)
    }

    /// Gives a field a role.
    ///
    /// # Errors
    ///
    /// Fails if there is no such field.
    pub fn with_role(&self, field: &str, role: Role) -> Result<Self> {
        let mut frame = self.clone();
        frame.0.roles[self.0.find(field)?] = role;
        Ok(frame)
    }

    /// Fits a step on one field of these observations.
    ///
    /// # Errors
    ///
    /// Fails on a test population, for a field that is unknown or not numeric, and if there are too
    /// few values.
    pub fn fit(&self, kind: Preprocessing, field: &str) -> Result<FittedStep> {
        self.0.fit(kind, field).map(FittedStep)
    }

    /// Applies a step of this experiment. Its field, whatever it is now called, must have been
    /// through the same steps as when this one was fitted. It becomes a `Float64`, with the unit
    /// `1` if it is standardised.
    ///
    /// # Errors
    ///
    /// Fails as [any run](crate::Scan#errors-of-a-run) can, and if the step is of another
    /// experiment, or its field is gone or has been through other steps.
    pub fn apply(&self, step: &FittedStep) -> Result<Self> {
        self.0.apply(&step.0).map(Self)
    }

    /// The fields with one role as a matrix, under the rules of [`Table::to_matrix`].
    ///
    /// # Errors
    ///
    /// Fails as [`Table::to_matrix`] does.
    pub fn to_matrix(&self, role: Role, max_bytes: usize) -> Result<Array2<f64>> {
        let roles = &self.0.roles;
        let columns: Vec<usize> = (0..roles.len())
            .filter(|&column| roles[column] == role)
            .collect();
        self.table().matrix_of(&columns, max_bytes)
    }

    /// Its fields.
    pub fn schema(&self) -> Schema {
        self.table().schema()
    }

    /// The number of observations.
    pub fn rows(&self) -> u64 {
        self.0.table.row_count()
    }

    /// The ID of each observation.
    ///
    /// # Errors
    ///
    /// An item is an error if rows that were spilled to disk cannot be read.
    pub fn ids(&self) -> impl Iterator<Item = Result<u64>> + Send + use<> {
        self.table().source_rows()
    }

    /// The role of a field.
    ///
    /// # Errors
    ///
    /// Fails if there is no such field.
    pub fn role(&self, field: &str) -> Result<Role> {
        Ok(self.0.roles[self.0.find(field)?])
    }

    /// What its observations are for.
    pub fn population(&self) -> Population {
        self.0.population
    }

    /// The experiment that it belongs to.
    pub fn experiment(&self) -> &Experiment {
        &self.0.experiment
    }

    /// The steps that have been applied, in order.
    pub fn steps(&self) -> Vec<FittedStep> {
        self.0.steps.iter().cloned().map(FittedStep).collect()
    }

    /// Its current values. The table's source rows are the IDs.
    pub fn table(&self) -> Table {
        Table(self.0.table.clone())
    }

    /// A scan of its current values.
    pub fn scan(&self) -> Scan {
        self.table().scan()
    }
}

impl fmt::Display for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.table().fmt(f)
    }
}

/// Preprocessing that has been fitted, from [`Frame::fit`]. Only its clones equal it.
#[derive(Clone, Debug)]
pub struct FittedStep(Arc<frame::Fitted>);

impl PartialEq for FittedStep {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl FittedStep {
    /// What it does.
    pub fn kind(&self) -> Preprocessing {
        self.0.kind
    }

    /// The field, as it was when the step was fitted.
    pub fn field(&self) -> &Field {
        &self.0.field
    }

    /// The mean that it found.
    pub fn mean(&self) -> f64 {
        self.0.mean
    }

    /// The standard deviation of the sample, if there were two values.
    pub fn std_dev(&self) -> Option<f64> {
        self.0.deviation
    }

    /// The IDs of the observations that it was fitted on.
    ///
    /// # Errors
    ///
    /// An item is an error if rows that were spilled to disk cannot be read.
    pub fn fitted_on(&self) -> impl Iterator<Item = Result<u64>> + Send + use<> {
        Table(self.0.rows.clone()).source_rows()
    }
}
