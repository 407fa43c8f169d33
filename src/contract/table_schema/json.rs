//! Takes values out of the JSON of a descriptor, and says what is wrong with those of another kind.

use serde_json::{Map, Value};

use crate::{Error, Result, contract::error::ContractError};

pub type Object = Map<String, Value>;

pub fn unsupported(what: impl Into<String>) -> Error {
    ContractError::Unsupported(what.into()).into()
}

pub fn wrong_value(key: &str, expected: &'static str) -> Error {
    ContractError::WrongValue {
        key: key.into(),
        expected,
    }
    .into()
}

pub fn object<'a>(value: &'a Value, key: &str) -> Result<&'a Object> {
    value
        .as_object()
        .ok_or_else(|| wrong_value(key, "an object"))
}

/// A list, which may be absent.
pub fn list<'a>(owner: &'a Object, key: &str) -> Result<&'a [Value]> {
    match owner.get(key) {
        None => Ok(&[]),
        Some(Value::Array(items)) => Ok(items),
        Some(_) => Err(wrong_value(key, "a list")),
    }
}

pub fn text<'a>(owner: &'a Object, key: &str) -> Result<Option<&'a str>> {
    let as_text = |value: &'a Value| value.as_str().ok_or_else(|| wrong_value(key, "text"));
    owner.get(key).map(as_text).transpose()
}

/// One text, or a list of them.
pub fn texts(value: &Value, key: &str) -> Result<Vec<String>> {
    let items = value
        .as_array()
        .map_or(std::slice::from_ref(value), Vec::as_slice);
    let own_text = |item: &Value| item.get("value").unwrap_or(item).as_str().map(String::from);
    let all: Option<Vec<String>> = items.iter().map(own_text).collect();
    all.ok_or_else(|| wrong_value(key, "a list of texts"))
}

pub fn texts_or(owner: &Object, key: &str, default: &[&str]) -> Result<Vec<String>> {
    match owner.get(key) {
        Some(value) => texts(value, key),
        None => Ok(default.iter().map(|word| word.to_string()).collect()),
    }
}

/// A text of one character, which may be absent or empty.
pub fn character(owner: &Object, key: &str) -> Result<Option<char>> {
    let parse = |text: &str| text.parse().map_err(|_| wrong_value(key, "one character"));
    let text = text(owner, key)?.filter(|text| !text.is_empty());
    text.map(parse).transpose()
}

pub fn switch(value: &Value, key: &str) -> Result<bool> {
    value
        .as_bool()
        .ok_or_else(|| wrong_value(key, "true or false"))
}

pub fn parse_object(json: &str, what: &str) -> Result<Object> {
    let root: Value =
        serde_json::from_str(json).map_err(|error| ContractError::Syntax(error.to_string()))?;
    object(&root, what).cloned()
}
