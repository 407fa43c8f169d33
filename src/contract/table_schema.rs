//! Reads a Frictionless Table Schema as a contract.
//!
//! Types and formats become columns and a dialect, and each constraint becomes a rule. **A property
//! that affects validity must be either translated or refused.**

use std::path::Path;

use serde_json::{Map, Value};
use tamis_core::{name::Name, text::Quoted};
use tamis_executor::{
    exec::rules::set::{in_rule, rule_name},
    plan::Gate,
};

use super::{builder::Contract, error::ContractError};
use crate::{DataType, Dialect, Error, Field, Resolution, Result, Scan, Schema};

type Object = Map<String, Value>;

const TRUE_WORDS: [&str; 4] = ["true", "True", "TRUE", "1"];
const FALSE_WORDS: [&str; 4] = ["false", "False", "FALSE", "0"];

/// The constraints that are bounds, with their operators.
const BOUNDS: [(&str, &str); 4] = [
    ("minimum", ">="),
    ("maximum", "<="),
    ("exclusiveMinimum", ">"),
    ("exclusiveMaximum", "<"),
];

fn unsupported(what: impl Into<String>) -> Error {
    ContractError::Unsupported(what.into()).into()
}

fn wrong_value(key: &str, expected: &'static str) -> Error {
    ContractError::WrongValue {
        key: key.into(),
        expected,
    }
    .into()
}

fn object<'a>(value: &'a Value, key: &str) -> Result<&'a Object> {
    value
        .as_object()
        .ok_or_else(|| wrong_value(key, "an object"))
}

/// A list, which may be absent.
fn list<'a>(owner: &'a Object, key: &str) -> Result<&'a [Value]> {
    match owner.get(key) {
        None => Ok(&[]),
        Some(Value::Array(items)) => Ok(items),
        Some(_) => Err(wrong_value(key, "a list")),
    }
}

fn text<'a>(owner: &'a Object, key: &str) -> Result<Option<&'a str>> {
    let as_text = |value: &'a Value| value.as_str().ok_or_else(|| wrong_value(key, "text"));
    owner.get(key).map(as_text).transpose()
}

/// One text, or a list of them.
fn texts(value: &Value, key: &str) -> Result<Vec<String>> {
    let items = value
        .as_array()
        .map_or(std::slice::from_ref(value), Vec::as_slice);
    let own_text = |item: &Value| item.get("value").unwrap_or(item).as_str().map(String::from);
    let all: Option<Vec<String>> = items.iter().map(own_text).collect();
    all.ok_or_else(|| wrong_value(key, "a list of texts"))
}

fn texts_or(owner: &Object, key: &str, default: &[&str]) -> Result<Vec<String>> {
    match owner.get(key) {
        Some(value) => texts(value, key),
        None => Ok(default.iter().map(|word| word.to_string()).collect()),
    }
}

/// Reads a schema, or the schema of the resource for `data` in a package.
pub(super) fn parse(json: &str, folder: &Path, data: Option<&Path>) -> Result<Contract> {
    let root: Value =
        serde_json::from_str(json).map_err(|error| ContractError::Syntax(error.to_string()))?;
    let root = object(&root, "a Table Schema")?;
    let resources = list(root, "resources")?;
    let mut schema = root;
    if root.contains_key("resources") {
        let resource = object(choose_resource(resources, data)?, "a resource")?;
        if let Some(key) = ["dialect", "hash", "bytes"]
            .into_iter()
            .find(|key| resource.contains_key(*key))
        {
            return Err(unsupported(format!("the {key} of a resource")));
        }
        schema = object(resource.get("schema").unwrap_or(&Value::Null), "schema")?;
    }
    let mut contract = read_schema(schema)?;
    for key in list(schema, "foreignKeys")? {
        contract = add_foreign_key(contract, object(key, "a foreign key")?, resources, folder)?;
    }
    Ok(contract)
}

fn choose_resource<'a>(resources: &'a [Value], data: Option<&Path>) -> Result<&'a Value> {
    if let [only] = resources {
        return Ok(only);
    }
    let name = data.and_then(Path::file_name);
    let mut fitting = resources.iter().filter(|resource| {
        resource["path"]
            .as_str()
            .is_some_and(|path| Path::new(path).file_name() == name)
    });
    match (fitting.next(), fitting.next()) {
        (Some(resource), None) => Ok(resource),
        _ => {
            let name = name.map_or("a file without a name".into(), |name| {
                name.to_string_lossy()
            });
            Err(ContractError::NoResource(name.into()).into())
        }
    }
}

fn read_schema(schema: &Object) -> Result<Contract> {
    if text(schema, "fieldsMatch")?.is_some_and(|kind| kind != "exact") {
        return Err(unsupported("fieldsMatch"));
    }
    let primary_key = texts_or(schema, "primaryKey", &[])?;
    let missing = texts_or(schema, "missingValues", &[""])?;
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
        let name = text(field, "name")?.ok_or_else(|| wrong_value("name", "text"))?;
        let (data_type, format) = read_type(field, name, &mut dialect)?;
        if data_type == DataType::Date {
            dialect = dialect.date_format(format!("{name}={}", format.unwrap_or("%Y-%m-%d")));
        }
        let column = Column {
            name,
            data_type,
            format,
        };
        let mut is_required = primary_key.iter().any(|part| part == name);
        let constraints = field
            .get("constraints")
            .map(|own| object(own, "constraints"))
            .transpose()?;
        for (key, value) in constraints.into_iter().flatten() {
            let is_on = || {
                value
                    .as_bool()
                    .ok_or_else(|| wrong_value(key, "true or false"))
            };
            match key.as_str() {
                "required" => is_required |= is_on()?,
                "unique" if is_on()? => contract = contract.unique([name]),
                "unique" => {}
                _ => contract = add_rule(contract, key, &[name], &column.condition(key, value)?)?,
            }
        }
        fields.push(Field::new(name, data_type).with_nullable(!is_required));
    }
    if !primary_key.is_empty() {
        contract = contract.unique(primary_key);
    }
    for key in list(schema, "uniqueKeys")? {
        contract = contract.unique(texts(key, "uniqueKeys")?);
    }
    Ok(contract.columns(Schema::new(fields)?).dialect(dialect))
}

fn add_rule(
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

/// The type of a field and the format of its dates. Its other spellings go into the dialect.
fn read_type<'a>(
    field: &'a Object,
    name: &str,
    dialect: &mut Dialect,
) -> Result<(DataType, Option<&'a str>)> {
    let refuse = |what: &str| unsupported(format!("{what}, in the field {},", Name(name)));
    if let Some(key) = ["missingValues", "categories"]
        .into_iter()
        .find(|key| field.contains_key(*key))
    {
        return Err(refuse(key));
    }
    if field.get("bareNumber") == Some(&Value::Bool(false)) {
        return Err(refuse("bareNumber"));
    }
    let data_type = match text(field, "type")?.unwrap_or("string") {
        "string" | "any" => DataType::String,
        "integer" => DataType::Int64,
        "number" => DataType::Float64,
        "boolean" => DataType::Bool,
        "date" => DataType::Date,
        "time" => DataType::Time(Resolution::Micros),
        "datetime" => DataType::DateTime(Resolution::Micros),
        other => return Err(refuse(&format!("the type {other}"))),
    };
    let format = text(field, "format")?.filter(|format| *format != "default");
    if let Some(format) = format
        && (data_type != DataType::Date || !format.contains('%'))
    {
        return Err(refuse(&format!("the format {format}")));
    }
    let mark = |key: &str| -> Result<Option<char>> {
        match text(field, key)?.filter(|mark| !mark.is_empty()) {
            Some(mark) => mark
                .parse()
                .map(Some)
                .map_err(|_| wrong_value(key, "one character")),
            None => Ok(None),
        }
    };
    let settings = &mut dialect.0;
    let agrees = match data_type {
        DataType::Bool => {
            agree(
                &mut settings.true_words,
                texts_or(field, "trueValues", &TRUE_WORDS)?,
            ) && agree(
                &mut settings.false_words,
                texts_or(field, "falseValues", &FALSE_WORDS)?,
            )
        }
        DataType::Float64 => agree(&mut settings.decimal, mark("decimalChar")?.unwrap_or('.')),
        DataType::DateTime(_) => agree(&mut settings.utc_offset, "Z".into()),
        _ => true,
    };
    if !agrees || mark("groupChar")?.is_some_and(|mark| !agree(&mut settings.thousands, mark)) {
        return Err(refuse(
            "a second kind of trueValues, falseValues, decimalChar or groupChar",
        ));
    }
    Ok((data_type, format))
}

/// Gives a value to a setting of the whole file. Returns false if it has another one.
fn agree<T: PartialEq + Clone>(setting: &mut Option<T>, value: T) -> bool {
    *setting.get_or_insert_with(|| value.clone()) == value
}

/// What the constraints of a field need to know of it.
struct Column<'a> {
    name: &'a str,
    data_type: DataType,
    format: Option<&'a str>,
}

impl Column<'_> {
    /// The text of the condition for a constraint.
    fn condition(&self, key: &str, value: &Value) -> Result<String> {
        let name = Name(self.name);
        if let Some((_, operator)) = BOUNDS.iter().find(|(bound, _)| *bound == key) {
            return Ok(format!("{name} {operator} {}", self.literal(key, value)?));
        }
        match (key, value) {
            ("minLength", Value::Number(length)) => Ok(format!("length({name}) >= {length}")),
            ("maxLength", Value::Number(length)) => Ok(format!("length({name}) <= {length}")),
            ("pattern", Value::String(pattern)) => Ok(format!(
                "{name} matches {}",
                Quoted('\'', &format!("^(?:{pattern})$"))
            )),
            ("enum", Value::Array(members)) => {
                let members = members.iter().map(|member| self.literal(key, member));
                Ok(format!(
                    "{name} in ({})",
                    members.collect::<Result<Vec<_>>>()?.join(", ")
                ))
            }
            _ => Err(unsupported(format!(
                "the constraint {key} = {value}, in the field {name},"
            ))),
        }
    }

    fn literal(&self, key: &str, value: &Value) -> Result<String> {
        let wrong = || wrong_value(key, "a value of its field");
        match (value, self.data_type, self.format) {
            (Value::Number(_) | Value::Bool(_), ..) => Ok(value.to_string()),
            (Value::String(text), DataType::Int64 | DataType::Float64, _) => text
                .parse::<f64>()
                .map(|_| text.clone())
                .map_err(|_| wrong()),
            (Value::String(text), _, Some(format)) => {
                let date = jiff::civil::Date::strptime(format, text).or_else(|_| text.parse());
                Ok(format!("'{}'", date.map_err(|_| wrong())?))
            }
            (Value::String(text), ..) => Ok(Quoted('\'', text).to_string()),
            _ => Err(wrong()),
        }
    }
}

fn add_foreign_key(
    contract: Contract,
    key: &Object,
    resources: &[Value],
    folder: &Path,
) -> Result<Contract> {
    let reference = object(key.get("reference").unwrap_or(&Value::Null), "reference")?;
    let table = text(reference, "resource")?.unwrap_or_default();
    let resource = resources.iter().find(|resource| resource["name"] == table);
    let Some((resource, path)) = resource.and_then(|own| Some((own, own["path"].as_str()?))) else {
        return Err(unsupported(
            "a foreign key that does not name a resource of the package",
        ));
    };
    let mut scan = Scan::open(folder.join(path));
    if let Some(schema) = resource["schema"].as_object() {
        // The other table is read with its types, but is not the one that is checked.
        scan = scan.contract(Contract {
            gate: Gate::default(),
            ..read_schema(schema)?
        });
    }
    let joined = |names: &[String]| {
        let names: Vec<String> = names.iter().map(|name| Name(name).to_string()).collect();
        names.join(", ")
    };
    let own = texts_or(key, "fields", &[])?;
    let theirs = texts_or(reference, "fields", &[])?;
    let condition = format!("({}) in {}({})", joined(&own), Name(table), joined(&theirs));
    add_rule(
        contract.reference(table, scan),
        "foreignKey",
        &own,
        &condition,
    )
}
