//! One field of a column, in any dialect.

use std::sync::Arc;

use tamis_core::{
    error::Fault,
    schema::Field,
    text,
    text::is_token,
    types::{DataType, Family, PhysicalType, TypeInfo, nanos_per_tick, type_info},
    value::Cell,
};

use super::{
    lenient::{self, Moment, Scratch},
    loose,
    marks::Marks,
    slots,
    strict::{self, Digits},
    syntax::{Role, Syntax, reads_iso},
};
use crate::{
    csv::MayHave,
    dialect::Rules,
    sniff::{NULL_MARKER, TokenSet, breaks_codes},
};

/// What a number that is too small for a `Float64` is compared as. No other float lies between the
/// two, so any comparison with a larger number or with zero has its true result.
const SMALLEST_FLOAT: f64 = f64::from_bits(1);

#[derive(Clone, Debug)]
pub struct Reader {
    field: Option<Field>,
    role: Role,
    pub(super) data_type: DataType,
    pub(super) type_info: TypeInfo,
    pub(super) nullable: bool,
    pub(super) rules: Arc<Rules>,
    pub(super) syntax: Syntax,
    /// The ways to validate it in slots; none if they cannot be trusted with it.
    pub(super) slot_tiers: u8,
    /// Whether the slots may pass a token other than the first, because it looks like a value.
    pub(super) slots_pass_other_tokens: bool,
    /// Whether it accepts the [`loose`] spellings.
    pub(super) is_loose: bool,
    /// What its numbers may have beside their digits.
    pub(super) marks: Option<Marks>,
    /// The missing tokens that match by value. Only a column of numbers has any.
    pub(super) missing_numbers: Vec<MissingNumber>,
    /// Whether any of the usual tokens is missing if it has no quotes.
    pub(super) takes_bare_tokens: bool,
    /// The tokens that do not fit this column of text, so that the sniffer is shown them.
    pub(super) watched_tokens: TokenSet,
    /// Whether `\N` does not fit it either. A chunk without a backslash needs no look for that.
    pub(super) watches_null_marker: bool,
    /// The length of its codes, if it is ordered as text on trust that no number has another.
    pub(super) code_length: Option<usize>,
    /// Whether a number that is too small for its type does not fit.
    refuses_underflow: bool,
}

/// A missing token such as `-999`, which also stands for `-999.0`.
#[derive(Clone, Debug)]
pub(super) struct MissingNumber {
    /// The token, in the strict spelling.
    text: Vec<u8>,
    /// What the lanes would read it as. A float's zero has two such values.
    pub lane_values: Vec<u64>,
}

impl MissingNumber {
    fn new(text: &[u8], data_type: DataType, type_info: &TypeInfo) -> Self {
        let mut spellings = [text, loose::without_zero_fraction(text)].into_iter();
        let lane_values =
            match spellings.find_map(|text| strict::decode(text, data_type, type_info)) {
                Some(Cell::Float(0.0)) => vec![0f64.to_bits(), (-0f64).to_bits()],
                Some(Cell::Float(float)) => vec![float.to_bits()],
                Some(Cell::Int(integer)) => vec![integer as u64],
                _ => Vec::new(),
            };
        Self {
            text: text.to_vec(),
            lane_values,
        }
    }
}

/// Room to rewrite a number twice: without its symbol, and then without its marks.
type NumberScratch = [Scratch; 2];

/// A field that is not missing.
pub(super) enum Read<'a> {
    Value(Cell<'static>),
    /// Text that still has to be unescaped, or bytes that still have to be decoded.
    Text(&'a [u8], bool),
}

impl Reader {
    pub fn new(field: &Field, role: Role, rules: &Arc<Rules>) -> Self {
        let data_type = field.data_type();
        let nullable = field.is_nullable();
        let syntax = Syntax::new(data_type, role, rules);
        // The slots would pass `-999` as a number, which does no harm where a value may be missing.
        let may_pass_token = rules
            .missing
            .iter()
            .any(|token| looks_like_value(token, rules));
        let type_info = type_info(data_type);
        let is_number = type_info.family == Family::Number && role != Role::Empty;
        let is_loose = rules.loose_values && role.is_chosen();
        let mut missing_numbers = Vec::new();
        if is_number {
            for token in rules.missing_numbers() {
                missing_numbers.push(MissingNumber::new(token, data_type, &type_info));
            }
        }
        Self {
            is_loose,
            marks: Marks::of(rules, is_loose).filter(|_| is_number),
            missing_numbers,
            takes_bare_tokens: rules.quoted_text && matches!(syntax, Syntax::Text),
            watched_tokens: TokenSet::default(),
            code_length: None,
            watches_null_marker: false,
            refuses_underflow: false,
            field: Some(field.clone()),
            role,
            data_type,
            type_info,
            nullable,
            rules: rules.clone(),
            syntax,
            slot_tiers: if may_pass_token && !nullable || rules.symbol.is_some() {
                0
            } else {
                slots::tiers(syntax, rules)
            },
            slots_pass_other_tokens: rules.missing[1..]
                .iter()
                .any(|token| looks_like_value(token, rules)),
        }
    }

    /// Makes these tokens faults, unless they are missing values.
    pub fn watch_tokens(&mut self, tokens: TokenSet) {
        self.watched_tokens = tokens;
    }

    /// Makes a fault of a number that would be out of order among codes of this length.
    pub fn watch_codes(&mut self, length: Option<usize>) {
        self.code_length = length;
    }

    /// Whether some texts are faults only so that the sniffer is shown them.
    pub(super) fn is_watched(&self) -> bool {
        !self.watched_tokens.is_empty() || self.code_length.is_some()
    }

    /// Makes a fault of a field that would lose its meaning as a value of the column: a number that
    /// a float would round, or `\N` as text. A run that only checks or copies them has no need of it.
    pub fn refuse_lossy_values(&mut self) {
        match &mut self.syntax {
            Syntax::Real(real) => real.refuses_rounding = true,
            Syntax::Text => self.watches_null_marker = true,
            _ => {}
        }
    }

    /// Whether a number fits only if a `Float64` keeps its digits.
    pub(super) fn refuses_rounding(&self) -> bool {
        matches!(self.syntax, Syntax::Real(real) if real.refuses_rounding)
    }

    /// Makes a fault of a number that is too small for its type. A run needs this if it does more
    /// with the values than to compare them with ordinary numbers.
    pub fn refuse_underflow(&mut self) {
        self.refuses_underflow = true;
    }

    /// Whether a field with this text stands for a missing value.
    #[inline(always)]
    pub fn is_missing(&self, text: &[u8], quoted: bool) -> bool {
        self.rules.is_missing(text, quoted)
            || (!quoted && self.takes_bare_tokens && !TokenSet::of(text).is_empty())
    }

    /// Whether `token` is the only way in which a missing value is written.
    pub fn has_only_token(&self, token: &[u8]) -> bool {
        matches!(&self.rules.missing[..], [only] if is_token(only, token))
            && !self.takes_bare_tokens
    }

    /// For a field outside the schema: any text, or with [`Role::Empty`] none.
    pub fn unnamed(role: Role, rules: &Arc<Rules>) -> Self {
        let rules = Arc::new(Rules {
            missing: vec![Vec::new()],
            trim: true,
            watches_padding: false,
            ..Rules::clone(rules)
        });
        Self {
            field: None,
            ..Self::new(
                &Field::new("", DataType::String).with_nullable(true),
                role,
                &rules,
            )
        }
    }

    pub fn field(&self) -> Option<&Field> {
        self.field.as_ref()
    }

    pub fn role(&self) -> Role {
        self.role
    }

    pub fn rules(&self) -> &Rules {
        &self.rules
    }

    pub fn physical_type(&self) -> PhysicalType {
        self.type_info.physical_type
    }

    pub fn is_text(&self) -> bool {
        matches!(self.data_type, DataType::String | DataType::Nested)
    }

    /// Whether a field of a chunk could be at fault. Any text is valid, so only a missing value, a
    /// watched token or padding can.
    pub(super) fn needs_validation(&self, may_have: MayHave) -> bool {
        let rules = &*self.rules;
        let may_be_empty =
            may_have.empties || may_have.quotes && rules.quoted_missing || rules.trim;
        let may_be_missing = may_be_empty
            || self.takes_bare_tokens
            || rules.missing.iter().any(|token| !token.is_empty());
        !matches!(self.syntax, Syntax::Text)
            || self.minds_padding(may_have)
            || self.is_watched()
            || may_be_missing && !self.nullable
    }

    /// Whether it is text that may have outer spaces, and must not.
    pub(super) fn minds_padding(&self, may_have: MayHave) -> bool {
        matches!(self.syntax, Syntax::Text) && self.rules.watches_padding && may_have.padding
    }

    pub fn check(&self, field: &[u8]) -> Result<(), Fault> {
        self.read(field).map(drop)
    }

    pub(super) fn read<'a>(&self, field: &'a [u8]) -> Result<Option<Read<'a>>, Fault> {
        let (text, quoted) = self.rules.unquote(field);
        if self.is_missing(text, quoted) || self.is_missing_number(text) {
            return if self.nullable {
                Ok(None)
            } else {
                Err(Fault::Missing)
            };
        }
        let read = match self.type_info.physical_type {
            _ if self.role == Role::Empty => None,
            _ if self.watched_tokens.contains(text) => None,
            _ if self
                .code_length
                .is_some_and(|length| breaks_codes(text, length)) =>
            {
                None
            }
            _ if self.watches_null_marker && text == NULL_MARKER => None,
            _ if self.is_text() => (!self.rules.watches_padding
                || self.rules.trimmed(field).len() == field.len())
            .then_some(Read::Text(text, quoted)),
            PhysicalType::Bytes => strict::decode_bytes(self.inside(text), self.data_type, drop)
                .map(|()| Read::Text(self.inside(text), false)),
            _ => self.value(self.inside(text)).map(Read::Value),
        };
        read.map(Some).ok_or(Fault::Type)
    }

    /// Spaces inside the quotes are trimmed too, where the value is not text.
    fn inside<'a>(&self, text: &'a [u8]) -> &'a [u8] {
        if self.rules.trim {
            self.rules.trimmed(text)
        } else {
            text
        }
    }

    /// Whether a field, without its quotes, has the value of a missing token. Quotes make no
    /// difference, as they make none to a number.
    #[inline]
    pub(super) fn is_missing_number(&self, text: &[u8]) -> bool {
        if self.missing_numbers.is_empty() {
            return false;
        }
        let mut scratch = NumberScratch::default();
        let Some(plain) = self.plain_number(self.inside(text), &mut scratch) else {
            return false;
        };
        self.missing_numbers
            .iter()
            .any(|token| strict::are_equal_numbers(plain, &token.text))
    }

    /// Whether a field, without its quotes, is a number that is not zero, but too small for its type.
    pub(crate) fn underflows(&self, text: &[u8]) -> bool {
        let mut scratch = NumberScratch::default();
        let Some(plain) = self.plain_number(self.inside(text), &mut scratch) else {
            return false;
        };
        let nearest = self
            .type_info
            .float
            .and_then(|width| strict::float(plain, width));
        nearest == Some(0.0) && Digits::of(plain).is_some_and(|digits| !digits.is_zero())
    }

    fn value(&self, text: &[u8]) -> Option<Cell<'static>> {
        match self.type_info.family {
            Family::Bool => self.truth(text).map(|truth| Cell::Int(truth.into())),
            Family::Number => self.number(text),
            Family::Time if self.is_loose => strict::decode(
                loose::time(text, &mut Scratch::default())?,
                self.data_type,
                &self.type_info,
            ),
            Family::Time => strict::decode(text, self.data_type, &self.type_info),
            _ => self
                .strict_moment(text)
                .or_else(|| self.lenient_moment(text)),
        }
    }

    fn truth(&self, text: &[u8]) -> Option<bool> {
        let has_text = |words: &Vec<Vec<u8>>| words.iter().any(|word| word == text);
        match self.rules.bool_words.iter().position(has_text) {
            Some(index) => Some(index == 1),
            None if self.is_loose => loose::bool_word(text, self.role == Role::Declared),
            None => None,
        }
    }

    fn number(&self, text: &[u8]) -> Option<Cell<'static>> {
        if let Some(infinity) = self.infinity(text) {
            return Some(Cell::Float(infinity));
        }
        let mut scratch = NumberScratch::default();
        let plain = self.plain_number(text, &mut scratch)?;
        if self.role != Role::Declared
            && let Some(digits) = Digits::of(plain)
        {
            let may_be_code = self.role == Role::Inferred && digits.has_leading_zero();
            let is_rounded = (self.type_info.float.is_some() && digits.is_too_large(plain))
                || (self.refuses_rounding() && digits.is_rounded_by_float(plain));
            if may_be_code || is_rounded {
                return None;
            }
        }
        match strict::decode(plain, self.data_type, &self.type_info)? {
            Cell::Float(zero @ 0.0) if self.underflows(text) => {
                (!self.refuses_underflow).then_some(Cell::Float(SMALLEST_FLOAT.copysign(zero)))
            }
            cell => Some(cell),
        }
    }

    fn infinity(&self, text: &[u8]) -> Option<f64> {
        if self.is_loose && self.type_info.float.is_some() {
            loose::infinity(text)
        } else {
            None
        }
    }

    /// Rewrites what may be a number in the strict spelling.
    #[inline]
    fn plain_number<'a>(&self, text: &'a [u8], scratch: &'a mut NumberScratch) -> Option<&'a [u8]> {
        let rules = &*self.rules;
        let [without_symbol, without_marks] = scratch;
        // A number in the strict spelling may be longer than the room for rewriting.
        let is_rewritten = rules.symbol.is_some() || self.is_loose && Digits::of(text).is_none();
        let marked = if is_rewritten {
            loose::number(text, rules.symbol, without_symbol)?
        } else {
            rules.without_plus(text)
        };
        let plain = lenient::number(marked, rules.decimal, rules.thousands, without_marks)?;
        if self.is_loose && self.role == Role::Declared && matches!(self.syntax, Syntax::Integer(_))
        {
            return Some(loose::without_zero_fraction(plain));
        }
        Some(plain)
    }

    fn strict_moment(&self, text: &[u8]) -> Option<Cell<'static>> {
        reads_iso(&self.rules).then(|| strict::decode(text, self.data_type, &self.type_info))?
    }

    fn lenient_moment(&self, text: &[u8]) -> Option<Cell<'static>> {
        let formatted = self
            .rules
            .date_format
            .as_ref()
            .and_then(|format| Moment::formatted(text, format));
        let mut moment = formatted
            .or_else(|| Moment::strict(text).filter(|_| reads_iso(&self.rules)))
            .or_else(|| self.loose_moment(text))?;
        let tick = match (self.data_type, moment.nanos, moment.offset) {
            (DataType::Date, None, None) => return Some(Cell::Int(moment.days.into())),
            (DataType::LocalDateTime(tick), Some(_), None) => tick,
            // A date stands for its midnight.
            (DataType::LocalDateTime(tick), None, None) if self.is_loose => tick,
            (DataType::DateTime(tick), Some(_), offset) => {
                moment.offset = Some(offset.or(self.rules.utc_offset)?);
                tick
            }
            _ => return None,
        };
        let (nanos, tick) = (moment.since_1970(), i128::from(nanos_per_tick(tick)));
        (nanos % tick == 0 && self.type_info.range.contains(&(nanos / tick)))
            .then_some(Cell::Int(nanos / tick))
    }

    fn loose_moment(&self, text: &[u8]) -> Option<Moment> {
        match self.data_type {
            _ if !self.is_loose => None,
            // A format such as `%d%m%Y` would give eight digits another meaning.
            DataType::Date
                if self.role == Role::Declared && !self.rules.has_compact_date_format() =>
            {
                loose::compact_date(text)
            }
            _ => loose::zoned_instant(text),
        }
    }

    /// Appends a field that fits, and is not text or missing, as the strict dialect spells it. A
    /// number keeps its digits.
    pub fn write_strict(&self, text: &[u8], out: &mut Vec<u8>) {
        let text = self.inside(text);
        match self.type_info.family {
            Family::Number => match self.infinity(text) {
                Some(infinity) => text::write(out, Cell::Float(infinity), self.data_type),
                None => out.extend(
                    self.plain_number(text, &mut NumberScratch::default())
                        .unwrap_or(text),
                ),
            },
            Family::Time => out.extend(loose::time(text, &mut Scratch::default()).unwrap_or(text)),
            Family::Bool => text::write(
                out,
                self.value(text).unwrap_or(Cell::Missing),
                self.data_type,
            ),
            Family::Date | Family::Instant | Family::WallClock
                if self.strict_moment(text).is_none() =>
            {
                text::write(
                    out,
                    self.lenient_moment(text).unwrap_or(Cell::Missing),
                    self.data_type,
                );
            }
            _ => out.extend(text),
        }
    }

    /// Whether every value that fits is already spelled as the strict dialect spells it.
    pub fn spells_strictly(&self) -> bool {
        let rules = &*self.rules;
        match self.type_info.family {
            family if self.is_loose && (family.is_temporal() || family == Family::Bool) => false,
            Family::Number => {
                rules.decimal == b'.' && self.marks.is_none() && self.missing_numbers.is_empty()
            }
            Family::Bool => rules.bool_words[0] == [b"false"] && rules.bool_words[1] == [b"true"],
            Family::Date | Family::Instant | Family::WallClock => {
                rules.date_format.is_none() && rules.utc_offset.is_none()
            }
            _ => true,
        }
    }
}

/// Whether a missing token, such as `-999`, might pass for a value.
fn looks_like_value(token: &[u8], rules: &Rules) -> bool {
    let is_uuid = strict::decode_bytes(token, DataType::Uuid, drop).is_some();
    token.iter().any(u8::is_ascii_digit)
        || is_uuid
        || rules.bool_words.iter().flatten().any(|word| word == token)
}
