//! Rows are read into the caller's own types.

use std::{collections::BTreeMap, fmt::Debug, ops::ControlFlow};

use serde::{Deserialize, de::DeserializeOwned};
use tamis::{Error, Input, Scan, Table};

fn table(schema: &str, csv: &'static str) -> Table {
    let scan = Scan::csv(Input::reader(csv.as_bytes()), schema.parse().unwrap());
    scan.collect().unwrap()
}

/// One field of CSV, in a column of `data_type`, as a `T`.
fn cell<T: DeserializeOwned>(data_type: &str, field: &str) -> Result<T, Error> {
    let csv = std::io::Cursor::new(format!("x,end\n{field},0\n"));
    let schema = format!("x: {data_type}\nend: Int8").parse().unwrap();
    let scan = Scan::csv(Input::reader(csv), schema).select(["x"]);
    let (value,) = scan.collect().unwrap().deserialize().next().unwrap()?;
    Ok(value)
}

fn refusal<T: DeserializeOwned + Debug>(data_type: &str, field: &str) -> String {
    cell::<T>(data_type, field).unwrap_err().to_string()
}

#[derive(Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Site {
    North,
    South,
}

#[derive(Debug, PartialEq, Deserialize)]
struct Id(String);

#[test]
fn a_struct_takes_its_columns_by_name_and_passes_over_the_others() {
    #[derive(Debug, PartialEq, Deserialize)]
    struct Visit {
        site: Site,
        #[serde(rename = "id")]
        key: Id,
        age: Option<u8>,
        absent: Option<bool>,
    }
    let table = table(
        "id: String \n extra: Float64? \n age: Int64? \n site: String",
        "id,extra,age,site\n007,,34,north\n008,1.5,,south\n",
    );
    let visits: Vec<Visit> = table.deserialize().map(Result::unwrap).collect();
    let visit = |site, id: &str, age| Visit {
        site,
        key: Id(id.into()),
        age,
        absent: None,
    };
    let expected = [
        visit(Site::North, "007", Some(34)),
        visit(Site::South, "008", None),
    ];
    assert_eq!(visits, expected);
}

#[test]
fn a_row_is_also_a_tuple_a_list_or_a_map() {
    let table = table("a: Int8 \n b: Int64?", "a,b\n1,\n");
    assert_eq!(
        table
            .deserialize::<(u8, Option<u8>)>()
            .next()
            .unwrap()
            .unwrap(),
        (1, None)
    );
    assert_eq!(
        table
            .deserialize::<Vec<Option<u8>>>()
            .next()
            .unwrap()
            .unwrap(),
        [Some(1), None]
    );
    let map: BTreeMap<String, Option<i64>> = table.deserialize().next().unwrap().unwrap();
    assert_eq!(map, [("a".into(), Some(1)), ("b".into(), None)].into());
    let json: serde_json::Value = table.deserialize().next().unwrap().unwrap();
    assert_eq!(json.to_string(), r#"{"a":1,"b":null}"#);
    assert!(table.deserialize::<(u8,)>().next().unwrap().is_err());
}

#[test]
fn each_type_is_read_without_a_change_of_value() {
    assert_eq!(
        cell::<u64>("UInt64", "18446744073709551615").unwrap(),
        u64::MAX
    );
    assert_eq!(cell::<i8>("Int64", "-128").unwrap(), i8::MIN);
    assert_eq!(
        cell::<i128>("Decimal(38,0)", &format!("-1{:030}", 0)).unwrap(),
        -(10i128.pow(30))
    );
    assert_eq!(
        cell::<f64>("Int64", "9007199254740992").unwrap(),
        2f64.powi(53)
    );
    assert_eq!(cell::<f64>("Decimal(5,2)", "0.10").unwrap(), 0.1);
    assert_eq!(cell::<f32>("Float32", "0.1").unwrap(), 0.1);
    assert_eq!(cell::<String>("Decimal(5,2)", "0.10").unwrap(), "0.10");
    assert_eq!(cell::<String>("Date", "2024-02-29").unwrap(), "2024-02-29");
    assert_eq!(cell::<Vec<u8>>("Binary", "00ff").unwrap(), [0, 255]);
    assert_eq!(cell::<char>("String", "é").unwrap(), 'é');
    assert!(cell::<bool>("Bool", "true").unwrap());
    let address: std::net::Ipv4Addr = cell("String", "192.0.2.1").unwrap();
    assert_eq!(address.octets(), [192, 0, 2, 1]);
}

#[test]
fn a_value_that_does_not_fit_is_an_error_that_names_its_place() {
    for (message, words) in [
        (refusal::<u8>("Int64", "256"), "256"),
        (refusal::<u64>("Int64", "-1"), "-1"),
        (
            refusal::<f64>("Int64", "9007199254740993"),
            "does not fit f64",
        ),
        (refusal::<f32>("Int64", "16777217"), "does not fit f32"),
        (refusal::<f32>("Float64", "1e300"), "does not fit f32"),
        (refusal::<i64>("Float64", "1.5"), "1.5"),
        (refusal::<i64>("Decimal(5,2)", "1.50"), "1.50"),
        (refusal::<i32>("Date", "1970-01-02"), "1970-01-02"),
        (refusal::<Site>("String", "west"), "unknown variant `west`"),
        (refusal::<i64>("Int64?", ""), "missing"),
        (refusal::<f64>("Float64?", ""), "missing"),
        (refusal::<String>("Int64?", ""), "missing"),
    ] {
        assert!(
            message.starts_with("x in row 0: ") && message.contains(words),
            "{message}"
        );
    }
    assert_eq!(cell::<bool>("Bool?", "").unwrap_err().code(), "no-value");
}

#[test]
fn the_rows_of_a_slice_of_a_spilled_table_are_read_in_order() {
    let numbers: String = (0..100_000).map(|n| format!("{n}\n")).collect();
    let input = Input::reader(std::io::Cursor::new(format!("n\n{numbers}")));
    let scan = Scan::csv(input, "n: Int64".parse().unwrap());
    let table = scan.memory_bytes(1 << 20).collect().unwrap();
    assert!(table.receipt().spilled_bytes() > 0);
    let rows = table.slice(5..99_000).unwrap().deserialize::<(u32,)>();
    assert!(rows.map(|row| row.unwrap().0).eq(5..99_000));
}

#[test]
fn a_row_of_a_batch_borrows_its_text() {
    let mut sites = Vec::new();
    let scan = Scan::open("examples/visits.csv").select(["site", "age"]);
    let receipt = scan.for_each_batch(|batch| {
        for row in batch.deserialize::<(&str, Option<u8>)>() {
            if let (site, Some(40..)) = row? {
                sites.push(site.to_uppercase());
            }
        }
        Ok::<_, Error>(ControlFlow::Continue(()))
    });
    assert_eq!(receipt.unwrap().rows(), 7);
    assert_eq!(sites, ["EAST, UPPER", "NORTH"]);
}

#[cfg(feature = "arrow")]
#[test]
fn a_nested_value_is_read_as_a_list_or_a_struct() {
    use std::sync::Arc;

    use tamis::arrow_array::{types::Int32Type, *};

    #[derive(Debug, PartialEq, Deserialize)]
    struct Whole {
        list: Vec<Option<u8>>,
    }
    let list = ListArray::from_iter_primitive::<Int32Type, _, _>([Some(vec![Some(1), None])]);
    let whole = StructArray::try_from(vec![("list", Arc::new(list) as ArrayRef)]).unwrap();
    let batch = RecordBatch::try_from_iter([("whole", Arc::new(whole) as ArrayRef)]).unwrap();
    let reader = RecordBatchIterator::new([Ok(batch.clone())], batch.schema());
    let table = Scan::from_arrow(reader).unwrap().collect().unwrap();
    let (whole,): (Whole,) = table.deserialize().next().unwrap().unwrap();
    assert_eq!(whole.list, [Some(1), None]);
}
