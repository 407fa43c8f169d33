//! The command line's words for the settings that a hint names.
//!
//! **Every hint that is printed must go through [`worded`].** A hint's own `Display`, and
//! `Error::help`, name the methods of the Rust library.

use tamis_core::hint::{Hint, HintPart, Setting, SettingValue};
use tamis_parser::dialect::flag_of;

/// A hint with a flag for each setting, quoted so that it can be pasted into a shell.
pub fn worded(hint: &Hint) -> String {
    hint.worded(flag)
}

/// Whether a hint names a setting that a recipe fixes, and not a limit or a record of the run.
pub fn changes_recipe(hint: &Hint) -> bool {
    use Setting::{Disk, Memory, Rejects, SpillFolder};
    hint.0.iter().any(|part| match part {
        HintPart::Text(_) | HintPart::Setting(Memory | Disk | SpillFolder | Rejects) => false,
        HintPart::Setting(_) => true,
    })
}

fn flag(setting: &Setting) -> String {
    match setting {
        Setting::Memory => "--memory".into(),
        Setting::Duplicates => "--duplicates".into(),
        Setting::Disk => "--disk".into(),
        Setting::SpillFolder => "--spill-dir".into(),
        Setting::Rejects => "--rejects FILE".into(),
        Setting::TotalFloatOrder => "--float-order total".into(),
        Setting::Fill => "--fill".into(),
        Setting::DropMissing => "--drop-missing".into(),
        Setting::TimeZone => "--time-zone NAME".into(),
        Setting::Reference(name) => format!("--ref {}", quoted(&format!("{name}=FILE"))),
        Setting::Filter(condition) => format!("--where {}", quoted(condition)),
        Setting::Type(None) => "--type".into(),
        Setting::Type(Some(line)) => format!("--type {}", quoted(line)),
        _ if *setting == Setting::union() => "--union".into(),
        _ if *setting == Setting::json_lines() => "--input-format jsonl".into(),
        Setting::Dialect(key, value) => dialect_flag(key, value),
    }
}

fn dialect_flag(key: &str, value: &SettingValue) -> String {
    let flag = match flag_of(key) {
        Some(flag) => flag.typed(),
        None => key.to_string(),
    };
    match value {
        SettingValue::Open | SettingValue::Switch(true) => flag,
        SettingValue::Switch(false) => format!("{flag}=false"),
        SettingValue::Number(number) => format!("{flag} {number}"),
        SettingValue::Text(text) if text == "," || text == "." => format!("{flag} {text}"),
        SettingValue::Text(text) => format!("{flag} {}", quoted(text)),
    }
}

/// `text` in the single quotes of a POSIX shell.
fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}
