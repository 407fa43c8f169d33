//! The dialect and the schema that the sniffer proposes for a source.

use tamis_core::hint::Hint;

use crate::{Dialect, Schema};

/// What [`Scan::sniff`](crate::Scan::sniff) proposes.
///
/// ```
/// use tamis::Scan;
///
/// let sniffed = Scan::open("examples/visits.csv").sniff()?;
/// let declared = Scan::csv("examples/visits.csv", sniffed.schema().clone());
/// assert_eq!(declared.dialect(sniffed.dialect().clone()).count()?, 7);
/// # Ok::<(), tamis::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Sniffed {
    pub(crate) dialect: Dialect,
    pub(crate) schema: Schema,
    pub(crate) remarks: Vec<String>,
    pub(crate) hints: Vec<Hint>,
}

impl Sniffed {
    /// The dialect under which a strict scan reads the source in the same way.
    pub fn dialect(&self) -> &Dialect {
        &self.dialect
    }

    /// The columns, with `?` where values are missing, and with any units from the header.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// What could not be decided, such as dates whose day may come first or second.
    pub fn remarks(&self) -> &[String] {
        &self.remarks
    }

    /// For front ends: the remarks, with the settings in them still to be worded.
    #[doc(hidden)]
    pub fn hints(&self) -> &[Hint] {
        &self.hints
    }
}
