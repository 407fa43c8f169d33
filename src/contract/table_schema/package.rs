//! Finds the resource of a Data Package that is meant, and reads how it is written and which keys of
//! other resources it refers to. A Table Schema by itself is a resource that has nothing else.

use std::path::{Component, Path, PathBuf};

use serde_json::Value;
use tamis_core::{error::in_file, name::Name};
use tamis_executor::{io::encoding::read_text, plan::Gate};

use super::{
    json::{
        Object, character, list, object, parse_object, switch, text, texts_or, unsupported,
        wrong_value,
    },
    schema::{add_rule, read_schema},
};
use crate::{
    Dialect, Result, Scan,
    contract::{
        builder::{Contract, OWN_TABLE},
        error::ContractError,
    },
};

/// Reads a schema, or the schema of the resource for `data` in a package.
pub fn parse(json: &str, folder: &Path, data: Option<&Path>) -> Result<Contract> {
    let root = parse_object(json, "a Table Schema")?;
    let package = Package {
        resources: list(&root, "resources")?,
        folder,
    };
    let alone = Object::from_iter([("schema".into(), Value::Object(root.clone()))]);
    let resource = if root.contains_key("resources") {
        object(choose_resource(package.resources, data)?, "a resource")?
    } else if root.contains_key("schema") {
        &root
    } else {
        &alone
    };
    if let Some(key) = ["hash", "bytes"]
        .into_iter()
        .find(|key| resource.contains_key(*key))
    {
        return Err(unsupported(format!("the {key} of a resource")));
    }
    let schema = package.descriptor(resource, "schema")?;
    let schema = schema.ok_or_else(|| wrong_value("schema", "an object"))?;
    let mut contract = package.read_resource(resource, Some(&schema))?;
    for key in list(&schema, "foreignKeys")? {
        contract = package.add_foreign_key(contract, object(key, "a foreign key")?, resource)?;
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

struct Package<'a> {
    resources: &'a [Value],
    /// The folder to which its paths are relative.
    folder: &'a Path,
}

impl Package<'_> {
    /// The standard allows no path that leads out of the package.
    fn local_path(&self, path: &str) -> Result<PathBuf> {
        let stays_inside = Path::new(path)
            .components()
            .all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
        if !stays_inside || path.contains("://") {
            return Err(unsupported(format!(
                "{path}, which is outside the package,"
            )));
        }
        Ok(self.folder.join(path))
    }

    /// The schema or the dialect of a resource, which it may hold or give the path of.
    fn descriptor(&self, resource: &Object, key: &str) -> Result<Option<Object>> {
        match resource.get(key) {
            None => Ok(None),
            Some(Value::String(path)) => {
                let path = self.local_path(path)?;
                let descriptor = parse_object(&read_text(&path)?, key).map_err(in_file(&path))?;
                Ok(Some(descriptor))
            }
            Some(value) => Ok(Some(object(value, key)?.clone())),
        }
    }

    /// All that a resource asks, but for its foreign keys.
    fn read_resource(&self, resource: &Object, schema: Option<&Object>) -> Result<Contract> {
        let mut contract = schema.map(read_schema).transpose()?.unwrap_or_default();
        let mut dialect = contract.dialect.take().unwrap_or_default();
        if let Some(own) = self.descriptor(resource, "dialect")? {
            dialect = read_dialect(&own, dialect)?;
        }
        // UTF-8 is what is read anyway, and to name it would let malformed bytes pass.
        let is_utf8 = |name: &&str| name.to_lowercase().replace('-', "").starts_with("utf8");
        if let Some(encoding) = text(resource, "encoding")?.filter(|name| !is_utf8(name)) {
            dialect = dialect.encoding(encoding);
        }
        Ok(contract.dialect(dialect))
    }

    fn add_foreign_key(
        &self,
        mut contract: Contract,
        key: &Object,
        own: &Object,
    ) -> Result<Contract> {
        let reference = object(key.get("reference").unwrap_or(&Value::Null), "reference")?;
        let columns = texts_or(key, "fields", &[])?;
        let referred = texts_or(reference, "fields", &[])?;
        let mut table = text(reference, "resource")?.unwrap_or_default();
        let other = self.resources.iter().find(|other| other["name"] == table);
        let is_own = table.is_empty()
            || Some(table) == text(own, "name")?
            || (table == OWN_TABLE && other.is_none());
        if is_own {
            table = OWN_TABLE;
            contract.referred_columns.extend(referred.clone());
        } else {
            contract = contract.reference(table, self.scan_of(other)?);
        }
        let joined = |names: &[String]| {
            let names: Vec<String> = names.iter().map(|name| Name(name).to_string()).collect();
            names.join(", ")
        };
        let condition = format!(
            "({}) in {}({})",
            joined(&columns),
            Name(table),
            joined(&referred)
        );
        add_rule(contract, "foreignKey", &columns, &condition)
    }

    /// Another table is read with its types, but is not the one that is checked.
    fn scan_of(&self, resource: Option<&Value>) -> Result<Scan> {
        let with_path = resource.and_then(|own| Some((own.as_object()?, own["path"].as_str()?)));
        let Some((resource, path)) = with_path else {
            return Err(unsupported(
                "a foreign key that does not name a resource of the package",
            ));
        };
        let schema = self.descriptor(resource, "schema")?;
        Ok(Scan::open(self.folder.join(path)).contract(Contract {
            gate: Gate::default(),
            ..self.read_resource(resource, schema.as_ref())?
        }))
    }
}

/// Adds a Table Dialect to `dialect`. What it leaves out is as the standard says, and is not guessed.
fn read_dialect(own: &Object, dialect: Dialect) -> Result<Dialect> {
    let mut dialect = dialect
        .delimiter(character(own, "delimiter")?.unwrap_or(','))
        .quote(character(own, "quoteChar")?.unwrap_or('"'));
    let settings = &mut dialect.0;
    settings.escape = character(own, "escapeChar")?;
    settings.comment = text(own, "commentChar")?.map(String::from);
    if let Some(token) = text(own, "nullSequence")? {
        settings.missing.get_or_insert_default().push(token.into());
    }
    for (key, value) in own {
        match key.as_str() {
            "header" => settings.no_header = Some(!switch(value, key)?),
            "skipInitialSpace" => settings.trim = Some(switch(value, key)?),
            "lineTerminator" if value == "\r" => settings.cr_line_ends = Some(true),
            "lineTerminator" if value == "\n" || value == "\r\n" => {}
            "headerRows" if *value == serde_json::json!([1]) => {}
            "delimiter" | "quoteChar" | "escapeChar" | "commentChar" | "nullSequence" => {}
            // These make no record valid or faulty that would not be so without them.
            "doubleQuote"
            | "caseSensitiveHeader"
            | "csvddfVersion"
            | "$schema"
            | "name"
            | "title"
            | "description" => {}
            _ => return Err(unsupported(format!("{key} = {value}, in a dialect,"))),
        }
    }
    Ok(dialect)
}
