//! Turns the fields and the keys of one schema into columns, a dialect and rules.

use tamis_executor::exec::rules::{error::in_rule, set::rule_name};

use super::{
    field::Column,
    json::{Object, list, object, switch, text, texts, texts_or, unsupported},
};
use crate::{Dialect, Field, Result, Schema, contract::builder::Contract};

/// The columns, the spellings and the rules of a schema, but for its foreign keys.
pub fn read_schema(schema: &Object) -> Result<Contract> {
    if text(schema, "fieldsMatch")?.is_some_and(|kind| kind != "exact") {
        return Err(unsupported("fieldsMatch"));
    }
    let primary_key = texts_or(schema, "primaryKey", &[])?;
    let missing = texts_or(schema, "missingValues", &[""])?;
    if missing.is_empty() {
        return Err(unsupported("an empty list of missingValues"));
    }
    if missing.iter().any(|token| token.contains('=')) {
        return Err(unsupported("a token with = in missingValues"));
    }
    let mut dialect = Dialect::new()
        .missing(missing)
        .quoted_missing(true)
        .missing_by_value(false)
        .loose_values(false)
        .trim(false)
        .plus_signs(true)
        .iso_dates(false)
        .no_header(false)
        .loose_header(false)
        .repeated_headers(false)
        .skip_lines(0);
    let mut contract = Contract::new();
    let mut fields = Vec::new();
    for field in list(schema, "fields")? {
        let field = object(field, "a field")?;
        let column = Column::read(field, &mut dialect)?;
        let name = column.name;
        let mut is_required = primary_key.iter().any(|part| part == name);
        let constraints = field
            .get("constraints")
            .map(|own| object(own, "constraints"))
            .transpose()?;
        for (key, value) in constraints.into_iter().flatten() {
            match key.as_str() {
                "required" => is_required |= switch(value, key)?,
                "unique" if switch(value, key)? => contract = contract.unique([name]),
                "unique" => {}
                _ => contract = add_rule(contract, key, &[name], &column.condition(key, value)?)?,
            }
        }
        fields.push(Field::new(name, column.data_type).with_nullable(!is_required));
    }
    if !primary_key.is_empty() {
        contract = contract.unique(primary_key);
    }
    for key in list(schema, "uniqueKeys")? {
        contract = contract.unique(texts(key, "uniqueKeys")?);
    }
    Ok(contract.columns(Schema::new(fields)?).dialect(dialect))
}

/// Adds a rule that is named for its kind and its columns.
pub fn add_rule(
    contract: Contract,
    kind: &str,
    columns: &[impl AsRef<str>],
    condition: &str,
) -> Result<Contract> {
    let name = rule_name(kind, columns);
    let condition = condition
        .parse()
        .map_err(|error| in_rule(error, &name, None))?;
    Ok(contract.rule(name, condition))
}
