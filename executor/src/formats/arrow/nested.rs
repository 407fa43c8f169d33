//! Lists, maps and structs on the lane of bytes: JSON text for people, a NUL, and Arrow's row
//! format, from which the value is rebuilt exactly.

use arrow_array::{Array, ArrayRef, BinaryArray, cast::AsArray};
use arrow_row::{RowConverter, SortField};
use arrow_schema::DataType as Arrow;
use tamis_core::{
    Result, text,
    types::{DataType, Family, traits},
    value::Cell,
};

use super::{failure, import::with_columns, types::data_type};

/// The type in which values of `arrow` are rebuilt.
pub fn plain_type(arrow: &Arrow) -> Arrow {
    match arrow {
        Arrow::Dictionary(_, values) => plain_type(values),
        Arrow::RunEndEncoded(_, values) => plain_type(values.data_type()),
        other => other.clone(),
    }
}

fn converter(arrow: &Arrow) -> Result<RowConverter> {
    RowConverter::new(vec![SortField::new(arrow.clone())]).map_err(failure)
}

pub fn to_bytes(array: &ArrayRef) -> Result<BinaryArray> {
    let rows = converter(array.data_type())?
        .convert_columns(std::slice::from_ref(array))
        .map_err(failure)?;
    let nulls = array.logical_nulls();
    let whole = |(row, json): (usize, String)| {
        nulls
            .as_ref()
            .is_none_or(|nulls| nulls.is_valid(row))
            .then(|| [json.as_bytes(), &[0], rows.row(row).data()].concat())
    };
    Ok(json(array)?.into_iter().enumerate().map(whole).collect())
}

/// `rows` are in the row format; `None` is missing.
pub fn from_bytes<'a>(
    rows: impl Iterator<Item = Option<&'a [u8]>>,
    arrow: &Arrow,
) -> Result<ArrayRef> {
    let converter = converter(arrow)?;
    let (null, parser) = (
        converter
            .convert_columns(&[arrow_array::new_null_array(arrow, 1)])
            .map_err(failure)?,
        converter.parser(),
    );
    let rows: Vec<&[u8]> = rows.map(|row| row.unwrap_or(null.row(0).data())).collect();
    let array = converter
        .convert_rows(rows.iter().map(|row| parser.parse(row)))
        .map_err(failure)?
        .swap_remove(0);
    arrow_cast::cast(&array, arrow).map_err(failure)
}

fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

/// Each value as JSON. A map is a list of pairs, because its keys need not be text.
fn json(array: &ArrayRef) -> Result<Vec<String>> {
    let lists = |items: Vec<String>, offsets: Vec<usize>| {
        offsets
            .windows(2)
            .map(|ends| {
                format!(
                    "[{}]",
                    items[ends[0] - offsets[0]..ends[1] - offsets[0]].join(",")
                )
            })
            .collect()
    };
    let used = |values: &ArrayRef, offsets: &[usize]| {
        json(&values.slice(offsets[0], offsets[offsets.len() - 1] - offsets[0]))
    };
    let mut texts: Vec<String> = match array.data_type() {
        Arrow::Struct(fields) => {
            let (columns, names) = (
                array
                    .as_struct()
                    .columns()
                    .iter()
                    .map(json)
                    .collect::<Result<Vec<_>>>()?,
                fields
                    .iter()
                    .map(|field| quoted(field.name()))
                    .collect::<Vec<_>>(),
            );
            let members = |row: usize| {
                names
                    .iter()
                    .zip(&columns)
                    .map(|(name, column)| format!("{name}:{}", column[row]))
                    .collect::<Vec<_>>()
            };
            (0..array.len())
                .map(|row| format!("{{{}}}", members(row).join(",")))
                .collect()
        }
        Arrow::Map(..) => {
            let (map, offsets) = (
                array.as_map(),
                array
                    .as_map()
                    .value_offsets()
                    .iter()
                    .map(|&offset| offset as usize)
                    .collect::<Vec<_>>(),
            );
            let pairs = used(map.keys(), &offsets)?
                .into_iter()
                .zip(used(map.values(), &offsets)?)
                .map(|(key, value)| format!("[{key},{value}]"));
            lists(pairs.collect(), offsets)
        }
        Arrow::List(item)
        | Arrow::LargeList(item)
        | Arrow::FixedSizeList(item, _)
        | Arrow::ListView(item)
        | Arrow::LargeListView(item) => {
            let large =
                arrow_cast::cast(array, &Arrow::LargeList(item.clone())).map_err(failure)?;
            let offsets: Vec<usize> = large
                .as_list::<i64>()
                .value_offsets()
                .iter()
                .map(|&offset| offset as usize)
                .collect();
            lists(used(large.as_list::<i64>().values(), &offsets)?, offsets)
        }
        other if *other != plain_type(other) => {
            json(&arrow_cast::cast(array, &plain_type(other)).map_err(failure)?)?
        }
        other if data_type(other) == DataType::Nested => (0..array.len())
            .map(|row| {
                arrow_cast::display::array_value_to_string(array, row)
                    .map(|text| quoted(&text))
                    .map_err(failure)
            })
            .collect::<Result<_>>()?,
        other => with_columns([Some(array)].into_iter(), |columns, _| {
            let data_type = data_type(other);
            let one = |cell: Cell<'_>| match (text::to_string(cell, data_type), cell) {
                (text, Cell::Float(float)) if !float.is_finite() => quoted(&text),
                (text, _) if matches!(traits(data_type).family, Family::Number | Family::Bool) => {
                    text
                }
                (text, _) => quoted(&text),
            };
            (0..array.len())
                .map(|row| one(columns[0].cell(row)))
                .collect()
        })?,
    };
    for nulls in array.logical_nulls().iter() {
        texts
            .iter_mut()
            .zip(nulls)
            .filter(|(_, is_valid)| !is_valid)
            .for_each(|(text, _)| *text = "null".into());
    }
    Ok(texts)
}
