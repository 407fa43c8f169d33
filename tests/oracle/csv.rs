//! A CSV scan agrees with the plain reader, however its work is divided.

use arbitrary::{Arbitrary, Unstructured};
use proptest::{
    array::uniform,
    bool::weighted,
    collection::vec,
    prelude::{Strategy, any},
    sample::select,
};
use tamis::{
    DataType, Dialect, Error, Field, Format, Resolution::Nanos, Scan, Schema, WriteOptions,
};

use super::{
    assert_same,
    data::header,
    generate::{Damage, Index, RowsSpec, Tuning, csv_style, damaged, remaining_bytes},
    reader, rows_of, stream,
};

/// The types that the plain reader knows. The most common come first.
pub const TYPES: [DataType; 15] = {
    use DataType::*;
    [
        Int64,
        Float64,
        String,
        Bool,
        Date,
        DateTime(Nanos),
        LocalDateTime(Nanos),
        Time(Nanos),
        Int8,
        Int32,
        UInt16,
        UInt64,
        Float32,
        Decimal(5, 2),
        Decimal(38, 19),
    ]
};

/// A chunk is at least this fraction of a file, so that long files stay quick.
const MAX_CHUNKS: usize = 64;

/// A CSV file, which may be faulty, and the way to read it.
#[derive(Clone, Debug)]
pub struct FileCase {
    /// The columns, which also give the header.
    pub fields: Vec<Field>,
    /// The text of a missing value.
    pub missing: &'static str,
    /// For the scans that collect, count and write.
    pub tunings: [Tuning; 3],
    /// The bytes after the header.
    pub body: Vec<u8>,
}

impl FileCase {
    /// Valid files of up to four columns, with up to two bytes damaged.
    pub fn strategy() -> impl Strategy<Value = Self> {
        let fields = vec((select(&TYPES), any::<bool>()), 1..=4).prop_map(named_fields);
        let damage = vec(Damage::strategy(), 0..=2);
        let missing = select(&["", "", "", "1"]);
        (
            RowsSpec::strategy(0..40),
            fields,
            csv_style(),
            damage,
            missing,
            uniform(Tuning::strategy()),
        )
            .prop_map(|(rows, fields, style, damage, missing, tunings)| {
                let csv = rows.build_finite(fields.clone()).csv(&style);
                let (_header, body) = csv.split_once('\n').unwrap();
                Self {
                    fields,
                    missing,
                    tunings,
                    body: damaged(body, &damage),
                }
            })
    }

    /// Panics unless a scan gives the rows of the plain reader, or fails at the same record.
    pub fn check(&self) {
        let [collecting, counting, writing] = self.tunings;
        let context = format!(
            "{:?} {:?}",
            self.fields,
            String::from_utf8_lossy(&self.body)
        );
        let wanted = reader::read(&self.body, &self.fields, self.missing);

        let collected = self.scan(collecting).collect();
        let found = match &collected {
            Ok(table) => Ok(rows_of(table)),
            Err(error) => Err(error.record().expect(&context)),
        };
        assert_same(&found, &wanted, &context);

        // A count only validates. Where it stops at the same record, it gives the same error.
        let counted = self.scan(counting).count();
        let stop = counted
            .as_ref()
            .map_err(|error| error.record().expect(&context));
        let wanted_count = reader::count(&self.body, &self.fields, self.missing);
        assert_eq!(stop.copied(), wanted_count, "{context}");
        if let (Err(counted), Err(collected)) = (counted, collected)
            && counted.record() == collected.record()
        {
            let describe = |error: Error| (error.code(), error.column(), error.line());
            assert_eq!(describe(counted), describe(collected), "{context}");
        }

        if wanted.is_ok() {
            let mut written = Vec::new();
            // A token that is a number is written only when it is asked for.
            let options = WriteOptions::new(Format::Csv).missing(self.missing);
            self.scan(writing).write_to(&mut written, options).unwrap();
            let body = &written[self.header_line().len()..];
            let reread = reader::read(body, &self.fields, self.missing);
            assert_same(&reread, &wanted, format_args!("written from {context}"));
        }
    }

    fn header_line(&self) -> String {
        header(&self.fields) + "\n"
    }

    fn scan(&self, tuning: Tuning) -> Scan {
        let csv = [self.header_line().as_bytes(), &self.body].concat();
        let schema = Schema::new(self.fields.clone()).unwrap();
        let scan = Scan::csv(stream(csv), schema).dialect(Dialect::new().missing([self.missing]));
        tuning.apply_with_min_chunk(scan, self.body.len() / MAX_CHUNKS)
    }
}

/// The first 26 bytes choose the columns and the settings. The rest is the body, unchanged.
impl Arbitrary<'_> for FileCase {
    fn arbitrary(input: &mut Unstructured<'_>) -> arbitrary::Result<Self> {
        let width = input.int_in_range(1..=3)?;
        let mut columns = Vec::new();
        for _ in 0..3 {
            columns.push((*input.choose(&TYPES)?, input.arbitrary()?));
        }
        columns.truncate(width);
        Ok(Self {
            fields: named_fields(columns),
            missing: input.choose(&["", "", "NA", "0"])?,
            tunings: input.arbitrary()?,
            body: remaining_bytes(input)?,
        })
    }
}

/// Names columns that are given by their type and whether they are nullable.
fn named_fields(columns: Vec<(DataType, bool)>) -> Vec<Field> {
    let mut fields = Vec::new();
    for (number, (data_type, nullable)) in columns.into_iter().enumerate() {
        fields.push(Field::new(format!("c{number}"), data_type).with_nullable(nullable));
    }
    fields
}

/// Valid fields of various types and widths.
const NEIGHBOURS: [&str; 11] = [
    "1",
    "1.5",
    "123456789",
    "0.123456789012345678",
    "1234567890123456789",
    "1.5e10",
    "true",
    "2024-01-01",
    "2024-01-01T00:00:00",
    "2024-01-01T00:00:00Z",
    "00:00:00",
];

/// Valid rows before a field make the SIMD validator adapt to their form.
const ROWS_BEFORE: &[usize] = &[0, 3, 197];
/// Valid rows after a field fill its block.
const ROWS_AFTER: usize = 30;

/// One field, which may be faulty, in a column of valid ones.
#[derive(Clone, Debug)]
pub struct FieldCase {
    /// The type of the column.
    pub data_type: DataType,
    /// What else the file holds.
    pub surroundings: Surroundings,
    /// The field, without quotes.
    pub text: Vec<u8>,
}

/// The valid rows around a field, and the way to read them.
#[derive(Arbitrary, Clone, Debug)]
pub struct Surroundings {
    quoted: bool,
    neighbour: Index,
    #[arbitrary(with = |input: &mut Unstructured| input.choose(ROWS_BEFORE).copied())]
    rows_before: usize,
    tunings: [Tuning; 3],
}

impl Surroundings {
    /// Any surroundings. They shrink towards a bare field in the first row.
    pub fn strategy() -> impl Strategy<Value = Self> {
        (
            weighted(1.0 / 3.0),
            Index::strategy(),
            select(ROWS_BEFORE),
            uniform(Tuning::strategy()),
        )
            .prop_map(|(quoted, neighbour, rows_before, tunings)| Self {
                quoted,
                neighbour,
                rows_before,
                tunings,
            })
    }
}

/// The first 23 bytes choose the type and the surroundings. The rest is the field, unchanged.
impl Arbitrary<'_> for FieldCase {
    fn arbitrary(input: &mut Unstructured<'_>) -> arbitrary::Result<Self> {
        Ok(Self {
            data_type: *input.choose(&TYPES)?,
            surroundings: input.arbitrary()?,
            text: remaining_bytes(input)?,
        })
    }
}

impl FieldCase {
    /// Panics unless a scan reads the field as the standard parsers do.
    pub fn check(&self) {
        let around = &self.surroundings;
        let neighbours: Vec<&str> = NEIGHBOURS
            .into_iter()
            .filter(|text| reader::parse(text, self.data_type).is_some())
            .collect();
        let neighbour = self.line(around.neighbour.pick(&neighbours).as_bytes());
        let lines = [
            neighbour.repeat(around.rows_before),
            self.line(&self.text),
            neighbour.repeat(ROWS_AFTER),
        ];
        let file = FileCase {
            fields: vec![Field::new("c", self.data_type).with_nullable(true)],
            missing: "",
            tunings: around.tunings,
            body: lines.concat(),
        };
        file.check();
    }

    fn line(&self, text: &[u8]) -> Vec<u8> {
        if self.surroundings.quoted {
            [b"\"", text, b"\"\n"].concat()
        } else {
            [text, b"\n"].concat()
        }
    }
}
