//! Where output goes, and compressed files in both directions.

use std::{
    fs,
    io::{Read, Write},
};

use flate2::{GzBuilder, read::GzDecoder};
use tamis::{Format, Scan};

use crate::{Folder, csv_of, readings};

const ZSTD_MAGIC: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];

/// A zstd frame with a window of 2^`window_log` bytes, which stores a short text as it is.
fn zstd_frame(text: &str, window_log: u8) -> Vec<u8> {
    let last_raw_block = (text.len() as u32) << 3 | 1;
    let header = [0, (window_log - 10) << 3];
    [
        &ZSTD_MAGIC,
        &header[..],
        &last_raw_block.to_le_bytes()[..3],
        text.as_bytes(),
    ]
    .concat()
}

/// A gzip member that states its own length, as BGZF does.
fn bgzf_block(text: &[u8]) -> Vec<u8> {
    let builder = GzBuilder::new().extra(*b"BC\x02\0\0\0");
    let mut encoder = builder.write(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text).unwrap();
    let mut block = encoder.finish().unwrap();
    let stated = u16::try_from(block.len() - 1).unwrap();
    block[16..18].copy_from_slice(&stated.to_le_bytes());
    block
}

#[test]
fn compressed_files_are_read_whatever_lies_between_their_frames() {
    let skippable = b"\x50\x2a\x4d\x18\x04\0\0\0abcd".to_vec();
    let folder = Folder::new();
    for parts in [
        [skippable.clone(), zstd_frame("n\n1\n2\n", 20), skippable],
        [
            zstd_frame("n\n1", 10),
            zstd_frame("\n2", 25),
            zstd_frame("\n", 10),
        ],
        [
            [bgzf_block(b"n\n1"), bgzf_block(b"\n2\n")].concat(),
            bgzf_block(b""),
            vec![0; 10_000],
        ],
    ] {
        let scan = Scan::open(folder.file("data", parts.concat()));
        for threads in [1, 2] {
            assert_eq!(csv_of(&scan.clone().threads(threads)), "n\n1\n2\n");
        }
    }
}

#[test]
fn damage_after_the_first_frame_is_an_error() {
    let folder = Folder::new();
    let gzip = [bgzf_block(b"n\n1\n"), bgzf_block(b"")].concat();
    let zstd = zstd_frame("n\n1\n", 10);
    for parts in [
        [&gzip[..], &[0; 9], &gzip],
        [&gzip, &gzip[..gzip.len() - 1], b""],
        [&gzip, b"2\n", b""],
        [&zstd, &zstd[..zstd.len() - 1], b""],
        [&zstd, b"\x50\x2a\x4d\x18\x04\0\0\0ab", b""],
        [&zstd, b"2\n", b""],
    ] {
        let scan = Scan::open(folder.file("data", parts.concat()));
        for threads in [1, 2] {
            assert!(scan.clone().threads(threads).count().is_err(), "{parts:?}");
        }
    }
}

#[test]
fn many_blocks_keep_their_order_in_both_directions() {
    let (csv, schema) = readings(90_000);
    let folder = Folder::new();
    let source = Scan::csv(folder.file("a.csv", &csv), schema.clone()).memory_bytes(64 << 20);
    folder.file(
        "bgzf.gz",
        csv.as_bytes()
            .chunks(60_000)
            .chain([&b""[..]])
            .flat_map(bgzf_block)
            .collect::<Vec<_>>(),
    );
    for name in ["a.csv.gz", "a.csv.zst"] {
        let [alone, together] = [1, 2].map(|threads| {
            source
                .clone()
                .threads(threads)
                .write_csv(folder.path(name))
                .unwrap();
            fs::read(folder.path(name)).unwrap()
        });
        assert!(alone == together, "{name}");
    }
    for name in ["a.csv.gz", "a.csv.zst", "bgzf.gz"] {
        let scan = Scan::csv(folder.path(name), schema.clone()).threads(2);
        assert!(csv_of(&scan) == csv, "{name}");
    }

    // This decoder stops after the first member.
    let mut text = String::new();
    let file = fs::File::open(folder.path("a.csv.gz")).unwrap();
    GzDecoder::new(file).read_to_string(&mut text).unwrap();
    assert!(text == csv);
}

#[test]
fn a_file_that_is_cut_between_frames_is_an_error() {
    let folder = Folder::new();
    let csv = format!("n\n{}", "1234567\n".repeat(100_000));
    let source = Scan::open(folder.file("a.csv", &csv)).memory_bytes(8 << 20);
    source.write_csv(folder.path("a.csv.zst")).unwrap();
    let zstd = fs::read(folder.path("a.csv.zst")).unwrap();
    let frame_starts = (1..zstd.len()).filter(|&at| zstd[at..].starts_with(&ZSTD_MAGIC));
    let mut cut_files: Vec<Vec<u8>> = frame_starts.map(|at| zstd[..at].to_vec()).collect();
    assert!(!cut_files.is_empty(), "the file should have several frames");
    cut_files.push(csv.as_bytes().chunks(60_000).flat_map(bgzf_block).collect());
    cut_files.push([bgzf_block(b"n\n1\n"), vec![0; 100]].concat());

    for threads in [1, 2] {
        let count = |bytes: &[u8]| Scan::open(folder.file("b", bytes)).threads(threads).count();
        assert_eq!(count(&zstd).unwrap(), 100_000);
        for bytes in &cut_files {
            let error = count(bytes).unwrap_err();
            assert!(error.to_string().contains("cut short"), "{error}");
        }
    }
}

#[test]
fn our_zstd_has_a_checksum() {
    let folder = Folder::new();
    let path = folder.path("a.csv.zst");
    Scan::open(folder.file("a.csv", "n\n1234\n"))
        .write_csv(&path)
        .unwrap();
    let mut bytes = fs::read(&path).unwrap();
    let digit = bytes.windows(4).position(|text| text == b"1234").unwrap();
    bytes[digit] = b'9';
    let error = Scan::open(folder.file("b.csv.zst", bytes))
        .count()
        .unwrap_err();
    assert!(error.to_string().contains("checksum"), "{error}");
}

#[test]
fn the_long_names_of_compressions_compress_too() {
    let folder = Folder::new();
    let scan = Scan::open(folder.file("a.csv", "n\n1\n"));
    for (name, magic) in [
        ("b.csv.gzip", &b"\x1f\x8b"[..]),
        ("b.csv.zstd", &ZSTD_MAGIC),
    ] {
        scan.write_csv(folder.path(name)).unwrap();
        assert!(fs::read(folder.path(name)).unwrap().starts_with(magic));
    }
}

#[test]
fn gzip_is_read_in_the_smallest_budget() {
    let (csv, _) = readings(5_000);
    let folder = Folder::new();
    let path = folder.path("a.csv.gz");
    Scan::open(folder.file("a.csv", csv))
        .write_csv(&path)
        .unwrap();
    assert_eq!(
        Scan::open(path).memory_bytes(64 << 10).count().unwrap(),
        5_000
    );
}

#[test]
fn rejects_can_be_read_back_in_each_format() {
    let folder = Folder::new();
    let data = folder.file("a.csv", b"s\nfine\nb\xffd\n");
    for name in ["r.parquet", "r.csv.gz", "r.tsv.zst"] {
        let scan = Scan::csv(&data, "s: String".parse().unwrap()).rejects(folder.path(name));
        assert_eq!(scan.count().unwrap(), 1);
    }
    let parquet = Scan::parquet(folder.path("r.parquet")).select(["line", "text"]);
    assert_eq!(csv_of(&parquet), "line,text\n3,b\\xffd\n");
    for name in ["r.csv.gz", "r.tsv.zst"] {
        let mut command = folder.tamis();
        command.args(["filter", name, "--encoding", "latin1", "-s", "line,text"]);
        assert_eq!(
            command.output().unwrap().stdout,
            "line,text\n3,bÿd\n".as_bytes()
        );
    }
}

#[test]
fn the_format_of_a_path_looks_past_its_compression() {
    assert_eq!(Format::of_path("a.TSV.gz").unwrap(), Format::Tsv);
    assert_eq!(Format::of_path("a.jsonl.gzip").unwrap(), Format::Jsonl);
    assert_eq!(Format::of_path("a.dat").unwrap(), Format::Csv);
    assert!(Format::of_path("a.xlsx").is_err());
}

#[cfg(unix)]
#[test]
fn an_open_descriptor_is_written_and_not_replaced() {
    let folder = Folder::new();
    folder.file("a.csv", "n\n1\n");
    for script in [
        "echo old > log; \"$0\" filter a.csv -o /dev/stdout >> log; echo new >> log",
        "(echo old; \"$0\" filter a.csv -o /dev/stdout; echo new) > log",
        "echo old > log; \"$0\" filter a.csv -o /dev/fd/3 3>> log; echo new >> log",
    ] {
        let mut shell = std::process::Command::new("sh");
        shell.args(["-c", script, env!("CARGO_BIN_EXE_tamis")]);
        shell.current_dir(folder.path("")).status().unwrap();
        let log = fs::read_to_string(folder.path("log")).unwrap();
        assert_eq!(log, "old\nn\n1\nnew\n", "{script}");
    }
}

#[cfg(unix)]
#[test]
fn a_dangling_link_is_written_through() {
    let folder = Folder::new();
    std::os::unix::fs::symlink("target.csv", folder.path("link.csv")).unwrap();
    let scan = Scan::open(folder.file("a.csv", "n\n1\n"));
    scan.write_csv(folder.path("link.csv")).unwrap();
    assert!(folder.path("link.csv").is_symlink());
    assert_eq!(fs::read(folder.path("target.csv")).unwrap(), b"n\n1\n");
}

#[cfg(target_os = "linux")]
#[test]
fn output_does_not_appear_without_its_receipt() {
    let folder = Folder::new();
    folder.file("a.csv", "n\n1\n");
    for receipt in ["no/such/folder.json", "/dev/full"] {
        let mut command = folder.tamis();
        command.args(["filter", "a.csv", "-o", "b.csv", "--receipt", receipt]);
        assert_eq!(command.output().unwrap().status.code(), Some(1));
        assert_eq!(folder.names(), ["a.csv"]);
    }
}

/// A table of numbers, as CSV.
fn wide_table(columns: usize, rows: usize) -> String {
    let names: Vec<String> = (0..columns).map(|column| format!("c{column}")).collect();
    let mut csv = names.join(",") + "\n";
    for row in 0..rows {
        let fields: Vec<String> = (0..columns)
            .map(|column| (row * column % 1009).to_string())
            .collect();
        csv += &(fields.join(",") + "\n");
    }
    csv
}

#[test]
fn a_wide_table_becomes_parquet_in_a_small_budget() {
    let csv = wide_table(1_000, 600);
    let folder = Folder::new();
    let scan = Scan::open(folder.file("a.csv", &csv)).memory_bytes(8 << 20);
    let receipt = scan.write_parquet(folder.path("a.parquet")).unwrap();
    assert!(receipt.spilled_bytes() > 0, "the footer should not fit");
    assert!(csv_of(&Scan::parquet(folder.path("a.parquet"))) == csv);
}
