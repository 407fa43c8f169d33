//! The number by which a parser knows a key.

/// The number of a key. Keys are numbered as they are first seen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct KeyId(pub(super) u32);

impl KeyId {
    /// Stands for the line itself, as the parent of its keys.
    pub const LINE: Self = Self(0);

    /// Its number.
    #[inline(always)]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}
