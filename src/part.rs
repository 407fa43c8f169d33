//! Sharing a scan among processes: split it into parts, run each part anywhere, and merge their
//! outcomes. **The outcomes must be merged in the order of the parts**, which gives the order of
//! rows and the numbers of records.

use std::path::Path;

use tamis_executor::{
    distributed::{self, Job},
    exec::source::RunOptions,
    formats::format,
    jobs, persist,
    plan::{Plan, tally},
    planner::Query,
};

use tamis_executor::distributed::PartError;

use crate::{
    Aggregation, CancelToken, Check, Format, Receipt, Result, Scan, Summary, Table,
    error::CallError, names::owned_names,
};

/// Parts.
impl Scan {
    /// Splits a scan of files into parts of about `bytes`: files, Parquet row groups, and ranges of
    /// one large CSV file that are cut exactly between records. Types that are inferred are decided
    /// first, which reads the whole source.
    ///
    /// # Errors
    ///
    /// Fails as [any run](crate::Scan#errors-of-a-run) can, and if the source is not files, or a
    /// step cannot be run in parts.
    pub fn split(&self, bytes: u64) -> Result<Vec<Part>> {
        let parts = self.split_unaligned(bytes)?;
        let probes = parts.iter().map(Part::probe).collect::<Result<Vec<_>>>()?;
        Part::align(parts, &probes)
    }

    /// The first step of [`split`](Self::split), for when the second should be shared too:
    /// [`probe`](Part::probe) each part anywhere, and then [`align`](Part::align) them.
    ///
    /// # Errors
    ///
    /// Fails as [`split`](Self::split) does.
    pub fn split_unaligned(&self, bytes: u64) -> Result<Vec<Part>> {
        let plans = distributed::split(self.plan()?, bytes)?;
        Ok(plans.into_iter().map(Part::of).collect())
    }

    /// The result of this scan from the outcomes of all its parts, in order. It has the same bits
    /// as that of one process, and fails with the same first error.
    ///
    /// # Errors
    ///
    /// Fails with the first fault that a part found, if a limit is exceeded, or if the outcomes are
    /// not those of this scan's parts in order.
    pub fn merge(&self, outcomes: impl IntoIterator<Item = Outcome>) -> Result<Merged> {
        let merged = distributed::merge(self.plan()?, &unwrapped(outcomes))?;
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
            groups: merged.table.map(Table),
        })
    }
}

/// What `tamis.dask` needs beyond that. It is not part of the stable API.
#[doc(hidden)]
impl Scan {
    /// See [`distributed::split_for`]. The parts are not aligned.
    pub fn split_for(
        &self,
        bytes: u64,
        options: &RunOptions,
    ) -> Result<(Vec<Part>, Option<Outcome>)> {
        let parts = distributed::split_for(self.plan()?, bytes, options)?;
        Ok((
            parts.plans.into_iter().map(Part::of).collect(),
            parts.failure.map(Outcome),
        ))
    }

    /// Whether it has a step that needs all rows.
    pub fn has_stage(&self) -> Result<bool> {
        Ok(self.plan()?.first_stage().is_some())
    }

    /// See [`distributed::check_so_far`].
    pub fn check_so_far(&self, outcomes: Vec<Outcome>) -> Result<()> {
        distributed::check_so_far(self.plan()?, &unwrapped(outcomes))
    }

    /// See [`distributed::merge_checks`].
    pub fn merge_checks(
        &self,
        part: &Part,
        outcomes: Vec<Outcome>,
        max_errors: usize,
    ) -> Result<Check> {
        let outcomes = unwrapped(outcomes);
        let plan = self.plan()?;
        let check = distributed::merge_checks(plan, part.0.plan()?, &outcomes, max_errors)?;
        Ok(Check::of(check, plan))
    }
}

fn unwrapped(outcomes: impl IntoIterator<Item = Outcome>) -> Vec<distributed::Outcome> {
    outcomes.into_iter().map(|outcome| outcome.0).collect()
}

fn plans_of(parts: &[Part]) -> Result<Vec<Plan>> {
    parts
        .iter()
        .map(|part| Ok(part.0.plan()?.plan.clone()))
        .collect()
}

/// A share of a scan, which any process that sees the same files, or copies of them, can run. It fails if its file has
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
    fn of(plan: impl Into<Query>) -> Self {
        Self(Scan::of(plan))
    }

    /// Counts the quotes of its bytes, if it is a range of a CSV file that has not been aligned.
    ///
    /// # Errors
    ///
    /// Fails if its file cannot be read or has changed.
    pub fn probe(&self) -> Result<Probe> {
        distributed::probe(self.0.plan()?).map(Probe)
    }

    /// Moves each cut to the start of a record, given the probe of each part. There may be fewer
    /// parts afterwards.
    ///
    /// # Errors
    ///
    /// Fails unless there is one probe for each part.
    pub fn align(parts: Vec<Self>, probes: &[Probe]) -> Result<Vec<Self>> {
        let probes: Vec<_> = probes.iter().map(|probe| probe.0.clone()).collect();
        let aligned = distributed::align(plans_of(&parts)?, &probes)?;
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

    /// Runs any job.
    #[doc(hidden)]
    pub fn run(&self, job: Job<'_>) -> Result<Outcome> {
        distributed::run(self.0.plan()?, job).map(Outcome)
    }

    /// Counts its rows.
    ///
    /// # Errors
    ///
    /// Fails if its file cannot be read or has changed, or if a limit is exceeded. A fault in the
    /// data is an [`Outcome`].
    pub fn count(&self) -> Result<Outcome> {
        self.run(Job::Count)
    }

    /// Summarises its rows.
    ///
    /// # Errors
    ///
    /// Fails if its file cannot be read or has changed, or if a limit is exceeded. A fault in the
    /// data is an [`Outcome`].
    pub fn summarize(&self) -> Result<Outcome> {
        self.run(Job::Summarize)
    }

    /// Tallies its rows. The outcome holds every key, in memory.
    ///
    /// # Errors
    ///
    /// Fails if its file cannot be read or has changed, or if a limit is exceeded. A fault in the
    /// data is an [`Outcome`].
    pub fn tally(&self, key: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Outcome> {
        self.run(Job::Aggregate(&tally(&owned_names(key))))
    }

    /// Aggregates its rows. The outcome holds every group in memory, and for a distinct count or a
    /// quantile, every different value.
    ///
    /// # Errors
    ///
    /// Fails if its file cannot be read or has changed, or if a limit is exceeded. A fault in the
    /// data is an [`Outcome`].
    pub fn aggregate(&self, aggregation: &Aggregation) -> Result<Outcome> {
        let (plain, later) = aggregation.0.lower();
        if !later.is_empty() {
            return Err(PartError::ComputedTotals.into());
        }
        self.run(Job::Aggregate(&plain))
    }

    /// Writes its rows to a file of their own, which appears whole or not at all.
    ///
    /// # Errors
    ///
    /// Fails as [`count`](Self::count) does, and if the file cannot be written.
    pub fn write(&self, path: impl AsRef<Path>, format: Format) -> Result<Outcome> {
        self.run(Job::Write(format, path.as_ref()))
    }

    /// As JSON.
    ///
    /// # Errors
    ///
    /// Fails if a path in it is not UTF-8.
    pub fn to_json(&self) -> Result<String> {
        self.0.to_json()
    }

    /// The part that [`to_json`](Self::to_json) wrote.
    ///
    /// # Errors
    ///
    /// Fails if the text is not what this release's `to_json` wrote.
    pub fn from_json(json: &str) -> Result<Self> {
        Scan::from_json(json).map(Self)
    }
}

/// What `tamis.dask` needs beyond that. It is not part of the stable API.
#[doc(hidden)]
impl Part {
    /// See [`Scan::describe`].
    pub fn describe(&self) -> Result<Vec<String>> {
        self.0.describe()
    }

    /// Whether keys must be exchanged before it can run.
    pub fn has_unique_keys(&self) -> Result<bool> {
        Ok(!self.0.plan()?.gate.unique.is_empty())
    }

    /// See [`distributed::deal_keys`].
    pub fn deal_keys(&self, buckets: usize, takes_faults: bool) -> Result<Vec<Vec<u8>>> {
        distributed::deal_keys(self.0.plan()?, buckets, takes_faults)
    }

    /// See [`distributed::search_keys`]. The result for each part is JSON.
    pub fn search_keys(&self, pieces: &[&[u8]], max_firsts: usize) -> Result<Vec<String>> {
        let found = distributed::search_keys(self.0.plan()?, pieces, max_firsts)?;
        let to_json =
            |found| serde_json::to_string(found).map_err(|error| CallError::Json(error).into());
        found.iter().map(to_json).collect()
    }

    /// See [`distributed::with_repeats`].
    pub fn with_repeats(&self, found: &[String]) -> Result<Self> {
        let found = found
            .iter()
            .map(|json| persist::parse(json))
            .collect::<Result<_>>()?;
        Ok(Self::of(distributed::with_repeats(self.0.plan()?, found)))
    }

    /// See [`distributed::rejoin`].
    pub fn rejoin(parts: &[Self], outcomes: Vec<Outcome>) -> Result<Option<Vec<Self>>> {
        let plans = distributed::rejoin(&plans_of(parts)?, &unwrapped(outcomes));
        Ok(plans.map(|plans| plans.into_iter().map(Self::of).collect()))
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
            ///
            /// # Errors
            ///
            /// Fails if a path in it is not UTF-8.
            pub fn to_json(&self) -> Result<String> {
                serde_json::to_string(&self.0).map_err(|error| CallError::Json(error).into())
            }

            /// What [`to_json`](Self::to_json) wrote.
            ///
            /// # Errors
            ///
            /// Fails if the text is not what this release's `to_json` wrote.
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
