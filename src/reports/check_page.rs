//! A check as one page of HTML, which needs no script and no network.
//!
//! **All text from the data or the contract must go through [`Escaped`].** The styles name only the
//! report's own class, so that it can stand inside a notebook.

use std::fmt::{self, Write};

use jiff::Timestamp;
use tamis_executor::exec::rules::ledger::Failure;

use super::check::{Check, RuleReport};

const STYLE: &str = "\
.tamis{font:15px/1.5 system-ui,sans-serif;color:#1c2430;background:#fff;max-width:60rem;margin:auto;padding:1rem}\
.tamis h1{margin:0;color:#17703c}.tamis h1.bad{color:#b3261e}\
.tamis h2{font-size:1.1rem;margin:2rem 0 .3rem;overflow-wrap:anywhere}\
.tamis p,.tamis li{margin:.3rem 0;overflow-wrap:anywhere}\
.tamis .bar{display:flex;height:.7rem}.tamis .bar i{min-width:3px}\
.tamis .passed{background:#5aa876}.tamis .failed{background:#b3261e}.tamis .unknown{background:#b9c0c9}\
.tamis .axis{display:flex;justify-content:space-between;font-size:.8rem;color:#556}\
.tamis .map b{position:absolute;top:0;bottom:0;width:2px;background:#1c2430}\
.tamis .map{position:relative;display:flex;align-items:end;height:4rem;border-bottom:1px solid #667}.tamis .map i{flex:1}\
.tamis .rows{overflow-x:auto}.tamis table{border-collapse:collapse;font-size:.85rem;margin-top:.5rem}\
.tamis td,.tamis th{border-bottom:1px solid #dde;padding:.15rem .6rem;text-align:left;white-space:pre}\
.tamis .guilty{background:#fde3e0;font-weight:600}";

/// The most files that the heading names.
const MAX_NAMED_FILES: usize = 3;

/// The chart's axis has a number at each end of so many equal parts.
const AXIS_PARTS: u64 = 4;

/// Text in which no character is markup.
struct Escaped<T>(T);

impl<T: fmt::Display> fmt::Display for Escaped<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0
            .to_string()
            .chars()
            .try_for_each(|character| match character {
                '<' | '>' | '&' | '"' | '\'' => write!(f, "&#{};", u32::from(character)),
                _ => f.write_char(character),
            })
    }
}

impl Check {
    /// A page for whoever sent the file: the verdict, a table of all rules, where in the file it
    /// goes wrong, and the first faults and failing rows.
    pub fn to_html(&self) -> String {
        Page(self).to_string()
    }
}

/// The start of every page.
const PROLOGUE: &str = "<!doctype html><html lang=en><meta charset=utf-8>";

fn write_heading(out: &mut impl Write, has_passed: bool, files: &str) -> fmt::Result {
    let (verdict, class) = if has_passed {
        ("Passed", "good")
    } else {
        ("Failed", "bad")
    };
    writeln!(out, "{PROLOGUE}")?;
    writeln!(
        out,
        "<meta name=viewport content='width=device-width,initial-scale=1'>"
    )?;
    let title = Escaped(format!("{verdict}: {files}"));
    writeln!(out, "<title>{title}</title><style>{STYLE}</style>")?;
    writeln!(out, "<div class=tamis><h1 class={class}>{title}</h1>")
}

/// The page of a check that could not be run.
#[cfg(feature = "cli")]
pub fn page_of_error(error: &crate::Error) -> String {
    let mut page = String::new();
    let file = error
        .path()
        .map_or("the input".into(), |path| path.to_string_lossy());
    let _ = write_heading(&mut page, false, &file);
    page + &format!(
        "<p>The check could not be run: {}</p></div></html>\n",
        Escaped(error)
    )
}

/// Whether nothing but an earlier page would be lost by writing to `path`.
#[cfg(feature = "cli")]
pub fn is_absent_or_report(path: &std::path::Path) -> bool {
    use std::io::Read;
    let mut start = [0; PROLOGUE.len()];
    let mut read = || std::fs::File::open(path)?.read_exact(&mut start);
    !path.exists() || (path.is_file() && read().is_ok() && start == PROLOGUE.as_bytes())
}

struct Page<'a>(&'a Check);

impl fmt::Display for Page<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let check = self.0;
        write_heading(f, check.passed(), &self.file_names())?;
        self.write_circumstances(f)?;
        writeln!(f, "<p>{}</p>", check.totals())?;
        if !check.rules.is_empty() {
            self.write_overview(f)?;
        }
        if !check.passed() {
            self.write_map(f)?;
        }
        if check.faults() > 0 {
            writeln!(f, "<h2>Faults: {}</h2><ul>", check.faults())?;
            for error in check.errors() {
                writeln!(f, "<li>{}</li>", Escaped(error))?;
            }
            writeln!(f, "</ul>")?;
        }
        for rule in &check.rules {
            self.write_rule(f, rule)?;
        }
        writeln!(f, "</div></html>")
    }
}

impl Page<'_> {
    fn file_names(&self) -> String {
        let mut paths: Vec<_> = self.0.receipt().sources().map(|file| file.path()).collect();
        // A run that has ended at a header has read no file through.
        if paths.is_empty() {
            paths.extend(self.0.errors().first().map(|error| error.path()));
        }
        let named = paths.iter().flatten().take(MAX_NAMED_FILES);
        let names: Vec<String> = named.map(|path| path.display().to_string()).collect();
        match (names.len(), paths.len() - names.len()) {
            (0, _) => "the input".into(),
            (_, 0) => names.join(", "),
            (_, more) => format!("{} and {more} more", names.join(", ")),
        }
    }

    fn write_circumstances(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "<p>Checked")?;
        if let Some(path) = &self.0.contract_path {
            write!(f, " against {}", Escaped(path.display()))?;
        }
        let seconds = self.0.receipt().0.facts.finished_at;
        let time = Timestamp::from_second(seconds as i64).unwrap_or_default();
        writeln!(f, " at <time>{}</time></p>", time.strftime("%F %R UTC"))
    }

    fn write_overview(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "<div class=rows><table>")?;
        writeln!(f, "<tr><th>rule<th>passed<th>failed<th>unknown</tr>")?;
        for RuleReport { counts, .. } in &self.0.rules {
            let class = if counts.failed > 0 {
                " class=guilty"
            } else {
                ""
            };
            let name = Escaped(&counts.name);
            write!(f, "<tr{class}><td>{name}<td>{}", counts.passed)?;
            writeln!(f, "<td>{}<td>{}</tr>", counts.failed, counts.unknown)?;
        }
        writeln!(f, "</table></div>")
    }

    fn write_map(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let stretches = &self.0.stretches;
        let most = stretches.iter().copied().max().unwrap_or(0).max(1);
        writeln!(f, "<h2>Where it goes wrong</h2><div class=map>")?;
        for failed in stretches {
            let height = (100 * failed).div_ceil(most);
            writeln!(
                f,
                "<i class=failed style='height:{height}%' title='{failed} failed'></i>"
            )?;
        }
        let receipt = self.0.receipt();
        let mut last = receipt.0.facts.counts.records.max(self.0.rows());
        // The records of each file count from 1, so those of several have no one axis.
        if receipt.sources().count() <= 1 {
            let records = self.0.errors().iter().filter_map(|error| error.record());
            last = records.clone().fold(last, u64::max);
            for record in records {
                let left = 100.0 * record as f64 / last as f64;
                writeln!(f, "<b style='left:{left:.1}%' title='record {record}'></b>")?;
            }
        }
        write!(f, "</div><div class=axis>")?;
        for part in 0..=AXIS_PARTS {
            write!(f, "<span>{}</span>", last * part / AXIS_PARTS)?;
        }
        writeln!(
            f,
            "</div><p>By record. Red bars are rows that fail a rule, and black lines are the faults below.</p>"
        )
    }

    fn write_rule(&self, f: &mut fmt::Formatter<'_>, report: &RuleReport) -> fmt::Result {
        let counts = &report.counts;
        let parts = [
            ("passed", counts.passed),
            ("failed", counts.failed),
            ("unknown", counts.unknown),
        ];
        writeln!(f, "<h2>{}</h2>", Escaped(&counts.name))?;
        writeln!(
            f,
            "<p><code>{}</code></p><div class=bar>",
            Escaped(&report.rule.text)
        )?;
        for (class, rows) in parts.iter().filter(|(_, rows)| *rows > 0) {
            writeln!(f, "<i class={class} style='flex:{rows}'></i>")?;
        }
        let words = parts.map(|(word, rows)| format!("{rows} {word}"));
        writeln!(f, "</div><p>{}</p>", words.join(", "))?;
        if report.failures.is_empty() {
            return Ok(());
        }
        write!(f, "<div class=rows><table><tr><th>record</th>")?;
        for name in &self.0.column_names {
            write!(f, "<th>{}</th>", Escaped(name))?;
        }
        writeln!(f, "</tr>")?;
        for failure in &report.failures {
            self.write_row(f, failure, &report.rule.columns)?;
        }
        writeln!(f, "</table></div>")
    }

    fn write_row(
        &self,
        f: &mut fmt::Formatter<'_>,
        failure: &Failure,
        guilty: &[usize],
    ) -> fmt::Result {
        write!(f, "<tr><th>")?;
        if let Some(path) = failure
            .path
            .as_ref()
            .filter(|_| self.0.receipt().0.facts.sources.len() > 1)
        {
            write!(f, "{}: ", Escaped(path.display()))?;
        }
        write!(f, "{}</th>", failure.record)?;
        for (column, cell) in failure.cells.iter().enumerate() {
            let class = if guilty.contains(&column) {
                " class=guilty"
            } else {
                ""
            };
            write!(f, "<td{class}>{}</td>", Escaped(cell))?;
        }
        writeln!(f, "</tr>")
    }
}
