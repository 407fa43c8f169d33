//! Summarises a typed CSV file in which some values are missing: `cargo run --example summary`.

use tamis::{Scan, Schema, col};

fn main() -> tamis::Result<()> {
    let schema = Schema::from_path("examples/visits.schema")?;
    // The visit without an age is unknown, and so is not kept. The adult without a measurement is,
    // and counts as missing.
    let adults = Scan::csv("examples/visits.csv", schema)
        .filter(col("age").ge(18))
        .select(["measurement", "age"]);
    print!("{}", adults.summarize()?);
    Ok(())
}
