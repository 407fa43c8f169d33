//! Parquet files and folders as other programs write them, faults included.

use std::{fs, path::Path, sync::Arc};

use arrow_array::{
    ArrayRef, Decimal128Array, Int64Array, ListArray, RecordBatch, StringArray, UInt32Array,
};
use arrow_buffer::OffsetBuffer;
use arrow_schema::{DataType as ArrowType, Field};
use parquet::{
    basic::Compression,
    data_type::{DataType, FixedLenByteArrayType, Int96, Int96Type},
    file::{
        metadata::{
            ColumnChunkMetaData, ColumnChunkMetaDataBuilder, ParquetMetaDataReader,
            ParquetMetaDataWriter,
        },
        properties::{EnabledStatistics, WriterProperties},
        writer::SerializedFileWriter,
    },
    schema::parser::parse_message_type,
};
use serde_json::json;
use tamis::{Evidence, Format, Scan, col};

use crate::{Folder, csv_of, oracle::pruning::write};

fn batch_of(array: impl arrow_array::Array + 'static) -> RecordBatch {
    RecordBatch::try_from_iter([("a", Arc::new(array) as ArrayRef)]).unwrap()
}

fn write_numbers(path: &Path, numbers: impl IntoIterator<Item = i64>) {
    let batch = batch_of(Int64Array::from_iter_values(numbers));
    write(path, &batch, WriterProperties::builder());
}

/// Writes one column with these definition and repetition levels.
fn write_leaf<T: DataType>(path: &Path, schema: &str, values: &[T::T], levels: [&[i16]; 2]) {
    let schema = Arc::new(parse_message_type(schema).unwrap());
    let file = fs::File::create(path).unwrap();
    let mut writer = SerializedFileWriter::new(file, schema, Arc::default()).unwrap();
    let mut group = writer.next_row_group().unwrap();
    let mut column = group.next_column().unwrap().unwrap();
    let [definitions, repetitions] = levels.map(Some);
    column
        .typed::<T>()
        .write_batch(values, definitions, repetitions)
        .unwrap();
    column.close().unwrap();
    group.close().unwrap();
    writer.close().unwrap();
}

/// Rewrites the footer of a file with each column chunk changed.
fn change_chunks(path: &Path, change: impl Fn(ColumnChunkMetaData) -> ColumnChunkMetaDataBuilder) {
    let file = fs::File::open(path).unwrap();
    let mut metadata = ParquetMetaDataReader::new()
        .parse_and_finish(&file)
        .unwrap()
        .into_builder();
    let mut groups = metadata.take_row_groups();
    for chunk in groups.iter_mut().flat_map(|group| group.columns_mut()) {
        *chunk = change(chunk.clone()).build().unwrap();
    }
    let mut bytes = fs::read(path).unwrap();
    let metadata = metadata.set_row_groups(groups).build();
    ParquetMetaDataWriter::new(&mut bytes, &metadata)
        .finish()
        .unwrap();
    fs::write(path, bytes).unwrap();
}

fn jsonl_of(path: &Path) -> String {
    let mut text = Vec::new();
    Scan::open(path).write_to(&mut text, Format::Jsonl).unwrap();
    String::from_utf8(text).unwrap()
}

#[test]
fn a_partition_may_have_any_value_and_only_some_files_need_have_its_key() {
    let folder = Folder::new();
    let names = [
        "k=a.bak/0.parquet",
        "k=b~/j=7/0.parquet",
        "z.parquet",
        "old.bak/0.parquet",
    ];
    for (number, name) in (1..).zip(names) {
        write_numbers(&folder.file(&format!("t/{name}"), ""), [number]);
    }
    let scan = Scan::open(folder.path("t"));
    assert_eq!(csv_of(&scan), "a,k,j\n1,a.bak,\n2,b~,7\n3,,\n");
    let scan = scan.filter(col("j").is_missing());
    let parts = scan.split(1).unwrap();
    let merged = scan.merge(parts.iter().map(|part| part.count().unwrap()));
    assert_eq!(merged.unwrap().receipt().rows(), 2);
}

#[test]
fn what_writers_leave_beside_the_data_is_not_read() {
    let folder = Folder::new();
    for name in [
        "_SUCCESS",
        "_SUCCESS.crc",
        "_manifest.json",
        "_tmp.1/0.parquet",
    ] {
        folder.file(&format!("t/{name}"), "{}");
    }
    write_numbers(&folder.path("t/_1.parquet"), [1]);
    write_numbers(&folder.path("t/2.parquet"), [2]);
    assert_eq!(csv_of(&Scan::open(folder.path("t"))), "a\n2\n1\n");
    folder.file("u/_1.txt", "a\n1\n");
    folder.file("u/b.txt", "a\n2\n");
    assert_eq!(csv_of(&Scan::open(folder.path("u"))), "a\n1\n2\n");
}

#[test]
fn int96_in_a_list_keeps_its_year_and_its_nanoseconds() {
    let folder = Folder::new();
    let path = folder.path("a.parquet");
    let write_times = |times: &[(u32, u32)]| {
        let values: Vec<Int96> = times
            .iter()
            .map(|&(day, nanos)| vec![nanos, 0, day].into())
            .collect();
        write_leaf::<Int96Type>(
            &path,
            "message m { repeated int96 t; }",
            &values,
            [&[1, 1], &[0, 1]],
        );
    };
    let (epoch, last_day) = (2_440_588, 5_373_484);
    write_times(&[(last_day, 0), (epoch, 1000)]);
    assert_eq!(
        jsonl_of(&path),
        "{\"t\":[\"9999-12-31T00:00:00\",\"1970-01-01T00:00:00.000001\"]}\n"
    );
    write_times(&[(epoch, 0), (epoch, 1)]);
    assert_eq!(
        jsonl_of(&path),
        "{\"t\":[\"1970-01-01T00:00:00\",\"1970-01-01T00:00:00.000000001\"]}\n"
    );
    write_times(&[(last_day, 0), (epoch, 1)]);
    assert_eq!(Scan::open(&path).collect().unwrap_err().code(), "type");
}

#[test]
fn an_interval_in_a_struct_keeps_its_months() {
    let folder = Folder::new();
    let path = folder.path("a.parquet");
    let schema =
        "message m { optional group s { optional fixed_len_byte_array(12) i (INTERVAL); } }";
    let bytes = [14u32, 3, 500].map(u32::to_le_bytes).concat();
    write_leaf::<FixedLenByteArrayType>(&path, schema, &[bytes.into()], [&[2, 1, 0], &[0; 3]]);
    assert_eq!(
        jsonl_of(&path),
        "{\"s\":{\"i\":\"P14M3DT0.500S\"}}\n{\"s\":{\"i\":null}}\n{\"s\":null}\n"
    );
}

#[test]
fn intervals_in_lists_and_structs_are_written_with_their_months() {
    let folder = Folder::new();
    let path = folder.path("a.parquet");
    let copy = folder.path("copy.parquet");
    let leaf = "optional fixed_len_byte_array(12) element (INTERVAL);";
    let in_struct = format!("message m {{ optional group a {{ {leaf} }} }}");
    let in_list =
        format!("message m {{ optional group a (LIST) {{ repeated group list {{ {leaf} }} }} }}");
    let cases: [(String, [&[i16]; 2], &str); 2] = [
        (
            in_struct,
            [&[2, 0], &[0, 0]],
            "{\"a\":{\"element\":\"P14M3DT0.500S\"}}\n{\"a\":null}\n",
        ),
        (
            in_list,
            [&[3, 2, 1], &[0, 1, 0]],
            "{\"a\":[\"P14M3DT0.500S\",null]}\n{\"a\":[]}\n",
        ),
    ];
    for (schema, levels, expected) in cases {
        let bytes = [14u32, 3, 500].map(u32::to_le_bytes).concat();
        write_leaf::<FixedLenByteArrayType>(&path, &schema, &[bytes.into()], levels);
        Scan::open(&path).write_parquet(&copy).unwrap();
        assert_eq!(jsonl_of(&copy), expected);
    }
}

#[test]
fn files_whose_wide_decimals_differ_in_scale_are_refused() {
    let folder = Folder::new();
    let add = |name: &str, scale: u8| {
        let schema =
            format!("message m {{ optional fixed_len_byte_array(32) a (DECIMAL(50,{scale})); }}");
        let path = folder.file(name, "");
        write_leaf::<FixedLenByteArrayType>(&path, &schema, &[vec![0; 32].into()], [&[1], &[0]]);
        path
    };
    add("t/0.parquet", 2);
    add("t/1.parquet", 2);
    assert_eq!(jsonl_of(&folder.path("t")).lines().count(), 2);
    let other = add("t/2.parquet", 3);
    let error = Scan::open(folder.path("t")).collect().unwrap_err();
    assert_eq!(error.path(), Some(&*other), "{error}");
}

fn lists_of(item: Field, lengths: &[usize], items: ArrayRef) -> RecordBatch {
    let offsets = OffsetBuffer::from_lengths(lengths.iter().copied());
    batch_of(ListArray::new(Arc::new(item), offsets, items, None))
}

#[test]
fn files_may_differ_in_the_name_of_a_lists_item_and_in_whether_it_is_required() {
    let folder = Folder::new();
    let add = |name: &str, item: &str, items: Vec<Option<i64>>| {
        let item = Field::new(item, ArrowType::Int64, items.contains(&None));
        let batch = lists_of(item, &[items.len()], Arc::new(Int64Array::from(items)));
        write(&folder.file(name, ""), &batch, WriterProperties::builder());
    };
    add("t/0.parquet", "item", vec![Some(1)]);
    add("t/1.parquet", "element", vec![Some(2), None]);
    Scan::open(folder.path("t"))
        .write_parquet(folder.path("both.parquet"))
        .unwrap();
    for name in ["t", "both.parquet"] {
        assert_eq!(
            jsonl_of(&folder.path(name)),
            "{\"a\":[1]}\n{\"a\":[2,null]}\n"
        );
    }
}

#[test]
fn one_long_list_among_short_ones_is_charged_to_the_budget() {
    let folder = Folder::new();
    let path = folder.path("a.parquet");
    let mut lengths = vec![0; 20_000];
    lengths[9000] = 50_000;
    let items = Arc::new(StringArray::from(vec!["text"; 50_000]));
    let batch = lists_of(Field::new("item", ArrowType::Utf8, true), &lengths, items);
    write(&path, &batch, WriterProperties::builder());
    let scan = Scan::open(&path);
    assert_eq!(csv_of(&scan).matches("text").count(), 50_000);
    let refused = scan.memory_bytes(4 << 20).write_to(Vec::new(), Format::Csv);
    assert_eq!(refused.unwrap_err().code(), "memory_bytes");
}

#[test]
fn a_long_list_needs_about_200_bytes_for_each_short_string() {
    const ITEMS: usize = 100_000;
    let folder = Folder::new();
    let path = folder.path("a.parquet");
    let items = StringArray::from_iter_values((0..ITEMS).map(|n| format!("item {n}")));
    let item = Field::new("item", ArrowType::Utf8, true);
    let batch = lists_of(item, &[ITEMS], Arc::new(items));
    write(&path, &batch, WriterProperties::builder());
    let scan = Scan::open(&path).memory_bytes(200 * ITEMS);
    assert_eq!(csv_of(&scan).matches("item").count(), ITEMS);
}

#[test]
fn statistics_that_a_writer_is_known_to_get_wrong_are_not_used() {
    let folder = Folder::new();
    let path = folder.path("a.parquet");
    let decimals = Decimal128Array::from(vec![1, 2]).with_precision_and_scale(30, 0);
    let decimals = (batch_of(decimals.unwrap()), "a = 5");
    let texts = (batch_of(StringArray::from(vec!["a", "b"])), "a = 'z'");
    let nulls = (
        batch_of(StringArray::from(vec![None::<&str>])),
        "a is present",
    );
    let unsigned = (batch_of(UInt32Array::from(vec![1, 2])), "a = 5");
    let signed = (batch_of(Int64Array::from(vec![1, 2])), "a = 5");
    for (writer, (batch, condition), is_used) in [
        ("parquet-cpp version 1.5.1-SNAPSHOT", &decimals, false),
        ("parquet-cpp version 1.5.1-SNAPSHOT", &unsigned, true),
        ("parquet-cpp version 1.2.0", &unsigned, false),
        ("parquet-cpp-arrow version 4.0.0", &decimals, true),
        ("parquet-cpp-arrow version 5.0.0", &nulls, false),
        ("parquet-cpp-arrow version 10.0.1", &texts, false),
        ("parquet-cpp-arrow version 12.0.0", &texts, true),
        ("parquet-cpp-arrow version 12.0.0", &nulls, true),
        ("parquet-mr version 1.9.0 (build 1)", &texts, false),
        ("parquet-mr version 1.9.0 (build 1)", &signed, true),
        ("parquet-mr version 1.10.0 (build 1)", &texts, true),
        ("parquet-mr", &texts, false),
        ("parquet-rs version 4.0.0", &unsigned, false),
    ] {
        let properties = WriterProperties::builder().set_created_by(writer.into());
        write(
            &path,
            batch,
            properties.set_statistics_enabled(EnabledStatistics::Page),
        );
        let receipt = Scan::open(&path)
            .filter(condition.parse().unwrap())
            .run()
            .unwrap();
        let skipped = receipt.rows_skipped_by(Evidence::Statistics)
            + receipt.rows_skipped_by(Evidence::PageIndex);
        assert_eq!(skipped > 0, is_used, "{writer}: {condition}");
    }
}

#[test]
fn a_dictionary_offset_of_zero_means_that_there_is_none() {
    let folder = Folder::new();
    let path = folder.path("a.parquet");
    for has_dictionary in [false, true] {
        let properties = WriterProperties::builder().set_dictionary_enabled(has_dictionary);
        write(&path, &batch_of(Int64Array::from(vec![1, 2])), properties);
        change_chunks(&path, |chunk| {
            let (start, _) = chunk.byte_range();
            chunk
                .into_builder()
                .set_data_page_offset(start as i64)
                .set_dictionary_page_offset(Some(0))
        });
        assert_eq!(csv_of(&Scan::open(&path)), "a\n1\n2\n");
    }
}

#[test]
fn a_damaged_bloom_filter_names_its_row_group_and_column() {
    let folder = Folder::new();
    let path = folder.path("a.parquet");
    write_numbers(&path, [1, 3]);
    change_chunks(&path, |chunk| {
        chunk.into_builder().set_bloom_filter_offset(Some(1 << 30))
    });
    let error = Scan::open(&path)
        .filter(col("a").eq(2))
        .count()
        .unwrap_err();
    assert!(error.to_string().contains("row group 1"), "{error}");
    assert_eq!(error.column(), Some(1));
}

/// The `parquet` crate, which assembles lists, panics on such a page.
#[test]
fn indices_without_a_dictionary_in_a_list_give_one_ordinary_error() {
    // In a page header: the encoding of the values, and RLE for both kinds of level.
    const PLAIN_VALUES: &[u8] = b"\x15\x00\x15\x06\x15\x06";
    const RLE_DICTIONARY: u8 = 0x10;
    let folder = Folder::new();
    let path = folder.path("a.parquet");
    let item = Field::new("item", ArrowType::Int64, true);
    let batch = lists_of(item, &[2], Arc::new(Int64Array::from(vec![1, 2])));
    let properties = WriterProperties::builder().set_dictionary_enabled(false);
    write(&path, &batch, properties);
    let mut bytes = fs::read(&path).unwrap();
    let mut windows = bytes.windows(PLAIN_VALUES.len());
    let start = windows.position(|window| window == PLAIN_VALUES).unwrap();
    bytes[start + 1] = RLE_DICTIONARY;
    fs::write(&path, bytes).unwrap();

    let output = folder
        .tamis()
        .args(["filter", "a.parquet"])
        .output()
        .unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert_eq!(
        String::from_utf8(output.stderr).unwrap(),
        "error: a.parquet: column 1 (a): row group 1: the file is damaged\n"
    );
}

#[test]
fn a_lookup_reads_only_the_start_of_a_large_dictionary() {
    let folder = Folder::new();
    let path = folder.path("a.parquet");
    // Noise gives long literals, and small steps give short copies.
    for step in [3, 0x0000_5e37_79b9_7f4b] {
        let numbers = Int64Array::from_iter_values((0..60_000).map(|row| row * step));
        let properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_data_page_row_count_limit(1000);
        write(&path, &batch_of(numbers), properties);
        let lookup = |row: i64| {
            let scan = Scan::open(&path).filter(col("a").eq(row * step));
            assert_eq!(csv_of(&scan), format!("a\n{}\n", row * step));
            scan.run().unwrap().bytes_read()
        };
        assert!(2 * lookup(5) < lookup(59_999));
        let all: String = (0..60_000).map(|row| format!("{}\n", row * step)).collect();
        assert!(csv_of(&Scan::open(&path)) == format!("a\n{all}"));
    }
}

#[test]
fn a_scan_that_is_run_again_sees_a_file_that_was_replaced() {
    let folder = Folder::new();
    let path = folder.path("a.parquet");
    let scan = Scan::open(&path).filter(col("a").gt(5));
    for (numbers, count) in [([1, 2], 0), ([1, 2], 0), ([7, 8], 2)] {
        write_numbers(&path, numbers);
        assert_eq!(scan.count().unwrap(), count);
    }
}

#[cfg(unix)]
#[test]
fn a_pipe_that_is_given_by_its_path_is_recognised() {
    use std::{io::Write, process::Stdio};

    let folder = Folder::new();
    write_numbers(&folder.path("a"), [1, 2]);
    for bytes in [fs::read(folder.path("a")).unwrap(), b"a\n1\n2\n".to_vec()] {
        let mut command = folder.tamis();
        command.args(["filter", "/dev/stdin"]).stdin(Stdio::piped());
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(&bytes).unwrap();
        assert_eq!(child.wait_with_output().unwrap().stdout, b"a\n1\n2\n");
    }
}

#[test]
fn a_file_for_rejects_leaves_skipping_on() {
    let folder = Folder::new();
    write_numbers(&folder.path("a.parquet"), [1, 2]);
    let scan = Scan::open(folder.path("a.parquet")).filter(col("a").gt(5));
    let receipt = scan.rejects(folder.path("rejects.csv")).run().unwrap();
    assert_eq!(receipt.row_groups_skipped(), 1);
}

#[test]
fn a_field_that_a_writer_has_added_to_the_footer_is_skipped() {
    let folder = Folder::new();
    let path = folder.path("a.parquet");
    write_numbers(&path, 1..=3);
    change_chunks(&path, |chunk| {
        let builder = chunk
            .into_builder()
            .set_bloom_filter_offset(Some(0x1234_5678));
        builder.set_bloom_filter_length(Some(0x0765_4321))
    });
    // The length of the Bloom filter, field 15, becomes a list of one struct with one `i32`.
    let mut bytes = fs::read(&path).unwrap();
    let length_field = [0x15, 0xc2, 0x8c, 0xaa, 0x76];
    let at = bytes.windows(5).position(|field| field == length_field);
    bytes[at.unwrap()..][..5].copy_from_slice(&[0x19, 0x1c, 0x15, 0x02, 0x00]);
    fs::write(&path, bytes).unwrap();
    assert_eq!(csv_of(&Scan::open(&path)), "a\n1\n2\n3\n");
}

/// Writes a file of GeoParquet with a column of shapes, their boxes, and a number.
fn write_shapes(path: &Path, crs: &str) {
    use arrow_array::{BinaryArray, Float64Array, StructArray};
    use parquet::file::metadata::KeyValue;

    let xmin: ArrayRef = Arc::new(Float64Array::from(vec![1.0, 2.0]));
    let columns: [(_, ArrayRef); 3] = [
        ("n", Arc::new(Int64Array::from(vec![1, 2]))),
        ("shape", Arc::new(BinaryArray::from_vec(vec![b"a", b"b"]))),
        (
            "box",
            Arc::new(StructArray::try_from(vec![("xmin", xmin)]).unwrap()),
        ),
    ];
    let geo = json!({ "version": "1.1.0", "primary_column": "shape", "columns": { "shape": {
        "encoding": "WKB", "crs": { "name": crs }, "geometry_types": ["Point"],
        "bbox": [1, 1, 2, 2], "covering": { "bbox": { "xmin": ["box", "xmin"] } },
    } } });
    let entry = KeyValue::new("geo".into(), geo.to_string());
    let properties = WriterProperties::builder().set_key_value_metadata(Some(vec![entry]));
    write(
        path,
        &RecordBatch::try_from_iter(columns).unwrap(),
        properties,
    );
}

#[test]
fn a_copy_of_geoparquet_keeps_what_is_still_true() {
    let folder = Folder::new();
    let paths = ["a", "b", "c"].map(|name| folder.path(&format!("{name}.parquet")));
    for (path, crs) in paths.iter().zip(["Lambert", "Lambert", "Mercator"]) {
        write_shapes(path, crs);
    }
    let geo_of = |scan: Scan| {
        scan.write_parquet(folder.path("out.parquet")).unwrap();
        let file = fs::File::open(folder.path("out.parquet")).unwrap();
        let metadata = ParquetMetaDataReader::new()
            .parse_and_finish(&file)
            .unwrap();
        let entries = metadata.file_metadata().key_value_metadata()?;
        let entry = entries.iter().find(|entry| entry.key == "geo")?;
        serde_json::from_str::<serde_json::Value>(entry.value.as_ref()?).ok()
    };
    let one = Scan::open(&paths[0]);
    let mut entry = json!({
        "encoding": "WKB", "crs": { "name": "Lambert" }, "geometry_types": ["Point"],
        "covering": { "bbox": { "xmin": ["box", "xmin"] } },
    });
    let geo = |name: &str, entry: &serde_json::Value| {
        Some(json!({ "version": "1.1.0", "primary_column": name, "columns": { name: entry } }))
    };
    let sorted = one.clone().filter(col("n").gt(1)).sort([col("n")]);
    assert_eq!(geo_of(sorted), geo("shape", &entry));
    assert_eq!(geo_of(one.clone().select(["n"])), None);

    entry.as_object_mut().unwrap().remove("covering");
    let renamed = one.drop_columns(["box"]).rename([("shape", "place")]);
    assert_eq!(geo_of(renamed), geo("place", &entry));

    entry["geometry_types"] = json!([]);
    for is_union in [false, true] {
        let both = Scan::open(tamis::Input::all(&paths[..2])).union(is_union);
        assert_eq!(geo_of(both.select(["shape"])), geo("shape", &entry));
        let mixed = Scan::open(tamis::Input::all(&paths[1..])).union(is_union);
        assert!(mixed.write_parquet(folder.path("out.parquet")).is_err());
    }
}

#[test]
fn only_the_encodings_that_every_reader_knows_are_written() {
    use parquet::basic::Encoding;

    let folder = Folder::new();
    let path = folder.path("a.parquet");
    write_numbers(&path, (0..5000).map(|n| n << 33));
    Scan::open(&path).write_parquet(&path).unwrap();
    let file = fs::File::open(&path).unwrap();
    let metadata = ParquetMetaDataReader::new()
        .parse_and_finish(&file)
        .unwrap();
    let encodings: Vec<_> = metadata.row_group(0).column(0).encodings().collect();
    assert_eq!(encodings, [Encoding::PLAIN, Encoding::RLE]);
}
