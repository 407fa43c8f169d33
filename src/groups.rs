//! Groups, runs, windows, unique rows and tallies.
//!
//! A result keeps the hooks of the scan that made it, so that the same token cancels, and the same
//! callback watches, the scans that are made from it.

use std::{ops::ControlFlow, path::Path};

use tamis_core::budget::Budget;
use tamis_executor::{
    jobs,
    ops::group,
    plan::{Grouping, Hooks, Stage, Step, tally},
    planner::Query,
};

use crate::{
    Alignment, Error, Format, Frame, Receipt, Result, Scan, Table, Value, error::CallError,
    names::owned_names, visitor::Visits,
};

/// Grouping, after the filter. A key is one or more columns, and keys are equal when `=` says so.
/// Every result has a defined order, knows its [source rows](Table::source_rows), and spills what
/// exceeds the budget.
impl Scan {
    /// Groups in the order in which their keys are first seen.
    ///
    /// # Errors
    ///
    /// Fails as [any run](crate::Scan#errors-of-a-run) can, and if a key is a float or is missing
    /// in a row.
    pub fn group_by(&self, key: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Groups> {
        self.groups(Grouping::Key(owned_names(key)))
    }

    /// Groups of consecutive rows with equal keys. Missing counts as one more value.
    ///
    /// # Errors
    ///
    /// Fails as [any run](crate::Scan#errors-of-a-run) can, and if the key names no column or has a
    /// type that cannot be a key.
    pub fn runs_by(&self, key: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Groups> {
        self.groups(Grouping::Runs(owned_names(key)))
    }

    /// Every complete window of `size` rows, moving by one. Windows share their rows.
    ///
    /// # Errors
    ///
    /// Fails as [any run](crate::Scan#errors-of-a-run) can, and if `size` is zero.
    pub fn windows(&self, size: u64) -> Result<Groups> {
        self.groups(Grouping::Windows(size))
    }

    fn groups(&self, grouping: Grouping) -> Result<Groups> {
        let plan = self.plan()?;
        Ok(Groups {
            inner: jobs::group(plan, &grouping)?,
            hooks: plan.hooks.clone(),
        })
    }

    /// The [summaries](Groups::summaries) of [`group_by`](Self::group_by), and the receipt of the
    /// run. It is much quicker, because it holds one row for each group and not all the rows.
    ///
    /// # Errors
    ///
    /// Fails as [any run](crate::Scan#errors-of-a-run) can, and if the key names no column.
    pub fn summarize_groups(
        &self,
        key: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<(Scan, Receipt)> {
        let table = self.table_of(Stage::Summary(Grouping::Key(owned_names(key))))?;
        let hooks = self.plan()?.hooks.clone();
        Ok((
            table.scan().change(|plan| plan.hooks = hooks),
            table.receipt(),
        ))
    }

    /// For front ends: a step that needs all rows.
    #[doc(hidden)]
    pub fn stage(self, stage: Stage) -> Self {
        self.step(Step::Stage(stage))
    }

    fn table_of(&self, stage: Stage) -> Result<Table> {
        self.clone().stage(stage).collect_as_written()
    }

    /// Keeps the first row with each key. Without a key, the selected columns are compared. Unlike
    /// [`unique`](Self::unique), this is a step, and runs nothing yet.
    ///
    /// ```
    /// let sites = tamis::Scan::open("examples/visits.csv").distinct(["site"]);
    /// assert_eq!(sites.limit(3).count()?, 3);
    /// # Ok::<(), tamis::Error>(())
    /// ```
    pub fn distinct(self, key: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.stage(Stage::Distinct(owned_names(key)))
    }

    /// Like [`distinct`](Self::distinct), but keeps the last row with each key, at its own place.
    pub fn distinct_last(self, key: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.stage(Stage::DistinctLast(owned_names(key)))
    }

    /// The first row for each key. Without a key, the selected columns are compared.
    ///
    /// # Errors
    ///
    /// Fails as [any run](crate::Scan#errors-of-a-run) can, and if the key names no column or has a
    /// type that cannot be a key.
    pub fn unique(&self, key: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Table> {
        self.table_of(Stage::Distinct(owned_names(key)))
    }

    /// A table of each key and its `count`, in the order in which the keys are first seen.
    ///
    /// # Errors
    ///
    /// Fails as [any run](crate::Scan#errors-of-a-run) can, and if the key names no column or has a
    /// type that cannot be a key.
    pub fn tally(&self, key: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Table> {
        self.table_of(Stage::Aggregate(tally(&owned_names(key))))
    }

    /// [`runs_by`](Self::runs_by) as a stream: each run is handed out as soon as it ends, and only
    /// it is held.
    ///
    /// # Errors
    ///
    /// Fails as [`runs_by`](Self::runs_by) does, or with the error of `visit`.
    pub fn for_each_run<E: From<Error>>(
        &self,
        key: impl IntoIterator<Item = impl AsRef<str>>,
        mut visit: impl FnMut(Group) -> Result<ControlFlow<()>, E>,
    ) -> Result<Receipt, E> {
        let mut visits = Visits::new();
        let run = jobs::for_each_run(self.plan()?, &owned_names(key), &mut |key, items| {
            let items = Table(items);
            Ok(visits.wants_more(visit(Group { key, items })))
        });
        visits.finish(run)
    }

    /// [`windows`](Self::windows) as a stream, which holds about twice `size` rows.
    ///
    /// # Errors
    ///
    /// Fails as [`windows`](Self::windows) does, or with the error of `visit`.
    pub fn for_each_window<E: From<Error>>(
        &self,
        size: u64,
        mut visit: impl FnMut(Table) -> Result<ControlFlow<()>, E>,
    ) -> Result<Receipt, E> {
        let mut visits = Visits::new();
        let run = jobs::for_each_window(self.plan()?, size, &mut |window| {
            Ok(visits.wants_more(visit(Table(window))))
        });
        visits.finish(run)
    }
}

/// Gives each type the grouping methods of its scan.
macro_rules! through_scan {
    ($($type:ty),*) => {$(
        /// Grouping, as on its scan.
        impl $type {
            /// See [`Scan::group_by`].
            ///
            /// # Errors
            ///
            /// Fails as [`Scan::group_by`] does.
            pub fn group_by(
                &self,
                key: impl IntoIterator<Item = impl AsRef<str>>,
            ) -> Result<Groups> {
                self.scan().group_by(key)
            }

            /// See [`Scan::runs_by`].
            ///
            /// # Errors
            ///
            /// Fails as [`Scan::runs_by`] does.
            pub fn runs_by(
                &self,
                key: impl IntoIterator<Item = impl AsRef<str>>,
            ) -> Result<Groups> {
                self.scan().runs_by(key)
            }

            /// See [`Scan::windows`].
            ///
            /// # Errors
            ///
            /// Fails as [`Scan::windows`] does.
            pub fn windows(&self, size: u64) -> Result<Groups> {
                self.scan().windows(size)
            }

            /// See [`Scan::unique`].
            ///
            /// # Errors
            ///
            /// Fails as [`Scan::unique`] does.
            pub fn unique(&self, key: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Table> {
                self.scan().unique(key)
            }

            /// See [`Scan::tally`].
            ///
            /// # Errors
            ///
            /// Fails as [`Scan::tally`] does.
            pub fn tally(&self, key: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Table> {
                self.scan().tally(key)
            }

            /// See [`Scan::align`].
            ///
            /// # Errors
            ///
            /// Fails as [`Scan::align`] does.
            pub fn align(
                &self,
                right: &Self,
                key: impl IntoIterator<Item = impl AsRef<str>>,
            ) -> Result<Alignment> {
                self.scan().align(&right.scan(), key)
            }
        }
    )*};
}

through_scan!(Table, Frame);

/// Groups, runs or windows, in order.
///
/// ```
/// use tamis::{Scan, Value};
///
/// let groups = Scan::open("examples/visits.csv").group_by(["site"])?;
/// let first = groups.get(0)?;
/// assert_eq!(first.key(), [Value::String("north".into())]);
/// assert_eq!(first.items().scan().summarize()?.mean("age")?, 39.5);
/// # Ok::<(), tamis::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Groups {
    pub(crate) inner: group::Groups,
    pub(crate) hooks: Hooks,
}

/// One group, run or window.
#[derive(Clone, Debug)]
pub struct Group {
    key: Vec<Value>,
    items: Table,
}

impl Group {
    /// The value of each key column. A window has none.
    pub fn key(&self) -> &[Value] {
        &self.key
    }

    /// Its rows, in the order of the input. They are a view, not a copy.
    pub fn items(&self) -> &Table {
        &self.items
    }
}

impl Groups {
    /// The number of groups.
    pub fn count(&self) -> u64 {
        self.inner.count()
    }

    /// One group, by its number from 0.
    ///
    /// # Errors
    ///
    /// Fails if there is no such group, or if it was spilled and cannot be read.
    pub fn get(&self, number: u64) -> Result<Group> {
        match self.iter_from(number).next() {
            Some(group) => group,
            None => Err(CallError::NoSuchGroup {
                number,
                count: self.count(),
            }
            .into()),
        }
    }

    /// The groups, in order.
    ///
    /// # Errors
    ///
    /// An item is an error if rows that were spilled to disk cannot be read.
    pub fn iter(&self) -> impl Iterator<Item = Result<Group>> + Send + use<> {
        self.iter_from(0)
    }

    fn iter_from(&self, first: u64) -> impl Iterator<Item = Result<Group>> + Send + use<> {
        let groups = self.inner.clone();
        let mut range_of = self.inner.ranges(&Budget::unlimited());
        (first..self.count()).map(move |number| {
            let (key, items) = groups.group(range_of(number)?)?;
            Ok(Group {
                key,
                items: Table(items),
            })
        })
    }

    /// Every row once, group by group. It has the schema and the receipt even if there is no group.
    pub fn table(&self) -> Table {
        Table(self.inner.table.clone())
    }

    /// A scan of the rows of every group. A first column named `group`, `run` or `window` numbers
    /// the groups from 1.
    ///
    /// # Errors
    ///
    /// Fails if the result would have more than 100,000 columns.
    pub fn flat(&self) -> Result<Scan> {
        Ok(self.scan_of(jobs::flat_groups(&self.inner)?))
    }

    /// A scan of one row for each group: its number, its key, `rows`, and the mean, minimum,
    /// maximum and missing count of each selected column of numbers.
    ///
    /// # Errors
    ///
    /// Fails if the result would have more than 100,000 columns.
    pub fn summaries(&self) -> Result<Scan> {
        Ok(self.scan_of(jobs::summaries(&self.inner)?))
    }

    fn scan_of(&self, mut query: Query) -> Scan {
        query.hooks = self.hooks.clone();
        Scan::of(query)
    }

    /// Writes one file for each group into a new or empty folder, which appears whole or not at
    /// all. A file is named after its key where that is safe, and otherwise has `~` and its number
    /// added.
    ///
    /// # Errors
    ///
    /// Fails if the folder is not empty or cannot be written, or if the run is cancelled.
    pub fn split(&self, folder: impl AsRef<Path>, format: Format) -> Result<()> {
        jobs::split(&self.inner, folder.as_ref(), format, &self.hooks)
    }
}
