//! Compares the bounding box in a column chunk's geospatial statistics with that of a condition.
//!
//! **A box whose `xmin` is above its `xmax` wraps around the antimeridian.** From 170 to -170, it
//! covers all from 170 up and all from -170 down.

use crate::formats::parquet::row_group::RowGroup;

/// Whether a column may have a geometry in the box `[xmin, ymin, xmax, ymax]`. This is false only
/// if its column chunk records a bounding box, and the two boxes are apart.
pub fn may_intersect(group: &RowGroup<'_>, column: usize, corners: [f64; 4]) -> bool {
    let Some(chunk) = group.flat_chunk(column) else {
        return true;
    };
    let statistics = chunk.metadata.geo_statistics();
    let Some(stored) = statistics.and_then(|statistics| statistics.bounding_box()) else {
        return true;
    };
    let [xmin, ymin, xmax, ymax] = corners;

    let stored_x = Interval::new(stored.get_xmin(), stored.get_xmax()).split_at_antimeridian();
    let wanted_x = Interval::new(xmin, xmax).split_at_antimeridian();
    let is_apart_in_x = stored_x
        .iter()
        .all(|stored| wanted_x.iter().all(|wanted| stored.is_apart_from(*wanted)));

    let stored_y = Interval::new(stored.get_ymin(), stored.get_ymax());
    let is_apart_in_y = stored_y.is_apart_from(Interval::new(ymin, ymax));
    !(is_apart_in_x || is_apart_in_y)
}

/// The coordinates from `min` to `max`, with both ends included.
#[derive(Clone, Copy)]
struct Interval {
    min: f64,
    max: f64,
}

impl Interval {
    fn new(min: f64, max: f64) -> Self {
        Self { min, max }
    }

    /// The two sides of an interval that wraps. Any other interval is given twice.
    fn split_at_antimeridian(self) -> [Self; 2] {
        if self.min > self.max {
            [
                Self::new(self.min, f64::INFINITY),
                Self::new(f64::NEG_INFINITY, self.max),
            ]
        } else {
            [self; 2]
        }
    }

    /// Each comparison with a NaN is false, so a bound that is NaN rules nothing out.
    fn is_apart_from(self, other: Self) -> bool {
        self.max < other.min || other.max < self.min
    }
}
