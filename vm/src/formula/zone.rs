//! A time zone as a table of offsets, and how an instant is rounded on its wall clock.
//!
//! Rounding never passes the instant: **`floor(t) <= t <= ceil(t)`, whatever the clocks do.**
//!
//! - A step of less than a day starts each time that the clock shows a multiple of it. An hour that
//!   is repeated therefore counts twice.
//! - A longer step starts the first time, so a day stays whole even if its midnight is repeated.
//! - If the clocks skip a multiple, its step starts when they jump.

use jiff::{Timestamp, tz::TimeZone};
use num_traits::ToPrimitive;
use tamis_core::calendar::{DAYS_PER_ERA, DAYS_PER_WEEK, EPOCH_WEEKDAY, SECONDS_PER_DAY};

use super::real::{Real, Rounding};
use crate::kernel::Fraction;

/// After 400 years the dates fall on the same weekdays again, and so do the changes of the clocks.
const ERA_SECONDS: i128 = (DAYS_PER_ERA * SECONDS_PER_DAY) as i128;

/// From this second, in the year 2170, every zone follows a yearly rule or has a fixed offset. The
/// table covers one era from here, and that era stands for all later ones.
const REPEATS_FROM: i128 = ERA_SECONDS / 2;

/// No two offsets of one zone differ by this much, and no offset is as large.
pub const MAX_SHIFT_SECONDS: i64 = 2 * SECONDS_PER_DAY;

/// Times and steps of up to this many bits, and ticks of up to that many in a second, leave room
/// for all the arithmetic of rounding.
const MAX_TICKS_BITS: u32 = 122;
const MAX_TICK_RATE_BITS: u32 = 82;

/// The offsets of a zone at all times.
#[derive(Debug)]
pub struct Zone {
    /// The seconds after 1970 at which the clocks change, in ascending order.
    changes: Vec<i64>,
    /// The offset in seconds before the first change, and then after each.
    offsets: Vec<i32>,
}

/// A stretch of time in which the clocks do not change.
struct Period {
    /// Its first instant, unless it has always lasted.
    start: Option<i128>,
    /// The first instant after it, unless it lasts for ever.
    end: Option<i128>,
    offset: i128,
}

impl Zone {
    /// The zone with an IANA name. The system's database is the more recent, so the one that is
    /// built in serves only for a name that the system lacks.
    pub fn named(name: &str) -> Option<Self> {
        let built_in = |_| jiff::tz::TimeZoneDatabase::bundled().get(name);
        let zone = TimeZone::get(name).or_else(built_in).ok()?;
        if zone.is_unknown() {
            return None;
        }
        let mut changes = Vec::new();
        let mut offsets = vec![zone.to_offset(Timestamp::MIN).seconds()];
        for change in zone.following(Timestamp::MIN) {
            let second = change.timestamp().as_second();
            changes.push(second);
            offsets.push(change.offset().seconds());
            if i128::from(second) > REPEATS_FROM + ERA_SECONDS {
                break;
            }
        }
        Some(Self { changes, offsets })
    }

    /// Its offset in seconds, if that never changes.
    pub fn fixed_offset(&self) -> Option<i64> {
        self.changes.is_empty().then(|| self.offsets[0].into())
    }

    /// The seconds by which it is ahead of UTC, a number of seconds after 1970.
    #[inline]
    pub fn offset(&self, second: i128) -> i64 {
        self.period(second).offset as i64
    }

    /// The least and the greatest offset from one second to another.
    pub fn offsets_between(&self, first: i128, last: i128) -> [i64; 2] {
        // Each later era only repeats the offsets of the one before.
        let last = last.min(first.max(REPEATS_FROM).saturating_add(ERA_SECONDS));
        let mut period = self.period(first);
        let mut ends = [period.offset; 2];
        while let Some(end) = period.end.filter(|&end| end <= last) {
            period = self.period(end);
            ends = [ends[0].min(period.offset), ends[1].max(period.offset)];
        }
        ends.map(|offset| offset as i64)
    }

    /// The period that holds a second.
    #[inline]
    fn period(&self, second: i128) -> Period {
        let mut skipped = 0;
        if second >= REPEATS_FROM + ERA_SECONDS {
            skipped = (second - REPEATS_FROM) / ERA_SECONDS * ERA_SECONDS;
        }
        let in_table = i64::try_from(second - skipped).unwrap_or(i64::MIN);
        let position = self.changes.partition_point(|&change| change <= in_table);
        let change_at = |position| {
            let change: &i64 = self.changes.get(position)?;
            skipped.checked_add((*change).into())
        };
        Period {
            start: position.checked_sub(1).and_then(change_at),
            end: change_at(position),
            offset: self.offsets[position].into(),
        }
    }

    /// An instant, rounded to a multiple of a step. Both are in seconds. There is no result for a
    /// step of zero, or for numbers that are far beyond those of any calendar or clock.
    pub fn round(&self, instant: &Real, step: &Real, rounding: Rounding) -> Option<Real> {
        if !instant.is_finite() || !step.is_finite() {
            return None;
        }
        // Every multiple falls on an even tick, so an odd tick stands for any time between two.
        let step = step.big();
        let tick_rate = step.denom().to_i128()?.checked_mul(2)?;
        let pairs = instant.times(&Real::whole(tick_rate / 2));
        let below = pairs.rounded(Rounding::Floor).to_integer()?;
        let above = pairs.rounded(Rounding::Ceil).to_integer()?;
        let step = step.numer().to_i128()?.checked_mul(2)?;
        let numerator = self.round_ticks(below.checked_add(above)?, step, tick_rate, rounding)?;
        Some(Real::Small(Fraction {
            numerator,
            denominator: tick_rate,
        }))
    }

    /// [`round`](Self::round) in ticks, of which a second has `tick_rate`.
    #[inline]
    pub fn round_ticks(
        &self,
        instant: i128,
        step: i128,
        tick_rate: i128,
        rounding: Rounding,
    ) -> Option<i128> {
        let is_too_wide = (instant.unsigned_abs() | step.unsigned_abs()) >> MAX_TICKS_BITS != 0
            || tick_rate >> MAX_TICK_RATE_BITS != 0;
        if step == 0 || is_too_wide {
            return None;
        }
        let clock = Clock {
            zone: self,
            tick_rate,
            step: step.abs(),
        };
        let floor = clock.floor(instant);
        if rounding == Rounding::Floor || floor == instant {
            return Some(floor);
        }
        Some(clock.next_start(instant))
    }
}

/// The wall clock of a zone, divided into steps. All its times are in ticks since 1970.
struct Clock<'a> {
    zone: &'a Zone,
    tick_rate: i128,
    step: i128,
}

impl Clock<'_> {
    fn ticks(&self, seconds: i64) -> i128 {
        i128::from(seconds) * self.tick_rate
    }

    fn counts_days(&self) -> bool {
        self.step >= self.ticks(SECONDS_PER_DAY)
    }

    #[inline]
    fn period(&self, instant: i128) -> Period {
        let period = self.zone.period(instant.div_euclid(self.tick_rate));
        Period {
            start: period.start.map(|start| start * self.tick_rate),
            end: period.end.map(|end| end * self.tick_rate),
            offset: period.offset * self.tick_rate,
        }
    }

    /// The last multiple of the step up to a time on the clock. Weeks start on Monday.
    #[inline]
    fn multiple_below(&self, reading: i128) -> i128 {
        let week = self.ticks(DAYS_PER_WEEK * SECONDS_PER_DAY);
        let mut since_origin = reading;
        if self.step >= week && self.step % week == 0 {
            since_origin += self.ticks(EPOCH_WEEKDAY * SECONDS_PER_DAY);
        }
        reading - since_origin.rem_euclid(self.step)
    }

    /// The instant at which the step that holds an instant starts.
    fn floor(&self, mut instant: i128) -> i128 {
        let mut period = self.period(instant);
        loop {
            let multiple = self.multiple_below(instant + period.offset);
            if self.counts_days() {
                return self.first_to_reach(multiple, multiple - self.ticks(MAX_SHIFT_SECONDS));
            }
            let shown_at = multiple - period.offset;
            let Some(change) = period.start.filter(|&start| start > shown_at) else {
                return shown_at;
            };
            instant = change - 1;
            period = self.period(instant);
            let was_skipped = multiple >= change + period.offset;
            if was_skipped {
                return change;
            }
        }
    }

    /// The first instant after this one at which a step starts.
    fn next_start(&self, instant: i128) -> i128 {
        let mut period = self.period(instant);
        let mut multiple = self.multiple_below(instant + period.offset) + self.step;
        if self.counts_days() {
            let earliest = instant.max(multiple - self.ticks(MAX_SHIFT_SECONDS));
            return self.first_to_reach(multiple, earliest);
        }
        loop {
            let shown_at = multiple - period.offset;
            let Some(change) = period.end.filter(|&end| end <= shown_at) else {
                return shown_at;
            };
            period = self.period(change);
            let was_skipped = multiple < change + period.offset;
            if was_skipped {
                return change;
            }
            multiple = self.multiple_below(change + period.offset - 1) + self.step;
        }
    }

    /// The first instant from `earliest` on at which the clock shows a time, or a later one.
    fn first_to_reach(&self, reading: i128, mut earliest: i128) -> i128 {
        loop {
            let period = self.period(earliest);
            let reached_at = earliest.max(reading - period.offset);
            match period.end {
                Some(end) if end <= reached_at => earliest = end,
                _ => return reached_at,
            }
        }
    }
}
