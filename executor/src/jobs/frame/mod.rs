//! Frames: tables prepared for a model, with rules that keep test rows out of what is fitted.
//!
//! - `experiment`: roles, populations, and the identity that related frames share.
//! - `observations`: the frame, and the operations that choose its rows and columns.
//! - `step`: a fitted step of preprocessing, and the history of a column.
//! - `preprocess`: fitting a step and applying it.
//! - `complement`: the condition for the rows that are not held out.
//! - `rewrite`: copying a table with one column replaced.
//!
//! **Nothing may be fitted on a test population**, and no operation may move a row out of one.

mod complement;
mod error;
mod experiment;
mod observations;
mod preprocess;
mod rewrite;
mod step;

pub use experiment::{Experiment, Population, Role};
pub use observations::Frame;
pub use preprocess::to_f64;
pub use step::{Fitted, Preprocessing};
