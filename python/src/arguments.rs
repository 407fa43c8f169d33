//! Arguments that many methods take: lists of names, and words that stand for a choice.

use std::path::Path;

use pyo3::{exceptions::PyValueError, prelude::*};
use tamis::Format;

use crate::errors::exception;

/// One name, or a list of them.
#[derive(FromPyObject)]
pub enum Names {
    /// A `str`.
    One(String),
    /// A sequence of `str`.
    Many(Vec<String>),
}

impl Names {
    /// The names, however they were given.
    pub fn into_vec(self) -> Vec<String> {
        match self {
            Self::One(name) => vec![name],
            Self::Many(names) => names,
        }
    }

    /// All the names of a call such as `select("a", ["b", "c"])`.
    pub fn flatten(arguments: Vec<Self>) -> Vec<String> {
        arguments.into_iter().flat_map(Self::into_vec).collect()
    }
}

/// The Python word for each variant of an enum.
pub struct Choices<T: 'static>(pub &'static [(&'static str, T)]);

impl<T: Copy + PartialEq> Choices<T> {
    /// The variant that a word stands for. The error lists the valid words.
    pub fn parse(&self, text: &str) -> PyResult<T> {
        for &(word, variant) in self.0 {
            if word == text {
                return Ok(variant);
            }
        }
        let words: Vec<&str> = self.0.iter().map(|&(word, _)| word).collect();
        let message = format!("{text:?} is not one of {}", words.join(", "));
        Err(PyValueError::new_err(message))
    }

    /// The word for a variant, or `other` for one that is not listed.
    pub fn word(&self, wanted: T) -> &'static str {
        for &(word, variant) in self.0 {
            if variant == wanted {
                return word;
            }
        }
        "other"
    }
}

/// The format that is named, or else the one that the extension of `path` calls for.
pub fn output_format(name: Option<&str>, path: &Path) -> PyResult<Format> {
    match name {
        Some(name) => named_format(name),
        None => Format::of_path(path).map_err(exception),
    }
}

/// The format that has this name.
pub fn named_format(name: &str) -> PyResult<Format> {
    Format::named(name).ok_or_else(|| {
        let names: Vec<&str> = Format::names().collect();
        PyValueError::new_err(format!("{name:?} is not one of {}", names.join(", ")))
    })
}

/// The extension that the files of a format are given, without a dot.
#[pyfunction]
pub fn format_extension(format: &str) -> PyResult<&'static str> {
    Ok(named_format(format)?.extension())
}

/// The join of a call such as `join("items", on="id")` or `join("items", on={"code": "id"})`.
pub fn to_join(table: &str, on: &Bound<'_, PyAny>) -> PyResult<tamis::Join> {
    let key: Vec<(String, String)> = match on.cast::<pyo3::types::PyDict>() {
        Ok(pairs) => pairs.items().extract()?,
        Err(_) => on
            .extract::<Names>()?
            .into_vec()
            .into_iter()
            .map(|name| (name.clone(), name))
            .collect(),
    };
    Ok(tamis::Join::new(table, key))
}
