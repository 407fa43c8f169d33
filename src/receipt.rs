//! The public view of a run's receipt: what it read, what it kept and what it cost.

use std::{path::Path, sync::Arc, time::Duration};

use tamis_core::{error::in_file, hint::Hint};
pub use tamis_executor::runtime::skipped::{SkipReason, SkippedLines};
use tamis_executor::{
    io::{encoding::read_text, guard::save_beside},
    persist,
    plan::{Guesses, Role},
    runtime::receipt::{self, InputFacts, skipped_notes},
};

use crate::{Result, RuleCounts, Scan, Stop};

/// What a run read, what it kept and what it cost, with the recipe to run it again.
///
/// ```
/// use tamis::{Receipt, Scan, col};
///
/// let minors = Scan::open("examples/visits.csv").filter(col("age").lt(18));
/// let receipt = minors.digests(true).run()?;
/// assert_eq!((receipt.scanned_rows(), receipt.rows(), receipt.is_complete()), (7, 1, true));
///
/// let stored = Receipt::from_json(&receipt.to_json()?)?;
/// assert_eq!(stored.same_input(&stored.scan().run()?), Some(true));
/// # Ok::<(), tamis::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Receipt(pub(crate) Arc<receipt::Receipt>);

/// What can prove that some rows of a Parquet source need not be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Evidence {
    /// The name of a `key=value` folder.
    Folder,
    /// A row group's bounds and counts.
    Statistics,
    /// A page's bounds and counts.
    PageIndex,
    /// A Bloom filter.
    BloomFilter,
    /// A dictionary that every page of its column uses.
    Dictionary,
}

/// Makes a getter for each of the run's counts.
macro_rules! counts {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        pub fn $name(&self) -> u64 {
            self.0.facts.counts.$name
        }
    )*};
}

impl Receipt {
    /// What each rule of the contract found: the conditions in order, and then the unique keys.
    pub fn rules(&self) -> &[RuleCounts] {
        &self.0.facts.rules
    }

    pub(crate) fn of(receipt: receipt::Receipt) -> Self {
        Self(Arc::new(receipt))
    }

    counts! {
        /// The rows that were scanned, whether they were read or skipped.
        scanned_rows,
        /// The rows that were kept.
        rows,
        /// The faulty records that were set aside. They are not among the scanned rows.
        rejected_records,
        /// The blank records, comments and repeated headers among the rows.
        /// [`SourceFile::skipped_lines`] accounts for all the lines that are not rows.
        skipped_records,
        /// The bytes that were read, after decompression for CSV.
        bytes_read,
        /// The row groups of a Parquet source.
        row_groups,
        /// The row groups that were skipped whole, because no row in them could match.
        row_groups_skipped,
        /// The data pages that were read, outside nested columns.
        pages_read,
        /// The pages of tested columns that the page index ruled out.
        pages_skipped,
    }

    /// The rows that one kind of evidence ruled out.
    pub fn rows_skipped_by(&self, evidence: Evidence) -> u64 {
        let skips = &self.0.facts.counts.skipped_by;
        match evidence {
            Evidence::Folder => skips.folder,
            Evidence::Statistics => skips.statistics,
            Evidence::PageIndex => skips.page_index,
            Evidence::BloomFilter => skips.bloom_filter,
            Evidence::Dictionary => skips.dictionary,
        }
    }

    /// Whether the run reached the end of its source. Only then has every field of a CSV source
    /// been checked.
    pub fn is_complete(&self) -> bool {
        self.0.facts.complete
    }

    /// Why it stopped.
    pub fn stop(&self) -> Stop {
        self.0.facts.stop
    }

    /// The most memory that was in use at once, which never exceeds the budget.
    pub fn peak_bytes(&self) -> u64 {
        self.0.facts.peak_bytes
    }

    /// The bytes that were written to spill files.
    pub fn spilled_bytes(&self) -> u64 {
        self.0.facts.spilled_bytes
    }

    /// The threads that worked.
    pub fn threads(&self) -> usize {
        self.0.facts.threads
    }

    /// The instruction set, such as `avx2`.
    pub fn simd(&self) -> &str {
        &self.0.facts.simd
    }

    /// How long it took.
    pub fn elapsed(&self) -> Duration {
        Duration::try_from_secs_f64(self.0.facts.seconds).unwrap_or_default()
    }

    /// How many numbers were not zero, but too small for their float type. A run may copy and
    /// compare them, and fails if it needs more.
    pub fn underflows(&self) -> u64 {
        self.0.facts.counts.underflows
    }

    /// Where the first of the [`underflows`](Self::underflows) is, such as `a.csv, record 2`.
    pub fn first_underflow(&self) -> Option<&str> {
        self.0.facts.first_underflow.as_deref()
    }

    /// For front ends: a sentence for each reason for which lines were not read as rows.
    #[doc(hidden)]
    pub fn skipped_notes(&self) -> Vec<Hint> {
        skipped_notes(&self.0.facts.sources)
    }

    /// What the sniffer assumed beyond plain CSV, as command-line flags.
    pub fn assumed(&self) -> &str {
        &self.0.facts.assumed
    }

    /// For front ends: the same as settings.
    #[doc(hidden)]
    pub fn guessed(&self) -> &Guesses {
        &self.0.facts.guessed
    }

    /// The files and streams that were read.
    pub fn sources(&self) -> impl Iterator<Item = SourceFile<'_>> {
        self.0.facts.sources.iter().map(SourceFile)
    }

    /// The BLAKE3 digest of the kept rows as strict CSV, if [digests](Scan::digests) were asked
    /// for.
    pub fn result_digest(&self) -> Option<&str> {
        self.0.facts.result_blake3.as_deref()
    }

    /// The BLAKE3 digest of its recipe.
    ///
    /// # Errors
    ///
    /// Fails if its scan cannot be stored; see [`Scan::to_json`].
    pub fn recipe_digest(&self) -> Result<String> {
        persist::recipe_digest(&self.0)
    }

    /// The scan that was run.
    pub fn scan(&self) -> Scan {
        Scan::of(self.0.plan.clone())
    }

    /// For a run over a table, the receipt of the run that made the table.
    pub fn parent(&self) -> Option<Self> {
        self.0.parent.clone().map(Self)
    }

    /// Whether two runs read the same bytes, if both have digests.
    pub fn same_input(&self, other: &Self) -> Option<bool> {
        let [own, others] = [self, other].map(|receipt| &receipt.0.facts.references);
        // A table in memory has no file, and an older receipt lists none.
        let mut references = own.iter().zip(others);
        let has_same_references = references.all(|(own, other)| own.blake3 == other.blake3)
            && (own.len() == others.len() || own.is_empty() || others.is_empty());
        Some(self.input_digests()? == other.input_digests()? && has_same_references)
    }

    /// The digest of each input, if there are inputs and all of them have one.
    fn input_digests(&self) -> Option<Vec<&str>> {
        if self.0.facts.sources.is_empty() {
            return None;
        }
        self.sources().map(|source| source.digest()).collect()
    }

    /// Whether two runs kept the same rows, if both have digests.
    pub fn same_result(&self, other: &Self) -> Option<bool> {
        Some(self.result_digest()? == other.result_digest()?)
    }

    /// As versioned JSON, which every later release reads.
    ///
    /// # Errors
    ///
    /// Fails if its scan cannot be stored; see [`Scan::to_json`].
    pub fn to_json(&self) -> Result<String> {
        persist::receipt_to_json(&self.0)
    }

    /// The receipt that [`to_json`](Self::to_json) wrote.
    ///
    /// # Errors
    ///
    /// Fails if the text is not such JSON, or is from a later release.
    pub fn from_json(json: &str) -> Result<Self> {
        persist::receipt_from_json(json).map(Self::of)
    }

    /// Writes it to a file.
    ///
    /// # Errors
    ///
    /// Fails as [`to_json`](Self::to_json) does, and if the file cannot be written.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        save_beside(&self.0.plan, Role::Receipt, path.as_ref(), &self.to_json()?)
    }

    /// Reads it from a file.
    ///
    /// # Errors
    ///
    /// Fails if the file cannot be read, or holds no receipt that this release can read.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Self::from_json(&read_text(path.as_ref())?).map_err(in_file(path.as_ref()))
    }
}

/// One input of a run.
#[derive(Clone, Copy, Debug)]
pub struct SourceFile<'a>(&'a InputFacts);

impl<'a> SourceFile<'a> {
    /// Its path, unless it was a stream.
    pub fn path(&self) -> Option<&'a Path> {
        self.0.path.as_deref()
    }

    /// Its size.
    pub fn bytes(&self) -> u64 {
        self.0.bytes
    }

    /// Its lines that were not read as rows, with an entry for each reason.
    pub fn skipped_lines(&self) -> &'a [SkippedLines] {
        &self.0.skipped
    }

    /// Its BLAKE3 digest, if [digests](Scan::digests) were asked for.
    pub fn digest(&self) -> Option<&'a str> {
        self.0.blake3.as_deref()
    }
}
