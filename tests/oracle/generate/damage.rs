//! Changes of one byte to a text.

use proptest::{prelude::*, sample::select};

/// Bytes that mean something in CSV or in a field, and two that no text may hold.
const BYTES: &[u8] = b",\"\"\r\n\0\xff -+.e0912369:TZa";

/// One change to a text of any length.
#[derive(Clone, Copy, Debug)]
pub struct Damage {
    /// The place, as a fraction of the length in steps of 2^-32, which reaches every byte.
    position: u32,
    edit: Edit,
    byte: u8,
}

#[derive(Clone, Copy, Debug)]
enum Edit {
    Replace,
    Remove,
    Insert,
}

impl Damage {
    /// Any edit at any place.
    pub fn strategy() -> impl Strategy<Value = Self> {
        let edit = select(&[Edit::Replace, Edit::Remove, Edit::Insert]);
        (any::<u32>(), edit, select(BYTES)).prop_map(|(position, edit, byte)| Self {
            position,
            edit,
            byte,
        })
    }

    fn apply(self, bytes: &mut Vec<u8>) {
        let places = bytes.len() as u64 + 1;
        let at = ((u64::from(self.position) * places) >> u32::BITS) as usize;
        match self.edit {
            Edit::Replace if at < bytes.len() => bytes[at] = self.byte,
            Edit::Remove if at < bytes.len() => {
                bytes.remove(at);
            }
            _ => bytes.insert(at, self.byte),
        }
    }
}

/// A copy of `text` with each change made in turn.
pub fn damaged(text: &str, changes: &[Damage]) -> Vec<u8> {
    let mut bytes = text.as_bytes().to_vec();
    for change in changes {
        change.apply(&mut bytes);
    }
    bytes
}
