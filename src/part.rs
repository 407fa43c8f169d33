//! Sharing a scan among processes: split it into parts, run each part anywhere, and merge their
//! outcomes. **The outcomes must be merged in the order of the parts**, which gives the order of
//! rows and the numbers of records.

use std::path::Path;

use tamis_executor::{
    distributed::{self, Job},
    formats::format,
    ops::jobs,
    persist,
    plan::Plan,
};

use crate::{
    Aggregation, CancelToken, Format, Receipt, Result, Scan, Summary, Table, error::CallError,
    names::owned_names,
};

/// Parts.
impl Scan {
    /// Splits a scan of files into parts of about `bytes`: files, Parquet row groups, and ranges of
    /// one large CSV file that are cut exactly between records. Types that are inferred are decided
    /// first, which reads the whole source.
    pub fn split(&self, bytes: u64) -> Result<Vec<Part>> {
        let parts = self.split_unaligned(bytes)?;
        let probes = parts.iter().map(Part::probe).collect::<Result<Vec<_>>>()?;
        Part::align(parts, &probes)
    }

    /// The first step of [`split`](Self::split), for when the second should be shared too:
    /// [`probe`](Part::probe) each part anywhere, and then [`align`](Part::align) them.
    pub fn split_unaligned(&self, bytes: u64) -> Result<Vec<Part>> {
        let plans = distributed::split(self.plan()?, bytes)?;
        Ok(plans.into_iter().map(Part::of).collect())
    }

    /// The result of this scan from the outcomes of all its parts, in order. It has the same bits
    /// as that of one process, and fails with the same first error.
    pub fn merge(&self, outcomes: impl IntoIterator<Item = Outcome>) -> Result<Merged> {
        let plan = self.plan()?;
        let outcomes: Vec<_> = outcomes.into_iter().map(|outcome| outcome.0).collect();
        let merged = distributed::merge(plan, &outcomes)?;
        let summary = merged.summary.map(|(schema, columns)| {
            Summary::of(jobs::Summary {
                schema,
                columns,
                receipt: merged.receipt.clone(),
            })
        });
        Ok(Merged {
            receipt: Receipt::of(merged.receipt),
            summary,
            groups: merged.groups.map(Table),
        })
    }
}

/// A share of a scan, which any process that sees the same files can run. It fails if its file has
/// changed.
///
/// Parts, probes and outcomes travel as JSON between processes of one release. They are not for
/// storing.
///
/// ```
/// use tamis::{Part, Scan, col};
///
/// let scan = Scan::open("examples/visits.csv").filter(col("age").ge(18));
/// let mut outcomes = Vec::new();
/// for part in scan.split(64)? {
///     let json = part.to_json()?;
///     // This step could run in another process.
///     outcomes.push(Part::from_json(&json)?.count()?);
/// }
/// assert_eq!(scan.merge(outcomes)?.receipt().rows(), scan.count()?);
/// # Ok::<(), tamis::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Part(Scan);

impl Part {
    fn of(plan: Plan) -> Self {
        Self(Scan::of(plan))
    }

    /// Counts the quotes of its bytes, if it is a range of a CSV file that has not been aligned.
    pub fn probe(&self) -> Result<Probe> {
        distributed::probe(self.0.plan()?).map(Probe)
    }

    /// Moves each cut to the start of a record, given the probe of each part. There may be fewer
    /// parts afterwards.
    pub fn align(parts: Vec<Self>, probes: &[Probe]) -> Result<Vec<Self>> {
        let mut plans = Vec::new();
        for part in &parts {
            plans.push(part.0.plan()?.clone());
        }
        let probes: Vec<_> = probes.iter().map(|probe| probe.0.clone()).collect();
        let aligned = distributed::align(plans, &probes)?;
        Ok(aligned.into_iter().map(Self::of).collect())
    }

    /// The most threads that it uses.
    pub fn threads(self, threads: usize) -> Self {
        Self(self.0.threads(threads))
    }

    /// Lets another thread end its run.
    pub fn cancel_token(self, token: &CancelToken) -> Self {
        Self(self.0.cancel_token(token))
    }

    fn run(&self, job: Job<'_>) -> Result<Outcome> {
        distributed::run(self.0.plan()?, job).map(Outcome)
    }

    /// Counts its rows.
    pub fn count(&self) -> Result<Outcome> {
        self.run(Job::Count)
    }

    /// Summarises its rows.
    pub fn summarize(&self) -> Result<Outcome> {
        self.run(Job::Summarize)
    }

    /// Tallies its rows. The outcome holds every key, in memory.
    pub fn tally(&self, key: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Outcome> {
        self.run(Job::Tally(&owned_names(key)))
    }

    /// Aggregates its rows. The outcome holds every group in memory, and for a distinct count or a
    /// quantile, every different value.
    pub fn aggregate(&self, aggregation: &Aggregation) -> Result<Outcome> {
        self.run(Job::Aggregate(&aggregation.0))
    }

    /// Writes its rows to a file of their own, which appears whole or not at all.
    pub fn write(&self, path: impl AsRef<Path>, format: Format) -> Result<Outcome> {
        self.run(Job::Write(format, path.as_ref()))
    }

    /// As JSON.
    pub fn to_json(&self) -> Result<String> {
        self.0.to_json()
    }

    /// The part that [`to_json`](Self::to_json) wrote.
    pub fn from_json(json: &str) -> Result<Self> {
        Scan::from_json(json).map(Self)
    }
}

/// What [`Part::probe`] found.
#[derive(Clone, Debug)]
pub struct Probe(format::Probe);

/// What a part found. A fault in the data is an outcome too, because its record number depends on
/// the parts before.
#[derive(Clone, Debug)]
pub struct Outcome(distributed::Outcome);

impl Outcome {
    /// Whether it is a fault. The parts after it need not be run.
    pub fn is_failure(&self) -> bool {
        self.0.is_failure()
    }
}

/// Gives each type the methods that carry it between processes.
macro_rules! as_json {
    ($($type:ty),*) => {$(
        impl $type {
            /// As JSON.
            pub fn to_json(&self) -> Result<String> {
                serde_json::to_string(&self.0).map_err(|error| CallError::Json(error).into())
            }

            /// What [`to_json`](Self::to_json) wrote.
            pub fn from_json(json: &str) -> Result<Self> {
                persist::parse(json).map(Self)
            }
        }
    )*};
}

as_json!(Probe, Outcome);

/// The result of all the parts of a scan, from [`Scan::merge`].
#[derive(Clone, Debug)]
pub struct Merged {
    receipt: Receipt,
    summary: Option<Summary>,
    groups: Option<Table>,
}

impl Merged {
    /// The counts of the whole. Its time is the sum over the parts, and its memory is the most that
    /// one took.
    pub fn receipt(&self) -> &Receipt {
        &self.receipt
    }

    /// The summary, if the parts summarised.
    pub fn summary(&self) -> Option<&Summary> {
        self.summary.as_ref()
    }

    /// The tally, if the parts tallied.
    pub fn tally(&self) -> Option<&Table> {
        self.groups.as_ref()
    }

    /// The row of each group, if the parts aggregated. A tally is one such result.
    pub fn aggregate(&self) -> Option<&Table> {
        self.groups.as_ref()
    }
}
