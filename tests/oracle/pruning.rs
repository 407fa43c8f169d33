//! Skipping changes nothing but the time.

use std::{path::Path, sync::Arc};

use arrow_array::{Array, RecordBatch, RecordBatchIterator, RecordBatchReader, types::*};
use parquet::{
    arrow::ArrowWriter,
    basic::{Compression, Encoding},
    file::properties::{
        EnabledStatistics, WriterProperties, WriterPropertiesBuilder, WriterVersion,
    },
};
use tamis::{DataType, Field, Format, Scan, Schema, Value};

use super::{Dice, assert_same, csv::tuned, data::Data, expr::Expr, rows_of, source_rows, stream};

/// The rows as Arrow. CSV cannot hold NaN, so floats are made directly.
pub fn record_batch(data: &Data) -> RecordBatch {
    let finite = |value: &Value| {
        if matches!(value, Value::Float(_)) {
            Value::Float(0.0)
        } else {
            value.clone()
        }
    };
    let csv = Data {
        schema: data.schema.clone(),
        rows: data
            .rows
            .iter()
            .map(|row| row.iter().map(finite).collect())
            .collect(),
    }
    .csv(&mut Dice::seeded(0));
    let reader = Scan::csv(stream(csv), data.schema.clone())
        .to_arrow()
        .unwrap();
    let schema = reader.schema();
    let whole = arrow_select::concat::concat_batches(
        &schema,
        &reader.collect::<Result<Vec<_>, _>>().unwrap(),
    )
    .unwrap();
    let arrays = whole.columns().iter().enumerate().map(|(column, array)| {
        let floats: arrow_array::Float64Array = data
            .rows
            .iter()
            .map(|row| {
                if let Value::Float(float) = row[column] {
                    Some(float)
                } else {
                    None
                }
            })
            .collect();
        match array.data_type() {
            arrow_schema::DataType::Float64 => Arc::new(floats) as _,
            arrow_schema::DataType::Float32 => {
                Arc::new(floats.unary::<_, Float32Type>(|float| float as f32)) as _
            }
            arrow_schema::DataType::Float16 => {
                Arc::new(floats.unary::<_, Float16Type>(half::f16::from_f64)) as _
            }
            _ => array.clone(),
        }
    });
    RecordBatch::try_new(schema, arrays.collect()).unwrap()
}

pub fn write(path: &Path, batch: &RecordBatch, properties: WriterPropertiesBuilder) {
    let mut writer = ArrowWriter::try_new(
        std::fs::File::create(path).unwrap(),
        batch.schema(),
        Some(properties.build()),
    )
    .unwrap();
    writer.write(batch).unwrap();
    writer.close().unwrap();
}

/// Tiny row groups and pages, with every kind of evidence present, absent or cut short.
pub fn properties(dice: &mut Dice, schema: &Schema) -> WriterPropertiesBuilder {
    let page_rows = dice.pick(&[1, 3, 10, 70, 1000]);
    let mut properties = WriterProperties::builder()
        .set_max_row_group_row_count(Some(dice.pick(&[2, 7, 50, 1000])))
        .set_data_page_row_count_limit(page_rows)
        .set_write_batch_size(page_rows)
        .set_writer_version(dice.pick(&[WriterVersion::PARQUET_1_0, WriterVersion::PARQUET_2_0]))
        .set_compression(dice.pick(&[
            Compression::UNCOMPRESSED,
            Compression::SNAPPY,
            Compression::LZ4_RAW,
        ]))
        .set_dictionary_page_size_limit(dice.pick(&[20, 1 << 20]))
        .set_statistics_truncate_length(dice.pick(&[Some(1), Some(3), None]))
        .set_column_index_truncate_length(dice.pick(&[Some(1), Some(3), None]));
    for field in schema.fields() {
        let path = || field.name().into();
        let statistics = dice.pick(&[
            EnabledStatistics::None,
            EnabledStatistics::Chunk,
            EnabledStatistics::Page,
            EnabledStatistics::Page,
        ]);
        properties = properties
            .set_column_statistics_enabled(path(), statistics)
            .set_column_dictionary_enabled(path(), dice.one_in(2));
        if dice.one_in(2) {
            properties = properties.set_column_bloom_filter_max_ndv(path(), 64);
        }
        match field.data_type() {
            DataType::Float32 | DataType::Float64 | DataType::Int32 if dice.one_in(3) => {
                properties = properties.set_column_encoding(path(), Encoding::BYTE_STREAM_SPLIT)
            }
            DataType::String if dice.one_in(3) => {
                properties =
                    properties.set_column_encoding(path(), Encoding::DELTA_LENGTH_BYTE_ARRAY)
            }
            _ => {}
        }
    }
    properties
}

pub fn skipping_loses_no_row(dice: &mut Dice) {
    let (data, order, file) = (
        Data::random(dice, 160, false),
        super::vm::order(dice),
        tempfile::NamedTempFile::new().unwrap(),
    );
    let (batch, fields) = (record_batch(&data), data.schema.fields());
    // The crate's writer has no annotation for these two.
    let mut scan = Scan::parquet(file.path()).float_order(order);
    if dice.one_in(8)
        || fields
            .iter()
            .any(|field| matches!(field.data_type(), DataType::Interval | DataType::Uuid))
    {
        let rows = Scan::from_arrow(RecordBatchIterator::new(
            [Ok(batch.clone())],
            batch.schema(),
        ))
        .unwrap();
        rows.write(file.path(), Format::Parquet).unwrap();
    } else {
        write(file.path(), &batch, properties(dice, &data.schema));
        scan = fields
            .iter()
            .filter(|field| field.unit().is_some())
            .cloned()
            .fold(scan, Scan::declare);
    }
    assert_eq!(
        scan.schema()
            .unwrap()
            .fields()
            .iter()
            .map(Field::to_string)
            .collect::<Vec<_>>(),
        fields.iter().map(Field::to_string).collect::<Vec<_>>()
    );
    for depth in [0, 0, 1, 2] {
        let expr = Expr::random(dice, &data, order, depth);
        let (kept, context) = (
            expr.kept(&data, order),
            format!("{expr} in {order:?} on\n{}", data.schema),
        );
        let wanted: Vec<Vec<Value>> = kept.iter().map(|&row| data.rows[row].clone()).collect();
        for skipping in [true, false] {
            let scan = tuned(
                dice,
                scan.clone()
                    .skipping(skipping)
                    .filter(expr.to_string().parse().unwrap()),
            );
            let table = scan.collect().expect(&context);
            assert_eq!(
                (source_rows(&table), scan.count().unwrap()),
                (kept.clone(), kept.len() as u64),
                "skipping {skipping}: {context}"
            );
            assert_eq!(table.receipt().scanned_rows(), data.rows.len() as u64);
            assert_same(&rows_of(&table), &wanted, &context);
        }
    }
}
