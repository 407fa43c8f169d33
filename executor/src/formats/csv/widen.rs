//! Widens the guessed dialect and types in the middle of a pass.
//!
//! A worker that meets a field which does not fit shows it to the sniffer, and the sniffer makes a
//! new guess. If all the work done under the old guess is also right under the new one, the pass
//! goes on with a new [`Version`]. A late `NA`, a late decimal point or late text in a column that
//! is only checked therefore costs no second pass.
//!
//! **Workers do not wait for each other, so any chunk, earlier or later in the file, may have been
//! read under an older version.** A change may be made only if that is harmless. Two changes are
//! harmless only if certain fields were absent, which is known only when the pass ends:
//!
//! - integers become floats, unless one of them was too long for a float;
//! - a word becomes a missing token, unless the query has read it as text.

use std::{
    mem,
    ops::Range,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use tamis_core::{Result, bits, sync::lock, types::DataType};
use tamis_parser::field::{ChunkValidator, Usage};

use super::{
    decoding::Decoding,
    error::CsvError,
    infer::{Inference, Nullability},
    usage::{ColumnUse, Query},
    version::{ColumnChange, DialectChange, Version},
};

/// The slots of [`RecentFields`]. It is a prime, and well above the 144 dates of a year whose day
/// and month could be swapped.
const RECENT_FIELD_SLOTS: usize = 1021;

/// The longest field that [`RecentFields`] holds. With the number of its column it fills a `u128`.
const MAX_RECENT_FIELD_BYTES: usize = size_of::<u128>() - size_of::<u32>();

/// What a pass is for.
#[derive(Clone, Copy)]
pub enum Purpose<'a> {
    /// It gives a query its rows. It ends at the first change that makes earlier work wrong.
    Query(&'a Query<'a>),
    /// It only looks for the types.
    Types(Nullability),
    /// It only looks, and ends as soon as no column has two readings.
    Ambiguity,
}

impl<'a> Purpose<'a> {
    /// Which inferred columns allow missing values during the pass.
    pub fn nullability(self) -> Nullability {
        match self {
            Self::Types(nullability) => nullability,
            Self::Query(_) | Self::Ambiguity => Nullability::Assumed,
        }
    }

    fn query(self) -> Option<&'a Query<'a>> {
        match self {
            Self::Query(query) => Some(query),
            Self::Types(_) | Self::Ambiguity => None,
        }
    }
}

/// Some rows that a worker has just validated.
#[derive(Clone, Copy)]
pub struct Validated<'a> {
    /// The version that they were validated under.
    pub version: &'a Version,
    /// The decoding of their file under that version.
    pub decoding: &'a Decoding,
    /// The index of their chunk, and their faults.
    pub validator: &'a ChunkValidator,
    /// The text of their chunk.
    pub data: &'a [u8],
    /// Which rows of the chunk they are.
    pub rows: &'a Range<usize>,
}

/// What a pass has found out about the types.
pub struct PassOutcome {
    /// The inference, with all that the pass has added to it.
    pub inference: Inference,
    /// Whether the pass must be made again, with this inference.
    pub is_outdated: bool,
    /// Whether the pass ended with another guess than it began with.
    pub has_changed: bool,
}

/// The guess that the workers of one pass share.
pub struct Widener<'a> {
    purpose: Purpose<'a>,
    /// The number of the current version, which can be read without the lock.
    version_number: AtomicU64,
    state: Mutex<State>,
}

struct State {
    inference: Inference,
    version: Arc<Version>,
    findings: Vec<ColumnFindings>,
    recent_fields: RecentFields,
    /// Whether the guess has changed in a way that this pass cannot follow.
    is_outdated: bool,
    has_new_missing_tokens: bool,
    /// Whether the query has read, as text, a word that could become a missing token.
    decoded_possible_token: bool,
    has_stray_quote: bool,
}

/// What the pass has seen of one column.
#[derive(Clone, Copy, Default)]
struct ColumnFindings {
    /// Whether a field did not fit, and led to no new version.
    has_unmended_fault: bool,
    became_float: bool,
    may_have_long_integer: bool,
}

impl<'a> Widener<'a> {
    /// Starts a pass whose first version is `version`.
    pub fn new(inference: Inference, version: Arc<Version>, purpose: Purpose<'a>) -> Self {
        let state = State {
            findings: vec![ColumnFindings::default(); version.columns.len()],
            inference,
            version,
            recent_fields: RecentFields::default(),
            is_outdated: false,
            has_new_missing_tokens: false,
            decoded_possible_token: false,
            has_stray_quote: false,
        };
        Self {
            purpose,
            version_number: AtomicU64::new(0),
            state: Mutex::new(state),
        }
    }

    /// Whether the pass has no query, so that a field that does not fit is no error.
    pub fn is_type_scan(&self) -> bool {
        self.purpose.query().is_none()
    }

    /// The number of the current version. This takes no lock.
    pub fn version_number(&self) -> u64 {
        self.version_number.load(Relaxed)
    }

    /// The current version.
    pub fn version(&self) -> Arc<Version> {
        lock(&self.state).version.clone()
    }

    /// Notes what a worker has seen in the fields that fit. Each worker must call this before the
    /// pass is finished.
    pub fn report(
        &self,
        decoding: &Decoding,
        validator: &ChunkValidator,
        decoded_possible_token: bool,
    ) {
        let state = &mut *lock(&self.state);
        state.decoded_possible_token |= decoded_possible_token;
        for (findings, &place) in state.findings.iter_mut().zip(&decoding.places) {
            findings.may_have_long_integer |= validator.may_have_long_integer(place);
        }
    }

    /// Notes that an unquoted field holds a quote.
    pub fn report_stray_quote(&self) {
        lock(&self.state).has_stray_quote = true;
    }

    /// Learns from the faults of some rows and from their undecided columns, and may make a new
    /// version. The worker must validate the rows again if its version is then no longer the
    /// current one. Fails if the pass is to end.
    pub fn learn(&self, validated: Validated<'_>) -> Result<()> {
        let state = &mut *lock(&self.state);
        if validated.version.number != state.version.number {
            return Ok(());
        }
        let may_change_guess = state.observe(validated);
        if may_change_guess && !state.is_outdated {
            state.inference.resolve();
            state.widen(self.purpose)?;
            self.version_number.store(state.version.number, Relaxed);
        }
        if validated.version.number == state.version.number {
            state.note_unmended_faults(validated);
        }
        match self.purpose {
            Purpose::Query(_) if state.is_outdated || state.has_wrong_work() => {
                Err(CsvError::OutdatedTypes.into())
            }
            Purpose::Ambiguity if state.is_outdated || !state.inference.has_ambiguity() => {
                state.is_outdated = true;
                Err(CsvError::OutdatedTypes.into())
            }
            _ => Ok(()),
        }
    }

    /// Ends the pass, which may have `stopped_at_stray_quote`.
    pub fn finish(self, stopped_at_stray_quote: bool) -> PassOutcome {
        let state = lock(&self.state);
        let nullability = self.purpose.nullability();
        let has_new_version = state.version.number > 0;
        let mut is_outdated = state.is_outdated || state.has_wrong_work();
        let mut inference = state.inference.clone();
        if self.is_type_scan() {
            if stopped_at_stray_quote || state.has_stray_quote {
                inference.allow_stray_quotes();
            }
            inference.resolve();
            let faulty_columns: Vec<usize> = (0..state.findings.len())
                .filter(|&column| state.findings[column].has_unmended_fault)
                .collect();
            // A field that did not fit an older version may fit the last one.
            is_outdated |= has_new_version && !faulty_columns.is_empty();
            is_outdated |= !state.version.agrees_with(&inference, nullability);
            if !is_outdated {
                inference.demote_to_text(&faulty_columns);
                is_outdated = !state.version.agrees_with(&inference, nullability);
            }
        }
        PassOutcome {
            inference,
            is_outdated,
            has_changed: is_outdated || has_new_version,
        }
    }
}

impl State {
    /// Shows the sniffer the faulty fields and those of undecided columns. Returns whether any of
    /// them may change the guess.
    fn observe(&mut self, validated: Validated<'_>) -> bool {
        let Validated {
            version,
            decoding,
            validator,
            data,
            rows,
        } = validated;
        let index = validator.index();
        let mut may_change_guess = false;
        for (place, faulty_rows) in validator.faults() {
            let Some(column) = decoding.columns[place] else {
                may_change_guess |= self.inference.add_last_column();
                continue;
            };
            let fields = index.fields(data, place, rows);
            for row in bits::rows(faulty_rows) {
                let field = decoding.respelling.apply(fields.get(row), &decoding.rules);
                may_change_guess |= self.inference.observe(column, &field);
            }
        }
        for &column in &version.undecided {
            let fields = index.fields(data, decoding.places[column], rows);
            for row in 0..fields.rows {
                let field = fields.get(row);
                if self.recent_fields.insert(column, field) {
                    let field = decoding.respelling.apply(field, &decoding.rules);
                    may_change_guess |= self.inference.observe(column, &field);
                }
            }
        }
        may_change_guess
    }

    fn note_unmended_faults(&mut self, validated: Validated<'_>) {
        for (place, _) in validated.validator.faults() {
            if let Some(column) = validated.decoding.columns[place] {
                self.findings[column].has_unmended_fault = true;
            }
        }
    }

    /// Whether a change that was made on trust has turned out to make earlier work wrong.
    fn has_wrong_work(&self) -> bool {
        (self.has_new_missing_tokens && self.decoded_possible_token)
            || self
                .findings
                .iter()
                .any(|column| column.became_float && column.may_have_long_integer)
    }

    /// Makes a version for the inference's present guess, or finds that the pass cannot follow it.
    fn widen(&mut self, purpose: Purpose<'_>) -> Result<()> {
        let nullability = purpose.nullability();
        let query = purpose.query();
        let old = self.version.clone();
        let undecided = self.inference.undecided_columns();
        if old.agrees_with(&self.inference, nullability) && undecided == old.undecided {
            return Ok(());
        }

        let mut is_harmless = self.admit_dialect(&old, query)?;
        // The fields that fit were not shown to the sniffer, and a column that has two readings
        // needs them all.
        is_harmless &= undecided
            .iter()
            .all(|&column| old.is_fully_observed(column));
        is_harmless &= query.is_none() || !self.inference.has_ambiguity();

        let mut columns = old.columns.clone();
        let mut changes_tested_column = false;
        for (column, spec) in columns.iter_mut().enumerate() {
            let new_spec = self.inference.column(column, nullability);
            let is_fully_observed = old.is_fully_observed(column);
            if let Some(change) = ColumnChange::between(spec, &new_spec, is_fully_observed) {
                is_harmless &= self.admit_column(column, change, query);
                changes_tested_column |= query.is_some_and(|query| query.columns[column].is_tested);
                *spec = new_spec;
            }
        }

        let mut program = old.program.clone();
        if is_harmless
            && changes_tested_column
            && let Some(query) = query
        {
            // If the condition does not suit the new types, binding it again will say why.
            program = query.compile(columns.iter().map(|spec| &spec.field)).ok();
            is_harmless = program.is_some();
        }
        if is_harmless {
            self.version = Arc::new(Version {
                number: old.number + 1,
                dialect: self.inference.dialect().clone(),
                columns,
                undecided,
                program,
            });
        } else {
            self.is_outdated = true;
        }
        Ok(())
    }

    /// Returns whether the work done under `old` holds under the newly guessed dialect. Notes what
    /// [`has_wrong_work`](Self::has_wrong_work) must watch.
    fn admit_dialect(&mut self, old: &Version, query: Option<&Query<'_>>) -> Result<bool> {
        let change = DialectChange::between(&old.dialect, self.inference.dialect())?;
        Ok(match change {
            DialectChange::MoreSpellings => true,
            DialectChange::MoreMissingTokens => {
                self.has_new_missing_tokens = true;
                // In such a column, a new token that has passed as text would now be a fault.
                let has_required_text = old.columns.iter().any(|spec| {
                    spec.field.data_type() == DataType::String && !spec.field.is_nullable()
                });
                !has_required_text && query.is_none_or(|query| !query.writes_tokens)
            }
            DialectChange::Other => false,
        })
    }

    /// Returns whether the work done so far holds after a change to one column. Notes what
    /// [`has_wrong_work`](Self::has_wrong_work) must watch.
    fn admit_column(
        &mut self,
        column: usize,
        change: ColumnChange,
        query: Option<&Query<'_>>,
    ) -> bool {
        let uses = query.map_or(ColumnUse::default(), |query| query.columns[column]);
        match change {
            ColumnChange::Nullable => true,
            ColumnChange::FirstType => !uses.has_fixed_type && !uses.is_copied,
            ColumnChange::IntegerToFloat => {
                self.findings[column].became_float = true;
                !uses.has_fixed_type
                    && (!uses.is_tested || query.is_some_and(Query::treats_integers_as_floats))
            }
            ColumnChange::ToText => uses.usage == Usage::None,
            ColumnChange::Other => false,
        }
    }
}

/// A direct-mapped cache of the short fields of undecided columns, so that a repeated field is not
/// shown to the sniffer again.
#[derive(Default)]
struct RecentFields {
    /// Each key is a field padded with zeros, and then its column counted from 1. So no key is 0,
    /// which marks an empty slot. It is allocated at the first use.
    slots: Vec<u128>,
}

impl RecentFields {
    /// Remembers a field, and returns whether it is new. A long or forgotten field counts as new.
    fn insert(&mut self, column: usize, field: &[u8]) -> bool {
        if field.len() > MAX_RECENT_FIELD_BYTES {
            return true;
        }
        let mut key = [0; size_of::<u128>()];
        key[..field.len()].copy_from_slice(field);
        key[MAX_RECENT_FIELD_BYTES..].copy_from_slice(&(column as u32 + 1).to_le_bytes());
        let key = u128::from_le_bytes(key);
        let hash = key as u64 ^ (key >> u64::BITS) as u64;
        let slot = (hash % RECENT_FIELD_SLOTS as u64) as usize;
        self.slots.resize(RECENT_FIELD_SLOTS, 0);
        mem::replace(&mut self.slots[slot], key) != key
    }
}
