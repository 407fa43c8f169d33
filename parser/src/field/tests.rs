//! Holds every vector stage to the plain reader, at each SIMD level.

use std::sync::Arc;

use proptest::{
    prelude::*,
    sample::{Index as Pick, select},
    test_runner::RngSeed,
};
use tamis_core::{
    arena::Arena,
    bits,
    budget::{Budget, Buffer},
    decoded::Slots,
    dispatch,
    schema::{Field, Schema},
    simd::{Level, Simd},
    types::{DataType, PhysicalType, Resolution},
    value::Cell,
};

use super::{ChunkValidator, Observations, Reader, Role, Usage, reader::Read};
use crate::{
    csv::{ChunkText, FILLER, PADDING},
    dialect::{Dialect, Rules},
};

/// Enough for a column to climb through every tier of slots, with and without quotes.
const ROUNDS: usize = 6;

/// Some columns, and how they are read.
struct Table {
    rules: Arc<Rules>,
    readers: Vec<Reader>,
    usage: Usage,
    line_end: &'static str,
}

/// How the last round over a table went.
struct Round {
    faults: usize,
    scalar_fields: u64,
    proven_by_masks: Vec<bool>,
}

impl Table {
    fn new(dialect: &Dialect, columns: &[(DataType, Role, bool)], usage: Usage) -> Self {
        let rules = Arc::new(Rules::new(dialect).unwrap());
        // Each column has the settings that the dialect gives for the column `c`.
        let reader = |&(data_type, role, nullable): &(DataType, Role, bool)| {
            let field = Field::new("c", data_type).with_nullable(nullable);
            let schema = Schema::new(vec![field.clone()]).unwrap();
            Reader::new(&field, role, &rules.for_columns(&schema).unwrap()[0])
        };
        Self {
            readers: columns.iter().map(reader).collect(),
            rules,
            usage,
            line_end: "\n",
        }
    }

    /// Validates and decodes `rows` several times, and requires the plain reader's faults and
    /// values each time.
    fn compare(&self, level: Level, rows: &[Vec<String>], rounds: usize) -> Round {
        let delimiter = char::from(self.rules.delimiter).to_string();
        let text: String = rows
            .iter()
            .map(|row| row.join(&delimiter) + self.line_end)
            .collect();
        let data = [text.as_bytes(), &[FILLER; PADDING]].concat();
        let chunk = ChunkText {
            level,
            rules: &self.rules,
            data: &data,
            len: text.len(),
        };
        let usage = vec![self.usage; self.readers.len()];
        let mut validator = ChunkValidator::new(self.readers.len(), &Budget::unlimited()).unwrap();
        let mut last = Round {
            faults: 0,
            scalar_fields: 0,
            proven_by_masks: Vec::new(),
        };
        // One more round comes first, which keeps the values as it validates them.
        for round in 0..=rounds {
            let mut observations = Observations::default();
            let keeps_values = round == 0 && self.usage != Usage::None;
            validator.expect_loads(&vec![keeps_values; self.readers.len()]);
            validator.begin(chunk, &self.readers, &usage, true).unwrap();
            assert_eq!(validator.index().rows, rows.len(), "{text}");
            validator
                .validate(
                    level,
                    &data,
                    (&self.readers, &usage),
                    &(0..rows.len()),
                    &mut observations,
                )
                .unwrap();
            last.faults = 0;
            for (place, reader) in self.readers.iter().enumerate() {
                let fields: Vec<&str> = rows.iter().map(|row| row[place].as_str()).collect();
                let faulty = validator
                    .faults()
                    .find(|faults| faults.0 == place)
                    .map_or(&[][..], |faults| faults.1);
                let found: Vec<usize> = bits::rows(faulty).collect();
                let expected: Vec<usize> = (0..rows.len())
                    .filter(|&row| reader.check(fields[row].as_bytes()).is_err())
                    .collect();
                let texts = |rows: &[usize]| {
                    rows.iter()
                        .map(|&row| (row, fields[row]))
                        .collect::<Vec<_>>()
                };
                assert_eq!(
                    texts(&found),
                    texts(&expected),
                    "{level:?}, round {round}, {reader:?}"
                );
                last.faults += found.len();
                if validator.is_bare(place) && !reader.is_text() && found.is_empty() {
                    let is_other_token = |text: &[u8]| {
                        self.rules.is_missing(text, false) && text != self.rules.missing[0]
                    };
                    let is_wrapped = |text: &[u8]| self.rules.unquote(text).0 != text;
                    let odd = fields.iter().find(|text| {
                        is_wrapped(text.as_bytes()) || is_other_token(text.as_bytes())
                    });
                    assert_eq!(odd, None, "{level:?}, round {round}, {reader:?}");
                }
                let sound = (0..rows.len()).filter(|row| !found.contains(row));
                if let Some(kept) = validator.kept_column(place, reader, rows.len()) {
                    for row in sound.clone() {
                        assert_is_read_plainly(kept.cell(row), fields[row], reader, level);
                    }
                }
                if self.usage != Usage::None && round == rounds {
                    let column = Decoded {
                        level,
                        reader,
                        validator: &validator,
                        place,
                        data: &data,
                        fields: &fields,
                    };
                    column.compare(sound.collect(), &mut observations);
                }
            }
            last.scalar_fields = observations.scalar_fields;
            last.proven_by_masks = (0..self.readers.len())
                .map(|place| validator.is_proven(place))
                .collect();
        }
        last
    }
}

/// One validated column.
struct Decoded<'a> {
    level: Level,
    reader: &'a Reader,
    validator: &'a ChunkValidator,
    place: usize,
    data: &'a [u8],
    fields: &'a [&'a str],
}

impl Decoded<'_> {
    /// Decodes a few of the `sound` rows and then the others, so that both ways of grouping rows
    /// are used.
    fn compare(&self, sound: Vec<usize>, observations: &mut Observations) {
        let Self {
            level,
            reader,
            place,
            ..
        } = *self;
        let rows = 0..self.fields.len();
        let budget = Budget::unlimited();
        let arena = Arena::new(&budget);
        let mut slots = Slots::new(&arena, 1, rows.len()).unwrap();
        let mut buffer = Buffer::new(&budget);
        buffer.extend(self.data).unwrap();
        for step in [5, 1] {
            let mut wanted = vec![0; bits::words_for(rows.len())];
            sound
                .iter()
                .filter(|&&row| step == 1 || row >= 64)
                .step_by(step)
                .for_each(|&row| bits::set(&mut wanted, row, true));
            let Some(out) = slots
                .slot(0, reader.physical_type())
                .unwrap()
                .decode_target(&wanted)
            else {
                continue;
            };
            let fields = self.validator.index().fields(self.data, place, &rows);
            if reader.physical_type() == PhysicalType::Bytes {
                reader
                    .decode_bytes(level, fields, (&mut buffer, 0), out, observations)
                    .unwrap();
            } else {
                reader.decode_column(level, fields, out, observations);
            }
        }
        let column = slots.column(0, &buffer);
        for row in sound {
            assert_is_read_plainly(column.cell(row), self.fields[row], reader, level);
        }
    }
}

fn assert_is_read_plainly(found: Cell<'_>, field: &str, reader: &Reader, level: Level) {
    let text = reader.rules().text(field.as_bytes());
    let expected = match reader.read(field.as_bytes()).unwrap() {
        None => Cell::Missing,
        Some(Read::Value(cell)) => cell,
        Some(Read::Text(..)) if reader.is_text() => Cell::Bytes(&text),
        Some(Read::Text(..)) => return,
    };
    // As text, so that the sign of a zero counts.
    assert_eq!(
        format!("{found:?}"),
        format!("{expected:?}"),
        "{field:?}, {level:?}, {reader:?}"
    );
}

fn words(words: &str) -> Option<Vec<String>> {
    Some(words.split('|').map(String::from).collect())
}

fn with_format(format: &str) -> Dialect {
    Dialect {
        date_format: Some(format.into()),
        ..Dialect::default()
    }
}

/// A dialect, a type, and a pattern for text that is often a value of that type.
fn spellings() -> Vec<(Dialect, DataType, String)> {
    use DataType::*;
    let plain = Dialect::default;
    let comma = || Dialect {
        decimal: Some(','),
        ..plain()
    };
    let zoned = |dialect| Dialect {
        utc_offset: Some("-03:30".into()),
        ..dialect
    };
    let integer = "-?[1-9][0-9]{0,3}|-?[0-9]{1,10}|-?[1-9][0-9]{14,19}|-?922337203685477580[78]|-?12[789]|25[56]";
    let short = "-?[1-9]?[0-9]?\\.[0-9]{0,3}|-?[0-9]{1,4}";
    let long = "-?[0-9]{0,3}\\.[0-9]{5,24}|-?[1-9][0-9]{7,17}(\\.[05]0{0,3})?|[0-9]\\.[0-9]{0,16}[eE][-+]?[0-9]{1,3}";
    let year = "(19|20|16|22|00|09)(00|24|23|77|78|61|62)";
    let month = "(0[0-9]|1[0-3]|02)";
    let day = "([0-2][0-9]|2[89]|3[0-2])";
    let small = "(0?[0-9]|1[0-3]|2[89]|3[01])";
    let clock = "([01][0-9]|2[34]):[056][09](:[056][09](\\.[0-9]{0,10})?)?";
    let zone = "(Z|z|UTC|[-+](0[01]|2[34])(:?[036]0)?)";
    let iso = format!("{year}-{month}-{day}");
    let loose_clock = format!("[ T]({clock}|[0-9]:[056][09](:30)?)( [AP]M|{zone})?");
    let mut all = vec![
        (plain(), Bool, "true|false|True".into()),
        (
            Dialect {
                true_words: words("Y|yes|certainly"),
                false_words: words("N|0"),
                ..plain()
            },
            Bool,
            "Y|yes|certainly|N|0".into(),
        ),
        (
            plain(),
            Uuid,
            "[0-9a-f]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-f]{12}".into(),
        ),
        (plain(), String, "[a-c é]{0,12}|NA?".into()),
        (plain(), Date, iso.clone()),
        (
            plain(),
            Time(Resolution::Millis),
            "[0-2][0-9]:[0-6][09]:[0-6][09]".into(),
        ),
        (
            with_format("%d.%m.%Y"),
            Date,
            format!("{small}\\.{small}\\.{year}|{iso}"),
        ),
        (
            with_format("%m/%d/%Y"),
            Date,
            format!("{small}/{small}/{year}"),
        ),
        (
            with_format("%Y/%m/%d"),
            Date,
            format!("{year}/{small}/{small}"),
        ),
        (with_format("%Y-%d-%m"), Date, iso.clone()),
        (
            Dialect {
                thousands: Some(','),
                plus_signs: Some(true),
                ..plain()
            },
            Int64,
            "[-+]?[0-9]{1,3}(,[0-9]{3})?".into(),
        ),
        (comma(), Float64, short.replace("\\.", ",")),
        (comma(), Float64, long.replace("\\.", ",")),
    ];
    let loose = |symbol: &str, decimal: char, thousands: Option<char>| Dialect {
        loose_values: Some(true),
        symbol: words(&format!("c={symbol}")).filter(|_| !symbol.is_empty()),
        decimal: Some(decimal),
        thousands,
        ..plain()
    };
    let amount =
        "([0-9]{1,3}(,[0-9]{2,4}){0,2}|[1-9][0-9]{0,2},[0-9]{3}|[0-9]{1,17})(\\.0?[05]{0,7})?";
    for data_type in [Int32, Int64, Float32, Float64, Decimal(12, 2)] {
        all.extend([
            (
                loose("", '.', None),
                data_type,
                "[-+\u{2212}]?([0-9]{1,9}(\\.[05]{1,2}(D-1)?)?|Inf)".into(),
            ),
            (
                loose("", '.', Some(',')),
                data_type,
                format!("[-+]?{amount}"),
            ),
            (
                loose("$", '.', Some(',')),
                data_type,
                format!("[-+]?\\$?-?{amount}|\\(\\$?{amount}\\)"),
            ),
            (
                loose("€", ',', Some('.')),
                data_type,
                "[-(]?€?[0-9]{0,3}(\\.[0-9]{3})?(,[05]{1,2})? ?€?\\)?".into(),
            ),
            (
                loose("%", '.', None),
                data_type,
                "[-+]?[0-9]{0,9}(\\.[05])?%?".into(),
            ),
            (
                Dialect {
                    missing_by_value: Some(true),
                    missing: words("|-9|0|c=5"),
                    ..loose("", '.', None)
                },
                data_type,
                "-?[059](\\.0{0,18}1?)?".into(),
            ),
        ]);
    }
    all.extend([
        (
            loose("", '.', None),
            Bool,
            "(?i)true|false|[tfyn012]|yes|no".into(),
        ),
        (
            loose("", '.', None),
            Time(Resolution::Millis),
            "[012]?[0-9]:[056]0".into(),
        ),
        (
            loose("", '.', None),
            Date,
            format!("{year}-?{month}-?{day}"),
        ),
        (
            loose("", '.', None),
            LocalDateTime(Resolution::Micros),
            format!("{iso}( {clock})?"),
        ),
    ]);
    for data_type in [Int8, UInt8, Int32, UInt32, Int64, UInt64] {
        all.extend([
            (plain(), data_type, integer.into()),
            (plain(), data_type, "-?[1-9][0-9]?".into()),
        ]);
    }
    for data_type in [
        Float16,
        Float32,
        Float64,
        Float64,
        Decimal(5, 2),
        Decimal(3, 3),
        Decimal(38, 9),
        Decimal(38, 20),
    ] {
        all.extend([
            (plain(), data_type, short.into()),
            (plain(), data_type, long.into()),
        ]);
    }
    for tick in [
        Resolution::Seconds,
        Resolution::Millis,
        Resolution::Micros,
        Resolution::Nanos,
    ] {
        all.extend([
            (plain(), Time(tick), clock.into()),
            (plain(), LocalDateTime(tick), format!("{iso}[ T]{clock}")),
            (
                plain(),
                LocalDateTime(tick),
                "20[0-9]{2}-0[1-9]-[12][0-9] 1[0-9]:30:00\\.[0-9]{3}".into(),
            ),
            (plain(), DateTime(tick), format!("{iso}[ T]{clock}{zone}")),
            (
                zoned(plain()),
                DateTime(tick),
                format!("{iso} {clock}{zone}?"),
            ),
            (
                with_format("%Y-%m-%d"),
                DateTime(tick),
                "20[0-9]{2}-0[1-9]-[12][0-9] 1[0-9]:30:00\\.[0-9]{5,6}\\+00".into(),
            ),
            (
                with_format("%m/%d/%Y"),
                LocalDateTime(tick),
                format!("{small}/{small}/{year}{loose_clock}"),
            ),
            (
                zoned(with_format("%Y-%m-%d")),
                DateTime(tick),
                format!("{year}-{small}-{small}{loose_clock}"),
            ),
        ]);
    }
    all
}

/// Something that happens to a few fields of a column.
#[derive(Clone, Debug)]
enum Damage {
    Replace(Pick, char),
    Insert(Pick, char),
    Remove(Pick),
    Become(&'static str),
    Quote,
}

impl Damage {
    fn any() -> impl Strategy<Value = Self> {
        let character = || select("0019-+.,:/ eETZxé$%()\t".chars().collect::<Vec<_>>());
        prop_oneof![
            (any::<Pick>(), character()).prop_map(|(at, character)| Self::Replace(at, character)),
            (any::<Pick>(), character()).prop_map(|(at, character)| Self::Insert(at, character)),
            any::<Pick>().prop_map(Self::Remove),
            select(
                &[
                    "",
                    "NA",
                    "N",
                    "NAN",
                    "NULL",
                    "-9",
                    "-99",
                    "not known",
                    "not know",
                    "-",
                    ".",
                    "-."
                ][..]
            )
            .prop_map(Self::Become),
            Just(Self::Quote),
        ]
    }

    fn apply(&self, field: &mut String) {
        if field.starts_with('"') {
            return;
        }
        let mut characters: Vec<char> = field.chars().collect();
        let len = characters.len();
        match self {
            Self::Replace(at, character) if len > 0 => characters[at.index(len)] = *character,
            Self::Remove(at) if len > 0 => drop(characters.remove(at.index(len))),
            Self::Insert(at, character) => characters.insert(at.index(len + 1), *character),
            Self::Become(text) => characters = text.chars().collect(),
            Self::Quote => characters = format!("\"{field}\"").chars().collect(),
            _ => {}
        }
        *field = characters.into_iter().collect();
    }
}

#[derive(Clone, Debug)]
struct Case {
    dialect: Dialect,
    data_type: DataType,
    values: Vec<String>,
    damage: Vec<(Pick, Damage)>,
}

fn cases() -> impl Strategy<Value = Case> {
    let tokens = select(&["", "NA", "NA|", "|NULL|NA", "-9|", "|-99", "not known|NA"][..]);
    (select(spellings()), tokens, any::<[bool; 2]>()).prop_flat_map(
        |((dialect, data_type, pattern), tokens, switches)| {
            let dialect = Dialect {
                delimiter: Some(';'),
                missing: dialect.missing.clone().or(words(tokens)),
                quoted_missing: Some(switches[0]),
                trim: Some(switches[1]),
                ..dialect
            };
            let values =
                prop::collection::vec(prop::string::string_regex(&pattern).unwrap(), 1..70);
            let damage = prop::collection::vec((any::<Pick>(), Damage::any()), 0..12);
            (values, damage).prop_map(move |(values, damage)| Case {
                dialect: dialect.clone(),
                data_type,
                values,
                damage,
            })
        },
    )
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn the_vector_stages_agree_with_the_plain_reader(
        case in cases(),
        usage in select(&[Usage::None, Usage::Values, Usage::Text][..]),
        wrapping in select(&["{}", "{}", "{}", "\"{}\"", " {}"][..]),
        line_end in select(&["\n", "\r\n"][..]),
        keeps_only_valid in any::<bool>(),
    ) {
        let columns = [(case.data_type, Role::Inferred, true), (case.data_type, Role::Asked, true), (case.data_type, Role::Declared, false), (case.data_type, Role::Declared, true)];
        let table = Table { line_end, ..Table::new(&case.dialect, &columns, usage) };
        let mut values = case.values.clone();
        // With few faults, a column stays with the masks and the slots.
        if keeps_only_valid {
            values.retain(|value| table.readers[0].check(value.as_bytes()).is_ok());
            values.push(case.values[0].clone());
        }
        let mut fields: Vec<String> = values.iter().cycle().take(columns.len() * 150).cloned().collect();
        for (at, damage) in &case.damage {
            damage.apply(at.get_mut(&mut fields));
        }
        for field in fields.iter_mut().filter(|field| !field.starts_with('"')) {
            *field = wrapping.replace("{}", field);
        }
        let rows: Vec<Vec<String>> = fields.chunks(columns.len()).map(<[String]>::to_vec).collect();
        for level in Level::available() {
            table.compare(level, &rows, ROUNDS);
        }
    }
}

#[test]
fn a_fault_is_found_at_every_position_of_a_block_and_across_strips() {
    let dialect = Dialect {
        missing: words("NA|"),
        ..Dialect::default()
    };
    let columns = [
        (DataType::String, Role::Declared, false),
        (DataType::Int64, Role::Inferred, true),
        (DataType::Float64, Role::Inferred, true),
        (DataType::Int32, Role::Declared, false),
    ];
    let faults = [
        (0, "NA"),
        (0, ""),
        (1, "1.5"),
        (1, "07"),
        (1, "-"),
        (1, "1-"),
        (1, "--1"),
        (1, "NAN"),
        (1, "1NA"),
        (1, "\"NA\""),
        (1, "\"1,2\""),
        (1, "\"1\"\"\""),
        (2, "1.2.3"),
        (2, "."),
        (2, "-.x"),
        (
            2,
            "0.123456789012345678901234567890123456789012345678901234567890123456789x",
        ),
        (3, "2147483648"),
        (3, "NA"),
        (3, ""),
    ];
    let sound_row = |row: usize| {
        [
            "ab",
            ["12", "NA", "\"3\""][row % 3],
            ["-1.5", "", ".5"][row % 3],
            "7",
        ]
        .map(String::from)
        .to_vec()
    };
    for (level, line_end) in Level::available()
        .into_iter()
        .flat_map(|level| [(level, "\n"), (level, "\r\n")])
    {
        let table = Table {
            line_end,
            ..Table::new(&dialect, &columns, Usage::None)
        };
        let mut rows: Vec<Vec<String>> = (0..400).map(sound_row).collect();
        let clean = table.compare(level, &rows, 1);
        assert_eq!(
            (clean.faults, clean.proven_by_masks),
            (0, vec![level.deposits_quickly(); 4])
        );
        // The first strip of the masks ends at byte 4032, and that of the structure at byte 4096.
        let mut bytes = 0;
        let before_edge = rows.iter().take_while(|row| {
            bytes += row.join(",").len() + line_end.len();
            bytes < 3980
        });
        let near_edge = before_edge.count();
        for shift in 0..130 {
            rows[0][0] = "x".repeat(1 + shift);
            for (index, &(place, fault)) in faults.iter().enumerate() {
                let row = if shift % 32 == 0 {
                    [0, rows.len() - 1][index % 2]
                } else {
                    near_edge
                };
                let sound = std::mem::replace(&mut rows[row][place], fault.into());
                assert_eq!(table.compare(level, &rows, 1).faults, 1, "{fault}");
                rows[row][place] = sound;
            }
        }
    }
}

#[test]
fn every_short_ending_of_a_number_is_judged_as_the_plain_reader_does() {
    let alphabet = b"029-+.ex";
    let endings = (0..=4).flat_map(|len| {
        (0..8usize.pow(len)).map(move |n| (0..len).map(move |at| n >> (3 * at) & 7))
    });
    let endings: Vec<String> = endings
        .map(|ending| ending.map(|at| char::from(alphabet[at])).collect())
        .collect();
    let starts = [
        "",
        "-",
        "1.5",
        "9.9e",
        "99999999e",
        "123456789012",
        "9999999999999999",
        "0.123456789012345678",
    ];
    let types = [
        DataType::Int8,
        DataType::UInt16,
        DataType::Int64,
        DataType::Decimal(5, 2),
        DataType::Float16,
        DataType::Float64,
    ];
    for (start, data_type) in starts
        .into_iter()
        .flat_map(|start| types.map(|data_type| (start, data_type)))
    {
        let columns = [
            (data_type, Role::Declared, false),
            (data_type, Role::Inferred, true),
        ];
        let table = Table::new(&Dialect::default(), &columns, Usage::Values);
        // The valid half of the rows makes the slots widen.
        let valid = endings.iter().filter(|ending| {
            table.readers[1]
                .check(format!("{start}{ending}").as_bytes())
                .is_ok()
        });
        let texts = endings.iter().chain(valid.cycle().take(endings.len()));
        let rows: Vec<Vec<String>> = texts
            .map(|ending| vec![format!("{start}{ending}"); 2])
            .collect();
        table.compare(Level::best(), &rows, 4);
    }
}

#[test]
fn no_stage_passes_a_number_that_a_float_would_round() {
    let columns = [(DataType::Float64, Role::Inferred, true); 6];
    let mut table = Table::new(&Dialect::default(), &columns, Usage::Values);
    table.readers[0].refuse_lossy_values();
    // Each is a float printed in full, and then the same with another last digit.
    let mut long = Vec::new();
    for n in 1..400 {
        let float = f64::from(n - 200) / 7.0 * 10f64.powi(n % 18 - 5);
        for mut text in [format!("{float}"), format!("{float:.*}", n as usize % 22)] {
            long.push(text.clone());
            text.pop();
            long.push(format!("{text}{}", n % 10));
        }
    }
    let row = |text: &str| [text, "1", "2", "3", "4", "5"].map(String::from).to_vec();
    for level in Level::available() {
        let rows: Vec<_> = long.iter().map(|text| row(text)).collect();
        assert!(table.compare(level, &rows, ROUNDS).faults > 100);
        // Among short numbers, the masks see it first.
        for text in [
            "9876543.2109876543",
            "987654321.0987654",
            "0.10000000000000002",
        ] {
            let mut rows = vec![row("0.5"); 200];
            rows[150] = row(text);
            table.compare(level, &rows, 2);
        }
    }
}

#[test]
fn a_float_with_an_exponent_is_the_nearest_one() {
    // Ties, the limits of both widths, and exponents that are none.
    let edges = "9.007199254740993e15|9.007199254740995E+15|1e23|8.5e-1|1.6777217e7|3.4028235e38|3.4028236e38|\
        1e-38|1e-46|2.2250738585072014e-308|1e-400|1.8e308|-0e0|0e999|1e0001|5.e3|.5e3|e5|-e5|1e|1e+|1ee5|1e+-5|01e5|\
        1234567890123456789e0|12345678901234567|1.5";
    let mut texts = Vec::from_iter(edges.split('|').map(String::from));
    for n in 1..1500_u64 {
        let float = f64::from_bits(n.wrapping_mul(0x9e37_79b9_7f4a_7c15));
        let near_one = (n as f64 - 700.0) / 7.0 * 10f64.powi(n as i32 % 70 - 35);
        for float in [float, near_one] {
            let text = format!("{float:.*e}", n as usize % 22);
            texts.extend([text.replacen('3', "4", 1), text, format!("{float:E}")]);
        }
    }
    let rows = Vec::from_iter(texts.into_iter().map(|text| vec![text; 4]));
    let columns = [
        (DataType::Float64, Role::Inferred, true),
        (DataType::Float64, Role::Inferred, true),
        (DataType::Float64, Role::Declared, true),
        (DataType::Float32, Role::Declared, true),
    ];
    let mut table = Table::new(&Dialect::default(), &columns, Usage::Values);
    table.readers[0].refuse_lossy_values();
    for level in Level::available() {
        for rows in rows.chunks(1000) {
            table.compare(level, rows, 2);
        }
    }
}

#[test]
fn common_exponents_stay_on_the_vector_path() {
    let columns = [(DataType::Float64, Role::Inferred, true)];
    let table = Table::new(&Dialect::default(), &columns, Usage::Values);
    let texts = ["-1.257302210933932936e-09", "6.4E+11", "\"2e-120\"", "0.25"];
    let rows = Vec::from_iter((0..192).map(|row| vec![texts[row % 4].to_string()]));
    for level in Level::available()
        .into_iter()
        .filter(|&level| dispatch!(level, |simd| simd.has_fma()))
    {
        assert_eq!(table.compare(level, &rows, ROUNDS).scalar_fields, 0);
    }
}

#[test]
fn common_spellings_stay_on_the_vector_path() {
    use DataType::*;
    let nanos = Resolution::Nanos;
    let plain = Dialect::default;
    let trimmed = Dialect {
        trim: Some(true),
        ..plain()
    };
    for (dialect, data_type, texts) in [
        (
            plain(),
            Int64,
            "7|-12|\"345\"|1234567890123|-9223372036854775808|NA|",
        ),
        (trimmed, Int64, " 7| -12| NA"),
        (plain(), Float64, ".097|-89.23450472|12|\"1.5\"|NA"),
        (plain(), Float32, "0.1|-2.75"),
        (plain(), Decimal(12, 2), "19.99|-3|.5"),
        (
            Dialect {
                decimal: Some(','),
                ..plain()
            },
            Float64,
            "\"1,5\"|2",
        ),
        (plain(), Bool, "true|false|\"true\"|NA"),
        (plain(), String, "oslo|\"rio, de janeiro\"|NA|ü"),
        (plain(), Date, "2024-02-29|\"1999-12-31\"|NA"),
        (with_format("%d.%m.%Y"), Date, "31.12.2024|01.02.1999"),
        (
            with_format("%m/%d/%Y"),
            LocalDateTime(nanos),
            "1/2/2024 3:04 PM|12/31/2024 23:59:59",
        ),
        (plain(), Time(nanos), "12:30:59|00:00:00.25"),
        (
            plain(),
            DateTime(Resolution::Micros),
            "2024-03-01T12:00:00Z|2024-03-01T12:00:00.5-03:30",
        ),
        (
            with_format("%Y-%m-%d"),
            DateTime(nanos),
            "2024-03-01 12:00:00.123456+00|2024-03-01 12:00:00.1+00",
        ),
    ] {
        let table = Table::new(
            &Dialect {
                missing: words("NA|"),
                ..dialect
            },
            &[(data_type, Role::Inferred, true)],
            Usage::Values,
        );
        let rows: Vec<Vec<std::string::String>> = texts
            .split('|')
            .cycle()
            .take(200)
            .map(|text| vec![text.into()])
            .collect();
        for level in Level::available() {
            let round = table.compare(level, &rows, ROUNDS);
            assert_eq!(
                (round.faults, round.scalar_fields),
                (0, 0),
                "{texts}, {level:?}"
            );
        }
    }
}
