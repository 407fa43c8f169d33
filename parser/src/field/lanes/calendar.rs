//! Dates, times of day and timestamps.
//!
//! The parts of a field are found in turn, each from a word that is loaded where the part starts.
//! The date and the time are read from the left. The suffix is read from the right, which also
//! tells how long the fraction is:
//!
//! ```text
//! 1/12/2024 9:05:30.25+01
//! date      time       suffix
//! ```

use tamis_core::{
    calendar::{days_unchecked, month_length},
    dispatch,
    simd::Simd,
    types::Family,
};

use super::{
    fields::FieldLanes,
    words::{
        Words, bytes_down, bytes_up, digit_values, each_lane, excess, head_of, lanes_above,
        lanes_equal, low_bytes, non_digits, times,
    },
};
use crate::field::syntax::{DateLayout, DateOrder, MomentSyntax};

/// The years whose every instant fits in 64 bits of nanoseconds, at any offset.
const TIMESTAMP_YEARS: [u32; 2] = [1678, 2261];

/// A date format does not read earlier years, which are more likely to be years of two digits.
const DATE_YEARS: [u32; 2] = [1000, 9999];

/// The length of `12:30` and of `12:30:59`.
const MINUTES_LENGTH: u64 = 5;
const SECONDS_LENGTH: u64 = 8;

#[inline(always)]
fn byte(word: u64, at: u32) -> u64 {
    word >> (8 * at) & 0xff
}

/// The number that two [`digit_values`] make.
#[inline(always)]
fn two_digits(values: u64, at: u32) -> u64 {
    times(byte(values, at), 10) + byte(values, at + 1)
}

/// Not zero unless the first bytes of `text` are like `model`, in which `0` stands for any digit.
#[inline(always)]
fn differences<const LENGTH: usize>(text: u64, model: &[u8; LENGTH]) -> u64 {
    let digit_places = head_of(&model.map(|byte| if byte == b'0' { 0xff } else { 0 }));
    let other_places = low_bytes(LENGTH as u64) & !digit_places;
    non_digits(digit_values(text)) & digit_places | (text ^ head_of(model)) & other_places
}

/// A number of one or two digits at the start of a word.
struct Small {
    value: u64,
    length: u64,
    is_faulty: bool,
}

impl Small {
    #[inline(always)]
    fn of(text: u64, may_be_short: bool) -> Self {
        let values = digit_values(text);
        let is_long = byte(values, 1) < 10;
        Self {
            value: if is_long {
                two_digits(values, 0)
            } else {
                byte(values, 0)
            },
            length: 1 + u64::from(is_long),
            is_faulty: (byte(values, 0) > 9) | !(is_long | may_be_short),
        }
    }
}

/// What has been read of each lane so far.
struct Reading {
    /// The bytes that were read.
    used: Words,
    /// Not zero for a lane that cannot be read here.
    faults: Words,
}

pub fn read_moments(
    lanes: &FieldLanes<'_>,
    syntax: MomentSyntax,
    wanted: u64,
    values: &mut Words,
) -> u64 {
    let mut known = 0;
    if let Some(layout) = syntax.format {
        known = read_in_layout(lanes, syntax, layout, wanted, values);
    }
    if syntax.reads_iso && wanted & !known != 0 {
        if known == 0 {
            return read_in_layout(lanes, syntax, DateLayout::ISO, wanted, values);
        }
        let mut iso_values = [0; 64];
        let iso = read_in_layout(lanes, syntax, DateLayout::ISO, wanted, &mut iso_values);
        for lane in tamis_core::bits::ones(iso) {
            values[lane] = iso_values[lane];
        }
        known |= iso;
    }
    known
}

fn read_in_layout(
    lanes: &FieldLanes<'_>,
    syntax: MomentSyntax,
    layout: DateLayout,
    wanted: u64,
    values: &mut Words,
) -> u64 {
    let mut reading = Reading {
        used: [0; 64],
        faults: [0; 64],
    };
    let years = if syntax.family == Family::Date {
        DATE_YEARS
    } else {
        TIMESTAMP_YEARS
    };
    read_dates(lanes, layout, years, &mut reading, values);
    if syntax.family != Family::Date {
        return add_times(
            lanes,
            syntax,
            layout.is_lenient,
            wanted,
            &mut reading,
            values,
        );
    }
    dispatch!(lanes.level, |simd| {
        let faults =
            each_lane(|lane| reading.faults[lane] | (reading.used[lane] ^ lanes.lengths[lane]));
        lanes_equal(simd, &faults, 0)
    })
}

/// Reads the date at the start of each lane, as days since 1970.
fn read_dates(
    lanes: &FieldLanes<'_>,
    layout: DateLayout,
    years: [u32; 2],
    reading: &mut Reading,
    days: &mut Words,
) {
    let is_year_first = layout.order == DateOrder::YearFirst;
    let separator = u64::from(layout.separator);
    dispatch!(lanes.level, |_| {
        // The day and the month, in either order, with what follows them.
        let texts = if is_year_first {
            lanes.words_at(|_| 5)
        } else {
            lanes.heads
        };
        // From here on 32 bits are enough, and twice as many lanes fit in a vector.
        let mut firsts = [0u32; 64];
        let mut seconds = [0u32; 64];
        for lane in 0..64 {
            let first = Small::of(texts[lane], layout.is_lenient);
            let rest = bytes_down(texts[lane], first.length);
            let second = Small::of(rest >> 8, layout.is_lenient);
            let beside_year = if is_year_first {
                lanes.heads[lane] >> 32
            } else {
                bytes_down(rest >> 8, second.length)
            };
            let separators = (byte(rest, 0) ^ separator) | (byte(beside_year, 0) ^ separator);
            firsts[lane] = first.value as u32;
            seconds[lane] = second.value as u32;
            reading.used[lane] = first.length + second.length + 6;
            reading.faults[lane] = separators | u64::from(first.is_faulty | second.is_faulty);
        }
        let year_texts = if is_year_first {
            lanes.heads
        } else {
            lanes.words_at(|lane| reading.used[lane] - 4)
        };
        let [months, month_days] = if layout.order == DateOrder::DayFirst {
            [&seconds, &firsts]
        } else {
            [&firsts, &seconds]
        };
        for lane in 0..64 {
            let values = digit_values(year_texts[lane]) as u32;
            let pairs = (values & 0x00ff_00ff) * 10 + (values >> 8 & 0x00ff_00ff);
            let year = (pairs & 0xff) * 100 + (pairs >> 16 & 0xff);
            let month = months[lane].clamp(1, 12);
            let day = month_days[lane];
            let has_digits = (((values & 0x7f7f_7f7f) + 0x7676_7676) | values) & 0x8080_8080 == 0;
            let is_in_range = (years[0] <= year) & (year <= years[1]) & (month == months[lane]);
            let exists = (1 <= day) & (day <= month_length(year, month));
            reading.faults[lane] |= u64::from(!(has_digits & is_in_range & exists));
            days[lane] = days_unchecked(year, month, day) as u64;
        }
    });
}

/// What follows the time in each lane.
struct Suffixes {
    lengths: Words,
    /// Seconds east of UTC.
    offsets: Words,
    /// 1 for `AM`, 2 for `PM`.
    halves: Words,
}

/// Finds `Z` or `+01:00` at the end of each lane, and if `is_lenient` also `+01`, `+0100`, ` AM` or
/// ` PM`. An instant must get an offset from there or from the dialect, and a wall-clock time must
/// not have one.
#[inline(always)]
fn read_suffixes(
    lanes: &FieldLanes<'_>,
    syntax: MomentSyntax,
    is_lenient: bool,
    faults: &mut Words,
) -> Suffixes {
    let tails = lanes.words_at(|lane| excess(lanes.lengths[lane], 8));
    let is_instant = syntax.family == Family::Instant;
    let may_lack_offset = !is_instant || syntax.utc_offset.is_some();
    let usual_offset = syntax.utc_offset.filter(|_| is_instant).unwrap_or(0) as u64;
    let mut suffixes = Suffixes {
        lengths: [0; 64],
        offsets: [0; 64],
        halves: [0; 64],
    };
    for (lane, tail) in tails.into_iter().enumerate() {
        let has_sign = |at: u32| (byte(tail, at) == b'+'.into()) | (byte(tail, at) == b'-'.into());
        // Each offset is rewritten as `+hh:mm`.
        let (offset, offset_length) = if byte(tail, 7) == b'Z'.into() {
            (head_of(b"+00:00"), 1)
        } else if has_sign(5) & is_lenient {
            (tail >> 40 | head_of(b":00") << 24, 3)
        } else if has_sign(3) & is_lenient {
            (
                tail >> 24 & 0xff_ffff | head_of(b":") << 24 | tail >> 48 << 32,
                5,
            )
        } else if has_sign(2) {
            (tail >> 16, 6)
        } else {
            (head_of(b"+00:00"), 0)
        };
        let hours = two_digits(digit_values(offset), 1);
        let minutes = two_digits(digit_values(offset), 4);
        let seconds = times(hours, 3600) + times(minutes, 60);
        let east = if byte(offset, 0) == b'-'.into() {
            seconds.wrapping_neg()
        } else {
            seconds
        };
        let is_allowed = if offset_length == 0 {
            may_lack_offset
        } else {
            is_instant
        };
        faults[lane] |= differences(offset >> 8, b"00:00")
            | u64::from((hours > 23) | (minutes > 59) | !is_allowed);
        let is_am = is_lenient & (tail >> 40 == head_of(b" AM"));
        let is_pm = is_lenient & (tail >> 40 == head_of(b" PM"));
        suffixes.halves[lane] = u64::from(is_am) + 2 * u64::from(is_pm);
        suffixes.lengths[lane] = if is_am | is_pm { 3 } else { offset_length };
        suffixes.offsets[lane] = if offset_length == 0 {
            usual_offset
        } else {
            east
        };
    }
    suffixes
}

/// Reads the rest of each lane after its date, and turns `values` from days into ticks since 1970.
fn add_times(
    lanes: &FieldLanes<'_>,
    syntax: MomentSyntax,
    is_lenient: bool,
    wanted: u64,
    reading: &mut Reading,
    values: &mut Words,
) -> u64 {
    let Reading { used, faults } = reading;
    let ticks_per_second = 10u64.pow(syntax.tick_digits);
    dispatch!(lanes.level, |simd| {
        let suffixes = read_suffixes(lanes, syntax, is_lenient, faults);
        let joints = lanes.words_at(|lane| used[lane]);
        for lane in 0..64 {
            let joint = byte(joints[lane], 0);
            faults[lane] |= u64::from((joint != b' '.into()) & (joint != b'T'.into()));
            // An hour of one digit is read from the byte before it, which then gives way to a zero.
            used[lane] += u64::from(!(is_lenient & (byte(joints[lane], 2) == b':'.into())));
        }
        let mut clocks = lanes.words_at(|lane| used[lane]);
        let mut lengths = [0; 64];
        for lane in 0..64 {
            let is_short = is_lenient & (byte(joints[lane], 2) == b':'.into());
            clocks[lane] = if is_short {
                clocks[lane] & !0xff | u64::from(b'0')
            } else {
                clocks[lane]
            };
            lengths[lane] = excess(lanes.lengths[lane], used[lane] + suffixes.lengths[lane]);
            // ISO 8601 has an offset only after the seconds.
            faults[lane] |= u64::from(
                !is_lenient & (suffixes.lengths[lane] != 0) & (lengths[lane] == MINUTES_LENGTH),
            );
        }
        let seconds = seconds_of_day(&clocks, &lengths, faults);
        let fractions = fractions(
            simd,
            lanes,
            [used, &lengths],
            syntax.tick_digits,
            wanted,
            faults,
        );
        for lane in 0..64 {
            const NOON: u64 = 12 * 3600;
            let half = suffixes.halves[lane];
            let mut seconds = seconds[lane];
            faults[lane] |= u64::from((half != 0) & !(3600..NOON + 3600).contains(&seconds));
            seconds -= if (half != 0) & (seconds >= NOON) {
                NOON
            } else {
                0
            };
            seconds += if half == 2 { NOON } else { 0 };
            let since_1970 = values[lane]
                .wrapping_mul(86_400)
                .wrapping_add(seconds)
                .wrapping_sub(suffixes.offsets[lane]);
            values[lane] = since_1970
                .wrapping_mul(ticks_per_second)
                .wrapping_add(fractions[lane]);
        }
        lanes_equal(simd, faults, 0)
    })
}

/// Reads times of day that stand alone, as ticks since midnight.
pub fn read_times(
    lanes: &FieldLanes<'_>,
    tick_digits: u32,
    wanted: u64,
    values: &mut Words,
) -> u64 {
    dispatch!(lanes.level, |simd| {
        let mut faults = [0; 64];
        let seconds = seconds_of_day(&lanes.heads, &lanes.lengths, &mut faults);
        let fractions = fractions(
            simd,
            lanes,
            [&[0; 64], &lanes.lengths],
            tick_digits,
            wanted,
            &mut faults,
        );
        *values = each_lane(|lane| {
            times(seconds[lane], 10u32.pow(tick_digits)).wrapping_add(fractions[lane])
        });
        lanes_equal(simd, &faults, 0)
    })
}

/// Reads `12:30` or `12:30:59` from the first eight bytes of some times, whose whole `lengths` are
/// given.
#[inline(always)]
fn seconds_of_day(clocks: &Words, lengths: &Words, faults: &mut Words) -> Words {
    let mut all_seconds = [0; 64];
    for lane in 0..64 {
        let has_seconds = lengths[lane] != MINUTES_LENGTH;
        let clock = if has_seconds {
            clocks[lane]
        } else {
            clocks[lane] & low_bytes(5) | head_of(b":00") << 40
        };
        let [hours, minutes, seconds] = [0, 3, 6].map(|at| two_digits(digit_values(clock), at));
        let is_cut_short = has_seconds & ((lengths[lane] as i64) < SECONDS_LENGTH as i64);
        let is_beyond = (hours as i64 > 23) | (minutes as i64 > 59) | (seconds as i64 > 59);
        faults[lane] |= differences(clock, b"00:00:00") | u64::from(is_beyond | is_cut_short);
        all_seconds[lane] = times(hours, 3600) + times(minutes, 60) + seconds;
    }
    all_seconds
}

/// Reads what follows the seconds of some times, as ticks: a point and at most `tick_digits`
/// digits, or nothing.
#[inline(always)]
fn fractions<S: Simd>(
    simd: S,
    lanes: &FieldLanes<'_>,
    [starts, lengths]: [&Words; 2],
    tick_digits: u32,
    wanted: u64,
    faults: &mut Words,
) -> Words {
    let mut ticks = [0; 64];
    if lanes_above(simd, lengths, SECONDS_LENGTH) & wanted == 0 {
        return ticks;
    }
    let from_point = lanes.words_at(|lane| starts[lane] + SECONDS_LENGTH);
    let later = lanes.words_at(|lane| starts[lane] + SECONDS_LENGTH + 8);
    let mut ninths = [0; 64];
    for lane in 0..64 {
        let has_fraction = lengths[lane] as i64 > SECONDS_LENGTH as i64;
        let count = excess(lengths[lane], SECONDS_LENGTH + 1);
        let digits = digit_values(from_point[lane] >> 8 | later[lane] << 56) & low_bytes(count);
        ninths[lane] = if count == 9 {
            byte(digit_values(later[lane]), 1)
        } else {
            0
        };
        let is_sound = (byte(from_point[lane], 0) == b'.'.into())
            & (count != 0)
            & (count as i64 <= tick_digits.into());
        faults[lane] |=
            non_digits(digits) | non_digits(ninths[lane]) | u64::from(has_fraction & !is_sound);
        ticks[lane] = bytes_up(digits, excess(8, tick_digits.into()));
    }
    simd.eight_digits(&mut ticks);
    if tick_digits == 9 {
        ticks = each_lane(|lane| times(ticks[lane], 10) + ninths[lane]);
    }
    ticks
}
