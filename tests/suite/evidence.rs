//! The rules for trusting a Parquet file's metadata. Each file here would lose a row if its rule
//! were dropped.

use std::sync::Arc;

use arrow_array::*;
use parquet::{
    basic::{ConvertedType, LogicalType, Repetition},
    data_type::ByteArray,
    file::{
        metadata::*,
        properties::{EnabledStatistics, WriterPropertiesBuilder},
        statistics::Statistics,
    },
    geospatial::{bounding_box::BoundingBox, statistics::GeospatialStatistics},
    schema::types::{PrimitiveTypeBuilder, SchemaDescriptor, Type},
};
use tamis::{Evidence, FloatOrder, Scan};

use crate::{
    Folder,
    oracle::{pruning::write, stream},
    parquet::without_evidence,
};

/// The orders of a column, by their numbers in the format.
const BY_TYPE: u8 = 1;
const TOTAL: u8 = 2;
const UNKNOWN: u8 = 9;

/// A file of one column, `c`, whose footer a test can edit.
struct EditedFile {
    folder: Folder,
    column: Arc<Type>,
    groups: Vec<RowGroupMetaData>,
    order: u8,
}

impl EditedFile {
    fn new(array: impl Array + 'static, properties: WriterPropertiesBuilder) -> Self {
        let folder = Folder::new();
        let batch = RecordBatch::try_from_iter_with_nullable([("c", Arc::new(array) as _, true)]);
        write(&folder.path("a.parquet"), &batch.unwrap(), properties);
        let file = std::fs::File::open(folder.path("a.parquet")).unwrap();
        let old = ParquetMetaDataReader::new()
            .parse_and_finish(&file)
            .unwrap();
        let column = old.file_metadata().schema_descr().column(0).self_type_ptr();
        Self {
            folder,
            column,
            groups: old.row_groups().to_vec(),
            order: BY_TYPE,
        }
    }

    fn of(array: impl Array + 'static, statistics: Statistics) -> Self {
        Self::new(array, without_evidence()).chunk(|chunk| chunk.set_statistics(statistics))
    }

    /// Changes the chunk of the last row group.
    fn chunk(
        mut self,
        change: impl FnOnce(ColumnChunkMetaDataBuilder) -> ColumnChunkMetaDataBuilder,
    ) -> Self {
        let chunk = &mut self.groups.last_mut().unwrap().columns_mut()[0];
        *chunk = change(chunk.clone().into_builder()).build().unwrap();
        self
    }

    fn annotated(
        self,
        annotate: impl FnOnce(PrimitiveTypeBuilder<'_>) -> PrimitiveTypeBuilder<'_>,
    ) -> Self {
        let plain = Type::primitive_type_builder("c", self.column.get_physical_type());
        Self {
            column: Arc::new(
                annotate(plain.with_repetition(Repetition::OPTIONAL))
                    .build()
                    .unwrap(),
            ),
            ..self
        }
    }

    fn scan(&self, condition: &str) -> Scan {
        let root = Type::group_type_builder("root")
            .with_fields(vec![self.column.clone()])
            .build()
            .unwrap();
        let rows = self.groups.iter().map(RowGroupMetaData::num_rows).sum();
        let file = FileMetaData::new(
            1,
            rows,
            None,
            None,
            Arc::new(SchemaDescriptor::new(Arc::new(root))),
            None,
        );
        let mut bytes = std::fs::read(self.folder.path("a.parquet")).unwrap();
        ParquetMetaDataWriter::new(&mut bytes, &ParquetMetaData::new(file, self.groups.clone()))
            .finish()
            .unwrap();
        // The writer picks the order itself. It is the footer's last field: an empty struct in a
        // union.
        let at = bytes.len() - 12;
        assert_eq!(
            [bytes[at] & 15, bytes[at + 1], bytes[at + 2], bytes[at + 3]],
            [12, 0, 0, 0]
        );
        bytes[at] = self.order << 4 | 12;
        Scan::open(self.folder.file("edited.parquet", bytes)).filter(condition.parse().unwrap())
    }

    #[track_caller]
    fn count(&self, condition: &str) -> u64 {
        self.scan(condition).count().unwrap()
    }
}

fn floats(values: &[f64], min: f64, max: f64) -> EditedFile {
    EditedFile::of(
        Float64Array::from(values.to_vec()),
        Statistics::double(Some(min), Some(max), None, Some(0), false),
    )
}

fn bytes_between(min: &[u8], max: &[u8], is_deprecated: bool) -> Statistics {
    Statistics::byte_array(
        Some(min.into()),
        Some(max.into()),
        None,
        Some(0),
        is_deprecated,
    )
}

#[test]
fn the_bounds_of_floats_say_nothing_of_nan_or_of_the_sign_of_zero() {
    let threes = floats(&[3.0, f64::NAN, 3.0], 3.0, 3.0);
    assert_eq!([threes.count("c != 3"), threes.count("c = 3")], [1, 2]);
    assert_eq!(
        floats(&[f64::NAN, 1.0, 7.0], f64::NAN, 1.0).count("c = 7"),
        1
    );
    assert_eq!(floats(&[1.0, 9.0], 9.0, 1.0).count("c < 2"), 1);
    for (zero, condition) in [(-0.0, "c = -0.0"), (0.0, "c = 0.0")] {
        let file = floats(&[zero], -zero, -zero);
        assert_eq!(
            file.scan(condition)
                .float_order(FloatOrder::Total)
                .count()
                .unwrap(),
            1,
            "{condition}"
        );
    }
}

#[test]
fn gaps_that_are_not_counted_may_be_there() {
    let file = EditedFile::of(
        Int64Array::from(vec![Some(5), None]),
        Statistics::int64(Some(5), Some(5), None, None, false),
    );
    assert_eq!([file.count("c = 5"), file.count("c is missing")], [1, 1]);
}

#[test]
fn a_column_without_bounds_may_hold_the_ends_of_its_type() {
    let ints = EditedFile::new(
        Int64Array::from(vec![i64::MIN, i64::MAX]),
        without_evidence(),
    );
    assert_eq!(
        [i64::MIN, i64::MAX].map(|end| ints.count(&format!("c = {end}"))),
        [1, 1]
    );
    let unsigned = EditedFile::new(UInt64Array::from(vec![0, u64::MAX]), without_evidence());
    assert_eq!(
        [0, u64::MAX].map(|end| unsigned.count(&format!("c = {end}"))),
        [1, 1]
    );
    let floats = EditedFile::new(
        Float64Array::from(vec![f64::NEG_INFINITY, f64::INFINITY]),
        without_evidence(),
    );
    assert_eq!(
        ["c < -1.7e308", "c > 1.7e308"].map(|condition| floats.count(condition)),
        [1, 1]
    );
}

#[test]
fn no_evidence_speaks_for_a_column_that_a_step_changes() {
    let every_kind = without_evidence()
        .set_statistics_enabled(EnabledStatistics::Page)
        .set_dictionary_enabled(true)
        .set_column_bloom_filter_max_ndv("c".into(), 64);
    let file = EditedFile::new(Int64Array::from(vec![Some(1), None, Some(2)]), every_kind);
    for (condition, rows) in [("c = 9", 1), ("c < 5", 2), ("c is missing", 0)] {
        assert_eq!(
            file.scan(condition).fill_missing("c", 9).count().unwrap(),
            rows,
            "{condition}"
        );
    }
}

#[test]
fn bounds_are_used_only_in_an_order_that_is_known_to_be_ours() {
    let one_to_two =
        |is_deprecated| Statistics::int64(Some(1), Some(2), None, Some(0), is_deprecated);
    assert_eq!(
        EditedFile::of(UInt64Array::from(vec![1, 2, u64::MAX]), one_to_two(true)).count("c > 2"),
        1
    );
    assert_eq!(
        EditedFile::of(
            StringArray::from(vec!["é", "a"]),
            bytes_between(b"a", b"z", true)
        )
        .count("c = 'é'"),
        1
    );
    // Bounds that are believed, though false, lose the row.
    for (order, of_ints, of_floats) in [(BY_TYPE, 0, 0), (TOTAL, 1, 0), (UNKNOWN, 1, 1)] {
        let ints = EditedFile {
            order,
            ..EditedFile::of(Int64Array::from(vec![7]), one_to_two(false))
        };
        let floats = EditedFile {
            order,
            ..floats(&[7.0], 1.0, 2.0)
        };
        assert_eq!(
            [ints.count("c = 7"), floats.count("c = 7")],
            [of_ints, of_floats],
            "order {order}"
        );
    }
    let binary = || {
        EditedFile::of(
            BinaryArray::from(vec![&b"\xff"[..]]),
            bytes_between(b"a", b"z", false),
        )
    };
    let files = [
        binary(),
        binary().annotated(|column| column.with_logical_type(Some(LogicalType::geometry(None)))),
        binary().annotated(|column| {
            column
                .with_converted_type(ConvertedType::DECIMAL)
                .with_precision(40)
                .with_scale(0)
        }),
    ];
    assert_eq!(files.map(|file| file.count("c = x'ff'")), [0, 1, 1]);
    let zeros = || Some(ByteArray::from(vec![0; 12]).into());
    let intervals = EditedFile::of(
        FixedSizeBinaryArray::try_from_iter(
            [[1u32, 2, 3].map(u32::to_le_bytes).concat()].into_iter(),
        )
        .unwrap(),
        Statistics::fixed_len_byte_array(zeros(), zeros(), None, Some(0), false),
    );
    let intervals = intervals.annotated(|column| {
        column
            .with_length(12)
            .with_converted_type(ConvertedType::INTERVAL)
    });
    assert_eq!(intervals.count("c = INTERVAL(1, 2, 3)"), 1);
}

#[test]
fn boxes_that_touch_intersect_and_either_may_wrap() {
    let plain = [
        (-5, 10, 20, 1),
        (-5, 9, 20, 0),
        (20, 25, 20, 1),
        (21, 25, 20, 0),
        (21, 10, 20, 1),
        (21, 9, 20, 0),
    ];
    let by_height = [
        (12, 13, 30, 1),
        (12, 13, 31, 0),
        (12, 13, 5, 1),
        (12, 13, 4, 0),
    ];
    let wrapping = [
        (0, 10, 20, 0),
        (170, 171, 20, 1),
        (-175, -170, 20, 1),
        (-169, 169, 20, 0),
        (100, -100, 20, 1),
    ];
    for (west, east, cases) in [
        (10.0, 20.0, &plain[..]),
        (10.0, 20.0, &by_height),
        (170.0, -170.0, &wrapping),
    ] {
        let recorded = Box::new(GeospatialStatistics::new(
            Some(BoundingBox::new(west, east, 10.0, 30.0)),
            None,
        ));
        let file = EditedFile::new(BinaryArray::from(vec![&b"a"[..]]), without_evidence());
        let file = file.chunk(|chunk| chunk.set_geo_statistics(recorded));
        for (xmin, xmax, ymin, rows) in cases {
            let condition = format!("intersects(c, {xmin}, {ymin}, {xmax}, {})", ymin + 5);
            assert_eq!(
                file.count(&condition),
                *rows,
                "{condition} from {west} to {east}"
            );
        }
    }
}

#[test]
fn a_page_index_that_does_not_fit_its_row_group_is_not_used() {
    let properties = without_evidence().set_statistics_enabled(EnabledStatistics::Page);
    let file = EditedFile::new(Int64Array::from_iter_values(0..12_500), properties);
    let first = file.groups[0].column(0).clone();
    let file = file.chunk(|chunk| {
        chunk
            .set_offset_index_offset(first.offset_index_offset())
            .set_offset_index_length(first.offset_index_length())
    });
    let receipt = file.scan("c >= 12400").run().unwrap();
    assert_eq!(receipt.rows(), 100);
    assert_eq!(receipt.rows_skipped_by(Evidence::PageIndex), 0);
}

#[test]
fn evidence_that_is_too_large_for_the_budget_is_passed_over() {
    let pages = without_evidence().set_statistics_enabled(EnabledStatistics::Page);
    let blooms = without_evidence()
        .set_column_bloom_filter_max_ndv("c".into(), 10_000)
        .set_column_bloom_filter_fpp("c".into(), 1e-15);
    for properties in [
        pages
            .set_data_page_row_count_limit(1)
            .set_write_batch_size(1),
        blooms,
    ] {
        let file = EditedFile::new(Int64Array::from_iter_values(0..10_000), properties);
        assert!(
            file.groups[0]
                .column(0)
                .bloom_filter_length()
                .is_none_or(|len| len > 512 << 10)
        );
        assert_eq!(
            file.scan("c = 77").memory_bytes(512 << 10).count().unwrap(),
            1
        );
    }
}

#[test]
fn a_bloom_filter_is_asked_for_the_bytes_that_were_stored() {
    let numbers = [
        "Int8",
        "Int32",
        "Int64",
        "Float16",
        "Float32",
        "Float64",
        "Decimal(5,2)",
        "Decimal(15,2)",
        "Decimal(30,2)",
    ];
    let others = [
        ("UInt32", "4294967295", "4294967295", "1"),
        (
            "UInt64",
            "18446744073709551615",
            "18446744073709551615",
            "1",
        ),
        ("Float32", "-0.0", "0", "1"),
        ("Float64", "0.0", "-0.0", "1"),
        (
            "Date",
            "1969-01-01",
            "DATE '1969-01-01'",
            "DATE '1969-01-02'",
        ),
        ("String", "é", "'é'", "'e'"),
    ];
    for (data_type, text, held, absent) in numbers
        .map(|number| (number, "-3", "-3", "3"))
        .into_iter()
        .chain(others)
    {
        let scan = Scan::csv(
            stream(format!("c\n{text}\n")),
            format!("c: {data_type}").parse().unwrap(),
        );
        let array = scan
            .to_arrow()
            .unwrap()
            .next()
            .unwrap()
            .unwrap()
            .column(0)
            .clone();
        let file = EditedFile::new(
            array,
            without_evidence().set_column_bloom_filter_max_ndv("c".into(), 64),
        );
        let run = |literal: &str| file.scan(&format!("c = {literal}")).run().unwrap();
        assert_eq!(
            [
                run(held).rows(),
                run(absent).rows_skipped_by(Evidence::BloomFilter)
            ],
            [1, 1],
            "{data_type}"
        );
    }
}
