//! The files and folders that tests work on.

use std::{
    fs,
    io::{Cursor, Write},
    path::PathBuf,
    process::Command,
};

use tamis::{Format, Scan, Schema};
use zip::{CompressionMethod, ZipWriter, write::SimpleFileOptions};

/// A folder that is removed when it is dropped.
pub struct Folder(tempfile::TempDir);

impl Folder {
    /// Makes an empty folder.
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// The path of a file in the folder, which need not exist.
    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Writes a file, with any folders that its name has, and gives its path.
    pub fn file(&self, name: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, bytes).unwrap();
        path
    }

    /// The sorted names of what the folder holds.
    pub fn names(&self) -> Vec<String> {
        let entries = fs::read_dir(&self.0).unwrap();
        let mut names: Vec<String> = entries
            .map(|entry| entry.unwrap().file_name().into_string().unwrap())
            .collect();
        names.sort();
        names
    }

    /// The command line, to be run in this folder.
    pub fn tamis(&self) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_tamis"));
        command.current_dir(&self.0);
        command
    }
}

/// A zip archive of some files, each after its name.
pub fn zipped(method: CompressionMethod, files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    let options = SimpleFileOptions::default().compression_method(method);
    for (name, bytes) in files {
        zip.start_file(*name, options).unwrap();
        zip.write_all(bytes).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

/// The kept rows as CSV.
#[track_caller]
pub fn csv_of(scan: &Scan) -> String {
    let mut csv = Vec::new();
    scan.write_to(&mut csv, Format::Csv).unwrap();
    String::from_utf8(csv).unwrap()
}

/// A CSV file and its schema. Each row has its number, a float that is sometimes missing, one of a
/// few sites, and a text of two lines that needs quotes.
pub fn readings(rows: usize) -> (String, Schema) {
    let mut csv = "n,x,site,note\n".to_string();
    for n in 0..rows {
        let x = if n % 11 == 3 {
            String::new()
        } else {
            format!("{}e{}", n * 7919 % 1000, n % 17)
        };
        let site = n * n % 7;
        csv += &format!("{n},{x},s{site},\"say \"\"{n}\"\",\nok\"\n");
    }
    let schema = "n: Int64\nx: Float64?\nsite: String\nnote: String";
    (csv, schema.parse().unwrap())
}
