//! Converts between dates of the proleptic Gregorian calendar and days since 1970-01-01.
//!
//! These are Howard Hinnant's `days_from_civil` and `civil_from_days`. Years are counted from
//! March, so that the leap day comes last, and are grouped in eras of 400 years, after which the
//! calendar repeats.

/// The nanoseconds in a second.
pub const NANOS_PER_SECOND: i64 = 1_000_000_000;
/// The seconds in a day. There are no leap seconds.
pub const SECONDS_PER_DAY: i64 = 86_400;
/// The nanoseconds in a day.
pub const NANOS_PER_DAY: i64 = SECONDS_PER_DAY * NANOS_PER_SECOND;
/// The days in a week.
pub const DAYS_PER_WEEK: i64 = 7;

/// 1970-01-01 was this many days after a Monday.
pub const EPOCH_WEEKDAY: i64 = 3;

/// Days from 0000-03-01 to 1970-01-01.
const EPOCH: i64 = 719_468;

/// The days in an era of 400 years.
pub const DAYS_PER_ERA: i64 = 146_097;

/// The days from 1970-01-01 to a date, or `None` if there is no such date.
pub fn days(year: i64, month: u32, day: u32) -> Option<i64> {
    let era = year.div_euclid(400);
    let year_of_era = year.rem_euclid(400) as u32;
    let exists = (1..=12).contains(&month) && (1..=month_length(year_of_era, month)).contains(&day);
    if !exists {
        return None;
    }
    Some(era * DAYS_PER_ERA + days_unchecked(year_of_era, month, day))
}

/// The days in a month from 1 to 12. It compiles to no branch and no table, so that a loop over it
/// can be vectorised.
#[inline(always)]
pub fn month_length(year: u32, month: u32) -> u32 {
    // A multiple of 100 is a multiple of 400 exactly if it is a multiple of 16.
    let is_leap = year.is_multiple_of(4) & (!year.is_multiple_of(100) | year.is_multiple_of(16));
    // The odd months are long until July, and the even ones from August.
    if month == 2 {
        28 + u32::from(is_leap)
    } else {
        30 + ((month ^ month >> 3) & 1)
    }
}

/// The days from 1970-01-01 to a date that is known to exist, in a year from 0 to 9999.
#[inline(always)]
pub fn days_unchecked(year: u32, month: u32, day: u32) -> i64 {
    let is_before_march = u32::from(month <= 2);
    // One era is added so that January of the year 0 is not negative.
    let year = year + 400 - is_before_march;
    let month_from_march = month + 12 * is_before_march - 3;
    let days_before_year = year * 365 + year / 4 - year / 100 + year / 400;
    let days = days_before_year + days_before_month(month_from_march) + day;
    i64::from(days) - 1 - DAYS_PER_ERA - EPOCH
}

/// The days from March 1 to the start of a month, where March is 0. Every five months from March
/// have 153 days (31, 30, 31, 30, 31), so this gives 0, 31, 61, 92 and so on.
#[inline(always)]
fn days_before_month(month_from_march: u32) -> u32 {
    (153 * month_from_march + 2) / 5
}

/// The year, month and day that lie `days` after 1970-01-01.
pub fn civil(days: i64) -> (i64, u32, u32) {
    let era = (days + EPOCH).div_euclid(DAYS_PER_ERA);
    let day_of_era = (days + EPOCH).rem_euclid(DAYS_PER_ERA) as u32;
    // Take out a leap day for every 4 years, except every 100, except every 400.
    let without_leap_days =
        day_of_era - day_of_era / 1460 + day_of_era / 36_524 - day_of_era / 146_096;
    let year_of_era = without_leap_days / 365;
    let day_of_year = day_of_era - (year_of_era * 365 + year_of_era / 4 - year_of_era / 100);
    // This is the inverse of `days_before_month`.
    let month_from_march = (5 * day_of_year + 2) / 153;

    let is_before_march = month_from_march >= 10;
    let year = era * 400 + i64::from(year_of_era) + i64::from(is_before_march);
    let month = (month_from_march + 2) % 12 + 1;
    let day = day_of_year - days_before_month(month_from_march) + 1;
    (year, month, day)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dates_follow_one_another_and_convert_back() {
        let dates = (-401..=2401)
            .flat_map(|y| (0..=13).flat_map(move |m| (0..=32).map(move |d| (y, m, d))));
        let valid = dates.filter_map(|(y, m, d)| Some(((y, m, d), days(y, m, d)?)));
        for (next, (date, found)) in (days(-401, 1, 1).unwrap()..).zip(valid) {
            assert_eq!((found, civil(found)), (next, date));
        }
        assert_eq!(
            [days(1970, 1, 1), days(2024, 2, 29), days(1900, 2, 29)],
            [Some(0), Some(19_782), None]
        );
    }
}
