//! Tallies, groups and streaks: `cargo run --example groups`.

use tamis::Scan;

fn main() -> tamis::Result<()> {
    let readings = Scan::open("examples/readings.csv");
    println!("{}", readings.tally(["site"])?);
    for group in readings.group_by(["site"])?.iter() {
        let group = group?;
        println!(
            "{}: {} °F on average",
            group.key()[0],
            group.items().scan().summarize()?.mean("temperature")?
        );
    }
    print!(
        "\n{}",
        readings
            .select(["temperature"])
            .runs_by(["ok"])?
            .summaries()?
            .collect()?
    );
    Ok(())
}
