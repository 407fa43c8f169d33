//! Object storage if this build has it, and otherwise what stands for it.

#[cfg(feature = "cloud")]
pub use super::cloud::{Lister, Location};
#[cfg(not(feature = "cloud"))]
pub use super::no_cloud::{Lister, Location};
