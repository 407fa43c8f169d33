//! Dictionaries and views mean the same as plain columns, in every step and every output.

use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, StringArray};
use proptest::{collection::vec, option, prelude::any, sample::select};
use tamis::{Aggregation, Format, Scan, SortKey, Value};
use tamis_core::simd::Level;

use crate::{
    Folder,
    oracle::{
        assert_same,
        generate::{ExprSpec, Index, TableSpec, encoded, float_order},
        pruning::scan_of,
        rows_of, source_rows,
    },
    property,
};

/// A scan of a batch as a stream, and one of the same batch in memory.
fn scans_of(batch: &RecordBatch) -> [Scan; 2] {
    let held = Scan::from_record_batches(batch.schema(), vec![batch.clone()]);
    [scan_of(batch), held.unwrap()]
}

#[test]
fn conditions_on_them_agree_with_the_reference() {
    let cases = (
        TableSpec::strategy(150),
        ExprSpec::strategy(2),
        float_order(),
        (any::<u8>(), Index::strategy(), Index::strategy()),
    );
    property(
        150,
        cases,
        |(table, expr, order, (choices, start, level))| {
            let data = table.build();
            let expr = expr.build(&data, order);
            let skipped = start.below(data.rows.len() / 2 + 1);
            let rows = &data.rows[skipped..];
            let batch = encoded(&data.record_batch(), choices).slice(skipped, rows.len());
            let matches =
                |&row: &usize| expr.truth(data.schema.fields(), &rows[row], order) == Some(true);
            let wanted: Vec<usize> = (0..rows.len()).filter(matches).collect();
            let wanted_rows: Vec<_> = wanted.iter().map(|&row| rows[row].clone()).collect();
            for scan in scans_of(&batch) {
                let scan = scan.tuned(level.level(), None).batch_rows(70);
                let table = scan
                    .float_order(order)
                    .filter(expr.condition())
                    .collect()
                    .unwrap();
                assert_eq!(source_rows(&table), wanted, "{expr}");
                assert_same(&rows_of(&table), &wanted_rows, &expr);
            }
        },
    );
}

/// What each step and each output makes of a scan, or its error.
fn results_of(scan: &Scan, folder: &Folder) -> Vec<String> {
    let text = |scan: &Scan, format| {
        let mut out = Vec::new();
        let written = scan.write_to(&mut out, format);
        written.map(|_| String::from_utf8(out).unwrap())
    };
    let names: Vec<String> = (scan.schema().unwrap().fields().iter())
        .map(|field| field.name().to_string())
        .collect();
    let (first, last) = (&names[0], &names[names.len() - 1]);
    let aggregate = |keys: &str, figures: &str| {
        let aggregation = Aggregation::new()
            .by_text(keys)
            .unwrap()
            .with_text(figures)
            .unwrap();
        text(&scan.clone().aggregate(aggregation), Format::Csv)
    };
    let keys = SortKey::parse_list(&format!("{last} desc, {first}")).unwrap();
    let through_arrow = || {
        let kept = scan
            .clone()
            .filter(format!("{last} is present").parse().unwrap());
        let (schema, batches, _) = kept.to_record_batches(&Default::default())?;
        text(&Scan::from_record_batches(schema, batches)?, Format::Csv)
    };
    let through_parquet = || {
        scan.write_parquet(folder.path("a.parquet"))?;
        text(&Scan::open(folder.path("a.parquet")), Format::Jsonl)
    };
    let results = [
        text(scan, Format::Csv),
        text(scan, Format::Jsonl),
        through_arrow(),
        through_parquet(),
        text(&scan.clone().sort(keys), Format::Csv),
        aggregate(
            first,
            &format!("count(), count({last}), count_distinct({last})"),
        ),
        aggregate(&names.join(", "), "count()"),
        aggregate(first, &format!("min({last}), max({last})")),
        scan.unique([first, last])
            .and_then(|table| text(&table.scan(), Format::Csv)),
        scan.summarize_with_histograms()
            .map(|summary| summary.to_string()),
    ];
    let shown = results.map(|result| result.unwrap_or_else(|error| error.to_string()));
    shown.into()
}

#[test]
fn every_step_and_output_gives_what_it_gives_for_plain_columns() {
    let cases = (TableSpec::strategy(150), any::<u8>(), Index::strategy());
    property(60, cases, |(table, choices, start)| {
        let folder = Folder::new();
        let plain = table.build().record_batch();
        let skipped = start.below(plain.num_rows() / 2 + 1);
        let [found, wanted] = [encoded(&plain, choices), plain].map(|batch| {
            let [_, held] = scans_of(&batch.slice(skipped, batch.num_rows() - skipped));
            results_of(&held.batch_rows(3), &folder)
        });
        assert_eq!(found, wanted);
    });
}

type TextFunction = fn(&str) -> String;

/// Each expression of `s`, and what it means.
const TEXT_FUNCTIONS: [(&str, TextFunction); 8] = [
    ("substr(s, -3, 2)", |text| {
        let end = text.chars().count().saturating_sub(1);
        text.chars().take(end).skip(end.saturating_sub(2)).collect()
    }),
    ("lower(s)", str::to_lowercase),
    ("upper(s)", str::to_uppercase),
    ("trim(s)", |text| text.trim().into()),
    ("substr(s, 2, 3)", |text| {
        text.chars().skip(1).take(3).collect()
    }),
    ("substr(upper(s), 3)", |text| {
        text.to_uppercase().chars().skip(2).collect()
    }),
    ("concat(s, '-', lower(s))", |text| {
        format!("{text}-{}", text.to_lowercase())
    }),
    ("if(length(s) > 3, trim(s), 'short')", |text| {
        if text.chars().count() > 3 {
            text.trim()
        } else {
            "short"
        }
        .into()
    }),
];

#[test]
fn text_functions_agree_with_the_standard_library() {
    const PIECES: &[&str] = &[
        "a",
        "Zq",
        " ",
        "ß",
        "İ",
        "Σ",
        "\u{a0}",
        "😀",
        "An ASCII text of over thirty-two bytes",
    ];
    let texts = vec(option::weighted(0.9, vec(select(PIECES), 0..4)), 1..700);
    property(
        25,
        (texts, any::<u8>(), Index::strategy()),
        |(texts, choices, level)| {
            let texts: Vec<Option<String>> = texts
                .iter()
                .map(|own| Some(own.as_ref()?.concat()))
                .collect();
            let array: ArrayRef = Arc::new(StringArray::from_iter(&texts));
            let batch = RecordBatch::try_from_iter_with_nullable([("s", array, true)]).unwrap();
            let [_, scan] = scans_of(&encoded(&batch, choices));
            let scan = scan.tuned(level.pick(&Level::available()), None);
            for (expr, function) in TEXT_FUNCTIONS {
                let scan = scan.clone().filter("s is present".parse().unwrap());
                let wanted: Vec<String> =
                    texts.iter().flatten().map(|text| function(text)).collect();
                let added = scan
                    .clone()
                    .add_column("t", expr.parse::<tamis::Expr>().unwrap());
                let found = rows_of(&added.select(["t"]).collect().unwrap()).concat();
                let values: Vec<_> = wanted.iter().cloned().map(Value::String).collect();
                assert_eq!(found, values, "{expr}");
                if let Some(last) = wanted.last() {
                    let equal = scan.filter(format!("{expr} = '{last}'").parse().unwrap());
                    let count = wanted.iter().filter(|text| *text == last).count();
                    assert_eq!(equal.count().unwrap(), count as u64, "{expr} = '{last}'");
                }
            }
        },
    );
}
