//! What a run says of itself. Stored receipts hold these fields by name, so **none may be renamed
//! or removed.**

use std::{
    path::PathBuf,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::UNIX_EPOCH,
};

use serde::{Deserialize, Serialize};
use tamis_core::{hint, hint::Hint};

use super::{
    context::Context,
    counts::{Counts, RuleCounts},
    skipped::SkippedLines,
};
use crate::plan::{Guesses, Plan, serde_with::lossy_path};

/// Why a run stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Stop {
    /// It reached the end of its source.
    EndOfSource,
    /// A preview had as many rows as were asked for.
    RowLimit,
    /// A preview had scanned as many rows or bytes as it may.
    WorkLimit,
    /// The consumer wanted no more.
    Consumer,
}

/// What a receipt says of one input.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct InputFacts {
    /// `None` for a stream.
    #[serde(with = "lossy_path")]
    pub path: Option<PathBuf>,
    /// Its length.
    pub bytes: u64,
    /// Its digest, if the plan asked for one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub blake3: Option<String>,
    /// Its lines that were not read as rows.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub skipped: Vec<SkippedLines>,
}

/// What was asked of a run, and what it did.
#[derive(Clone, Debug)]
pub struct Receipt {
    /// Without callbacks, which a receipt should not keep alive.
    pub plan: Plan,
    /// What it did.
    pub facts: Facts,
    /// Of the table that the run read.
    pub parent: Option<Arc<Receipt>>,
}

/// What a run did.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Facts {
    /// The name and the version of tamis.
    pub engine: String,
    /// The files that it read.
    pub sources: Vec<InputFacts>,
    /// The files of the other tables that it joined or looked in.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub references: Vec<InputFacts>,
    /// What the sniffer assumed, as command-line flags.
    pub assumed: String,
    /// The same as settings.
    #[serde(default, skip_serializing_if = "Guesses::is_empty")]
    pub guessed: Guesses,
    /// What it counted.
    #[serde(flatten)]
    pub counts: Counts,
    /// What each rule of its contract found.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rules: Vec<RuleCounts>,
    /// Whether it read all of its source.
    pub complete: bool,
    /// Why it stopped.
    pub stop: Stop,
    /// The most memory that it held.
    pub peak_bytes: u64,
    /// The bytes that it spilled.
    pub spilled_bytes: u64,
    /// The most threads that worked at once.
    pub threads: usize,
    /// The instruction set.
    pub simd: String,
    /// Seconds since 1970-01-01T00:00:00Z.
    pub finished_at: u64,
    /// How long it took.
    pub seconds: f64,
    /// The digest of its result, if the plan asked for one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub result_blake3: Option<String>,
    /// Where the first number lies that was too small for its type, in words.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_underflow: Option<String>,
}

impl Receipt {
    /// The receipt of a run that has done nothing yet.
    pub fn new(plan: &Plan, context: &Context) -> Self {
        let mut plan = plan.clone();
        plan.hooks.cancel = None;
        plan.hooks.watcher = None;
        plan.hooks.dropped = None;
        let facts = Facts {
            engine: format!("tamis {}", env!("CARGO_PKG_VERSION")),
            sources: Vec::new(),
            references: Vec::new(),
            assumed: String::new(),
            guessed: Guesses::default(),
            counts: Counts::default(),
            rules: Vec::new(),
            complete: false,
            stop: Stop::EndOfSource,
            peak_bytes: 0,
            spilled_bytes: 0,
            threads: 1,
            simd: context.level.name().into(),
            finished_at: 0,
            seconds: 0.0,
            result_blake3: None,
            first_underflow: None,
        };
        Self {
            plan,
            facts,
            parent: None,
        }
    }

    /// With the memory, the disk and the time that its run has taken up to now.
    pub fn closed(mut self, context: &Context) -> Self {
        let facts = &mut self.facts;
        facts.peak_bytes = context.budget.peak() as u64;
        facts.spilled_bytes = context.spilled.load(Relaxed);
        facts.seconds = context.started.elapsed().as_secs_f64();
        facts.finished_at = UNIX_EPOCH.elapsed().map_or(0, |since| since.as_secs());
        self
    }
}

impl Drop for Receipt {
    /// A long chain of tables would otherwise be dropped by recursion.
    fn drop(&mut self) {
        let mut next = self.parent.take();
        while let Some(mut parent) = next.and_then(Arc::into_inner) {
            next = parent.parent.take();
        }
    }
}

/// A sentence for each reason for which some inputs have skipped lines.
pub fn skipped_notes(inputs: &[InputFacts]) -> Vec<Hint> {
    let mut merged: Vec<(SkippedLines, &InputFacts)> = Vec::new();
    for input in inputs {
        for skipped in &input.skipped {
            match merged
                .iter_mut()
                .find(|(own, _)| own.reason == skipped.reason)
            {
                Some((own, _)) => own.lines += skipped.lines,
                None => merged.push((*skipped, input)),
            }
        }
    }
    let note = |(skipped, input): (SkippedLines, &InputFacts)| {
        let mut text = format!("{} skipped: {}", skipped.reason.title(), skipped.lines);
        if let Some(line) = skipped.first_line {
            text += &format!("; the first is line {line}");
            if let Some(path) = input.path.as_ref().filter(|_| inputs.len() > 1) {
                text += &format!(" of {}", path.display());
            }
        }
        hint![text, skipped.reason.remedy().unwrap_or_default()]
    };
    merged.into_iter().map(note).collect()
}
