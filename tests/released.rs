//! Everything that has been released still exists: the library's API, the flags of the command
//! line, and the codes of errors.
//!
//! These lists are promises to users. Add to them when something is released, and never change
//! them to suit the code.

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
