//! Writes Thrift's compact protocol, in which Parquet stores its metadata.
//!
//! A field starts with one byte: the step from the number of the field before, and a type. So field
//! 3 after field 1, with the `i32` 5, is `25 0a`. **Fields must be written in rising order.** Their
//! numbers are those of `parquet.thrift`, and a comment gives each its name.

/// The type of a field, or of the items of a list.
#[derive(Clone, Copy)]
pub enum Kind {
    /// A bool. As a field, it is also the value.
    True = 1,
    /// The other bool.
    False = 2,
    /// One byte.
    I8 = 3,
    /// An `i32` or an enum.
    I32 = 5,
    /// An `i64`.
    I64 = 6,
    /// Bytes or text.
    Binary = 8,
    /// A list.
    List = 9,
    /// A struct or a union.
    Struct = 12,
}

/// The largest number that half a byte holds.
const MAX_NIBBLE: u8 = 15;

/// Appends the fields of one struct.
pub struct Fields<'a> {
    out: &'a mut Vec<u8>,
    last_id: u8,
}

/// Appends a struct whose fields `write` gives.
pub fn put_struct(out: &mut Vec<u8>, write: impl FnOnce(&mut Fields<'_>)) {
    let mut fields = Fields::after(0, out);
    write(&mut fields);
    fields.end();
}

/// Appends a number in groups of seven bits, the lowest first.
pub fn put_varint(out: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

/// Appends a signed number as a varint: 0, -1, 1 and -2 become 0, 1, 2 and 3.
pub fn put_zigzag(out: &mut Vec<u8>, number: i64) {
    put_varint(out, ((number << 1) ^ (number >> 63)) as u64);
}

/// Appends some bytes after their length.
pub fn put_binary(out: &mut Vec<u8>, bytes: &[u8]) {
    put_varint(out, bytes.len() as u64);
    out.extend_from_slice(bytes);
}

impl<'a> Fields<'a> {
    /// Goes on with a struct whose last field so far is `last_id`, or begins one after 0.
    pub fn after(last_id: u8, out: &'a mut Vec<u8>) -> Self {
        Self { out, last_id }
    }

    /// Ends the struct.
    pub fn end(self) {
        self.out.push(0);
    }

    /// Begins a field, and lends the output for its value.
    pub fn begin(&mut self, id: u8, kind: Kind) -> &mut Vec<u8> {
        let step = id - self.last_id;
        if step <= MAX_NIBBLE {
            self.out.push(step << 4 | kind as u8);
        } else {
            self.out.push(kind as u8);
            put_zigzag(self.out, id.into());
        }
        self.last_id = id;
        self.out
    }

    /// Appends a bool.
    pub fn bool(&mut self, id: u8, value: bool) {
        self.begin(id, if value { Kind::True } else { Kind::False });
    }

    /// Appends an `i32` or an enum.
    pub fn i32(&mut self, id: u8, value: i32) {
        put_zigzag(self.begin(id, Kind::I32), value.into());
    }

    /// Appends a count or an offset as an `i64`.
    pub fn i64(&mut self, id: u8, value: u64) {
        put_zigzag(self.begin(id, Kind::I64), value as i64);
    }

    /// Appends bytes or text.
    pub fn binary(&mut self, id: u8, bytes: impl AsRef<[u8]>) {
        put_binary(self.begin(id, Kind::Binary), bytes.as_ref());
    }

    /// Appends a struct.
    pub fn nested(&mut self, id: u8, write: impl FnOnce(&mut Fields<'_>)) {
        put_struct(self.begin(id, Kind::Struct), write);
    }

    /// Begins a list, and lends the output for its `len` items.
    pub fn begin_list(&mut self, id: u8, kind: Kind, len: usize) -> &mut Vec<u8> {
        let out = self.begin(id, Kind::List);
        let short_len = len.min(MAX_NIBBLE.into()) as u8;
        out.push(short_len << 4 | kind as u8);
        if short_len == MAX_NIBBLE {
            put_varint(out, len as u64);
        }
        out
    }

    /// Appends a list, each of whose items `put` appends.
    pub fn list<T>(
        &mut self,
        id: u8,
        kind: Kind,
        items: &[T],
        mut put: impl FnMut(&mut Vec<u8>, &T),
    ) {
        let out = self.begin_list(id, kind, items.len());
        for item in items {
            put(out, item);
        }
    }
}
