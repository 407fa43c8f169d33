//! Checks one line against the columns, and notes what is new in it.
//!
//! Each key has a set of shapes that are known to need no look. A line whose values all have such
//! shapes costs one test for each. **A faulty line teaches nothing**: it adds no column, and widens
//! no type.

use std::{collections::HashSet, sync::Arc};

use tamis_core::{
    Result,
    budget::{Budget, Buffer, Charge},
    schema::Schema,
    simd::Level,
    types::DataType,
};
use tamis_parser::json::{self, KeyId, Keys, LineError, LineParser, Member, Shape, push_key};

use super::{
    columns::{COLUMN_BYTES, Columns, Finding},
    faults::{JsonlError, LineFault, shown},
    missing::{MissingToken, missing_words},
    values::{Value, fitting_shapes},
};

/// What a pass does with the columns.
pub struct Reading<'a> {
    /// What was known when the file was opened.
    pub columns: &'a Columns,
    /// The columns to which the plan is bound, if there are any yet.
    pub schema: Option<&'a Schema>,
    /// Those of them whose values the pass needs, in increasing order. Their places here are their
    /// *slots*.
    pub used: &'a [usize],
    /// Whether a value may change a type. Otherwise one that does not fit a used column is a fault.
    pub learns: bool,
    /// Whether the pass is made only to find the types, which must then suit any use.
    pub seeks_types: bool,
    /// Whether a key that is no column is a fault.
    pub refuses_new_keys: bool,
}

/// What a line turns out to be.
pub enum Line {
    /// A sound object, whose LF is at this offset.
    Row(usize),
    /// Nothing but spaces.
    Blank,
    /// Anything else.
    Faulty(Box<LineFault>),
}

/// What every value of a key needs.
#[derive(Clone, Copy, Default)]
pub struct KeyUse {
    /// The shapes that need no look. There are none until the key has been in a sound line.
    known: Shape,
    /// The slot of its column, if that is used.
    pub slot: Option<u32>,
    is_required: bool,
}

/// What a look at a value of a key needs.
struct KeyState {
    finding: Finding,
    column: Option<usize>,
    rule: Rule,
    is_seen: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Rule {
    /// Any value will do, and says nothing.
    Ignore,
    /// A value must fit this declared type.
    Fit(DataType),
    /// A value must fit this type, which can no longer be widened.
    FitGuess(DataType),
    /// A value may widen the type.
    Learn,
    /// The same, but the pass relies on this type, or on there being no values.
    Watch(Option<DataType>),
    /// The key must not occur.
    Refuse,
}

/// One worker's parser, with what it has seen of each key.
pub struct Checker<'a> {
    reading: &'a Reading<'a>,
    parser: LineParser,
    missing_tokens: Vec<MissingToken<'a>>,
    /// These two are indexed by the numbers of the keys.
    uses: Buffer<KeyUse>,
    states: Vec<Option<KeyState>>,
    seen_keys: usize,
    /// The columns that allow no missing values.
    required: Vec<usize>,
    /// The slots to which some key leads.
    filled_slots: HashSet<usize>,
    /// Whether two keys lead to one slot, as `"a.b"` and the `"b"` in `"a"` do.
    has_shared_slots: bool,
    /// Whether some line has had a key that the schema leaves out.
    pub has_left_out_keys: bool,
    is_utf8: bool,
    task: u64,
    charge: Charge,
}

impl<'a> Checker<'a> {
    /// A checker that has seen no line.
    ///
    /// # Errors
    ///
    /// If the budget is used up.
    pub fn new(reading: &'a Reading<'a>, budget: &Budget) -> Result<Self> {
        let fields = reading.schema.map_or(&[][..], Schema::fields);
        Ok(Self {
            reading,
            parser: LineParser::new(&missing_words(&reading.columns.files), budget)?,
            missing_tokens: MissingToken::all(&reading.columns.files.dialect),
            uses: Buffer::new(budget),
            states: Vec::new(),
            seen_keys: 0,
            required: (0..fields.len())
                .filter(|&column| !fields[column].is_nullable())
                .collect(),
            filled_slots: HashSet::new(),
            has_shared_slots: false,
            has_left_out_keys: false,
            is_utf8: true,
            task: 0,
            charge: budget.open(),
        })
    }

    /// Prepares for the lines in the first `len` bytes of `text`, which is followed by padding.
    ///
    /// # Errors
    ///
    /// If the budget is used up.
    pub fn begin(&mut self, level: Level, text: &[u8], len: usize, task: u64) -> Result<()> {
        self.task = task;
        self.is_utf8 = simdutf8::basic::from_utf8(&text[..len]).is_ok();
        self.parser.begin(level, text, len)
    }

    /// The members of the last row, each with what its key needs.
    #[inline(always)]
    pub fn members(&self) -> impl Iterator<Item = (&Member, &KeyUse)> {
        let uses = &self.uses[..];
        self.parser
            .members()
            .iter()
            .map(move |member| (member, &uses[member.key.index()]))
    }

    /// What it has seen of the keys.
    pub fn into_findings(self) -> impl Iterator<Item = Finding> {
        let states = self.states.into_iter().flatten();
        states
            .filter(|state| state.is_seen && state.rule != Rule::Ignore)
            .map(|state| state.finding)
    }

    /// Checks the line at `start`.
    ///
    /// # Errors
    ///
    /// If the budget is used up.
    #[inline(always)]
    pub fn check(&mut self, text: &[u8], start: usize) -> Result<Line> {
        if !self.is_utf8
            && let Some(chunk) = line_at(text, start)
                .utf8_chunks()
                .find(|chunk| !chunk.invalid().is_empty())
        {
            return Ok(faulty(JsonlError::NotUtf8(shown(chunk.invalid())), None));
        }
        let end = match self.parser.parse(text, start) {
            Ok(Some(end)) => end,
            Ok(None) => return Ok(Line::Blank),
            Err(error) => return self.syntax_fault(*error, text, start),
        };
        if self.uses.len() < self.parser.keys().count() {
            self.uses
                .grow_to(self.parser.keys().count(), KeyUse::default())?;
            self.states.resize_with(self.uses.len(), || None);
        }
        if !self.missing_tokens.is_empty() {
            self.clear_missing_tokens(text);
        }
        let mut news = Shape::NONE;
        for (member, key) in self.members() {
            news |= member.shape.without(key.known);
        }
        if news == Shape::NONE && self.has_required_values() && !self.has_shared_slots {
            return Ok(Line::Row(end));
        }
        self.look(text, end)
    }

    /// Turns each value of the last line that is a token for a missing one into `null`.
    #[inline(never)]
    fn clear_missing_tokens(&mut self, text: &[u8]) {
        for index in 0..self.parser.members().len() {
            let member = self.parser.members()[index];
            let is_for_key = |column| path_of(self.parser.keys(), member.key) == column;
            let is_missing = self.missing_tokens.iter().any(|token| {
                token.matches(Value::of(&member, text)) && token.column.is_none_or(is_for_key)
            });
            if is_missing {
                self.parser.set_null(index);
            }
        }
    }

    #[inline(always)]
    fn has_required_values(&self) -> bool {
        let is_given =
            |(member, key): &(&Member, &KeyUse)| key.is_required && member.shape != Shape::NULL;
        self.required.is_empty() || self.members().filter(is_given).count() == self.required.len()
    }

    /// Looks at the values of a well-formed line whose shapes are not known to be sound.
    #[inline(never)]
    fn look(&mut self, text: &[u8], end: usize) -> Result<Line> {
        for index in 0..self.parser.members().len() {
            let member = self.parser.members()[index];
            if member.shape.without(self.uses[member.key.index()].known) == Shape::NONE {
                continue;
            }
            if self.states[member.key.index()].is_none() {
                self.add_key(member.key)?;
            }
            if let Some(fault) = self.fault_of(member.key, Value::of(&member, text)) {
                return Ok(fault);
            }
        }
        if let Some(fault) = self.missing_value().or_else(|| self.doubled_value()) {
            return Ok(fault);
        }
        let mut is_outdated = false;
        for member in self.parser.members() {
            let key = &mut self.uses[member.key.index()];
            if member.shape.without(key.known) == Shape::NONE {
                continue;
            }
            let Some(state) = &mut self.states[member.key.index()] else {
                continue;
            };
            if !std::mem::replace(&mut state.is_seen, true) {
                state.finding.first_seen = (self.task, self.seen_keys);
                self.seen_keys += 1;
            }
            let observed = &mut state.finding.observed;
            key.known = match state.rule {
                Rule::Ignore | Rule::Refuse => Shape::ALL,
                Rule::Fit(data_type) | Rule::FitGuess(data_type) => fitting_shapes(data_type),
                Rule::Learn | Rule::Watch(_) => {
                    observed.observe(Value::of(member, text), self.task);
                    observed.known_shapes()
                }
            };
            // A run that only checks a number or copies it cannot round it.
            if key.slot.is_some() || self.reading.seeks_types {
                key.known = key.known.without(observed.doubtful_shapes());
            }
            is_outdated |=
                matches!(state.rule, Rule::Watch(bound) if bound != observed.data_type());
        }
        Ok(if is_outdated {
            faulty(JsonlError::OutdatedTypes, None)
        } else {
            Line::Row(end)
        })
    }

    /// Finds out what the pass does with a key.
    fn add_key(&mut self, key: KeyId) -> Result<()> {
        let Reading {
            columns,
            schema,
            used,
            learns,
            refuses_new_keys,
            ..
        } = *self.reading;
        let keys = self.parser.keys();
        let name: Arc<str> = path_of(keys, key).into();
        self.charge
            .resize(self.charge.bytes() + COLUMN_BYTES + name.len())?;
        let is_top_level = keys.parent(key) == KeyId::LINE;
        let column = schema.and_then(|schema| schema.position(&name));
        let field = schema
            .zip(column)
            .map(|(schema, column)| &schema.fields()[column]);
        let slot = column.and_then(|column| used.binary_search(&column).ok());
        let rule = match (columns.fixed_type(&name), field) {
            (Some(data_type), _) => Rule::Fit(data_type),
            _ if !columns.admits(&name) => Rule::Ignore,
            _ if learns && slot.is_some() => Rule::Watch(columns.data_type(&name)),
            _ if learns => Rule::Learn,
            (None, Some(field)) if slot.is_some() => Rule::FitGuess(field.data_type()),
            (None, None) if refuses_new_keys && is_top_level => Rule::Refuse,
            _ => Rule::Ignore,
        };
        if let Some(slot) = slot {
            self.has_shared_slots |= !self.filled_slots.insert(slot);
        }
        self.has_left_out_keys |= !columns.admits(&name);
        self.uses[key.index()].slot = slot.map(|slot| slot as u32);
        self.uses[key.index()].is_required = field.is_some_and(|field| !field.is_nullable());
        let mut observed = columns.observed(&name).cloned().unwrap_or_default();
        observed.keeps_strings = columns.is_ordered(&name);
        let finding = Finding {
            observed,
            name,
            is_top_level,
            first_seen: (0, 0),
        };
        self.states[key.index()] = Some(KeyState {
            finding,
            column,
            rule,
            is_seen: false,
        });
        Ok(())
    }

    fn fault_of(&self, key: KeyId, value: Value<'_>) -> Option<Line> {
        let state = self.states[key.index()].as_ref()?;
        let is_guessed = match state.rule {
            Rule::Fit(data_type) if !value.fits(data_type) => {
                self.reading.columns.is_read_as_times(&state.finding.name)
            }
            Rule::FitGuess(data_type)
                if !value.fits_inferred(data_type, &state.finding.observed) =>
            {
                true
            }
            Rule::Refuse => {
                return Some(faulty(
                    JsonlError::LateKey(state.finding.name.to_string()),
                    None,
                ));
            }
            _ => return None,
        };
        let field = self.reading.schema?.fields()[state.column?].clone();
        let found = shown(value.text);
        Some(faulty(
            JsonlError::Misfit {
                field,
                found,
                is_guessed,
            },
            state.column,
        ))
    }

    /// The fault for the first required column in which the last line has no value.
    fn missing_value(&self) -> Option<Line> {
        if self.has_required_values() {
            return None;
        }
        let values = self
            .parser
            .members()
            .iter()
            .filter(|member| member.shape != Shape::NULL);
        let mut given: Vec<usize> = values
            .filter_map(|member| self.states[member.key.index()].as_ref()?.column)
            .collect();
        given.sort_unstable();
        let column = *self
            .required
            .iter()
            .find(|column| given.binary_search(column).is_err())?;
        let field = self.reading.schema?.fields()[column].clone();
        Some(faulty(JsonlError::Missing(field), Some(column)))
    }

    /// The fault for a used column to which the last line gives two values.
    fn doubled_value(&self) -> Option<Line> {
        if !self.has_shared_slots {
            return None;
        }
        let mut slots = HashSet::new();
        let (member, _) = self
            .members()
            .find(|(_, key)| key.slot.is_some_and(|slot| !slots.insert(slot)))?;
        let path = path_of(self.parser.keys(), member.key);
        Some(faulty(JsonlError::SharedPath(shown(path.as_bytes())), None))
    }

    #[cold]
    fn syntax_fault(&self, error: LineError, text: &[u8], start: usize) -> Result<Line> {
        let (fault, offset) = match error {
            LineError::Fault(fault, offset) => (fault, offset),
            LineError::Memory(error) => return Err(error),
        };
        let cause = match fault {
            json::LineFault::Expected(expected) => {
                let line = line_at(text, start).trim_ascii();
                let rest = line_at(text, offset).trim_ascii_end();
                JsonlError::Syntax {
                    expected,
                    found: if rest.is_empty() {
                        "its end".into()
                    } else {
                        shown(rest)
                    },
                    byte: offset - start + 1,
                    non_finite_word: json::NON_FINITE_WORDS
                        .into_iter()
                        .find(|word| rest.starts_with(word.as_bytes())),
                    is_document: line == b"{" || line.starts_with(b"["),
                }
            }
            json::LineFault::RepeatedKey(key) => {
                JsonlError::RepeatedKey(shown(self.parser.keys().name(key).as_bytes()))
            }
            json::LineFault::TooDeep => JsonlError::TooDeep,
            json::LineFault::TooManyKeys => JsonlError::TooManyKeys,
        };
        Ok(faulty(cause, None))
    }
}

fn faulty(cause: JsonlError, column: Option<usize>) -> Line {
    Line::Faulty(Box::new(LineFault { cause, column }))
}

/// The text from `start` up to the next LF.
pub fn line_at(text: &[u8], start: usize) -> &[u8] {
    let rest = &text[start..];
    &rest[..memchr::memchr(b'\n', rest).unwrap_or(rest.len())]
}

/// The name of a key's column.
fn path_of(keys: &Keys, key: KeyId) -> String {
    if key == KeyId::LINE {
        return String::new();
    }
    let mut path = path_of(keys, keys.parent(key));
    push_key(&mut path, keys.name(key));
    path
}
