//! The command line's words for the settings that a hint names.

use tamis_core::hint::{Hint, Setting, SettingValue};

/// A hint with a flag for each setting, quoted so that it can be pasted into a shell.
pub fn worded(hint: &Hint) -> String {
    hint.worded(flag)
}

fn flag(setting: &Setting) -> String {
    match setting {
        Setting::Memory => "--memory".into(),
        Setting::Disk => "--disk".into(),
        Setting::SpillFolder => "--spill-dir".into(),
        Setting::Rejects => "--rejects FILE".into(),
        Setting::TotalFloatOrder => "--float-order total".into(),
        Setting::Fill => "--fill".into(),
        Setting::DropMissing => "--drop-missing".into(),
        Setting::Filter(condition) => format!("--where {}", quoted(condition)),
        Setting::Type(None) => "--type".into(),
        Setting::Type(Some(line)) => format!("--type {}", quoted(line)),
        Setting::Dialect(key, value) => {
            let name = key.trim_end_matches("_words").replace('_', "-");
            match value {
                SettingValue::Open | SettingValue::Switch(true) => format!("--{name}"),
                SettingValue::Switch(false) => format!("--{name}=false"),
                SettingValue::Number(number) => format!("--{name} {number}"),
                SettingValue::Text(text) if text == "," || text == "." => {
                    format!("--{name} {text}")
                }
                SettingValue::Text(text) => format!("--{name} {}", quoted(text)),
            }
        }
    }
}

fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}
