//! Prepares features without letting the test rows into what is fitted: `cargo run --example
//! frame`.

use tamis::{Frame, Population, Preprocessing, Role, Scan, col};

fn main() -> tamis::Result<()> {
    let visits = Scan::open("examples/visits.csv")
        .filter(col("measurement").is_present())
        .collect()?;
    let all = Frame::new(visits)?
        .with_role("id", Role::Identifier)?
        .with_role("measurement", Role::Target)?;
    let (mut train, mut test) = all.hold_out(col("site").eq("south"), Population::Test)?;
    for kind in [Preprocessing::FillWithMean, Preprocessing::Standardize] {
        let step = train.fit(kind, "age")?;
        println!(
            "{kind:?} was fitted on {:?}",
            step.fitted_on().collect::<tamis::Result<Vec<_>>>()?
        );
        (train, test) = (train.apply(&step)?, test.apply(&step)?);
    }
    println!(
        "train:\n{}\ntest:\n{}",
        train.to_matrix(Role::Feature, 1 << 20)?,
        test.to_matrix(Role::Feature, 1 << 20)?
    );
    Ok(())
}
