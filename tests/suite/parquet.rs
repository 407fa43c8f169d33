//! Parquet, and skipping.

use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, RecordBatch, StringArray};
use parquet::{
    arrow::ArrowWriter,
    basic::{Compression, Encoding},
    file::properties::{EnabledStatistics, WriterProperties, WriterPropertiesBuilder},
};
use proptest::{
    array::uniform, bool::weighted, collection::vec, option, prelude::Strategy, sample::select,
};
use tamis::{Contract, DataType, Dialect, ErrorKind, Evidence, Scan, col};

use crate::{
    Folder, csv_of,
    oracle::{
        generate::{Index, ParquetLayout, TableSpec, Tuning},
        pruning::{PruningCase, write},
        stream,
    },
    property, readings,
};

#[test]
fn skipping_no_skipping_and_the_reference_evaluator_agree() {
    property(300, PruningCase::strategy(), |case| case.check());
}

/// Four row groups of ten pages. `sorted` rises; `scattered` and `word` span the same range in
/// every page.
fn evidence_batch() -> RecordBatch {
    let numbers = |number: fn(i64) -> i64| {
        Arc::new(Int64Array::from_iter_values((0..40_000).map(number))) as ArrayRef
    };
    let words = StringArray::from_iter_values((0..40_000u64).map(|row| {
        if row == 25_000 {
            "m".into()
        } else {
            format!("{}{}", ["a", "z"][row as usize % 2], row * row % 97)
        }
    }));
    RecordBatch::try_from_iter([
        ("sorted", numbers(|row| row)),
        ("scattered", numbers(|row| row * 7919 % 40_000)),
        ("word", Arc::new(words) as _),
    ])
    .unwrap()
}

pub fn without_evidence() -> WriterPropertiesBuilder {
    let properties = WriterProperties::builder()
        .set_max_row_group_row_count(Some(10_000))
        .set_data_page_row_count_limit(1000)
        .set_write_batch_size(1000);
    properties
        .set_statistics_enabled(EnabledStatistics::None)
        .set_dictionary_enabled(false)
}

#[test]
fn each_kind_of_evidence_alone_saves_reading() {
    let folder = Folder::new();
    let cases = [
        (
            Evidence::Statistics,
            without_evidence().set_statistics_enabled(EnabledStatistics::Chunk),
            "not (sorted != 25000)",
            30_000,
        ),
        (
            Evidence::PageIndex,
            without_evidence()
                .set_statistics_enabled(EnabledStatistics::Page)
                .set_max_row_group_row_count(None),
            "sorted between 25000 and 25000.5",
            39_000,
        ),
        (
            Evidence::Dictionary,
            without_evidence().set_dictionary_enabled(true),
            "word matches '^m'",
            30_000,
        ),
        (
            Evidence::Dictionary,
            without_evidence().set_dictionary_enabled(true),
            "upper(word) = 'M'",
            30_000,
        ),
        (
            Evidence::BloomFilter,
            without_evidence()
                .set_bloom_filter_max_ndv(10_000)
                .set_bloom_filter_fpp(0.01),
            "scattered in (5, -1) or word = 'absent'",
            30_000,
        ),
    ];
    for (evidence, properties, condition, rows) in cases {
        write(&folder.path("a.parquet"), &evidence_batch(), properties);
        let scan = Scan::open(folder.path("a.parquet")).filter(condition.parse().unwrap());
        let skipped = scan.run().unwrap();
        let whole = scan.skipping(false).run().unwrap();
        assert_eq!(skipped.rows(), 1, "{evidence:?}");
        assert_eq!(whole.rows(), 1, "{evidence:?}");
        assert_eq!(skipped.rows_skipped_by(evidence), rows, "{evidence:?}");
        assert_eq!(whole.rows_skipped_by(evidence), 0, "{evidence:?}");
        assert!(
            skipped.bytes_read() * 2 < whole.bytes_read(),
            "{evidence:?}: {} of {}",
            skipped.bytes_read(),
            whole.bytes_read()
        );
        assert_eq!(
            (skipped.row_groups_skipped(), skipped.pages_skipped()),
            if evidence == Evidence::PageIndex {
                (0, 39)
            } else {
                (3, 0)
            }
        );
    }
}

#[test]
fn what_is_proved_true_is_counted_unread_and_output_is_read_only_where_rows_survive() {
    let folder = Folder::new();
    write(
        &folder.path("a.parquet"),
        &evidence_batch(),
        without_evidence().set_statistics_enabled(EnabledStatistics::Page),
    );
    let scan = |text: &str| Scan::open(folder.path("a.parquet")).filter(text.parse().unwrap());
    let counted = scan("sorted >= 12000 and word is present and (word >= 'a' or scattered = 5)")
        .run()
        .unwrap();
    assert_eq!(counted.rows(), 28_000);
    assert_eq!(counted.pages_read(), 0);
    let [tested, written] = [
        scan("scattered = 5").run().unwrap(),
        scan("scattered = 5").collect().unwrap().receipt(),
    ]
    .map(|receipt| receipt.pages_read());
    assert!(written - tested <= 10, "{written} against {tested}");
}

/// 3000 integers, with from one to thousands of distinct values, and from none to most missing.
fn integers_of_any_density() -> impl Strategy<Value = Vec<Option<i64>>> {
    let distinct = select(&[1, 5, 32, 33, 700, 5000]);
    let percent_missing = select(&[0, 3, 50, 97]);
    let cells = vec((0..100, Index::strategy()), 3000);
    (distinct, percent_missing, cells).prop_map(|(distinct, percent_missing, cells)| {
        cells
            .into_iter()
            .map(|(percent, value)| {
                (percent >= percent_missing).then_some(value.below(distinct) as i64)
            })
            .collect()
    })
}

#[test]
fn dictionaries_and_missing_values_of_any_density_give_the_right_rows() {
    let folder = Folder::new();
    let limits = uniform(select(&[1i64, 3, 20, 600, 5000]));
    let cases = (
        limits,
        weighted(0.75),
        Tuning::strategy(),
        integers_of_any_density(),
        integers_of_any_density(),
    );
    property(40, cases, |([x, y], dictionary, tuning, a, b)| {
        let arrays = [("a", &a), ("b", &b)]
            .map(|(name, values)| (name, Arc::new(Int64Array::from(values.clone())) as _));
        let batch = RecordBatch::try_from_iter(arrays).unwrap();
        write(
            &folder.path("a.parquet"),
            &batch,
            without_evidence().set_dictionary_enabled(dictionary),
        );

        let mut wanted = "a,b\n".to_string();
        for row in a.into_iter().zip(b) {
            if let (Some(a), Some(b)) = row
                && a < x
                && b < y
            {
                wanted += &format!("{a},{b}\n");
            }
        }
        let scan = Scan::open(folder.path("a.parquet")).filter(col("a").lt(x) & col("b").lt(y));
        assert_eq!(csv_of(&tuning.apply(scan)), wanted);
    });
}

#[test]
fn a_large_row_group_is_shared_among_threads_and_counted_once() {
    let folder = Folder::new();
    let path = folder.path("a.parquet");
    let numbers: ArrayRef = Arc::new(Int64Array::from_iter_values(0..5000));
    let batch = RecordBatch::try_from_iter([("n", numbers)]).unwrap();
    let layout = WriterProperties::builder().set_data_page_row_count_limit(100);
    write(&path, &batch, layout.set_write_batch_size(100));
    let scan = Scan::parquet(&path)
        .tuned(tamis_core::simd::Level::best(), None)
        .threads(3);
    let scan = scan.filter("n between 1234 and 4321".parse().unwrap());
    let whole = scan.collect().unwrap();
    let in_parts = scan.batch_rows(7).collect().unwrap();
    assert_eq!(
        crate::oracle::source_rows(&in_parts),
        Vec::from_iter(1234..=4321)
    );
    let [whole, in_parts] = [whole, in_parts].map(|table| table.receipt());
    assert_eq!([whole.threads(), in_parts.threads()], [1, 3]);
    assert_eq!(in_parts.scanned_rows(), 5000);
    assert_eq!(
        in_parts.rows_skipped_by(Evidence::PageIndex),
        whole.rows_skipped_by(Evidence::PageIndex)
    );
}

#[test]
fn a_wide_row_group_of_whole_chunks_is_shared_among_threads_and_sorted() {
    const ROWS: i64 = 2000;
    let folder = Folder::new();
    let path = folder.path("a.parquet");
    // The first column has more values than a code of one byte tells apart.
    let value = |row: i64, column: i64| match column {
        0 => Some(row * 7 % 300),
        _ => (row % 200 != column).then_some((row / 50 + column) % 3),
    };
    let columns = (0..300).map(|column| {
        let values = Int64Array::from_iter((0..ROWS).map(|row| value(row, column)));
        (format!("c{column}"), Arc::new(values) as ArrayRef)
    });
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    write(
        &path,
        &batch,
        WriterProperties::builder().set_created_by("DuckDB".into()),
    );
    let csv_of_rows = |rows: &[i64]| {
        let mut csv = Vec::from_iter((0..300).map(|column| format!("c{column}"))).join(",");
        for &row in rows {
            let text = |column| value(row, column).map_or(String::new(), |own| own.to_string());
            csv += &format!("\n{}", Vec::from_iter((0..300).map(text)).join(","));
        }
        csv + "\n"
    };
    let scan = Scan::parquet(&path)
        .tuned(tamis_core::simd::Level::best(), None)
        .threads(3)
        .batch_rows(32);
    let mut rows = Vec::from_iter(0..ROWS);
    assert_eq!(scan.collect().unwrap().receipt().threads(), 3);
    assert_eq!(csv_of(&scan), csv_of_rows(&rows));
    rows.sort_by_key(|&row| value(row, 0));
    assert_eq!(csv_of(&scan.sort([col("c0")])), csv_of_rows(&rows));
}

#[test]
fn a_check_of_a_unique_key_takes_no_more_threads_than_all_its_pages_allow() {
    const ROWS: usize = 150_000;
    let folder = Folder::new();
    let path = folder.path("a.parquet");
    let columns = (0..12).map(|column| {
        let ids = (0..ROWS).map(|row| format!("{column}-{:07}", row % (ROWS - 1)));
        (
            format!("c{column}"),
            Arc::new(StringArray::from_iter_values(ids)) as ArrayRef,
        )
    });
    let layout = WriterProperties::builder()
        .set_dictionary_enabled(false)
        .set_max_row_group_row_count(Some(ROWS / 3))
        .set_data_page_row_count_limit(ROWS);
    write(&path, &RecordBatch::try_from_iter(columns).unwrap(), layout);
    let scan = Scan::parquet(&path).contract(Contract::new().unique(["c0", "c1"]));
    for mebibytes in [18, 24, 28] {
        let check = scan
            .clone()
            .threads(2)
            .memory_bytes(mebibytes << 20)
            .check(1);
        assert_eq!(check.unwrap().failed_rows(), 1, "{mebibytes} MiB");
    }
}

#[test]
fn every_codec_and_encoding_reads_the_same() {
    let folder = Folder::new();
    let batch = evidence_batch().slice(24_000, 3000);
    let wanted = csv_of(&crate::oracle::pruning::scan_of(&batch));
    let codecs = [
        Compression::GZIP(Default::default()),
        Compression::BROTLI(Default::default()),
        Compression::ZSTD(Default::default()),
        Compression::LZ4,
    ];
    for codec in codecs {
        let properties = without_evidence()
            .set_compression(codec)
            .set_column_encoding("scattered".into(), Encoding::DELTA_BINARY_PACKED);
        write(
            &folder.path("a.parquet"),
            &batch,
            properties.set_column_encoding("word".into(), Encoding::DELTA_BYTE_ARRAY),
        );
        assert_eq!(csv_of(&Scan::open(folder.path("a.parquet"))), wanted);
        assert_eq!(
            csv_of(&Scan::open(stream(
                std::fs::read(folder.path("a.parquet")).unwrap()
            ))),
            wanted
        );
    }
}

#[test]
fn large_pages_of_snappy_are_read_in_pieces_and_damage_in_any_is_no_panic() {
    let noise = |row: i64| {
        row.wrapping_mul(0x2545_f491_4f6c_dd1d)
            .rotate_left(row as u32)
    };
    // Long literals, short elements, and stretches of each.
    let kinds: [&dyn Fn(i64) -> i64; 3] = [&noise, &|row| row * 1000, &|row| {
        if row / 3000 % 2 == 0 { noise(row) } else { row }
    }];
    let folder = Folder::new();
    let path = folder.path("a.parquet");
    for (number, has_dictionary) in kinds
        .into_iter()
        .flat_map(|own| [(own, false), (own, true)])
    {
        let column: ArrayRef = Arc::new(Int64Array::from_iter_values((0..40_000).map(number)));
        let batch = RecordBatch::try_from_iter([("n", column)]).unwrap();
        let properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_dictionary_enabled(has_dictionary)
            .set_data_page_row_count_limit(usize::MAX);
        write(&path, &batch, properties);
        let lines = (0..40_000).map(|row| format!("{}\n", number(row)));
        assert_eq!(
            csv_of(&Scan::open(&path)),
            format!("n\n{}", String::from_iter(lines))
        );

        let whole = std::fs::read(&path).unwrap();
        for place in (20..whole.len() / 2).step_by(9973) {
            let mut damaged = whole.clone();
            damaged[place..place + 5].copy_from_slice(&[0xfc, 0xff, 0xff, 0xff, 0x7f]);
            match Scan::open(folder.file("damaged.parquet", damaged)).collect() {
                Ok(table) => assert_eq!(table.receipt().rows(), 40_000),
                Err(error) => assert_eq!(error.code(), "damaged", "{error}"),
            }
        }
    }
}

#[test]
fn folders_become_columns_and_prune_whole_files() {
    let folder = Folder::new();
    let add = |name: &str, csv: &str| {
        Scan::open(stream(csv))
            .write_parquet(folder.file(name, ""))
            .unwrap()
    };
    add("t/year=2024/city=S%C3%A3o Paulo/a.parquet", "n,x\n1,0.5\n");
    add(
        "t/year=2023/city=__HIVE_DEFAULT_PARTITION__/a.parquet",
        "x,n\n1.5,2\n",
    );
    folder.file("t/_SUCCESS", "");
    let scan = Scan::open(folder.path("t"));
    assert_eq!(
        csv_of(&scan),
        "x,n,year,city\n1.5,2,2023,\n0.5,1,2024,São Paulo\n"
    );
    for (condition, rows) in [
        ("year > 2023", 1),
        ("city like '%Paulo'", 1),
        ("city is missing", 1),
        ("city != 'Lima' and year = 2023", 0),
    ] {
        let receipt = scan
            .clone()
            .filter(condition.parse().unwrap())
            .select(["year"])
            .collect()
            .unwrap()
            .receipt();
        assert_eq!(receipt.rows(), rows, "{condition}");
        assert_eq!(
            receipt.rows_skipped_by(Evidence::Folder),
            2 - rows,
            "{condition}"
        );
        assert_eq!(receipt.pages_read(), 0, "{condition}");
    }
    assert_eq!(
        scan.clone()
            .filter(col("n").lt(col("year")))
            .count()
            .unwrap(),
        2
    );
    add("t/year=2025/city=x/odd.parquet", "n,x\n1,text\n");
    let message = scan.count().unwrap_err().to_string();
    assert!(
        message.contains("odd.parquet") && message.contains("column x"),
        "{message}"
    );
}

#[test]
fn a_duration_has_its_unit_and_a_column_of_nulls_suits_any_type() {
    use arrow_array::{DurationMillisecondArray, DurationSecondArray, NullArray};
    let folder = Folder::new();
    let add = |name: &str, array: ArrayRef| {
        let batch = RecordBatch::try_from_iter_with_nullable([("d", array, true)]).unwrap();
        write(&folder.file(name, ""), &batch, WriterProperties::builder());
    };
    add(
        "t/1.parquet",
        Arc::new(DurationMillisecondArray::from(vec![900, 1100])),
    );
    add("t/2.parquet", Arc::new(NullArray::new(1)));
    let scan = Scan::open(folder.path("t")).filter("d > 1@s or d is missing".parse().unwrap());
    assert_eq!(csv_of(&scan), "d\n1100\n\n");
    add("t/0.parquet", Arc::new(NullArray::new(1)));
    let scan = scan.with_schema("d: Int64@ms?".parse().unwrap());
    assert_eq!(scan.count().unwrap(), 3);
    add("t/3.parquet", Arc::new(DurationSecondArray::from(vec![2])));
    assert_eq!(scan.count().unwrap_err().code(), "header");
}

#[test]
fn a_file_far_larger_than_the_budget_is_written_and_streams_within_it() {
    let (csv, schema) = readings(300_000);
    let folder = Folder::new();
    let source = Scan::csv(folder.file("a.csv", csv), schema).memory_bytes(3 << 20);
    assert!(
        source
            .write_parquet(folder.path("a.parquet"))
            .unwrap()
            .peak_bytes()
            <= 3 << 20
    );
    let summary = Scan::open(folder.path("a.parquet"))
        .memory_bytes(1 << 20)
        .summarize()
        .unwrap();
    assert!(summary.receipt().bytes_read() > 3 << 20);
    assert_eq!(summary.to_json(), source.summarize().unwrap().to_json());
}

/// Some bytes of a file replaced, and perhaps its end cut off.
#[derive(Debug)]
struct Corruption {
    replacements: Vec<(proptest::sample::Index, u8)>,
    cut: Option<proptest::sample::Index>,
}

impl Corruption {
    fn strategy() -> impl Strategy<Value = Self> {
        let place = proptest::prelude::any::<proptest::sample::Index>;
        // The edges of a varint, and the header of a Thrift integer.
        let byte = select(&[0, 1, 2, 0x7f, 0x80, 0xff, 0x15]);
        (vec((place(), byte), 1..=3), option::weighted(0.1, place()))
            .prop_map(|(replacements, cut)| Self { replacements, cut })
    }

    fn apply(&self, file: &[u8]) -> Vec<u8> {
        let mut bytes = file.to_vec();
        for (place, byte) in &self.replacements {
            bytes[place.index(file.len())] = *byte;
        }
        if let Some(place) = self.cut {
            bytes.truncate(place.index(file.len()));
        }
        bytes
    }
}

#[test]
fn a_cut_or_changed_file_gives_an_error_or_a_result() {
    let folder = Folder::new();
    let corruptions = vec(Corruption::strategy(), 1..80);
    let cases = (
        corruptions,
        weighted(0.25),
        TableSpec::strategy(100),
        ParquetLayout::strategy(),
    );
    property(40, cases, |(corruptions, nested, table, layout)| {
        let data = table.build();
        let path = folder.path("a.parquet");
        let has_interval = data
            .schema
            .fields()
            .iter()
            .any(|field| field.data_type() == DataType::Interval);
        if nested || has_interval {
            write(&path, &crate::arrow::nested(), WriterProperties::builder());
        } else {
            write(&path, &data.record_batch(), layout.properties(&data.schema));
        }
        let whole = std::fs::read(path).unwrap();
        for corruption in corruptions {
            let path = folder.file("damaged.parquet", corruption.apply(&whole));
            if let Err(error) = Scan::parquet(&path).memory_bytes(8 << 20).collect() {
                let is_limit = matches!(error.kind(), ErrorKind::Limit(_));
                assert!(is_limit || error.path() == Some(&path), "{error}");
            }
        }
    });
}

#[test]
fn only_a_row_group_that_may_hold_a_missing_number_is_read_for_it() {
    let numbers: ArrayRef = Arc::new(Int64Array::from_iter_values((0..400).map(|n| 2 * n)));
    let batch = RecordBatch::try_from_iter([("n", numbers)]).unwrap();
    let properties = WriterProperties::builder().set_max_row_group_row_count(Some(100));
    let mut writer =
        ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties.build())).unwrap();
    writer.write(&batch).unwrap();
    let folder = Folder::new();
    let path = folder.file("rows.parquet", writer.into_inner().unwrap());
    let first_row = |token: &str| {
        let scan = Scan::open(&path).dialect(Dialect::new().missing([token]));
        scan.filter(col("n").eq(0)).run()
    };

    let skipped = |token| {
        first_row(token)
            .unwrap()
            .rows_skipped_by(Evidence::Statistics)
    };
    assert_eq!(skipped("-999"), 300);
    assert_eq!(skipped("401"), 200);
    for bound in ["400", "598", "798"] {
        let error = first_row(bound).unwrap_err().to_string();
        assert!(error.contains(&format!("found {bound}")), "{error}");
    }
}
