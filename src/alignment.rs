//! Two sources side by side, matched by key, as for comparing two exports of one table.

use tamis_core::budget::Budget;
use tamis_executor::{jobs::align, plan::Hooks};

use crate::{Duplicates, Receipt, Result, Scan, Status, Table, Value, names::owned_names};

/// Alignment, after the filter.
impl Scan {
    /// This scan's rows beside those of `right` that have the same key, and then the rows that only
    /// `right` has. Keys must be present, and unique on each side. Both sides run within this
    /// scan's memory, disk and time.
    ///
    /// # Errors
    ///
    /// Fails as [any run](crate::Scan#errors-of-a-run) can, and if a key is missing or repeated, or
    /// if the key columns of the two sides cannot be compared. It also fails if there are columns
    /// outside the key and the sides share none, since every pair of rows would then be the same.
    pub fn align(
        &self,
        right: &Scan,
        key: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Alignment> {
        let key = owned_names(key)
            .into_iter()
            .map(|name| (name.clone(), name));
        self.align_by(right, &Vec::from_iter(key), &[], Duplicates::Refuse)
    }

    /// The same for columns that have other names on the right. Each pair is a name on the left and
    /// one on the right. Other columns are still compared if they have the same name. `duplicates`
    /// says what becomes of a row that repeats a key.
    ///
    /// # Errors
    ///
    /// Fails as [`align`](Self::align) does, and if a side lacks a column that is to be compared.
    pub fn align_by<N: AsRef<str>>(
        &self,
        right: &Scan,
        key: &[(N, N)],
        compared: &[(N, N)],
        duplicates: Duplicates,
    ) -> Result<Alignment> {
        let owned = |(left, right): &(N, N)| [left, right].map(|name| name.as_ref().to_owned());
        let [key, compared] = [key, compared].map(|pairs| Vec::from_iter(pairs.iter().map(owned)));
        Ok(Alignment {
            inner: align::align(self.plan()?, right.plan()?, &key, &compared, duplicates)?,
            hooks: self.plan()?.hooks.clone(),
        })
    }
}

/// Two sources side by side, from [`Scan::align`].
///
/// ```
/// use tamis::{Input, Scan, Status};
///
/// let old = Scan::open(Input::reader(&b"id,x\na,1.5\nb,2\n"[..]));
/// let new = Scan::open(Input::reader(&b"id,x\nc,0\na,1.50\n"[..]));
/// let mut statuses = Vec::new();
/// for entry in old.align(&new, ["id"])?.iter() {
///     statuses.push(entry?.status());
/// }
/// assert_eq!(statuses, [Status::Same, Status::LeftOnly, Status::RightOnly]);
/// # Ok::<(), tamis::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Alignment {
    inner: align::Alignment,
    hooks: Hooks,
}

/// One key of an [`Alignment`].
#[derive(Clone, Debug)]
pub struct Entry {
    key: Vec<Value>,
    before: Option<Table>,
    after: Option<Table>,
    status: Status,
}

impl Entry {
    /// The key, in the left's form if the left has it.
    pub fn key(&self) -> &[Value] {
        &self.key
    }

    /// The left row, as a table of one row.
    pub fn before(&self) -> Option<&Table> {
        self.before.as_ref()
    }

    /// The right row, as a table of one row.
    pub fn after(&self) -> Option<&Table> {
        self.after.as_ref()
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

    /// The columns outside the key that only the left has, and those that only the right has. They
    /// play no part in the status of an entry.
    pub fn uncompared(&self) -> (&[String], &[String]) {
        let [left, right] = &self.inner.uncompared;
        (left, right)
    }

    /// A sentence for the user that names the [`uncompared`](Self::uncompared) columns, if there
    /// are any.
    pub fn warning(&self) -> Option<String> {
        self.inner.warning()
    }

    /// The entries.
    ///
    /// # Errors
    ///
    /// An item is an error if rows that were spilled to disk cannot be read.
    pub fn iter(&self) -> impl Iterator<Item = Result<Entry>> + Send + use<> {
        let alignment = self.inner.clone();
        let mut walk = self.inner.walk(&Budget::unlimited());
        let entries = std::iter::from_fn(move || alignment.next_entry(&mut walk).transpose());
        entries.take(self.count() as usize).map(|entry| {
            let (key, [before, after], status) = entry?;
            Ok(Entry {
                key,
                before: before.map(Table),
                after: after.map(Table),
                status,
            })
        })
    }

    /// The receipts of the left run and of the right. The left's has the memory and the time of the
    /// whole.
    pub fn receipts(&self) -> (Receipt, Receipt) {
        let [left, right] = self.inner.tables();
        (
            Receipt(left.receipt.clone()),
            Receipt(right.receipt.clone()),
        )
    }

    /// A scan of the key, `status`, and each other column as `before.NAME` and `after.NAME`.
    ///
    /// # Errors
    ///
    /// Fails if the result would have more than 100,000 columns.
    pub fn flat(&self) -> Result<Scan> {
        let scan = Scan::of(self.inner.flat(false)?);
        Ok(scan.change(|plan| plan.hooks = self.hooks.clone()))
    }

    /// [`flat`](Self::flat) without the entries that are the same.
    ///
    /// # Errors
    ///
    /// Fails if the result would have more than 100,000 columns.
    pub fn changes(&self) -> Result<Scan> {
        let scan = Scan::of(self.inner.flat(true)?);
        Ok(scan.change(|plan| plan.hooks = self.hooks.clone()))
    }
}
