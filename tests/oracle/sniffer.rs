//! What is sniffed passes its own check, and inferring it gives the same rows as declaring it.

use arbitrary::{Arbitrary, Unstructured};
use tamis::{Error, ErrorKind, Format, Scan};
use tempfile::NamedTempFile;

use super::generate::remaining_bytes;

/// How much of the end of a file is shown when a check fails.
const SHOWN_BYTES: usize = 2000;

/// A file without a schema.
#[derive(Clone, Debug)]
pub struct SnifferCase {
    /// Whether the scan that infers has two threads rather than one.
    pub two_threads: bool,
    /// Whether the bytes are noise. The names of a schema may then match a title or a row of data, so
    /// the schema without its dialect may be refused. It may give other rows only where the header
    /// lacks the name over the row labels, since a row may then spell the schema better than it does.
    pub is_noise: bool,
    /// The file.
    pub bytes: Vec<u8>,
}

/// The first byte chooses the threads. The rest is the file, unchanged.
impl Arbitrary<'_> for SnifferCase {
    fn arbitrary(input: &mut Unstructured<'_>) -> arbitrary::Result<Self> {
        Ok(Self {
            two_threads: input.arbitrary()?,
            is_noise: true,
            bytes: remaining_bytes(input)?,
        })
    }
}

impl SnifferCase {
    /// Panics unless every way to read the file gives the same rows. The file may instead be
    /// refused, but only for what is in it.
    pub fn check(&self) {
        let file = NamedTempFile::new().unwrap();
        std::fs::write(&file, &self.bytes).unwrap();
        let scan = Scan::open(file.path());
        let tail =
            String::from_utf8_lossy(&self.bytes[self.bytes.len().saturating_sub(SHOWN_BYTES)..]);

        let threads = if self.two_threads { 2 } else { 1 };
        let inferred = match as_csv(&scan.clone().threads(threads)) {
            Ok(csv) => csv,
            Err(error) => {
                assert!(self.is_fair_refusal(&error), "{error:?} for {tail:?}");
                return;
            }
        };

        let sniffed = scan.sniff().expect(&tail);
        let context = format!("{}{} for {tail:?}", sniffed.schema(), sniffed.dialect());
        let schema = sniffed.schema().to_string().parse().expect(&context);
        let declared = scan.clone().with_schema(schema);
        let strict = declared.clone().strict().dialect(sniffed.dialect().clone());
        assert_eq!(as_csv(&strict).expect(&context), inferred, "{context}");
        let has_row_labels = sniffed.dialect().to_string().contains("--row-labels");
        let accepted = match as_csv(&declared) {
            _ if self.is_noise && has_row_labels => strict,
            Err(_) if self.is_noise => strict,
            result => {
                assert_eq!(result.expect(&context), inferred, "{context}");
                declared
            }
        };
        let check = accepted.check(1).expect(&context);
        assert!(check.errors().is_empty(), "{check} in {context}");

        // Output to a file can be taken back, so it is first written with the sample's types.
        let output = NamedTempFile::new().unwrap();
        scan.write_csv(output.path()).expect(&context);
        assert_eq!(
            std::fs::read_to_string(output.path()).unwrap(),
            inferred,
            "{context}"
        );
    }

    /// A column's type was inferred from its values, so none of them may fail to fit it. A Parquet
    /// file states its own types.
    fn is_fair_refusal(&self, error: &Error) -> bool {
        let blames_the_file = matches!(
            error.kind(),
            ErrorKind::Data(_) | ErrorKind::Io | ErrorKind::Limit(_)
        );
        let blames_a_type =
            matches!(error.code(), "type" | "missing") && error.column_name().is_some();
        blames_the_file && (!blames_a_type || self.bytes.starts_with(b"PAR"))
    }
}

fn as_csv(scan: &Scan) -> tamis::Result<String> {
    let mut csv = Vec::new();
    scan.write_to(&mut csv, Format::Csv)?;
    Ok(String::from_utf8(csv).unwrap())
}
