//! Arrow in and out.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    thread,
};

use arrow_array::{builder::*, types::*, *};
use arrow_schema::Field;
use tamis::{Condition, Format, Scan, Schema};

use crate::{
    Folder,
    oracle::{
        assert_same,
        generate::{ExprSpec, Index, TableSpec, float_order},
        pruning::scan_of,
        rows_of,
    },
    property,
};

#[test]
fn a_slice_of_a_record_batch_evaluates_as_the_reference_does() {
    let cases = (
        TableSpec::strategy(150),
        ExprSpec::strategy(2),
        float_order(),
        Index::strategy(),
    );
    property(200, cases, |(table, expr, order, start)| {
        let data = table.build();
        let expr = expr.build(&data, order);
        let skipped = start.below(data.rows.len() + 1);
        let batch = data
            .record_batch()
            .slice(skipped, data.rows.len() - skipped);
        assert_eq!(Schema::from_arrow(&batch.schema()).unwrap(), data.schema);
        let program = expr.condition().bind_with(&data.schema, order).unwrap();
        let wanted: BooleanArray = data.rows[skipped..]
            .iter()
            .map(|row| expr.truth(data.schema.fields(), row, order))
            .collect();
        assert_eq!(program.evaluate_arrow(&batch).unwrap(), wanted, "{expr}");
        assert_same(
            &rows_of(&scan_of(&batch).batch_rows(7).collect().unwrap())[..],
            &data.rows[skipped..],
            &data.schema,
        );
    });
}

#[test]
fn every_layout_of_text_gives_the_same_answer() {
    let texts = [
        Some("skipped"),
        Some("short"),
        None,
        Some("longer than twelve bytes"),
        Some(""),
    ];
    let arrays: [ArrayRef; 4] = [
        Arc::new(StringArray::from_iter(texts)),
        Arc::new(LargeStringArray::from_iter(texts)),
        Arc::new(StringViewArray::from_iter(texts)),
        Arc::new(DictionaryArray::<Int8Type>::from_iter(texts)),
    ];
    for array in arrays {
        let batch = RecordBatch::try_from_iter([("s", array.slice(1, 4))]).unwrap();
        let program = "s in ('short', 'longer than twelve bytes')"
            .parse::<Condition>()
            .unwrap()
            .bind(&Schema::from_arrow(&batch.schema()).unwrap())
            .unwrap();
        assert_eq!(
            program.evaluate_arrow(&batch).unwrap(),
            BooleanArray::from(vec![Some(true), None, Some(true), Some(false)])
        );
    }
}

/// A list, a map, and a struct that holds a number and a list.
pub fn nested() -> RecordBatch {
    let list: ArrayRef = Arc::new(ListArray::from_iter_primitive::<Int32Type, _, _>([
        Some(vec![Some(1), None]),
        None,
        Some(vec![]),
    ]));
    let mut map = MapBuilder::new(None, StringBuilder::new(), Float64Builder::new());
    map.keys().append_value("k\"");
    map.values().append_value(f64::NAN);
    for is_valid in [true, true, false] {
        map.append(is_valid).unwrap();
    }
    let (fields, arrays, _) = StructArray::try_from(vec![
        (
            "n",
            Arc::new(Int64Array::from(vec![Some(7), None, Some(9)])) as ArrayRef,
        ),
        ("list", list.clone()),
    ])
    .unwrap()
    .into_parts();
    let whole = StructArray::new(fields, arrays, Some(vec![true, true, false].into()));
    RecordBatch::try_from_iter([
        ("list", list),
        ("map", Arc::new(map.finish()) as _),
        ("whole", Arc::new(whole) as _),
    ])
    .unwrap()
}

#[test]
fn a_nested_value_is_one_key_in_parquet_and_in_json() {
    let folder = Folder::new();
    let scan = scan_of(&nested()).collect().unwrap().scan();
    scan.write_parquet(folder.path("a.parquet")).unwrap();
    scan.write(folder.path("a.jsonl"), Format::Jsonl).unwrap();
    for key in ["list", "map", "whole"] {
        let arguments = ["unique", "a.parquet", "a.jsonl", "--union", "-s", key];
        let output = folder.tamis().args(arguments).output().unwrap();
        let lines = String::from_utf8(output.stdout).unwrap().lines().count();
        assert_eq!(lines, 1 + 3, "{key}");
    }
}

#[test]
fn nested_columns_pass_through_tables_and_parquet_whole() {
    let batch = nested();
    let folder = Folder::new();
    let mut json = Vec::new();
    scan_of(&batch)
        .collect()
        .unwrap()
        .scan()
        .write_parquet(folder.path("a.parquet"))
        .unwrap();
    let scan = Scan::open(folder.path("a.parquet"));
    assert_eq!(
        scan.to_arrow()
            .unwrap()
            .map(|batch| batch.unwrap().columns().to_vec())
            .collect::<Vec<_>>(),
        [batch.columns()]
    );
    scan.clone()
        .select(["map", "whole", "whole.n", "whole.list"])
        .filter("list is present".parse().unwrap())
        .write_to(&mut json, Format::Jsonl)
        .unwrap();
    let wanted = [
        r#"{"map":[["k\"","NaN"]],"whole":{"n":7,"list":[1,null]},"whole.n":7,"whole.list":[1,null]}"#,
        r#"{"map":null,"whole":null,"whole.n":null,"whole.list":null}"#,
    ];
    assert_eq!(
        String::from_utf8(json).unwrap().lines().collect::<Vec<_>>(),
        wanted
    );
    assert_eq!(
        scan.filter("list = 1".parse().unwrap())
            .count()
            .unwrap_err()
            .code(),
        "condition"
    );
}

#[test]
fn a_reader_passes_on_a_fault_and_never_ends_early_without_one() {
    let scan = Scan::csv(
        crate::oracle::stream("n\n1\nx\n"),
        "n: Int64".parse().unwrap(),
    );
    let results: Vec<_> = scan.to_arrow().unwrap().collect();
    assert!(
        results
            .last()
            .unwrap()
            .as_ref()
            .unwrap_err()
            .to_string()
            .contains("record 3")
    );
}

fn batches_of(scan: &Scan) -> Vec<RecordBatch> {
    scan.to_arrow().unwrap().map(Result::unwrap).collect()
}

#[test]
fn a_member_of_a_struct_is_missing_where_the_struct_is() {
    // The third struct is null, although its member holds 9.
    let members = scan_of(&nested()).select(["whole.n"]);
    let expected = Int64Array::from(vec![Some(7), None, None]);
    assert_eq!(batches_of(&members)[0].column(0).as_ref(), &expected);
    let large = scan_of(&nested()).filter("whole.n > 7".parse().unwrap());
    assert_eq!(large.count().unwrap(), 0);
    assert_eq!(scan_of(&nested()).schema().unwrap().fields().len(), 3);
}

#[test]
fn durations_zones_and_extension_types_come_back_as_they_went_in() {
    let took: ArrayRef = Arc::new(DurationMillisecondArray::from(vec![Some(-5), None]));
    let at: ArrayRef =
        Arc::new(TimestampMillisecondArray::from(vec![1, 2]).with_timezone("Asia/Tokyo"));
    let json: ArrayRef = Arc::new(LargeStringArray::from(vec!["{}", "[]"]));
    let field = |name, array: &ArrayRef| Field::new(name, array.data_type().clone(), true);
    let metadata = |key: &str, value: &str| HashMap::from([(key.to_string(), value.to_string())]);
    let schema = arrow_schema::Schema::new(vec![
        field("took", &took).with_metadata(metadata("tamis:unit", "ms")),
        field("at", &at),
        field("json", &json).with_metadata(metadata("ARROW:extension:name", "arrow.json")),
    ]);
    let batch = RecordBatch::try_new(Arc::new(schema), vec![took, at, json]).unwrap();
    let table = scan_of(&batch).collect().unwrap();
    assert_eq!(batches_of(&table.scan()), [batch]);

    // Parquet takes each as the type that it has in tamis.
    let folder = Folder::new();
    table
        .scan()
        .write_parquet(folder.path("a.parquet"))
        .unwrap();
    let stored = Scan::open(folder.path("a.parquet")).collect().unwrap();
    assert_eq!(stored.schema(), table.schema());
    assert_eq!(stored.to_string(), table.to_string());
}

#[test]
fn a_column_stops_only_a_run_that_uses_it() {
    let numbers: ArrayRef = Arc::new(Int64Array::from(vec![1, 2]));
    let wrong_unit = HashMap::from([("tamis:unit".to_string(), "no unit".to_string())]);
    let schema = arrow_schema::Schema::new(vec![
        Field::new("n", arrow_schema::DataType::Int64, false),
        Field::new("odd", arrow_schema::DataType::Int64, false).with_metadata(wrong_unit),
    ]);
    let batch = RecordBatch::try_new(Arc::new(schema), vec![numbers.clone(), numbers]).unwrap();
    assert_eq!(scan_of(&batch).select(["n"]).collect().unwrap().rows(), 2);
    let error = scan_of(&batch).collect().unwrap_err().to_string();
    assert!(
        error.starts_with("the column odd cannot be read"),
        "{error}"
    );
}

#[test]
fn a_reader_reports_progress_on_the_thread_that_reads_it() {
    let threads = Arc::new(Mutex::new(Vec::new()));
    let seen = threads.clone();
    let scan = Scan::open("examples/visits.csv")
        .on_progress(move |_| seen.lock().unwrap().push(thread::current().id()));
    assert_eq!(batches_of(&scan)[0].num_rows(), 7);
    let mut threads = threads.lock().unwrap();
    threads.dedup();
    assert_eq!(*threads, [thread::current().id()]);
}

/// A struct with these members, which is null in the second of three rows.
fn struct_of(members: Vec<(&str, ArrayRef)>) -> ArrayRef {
    let (fields, arrays, _) = StructArray::try_from(members).unwrap().into_parts();
    let nulls = Some(vec![true, false, true].into());
    Arc::new(StructArray::new(fields, arrays, nulls))
}

#[test]
fn a_dropped_member_is_in_no_output() {
    let texts = |texts: [&str; 3]| Arc::new(StringArray::from(texts.to_vec())) as ArrayRef;
    let ages: ArrayRef = Arc::new(Int64Array::from(vec![7, 0, 7]));
    let batch_with = |login: Vec<(&str, ArrayRef)>| {
        let names = texts(["Ada", "", "Ada"]);
        let who = struct_of(vec![("login", struct_of(login)), ("name", names)]);
        RecordBatch::try_from_iter([("who", who)]).unwrap()
    };
    let keys = texts(["secret-1", "", "secret-2"]);
    let batch = batch_with(vec![("key", keys), ("age", ages.clone())]);
    let whole = Scan::from_record_batches(batch.schema(), vec![batch]).unwrap();
    let expected = batch_with(vec![("age", ages)]);
    let folder = Folder::new();
    whole.write_parquet(folder.path("in.parquet")).unwrap();
    for scan in [whole, Scan::open(folder.path("in.parquet"))] {
        let dropped = scan.clone().drop_columns(["who.login.key"]);
        dropped.write_parquet(folder.path("out.parquet")).unwrap();
        for result in [dropped.clone(), Scan::open(folder.path("out.parquet"))] {
            let batches: Vec<_> = result.to_arrow().unwrap().map(Result::unwrap).collect();
            assert_eq!(batches[0].column(0), expected.column(0));
        }
        let mut lines = Vec::new();
        dropped.write_to(&mut lines, Format::Jsonl).unwrap();
        let line = r#"{"who":{"login":{"age":7},"name":"Ada"}}"#;
        let expected = format!("{line}\n{{\"who\":null}}\n{line}\n");
        assert_eq!(String::from_utf8(lines).unwrap(), expected);
        assert_eq!(dropped.unique(["who"]).unwrap().rows(), 2);
        let emptied = scan.drop_columns(["who.login", "who.name"]).count();
        assert!(emptied.unwrap_err().to_string().contains("every member"));
    }
}
