//! Arithmetic on times, and the functions of the calendar.
//!
//! A date is a number of days since 1970. Any other time is a number of seconds: since 1970, or
//! since midnight. **An instant has no date until it is read on the wall clock of a zone.**

use std::sync::Arc;

use tamis_core::{
    calendar::{DAYS_PER_WEEK, EPOCH_WEEKDAY, SECONDS_PER_DAY},
    types::Family,
};

use super::{
    arithmetic::operation_of,
    expression_error::ExpressionError,
    typed::{Builder, Class, Result, Typed},
    unify::known_unit,
};
use crate::{
    condition::{Arithmetic, Expr, Operator, Rule},
    error::describe,
    formula::{CivilPart, Id, Operation, Rounding, Zone},
};

const SECONDS_PER_MINUTE: i64 = 60;
const SECONDS_PER_HOUR: i64 = 3600;

impl Builder<'_> {
    /// A sum or a difference in which at least one side is a time.
    pub fn time_arithmetic(
        &mut self,
        operator: Arithmetic,
        mut left: Typed,
        mut right: Typed,
        expr: &Expr,
    ) -> Result<Typed> {
        self.read_as(&mut left, &right)?;
        self.read_as(&mut right, &left)?;
        let (time, duration) = match (operator, left.family, right.family) {
            (_, _, Family::Number) => (left, right),
            (Arithmetic::Add, Family::Number, _) => (right, left),
            (Arithmetic::Add, ..) => {
                let need = "only a duration, such as 90@min, can be added to a time";
                let blamed = if left.family.is_temporal() {
                    right
                } else {
                    left
                };
                return Err(blamed.mistyped(need.into(), Some(Family::Number)));
            }
            _ => return self.time_between(left, right, expr),
        };
        let (time, duration) = self.with_duration(&time, &duration)?;
        let mut id = self
            .graph
            .apply(operation_of(operator), &[time.id, duration.id]);
        if time.family == Family::Time {
            id = self.modulo(id, SECONDS_PER_DAY);
        }
        Ok(Typed::new(
            id,
            time.family,
            time.class.max(duration.class),
            expr,
        ))
    }

    /// The duration from `start` to `end`: in days between dates, and otherwise in seconds.
    fn time_between(&mut self, end: Typed, start: Typed, expr: &Expr) -> Result<Typed> {
        let is_instant = |time: &Typed| time.family == Family::Instant;
        let are_times = end.family.is_temporal() && start.family.is_temporal();
        if are_times && is_instant(&end) != is_instant(&start) {
            let need = format!("{} is {}", end.subject(), describe(end.family));
            return Err(start.mistyped(need, Some(end.family)));
        }
        let mut sides = [end, start];
        self.unify(&mut sides)?;
        let [end, start] = sides;
        let id = self.graph.apply(Operation::Subtract, &[end.id, start.id]);
        let class = match end.class.max(start.class) {
            Class::Integer => Class::Integer,
            _ => Class::Float,
        };
        let unit = known_unit(if end.family == Family::Date { "d" } else { "s" });
        Ok(Typed {
            unit: Some(unit),
            ..Typed::new(id, Family::Number, class, expr)
        })
    }

    /// A time and a duration in one unit. A date stays one only if the duration is whole days.
    fn with_duration(&mut self, time: &Typed, duration: &Typed) -> Result<(Typed, Typed)> {
        if duration.unit.is_none() {
            let need = "a time needs a duration with a unit, such as 90@min or 2@d";
            return Err(duration.mistyped(need.into(), None));
        }
        let seconds = self.in_unit(duration, &known_unit("s"))?;
        if time.family != Family::Date {
            return Ok((time.clone(), seconds));
        }
        let days = self.in_unit(duration, &known_unit("d"))?;
        if days.class <= Class::Decimal(0) {
            return Ok((time.clone(), days));
        }
        Ok((self.on_wall_clock(time)?, seconds))
    }

    /// The wall-clock time of an instant, or of a date's midnight. Any other time stays as it is.
    pub fn on_wall_clock(&mut self, time: &Typed) -> Result<Typed> {
        let id = match time.family {
            Family::Date => self.with_whole(Operation::Multiply, time.id, SECONDS_PER_DAY),
            Family::Instant => {
                let offset = self.offset(time)?;
                self.graph.apply(Operation::Add, &[time.id, offset])
            }
            _ => return Ok(time.clone()),
        };
        Ok(Typed::new(id, Family::WallClock, time.class, &time.expr))
    }

    /// The zone in which an instant is read.
    fn zone_for(&self, instant: &Typed) -> Result<Arc<Zone>> {
        self.scope.time_zone.clone().ok_or_else(|| {
            let subject = instant.subject();
            instant.error(ExpressionError::NeedsZone { subject })
        })
    }

    /// The seconds by which the zone is ahead of UTC at an instant.
    fn offset(&mut self, instant: &Typed) -> Result<Id> {
        let zone = self.zone_for(instant)?;
        if let Some(offset) = zone.fixed_offset() {
            return Ok(self.graph.whole(offset));
        }
        let seconds = self.floor_divide(instant.id, 1);
        Ok(self.graph.apply(Operation::Offset(zone), &[seconds]))
    }

    fn floor_divide(&mut self, id: Id, divisor: i64) -> Id {
        self.with_whole(Operation::Quotient(Rounding::Floor), id, divisor)
    }

    /// The remainder that is not negative.
    fn modulo(&mut self, id: Id, divisor: i64) -> Id {
        let divisor = self.graph.whole(divisor);
        let multiple = self.multiple(id, divisor, Rounding::Floor);
        self.graph.apply(Operation::Subtract, &[id, multiple])
    }

    /// A time, rounded to a multiple of a duration as the wall clock shows it.
    pub fn round_time(
        &mut self,
        time: &Typed,
        step: &Typed,
        rounding: Rounding,
        expr: &Expr,
    ) -> Result<Typed> {
        let (time, step) = self.with_duration(time, step)?;
        let id = match time.family {
            Family::Instant => self.round_instant(&time, step.id, rounding)?,
            Family::Date => self.round_on_calendar(time.id, step.id, 1, rounding),
            Family::Time => {
                // No step reaches past midnight.
                let rounded = self.multiple(time.id, step.id, rounding);
                let is_tomorrow = Operation::Compare(Operator::Ge);
                let is_tomorrow = self.with_whole(is_tomorrow, rounded, SECONDS_PER_DAY);
                let operands = [is_tomorrow, self.graph.whole(0), rounded];
                self.graph.apply(Operation::Select, &operands)
            }
            _ => self.round_on_calendar(time.id, step.id, SECONDS_PER_DAY, rounding),
        };
        Ok(Typed::new(
            id,
            time.family,
            time.class.max(step.class),
            expr,
        ))
    }

    /// A date or a time, rounded to the start of the period of the calendar that `period` names.
    pub fn round_to_period(
        &mut self,
        time: &Typed,
        period: &Typed,
        rounding: Rounding,
        expr: &Expr,
    ) -> Result<Typed> {
        if !time.family.is_temporal() || time.family == Family::Time {
            return Err(time.mistyped("a period needs a date".into(), Some(Family::WallClock)));
        }
        let mut step_of = |days| Typed {
            unit: Some(known_unit("d")),
            ..Typed::new(self.graph.whole(days), Family::Number, Class::Integer, expr)
        };
        let [day, week] = [1, DAYS_PER_WEEK].map(&mut step_of);
        let months = match period
            .expr
            .as_text()
            .map(str::to_ascii_lowercase)
            .as_deref()
        {
            Some("week") => return self.round_time(time, &week, rounding, expr),
            Some("month") => 1,
            Some("quarter") => 3,
            Some("year") => 12,
            _ => return Err(period.error(ExpressionError::UnknownPeriod)),
        };
        let start = Operation::Civil(CivilPart::Start(months));
        let midnight = self.round_time(time, &day, rounding, expr)?;
        let mut date = self.calendar(Rule::Date, "a period", &midnight, expr)?.id;
        if rounding == Rounding::Ceil {
            // The period after that of the day before. No month is longer than 31 days.
            let day_before = self.with_whole(Operation::Subtract, date, 1);
            let earlier = self.graph.apply(start.clone(), &[day_before]);
            date = self.with_whole(Operation::Add, earlier, 31 * i64::from(months));
        }
        let date = self.graph.apply(start, &[date]);
        if time.family == Family::Date {
            return Ok(Typed::new(date, Family::Date, Class::Integer, expr));
        }
        // Noon is on that day, whatever the clocks have done since.
        let seconds = self.with_whole(Operation::Multiply, date, SECONDS_PER_DAY);
        let mut noon = self.with_whole(Operation::Add, seconds, SECONDS_PER_DAY / 2);
        if time.family == Family::Instant {
            let offset = self.offset(&Typed::new(noon, time.family, time.class, &time.expr))?;
            noon = self.graph.apply(Operation::Subtract, &[noon, offset]);
        }
        self.round_time(
            &Typed::new(noon, time.family, time.class, expr),
            &day,
            Rounding::Floor,
            expr,
        )
    }

    fn round_instant(&mut self, instant: &Typed, step: Id, rounding: Rounding) -> Result<Id> {
        let zone = self.zone_for(instant)?;
        let Some(offset) = zone.fixed_offset() else {
            let operation = Operation::RoundInZone(zone, rounding);
            return Ok(self.graph.apply(operation, &[instant.id, step]));
        };
        let wall_clock = self.with_whole(Operation::Add, instant.id, offset);
        let rounded = self.round_on_calendar(wall_clock, step, SECONDS_PER_DAY, rounding);
        Ok(self.with_whole(Operation::Subtract, rounded, offset))
    }

    /// Rounds a date or a wall-clock time, in whose unit a day is `day` long. Steps count from the
    /// start of 1970, and whole weeks from the Monday before that.
    fn round_on_calendar(&mut self, time: Id, step: Id, day: i64, rounding: Rounding) -> Id {
        let beyond_weeks = self.with_whole(Operation::Remainder, step, DAYS_PER_WEEK * day);
        let is_weeks = self.with_whole(Operation::Compare(Operator::Eq), beyond_weeks, 0);
        let [since_monday, zero] = [EPOCH_WEEKDAY * day, 0].map(|lead| self.graph.whole(lead));
        let operands = [is_weeks, since_monday, zero];
        let lead = self.graph.apply(Operation::Select, &operands);
        let since_origin = self.graph.apply(Operation::Add, &[time, lead]);
        let rounded = self.multiple(since_origin, step, rounding);
        self.graph.apply(Operation::Subtract, &[rounded, lead])
    }

    /// A function of the calendar, which is called `name`.
    pub fn calendar(&mut self, rule: Rule, name: &str, time: &Typed, expr: &Expr) -> Result<Typed> {
        let whole = |id| Typed::new(id, Family::Number, Class::Integer, expr);
        let clock = self.on_wall_clock(time)?;
        if matches!(rule, Rule::Hour | Rule::Minute | Rule::Time) {
            let seconds = self.modulo(clock.id, SECONDS_PER_DAY);
            return Ok(match rule {
                Rule::Hour => whole(self.floor_divide(seconds, SECONDS_PER_HOUR)),
                Rule::Minute => {
                    let past_the_hour = self.modulo(seconds, SECONDS_PER_HOUR);
                    whole(self.floor_divide(past_the_hour, SECONDS_PER_MINUTE))
                }
                _ => Typed::new(seconds, Family::Time, time.class, expr),
            });
        }
        let days = match time.family {
            Family::Time => return Err(time.mistyped(format!("{name} needs a date"), None)),
            Family::Date => time.id,
            _ => self.floor_divide(clock.id, SECONDS_PER_DAY),
        };
        Ok(match rule {
            Rule::Civil(part) => whole(self.graph.apply(Operation::Civil(part), &[days])),
            Rule::Weekday => {
                let since_a_monday = self.with_whole(Operation::Add, days, EPOCH_WEEKDAY);
                let since_monday = self.modulo(since_a_monday, DAYS_PER_WEEK);
                whole(self.with_whole(Operation::Add, since_monday, 1))
            }
            _ => Typed::new(days, Family::Date, Class::Integer, expr),
        })
    }
}
