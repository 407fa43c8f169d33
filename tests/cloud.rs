//! Object storage, through the command line, against a real S3 server on loopback.
//!
//! Most tests are ignored unless they are asked for. They need the feature `cloud`, and a server that
//! takes any keys:
//!
//! ```sh
//! moto_server --host 127.0.0.1 --port 9000 &
//! TAMIS_TEST_S3=127.0.0.1:9000 cargo test --features cloud --test cloud -- --ignored
//! ```

#[path = "cloud/bucket.rs"]
mod bucket;
#[path = "cloud/proxy.rs"]
mod proxy;
#[cfg(feature = "cloud")]
#[path = "cloud/transfers.rs"]
mod transfers;

use std::{
    fmt::Write,
    fs::{self, File},
    hash::{DefaultHasher, Hash, Hasher},
    sync::{Arc, Once},
    time::Duration,
};

use arrow_array::{ArrayRef, Int64Array, RecordBatch, StringArray};
use bucket::{ACCESS_KEY, Bucket, SECRET_KEY, error_of, stdout_of};
use parquet::{
    arrow::ArrowWriter,
    file::properties::{EnabledStatistics, WriterProperties},
};
use proxy::Action;

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// About 40 bytes for each row, with line ends inside quotes.
fn csv(rows: u64) -> String {
    let mut text = String::from("id,k,note\n");
    for id in 0..rows {
        writeln!(text, "{id},{},\"{:020}\nend\"", id % 7, hash(id)).unwrap();
    }
    text
}

/// Writes `a.parquet` to both places, with sorted ids, and gives its size.
fn put_parquet(bucket: &Bucket, group_rows: usize, statistics: EnabledStatistics) -> usize {
    let ids = 0..400_000i64;
    let notes = ids.clone().map(|id| format!("{:020}", hash(id)));
    let columns: [(&str, ArrayRef); 3] = [
        ("id", Arc::new(Int64Array::from_iter_values(ids.clone()))),
        (
            "k",
            Arc::new(Int64Array::from_iter_values(ids.map(|id| id % 7 * 2))),
        ),
        ("note", Arc::new(StringArray::from_iter_values(notes))),
    ];
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    let properties = WriterProperties::builder()
        .set_max_row_group_row_count(Some(group_rows))
        .set_data_page_row_count_limit(2000)
        .set_dictionary_page_size_limit(1000)
        .set_statistics_enabled(statistics);
    let file = File::create(bucket.folder.path().join("a.parquet")).unwrap();
    let mut writer = ArrowWriter::try_new(file, batch.schema(), Some(properties.build())).unwrap();
    writer.write(&batch).unwrap();
    writer.close().unwrap();
    bucket.put_file("a.parquet")
}

#[cfg(not(feature = "cloud"))]
#[test]
fn a_build_without_the_feature_says_how_to_get_it() {
    let read = tamis::Scan::open("https://127.0.0.1/a.csv?signature=secret").count();
    let scan = tamis::Scan::open("examples/visits.csv");
    let written = scan.write("s3://bucket/a.csv", tamis::Format::Csv);
    for error in [read.unwrap_err(), written.unwrap_err()] {
        let message = format!("{error:#}");
        assert!(message.contains("/a.csv: ") && message.contains("`cloud` feature"));
        assert!(!message.contains("secret"));
    }
}

#[test]
#[ignore = "needs an S3 server"]
fn every_format_is_written_and_read_as_a_local_file_is() {
    let bucket = Bucket::new();
    bucket.put_both("a.csv", csv(30_000));
    for name in ["b.csv", "b.csv.gz", "b.tsv.zst", "b.parquet"] {
        bucket.prints(&format!("filter @a.csv -o @{name}"));
        bucket.prints(&format!("filter a.csv -o {name}"));
        for command in [
            "filter FILE -w k=3",
            "filter FILE -w k=3 --memory 4MB",
            "head FILE",
            "tally FILE --by k",
        ] {
            let remote = bucket.prints(&command.replace("FILE", &format!("@{name}")));
            assert!(
                remote == bucket.prints(&command.replace("FILE", name)),
                "{command}: {name}"
            );
        }
    }
}

#[test]
#[ignore = "needs an S3 server"]
fn folders_and_patterns_choose_the_files_that_they_do_on_a_disk() {
    let bucket = Bucket::new();
    let keys = [
        "a/1.csv",
        "a/b/2.csv",
        "a/b-3.csv",
        "a/.4.csv",
        "a/_tmp/5.csv",
        "ab/6.csv",
        "c/%2A.csv",
        "c/8%20%25.csv",
    ];
    for (number, key) in (1..).zip(keys) {
        bucket.put(key, format!("n\n{number}\n"));
    }
    bucket.put("a/_SUCCESS", "");
    for marker in ["a/empty/", "a/v1.0/", "a/b/v2.0_%24folder%24", "new.d/"] {
        bucket.put(marker, "");
    }
    for (path, expected) in [
        ("a", "1 2 3"),
        ("a/", "1 2 3"),
        ("a/*.csv", "1 3"),
        ("a/b*", "2 3"),
        ("a*/*.csv", "1 3 6"),
        ("**/2.csv", "2"),
        ("c/*.csv", "7"),
        ("c/*", "7 8"),
        ("", "1 2 3 6 7 8"),
    ] {
        let printed = bucket.prints(&format!("filter @{path}"));
        assert!(
            printed.lines().skip(1).eq(expected.split(' ')),
            "{path}: {printed}"
        );
    }
    assert!(error_of(bucket.run("count @a/*.tsv")).contains("a/*.tsv: no file matches"));
    bucket.put("nothing.csv", "");
    assert!(error_of(bucket.run("count @nothing.csv")).contains("empty"));
    bucket.put("a/nothing.csv", "");
    assert!(error_of(bucket.run("count @a")).contains("a/nothing.csv"));
    bucket.prints("filter @a/1.csv --add k=1 -o @new.d --partition-by k");
}

#[test]
#[ignore = "needs an S3 server"]
fn a_listing_of_2500_objects_is_read_whole() {
    let bucket = Bucket::new();
    let numbers: Vec<u32> = (0..2500).collect();
    let put = |number: &u32| bucket.put(&format!("many/{number:04}.csv"), format!("n\n{number}\n"));
    std::thread::scope(|scope| {
        for some in numbers.chunks(250) {
            scope.spawn(|| some.iter().for_each(put));
        }
    });
    let proxy = bucket.proxy(|_| Action::Pass);
    let printed = stdout_of(bucket.run_through(&proxy, "filter @many"));
    assert!(
        printed
            .lines()
            .skip(1)
            .map(|line| line.parse::<u32>().unwrap())
            .eq(numbers)
    );
    let requests = proxy.requests();
    assert!(
        requests
            .iter()
            .any(|request| request.head.contains("continuation-token"))
    );
    assert!(requests.len() < 2600, "{}", requests.len());
}

#[test]
#[ignore = "needs an S3 server"]
fn a_lookup_fetches_little_of_a_parquet_file() {
    let bucket = Bucket::new();
    for (group_rows, statistics, max_requests) in [
        (10_000, EnabledStatistics::Chunk, 2),
        (400_000, EnabledStatistics::Page, 12),
    ] {
        let size = put_parquet(&bucket, group_rows, statistics);
        let proxy = bucket.proxy(|_| Action::Pass);
        let found = stdout_of(bucket.run_through(&proxy, "filter @a.parquet -w id=234567"));
        assert_eq!(
            found,
            format!("id,k,note\n234567,8,{:020}\n", hash(234_567i64))
        );
        assert!(
            proxy.reply_bytes() < size / 20,
            "{} of {size}",
            proxy.reply_bytes()
        );
        assert!(
            proxy.requests().len() <= max_requests,
            "{}",
            proxy.requests().len()
        );
        for condition in [
            "k=3",
            "k=4",
            "id%50000<3000",
            "(id<10)or(id>399000)",
            "note<'0001'",
        ] {
            for memory in ["8MB", "256MB"] {
                let command = format!("filter FILE -w {condition} --memory {memory}");
                let remote = bucket.prints(&command.replace("FILE", "@a.parquet"));
                assert!(
                    remote == bucket.prints(&command.replace("FILE", "a.parquet")),
                    "{command}"
                );
            }
        }
    }
}

#[test]
#[ignore = "needs an S3 server"]
fn through_faults_every_run_gives_the_right_rows_or_a_clear_error() {
    let bucket = Bucket::new();
    bucket.put_both("a.csv", csv(50_000));
    put_parquet(&bucket, 50_000, EnabledStatistics::Page);
    bucket.prints("filter a.csv -o a.csv.gz");
    bucket.put_file("a.csv.gz");
    let mut successes = 0;
    for seed in 0..12u64 {
        let name = ["a.csv", "a.parquet", "a.csv.gz"][seed as usize % 3];
        let proxy = bucket.proxy(move |request| match hash((seed, request.number)) % 12 {
            0 => Action::Reply(500, String::new()),
            1 => Action::Reply(503, "<Error><Code>SlowDown</Code></Error>".into()),
            2 => Action::Reset,
            3 => Action::ShortBody,
            4 => Action::Delay(Duration::from_millis(100)),
            _ => Action::Pass,
        });
        let command = format!("filter @{name} -w k=4 --memory 16MB -o @{seed}.csv");
        let output = bucket.run_through(&proxy, &command);
        if output.status.success() {
            successes += 1;
            let expected = bucket.prints(&format!("filter {name} -w k=4"));
            assert!(
                bucket.prints(&format!("filter @{seed}.csv")) == expected,
                "{command}"
            );
        } else {
            assert!(error_of(output).contains("error: s3://"));
        }
    }
    assert!(successes >= 10, "faults must be retried: {successes}");
}

#[test]
#[ignore = "needs an S3 server"]
fn a_lasting_failure_is_one_error_that_names_the_object_and_no_secret() {
    let bucket = Bucket::new();
    bucket.put("a.csv", csv(10_000));
    let refusal = || {
        let keys = format!("<AWSAccessKeyId>{ACCESS_KEY}</AWSAccessKeyId>{SECRET_KEY}");
        Action::Reply(
            403,
            format!("<Error><Code>SignatureDoesNotMatch</Code>{keys}</Error>"),
        )
    };
    type Fault = fn() -> Action;
    let cases: [(&str, Fault, &str); 5] = [
        ("b.csv", || Action::Pass, "no such object"),
        (
            "a.csv",
            refusal,
            "refused the request: 403 Forbidden (SignatureDoesNotMatch)",
        ),
        ("a.csv", || Action::Reply(503, String::new()), "503"),
        ("a.csv", || Action::Reset, "the request failed"),
        ("a.csv", || Action::ShortBody, "the connection was cut"),
    ];
    std::thread::scope(|scope| {
        for (name, action, expected) in cases {
            let bucket = &bucket;
            scope.spawn(move || {
                let proxy = bucket.proxy(move |_| action());
                let message = error_of(bucket.run_through(&proxy, &format!("count @{name}")));
                assert!(
                    message.contains(&format!("s3://{}/{name}: ", bucket.name)),
                    "{message}"
                );
                assert!(message.contains(expected), "{message}");
            });
        }
    });
    let message = error_of(bucket.run("count s3://made-up:made-up/secret@bucket/a.csv"));
    assert!(message.contains("s3://bucket/a.csv: "), "{message}");
    let mut plain = bucket.command(bucket.server, "count @a.csv");
    let message = error_of(plain.env_remove("AWS_ALLOW_HTTP").output().unwrap());
    assert!(message.contains("AWS_ALLOW_HTTP=true"), "{message}");
}

#[test]
#[ignore = "needs an S3 server"]
fn an_object_that_is_replaced_during_a_run_is_an_error() {
    let bucket = Bucket::new();
    let text = csv(100_000);
    put_parquet(&bucket, 50_000, EnabledStatistics::Chunk);
    let parquet = fs::read(bucket.folder.path().join("a.parquet")).unwrap();
    for (name, bytes) in [("a.csv", text.as_bytes()), ("a.parquet", &parquet)] {
        // Without a signature, the proxy may drop the condition, as some servers ignore it.
        for keeps_condition in [true, false] {
            bucket.put(name, bytes);
            let mut newer = bytes.to_vec();
            newer[12] ^= 1;
            let server = bucket.server;
            let path = format!("{}/{name}", bucket.name);
            let replacement = Once::new();
            let proxy = bucket.proxy(move |request| {
                if request.number >= 2 {
                    replacement.call_once(|| drop(bucket::request(server, "PUT", &path, &newer)));
                }
                if keeps_condition {
                    Action::Pass
                } else {
                    Action::Without("if-match")
                }
            });
            let mut command = bucket.command(
                proxy.address,
                &format!("filter @{name} --memory 16MB -o out.csv"),
            );
            let message = error_of(command.env("AWS_SKIP_SIGNATURE", "true").output().unwrap());
            assert!(
                message.contains(name) && message.contains("changed while it was read"),
                "{message}"
            );
            assert!(!bucket.folder.path().join("out.csv").exists());
        }
    }
}

#[test]
#[ignore = "needs an S3 server"]
fn a_failed_upload_leaves_nothing() {
    let bucket = Bucket::new();
    let text = csv(500_000);
    fs::write(bucket.folder.path().join("a.csv"), &text).unwrap();
    fs::write(bucket.folder.path().join("bad.csv"), csv(10) + "1,2\n").unwrap();
    error_of(bucket.run("filter bad.csv -o @out.csv"));
    assert!(bucket.is_empty());
    for (arguments, refused) in [
        ("filter a.csv -o @out.csv", "partNumber=2"),
        (
            "filter a.csv -w id<99 -o @out --partition-by k",
            "PUT k%3D5",
        ),
    ] {
        let proxy = bucket.proxy(move |request| {
            if refused.split(' ').all(|word| request.head.contains(word)) {
                return Action::Reply(403, String::new());
            }
            Action::Pass
        });
        assert!(error_of(bucket.run_through(&proxy, arguments)).contains("/out"));
        assert!(bucket.is_empty(), "{arguments}");
    }
    bucket.prints("filter a.csv -o @out.csv");
    assert!(bucket.prints("filter @out.csv") == text);
}

#[test]
#[ignore = "needs an S3 server"]
fn partitions_are_written_appended_and_read_back() {
    let bucket = Bucket::new();
    bucket.put("a.csv", csv(70));
    let write = "filter @a.csv -o @out --format parquet --partition-by";
    bucket.prints(&format!("{write} k"));
    assert!(error_of(bucket.run(&format!("{write} k"))).contains("is taken"));
    assert!(error_of(bucket.run(&format!("{write} id --append"))).contains("is partitioned by"));
    bucket.prints(&format!("{write} k --append"));
    assert_eq!(bucket.prints("count @out -w k=3").trim(), "20");
}

#[test]
#[ignore = "needs an S3 server"]
fn a_web_server_is_read_with_or_without_ranges() {
    let bucket = Bucket::new();
    bucket.put_both("a.csv", csv(10_000));
    for has_ranges in [true, false] {
        let proxy = bucket.proxy(move |_| {
            if has_ranges {
                Action::Pass
            } else {
                Action::Without("range")
            }
        });
        let url = format!("http://{}/{}", proxy.address, bucket.name);
        let run = |arguments: String| {
            let mut command = bucket.command(proxy.address, &arguments);
            command.env("TAMIS_ALLOW_HTTP", "true").output().unwrap()
        };
        let count = format!("count {url}/a.csv?token=made-up");
        assert!(error_of(bucket.run(&count)).contains("TAMIS_ALLOW_HTTP=true"));
        assert_eq!(stdout_of(run(count)).trim(), "10000");
        assert!(
            proxy
                .requests()
                .iter()
                .all(|request| request.head.contains("a.csv?token=made-up"))
        );
        assert!(error_of(run(format!("count {url}/b.csv?token=made-up"))).contains("b.csv: "));
        assert!(
            error_of(run(format!("filter a.csv -o {url}/c.csv?token=made-up")))
                .contains("only be read")
        );
    }
}

#[test]
fn the_secrets_of_a_url_are_not_stored() {
    let scan = tamis::Scan::open("https://me:made-up@127.0.0.1/a.csv?token=made-up");
    let recipe = scan.to_json().unwrap();
    assert!(recipe.contains("\"https://127.0.0.1/a.csv\"") && !recipe.contains("made-up"));
}

#[test]
#[ignore = "needs an S3 server"]
fn a_signed_url_is_read_and_never_shown() {
    let bucket = Bucket::new();
    bucket.put("a.csv", csv(10));
    let url = format!(
        "http://{}/{}/a.csv?token=made-up",
        bucket.server, bucket.name
    );
    for arguments in [
        "count URL --receipt r.json",
        "explain URL",
        "check URL --json",
    ] {
        let mut command = bucket.command(bucket.server, &arguments.replace("URL", &url));
        let output = command.env("TAMIS_ALLOW_HTTP", "true").output().unwrap();
        let notes = String::from_utf8_lossy(&output.stderr).into_owned();
        let receipt = fs::read_to_string(bucket.folder.path().join("r.json")).unwrap();
        let all = stdout_of(output) + &notes + &receipt;
        assert!(
            receipt.contains("/a.csv") && !all.contains("made-up"),
            "{all}"
        );
    }
}

#[test]
#[ignore = "needs an S3 server"]
fn requests_keep_to_the_time_and_the_memory_of_their_run() {
    let bucket = Bucket::new();
    bucket.put_both("a.csv", csv(100_000));
    let proxy = bucket.proxy(|_| Action::Delay(Duration::from_secs(3600)));
    for arguments in ["count @a.csv", "filter a.csv -w id<9 -o @b.csv"] {
        let output = bucket.run_through(&proxy, &format!("{arguments} --timeout 3"));
        assert!(error_of(output).contains("timeout"));
    }
    let proxy = bucket.proxy(|_| Action::Pass);
    let count = stdout_of(bucket.run_through(&proxy, "count @a.csv --memory 2MB"));
    assert_eq!(count.trim(), "100000");
    assert!(
        proxy
            .requests()
            .iter()
            .all(|request| request.reply_bytes < 250_000)
    );
}
