//! Lists of column names, as the public methods take them.

/// Copies any list of names, such as `["a", "b"]` or a `Vec<String>`.
pub(crate) fn owned_names(names: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<String> {
    names.into_iter().map(|name| name.as_ref().into()).collect()
}
