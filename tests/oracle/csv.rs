//! CSV scans equal the plain reader, however the work is cut.

use tamis::{DataType, Dialect, ErrorKind, Field, Format, Resolution::Nanos, Scan, Schema, Value};

use super::{Dice, assert_same, data::Data, expr::Expr, reader, rows_of, source_rows, stream};

/// The types that the plain reader knows.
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

pub fn tuned(dice: &mut Dice, scan: Scan) -> Scan {
    tuned_from(dice, scan, 1)
}

/// With chunks of at least `least` bytes.
fn tuned_from(dice: &mut Dice, scan: Scan, least: usize) -> Scan {
    let chunk_bytes = dice.pick(&[
        Some(1),
        Some(7),
        Some(64),
        Some(333),
        Some(4096),
        None,
        None,
        None,
        None,
        None,
    ]);
    // On a busy machine, each handover between threads may wait for the scheduler.
    let is_slow = chunk_bytes.is_some_and(|bytes| bytes < 100) && !dice.one_in(32);
    scan.tuned(dice.level(), chunk_bytes.map(|bytes| least.max(bytes)))
        .threads(if is_slow { 1 } else { dice.pick(&[1, 1, 2, 3]) })
        .batch_rows(dice.pick(&[1, 3, 64, 100, 4096, 4096, 4096]))
}

/// A scan of `body` under a header gives the rows of the plain reader, or fails at the same record.
pub fn assert_reads_alike(dice: &mut Dice, fields: &[Field], body: &[u8], missing: &str) {
    let csv = [
        fields
            .iter()
            .map(Field::name)
            .collect::<Vec<_>>()
            .join(",")
            .as_bytes(),
        b"\n",
        body,
    ]
    .concat();
    let (wanted, context) = (
        reader::read(body, fields, missing),
        format!("{fields:?} {:?}", String::from_utf8_lossy(body)),
    );
    let mut scan = || {
        let scan = Scan::csv(stream(csv.clone()), Schema::new(fields.to_vec()).unwrap());
        tuned_from(
            dice,
            scan.dialect(Dialect::new().missing([missing])),
            body.len() / 64,
        )
    };
    let (collected, counted) = (scan().collect(), scan().count());
    assert_same(
        &collected
            .as_ref()
            .map(rows_of)
            .map_err(|error| error.record().expect(&context)),
        &wanted,
        &context,
    );
    // Checking alone accepts what decoding does, and words the same error.
    let describe =
        |error: &tamis::Error| (error.code(), error.record(), error.column(), error.line());
    assert_eq!(
        counted.as_ref().copied().map_err(describe),
        collected
            .as_ref()
            .map(|table| table.rows())
            .map_err(describe),
        "{context}"
    );
    if let Ok(rows) = wanted {
        let mut written = Vec::new();
        scan().write_to(&mut written, Format::Csv).unwrap();
        assert_same(
            &reader::read(&written[csv.len() - body.len()..], fields, missing),
            &Ok(rows),
            format_args!("written from {context}"),
        );
    }
}

/// Any bytes, under a schema that their first bytes choose.
pub fn any_bytes_read_alike(bytes: &[u8]) {
    let (head, body) = bytes.split_at(bytes.len().min(8));
    let dice = &mut Dice::steered(head);
    let (width, known) = (1 + dice.below(3), dice.pick(&[3, TYPES.len()]));
    let fields: Vec<Field> = (0..width)
        .map(|column| {
            Field::new(format!("c{column}"), dice.pick(&TYPES[..known]))
                .with_nullable(!dice.one_in(4))
        })
        .collect();
    let missing = dice.pick(&["", "", "NA", "0"]);
    assert_reads_alike(dice, &fields, body, missing);
}

/// Any text as a field of the type that its first byte chooses, counting from `a`.
pub fn any_field_reads_alike(bytes: &[u8]) {
    let Some((first, text)) = bytes.split_first() else {
        return;
    };
    let data_type = TYPES[usize::from(first.wrapping_sub(b'a')) % TYPES.len()];
    a_field_reads_alike(&mut Dice::steered(bytes), text, &[data_type]);
}

/// One text as a field of some types, bare or in quotes.
pub fn a_field_reads_alike(dice: &mut Dice, text: &[u8], types: &[DataType]) {
    for &data_type in types {
        let line = if dice.one_in(3) {
            [b"\"", text, b"\"\n"].concat()
        } else {
            [text, b"\n"].concat()
        };
        // Sound rows before it widen the sieve, and those after it fill the block.
        let usual = [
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
        let usual = dice.pick(
            &usual
                .into_iter()
                .filter(|text| reader::parse(text, data_type).is_some())
                .collect::<Vec<_>>(),
        );
        let usual = if line.starts_with(b"\"") {
            format!("\"{usual}\"\n")
        } else {
            format!("{usual}\n")
        };
        let body = [
            usual.repeat(dice.pick(&[0, 3, 197])).as_bytes(),
            &line,
            usual.repeat(30).as_bytes(),
        ]
        .concat();
        assert_reads_alike(
            dice,
            &[Field::new("c", data_type).with_nullable(true)],
            &body,
            "",
        );
    }
}

pub fn damage(dice: &mut Dice, bytes: &mut Vec<u8>) {
    let (at, byte) = (
        dice.below(bytes.len() + 1),
        dice.pick(b",\"\"\r\n\0\xff -+.e0912369:TZa"),
    );
    match dice.below(3) {
        0 if at < bytes.len() => bytes[at] = byte,
        1 if at < bytes.len() => drop(bytes.remove(at)),
        _ => bytes.insert(at, byte),
    }
}

/// A file of every type, filtered, holds the rows of the reference evaluator.
pub fn filters_as_the_reference(dice: &mut Dice) {
    let (data, order) = (Data::random(dice, 200, true), super::vm::order(dice));
    let (expr, csv) = (Expr::random(dice, &data, order, 2), data.csv(dice));
    let scan = Scan::csv(stream(csv.clone()), data.schema.clone())
        .float_order(order)
        .filter(expr.to_string().parse().unwrap());
    let (table, kept) = (
        tuned(dice, scan).collect().expect(&csv),
        expr.kept(&data, order),
    );
    assert_eq!(source_rows(&table), kept, "{expr} on {}{csv}", data.schema);
    let wanted: Vec<Vec<Value>> = kept.iter().map(|&row| data.rows[row].clone()).collect();
    assert_same(&rows_of(&table), &wanted, &csv);
    let mut written = Vec::new();
    tuned(dice, table.scan())
        .write_to(&mut written, Format::Csv)
        .unwrap();
    assert_same(
        &rows_of(&Scan::csv(stream(written), data.schema).collect().unwrap()),
        &wanted,
        &csv,
    );
}

/// What is sniffed passes its own check, and inferring gives the same rows as declaring it. A file
/// may instead be refused, but only for what is in it.
pub fn sniffing_is_consistent(dice: &mut Dice, bytes: &[u8]) {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    let (scan, context) = (
        Scan::open(file.path()),
        String::from_utf8_lossy(&bytes[bytes.len().saturating_sub(2000)..]),
    );
    let written = |scan: Scan| {
        let mut csv = Vec::new();
        scan.write_to(&mut csv, Format::Csv)
            .map(|_| String::from_utf8(csv).unwrap())
            .map_err(|error| {
                assert!(
                    matches!(
                        error.kind(),
                        ErrorKind::Data(_) | ErrorKind::Io | ErrorKind::Limit(_)
                    ),
                    "{error:?} for {context:?}"
                );
                assert!(
                    !matches!(error.code(), "type" | "missing")
                        || error.column_name().is_none()
                        || bytes.starts_with(b"PAR"),
                    "{error:?} for {context:?}"
                );
            })
    };
    let Ok(inferred) = written(scan.clone().threads(dice.pick(&[1, 2]))) else {
        return;
    };
    let sniffed = scan.sniff().expect(&context);
    let declared = scan
        .clone()
        .with_schema(sniffed.schema().to_string().parse().expect(&context));
    let context = format!("{}{} for {context:?}", sniffed.schema(), sniffed.dialect());
    assert_eq!(
        written(declared.clone().strict().dialect(sniffed.dialect().clone())),
        Ok(inferred.clone()),
        "{context}"
    );
    assert_eq!(
        declared
            .check(1)
            .map(|check| check.errors().first().map(ToString::to_string))
            .map_err(|error| error.to_string()),
        Ok(None),
        "{context}"
    );
    assert_eq!(written(declared), Ok(inferred.clone()), "{context}");
    // A file that can be taken back is written under the sample's guess first.
    let out = tempfile::NamedTempFile::new().unwrap();
    scan.write_csv(out.path()).expect(&context);
    assert_eq!(
        std::fs::read_to_string(out.path()).unwrap(),
        inferred,
        "{context}"
    );
}
