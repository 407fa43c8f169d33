//! The part of GeoParquet's metadata that stays true when rows and columns are chosen.
//!
//! The reader attaches each column's entry to its field, and the writer makes the metadata anew from
//! the fields that are left. Without it, a reader would not know the coordinate system. **A bounding
//! box is never kept**, since it describes other rows.

use serde_json::{Map, Value, json};
use tamis_core::schema::{Field, Schema, carried, carrying};

/// The name of the entry of the key-value metadata.
pub const GEO_KEY: &str = "geo";

/// The keys of a column's entry that say what its coordinates mean.
const MEANING_KEYS: [&str; 5] = ["encoding", "crs", "edges", "epoch", "orientation"];

/// A column of shapes.
#[derive(Clone)]
struct Shapes {
    version: Value,
    is_primary: bool,
    entry: Map<String, Value>,
}

/// A column that holds the bounding box of each shape, with the name that the metadata gives it.
struct Covering(String);

/// The name of the column of boxes that an entry refers to.
fn covering_of(entry: &Map<String, Value>) -> Option<&str> {
    entry.get("covering")?["bbox"]["xmin"][0].as_str()
}

/// Attaches to a field what the metadata `geo` of its file says about it.
pub fn attach(field: Field, geo: &Value) -> Field {
    let Some(columns) = geo["columns"].as_object() else {
        return field;
    };
    let name = field.name().to_string();
    if let Some(Value::Object(entry)) = columns.get(&name) {
        let mut entry = entry.clone();
        entry.remove("bbox");
        let shapes = Shapes {
            version: geo["version"].clone(),
            is_primary: geo["primary_column"] == *name,
            entry,
        };
        return carrying(field, shapes);
    }
    let mut entries = columns.values().filter_map(Value::as_object);
    if entries.any(|entry| covering_of(entry) == Some(&name)) {
        return carrying(field, Covering(name));
    }
    field
}

/// A field without the list of its kinds of shape, which holds for one file only.
pub fn for_many_files(field: Field) -> Field {
    let Some(mut shapes) = carried::<Shapes>(&field).cloned() else {
        return field;
    };
    shapes.entry.insert("geometry_types".into(), json!([]));
    carrying(field, shapes)
}

/// Whether two columns give the same meaning to their coordinates.
pub fn means_the_same(first: &Field, second: &Field) -> bool {
    match (carried::<Shapes>(first), carried::<Shapes>(second)) {
        (Some(first), Some(second)) => MEANING_KEYS
            .iter()
            .all(|&key| first.entry.get(key) == second.entry.get(key)),
        _ => true,
    }
}

/// The metadata for a file with these columns, if any holds shapes.
pub fn metadata(schema: &Schema) -> Option<(&'static str, String)> {
    let mut columns = Map::new();
    let mut primary = None;
    for field in schema.fields() {
        let Some(shapes) = carried::<Shapes>(field) else {
            continue;
        };
        let mut entry = shapes.entry.clone();
        if !covering_of(&entry).is_some_and(|name| has_covering(schema, name)) {
            entry.remove("covering");
        }
        columns.insert(field.name().into(), entry.into());
        if primary.is_none() || shapes.is_primary {
            primary = Some((field.name(), &shapes.version));
        }
    }
    let (name, version) = primary?;
    let geo = json!({ "version": version, "primary_column": name, "columns": columns });
    Some((GEO_KEY, geo.to_string()))
}

/// Whether a column of boxes is still there, under its own name.
fn has_covering(schema: &Schema, name: &str) -> bool {
    let field = schema.position(name).map(|column| &schema.fields()[column]);
    matches!(field.and_then(carried), Some(Covering(own)) if own == name)
}
