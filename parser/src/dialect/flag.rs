//! How a setting of a dialect is written as a command-line flag.
//!
//! This notation is part of the library's interface, and not only of the command line's. Receipts
//! store it as `assumed`, progress reports and explained plans hold it, and the public `Dialect`
//! prints as it. **It is not for errors or hints**, which name a `Setting` for a front end to word.

use super::scoped::DateFormats;

/// The flag of one setting, with its help.
#[derive(Clone, Copy, Debug)]
pub struct Flag {
    /// The long name, without its dashes.
    pub long: &'static str,
    /// The letter of the short form, if there is one.
    pub short: Option<char>,
    /// What the help calls the flag's value.
    pub value_name: &'static str,
    /// Whether the short help lists it, as well as the long help.
    pub is_common: bool,
    /// Its line of help.
    pub help: &'static str,
}

impl Flag {
    /// A flag that only the long help lists. Its value is named as that of a switch.
    pub const fn new(long: &'static str) -> Self {
        Self {
            long,
            short: None,
            value_name: "BOOL",
            is_common: false,
            help: "",
        }
    }

    /// Gives it a short form.
    pub const fn short(mut self, letter: char) -> Self {
        self.short = Some(letter);
        self
    }

    /// Names its value in the help.
    pub const fn value_name(mut self, name: &'static str) -> Self {
        self.value_name = name;
        self
    }

    /// Lists it in the short help too.
    pub const fn common(mut self) -> Self {
        self.is_common = true;
        self
    }

    /// Gives it its line of help.
    pub const fn help(mut self, line: &'static str) -> Self {
        self.help = line;
        self
    }

    /// The flag as it is typed, without a value.
    pub fn typed(&self) -> String {
        format!("--{}", self.long)
    }
}

/// The value of a setting, which can be written as arguments of a shell command.
pub(super) trait ToArguments {
    /// Appends each use of `flag` that it takes to give this value.
    fn push_arguments(&self, flag: &Flag, arguments: &mut Vec<String>);
}

impl ToArguments for bool {
    fn push_arguments(&self, flag: &Flag, arguments: &mut Vec<String>) {
        let suffix = if *self { "" } else { "=false" };
        arguments.push(flag.typed() + suffix);
    }
}

impl ToArguments for String {
    fn push_arguments(&self, flag: &Flag, arguments: &mut Vec<String>) {
        // After a space, a value that starts with a dash would look like another flag.
        let separator = if self.starts_with('-') { "=" } else { " " };
        arguments.push(flag.typed() + separator + &shell_word(self));
    }
}

impl ToArguments for char {
    fn push_arguments(&self, flag: &Flag, arguments: &mut Vec<String>) {
        let text = match self {
            '\t' => "tab".to_string(),
            other => other.to_string(),
        };
        text.push_arguments(flag, arguments);
    }
}

impl ToArguments for u64 {
    fn push_arguments(&self, flag: &Flag, arguments: &mut Vec<String>) {
        self.to_string().push_arguments(flag, arguments);
    }
}

impl ToArguments for Vec<String> {
    fn push_arguments(&self, flag: &Flag, arguments: &mut Vec<String>) {
        for word in self {
            word.push_arguments(flag, arguments);
        }
    }
}

impl ToArguments for DateFormats {
    fn push_arguments(&self, flag: &Flag, arguments: &mut Vec<String>) {
        for entry in self.entries() {
            entry.push_arguments(flag, arguments);
        }
    }
}

/// `text` as one word of a POSIX shell, in quotes only if it needs them.
fn shell_word(text: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-+:/._".contains(c);
    if !text.is_empty() && text.chars().all(is_plain) {
        text.to_string()
    } else {
        format!("'{}'", text.replace('\'', r"'\''"))
    }
}
