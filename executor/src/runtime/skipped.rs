//! The account of the lines of a text file that were not read as rows.
//!
//! **Every line is a row, a part of the header's names, a fault, or is counted here.**

use serde::{Deserialize, Serialize};
use tamis_core::{
    hint,
    hint::{Hint, Setting},
};

/// Why some lines were not read as rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum SkipReason {
    /// They are above the table, as titles are.
    AboveTable,
    /// They belong to the header, as units do.
    Header,
    /// They hold nothing but delimiters and spaces.
    Blank,
    /// They are comments.
    Comment,
    /// They repeat the header.
    RepeatedHeader,
    /// They hold totals.
    Totals,
    /// They are below the table.
    Footer,
}

/// The lines of one file that were skipped for one reason.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SkippedLines {
    /// Why.
    pub reason: SkipReason,
    /// How many.
    pub lines: u64,
    /// The first of them, counted from 1. A part of a split scan may not know it.
    pub first_line: Option<u64>,
}

/// Adds some lines to a list that has one entry for each reason. `lines_above` come before them.
pub fn add_skipped(
    list: &mut Vec<SkippedLines>,
    reason: SkipReason,
    lines: u64,
    lines_above: Option<u64>,
) {
    match list.iter_mut().find(|entry| entry.reason == reason) {
        Some(entry) => entry.lines += lines,
        None if lines > 0 => list.push(SkippedLines {
            reason,
            lines,
            first_line: lines_above.map(|lines| lines + 1),
        }),
        None => {}
    }
}

impl SkipReason {
    pub(super) fn title(self) -> &'static str {
        match self {
            Self::AboveTable => "lines above the table",
            Self::Header => "lines of the header below the names",
            Self::Blank => "blank lines",
            Self::Comment => "comments",
            Self::RepeatedHeader => "repeated headers",
            Self::Totals => "rows of totals",
            Self::Footer => "lines below the table",
        }
    }

    /// How to read such lines after all, if the sniffer may have chosen to skip them.
    pub(super) fn remedy(self) -> Option<Hint> {
        let (setting, effect) = match self {
            Self::AboveTable => (Setting::named("skip_lines"), " says how many there are"),
            Self::Header => (Setting::number("header_rows", 1), " reads them as rows"),
            Self::Blank => (
                Setting::switch("skip_blank", false),
                " keeps rows in which every value is missing",
            ),
            Self::RepeatedHeader => (
                Setting::switch("repeated_headers", false),
                " reads them as rows",
            ),
            Self::Comment | Self::Totals | Self::Footer => return None,
        };
        Some(hint!["; ", setting, effect])
    }
}
