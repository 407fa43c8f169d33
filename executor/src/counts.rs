//! What a run counts. Each task counts from zero, and the counts are added up in order.

use std::ops::AddAssign;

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
        /// Blank records and comments.
        skipped_records: u64,
        bytes_read: u64,
        /// Records and lines, for the place of an error.
        records: u64,
        lines: u64,
        row_groups: u64,
        row_groups_skipped: u64,
        pages_read: u64,
        pages_skipped: u64,
        skipped_by: Skips,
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
