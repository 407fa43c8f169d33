//! The classes `Frame` and `FittedStep`. Each method that reads rows does so without the GIL.

use pyo3::prelude::*;
use tamis::{Population, Preprocessing, Role};

use crate::{
    arguments::{Choices, Names},
    condition::to_condition,
    errors::Raise,
    scan::Scan,
    signals::run_interruptibly,
    table::Table,
    values::{DEFAULT_MATRIX_BYTES, to_numpy},
};

const ROLES: Choices<Role> = Choices(&[
    ("identifier", Role::Identifier),
    ("feature", Role::Feature),
    ("target", Role::Target),
    ("metadata", Role::Metadata),
]);

const POPULATIONS: Choices<Population> = Choices(&[
    ("train", Population::Train),
    ("validation", Population::Validation),
    ("test", Population::Test),
]);

const KINDS: Choices<Preprocessing> = Choices(&[
    ("standardize", Preprocessing::Standardize),
    ("fill_with_mean", Preprocessing::FillWithMean),
]);

/// A table prepared for modelling. `Frame(table)` starts a new experiment, in which numbers start
/// as features. It can be indexed and looped over as its table can.
#[pyclass(frozen, module = "tamis")]
pub struct Frame(pub tamis::Frame);

impl Frame {
    /// Calls `job` without the GIL, on a copy of the frame that a signal cancels.
    fn run_job<T: Send>(
        &self,
        py: Python<'_>,
        job: impl FnOnce(tamis::Frame) -> tamis::Result<T> + Send,
    ) -> PyResult<T> {
        run_interruptibly(py, &self.0.scan(), |scan| job(self.0.watched_as(&scan)?))
    }
}

#[pymethods]
impl Frame {
    #[new]
    fn new(py: Python<'_>, table: &Table) -> PyResult<Self> {
        py.detach(|| tamis::Frame::new(table.0.clone()))
            .map(Self)
            .raise()
    }

    /// Other observations for the same experiment, with IDs of their own and this frame's roles.
    fn attach(&self, py: Python<'_>, table: &Table, population: &str) -> PyResult<Self> {
        let population = POPULATIONS.parse(population)?;
        self.run_job(py, |frame| frame.attach(&table.0, population))
            .map(Self)
    }

    /// The observations for which a condition is not true, and those for which it is, which become
    /// `population`.
    #[pyo3(signature = (condition, population="test"))]
    fn hold_out(
        &self,
        py: Python<'_>,
        condition: &Bound<'_, PyAny>,
        population: &str,
    ) -> PyResult<(Self, Self)> {
        let condition = to_condition(condition)?;
        let population = POPULATIONS.parse(population)?;
        let (rest, held_out) = self.run_job(py, |frame| frame.hold_out(condition, population))?;
        Ok((Self(rest), Self(held_out)))
    }

    /// The observations for which a condition is true, with their IDs, roles and fitted steps.
    fn filter(&self, py: Python<'_>, condition: &Bound<'_, PyAny>) -> PyResult<Self> {
        let condition = to_condition(condition)?;
        self.run_job(py, |frame| frame.filter(condition)).map(Self)
    }

    /// A frame with only these fields.
    #[pyo3(signature = (*fields))]
    fn select(&self, py: Python<'_>, fields: Vec<Names>) -> PyResult<Self> {
        self.run_job(py, |frame| frame.select(Names::flatten(fields)))
            .map(Self)
    }

    /// Gives a field another name.
    fn rename(&self, old: &str, new: &str) -> PyResult<Self> {
        self.0.rename(old, new).map(Self).raise()
    }

    /// Gives a field a role: `identifier`, `feature`, `target` or `metadata`.
    fn with_role(&self, field: &str, role: &str) -> PyResult<Self> {
        let role = ROLES.parse(role)?;
        self.0.with_role(field, role).map(Self).raise()
    }

    /// The role of a field.
    fn role(&self, field: &str) -> PyResult<&'static str> {
        Ok(ROLES.word(self.0.role(field).raise()?))
    }

    /// Fits `standardize` or `fill_with_mean` on one field. It is refused on a test population.
    fn fit(&self, py: Python<'_>, kind: &str, field: &str) -> PyResult<FittedStep> {
        let kind = KINDS.parse(kind)?;
        self.run_job(py, |frame| frame.fit(kind, field))
            .map(FittedStep)
    }

    /// Applies a step that was fitted in this experiment.
    fn apply(&self, py: Python<'_>, step: &FittedStep) -> PyResult<Self> {
        self.run_job(py, |frame| frame.apply(&step.0)).map(Self)
    }

    /// The fields with one `role` as a matrix of floats, of at most `max_bytes`. The rules are
    /// those of `Table.to_numpy`.
    #[pyo3(signature = (role="feature", max_bytes=DEFAULT_MATRIX_BYTES))]
    fn to_numpy<'py>(
        &self,
        py: Python<'py>,
        role: &str,
        max_bytes: usize,
    ) -> PyResult<Bound<'py, PyAny>> {
        let role = ROLES.parse(role)?;
        to_numpy(py, py.detach(|| self.0.to_matrix(role, max_bytes)).raise()?)
    }

    /// The ID of each observation.
    fn ids(&self) -> PyResult<Vec<u64>> {
        self.0.ids().collect::<Result<_, _>>().raise()
    }

    /// Whether two frames belong to the same experiment.
    fn same_experiment(&self, other: &Self) -> bool {
        self.0.experiment() == other.0.experiment()
    }

    /// `train`, `validation` or `test`.
    #[getter]
    fn population(&self) -> &'static str {
        POPULATIONS.word(self.0.population())
    }

    /// The steps that have been applied, in order.
    #[getter]
    fn steps(&self) -> Vec<FittedStep> {
        self.0.steps().into_iter().map(FittedStep).collect()
    }

    /// Its current values.
    fn table(&self) -> Table {
        Table(self.0.table())
    }

    /// A scan of its current values.
    fn scan(&self) -> Scan {
        Scan::of(self.0.scan())
    }

    fn __len__(&self) -> usize {
        self.0.rows() as usize
    }

    fn __repr__(&self, py: Python<'_>) -> PyResult<String> {
        let population = self.population();
        let steps = self.0.steps().len();
        let rows = self.table().__repr__(py)?;
        Ok(format!(
            "{rows}population: {population}; steps applied: {steps}\n"
        ))
    }

    fn _repr_html_(&self, py: Python<'_>) -> PyResult<String> {
        self.table()._repr_html_(py)
    }
}

/// Preprocessing that has been fitted.
#[pyclass(frozen, eq, module = "tamis")]
#[derive(PartialEq)]
pub struct FittedStep(tamis::FittedStep);

#[pymethods]
impl FittedStep {
    /// `standardize` or `fill_with_mean`.
    #[getter]
    fn kind(&self) -> &'static str {
        KINDS.word(self.0.kind())
    }

    /// The name that the field had when the step was fitted.
    #[getter]
    fn field(&self) -> &str {
        self.0.field().name()
    }

    /// The mean of the values that it was fitted on.
    #[getter]
    fn mean(&self) -> f64 {
        self.0.mean()
    }

    /// Their sample standard deviation, if there were at least two.
    #[getter]
    fn std_dev(&self) -> Option<f64> {
        self.0.std_dev()
    }

    /// The IDs of the observations that it was fitted on.
    fn fitted_on(&self) -> PyResult<Vec<u64>> {
        self.0.fitted_on().collect::<Result<_, _>>().raise()
    }

    fn __repr__(&self) -> String {
        let mut text = format!("{} {}, mean={}", self.kind(), self.field(), self.mean());
        if let Some(std_dev) = self.std_dev() {
            text += &format!(", std_dev={std_dev}");
        }
        format!("<FittedStep: {text}>")
    }
}
