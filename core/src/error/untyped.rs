//! Reports made from a message. They have no cause to match on, so prefer a
//! [`Cause`](super::report::Cause).

use std::fmt;

use super::{
    kind::{ErrorKind, Fault, Limit},
    public::Error,
    report::Report,
};

impl Report {
    /// A report with a kind and a message.
    pub fn new(kind: ErrorKind, message: impl fmt::Display) -> Box<Self> {
        Self::with_message(kind, message.to_string())
    }

    /// A report that reads "expected …, found …".
    pub fn mismatch(
        fault: Fault,
        expected: impl fmt::Display,
        found: impl fmt::Display,
    ) -> Box<Self> {
        let message = format!("expected {expected}, found {found}");
        let mut report = Self::with_message(ErrorKind::Data(fault), message);
        report.expected = Some(expected.to_string());
        report.found = Some(found.to_string());
        report
    }

    /// A report that reads "…, which exceeds the limit name = value".
    pub fn limit(limit: Limit, value: impl fmt::Display, what: impl fmt::Display) -> Box<Self> {
        let message = format!("{what}, which exceeds the limit {} = {value}", limit.code());
        Self::with_message(ErrorKind::Limit(limit), message)
    }

    /// Sets a hint that is plain text.
    pub fn help(self: Box<Self>, help: impl fmt::Display) -> Box<Self> {
        self.hint(help.to_string())
    }
}

/// An error of the kind [`ErrorKind::Usage`].
pub fn usage(message: impl fmt::Display) -> Error {
    Report::new(ErrorKind::Usage, message).error()
}
