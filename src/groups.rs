//! Groups, runs, windows, alignment, unique rows and tallies.

use std::{ops::ControlFlow, path::Path};

use tamis_core::{budget::Budget, error::usage};
use tamis_executor::{
    ops::group,
    plan::{Hooks, Plan},
};

use crate::{
    Error, Format, Frame, Receipt, Result, Scan, Status, Table, Value, names::owned_names,
    runs::visiting,
};

/// Grouping, after the filter. A key is one or more columns, and keys are equal when `=` says so.
/// Every result has a defined order, knows its [source rows](Table::source_rows), and spills what
/// exceeds the budget.
impl Scan {
    /// Groups in the order in which their keys are first seen. A float key is refused, and a
    /// missing one is an error.
    pub fn group_by(&self, key: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Groups> {
        self.groups(|plan| group::group_by(plan, &owned_names(key)))
    }

    /// Groups of consecutive rows with equal keys. Missing counts as one more value.
    pub fn runs_by(&self, key: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Groups> {
        self.groups(|plan| group::runs_by(plan, &owned_names(key)))
    }

    /// Every complete window of `size` rows, moving by one. Windows share their rows.
    pub fn windows(&self, size: u64) -> Result<Groups> {
        self.groups(|plan| group::windows(plan, size))
    }

    fn groups(&self, make: impl FnOnce(&Plan) -> Result<group::Groups>) -> Result<Groups> {
        Ok(Groups {
            inner: make(self.plan()?)?,
            hooks: self.plan()?.hooks.clone(),
        })
    }

    /// The first row for each key. Without a key, the selected columns are compared.
    pub fn unique(&self, key: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Table> {
        group::unique(self.plan()?, &owned_names(key)).map(Table)
    }

    /// Each key, as it is first seen, and its `count`.
    pub fn tally(&self, key: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Table> {
        group::tally(self.plan()?, &owned_names(key), None).map(Table)
    }

    /// This scan's rows beside those of `right` that have the same key, and then the rows that only
    /// `right` has. Keys must be present, and unique on each side. Both sides run within this
    /// scan's memory, disk and time.
    pub fn align(
        &self,
        right: &Scan,
        key: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Alignment> {
        Ok(Alignment {
            inner: group::align(self.plan()?, right.plan()?, &owned_names(key))?,
            hooks: self.plan()?.hooks.clone(),
        })
    }

    /// [`runs_by`](Self::runs_by) as a stream: each run is handed out as soon as it ends, and only
    /// it is held.
    pub fn for_each_run<E: From<Error>>(
        &self,
        key: impl IntoIterator<Item = impl AsRef<str>>,
        mut visit: impl FnMut(Group) -> Result<ControlFlow<()>, E>,
    ) -> Result<Receipt, E> {
        visiting(|ask| {
            group::for_each_run(self.plan()?, &owned_names(key), &mut |key, items| {
                Ok(ask(visit(Group {
                    key,
                    items: Table(items),
                })))
            })
        })
    }

    /// [`windows`](Self::windows) as a stream, which holds about twice `size` rows.
    pub fn for_each_window<E: From<Error>>(
        &self,
        size: u64,
        mut visit: impl FnMut(Table) -> Result<ControlFlow<()>, E>,
    ) -> Result<Receipt, E> {
        visiting(|ask| {
            group::for_each_window(self.plan()?, size, &mut |window| {
                Ok(ask(visit(Table(window))))
            })
        })
    }
}

macro_rules! through_scan {
    ($($type:ty),*) => {$(
        /// Grouping, as on its scan.
        impl $type {
            /// See [`Scan::group_by`].
            pub fn group_by(&self, key: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Groups> {
                self.scan().group_by(key)
            }

            /// See [`Scan::runs_by`].
            pub fn runs_by(&self, key: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Groups> {
                self.scan().runs_by(key)
            }

            /// See [`Scan::windows`].
            pub fn windows(&self, size: u64) -> Result<Groups> {
                self.scan().windows(size)
            }

            /// See [`Scan::unique`].
            pub fn unique(&self, key: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Table> {
                self.scan().unique(key)
            }

            /// See [`Scan::tally`].
            pub fn tally(&self, key: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Table> {
                self.scan().tally(key)
            }

            /// See [`Scan::align`].
            pub fn align(&self, right: &Self, key: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Alignment> {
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
    inner: group::Groups,
    hooks: Hooks,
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
    /// How many there are.
    pub fn count(&self) -> u64 {
        self.inner.count()
    }

    /// One of them, from 0.
    pub fn get(&self, number: u64) -> Result<Group> {
        self.iter_from(number).next().unwrap_or_else(|| {
            Err(usage(format_args!(
                "there is no group {number} among {}",
                self.count()
            )))
        })
    }

    /// All of them. Reading a spilled one may fail.
    pub fn iter(&self) -> impl Iterator<Item = Result<Group>> + Send + use<> {
        self.iter_from(0)
    }

    fn iter_from(&self, first: u64) -> impl Iterator<Item = Result<Group>> + Send + use<> {
        let (groups, mut ranges) = (self.inner.clone(), self.inner.ranges(&Budget::unlimited()));
        (first..self.count()).map(move |number| {
            groups.group(ranges(number)?).map(|(key, items)| Group {
                key,
                items: Table(items),
            })
        })
    }

    /// Every row once, group by group. It has the schema and the receipt even if there is no group.
    pub fn table(&self) -> Table {
        Table(self.inner.table.clone())
    }

    /// A scan of the number of each (`group`, `run` or `window`, from 1) and its rows.
    pub fn flat(&self) -> Result<Scan> {
        Ok(Scan::of(Plan {
            hooks: self.hooks.clone(),
            ..self.inner.flat()?
        }))
    }

    /// A scan of one row for each: its number, its key, `rows`, and the mean, minimum, maximum and
    /// missing count of each selected column of numbers.
    pub fn summaries(&self) -> Result<Scan> {
        Ok(Scan::of(Plan {
            hooks: self.hooks.clone(),
            ..self.inner.summaries()?
        }))
    }

    /// Writes one file for each into a new or empty folder, which appears whole or not at all. A
    /// file is named after its key where that is safe, and otherwise has `~` and its number added.
    pub fn split(&self, folder: impl AsRef<Path>, format: Format) -> Result<()> {
        self.inner
            .split(folder.as_ref(), format, self.hooks.cancel.clone())
    }
}

/// Two sources side by side, from [`Scan::align`].
///
/// ```
/// use tamis::{Input, Scan, Status};
///
/// let [old, new] = ["id,x\na,1.5\nb,2\n", "id,x\nc,0\na,1.50\n"].map(|csv| Scan::open(Input::reader(csv.as_bytes())));
/// let statuses: Vec<Status> = old.align(&new, ["id"])?.iter().map(|entry| Ok(entry?.status())).collect::<tamis::Result<_>>()?;
/// assert_eq!(statuses, [Status::Same, Status::LeftOnly, Status::RightOnly]);
/// # Ok::<(), tamis::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Alignment {
    inner: group::Alignment,
    hooks: Hooks,
}

/// One key of an [`Alignment`].
#[derive(Clone, Debug)]
pub struct Entry {
    key: Vec<Value>,
    rows: [Option<Table>; 2],
    status: Status,
}

impl Entry {
    /// The key, in the left's form if the left has it.
    pub fn key(&self) -> &[Value] {
        &self.key
    }

    /// The left row, as a table of one row.
    pub fn before(&self) -> Option<&Table> {
        self.rows[0].as_ref()
    }

    /// The right row, as a table of one row.
    pub fn after(&self) -> Option<&Table> {
        self.rows[1].as_ref()
    }

    /// How the two compare, by their values and not their spellings.
    pub fn status(&self) -> Status {
        self.status
    }
}

impl Alignment {
    /// The number of entries.
    pub fn count(&self) -> u64 {
        self.inner.count
    }

    /// The entries. Reading a spilled one may fail.
    pub fn iter(&self) -> impl Iterator<Item = Result<Entry>> + Send + use<> {
        let (inner, mut walk) = (self.inner.clone(), self.inner.walk(&Budget::unlimited()));
        let entries = std::iter::from_fn(move || inner.next_entry(&mut walk).transpose())
            .take(self.count() as usize);
        entries.map(|entry| {
            entry.map(|(key, rows, status)| Entry {
                key,
                rows: rows.map(|row| row.map(Table)),
                status,
            })
        })
    }

    /// The receipts of the left run and of the right. The left's has the memory and the time of the
    /// whole.
    pub fn receipts(&self) -> (Receipt, Receipt) {
        self.inner
            .tables()
            .map(|table| Receipt(table.receipt.clone()))
            .into()
    }

    /// A scan of the key, `status`, and each other column as `before.NAME` and `after.NAME`.
    pub fn flat(&self) -> Result<Scan> {
        Ok(Scan::of(Plan {
            hooks: self.hooks.clone(),
            ..self.inner.flat(false)?
        }))
    }

    /// [`flat`](Self::flat) without the entries that are the same.
    pub fn changes(&self) -> Result<Scan> {
        Ok(Scan::of(Plan {
            hooks: self.hooks.clone(),
            ..self.inner.flat(true)?
        }))
    }
}
