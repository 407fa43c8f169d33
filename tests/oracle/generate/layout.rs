//! The ways to lay out a Parquet file: tiny row groups and pages, with each kind of statistics
//! present, absent or truncated.

use arbitrary::Arbitrary;
use parquet::{
    basic::{Compression, Encoding},
    file::properties::{
        EnabledStatistics, WriterProperties, WriterPropertiesBuilder, WriterVersion,
    },
    schema::types::ColumnPath,
};
use proptest::{
    array::uniform,
    bool::weighted,
    prelude::{Strategy, any},
    prop_compose,
    sample::select,
};
use tamis::{DataType, Field, Schema};

use super::table::WIDTH;

const ROW_GROUP_ROWS: &[usize] = &[1000, 50, 7, 2];
const PAGE_ROWS: &[usize] = &[1000, 70, 10, 3, 1];
const VERSIONS: &[WriterVersion] = &[WriterVersion::PARQUET_1_0, WriterVersion::PARQUET_2_0];
const CODECS: &[Compression] = &[
    Compression::UNCOMPRESSED,
    Compression::SNAPPY,
    Compression::LZ4_RAW,
];
/// The small limit makes the writer give up its dictionary in the middle of a column.
const DICTIONARY_BYTES: &[usize] = &[1 << 20, 20];
const TRUNCATIONS: &[Option<usize>] = &[None, Some(3), Some(1)];
const STATISTICS: &[EnabledStatistics] = &[
    EnabledStatistics::None,
    EnabledStatistics::Chunk,
    EnabledStatistics::Page,
    EnabledStatistics::Page,
];
/// Keeps the Bloom filters small.
const BLOOM_FILTER_VALUES: u64 = 64;

/// The settings of a Parquet writer.
#[derive(Clone, Debug)]
pub struct ParquetLayout {
    row_group_rows: usize,
    page_rows: usize,
    version: WriterVersion,
    codec: Compression,
    dictionary_bytes: usize,
    statistics_bytes: Option<usize>,
    page_index_bytes: Option<usize>,
    columns: [ColumnLayout; WIDTH],
}

#[derive(Arbitrary, Clone, Debug)]
struct ColumnLayout {
    #[arbitrary(with = |input: &mut arbitrary::Unstructured| input.choose(STATISTICS).copied())]
    statistics: EnabledStatistics,
    dictionary: bool,
    bloom_filter: bool,
    rare_encoding: bool,
}

prop_compose! {
    fn parquet_layout()(
        row_group_rows in select(ROW_GROUP_ROWS),
        page_rows in select(PAGE_ROWS),
        version in select(VERSIONS),
        codec in select(CODECS),
        dictionary_bytes in select(DICTIONARY_BYTES),
        statistics_bytes in select(TRUNCATIONS),
        page_index_bytes in select(TRUNCATIONS),
        columns in uniform(ColumnLayout::strategy()),
    ) -> ParquetLayout {
        ParquetLayout {
            row_group_rows,
            page_rows,
            version,
            codec,
            dictionary_bytes,
            statistics_bytes,
            page_index_bytes,
            columns,
        }
    }
}

impl ParquetLayout {
    /// Any layout. It shrinks towards one plain page without statistics.
    pub fn strategy() -> impl Strategy<Value = Self> {
        parquet_layout()
    }

    /// The writer's properties for a table with this schema.
    pub fn properties(&self, schema: &Schema) -> WriterPropertiesBuilder {
        let mut properties = WriterProperties::builder()
            .set_max_row_group_row_count(Some(self.row_group_rows))
            .set_data_page_row_count_limit(self.page_rows)
            .set_write_batch_size(self.page_rows)
            .set_writer_version(self.version)
            .set_compression(self.codec)
            .set_dictionary_page_size_limit(self.dictionary_bytes)
            .set_statistics_truncate_length(self.statistics_bytes)
            .set_column_index_truncate_length(self.page_index_bytes);
        for (column, field) in self.columns.iter().zip(schema.fields()) {
            properties = column.apply(properties, field);
        }
        properties
    }
}

impl Arbitrary<'_> for ParquetLayout {
    fn arbitrary(input: &mut arbitrary::Unstructured<'_>) -> arbitrary::Result<Self> {
        Ok(Self {
            row_group_rows: *input.choose(ROW_GROUP_ROWS)?,
            page_rows: *input.choose(PAGE_ROWS)?,
            version: *input.choose(VERSIONS)?,
            codec: *input.choose(CODECS)?,
            dictionary_bytes: *input.choose(DICTIONARY_BYTES)?,
            statistics_bytes: *input.choose(TRUNCATIONS)?,
            page_index_bytes: *input.choose(TRUNCATIONS)?,
            columns: input.arbitrary()?,
        })
    }
}

impl ColumnLayout {
    fn strategy() -> impl Strategy<Value = Self> {
        (
            select(STATISTICS),
            any::<bool>(),
            any::<bool>(),
            weighted(1.0 / 3.0),
        )
            .prop_map(
                |(statistics, dictionary, bloom_filter, rare_encoding)| Self {
                    statistics,
                    dictionary,
                    bloom_filter,
                    rare_encoding,
                },
            )
    }

    fn apply(&self, properties: WriterPropertiesBuilder, field: &Field) -> WriterPropertiesBuilder {
        let path = ColumnPath::from(field.name());
        let mut properties = properties
            .set_column_statistics_enabled(path.clone(), self.statistics)
            .set_column_dictionary_enabled(path.clone(), self.dictionary);
        if self.bloom_filter {
            properties =
                properties.set_column_bloom_filter_max_ndv(path.clone(), BLOOM_FILTER_VALUES);
        }
        if !self.rare_encoding {
            return properties;
        }
        match field.data_type() {
            DataType::Float32 | DataType::Float64 | DataType::Int32 => {
                properties.set_column_encoding(path, Encoding::BYTE_STREAM_SPLIT)
            }
            DataType::String => {
                properties.set_column_encoding(path, Encoding::DELTA_LENGTH_BYTE_ARRAY)
            }
            _ => properties,
        }
    }
}
