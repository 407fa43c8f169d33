//! The rules of a frame.

use tamis::{Frame, Population, Preprocessing::*, Role, Scan, Table, col};

use crate::oracle::stream;

fn table(rows: &str) -> Table {
    Scan::csv(
        stream(format!("id,x,y,site\n{rows}")),
        "id: Int64 \n x: Float64@m? \n y: Int64 \n site: String?"
            .parse()
            .unwrap(),
    )
    .collect()
    .unwrap()
}

fn frame() -> Frame {
    let frame = Frame::new(table(
        "9007199254740993,1,10,a\n9007199254740992,,20,\n3,3,30,a\n4,5,40,b\n5,100,50,t\n",
    ))
    .unwrap();
    frame
        .with_role("id", Role::Identifier)
        .unwrap()
        .with_role("y", Role::Target)
        .unwrap()
}

fn ids(ids: impl Iterator<Item = tamis::Result<u64>>) -> Vec<u64> {
    ids.map(Result::unwrap).collect()
}

fn split() -> (Frame, Frame) {
    frame()
        .hold_out(col("site").eq("t"), Population::Test)
        .unwrap()
}

#[test]
fn holding_out_loses_no_observation_whatever_is_unknown() {
    for text in [
        "site = 't'",
        "not (site = 'a' or x > 2@m)",
        "site is missing and y > 0",
        "x < x",
        "not x is present",
    ] {
        let (rest, held) = frame()
            .hold_out(text.parse().unwrap(), Population::Validation)
            .unwrap();
        assert_eq!(
            ids(held.ids()),
            ids(frame().filter(text.parse().unwrap()).unwrap().ids())
        );
        assert_eq!(
            ids(rest.ids()),
            (0..5)
                .filter(|id| !ids(held.ids()).contains(id))
                .collect::<Vec<_>>(),
            "{text}"
        );
    }
}

#[test]
fn a_filter_keeps_ids_roles_population_experiment_and_steps() {
    let (train, _) = split();
    let step = train.fit(FillWithMean, "x").unwrap();
    let view = train
        .apply(&step)
        .unwrap()
        .filter(col("y").ge(20) & col("id").ne(4))
        .unwrap();
    assert_eq!(ids(view.ids()), vec![1, 2]);
    assert_eq!(view.role("y").unwrap(), Role::Target);
    assert_eq!(view.population(), Population::Train);
    assert_eq!(view.experiment(), train.experiment());
    assert_eq!(view.steps(), vec![step.clone()]);
    assert_eq!(step.mean(), 3.0);
    assert_eq!(ids(step.fitted_on()), vec![0, 1, 2, 3]);
    assert_eq!(
        ids(frame()
            .filter(col("id").eq(9007199254740993i64))
            .unwrap()
            .ids()),
        [0]
    );
    assert_eq!(ids(view.unique(["x"]).unwrap().source_rows()), [1]);
}

#[test]
fn a_filter_sees_current_names_values_and_units() {
    let (train, test) = split();
    let step = train.fit(Standardize, "x").unwrap();
    let scaled = train
        .rename("x", "length")
        .unwrap()
        .select(["y", "length"])
        .unwrap()
        .apply(&step)
        .unwrap();
    assert_eq!(
        ids(scaled
            .filter("length >= 1@1".parse().unwrap())
            .unwrap()
            .ids()),
        [3]
    );
    for stale in ["x > 0@m", "length > 0@m", "site = 'a'"] {
        assert!(scaled.filter(stale.parse().unwrap()).is_err(), "{stale}");
    }
    assert_eq!(
        test.apply(&step)
            .unwrap()
            .to_matrix(Role::Feature, 99)
            .unwrap(),
        tamis::ndarray::array![[48.5]]
    );
}

#[test]
fn an_empty_view_can_be_inspected_but_not_fitted_or_packed() {
    let empty = frame().filter(col("y").lt(0)).unwrap();
    assert_eq!(empty.rows(), 0);
    assert_eq!(empty.schema(), frame().schema());
    assert_eq!(empty.role("id").unwrap(), Role::Identifier);
    assert_eq!(
        [
            empty.fit(FillWithMean, "x").unwrap_err().code(),
            empty.to_matrix(Role::Target, 99).unwrap_err().code()
        ],
        ["no-value"; 2]
    );
}

#[test]
fn nothing_leaks_from_test_rows_or_another_experiment() {
    let (train, test) = split();
    let step = train.fit(Standardize, "x").unwrap();
    assert!(
        test.fit(Standardize, "x").is_err()
            && test
                .filter(col("y").gt(0))
                .unwrap()
                .fit(FillWithMean, "x")
                .is_err()
    );
    assert!(
        test.hold_out(col("y").gt(0), Population::Validation)
            .is_err()
    );
    assert!(
        split()
            .1
            .apply(&step)
            .unwrap_err()
            .to_string()
            .contains("another experiment")
    );
    let scaled = train.apply(&step).unwrap();
    assert!(
        scaled.apply(&step).is_err() && scaled.hold_out(col("y").gt(10), Population::Test).is_err()
    );
    let later = train
        .attach(&table("6,7,60,c\n"), Population::Test)
        .unwrap();
    assert_eq!(ids(later.ids()), vec![5]);
    assert_eq!(later.role("y").unwrap(), Role::Target);
    assert_eq!(
        later
            .apply(&step)
            .unwrap()
            .table()
            .get::<f64>(0, "x")
            .unwrap(),
        2.0
    );
}
