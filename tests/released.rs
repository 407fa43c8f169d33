//! What a released manual has shown still exists: names of the library, flags of the command line,
//! and codes of errors.
//!
//! Take one away only where users gain, and with its upgrade step in the changelog.

#[path = "released/codes.rs"]
mod codes;
#[path = "released/flags.rs"]
mod flags;
#[allow(dead_code, reason = "the test is that this compiles")]
#[path = "released/functions.rs"]
mod functions;
#[allow(dead_code, reason = "the test is that this compiles")]
#[path = "released/types.rs"]
mod types;
