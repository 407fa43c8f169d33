//! What is sniffed passes its own check, and inferring it gives the same rows as declaring it. No
//! guess skips a record that fits, every line is accounted for, and a saved table comes back whole.

use arbitrary::{Arbitrary, Unstructured};
use tamis::{
    DataType, Dialect, Error, ErrorKind, Format, Receipt, Scan, SkipReason, Sniffed, WriteOptions,
};
use tempfile::NamedTempFile;

use super::generate::{SavedTable, remaining_bytes};

/// How much of the end of a file is shown when a check fails.
const SHOWN_BYTES: usize = 2000;

/// What the fuzzer makes of its bytes.
#[derive(Clone, Debug)]
pub enum SnifferInput {
    /// Any file.
    Noise(SnifferCase),
    /// A table that must come back.
    Table(SavedTable),
}

/// The first byte chooses the kind and the threads. For noise, the rest is the file, unchanged.
impl Arbitrary<'_> for SnifferInput {
    fn arbitrary(input: &mut Unstructured<'_>) -> arbitrary::Result<Self> {
        let choice: u8 = input.arbitrary()?;
        if choice & 0b110 == 0b110 {
            return Ok(Self::Table(input.arbitrary()?));
        }
        Ok(Self::Noise(SnifferCase {
            two_threads: choice & 1 == 1,
            is_noise: true,
            bytes: remaining_bytes(input)?,
        }))
    }
}

impl SnifferInput {
    /// Panics if a rule is broken.
    pub fn check(&self) {
        match self {
            Self::Noise(case) => case.check(),
            Self::Table(table) => drop(comes_back(table)),
        }
    }
}

/// Returns whether a saved table is read, and panics if it is read as any other table. Totals must
/// be refused until they are skipped.
pub fn comes_back(table: &SavedTable) -> bool {
    let text = table.text();
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, &text).unwrap();
    let mut scan = Scan::open(file.path()).threads(1);
    if table.has_totals {
        assert!(scan.count().is_err(), "totals were counted in\n{text}");
        scan = scan.dialect(Dialect::new().skip_totals(true));
    }
    let mut csv = Vec::new();
    match scan.write_to(&mut csv, WriteOptions::new(Format::Csv).missing("")) {
        Ok(_) => assert_eq!(String::from_utf8_lossy(&csv), table.strict_csv(), "{text}"),
        Err(error) => {
            assert!(
                matches!(error.kind(), ErrorKind::Data(_)),
                "{error:?} for\n{text}"
            );
            assert!(error.help().is_some(), "{error:?} for\n{text}");
            return false;
        }
    }
    true
}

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
        let receipt = scan.write_csv(output.path()).expect(&context);
        self.check_lines(&receipt, &sniffed, &context);
        assert_eq!(
            std::fs::read_to_string(output.path()).unwrap(),
            inferred,
            "{context}"
        );
    }

    /// Checks the account of the lines, in a file whose records are its lines.
    fn check_lines(&self, receipt: &Receipt, sniffed: &Sniffed, context: &str) {
        let is_plain =
            |byte: &u8| matches!(byte, b'\n' | b'\t' | b' '..=b'~') && !b"\"'".contains(byte);
        let text = String::from_utf8_lossy(&self.bytes);
        if !self.bytes.iter().all(is_plain) || !text.ends_with('\n') || text.starts_with("PAR") {
            return;
        }
        let flags = sniffed.dialect().to_string();
        let skipped = receipt.sources().next().unwrap().skipped_lines();
        let header = u64::from(!flags.contains("--no-header"));
        let accounted = header + receipt.rows() + skipped.iter().map(|own| own.lines).sum::<u64>();
        assert_eq!(
            accounted,
            text.lines().count() as u64,
            "{skipped:?} in {context}"
        );

        let fields = sniffed.schema().fields();
        let has_only_integers = fields
            .iter()
            .all(|field| field.data_type() == DataType::Int64);
        let has_commas = !flags.contains("delimiter") && !flags.contains("--whitespace");
        if !has_only_integers || !has_commas {
            return;
        }
        let above = skipped
            .iter()
            .find(|own| own.reason == SkipReason::AboveTable);
        for line in text.lines().take(above.map_or(0, |own| own.lines as usize)) {
            let fits = line.split(',').count() == fields.len()
                && line.split(',').all(|field| field.parse::<u32>().is_ok());
            assert!(!fits, "{line} was skipped in {context}");
        }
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
