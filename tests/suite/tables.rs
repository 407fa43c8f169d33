//! Runs, tables and limits.

use std::{ops::ControlFlow, time::Duration};

use proptest::{collection::vec, sample::select};
use tamis::{CancelToken, Error, Scan, Stop, Value, col};

use crate::{
    Folder, csv_of,
    oracle::{
        assert_same,
        compare::exact,
        generate::{Index, Tuning},
        rows_of, source_rows, stream,
    },
    property, readings,
};

#[test]
fn results_have_the_same_bits_for_any_threads_batches_budget_and_level() {
    let (csv, schema) = readings(6000);
    let folder = Folder::new();
    let scan = Scan::csv(folder.file("a.csv", csv), schema)
        .filter("x > 100 or site in ('s1', 's4')".parse().unwrap());
    let results = |scan: &Scan| {
        (
            scan.summarize_with_histograms().unwrap().to_string(),
            scan.summarize().unwrap().to_json(),
            rows_of(&scan.collect().unwrap()),
        )
    };
    let wanted = results(&scan.clone().threads(1));
    let text = csv_of(&scan);
    let budgets = select(&[4 << 20, 1 << 20, 64 << 10]);
    let cases = (
        budgets,
        Index::strategy(),
        1..=4usize,
        select(&[4096, 64, 7]),
    );
    property(16, cases, |(budget, level, threads, batch_rows)| {
        let own = scan
            .clone()
            .tuned(level.level(), None)
            .memory_bytes(budget)
            .threads(threads)
            .batch_rows(batch_rows);
        let table = own.collect().unwrap();
        assert!(
            table.receipt().peak_bytes() <= budget as u64
                && (budget > 64 << 10 || table.receipt().spilled_bytes() > 0)
        );
        assert_same(&results(&own), &wanted, "a file");
        assert_eq!(csv_of(&own), text);
        assert_same(&results(&table.scan()).2, &wanted.2, "a table");
        assert_eq!(
            table
                .scan()
                .summarize()
                .unwrap()
                .mean("x")
                .unwrap()
                .to_bits(),
            scan.summarize().unwrap().mean("x").unwrap().to_bits()
        );
    });
}

#[test]
fn sums_are_exact_until_their_one_rounding() {
    let columns = select(&[
        (
            "Float64",
            "1e16 -1e16 1 0.1 -0.0 1.7e308 -1.7e308 5e-324 3.25",
        ),
        (
            "Int64",
            "9223372036854775807 -9223372036854775808 9223372036854775806 1 0",
        ),
        (
            "Decimal(38,2)",
            "999999999999999999999999999999999999.99 -0.01 18446744073709551616.00 2.50",
        ),
    ]);
    let cases = (columns, vec(Index::strategy(), 2..42), Tuning::strategy());
    property(100, cases, |((kind, words), choices, tuning)| {
        let texts: Vec<&str> = choices.iter().map(|choice| choice.word(words)).collect();
        let amount = |text: &&str| {
            if kind == "Float64" {
                crate::oracle::compare::summed_value(text, kind)
            } else {
                exact(text)
            }
        };
        let count = exact(&texts.len().to_string());
        let mean = texts.iter().map(amount).sum::<num_rational::BigRational>() / &count;
        let variance = texts
            .iter()
            .map(|text| (amount(text) - &mean).pow(2))
            .sum::<num_rational::BigRational>()
            / (count - exact("1"));
        let summary = tuning
            .apply(Scan::csv(
                stream(format!("x\n{}", texts.join("\n"))),
                format!("x: {kind}").parse().unwrap(),
            ))
            .summarize_with_histograms()
            .unwrap();
        let column = summary.column("x").unwrap();
        assert_eq!(column.mean().ok(), num_traits::ToPrimitive::to_f64(&mean));
        assert_eq!(column.histogram().iter().sum::<u64>(), texts.len() as u64);
        if let Some(squared) =
            num_rational::BigRational::from_float(column.std_dev().unwrap()).map(|root| root.pow(2))
        {
            assert!(
                num_traits::Signed::abs(&(squared - &variance))
                    <= variance * exact("1e-15") + exact("1e-640"),
                "{texts:?}"
            );
        }
    });
    let sum = |csv: &str, kind: &str| {
        Scan::csv(stream(csv), format!("x: {kind}").parse().unwrap())
            .summarize()
            .unwrap()
            .column("x")
            .unwrap()
            .sum()
            .unwrap()
    };
    assert_eq!(sum("x\n1e16\n1\n-1e16", "Float64"), Value::Float(1.0));
    assert_eq!(
        sum("x\n18446744073709551615\n1", "UInt64"),
        Value::Int(1 << 64)
    );
}

#[test]
fn a_mean_of_nothing_or_of_text_is_an_error() {
    let summary = Scan::csv(
        stream("x,s\n,a\n"),
        "x: Float64? \n s: String".parse().unwrap(),
    )
    .summarize()
    .unwrap();
    assert_eq!(
        [summary.mean("x"), summary.mean("s")].map(|mean| mean.unwrap_err().code()),
        ["no-value"; 2]
    );
}

#[test]
fn getters_refuse_the_wrong_type_a_missing_cell_and_a_row_out_of_range() {
    let table = Scan::open(stream(
        "id,x,s,ok\n9007199254740993,1.5,a,true\n2,,b,false\n",
    ))
    .collect()
    .unwrap();
    assert_eq!(table.get::<i64>(0, "id").unwrap(), 9007199254740993);
    assert_eq!(table.get::<f64>(0, "x").unwrap(), 1.5);
    assert_eq!(table.get::<String>(1, "s").unwrap(), "b");
    assert!(!table.get::<bool>(1, "ok").unwrap());
    let errors = [
        table.get::<f64>(1, "id").err(),
        table.get::<f64>(1, "x").err(),
        table.get::<f64>(2, "x").err(),
        table.get::<f64>(0, "y").err(),
    ];
    assert_eq!(
        errors.map(|error| error.unwrap().code()),
        ["usage", "no-value", "usage", "usage"]
    );
    assert_eq!(
        table
            .column::<f64>("x")
            .unwrap()
            .collect::<tamis::Result<Vec<_>>>()
            .unwrap(),
        [Some(1.5), None]
    );
    assert_eq!(
        table
            .filter(col("ok").is_true())
            .run()
            .unwrap()
            .parent()
            .unwrap()
            .rows(),
        2
    );
    assert!(table.to_string().contains("Float64") && table.slice(1..3).is_err());
}

#[test]
fn a_matrix_refuses_what_it_cannot_hold() {
    let matrix = |csv: &str, max_bytes| {
        Scan::open(stream(csv))
            .collect()
            .unwrap()
            .to_matrix(max_bytes)
    };
    assert_eq!(
        matrix("a,b\n9007199254740992,0.5\n-1,2\n", 32).unwrap(),
        tamis::ndarray::array![[9007199254740992.0, 0.5], [-1.0, 2.0]]
    );
    for (csv, max_bytes) in [
        ("a,b\n1,2\n3,4\n", 31),
        ("a,b\n", 99),
        ("a,b\n1,\n2,3\n", 99),
        ("a,b\n1,x\n", 99),
        ("a,b\n9007199254740993,1\n", 99),
    ] {
        assert!(matrix(csv, max_bytes).is_err(), "{csv}");
    }
}

#[test]
fn steps_change_values_before_every_filter() {
    let scan = || {
        Scan::csv(
            stream("n,t,s\n1,69.8,\n2,,b\n3,32.00,c\n"),
            "n: Int64 \n t: Float64@degF? \n s: String?"
                .parse()
                .unwrap(),
        )
    };
    let celsius = || "degC".parse().unwrap();
    let zero = || "0@degC".parse::<tamis::Literal>().unwrap();
    assert_eq!(
        csv_of(&scan().filter(col("t").eq(zero())).fill_missing("t", zero())),
        "n,t,s\n2,32.0,b\n3,32.00,c\n"
    );
    assert_eq!(
        csv_of(
            &scan()
                .fill_missing("t", zero())
                .convert("t", celsius())
                .fill_missing("s", "a,")
        ),
        "n,t,s\n1,21.0,\"a,\"\n2,0.0,b\n3,0.0,c\n"
    );
    assert_eq!(
        csv_of(&scan().select(["t"]).drop_missing().select(["n", "s"])),
        "n,s\n1,\n3,c\n"
    );
    for mistaken in [
        scan().fill_missing("n", 0.5),
        scan().fill_missing("t", 1),
        scan().convert("n", celsius()),
        scan().select([""; 0]),
        scan().fill_missing("n", 1u64 << 63),
    ] {
        assert!(mistaken.explain().is_err());
    }
}

#[test]
fn a_declared_scan_opens_nothing_until_it_runs() {
    let scan =
        Scan::csv("no/such/file.csv", "n: Int64".parse().unwrap()).filter(col("n").between(1, 5));
    assert!(scan.explain().unwrap().contains("n in {1..=5}"));
    assert_eq!(scan.count().unwrap_err().code(), "io");
    assert_eq!(
        scan.filter(col("m").eq(1)).count().unwrap_err().code(),
        "condition"
    );
}

#[test]
fn a_preview_checks_only_up_to_its_last_row_and_says_why_it_stopped() {
    property(20, Tuning::strategy(), |tuning| {
        let scan = |csv: &str| {
            tuning
                .apply(Scan::csv(stream(csv), "n: Int64".parse().unwrap()))
                .filter(col("n").ne(2))
        };
        let outcome = |scan: Scan, rows| {
            scan.preview(rows)
                .map(|table| {
                    (
                        source_rows(&table),
                        table.receipt().stop(),
                        table.receipt().scanned_rows(),
                        table.receipt().is_complete(),
                    )
                })
                .map_err(|error| error.record())
        };
        assert_eq!(
            outcome(scan("n\n1\n2\n3\nx\n"), 2),
            Ok((vec![0, 2], Stop::RowLimit, 3, false))
        );
        assert_eq!(outcome(scan("n\n1\n2\n3\nx\n"), 3), Err(Some(5)));
        assert_eq!(
            outcome(scan("n\n1\n2\n3\nx\n").max_scanned_rows(2), 3),
            Ok((vec![0], Stop::WorkLimit, 2, false))
        );
        assert_eq!(
            outcome(scan("n\n1\n2\n"), 3),
            Ok((vec![0], Stop::EndOfSource, 2, true))
        );
        assert_eq!(
            outcome(scan("n\nx\n"), 0),
            Ok((vec![], Stop::RowLimit, 0, false))
        );
    });
}

#[test]
fn batches_come_in_order_within_their_limit_and_a_consumer_may_stop_or_fail() {
    let (csv, schema) = readings(9000);
    let folder = Folder::new();
    let scan = Scan::csv(folder.file("a.csv", csv), schema)
        .batch_rows(100)
        .threads(3);
    let mut seen = Vec::<i64>::new();
    let receipt = scan.for_each_batch(|batch| {
        assert!(batch.rows() <= 100 && batch.column("site")?.bytes(0).unwrap().starts_with(b"s"));
        seen.extend(batch.column("n")?.as_i64s().unwrap());
        Ok::<_, Error>(if seen.len() < 8000 {
            ControlFlow::Continue(())
        } else {
            ControlFlow::Break(())
        })
    });
    assert_eq!(receipt.unwrap().stop(), Stop::Consumer);
    assert_eq!(&seen[..8000], &(0..8000).collect::<Vec<_>>()[..]);
    assert_eq!(
        scan.for_each_batch(|_| Err::<_, Box<dyn std::error::Error>>("enough".into()))
            .unwrap_err()
            .to_string(),
        "enough"
    );
}

#[test]
fn each_limit_is_an_error_that_names_it() {
    let (csv, schema) = readings(5000);
    let folder = Folder::new();
    let cancelled = CancelToken::new();
    let scan = || Scan::csv(folder.file("a.csv", &csv), schema.clone());
    cancelled.cancel();
    let cases = [
        (scan().max_rows(4999), "max_rows = 4999"),
        (scan().max_scanned_rows(4999), "max_scanned_rows = 4999"),
        (
            scan().max_scanned_bytes(csv.len() as u64 - 1),
            "max_scanned_bytes",
        ),
        (scan().memory_bytes(2000), "memory_bytes = 2000"),
        (scan().memory_bytes(100_000).disk_bytes(0), "disk_bytes = 0"),
        (
            scan().memory_bytes(100_000).disk_bytes(9999),
            "disk_bytes = 9999",
        ),
        (scan().timeout(Duration::ZERO), "timeout"),
        (scan().cancel_token(&cancelled), "cancelled"),
    ];
    for (scan, name) in cases {
        let error = scan.collect().unwrap_err();
        assert!(
            matches!(error.kind(), tamis::ErrorKind::Limit(_)) && error.to_string().contains(name),
            "{error}"
        );
    }
    assert_eq!(
        scan()
            .max_rows(5000)
            .max_scanned_rows(5000)
            .max_scanned_bytes(csv.len() as u64)
            .disk_bytes(0)
            .collect()
            .unwrap()
            .rows(),
        5000
    );
}

#[test]
fn analysis_counts_each_test_and_each_term_in_turn() {
    let analysis = Scan::open(stream("a,b\n1,1\n1,\n0,1\n,0\n1,0\n"))
        .filter("a = 1 and (b = 1 or b is missing)".parse().unwrap())
        .analyze()
        .unwrap();
    assert_eq!(
        analysis
            .tests()
            .iter()
            .map(|test| [test.true_rows, test.false_rows, test.unknown_rows])
            .collect::<Vec<_>>(),
        [[3, 1, 1], [2, 2, 1], [1, 4, 0]]
    );
    assert_eq!(
        analysis
            .terms()
            .iter()
            .map(|term| [term.removed, term.remaining])
            .collect::<Vec<_>>(),
        [[2, 3], [1, 2]]
    );
    assert!(format!("{analysis:#}").contains('█') && !analysis.to_string().contains('█'));
}
