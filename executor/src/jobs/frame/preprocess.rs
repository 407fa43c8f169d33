//! Fits a step of preprocessing on one frame, and applies it to any frame of the experiment.
//!
//! **A step applies only to a column that means what it meant at fitting**: one with the same
//! original name and the same unit, that has been through the same steps.

use std::sync::Arc;

use tamis_core::{
    Result,
    schema::Field,
    text,
    types::{DataType, Family, type_info},
    value::Cell,
};
use tamis_units::exact::MAX_EXACT_INTEGER;

use super::{
    error::FrameError,
    experiment::{Population, Role},
    observations::Frame,
    rewrite::rewrite_column,
    step::{Fitted, Preprocessing},
};
use crate::{jobs, plan::Step, planner::Query, storage::Layout};

/// The unit of a standardized value, which is a pure number.
const DIMENSIONLESS: &str = "1";

impl Frame {
    /// Learns a step from the named column. The frame does not change.
    pub fn fit(&self, kind: Preprocessing, name: &str) -> Result<Arc<Fitted>> {
        let column = self.find(name)?;
        let field = &self.table.schema.fields()[column];
        if self.population == Population::Test {
            return Err(FrameError::FitOnTest.into());
        }
        if !is_number(field) || self.roles[column] == Role::Identifier {
            return Err(FrameError::NotFittable(name.into()).into());
        }
        let plan = Query::of_table(&self.table).with(Step::Select(vec![name.into()]));
        let stats = jobs::summarize(&plan, false)?.columns.swap_remove(0);
        let Some(mean) = stats
            .mean(field.data_type())
            .filter(|mean| mean.is_finite())
        else {
            return Err(FrameError::NoMean(name.into()).into());
        };
        let deviation = stats.deviation(field.data_type());
        if kind == Preprocessing::Standardize && !deviation.is_some_and(f64::is_normal) {
            return Err(FrameError::NoVariance(name.into()).into());
        }
        Ok(Arc::new(Fitted {
            kind,
            field: field.clone(),
            lineage: self.lineages[column].clone(),
            mean,
            deviation,
            experiment: self.experiment.clone(),
            rows: self.table.clone(),
        }))
    }

    /// A frame in which the step's column has been transformed, and is a `Float64`.
    pub fn apply(&self, step: &Arc<Fitted>) -> Result<Self> {
        let column = self.column_for(step)?;
        let field = &self.table.schema.fields()[column];
        let output_field = output_field(step.kind, field)?;
        let layout = with_float_column(&self.table.store.layout, column);
        let table = rewrite_column(&self.table, &layout, column, |block, row| {
            let value = to_f64(block.value(column, row), field)?;
            Ok(transform(step, value))
        })?;
        let mut frame = Self {
            table: table.with_schema(self.schema_with(column, output_field)?),
            ..self.clone()
        };
        frame.lineages[column].steps.push(step.clone());
        frame.steps.push(step.clone());
        Ok(frame)
    }

    /// The column to which a step applies.
    fn column_for(&self, step: &Fitted) -> Result<usize, FrameError> {
        if step.experiment != self.experiment {
            return Err(FrameError::OtherExperiment);
        }
        let Some(column) = self.find_by_original_name(&step.lineage.original_name) else {
            return Err(FrameError::ColumnAbsent(step.field.name().into()));
        };
        let field = &self.table.schema.fields()[column];
        if !self.lineages[column].has_same_steps(&step.lineage)
            || field.unit() != step.field.unit()
            || !is_number(field)
        {
            return Err(FrameError::ColumnDiffers(step.field.name().into()));
        }
        Ok(column)
    }
}

fn is_number(field: &Field) -> bool {
    type_info(field.data_type()).family == Family::Number
}

/// The field that a step makes of `input`.
fn output_field(kind: Preprocessing, input: &Field) -> Result<Field> {
    let field = Field::new(input.name(), DataType::Float64);
    Ok(match kind {
        Preprocessing::Standardize => field
            .with_unit(Some(DIMENSIONLESS.parse()?))
            .with_nullable(input.is_nullable()),
        Preprocessing::FillWithMean => field.with_unit(input.unit().cloned()).with_nullable(false),
    })
}

/// A copy of a layout in which one column holds `Float64` values.
fn with_float_column(layout: &Layout, float_column: usize) -> Arc<Layout> {
    Layout::new((0..layout.origin()).map(|column| {
        if column == float_column {
            (DataType::Float64, false)
        } else {
            layout.kind(column)
        }
    }))
}

fn transform(step: &Fitted, value: Option<f64>) -> Cell<'static> {
    match (step.kind, step.deviation) {
        (Preprocessing::Standardize, Some(deviation)) => match value {
            Some(value) => Cell::Float((value - step.mean) / deviation),
            None => Cell::Missing,
        },
        // A step that standardizes always has a deviation, so this one fills.
        _ => Cell::Float(value.unwrap_or(step.mean)),
    }
}

/// A number as the nearest `f64`, or `None` if it is missing. An integer must convert exactly.
pub fn to_f64(cell: Cell<'_>, field: &Field) -> Result<Option<f64>> {
    match cell {
        Cell::Float(float) => Ok(Some(float)),
        // A decimal goes through its text, so that it is rounded only once.
        Cell::Int(_) if type_info(field.data_type()).exponent != 0 => {
            Ok(text::to_string(cell, field.data_type()).parse().ok())
        }
        Cell::Int(int) if int.unsigned_abs() <= MAX_EXACT_INTEGER.into() => Ok(Some(int as f64)),
        Cell::Int(value) => {
            let column = field.name().into();
            Err(FrameError::InexactInteger { column, value }.into())
        }
        Cell::Missing | Cell::Bytes(_) => Ok(None),
    }
}
