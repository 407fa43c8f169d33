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
    ops::Range,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use tamis_core::{
    Error, ErrorKind, Result, bits,
    error::{Fault, Report},
    schema::Field,
    types::DataType,
};
use tamis_parser::{
    dialect::{Dialect, Rules},
    field::{ChunkValidator, Role, Usage},
};
use tamis_vm::program::Program;

use super::{
    decoding::Decoding,
    infer::Inference,
    usage::{ColumnUse, Query},
};
use tamis_core::sync::lock;

/// The fields of undecided columns that are remembered, so that repeated ones are not shown to the
/// sniffer again. A year has 144 dates whose day and month could be swapped.
const REMEMBERED_FIELDS: usize = 1021;

/// How the files are read during some part of a pass.
pub struct Version {
    pub number: u64,
    pub dialect: Dialect,
    pub columns: Vec<(Field, Role)>,
    /// The columns that are read as text until their values show what they are, so that every field
    /// of theirs counts.
    pub undecided: Vec<usize>,
    /// The condition, once a column that it tests has changed its type.
    pub program: Option<Program>,
}

/// What a pass is for.
#[derive(Clone, Copy)]
pub enum Purpose<'a> {
    /// It gives a query its rows. It ends at the first change that makes earlier work wrong.
    Query(&'a Query<'a>),
    /// It only looks for the types. If `tight`, a column allows missing values only once it has
    /// shown one.
    Types { tight: bool },
    /// It only looks, until no column has two readings.
    Ambiguity,
}

/// The guess that the workers of one pass share.
pub struct Widener<'a> {
    purpose: Purpose<'a>,
    /// The number of the current version, which can be read without the lock.
    number: AtomicU64,
    state: Mutex<State>,
}

struct State {
    inference: Inference,
    version: Arc<Version>,
    columns: Vec<Findings>,
    remembered: Vec<u128>,
    /// Whether the guess has changed in a way that this pass cannot follow.
    is_outdated: bool,
    has_new_tokens: bool,
    decoded_possible_token: bool,
    has_stray_quote: bool,
}

#[derive(Clone, Copy, Default)]
struct Findings {
    /// Whether a field did not fit, and led to no new version.
    has_misfit: bool,
    became_float: bool,
    may_have_long_integer: bool,
}

/// What a pass has found.
pub struct Widened {
    pub inference: Inference,
    /// Whether it must be made again, with this inference.
    pub is_outdated: bool,
    /// Whether it ended with another guess than it began with.
    pub has_changed: bool,
}

/// Some rows that a worker has just validated.
#[derive(Clone, Copy)]
pub struct Validated<'a> {
    pub version: &'a Version,
    pub decoding: &'a Decoding,
    pub validator: &'a ChunkValidator,
    pub data: &'a [u8],
    pub rows: &'a Range<usize>,
}

/// The error that ends a pass whose guess is outdated. The source starts again, so no user sees it.
pub fn outdated() -> Error {
    Report::new(
        ErrorKind::Data(Fault::Type),
        "the inferred types have changed",
    )
    .error()
}

impl<'a> Widener<'a> {
    pub fn new(inference: Inference, version: Arc<Version>, purpose: Purpose<'a>) -> Self {
        let state = State {
            columns: vec![Findings::default(); version.columns.len()],
            inference,
            version,
            remembered: Vec::new(),
            is_outdated: false,
            has_new_tokens: false,
            decoded_possible_token: false,
            has_stray_quote: false,
        };
        Self {
            purpose,
            number: AtomicU64::new(0),
            state: Mutex::new(state),
        }
    }

    /// Whether a field that does not fit is only evidence, and no fault.
    pub fn only_looks(&self) -> bool {
        !matches!(self.purpose, Purpose::Query(_))
    }

    pub fn version_number(&self) -> u64 {
        self.number.load(Relaxed)
    }

    pub fn version(&self) -> Arc<Version> {
        lock(&self.state).version.clone()
    }

    /// Notes what a worker has seen in the fields that fit. It must do so before the pass is
    /// finished.
    pub fn report(
        &self,
        decoding: &Decoding,
        validator: &ChunkValidator,
        decoded_possible_token: bool,
    ) {
        let state = &mut *lock(&self.state);
        state.decoded_possible_token |= decoded_possible_token;
        for (findings, &place) in state.columns.iter_mut().zip(&decoding.places) {
            findings.may_have_long_integer |= validator.may_have_long_integer(place);
        }
    }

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
        if state.observe(validated) && !state.is_outdated {
            state.inference.resolve();
            state.widen(self.purpose)?;
            self.number.store(state.version.number, Relaxed);
        }
        if validated.version.number == state.version.number {
            for (place, _) in validated.validator.faults() {
                if let Some(column) = validated.decoding.columns[place] {
                    state.columns[column].has_misfit = true;
                }
            }
        }
        match self.purpose {
            Purpose::Query(_) if state.is_outdated || state.has_wrong_work() => Err(outdated()),
            Purpose::Ambiguity if state.is_outdated || !state.inference.has_ambiguity() => {
                state.is_outdated = true;
                Err(outdated())
            }
            _ => Ok(()),
        }
    }

    /// Ends the pass, which a stray quote may have cut short.
    pub fn finish(self, has_stray_quote: bool) -> Widened {
        let state = &mut *lock(&self.state);
        let mut is_outdated = state.is_outdated || state.has_wrong_work();
        let has_new_version = state.version.number > 0;
        let tight = matches!(self.purpose, Purpose::Types { tight: true });
        let mut inference = state.inference.clone();
        if self.only_looks() {
            if has_stray_quote || state.has_stray_quote {
                inference.allow_stray_quotes();
            }
            inference.resolve();
            let misfits: Vec<usize> = (0..state.columns.len())
                .filter(|&at| state.columns[at].has_misfit)
                .collect();
            // A field that did not fit an older version may fit the last one.
            is_outdated |= has_new_version && !misfits.is_empty()
                || !is_same(&state.version, &inference, tight);
            if !is_outdated {
                inference.demote(&misfits);
                is_outdated = !is_same(&state.version, &inference, tight);
            }
        }
        Widened {
            inference,
            is_outdated,
            has_changed: is_outdated || has_new_version,
        }
    }
}

impl State {
    /// Shows the sniffer the fields that count, and says whether there were any.
    fn observe(&mut self, validated: Validated<'_>) -> bool {
        let Validated {
            version,
            decoding,
            validator,
            data,
            rows,
        } = validated;
        let mut any = false;
        for (place, faulty) in validator.faults() {
            let Some(column) = decoding.columns[place] else {
                continue;
            };
            let fields = validator.index().fields(data, place, rows);
            for row in bits::rows(faulty) {
                any |= self.inference.observe(column, fields.get(row));
            }
        }
        for &column in &version.undecided {
            let fields = validator
                .index()
                .fields(data, decoding.places[column], rows);
            for row in 0..fields.rows {
                if !self.remembers(column, fields.get(row)) {
                    any |= self.inference.observe(column, fields.get(row));
                }
            }
        }
        any
    }

    /// Whether a short field of a column was seen lately. From now on it was.
    fn remembers(&mut self, column: usize, field: &[u8]) -> bool {
        let mut key = [0; 16];
        let (text, number) = key.split_at_mut(12);
        let Some(text) = text.get_mut(..field.len()) else {
            return false;
        };
        text.copy_from_slice(field);
        number.copy_from_slice(&(column as u32 + 1).to_le_bytes());
        let key = u128::from_le_bytes(key);
        self.remembered.resize(REMEMBERED_FIELDS, 0);
        let slot = (key as u64 ^ (key >> 64) as u64) % REMEMBERED_FIELDS as u64;
        std::mem::replace(&mut self.remembered[slot as usize], key) == key
    }

    /// Whether a change that was made on trust has turned out to make earlier work wrong.
    fn has_wrong_work(&self) -> bool {
        self.has_new_tokens && self.decoded_possible_token
            || self
                .columns
                .iter()
                .any(|column| column.became_float && column.may_have_long_integer)
    }

    /// Makes a version for the inference's present guess, or finds that the pass cannot follow it.
    fn widen(&mut self, purpose: Purpose<'_>) -> Result<()> {
        let tight = matches!(purpose, Purpose::Types { tight: true });
        let old = self.version.clone();
        let undecided = self.inference.undecided_columns();
        if is_same(&old, &self.inference, tight) && undecided == old.undecided {
            return Ok(());
        }
        let query = if let Purpose::Query(query) = purpose {
            Some(query)
        } else {
            None
        };
        let dialect = self.inference.resolved.dialect.clone();
        let mut is_harmless = match compare_dialects(&old.dialect, &dialect)? {
            DialectChange::MoreSpellings => true,
            DialectChange::MoreTokens => {
                self.has_new_tokens = true;
                let is_required_text =
                    |field: &Field| field.data_type() == DataType::String && !field.is_nullable();
                !old.columns.iter().any(|(field, _)| is_required_text(field))
                    && query.is_none_or(|query| !query.writes_tokens)
            }
            DialectChange::Other => false,
        };
        // The fields that fit were not shown to the sniffer, and a column that has two readings
        // needs them all.
        is_harmless &= undecided.iter().all(|column| {
            old.undecided.binary_search(column).is_ok() || old.columns[*column].1 == Role::Empty
        });
        is_harmless &= query.is_none() || !self.inference.has_ambiguity();
        let mut columns = old.columns.clone();
        let mut has_new_test_type = false;
        for (column, own) in columns.iter_mut().enumerate() {
            let new = self.inference.column(column, tight);
            let is_fully_known =
                own.1 == Role::Empty || old.undecided.binary_search(&column).is_ok();
            let Some(change) = compare_columns(own, &new, is_fully_known) else {
                continue;
            };
            let uses = query.map_or(ColumnUse::default(), |query| query.columns[column]);
            is_harmless &= match change {
                ColumnChange::Nullable => true,
                ColumnChange::FirstType => !uses.has_fixed_type && !uses.is_copied,
                ColumnChange::IntegerToFloat => {
                    self.columns[column].became_float = true;
                    !uses.has_fixed_type
                        && (!uses.is_tested || query.is_some_and(Query::treats_integers_as_floats))
                }
                ColumnChange::ToText => uses.usage == Usage::None,
                ColumnChange::Other => false,
            };
            has_new_test_type |= uses.is_tested;
            *own = new;
        }
        let mut program = old.program.clone();
        if let Some(query) = query.filter(|_| is_harmless && has_new_test_type) {
            // If the condition does not suit the new types, binding it again will say why.
            program = query.compile(columns.iter().map(|(field, _)| field)).ok();
            is_harmless = program.is_some();
        }
        if is_harmless {
            self.version = Arc::new(Version {
                number: old.number + 1,
                dialect,
                columns,
                undecided,
                program,
            });
        } else {
            self.is_outdated = true;
        }
        Ok(())
    }
}

/// Whether a version reads the files as an inference would.
fn is_same(version: &Version, inference: &Inference, tight: bool) -> bool {
    let is_same_column =
        |(column, old)| compare_columns(old, &inference.column(column, tight), false).is_none();
    version.dialect == inference.resolved.dialect
        && version.columns.iter().enumerate().all(is_same_column)
}

enum DialectChange {
    /// Whatever fitted still fits, and means the same.
    MoreSpellings,
    /// The same, but some text is now a missing value.
    MoreTokens,
    Other,
}

fn compare_dialects(old: &Dialect, new: &Dialect) -> Result<DialectChange> {
    let widened = Dialect {
        missing: new.missing.clone(),
        quoted_missing: old.quoted_missing.or(new.quoted_missing),
        true_words: new.true_words.clone(),
        false_words: new.false_words.clone(),
        date_format: old.date_format.clone().or_else(|| new.date_format.clone()),
        ..old.clone()
    };
    let old_rules = Rules::new(old)?;
    let new_rules = Rules::new(new)?;
    let keeps = |old: &Vec<Vec<u8>>, new: &Vec<Vec<u8>>| old.iter().all(|word| new.contains(word));
    let keeps_words = old_rules
        .bool_words
        .iter()
        .zip(&new_rules.bool_words)
        .all(|(old, new)| keeps(old, new));
    Ok(
        if widened != *new || !keeps_words || !keeps(&old_rules.missing, &new_rules.missing) {
            DialectChange::Other
        } else if old_rules.missing == new_rules.missing
            && old_rules.quoted_missing == new_rules.quoted_missing
        {
            DialectChange::MoreSpellings
        } else {
            DialectChange::MoreTokens
        },
    )
}

enum ColumnChange {
    /// It now allows missing values.
    Nullable,
    /// It had no value or was undecided. A query's pass has no column with two readings, so there
    /// it had no value.
    FirstType,
    IntegerToFloat,
    ToText,
    Other,
}

/// How a column has changed, if it has. It `is_fully_known` if the sniffer has seen each value that
/// it had.
fn compare_columns(
    old: &(Field, Role),
    new: &(Field, Role),
    is_fully_known: bool,
) -> Option<ColumnChange> {
    if old == new || old.1 == Role::Empty && new.1 == Role::Empty {
        return None;
    }
    Some(match (old.0.data_type(), new.0.data_type()) {
        _ if old.0.is_nullable() && !new.0.is_nullable() && !is_fully_known => ColumnChange::Other,
        (before, after) if before == after && old.1 == new.1 => ColumnChange::Nullable,
        _ if is_fully_known => ColumnChange::FirstType,
        _ if old.1 != new.1 => ColumnChange::Other,
        (DataType::Int64, DataType::Float64) => ColumnChange::IntegerToFloat,
        (_, DataType::String) => ColumnChange::ToText,
        _ => ColumnChange::Other,
    })
}
