//! The proleptic Gregorian calendar, as days since 1970-01-01.
//!
//! Years are counted from March, so that the leap day comes last, in eras of 400 years (146,097
//! days).

pub const NANOS_PER_SECOND: i64 = 1_000_000_000;
pub const NANOS_PER_DAY: i64 = 86_400 * NANOS_PER_SECOND;

/// Days from 0000-03-01 to 1970-01-01.
const EPOCH: i64 = 719_468;

/// The days of a date that exists.
pub fn days(year: i64, month: u32, day: u32) -> Option<i64> {
    let era = year.div_euclid(400);
    let year = year.rem_euclid(400) as u32;
    let exists = (1..=12).contains(&month) && (1..=month_length(year, month)).contains(&day);
    exists.then(|| era * 146_097 + days_unchecked(year, month, day))
}

/// The days in a month from 1 to 12. It has no branch and no table, so that it can be done in
/// vectors.
#[inline(always)]
pub fn month_length(year: u32, month: u32) -> u32 {
    let is_leap = year.is_multiple_of(4) & (!year.is_multiple_of(100) | year.is_multiple_of(16));
    // The odd months are long until July, and the even ones from August.
    if month == 2 {
        28 + u32::from(is_leap)
    } else {
        30 + ((month ^ month >> 3) & 1)
    }
}

/// The days of a date known to exist, in a year from 0 to 9999.
#[inline(always)]
pub fn days_unchecked(year: u32, month: u32, day: u32) -> i64 {
    let early = u32::from(month <= 2);
    // One era is added so that January of the year 0 is not negative.
    let (year, month) = (year + 400 - early, month + 12 * early - 3);
    let days = year * 365 + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5 + day;
    i64::from(days) - 1 - 146_097 - EPOCH
}

/// Year, month and day.
pub fn civil(days: i64) -> (i64, u32, u32) {
    let (era, day) = (
        (days + EPOCH).div_euclid(146_097),
        (days + EPOCH).rem_euclid(146_097) as u32,
    );
    let year = (day - day / 1460 + day / 36_524 - day / 146_096) / 365;
    let day = day - (year * 365 + year / 4 - year / 100);
    let month = (5 * day + 2) / 153;
    (
        era * 400 + i64::from(year) + i64::from(month >= 10),
        (month + 2) % 12 + 1,
        day - (153 * month + 2) / 5 + 1,
    )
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
