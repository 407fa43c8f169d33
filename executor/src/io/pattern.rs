//! Patterns in paths: `*` is any part of one name, and `**` is any number of folders.
//!
//! A pattern is matched one name at a time while folders are walked, with the set of all the places
//! in it that the names so far can reach. So **each file is met once**, however many `**` there are.

use std::{
    ffi::{OsStr, OsString},
    path::{Path, PathBuf},
};

/// The name in a pattern that stands for any number of folders.
const ANY_FOLDERS: &str = "**";

/// The names of a path, from the first that has a `*`.
pub struct Pattern {
    names: Vec<OsString>,
}

/// The names of a pattern that may come next, by their positions, in order.
pub struct Places(Vec<usize>);

/// Whether a path has a `*`.
pub fn has_wildcard(path: impl AsRef<OsStr>) -> bool {
    path.as_ref().as_encoded_bytes().contains(&b'*')
}

impl Pattern {
    /// Splits a path into the folder before its first `*`, which may be empty, and the rest.
    pub fn split(path: &Path) -> (PathBuf, Self) {
        let folder: PathBuf = path.iter().take_while(|name| !has_wildcard(name)).collect();
        let names = path.iter().skip_while(|name| !has_wildcard(name));
        let names = names.map(OsString::from).collect();
        (folder, Self { names })
    }

    /// The places before any name.
    pub fn start(&self) -> Places {
        self.with_empty_matches(vec![0])
    }

    /// The places after one more name. A name that is not data, such as that of a hidden file, is
    /// only matched where `asks_for_others` holds for the pattern's own name.
    pub fn advance(
        &self,
        places: &Places,
        name: &OsStr,
        is_data: bool,
        asks_for_others: fn(&OsStr) -> bool,
    ) -> Places {
        let mut next = Vec::new();
        for (place, own) in self.names_at(places) {
            if own == ANY_FOLDERS {
                if is_data {
                    next.push(place);
                }
            } else if (is_data || own == name || asks_for_others(own)) && matches(own, name) {
                next.push(place + 1);
            }
        }
        self.with_empty_matches(next)
    }

    /// Whether the names so far match the whole pattern.
    pub fn is_matched(&self, places: &Places) -> bool {
        places.0.contains(&self.names.len())
    }

    /// Whether a match could lie below an entry of the folder that has these places.
    pub fn goes_deeper(&self, places: &Places) -> bool {
        self.names_at(places)
            .any(|(place, own)| own == ANY_FOLDERS || place + 1 < self.names.len())
    }

    fn names_at<'a>(&'a self, places: &'a Places) -> impl Iterator<Item = (usize, &'a OsStr)> {
        let name_at = |&place: &usize| Some((place, self.names.get(place)?.as_os_str()));
        places.0.iter().filter_map(name_at)
    }

    /// Adds the place after each `**`, since that may stand for no folder.
    fn with_empty_matches(&self, mut places: Vec<usize>) -> Places {
        for (place, name) in self.names.iter().enumerate() {
            if name == ANY_FOLDERS && places.contains(&place) {
                places.push(place + 1);
            }
        }
        places.sort_unstable();
        places.dedup();
        Places(places)
    }
}

impl Places {
    /// Whether nothing below can match.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// Whether one name matches one name of a pattern.
pub fn matches(pattern: &OsStr, name: &OsStr) -> bool {
    let mut pieces = pattern.as_encoded_bytes().split(|&byte| byte == b'*');
    let first = pieces.next().unwrap_or_default();
    let Some(rest) = name.as_encoded_bytes().strip_prefix(first) else {
        return false;
    };
    let Some(last) = pieces.next_back() else {
        return rest.is_empty();
    };
    let Some(mut rest) = rest.strip_suffix(last) else {
        return false;
    };
    for piece in pieces {
        match memchr::memmem::find(rest, piece) {
            Some(start) => rest = &rest[start + piece.len()..],
            None => return false,
        }
    }
    true
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_star_is_any_part_of_a_name() {
        for (pattern, name, expected) in [
            ("*", "a.csv", true),
            ("*.csv", "a.csv.gz", false),
            ("a*a", "a", false),
            ("a*a", "aa", true),
            ("*-01-*.csv", "2026-01-31.csv", true),
            ("*b*a*", "ab", false),
            ("a.csv", "a.csv2", false),
            ("a?[b]*", "a?[b].csv", true),
        ] {
            let found = matches(pattern.as_ref(), name.as_ref());
            assert_eq!(found, expected, "{pattern} on {name}");
        }
    }
}
