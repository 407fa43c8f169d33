//! Skipping parts of a Parquet file changes nothing but the time that a scan takes.

use std::{fs::File, path::Path};

use arbitrary::{Arbitrary, Unstructured};
use arrow_array::{RecordBatch, RecordBatchIterator};
use parquet::{arrow::ArrowWriter, file::properties::WriterPropertiesBuilder};
use proptest::{array::uniform, option, prelude::Strategy};
use tamis::{DataType, Field, FloatOrder, Format, Scan};

use super::{
    assert_same,
    data::Data,
    generate::{ExprSpec, FLOAT_ORDERS, ParquetLayout, TableSpec, Tuning, float_order},
    rows_of, source_rows,
};

/// Some conditions on a Parquet file.
#[derive(Arbitrary, Clone, Debug)]
pub struct PruningCase {
    #[arbitrary(with = |input: &mut Unstructured| input.choose(FLOAT_ORDERS).copied())]
    order: FloatOrder,
    /// How the `parquet` crate writes the file. Without a layout, tamis writes it.
    layout: Option<ParquetLayout>,
    /// A fuzzer gets one, because it learns more from many small cases.
    #[arbitrary(with = |input: &mut Unstructured| input.arbitrary().map(|query| vec![query]))]
    queries: Vec<Query>,
    table: TableSpec,
}

#[derive(Arbitrary, Clone, Debug)]
struct Query {
    expr: ExprSpec,
    /// For the scan with skipping, and for the scan without.
    tunings: [Tuning; 2],
}

impl Query {
    fn strategy(depth: usize) -> impl Strategy<Value = Self> {
        (ExprSpec::strategy(depth), uniform(Tuning::strategy()))
            .prop_map(|(expr, tunings)| Self { expr, tunings })
    }
}

impl PruningCase {
    /// Half of the conditions are single predicates, which skip the most.
    pub fn strategy() -> impl Strategy<Value = Self> {
        let layout = option::weighted(7.0 / 8.0, ParquetLayout::strategy());
        let queries = Vec::from([0, 0, 1, 2].map(Query::strategy));
        (TableSpec::strategy(160), queries, layout, float_order()).prop_map(
            |(table, queries, layout, order)| Self {
                order,
                layout,
                queries,
                table,
            },
        )
    }

    /// Panics unless scans with and without skipping keep the rows of the reference evaluator.
    pub fn check(&self) {
        let data = self.table.build();
        let file = tempfile::NamedTempFile::new().unwrap();
        let scan = self
            .write_and_open(&data, file.path())
            .float_order(self.order);
        assert_eq!(scan.schema().unwrap().to_string(), data.schema.to_string());

        for query in &self.queries {
            let expr = query.expr.build(&data, self.order);
            let kept = expr.kept(&data, self.order);
            for (skipping, tuning) in [true, false].into_iter().zip(query.tunings) {
                let context = format!("{expr} with skipping {skipping} on\n{}", data.schema);
                let scan = tuning.apply(scan.clone().skipping(skipping).filter(expr.condition()));
                let table = scan.collect().expect(&context);
                assert_eq!(source_rows(&table), kept, "{context}");
                assert_eq!(scan.count().unwrap(), kept.len() as u64, "{context}");
                assert_eq!(table.receipt().scanned_rows(), data.rows.len() as u64);
                assert_same(&rows_of(&table), &data.rows_at(&kept), &context);
            }
        }
    }

    fn write_and_open(&self, data: &Data, path: &Path) -> Scan {
        let fields = data.schema.fields();
        let batch = data.record_batch();
        let mut scan = Scan::parquet(path);
        match &self.layout {
            Some(layout) if fields.iter().all(crate_can_annotate) => {
                write(path, &batch, layout.properties(&data.schema));
                for field in fields.iter().filter(|field| field.unit().is_some()) {
                    scan = scan.declare(field.clone());
                }
            }
            _ => {
                scan_of(&batch).write(path, Format::Parquet).unwrap();
            }
        }
        scan
    }
}

/// Whether the `parquet` crate's writer records the type of this column.
fn crate_can_annotate(field: &Field) -> bool {
    !matches!(field.data_type(), DataType::Interval | DataType::Uuid)
}

/// A scan of one record batch.
pub fn scan_of(batch: &RecordBatch) -> Scan {
    let batches = RecordBatchIterator::new([Ok(batch.clone())], batch.schema());
    Scan::from_arrow(batches).unwrap()
}

/// Writes a Parquet file with the `parquet` crate.
pub fn write(path: &Path, batch: &RecordBatch, properties: WriterPropertiesBuilder) {
    let file = File::create(path).unwrap();
    let mut writer = ArrowWriter::try_new(file, batch.schema(), Some(properties.build())).unwrap();
    writer.write(batch).unwrap();
    writer.close().unwrap();
}
