//! The programs that are known to have written wrong statistics.
//!
//! A footer names its writer, as in `parquet-mr version 1.8.1 (build 4aba4da)`. **A known writer
//! whose version cannot be read counts as its oldest**, since trusting too little only costs time.

use parquet::basic::Type as ParquetType;
use tamis_core::types::DataType;

use super::leaf::LeafType;

/// How much of the statistics of a column can be used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trust {
    /// The bounds and the counts.
    All,
    /// Only the counts of missing values and of NaN.
    Counts,
    /// None of them.
    Nothing,
}

/// The writer of a file, with its major and minor version.
#[derive(Clone, Copy)]
pub enum Writer {
    /// parquet-mr, which Spark and Hive use.
    Java([u32; 2]),
    /// The C++ library before Arrow 4, when it had version numbers of its own.
    EarlyCpp([u32; 2]),
    /// The C++ library of Arrow, which PyArrow and R use.
    ArrowCpp([u32; 2]),
    /// The `parquet` crate.
    ArrowRust([u32; 2]),
    /// The `arrow2` crate, which early versions of Polars used. It gives no version.
    Arrow2,
    /// Any other.
    Other,
}

impl Writer {
    /// The writer that the footer's field `created_by` names.
    pub fn parse(created_by: &str) -> Self {
        let mut words = created_by.split_whitespace();
        let name = words.next().unwrap_or_default();
        let mut numbers = words.nth(1).unwrap_or_default().split(['.', '-']);
        let version = [numbers.next(), numbers.next()]
            .map(|number| number.and_then(|text| text.parse().ok()).unwrap_or(0));
        match name {
            "parquet-mr" => Self::Java(version),
            "parquet-cpp" => Self::EarlyCpp(version),
            "parquet-cpp-arrow" => Self::ArrowCpp(version),
            "parquet-rs" => Self::ArrowRust(version),
            "Arrow2" => Self::Arrow2,
            _ => Self::Other,
        }
    }

    /// Whether it cuts a column chunk into pages of about a megabyte, and not into one.
    pub fn writes_small_pages(self) -> bool {
        !matches!(self, Self::Arrow2 | Self::Other)
    }

    /// How far this writer's statistics of a leaf can be used.
    pub fn trust(self, leaf: &LeafType) -> Trust {
        let is_byte_array = leaf.parquet_type == ParquetType::BYTE_ARRAY;
        let is_bytes = is_byte_array || leaf.parquet_type == ParquetType::FIXED_LEN_BYTE_ARRAY;
        let is_decimal_in_bytes = is_bytes && matches!(leaf.data_type, DataType::Decimal(..));
        let is_unsigned = !is_bytes && !leaf.sorts_as_signed();
        match self {
            // For an Arrow dictionary array, these took the null count or the bounds from the wrong
            // values (ARROW-12513, and Arrow's issues 15042 and 34106).
            Self::EarlyCpp(_) | Self::Arrow2 if is_byte_array => Trust::Nothing,
            Self::ArrowCpp(version) if version < [12, 0] && is_byte_array => Trust::Nothing,
            // These compared the bytes of a decimal wrongly (PARQUET-1655).
            Self::EarlyCpp(_) if is_decimal_in_bytes => Trust::Counts,
            Self::ArrowCpp(version) if version < [4, 0] && is_decimal_in_bytes => Trust::Counts,
            // These compared every type as signed (PARQUET-686). Before version 1.8, Java also
            // overwrote the bounds of byte arrays (PARQUET-251).
            Self::EarlyCpp(version) if version < [1, 3] && !leaf.sorts_as_signed() => Trust::Counts,
            Self::Java(version) if version < [1, 10] && !leaf.sorts_as_signed() => Trust::Counts,
            // Early versions ignored the logical type when they compared values.
            Self::ArrowRust(version)
                if version < [20, 0] && (is_unsigned || is_decimal_in_bytes) =>
            {
                Trust::Counts
            }
            _ => Trust::All,
        }
    }
}
