//! Any bytes, read as Parquet, give a result or an ordinary error.

use tamis::{ErrorKind, Format, Scan, col};

use super::stream;

/// Small, so that a size that a file merely claims is refused quickly.
const MEMORY_BYTES: usize = 8 << 20;

/// A footer of a few bytes may claim more rows than a run could ever count.
const MAX_ROWS: u64 = 100_000;

/// Reads every column of a file, and then tests some of them, which consults the metadata.
pub fn check(bytes: &[u8]) {
    let open = || {
        Scan::parquet(stream(bytes.to_vec()))
            .memory_bytes(MEMORY_BYTES)
            .max_rows(MAX_ROWS)
    };
    let Ok(schema) = open().schema() else {
        return;
    };
    if let Err(error) = open().write_to(std::io::sink(), Format::Jsonl) {
        assert!(
            matches!(error.kind(), ErrorKind::Data(_) | ErrorKind::Limit(_)),
            "{error}"
        );
    }
    for field in schema.fields().iter().take(4) {
        let column = || col(field.name());
        // A literal of the wrong type is refused, which is as good as any other error.
        for condition in [column().is_present(), column().eq(1), column().eq("a")] {
            let _ = open().filter(condition).count();
        }
    }
}
