//! Turns a raw field into the text that it stands for, by removing spaces, quotes and escapes.
//!
//! The tokenizers only find where fields end, so a raw field still has all of these. Nothing here
//! checks the quotes: a field that starts with a quote is taken to end with one.

use crate::dialect::Rules;

impl Rules {
    /// Removes the outer spaces of a field if the dialect trims them, and then its quotes. Returns
    /// what is left, and whether there were quotes.
    #[inline(always)]
    pub fn unquote<'a>(&self, mut field: &'a [u8]) -> (&'a [u8], bool) {
        if self.trim {
            field = self.trimmed(field);
        }
        match field {
            [first, inner @ .., _] if Some(*first) == self.quote => (inner, true),
            _ => (field, false),
        }
    }

    /// Removes the outer spaces of `text`, whether or not the dialect trims them.
    #[inline(always)]
    pub fn trimmed<'a>(&self, mut text: &'a [u8]) -> &'a [u8] {
        while let [first, rest @ ..] = text
            && self.is_space(*first)
        {
            text = rest;
        }
        while let [rest @ .., last] = text
            && self.is_space(*last)
        {
            text = rest;
        }
        text
    }

    /// Whether a field without its quotes needs [`unescape`](Self::unescape).
    #[inline(always)]
    pub fn has_escapes(&self, inner: &[u8], was_quoted: bool) -> bool {
        if !was_quoted {
            return self.escape.is_some() && inner.contains(&self.delimiter);
        }
        self.quote.is_some_and(|quote| {
            memchr::memchr2(quote, self.escape.unwrap_or(quote), inner).is_some()
        })
    }

    /// Removes the escapes of a field in place, and returns its new length.
    pub fn unescape(&self, inner: &mut [u8], was_quoted: bool) -> usize {
        if was_quoted {
            return self.unescape_quoted(inner);
        }
        // Outside quotes only a delimiter is escaped, so that `\N` and `C:\temp` stay as they are.
        let mut written = 0;
        for read in 0..inner.len() {
            let is_escape = Some(inner[read]) == self.escape;
            if !(is_escape && inner.get(read + 1) == Some(&self.delimiter)) {
                inner[written] = inner[read];
                written += 1;
            }
        }
        written
    }

    /// Removes each escape and the first of each doubled quote, so that `a""b` becomes `a"b`.
    fn unescape_quoted(&self, inner: &mut [u8]) -> usize {
        let quote = self.quote.unwrap_or_default();
        let mut read = 0;
        let mut written = 0;
        while read < inner.len() {
            let plain_length = memchr::memchr2(quote, self.escape.unwrap_or(quote), &inner[read..])
                .unwrap_or(inner.len() - read);
            inner.copy_within(read..read + plain_length, written);
            written += plain_length;
            // Step over the escape and the byte that it escapes, and keep only the second.
            read += plain_length + 2;
            if let Some(&escaped) = inner.get(read - 1) {
                inner[written] = escaped;
                written += 1;
            }
        }
        written
    }

    /// Returns a copy of the text that a raw field stands for.
    pub fn text(&self, field: &[u8]) -> Vec<u8> {
        let (inner, quoted) = self.unquote(field);
        let mut text = inner.to_vec();
        let length = self.unescape(&mut text, quoted);
        text.truncate(length);
        text
    }
}
