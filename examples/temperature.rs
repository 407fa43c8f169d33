//! Applies a threshold in °C to a column in °F, and keeps IDs above 2^53 exact: `cargo run
//! --example temperature`.

use tamis::{Scan, Schema};

fn main() -> tamis::Result<()> {
    let readings = Scan::csv(
        "examples/readings.csv",
        Schema::from_path("examples/readings.schema")?,
    );
    // 69.8 °F is exactly 21 °C, and 69.79 °F is just below.
    let warm = readings
        .filter("temperature >= 21@degC".parse()?)
        .select(["id", "temperature"])
        .collect()?;
    for row in 0..warm.rows() {
        println!(
            "{} is at {} °F",
            warm.get::<i64>(row, "id")?,
            warm.get::<f64>(row, "temperature")?
        );
    }
    Ok(())
}
