//! Has the linker put the functions that most commands call side by side.
//!
//! They are a tenth of the code. Scattered over all of it, they take a hundred page faults, which is a
//! third of a small job. `benches/hot_functions.py` makes their list. **A name that no longer exists does
//! no harm**, so the list need not follow every change.

use std::{env, fs, io, path::Path, process::Command};

const LIST: &str = "hot_functions.txt";

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed={LIST}");
    if setting("PROFILE") != "release" || setting("CARGO_CFG_TARGET_OS") != "linux" {
        return Ok(());
    }
    let mut script = String::from("SECTIONS {\n.text.first : {\n");
    for name in fs::read_to_string(LIST)?.lines() {
        script += &format!("*(.text.{name} .text.unlikely.{name})\n");
    }
    script += "}\n} INSERT BEFORE .text;\n";
    let folder = setting("OUT_DIR");
    let path = Path::new(&folder).join("hot_functions.ld");
    fs::write(&path, script)?;
    let argument = format!("-T{}", path.display());
    if linker_takes(&argument, Path::new(&folder))? {
        println!("cargo::rustc-link-arg-bins={argument}");
    }
    Ok(())
}

/// Tries the argument on an empty program, because some linkers, such as mold, refuse such scripts.
fn linker_takes(argument: &str, folder: &Path) -> io::Result<bool> {
    let source = folder.join("empty.rs");
    fs::write(&source, "fn main() {}")?;
    let mut rustc = Command::new(setting("RUSTC"));
    rustc.arg(source).arg("--out-dir").arg(folder);
    rustc.arg("--target").arg(setting("TARGET"));
    rustc.args(setting("CARGO_ENCODED_RUSTFLAGS").split_terminator('\x1f'));
    if let Ok(linker) = env::var("RUSTC_LINKER") {
        rustc.arg(format!("-Clinker={linker}"));
    }
    rustc.arg(format!("-Clink-arg={argument}"));
    Ok(rustc.output()?.status.success())
}

fn setting(name: &str) -> String {
    env::var(name).unwrap_or_default()
}
