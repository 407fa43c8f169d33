//! Whatever goes wrong ends in a clear error or a clean exit: no hang, no partial output, and the
//! older file intact.

use std::{
    io::{self, Read, Write},
    ops::ControlFlow,
    process::Stdio,
};

use tamis::{Format, Input, Scan, col};

use crate::{Folder, csv_of, readings};

/// Passes one byte at a time, is interrupted before each, and fails after `left`.
struct Flaky<T> {
    inner: T,
    left: usize,
    calls: usize,
}

impl<T> Flaky<T> {
    fn step(&mut self) -> io::Result<()> {
        self.calls += 1;
        if self.calls % 2 == 1 {
            return Err(io::ErrorKind::Interrupted.into());
        }
        self.left = self
            .left
            .checked_sub(1)
            .ok_or_else(|| io::Error::other("the line went dead"))?;
        Ok(())
    }
}

impl<T: Read> Read for Flaky<T> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        self.step()
            .and_then(|()| self.inner.by_ref().take(1).read(out))
    }
}

impl<T: Write> Write for Flaky<T> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.step().and_then(|()| self.inner.write(&bytes[..1]))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[test]
fn a_reader_may_fail_or_come_up_short_at_each_byte() {
    let (csv, schema) = readings(6);
    let folder = Folder::new();
    let out = folder.file("out.csv", "older");
    for left in 0..=csv.len() + 1 {
        let input = Input::reader(Flaky {
            inner: io::Cursor::new(csv.clone()),
            left,
            calls: 0,
        });
        let scan = if left % 3 == 0 {
            Scan::open(input)
        } else {
            Scan::csv(input, schema.clone())
        };
        let result = scan
            .tuned(tamis_core::simd::Level::best(), Some(16))
            .threads(1 + left % 3)
            .write_csv(&out)
            .map(drop)
            .map_err(|error| error.to_string());
        let (wanted_result, wanted_file) = if left > csv.len() {
            (Ok(()), &csv[..])
        } else {
            (Err("the line went dead".into()), "older")
        };
        assert_eq!(result, wanted_result);
        assert_eq!(std::fs::read_to_string(&out).unwrap(), wanted_file);
        assert_eq!(folder.names(), ["out.csv"]);
    }
}

#[test]
fn a_writer_may_fail_or_come_up_short_at_each_byte() {
    let (csv, schema) = readings(4);
    let folder = Folder::new();
    let scan = Scan::csv(folder.file("a.csv", &csv), schema)
        .tuned(tamis_core::simd::Level::best(), Some(16))
        .threads(2);
    for format in [Format::Csv, Format::Jsonl, Format::Table, Format::Parquet] {
        let mut whole = Vec::new();
        scan.write_to(&mut whole, format).unwrap();
        for left in (0..whole.len())
            .step_by(1 + whole.len() / 300)
            .chain([whole.len()])
        {
            let mut out = Flaky {
                inner: Vec::new(),
                left,
                calls: 0,
            };
            let result = scan
                .write_to(&mut out, format)
                .map(drop)
                .map_err(|error| error.to_string());
            assert_eq!(
                result,
                if left == whole.len() {
                    Ok(())
                } else {
                    Err("the line went dead".into())
                }
            );
            assert_eq!(&out.inner[..], &whole[..left]);
        }
    }
}

#[test]
fn a_budget_may_run_out_at_any_allocation() {
    let (csv, schema) = readings(300);
    let folder = Folder::new();
    let csv = Scan::csv(folder.file("a.csv", csv), schema)
        .fill_missing("x", 0)
        .filter(col("site").ne("s1"));
    csv.write_parquet(folder.path("a.parquet")).unwrap();
    let jobs: [fn(&Scan) -> tamis::Result<String>; 4] = [
        |scan| Ok(scan.summarize()?.to_json()),
        |scan| Ok(csv_of(&scan.collect()?.scan().memory_bytes(1 << 20))),
        |scan| {
            Ok(csv_of(
                &scan.group_by(["site"])?.flat()?.memory_bytes(1 << 20),
            ))
        },
        |scan| {
            Ok(csv_of(
                &scan.align(scan, ["n"])?.flat()?.memory_bytes(1 << 20),
            ))
        },
    ];
    for scan in [csv, Scan::open(folder.path("a.parquet"))] {
        for job in jobs {
            let wanted = job(&scan).unwrap();
            let mut budget = 0;
            let found = loop {
                match job(&scan.clone().memory_bytes(budget)) {
                    Ok(found) => break found,
                    Err(error) => assert_eq!(error.code(), "memory_bytes", "{error}"),
                }
                // Small steps, so that many different allocations are the first to fail.
                budget += 16 + budget / 64;
                assert!(budget < 256 << 10, "{budget}");
            };
            assert_eq!(found, wanted);
        }
    }
}

#[test]
fn a_file_that_is_cut_during_a_run_is_an_error_and_one_that_is_replaced_is_read_whole() {
    let (csv, schema) = readings(20_000);
    let folder = Folder::new();
    for is_cut in [true, false] {
        let path = folder.file("a.csv", &csv);
        let result = Scan::csv(&path, schema.clone())
            .threads(2)
            .memory_bytes(2 << 20)
            .for_each_batch(|_| {
                if is_cut {
                    std::fs::File::options()
                        .write(true)
                        .open(&path)?
                        .set_len(1000)
                } else {
                    std::fs::rename(folder.file("new.csv", "other"), &path)
                }?;
                Ok::<_, tamis::Error>(ControlFlow::Continue(()))
            });
        assert_eq!(
            result
                .map(|receipt| receipt.rows())
                .map_err(|error| error.code()),
            if is_cut { Err("changed") } else { Ok(20_000) }
        );
    }
}

#[test]
fn a_consumer_that_panics_stops_every_worker() {
    let (csv, schema) = readings(50_000);
    let folder = Folder::new();
    let scan = Scan::csv(folder.file("a.csv", csv), schema)
        .threads(4)
        .memory_bytes(4 << 20);
    let panic = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
        scan.for_each_batch::<tamis::Error>(|_| std::panic::resume_unwind(Box::new("mine")))
    }));
    assert_eq!(panic.unwrap_err().downcast_ref::<&str>(), Some(&"mine"));
    assert_eq!(scan.count().unwrap(), 50_000);
}

#[test]
fn endless_input_is_refused_within_the_budget() {
    let schema = || "s: String".parse().unwrap();
    let endless = |start: &'static [u8], byte| Input::reader(start.chain(io::repeat(byte)));
    let error = Scan::csv(endless(b"s\nfine\n\"open", b'\n'), schema())
        .memory_bytes(4 << 20)
        .count()
        .unwrap_err();
    assert!(
        error.code() == "memory_bytes"
            && error.record() == Some(3)
            && error.help().unwrap().contains("quote"),
        "{error:?}"
    );
    assert_eq!(
        Scan::csv(endless(b"s\nstray\"\n", b'\n'), schema())
            .count()
            .unwrap_err()
            .code(),
        "stray-quote"
    );
    assert_eq!(
        Scan::open(endless(b"", b'a'))
            .memory_bytes(4 << 20)
            .count()
            .unwrap_err()
            .code(),
        "memory_bytes"
    );
    assert!(
        Scan::open(endless(b"a", b','))
            .memory_bytes(4 << 20)
            .count()
            .is_err()
    );

    let mut member = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::best());
    member.write_all(&vec![b'a'; 1 << 20]).unwrap();
    let bomb = member.finish().unwrap().repeat(10_000);
    assert_eq!(
        Scan::open(crate::oracle::stream(bomb))
            .memory_bytes(4 << 20)
            .count()
            .unwrap_err()
            .code(),
        "memory_bytes"
    );
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_is_an_error_and_leaves_the_older_file() {
    let (csv, _) = readings(20_000);
    let folder = Folder::new();
    assert!(
        Scan::open(folder.file("a.csv", csv))
            .write_csv("/dev/full")
            .unwrap_err()
            .to_string()
            .contains("/dev/full: No space")
    );
    folder.file("out.csv", "older");
    // A cap on the size of files stands in for a full disk.
    for (arguments, words) in [
        ("filter a.csv -o out.csv", "out.csv"),
        (
            "unique a.csv --memory 200KiB --spill-dir . -o out.csv",
            "cannot spill",
        ),
    ] {
        let script = format!("trap '' XFSZ; ulimit -f 64; exec \"$0\" {arguments}");
        let output = std::process::Command::new("sh")
            .args(["-c", &script, env!("CARGO_BIN_EXE_tamis")])
            .current_dir(folder.path(""))
            .output()
            .unwrap();
        assert!(
            output.status.code() == Some(1)
                && String::from_utf8_lossy(&output.stderr).contains(words),
            "{output:?}"
        );
        assert_eq!(folder.names(), ["a.csv", "out.csv"]);
        assert_eq!(std::fs::read(folder.path("out.csv")).unwrap(), b"older");
    }
}

#[test]
fn a_closed_pipe_ends_the_run_quietly() {
    let folder = Folder::new();
    folder.file("a.csv", readings(60_000).0);
    let mut child = folder
        .tamis()
        .args(["filter", "a.csv"])
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    child
        .stdout
        .take()
        .unwrap()
        .read_exact(&mut [0; 10])
        .unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(0));
    assert_eq!(output.stderr, b"");
}
