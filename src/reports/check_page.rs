//! A check as one page of HTML, which needs no script and no network.
//!
//! **All text from the data or the contract must go through [`Escaped`].** The styles name only the
//! report's own class, so that it can stand inside a notebook.

use std::fmt::{self, Write};

use tamis_executor::exec::rules::ledger::Failure;

use super::check::{Check, RuleReport};

const STYLE: &str = "\
.tamis{font:15px/1.5 system-ui,sans-serif;color:#1c2430;background:#fff;max-width:60rem;margin:auto;padding:1rem}\
.tamis h1{margin:0;color:#17703c}.tamis h1.bad{color:#b3261e}\
.tamis h2{font-size:1.1rem;margin:2rem 0 .3rem;overflow-wrap:anywhere}\
.tamis p,.tamis li{margin:.3rem 0;overflow-wrap:anywhere}\
.tamis .bar{display:flex;height:.7rem}.tamis .bar i{min-width:3px}\
.tamis .passed{background:#5aa876}.tamis .failed{background:#b3261e}.tamis .unknown{background:#b9c0c9}\
.tamis .map{display:flex;align-items:end;height:4rem;border-bottom:1px solid #667}.tamis .map i{flex:1}\
.tamis .rows{overflow-x:auto}.tamis table{border-collapse:collapse;font-size:.85rem;margin-top:.5rem}\
.tamis td,.tamis th{border-bottom:1px solid #dde;padding:.15rem .6rem;text-align:left;white-space:pre}\
.tamis .guilty{background:#fde3e0;font-weight:600}";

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
    /// A page with the verdict, a bar for each rule, and the first failing rows.
    pub fn to_html(&self) -> String {
        Page(self).to_string()
    }
}

struct Page<'a>(&'a Check);

impl fmt::Display for Page<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let check = self.0;
        let (verdict, class) = if check.passed() {
            ("Passed", "good")
        } else {
            ("Failed", "bad")
        };
        writeln!(f, "<!doctype html><html lang=en><meta charset=utf-8>")?;
        writeln!(
            f,
            "<meta name=viewport content='width=device-width,initial-scale=1'>"
        )?;
        writeln!(
            f,
            "<title>{verdict}: tamis check</title><style>{STYLE}</style>"
        )?;
        writeln!(
            f,
            "<div class=tamis><h1 class={class}>{verdict}</h1><p>{}</p>",
            check.totals()
        )?;
        if check.failed_rows() > 0 {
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
    fn write_map(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let stretches = &self.0.stretches;
        let most = stretches.iter().copied().max().unwrap_or(0).max(1);
        writeln!(
            f,
            "<h2>Where rows fail, from the first to the last</h2><div class=map>"
        )?;
        for failed in stretches {
            let height = (100 * failed).div_ceil(most);
            writeln!(
                f,
                "<i class=failed style='height:{height}%' title='{failed} failed'></i>"
            )?;
        }
        writeln!(f, "</div>")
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
