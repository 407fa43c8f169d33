//! What a scan reads: files, folders and streams. Nothing is opened until the scan runs.

use std::{io::Read, path::Path};

use tamis_executor::plan::{self, Once};

/// Files, folders and streams. Any path converts into one.
///
/// A folder stands for the files below it, in name order. Gzip and zstd are recognised by their
/// first bytes.
///
/// ```
/// use tamis::{Input, Scan};
///
/// let both = Input::all([Input::from("examples/customers.csv"), Input::reader(&b"id\nada\n"[..])]);
/// assert_eq!(Scan::open(both).count()?, 4);
/// # Ok::<(), tamis::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Input(pub(crate) Vec<plan::Input>);

impl Input {
    /// A stream, which only one run can read.
    pub fn reader(reader: impl Read + Send + 'static) -> Self {
        Self(vec![plan::Input::Stream(Once::new(Box::new(reader)))])
    }

    /// Several inputs with the same columns, one after another.
    pub fn all(inputs: impl IntoIterator<Item = impl Into<Self>>) -> Self {
        let inputs = inputs.into_iter().flat_map(|input| input.into().0);
        Self(inputs.collect())
    }
}

impl<P: AsRef<Path>> From<P> for Input {
    fn from(path: P) -> Self {
        Self(vec![plan::Input::Path(path.as_ref().into())])
    }
}
