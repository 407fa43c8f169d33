//! What a frame refuses to do.

use tamis_core::{ErrorKind, error::Cause, name::Name};

/// Why an operation on a frame cannot be done. A `String` is the name of the column.
#[derive(Debug, thiserror::Error)]
pub enum FrameError {
    /// Rows would move to the training population, or out of the test population.
    #[error(
        "observations can be held out for validation or test, and those of a test population stay \
         there"
    )]
    WrongPopulation,
    /// Rows would be held out after a step may have learned from them.
    #[error("steps have already been applied to these observations; hold some out before fitting")]
    HoldOutAfterSteps,
    /// A step would learn from test rows.
    #[error(
        "nothing can be fitted on a test population; fit on the training frame, and apply the step \
         here"
    )]
    FitOnTest,
    /// The column is not a quantity.
    #[error("{} is an identifier or no number, so nothing can be fitted on it", Name(.0))]
    NotFittable(String),
    /// The column has no finite mean.
    #[error(
        "nothing can be fitted on {}: it has no values in this frame, or one that is not finite",
        Name(.0)
    )]
    NoMean(String),
    /// The column has no deviation to divide by.
    #[error("nothing can be fitted on {}: its values do not vary", Name(.0))]
    NoVariance(String),
    /// The step and the frame have different roots.
    #[error("this step was fitted in another experiment")]
    OtherExperiment,
    /// The step's column is not in the frame.
    #[error("this step was fitted on {}, which this frame lacks", Name(.0))]
    ColumnAbsent(String),
    /// The step's column does not mean here what it meant when the step was fitted.
    #[error(
        "{} has another unit here, or has been through other steps, than when this step was fitted",
        Name(.0)
    )]
    ColumnDiffers(String),
    /// An integer cannot become a float without rounding.
    #[error(
        "{} holds {value}, which is beyond ±2^53, where a Float64 rounds integers",
        Name(.column)
    )]
    InexactInteger { column: String, value: i128 },
}

impl Cause for FrameError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::NoMean(_) | Self::NoVariance(_) => ErrorKind::NoValue,
            _ => ErrorKind::Usage,
        }
    }
}
