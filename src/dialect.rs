//! The public builder of a CSV dialect. It has one method for each row of the parser's table of
//! settings, so a new setting needs no change here.

use std::fmt;

use tamis_executor::plan::Guesses;
use tamis_parser::dialect::kind;

use crate::names::owned_names;

/// How a file departs from strict CSV. A setting that is not given is as in strict CSV, or is
/// guessed if the scan guesses. It prints as command-line flags.
///
/// ```
/// use tamis::{Dialect, Input, Scan};
///
/// let dialect = Dialect::new().delimiter(';').decimal(',').missing(["NA"]);
/// let input = Input::reader(&b"n;price\n1;2,5\n2;NA\n"[..]);
/// let scan = Scan::csv(input, "n: Int64 \n price: Float64?".parse()?);
/// assert_eq!(scan.dialect(dialect).summarize()?.mean("price")?, 2.5);
/// # Ok::<(), tamis::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Dialect(pub(crate) tamis_parser::dialect::Dialect);

/// Makes the builder method of one setting, with a parameter that suits its kind.
macro_rules! builder_method {
    ($(#[$doc:meta])* $name:ident: Text) => {
        $(#[$doc])*
        pub fn $name(mut self, $name: impl Into<String>) -> Self {
            self.0.$name = Some($name.into());
            self
        }
    };
    ($(#[$doc:meta])* $name:ident: Formats) => {
        $(#[$doc])*
        pub fn $name(mut self, $name: impl Into<String>) -> Self {
            self.0.$name.get_or_insert_default().add($name.into());
            self
        }
    };
    ($(#[$doc:meta])* $name:ident: Words) => {
        $(#[$doc])*
        pub fn $name(mut self, $name: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
            self.0.$name = Some(owned_names($name));
            self
        }
    };
    ($(#[$doc:meta])* $name:ident: $kind:ident) => {
        $(#[$doc])*
        pub fn $name(mut self, $name: kind::$kind) -> Self {
            self.0.$name = Some($name);
            self
        }
    };
}

macro_rules! builder_methods {
    ($($(#[$doc:meta])* $name:ident: $kind:ident = $flag:expr;)*) => {
        $(builder_method!($(#[$doc])* $name: $kind);)*
    };
}

impl Dialect {
    /// A dialect in which nothing is set.
    pub fn new() -> Self {
        Self::default()
    }

    tamis_parser::dialect_settings!(builder_methods);
}

impl fmt::Display for Dialect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.flags())
    }
}

impl Dialect {
    /// For front ends: its settings, in the form that a receipt has them.
    #[doc(hidden)]
    pub fn as_guesses(&self) -> Guesses {
        Guesses {
            dialect: self.0.clone(),
            types: Vec::new(),
        }
    }
}
