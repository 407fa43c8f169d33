//! Python's words for the settings that a hint names.
//!
//! **Every hint that reaches Python must go through [`worded`].** A hint's own `Display`, and the
//! alternate form of an error's, name the methods of the Rust library.

use tamis_core::hint::{Hint, Setting, SettingValue};

/// A hint with a method or a keyword for each setting, written so that it can be pasted into code.
pub fn worded(hint: &Hint) -> String {
    hint.worded(code)
}

fn code(setting: &Setting) -> String {
    match setting {
        Setting::Memory => "with_options(memory_bytes=...)".into(),
        Setting::Duplicates => "duplicates=True".into(),
        Setting::Disk => "with_options(disk_bytes=...)".into(),
        Setting::SpillFolder => "with_options(spill_dir=...)".into(),
        Setting::Rejects => "with_options(rejects=...)".into(),
        Setting::TotalFloatOrder => r#"with_options(float_order="total")"#.into(),
        Setting::Fill => "fill_missing()".into(),
        Setting::DropMissing => "drop_missing()".into(),
        Setting::TimeZone => "time_zone()".into(),
        Setting::Reference(name) => format!("reference({name:?}, scan)"),
        Setting::Filter(condition) => format!("filter({})", string_literal(condition)),
        Setting::Type(None) => "types=[...]".into(),
        Setting::Type(Some(line)) => format!("types=[{}]", string_literal(line)),
        // The key of a dialect setting is also its keyword in `tamis.scan`.
        Setting::Dialect(key, value) => format!("{key}={}", keyword_value(value)),
    }
}

/// A text is valid for a list too, because a keyword that takes a list also takes a single member.
fn keyword_value(value: &SettingValue) -> String {
    match value {
        SettingValue::Open => "...".into(),
        SettingValue::Switch(true) => "True".into(),
        SettingValue::Switch(false) => "False".into(),
        SettingValue::Number(number) => number.to_string(),
        SettingValue::Text(text) => string_literal(text),
    }
}

/// `text` as Python source. Rust's `{:?}` will not do, because its `\u{…}` is not Python.
fn string_literal(text: &str) -> String {
    let mut literal = String::from('"');
    for c in text.chars() {
        match c {
            '"' => literal += "\\\"",
            '\\' => literal += "\\\\",
            '\t' => literal += "\\t",
            _ if tamis_core::error::is_control(c) => literal += &format!("\\u{:04x}", c as u32),
            _ => literal.push(c),
        }
    }
    literal.push('"');
    literal
}
