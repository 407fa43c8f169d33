//! The keys that a parser has seen, as a tree, and a guess at the key that follows each.
//!
//! The lines of a file mostly have the same keys in the same order. So each key remembers the bytes
//! that last came between its value and the next, such as `, "status": `. If those come again, one
//! comparison checks the comma, the spaces, the key and the colon, and says which key it is.

use tamis_core::{
    Result,
    budget::{Budget, Buffer, Charge},
};

use super::{
    error::{LineError, LineFault, MAX_KEYS, Parsed, fault},
    key_id::KeyId,
    string::unescape,
};

/// The longest text that is guessed.
const GUESS_BYTES: usize = 32;

/// For each length, the bits of a guess's two halves that count.
static GUESS_MASKS: [[u128; 2]; GUESS_BYTES + 1] = {
    let mut masks = [[0; 2]; GUESS_BYTES + 1];
    let mut len = 1;
    while len <= GUESS_BYTES {
        masks[len] = masks[len - 1];
        masks[len][(len - 1) / 16] |= 0xff << (8 * ((len - 1) % 16));
        len += 1;
    }
    masks
};

/// What is charged for a key's entry in the hash table, beside its name.
const ENTRY_BYTES: usize = 64;

/// A place in an object at which a key is expected: its start, or the end of a value.
#[derive(Clone, Copy)]
pub struct Place(usize);

impl Place {
    /// The start of the object that is the value of `parent`.
    #[inline(always)]
    pub fn start_of(parent: KeyId) -> Self {
        Self(2 * parent.index())
    }

    /// The end of the value of `key`.
    #[inline(always)]
    pub fn after(key: KeyId) -> Self {
        Self(2 * key.index() + 1)
    }

    /// Whether it is the start of an object.
    pub fn is_start(self) -> bool {
        self.0.is_multiple_of(2)
    }
}

/// The text that last followed a place, up to the next value, and the key in that text.
#[derive(Clone, Copy)]
struct Guess {
    halves: [u128; 2],
    len: u32,
    key: KeyId,
}

impl Guess {
    /// No text matches it, since no UTF-8 has this byte.
    const NONE: Self = Self {
        halves: [0xff, 0],
        len: 1,
        key: KeyId::LINE,
    };
}

#[inline(always)]
fn halves_at(text: &[u8], offset: usize) -> [u128; 2] {
    let halves: [u128; 2] = bytemuck::pod_read_unaligned(&text[offset..offset + GUESS_BYTES]);
    halves.map(u128::from_le)
}

/// The keys of the lines so far.
pub struct Keys {
    /// The number of each key's parent, and then its name.
    paths: Buffer<Box<[u8]>>,
    by_path: foldhash::HashMap<Box<[u8]>, KeyId>,
    /// One for each [`Place`].
    guesses: Buffer<Guess>,
    /// For each key, the last object that had it.
    last_objects: Buffer<u64>,
    scratch: Buffer<u8>,
    names_charge: Charge,
}

impl Keys {
    /// A tree with no keys yet.
    pub(super) fn new(budget: &Budget) -> Result<Self> {
        Ok(Self {
            paths: Buffer::filled(budget, 1, Box::default())?,
            by_path: foldhash::HashMap::default(),
            guesses: Buffer::filled(budget, 2, Guess::NONE)?,
            last_objects: Buffer::filled(budget, 1, 0)?,
            scratch: Buffer::new(budget),
            names_charge: budget.open(),
        })
    }

    /// One more than the highest number of a key.
    #[inline(always)]
    pub fn count(&self) -> usize {
        self.paths.len()
    }

    /// The key whose value is the object that has this key.
    pub fn parent(&self, key: KeyId) -> KeyId {
        KeyId(
            self.paths[key.index()]
                .first_chunk()
                .map_or(0, |bytes| u32::from_le_bytes(*bytes)),
        )
    }

    /// The name of a key, without escapes.
    pub fn name(&self, key: KeyId) -> &str {
        let name = self.paths[key.index()].get(size_of::<KeyId>()..);
        str::from_utf8(name.unwrap_or_default()).unwrap_or_default()
    }

    /// The key at `offset` and the start of its value, if the text is what last followed `place`.
    #[inline(always)]
    pub(super) fn guess(&self, place: Place, text: &[u8], offset: usize) -> Option<(KeyId, usize)> {
        let guess = &self.guesses[place.0];
        let [low_mask, high_mask] = GUESS_MASKS[guess.len as usize];
        let [low, high] = halves_at(text, offset);
        let difference = (low ^ guess.halves[0]) & low_mask | (high ^ guess.halves[1]) & high_mask;
        (difference == 0).then_some((guess.key, offset + guess.len as usize))
    }

    /// Remembers that the `len` bytes at `offset`, which hold `key`, have followed `place`.
    pub(super) fn learn(
        &mut self,
        place: Place,
        text: &[u8],
        offset: usize,
        len: usize,
        key: KeyId,
    ) {
        if len <= GUESS_BYTES {
            self.guesses[place.0] = Guess {
                halves: halves_at(text, offset),
                len: len as u32,
                key,
            };
        }
    }

    /// Notes that an object has a key, and says whether it had it already.
    #[inline(always)]
    pub(super) fn is_repeated(&mut self, key: KeyId, object: u64) -> bool {
        std::mem::replace(&mut self.last_objects[key.index()], object) == object
    }

    /// The key below `parent` that is written as `name`. It is added if it is new.
    pub(super) fn find(&mut self, parent: KeyId, name: &[u8], offset: usize) -> Parsed<KeyId> {
        let no_memory = |error| Box::new(LineError::Memory(error));
        self.scratch.clear();
        let path = self
            .scratch
            .room(size_of::<KeyId>() + name.len())
            .map_err(no_memory)?;
        path.extend_from_slice(&parent.0.to_le_bytes());
        unescape(name, path);
        if let Some(&key) = self.by_path.get(&path[..]) {
            return Ok(key);
        }
        if self.count() > MAX_KEYS {
            return Err(fault(LineFault::TooManyKeys, offset));
        }
        self.add().map_err(no_memory)
    }

    /// Adds the key whose path is in `scratch`.
    fn add(&mut self) -> Result<KeyId> {
        let key = KeyId(self.count() as u32);
        let path: Box<[u8]> = self.scratch[..].into();
        self.names_charge
            .resize(self.names_charge.bytes() + 2 * path.len() + ENTRY_BYTES)?;
        self.guesses.extend(&[Guess::NONE; 2])?;
        self.last_objects.push(0)?;
        self.paths.push(path.clone())?;
        self.by_path.insert(path, key);
        Ok(key)
    }
}
