//! One field of a column, in any dialect.

use std::sync::Arc;

use tamis_core::{
    error::Fault,
    schema::Field,
    text,
    types::{DataType, Family, PhysicalType, TypeInfo, nanos_per_tick, type_info},
    value::Cell,
};

use super::{
    lenient::{self, Moment, Scratch},
    slots,
    strict::{self, Digits},
    syntax::{Role, Syntax, reads_iso},
};
use crate::{csv::MayHave, dialect::Rules};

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
}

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
        Self {
            field: Some(field.clone()),
            role,
            data_type,
            type_info: type_info(data_type),
            nullable,
            rules: rules.clone(),
            syntax,
            slot_tiers: if may_pass_token && !nullable {
                0
            } else {
                slots::tiers(syntax, rules)
            },
            slots_pass_other_tokens: rules.missing[1..]
                .iter()
                .any(|token| looks_like_value(token, rules)),
        }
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

    /// Whether a field of a chunk could be at fault. Any text is valid, so only a missing value or
    /// padding can.
    pub(super) fn needs_validation(&self, may_have: MayHave) -> bool {
        let rules = &*self.rules;
        let may_be_empty =
            may_have.empties || may_have.quotes && rules.quoted_missing || rules.trim;
        let may_be_missing = may_be_empty || rules.missing.iter().any(|token| !token.is_empty());
        !matches!(self.syntax, Syntax::Text)
            || self.minds_padding(may_have)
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
        if self.rules.is_missing(text, quoted) {
            return if self.nullable {
                Ok(None)
            } else {
                Err(Fault::Missing)
            };
        }
        let read = match self.type_info.physical_type {
            _ if self.role == Role::Empty => None,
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

    fn value(&self, text: &[u8]) -> Option<Cell<'static>> {
        let (rules, mut scratch) = (&*self.rules, Scratch::default());
        match self.type_info.family {
            Family::Bool => Some(Cell::Int(
                rules
                    .bool_words
                    .iter()
                    .position(|words| words.iter().any(|word| word == text))?
                    as i128,
            )),
            Family::Number => {
                let text = lenient::number(
                    rules.without_plus(text),
                    rules.decimal,
                    rules.thousands,
                    &mut scratch,
                )?;
                let misleads = |digits: Digits<'_>| {
                    digits.has_leading_zero()
                        || (self.type_info.float.is_some() && digits.is_beyond_floats())
                };
                if self.role == Role::Inferred && Digits::of(text).is_some_and(misleads) {
                    return None;
                }
                strict::decode(text, self.data_type, &self.type_info)
            }
            Family::Time => strict::decode(text, self.data_type, &self.type_info),
            _ => self
                .strict_moment(text)
                .or_else(|| self.lenient_moment(text)),
        }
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
        let mut moment =
            formatted.or_else(|| Moment::strict(text).filter(|_| reads_iso(&self.rules)))?;
        let tick = match (self.data_type, moment.nanos, moment.offset) {
            (DataType::Date, None, None) => return Some(Cell::Int(moment.days.into())),
            (DataType::LocalDateTime(tick), Some(_), None) => tick,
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

    /// Appends a field that fits, and is not text or missing, as the strict dialect spells it. A
    /// number keeps its digits.
    pub fn write_strict(&self, text: &[u8], out: &mut Vec<u8>) {
        let (text, rules) = (self.inside(text), &*self.rules);
        match self.type_info.family {
            Family::Number => out.extend(
                lenient::number(
                    rules.without_plus(text),
                    rules.decimal,
                    rules.thousands,
                    &mut Scratch::default(),
                )
                .unwrap_or(text),
            ),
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
            Family::Number => {
                rules.decimal == b'.' && rules.thousands.is_none() && !rules.plus_signs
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
