//! The grammar of one line: a JSON object, as RFC 8259 defines it, in which no key is repeated.
//!
//! **The text must be valid UTF-8, end in LF, and be followed by
//! [`PADDING`](crate::csv::PADDING).** No value can hold an LF, so no step has to look for the end
//! of the text.

use tamis_core::{
    Result,
    budget::{Budget, Buffer},
    simd::Level,
};

use super::{
    error::{LineError, LineFault, MAX_DEPTH, Parsed, expected, fault},
    key_id::KeyId,
    keys::{Keys, Place},
    marks::Marks,
    shape::Shape,
    string::escaped_char,
};
use crate::csv::BOM;

/// What Python writes for the floats that JSON has no number for. NaN is the first.
pub const NON_FINITE_WORDS: [&str; 3] = ["NaN", "Infinity", "-Infinity"];

/// A key of a line, or of an object that is reached from it without passing through an array.
#[derive(Clone, Copy, Debug, Default)]
pub struct Member {
    /// The shape of its value.
    pub shape: Shape,
    /// The key.
    pub key: KeyId,
    /// Where its value starts in the text, with any quote.
    pub start: u32,
    /// Where its value ends.
    pub end: u32,
}

/// Reads the lines of one text after another.
pub struct LineParser {
    keys: Keys,
    marks: Marks,
    /// It has room for every key, since a line has each at most once.
    members: Buffer<Member>,
    member_count: usize,
    /// The objects that have been begun.
    objects: u64,
    /// The words that are read as `null` is.
    missing_words: Vec<&'static str>,
}

impl LineParser {
    /// A parser that has seen no key. It takes the `missing_words` for `null`.
    ///
    /// # Errors
    ///
    /// If the budget is used up.
    pub fn new(missing_words: &[&'static str], budget: &Budget) -> Result<Self> {
        Ok(Self {
            keys: Keys::new(budget)?,
            marks: Marks::new(budget),
            members: Buffer::new(budget),
            member_count: 0,
            objects: 0,
            missing_words: missing_words.into(),
        })
    }

    /// The keys that it has seen, in any line.
    #[inline(always)]
    pub fn keys(&self) -> &Keys {
        &self.keys
    }

    /// The members of the last line. Those of an inner object come before the object itself.
    #[inline(always)]
    pub fn members(&self) -> &[Member] {
        &self.members[..self.member_count]
    }

    /// Makes one of those members count as `null`.
    pub fn set_null(&mut self, index: usize) {
        self.members[index].shape = Shape::NULL;
    }

    /// Prepares to read the lines in the first `len` bytes of `text`.
    ///
    /// # Errors
    ///
    /// If the budget is used up.
    pub fn begin(&mut self, level: Level, text: &[u8], len: usize) -> Result<()> {
        self.marks.mark(level, text, len)
    }

    /// Reads the line at `start`, and gives the offset of its LF, or `None` if it is blank. It may
    /// start with a BOM.
    ///
    /// # Errors
    ///
    /// At its first fault.
    #[inline]
    pub fn parse(&mut self, text: &[u8], mut start: usize) -> Parsed<Option<usize>> {
        if text[start] != b'{' {
            if text[start..].starts_with(BOM) {
                start += BOM.len();
            }
            start = skip_spaces(text, start);
            match text[start] {
                b'\n' => return Ok(None),
                b'{' => {}
                _ => return Err(expected("an object", start)),
            }
        }
        self.member_count = 0;
        let end = self.object::<true>(text, start, KeyId::LINE, 1)?;
        let end = skip_spaces(text, end);
        if text[end] != b'\n' {
            return Err(expected("the end of the line", end));
        }
        Ok(Some(end))
    }

    /// Reads the object at `start`, and gives its end. It lists its members if it `IS_LISTED`.
    fn object<const IS_LISTED: bool>(
        &mut self,
        text: &[u8],
        start: usize,
        parent: KeyId,
        depth: usize,
    ) -> Parsed<usize> {
        if depth > MAX_DEPTH {
            return Err(fault(LineFault::TooDeep, start));
        }
        self.objects += 1;
        let object = self.objects;
        let mut place = Place::start_of(parent);
        let mut offset = start + 1;
        loop {
            let (key, value_start) = match self.keys.guess(place, text, offset) {
                Some(found) => found,
                None if text[offset] == b'}' => return Ok(offset + 1),
                None => match self.key(text, offset, parent, place)? {
                    Some(found) => found,
                    None => return Ok(skip_spaces(text, offset) + 1),
                },
            };
            if self.keys.is_repeated(key, object) {
                return Err(fault(LineFault::RepeatedKey(key), offset));
            }
            let mut start = value_start;
            let (shape, end) = self.value::<IS_LISTED>(text, &mut start, key, depth)?;
            if IS_LISTED {
                self.members[self.member_count] = Member {
                    shape,
                    key,
                    start: start as u32,
                    end: end as u32,
                };
                self.member_count += 1;
            }
            place = Place::after(key);
            offset = end;
        }
    }

    /// Reads up to the next value of an object, and gives its key and its start. There is none if
    /// the object ends.
    #[inline(never)]
    fn key(
        &mut self,
        text: &[u8],
        start: usize,
        parent: KeyId,
        place: Place,
    ) -> Parsed<Option<(KeyId, usize)>> {
        let mut offset = skip_spaces(text, start);
        match text[offset] {
            b'}' => return Ok(None),
            _ if place.is_start() => {}
            b',' => offset = skip_spaces(text, offset + 1),
            _ => return Err(expected("a comma or }", offset)),
        }
        if text[offset] != b'"' {
            return Err(expected("a key in double quotes", offset));
        }
        let (_, end) = self.string(text, offset)?;
        let colon = skip_spaces(text, end);
        if text[colon] != b':' {
            return Err(expected("a colon", colon));
        }
        let key = self.keys.find(parent, &text[offset + 1..end - 1], offset)?;
        self.members
            .grow_to(self.keys.count(), Member::default())
            .map_err(|error| Box::new(LineError::Memory(error)))?;
        let value_start = skip_spaces(text, colon + 1);
        self.keys
            .learn(place, text, start, value_start - start, key);
        Ok(Some((key, value_start)))
    }

    /// Reads a value, and gives its shape and its end. It moves `start` past any spaces.
    #[inline(always)]
    fn value<const IS_LISTED: bool>(
        &mut self,
        text: &[u8],
        start: &mut usize,
        key: KeyId,
        depth: usize,
    ) -> Parsed<(Shape, usize)> {
        loop {
            let offset = *start;
            let first = text[offset];
            if first == b'"' {
                return self.string(text, offset);
            }
            if first.is_ascii_digit() || first == b'-' {
                return self.number(text, offset);
            }
            let word = &text[offset..offset + "true".len()];
            // One branch takes both Bools, since which of them comes is hard to predict.
            let is_false = (word == b"fals") & (text[offset + word.len()] == b'e');
            if is_false | (word == b"true") {
                return Ok((Shape::BOOL, offset + word.len() + usize::from(is_false)));
            }
            match first {
                b'n' if word == b"null" => return Ok((Shape::NULL, offset + word.len())),
                b'{' => {
                    return Ok((
                        Shape::NESTED,
                        self.object::<IS_LISTED>(text, offset, key, depth + 1)?,
                    ));
                }
                b'[' => return Ok((Shape::NESTED, self.array(text, offset, key, depth + 1)?)),
                b' ' | b'\t' | b'\r' => *start += 1,
                _ => return self.missing_word(text, offset, "a value"),
            }
        }
    }

    /// Reads a word that is no JSON, but may stand for a missing value. `wanted` describes what
    /// JSON needs in its place.
    #[cold]
    fn missing_word(
        &self,
        text: &[u8],
        start: usize,
        wanted: &'static str,
    ) -> Parsed<(Shape, usize)> {
        let mut words = self.missing_words.iter();
        match words.find(|word| text[start..].starts_with(word.as_bytes())) {
            Some(word) => Ok((Shape::NULL, start + word.len())),
            None => Err(expected(wanted, start)),
        }
    }

    /// Reads the array at `start`, and gives its end.
    fn array(&mut self, text: &[u8], start: usize, key: KeyId, depth: usize) -> Parsed<usize> {
        if depth > MAX_DEPTH {
            return Err(fault(LineFault::TooDeep, start));
        }
        let mut offset = skip_spaces(text, start + 1);
        if text[offset] == b']' {
            return Ok(offset + 1);
        }
        loop {
            let (_, end) = self.value::<false>(text, &mut offset, key, depth)?;
            offset = skip_spaces(text, end);
            match text[offset] {
                b',' => offset = skip_spaces(text, offset + 1),
                b']' => return Ok(offset + 1),
                _ => return Err(expected("a comma or ]", offset)),
            }
        }
    }

    #[inline(always)]
    fn string(&self, text: &[u8], start: usize) -> Parsed<(Shape, usize)> {
        let stop = self.marks.string_stop(start + 1);
        if text[stop] == b'"' {
            return Ok((Shape::PLAIN_STRING, stop + 1));
        }
        Ok((Shape::ESCAPED_STRING, self.rest_of_string(text, stop)?))
    }

    /// The end of a string that has something other than its closing quote at `stop`.
    #[inline(never)]
    fn rest_of_string(&self, text: &[u8], mut stop: usize) -> Parsed<usize> {
        loop {
            match text[stop] {
                b'"' => return Ok(stop + 1),
                b'\\' => match escaped_char(&text[stop..]) {
                    Some((_, len)) => stop = self.marks.string_stop(stop + len),
                    None => return Err(expected("the escape of a character", stop)),
                },
                b'\n' | b'\r' => return Err(expected("a closing quote", stop)),
                _ => return Err(expected("an escape in place of a control character", stop)),
            }
        }
    }

    #[inline(always)]
    fn number(&self, text: &[u8], start: usize) -> Parsed<(Shape, usize)> {
        let digits = start + usize::from(text[start] == b'-');
        let mut end = self.marks.digits_end(digits);
        let whole = end - digits;
        if (whole == 0) | ((text[digits] == b'0') & (whole > 1)) {
            return self.missing_word(text, start, "a number with no needless zero at its start");
        }
        let mut fraction = 0;
        if text[end] == b'.' {
            fraction = self.digits(end + 1)? - (end + 1);
            end += 1 + fraction;
        }
        if !text[end].eq_ignore_ascii_case(&b'e') {
            return Ok((Shape::number(whole, fraction), end));
        }
        let has_sign = matches!(text[end + 1], b'+' | b'-');
        Ok((
            Shape::LONG_NUMBER,
            self.digits(end + 1 + usize::from(has_sign))?,
        ))
    }

    /// The end of one or more digits.
    #[inline(always)]
    fn digits(&self, start: usize) -> Parsed<usize> {
        let end = self.marks.digits_end(start);
        if end == start {
            return Err(expected("a digit", start));
        }
        Ok(end)
    }
}

#[inline(always)]
fn skip_spaces(text: &[u8], mut offset: usize) -> usize {
    while matches!(text[offset], b' ' | b'\t' | b'\r') {
        offset += 1;
    }
    offset
}
