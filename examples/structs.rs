//! Reads the rows that match into a struct of the program's own: `cargo run --example structs`.

use serde::Deserialize;
use tamis::{Scan, col};

#[derive(Deserialize)]
struct Visit {
    id: String,
    age: u8,
    /// A value may be missing only where the struct has an `Option`.
    measurement: Option<f64>,
}

fn main() -> tamis::Result<()> {
    let adults = Scan::open("examples/visits.csv").filter(col("age").ge(18));
    for visit in adults.collect()?.deserialize::<Visit>() {
        let Visit {
            id,
            age,
            measurement,
        } = visit?;
        match measurement {
            Some(measurement) => println!("{id}, aged {age}: {measurement}"),
            None => println!("{id}, aged {age}: not measured"),
        }
    }
    Ok(())
}
