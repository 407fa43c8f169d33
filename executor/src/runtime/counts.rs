//! What a run counts. Each task counts from zero, and the counts are added up in order.

use std::{
    ops::AddAssign,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

use serde::{Deserialize, Serialize};

macro_rules! counts {
    ($(#[$doc:meta])* $name:ident { $($(#[$field_doc:meta])* $field:ident: $type:ty,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
        #[serde(default)]
        pub struct $name { $($(#[$field_doc])* pub $field: $type,)* }

        impl AddAssign for $name {
            fn add_assign(&mut self, other: Self) {
                $(self.$field += other.$field;)*
            }
        }
    };
}

counts! {
    Counts {
        /// Rows that were passed over, read or skipped.
        scanned_rows: u64,
        /// Rows that were kept.
        rows: u64,
        rejected_records: u64,
        /// Blank records, comments and repeated headers.
        skipped_records: u64,
        /// The same by their kinds, in the file that is being read.
        #[serde(skip)]
        skipped_in_file: SkippedKinds,
        bytes_read: u64,
        /// Records and lines, for the place of an error.
        records: u64,
        lines: u64,
        row_groups: u64,
        row_groups_skipped: u64,
        pages_read: u64,
        pages_skipped: u64,
        skipped_by: Skips,
        /// Numbers that were too small for their type.
        #[serde(skip_serializing_if = "is_zero")]
        underflows: u64,
        /// The record of the first of those, counted from 0 at the start of its task.
        #[serde(skip)]
        first_underflow: First,
    }
}

counts! {
    /// The records among the rows that the dialect skips.
    SkippedKinds {
        blank: Lines,
        comments: Lines,
        repeated_headers: Lines,
    }
}

counts! {
    /// Some lines of a file.
    Lines {
        count: u64,
        /// The lines above the first of them: in its task, and once committed in its file.
        #[serde(skip)]
        above: First,
    }
}

impl SkippedKinds {
    /// Counts the lines above the task too.
    pub fn rebase(&mut self, lines_above_task: u64) {
        for lines in [
            &mut self.blank,
            &mut self.comments,
            &mut self.repeated_headers,
        ] {
            lines.above.0 = lines.above.0.map(|above| above + lines_above_task);
        }
    }
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

/// The first of some numbers, if there are any. Adding a later one changes nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct First(pub Option<u64>);

impl AddAssign for First {
    fn add_assign(&mut self, later: Self) {
        self.0 = self.0.or(later.0);
    }
}

counts! {
    /// The rows that each kind of evidence ruled out.
    Skips {
        folder: u64,
        statistics: u64,
        page_index: u64,
        dictionary: u64,
        bloom_filter: u64,
    }
}

/// What one rule of a contract said of the rows that it saw.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RuleCounts {
    /// The name of the rule.
    pub name: String,
    /// The rows for which it is true.
    pub passed: u64,
    /// The rows for which it is false.
    pub failed: u64,
    /// The rows for which it is unknown. They do not fail.
    pub unknown: u64,
}

/// How much work reading text has taken. It varies with the threads and the processor, so no
/// receipt holds it.
#[derive(Debug, Default)]
pub struct TextWork {
    passes: AtomicU64,
    fields: AtomicU64,
    scalar_fields: AtomicU64,
}

impl TextWork {
    /// Counts a pass over the input. Fields are counted for the last pass only.
    pub fn begin_pass(&self) {
        self.passes.fetch_add(1, Relaxed);
        self.fields.store(0, Relaxed);
        self.scalar_fields.store(0, Relaxed);
    }

    /// Counts the fields that one worker has read.
    pub fn add_fields(&self, fields: u64, scalar_fields: u64) {
        self.fields.fetch_add(fields, Relaxed);
        self.scalar_fields.fetch_add(scalar_fields, Relaxed);
    }

    /// The passes that have begun.
    pub fn passes(&self) -> u64 {
        self.passes.load(Relaxed)
    }

    /// The fields of the last pass.
    pub fn fields(&self) -> u64 {
        self.fields.load(Relaxed)
    }

    /// The fields that vector code could not decide. One that was both validated and decoded so
    /// counts twice.
    pub fn scalar_fields(&self) -> u64 {
        self.scalar_fields.load(Relaxed).min(self.fields())
    }
}
