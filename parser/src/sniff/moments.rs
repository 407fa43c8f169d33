//! What the fields of a column are like as dates and timestamps, and the type that holds them.

use tamis_core::{
    calendar::NANOS_PER_SECOND,
    types::{DataType, Resolution},
};

use super::spellings::DATE_FORMATS;
use crate::{
    dialect::Rules,
    field::{lenient::Moment, strict::Digits},
};

/// No date in any of the [`DATE_FORMATS`] is shorter.
const MIN_DATE_LENGTH: usize = "1/2/2024".len();

/// The set of all [`DATE_FORMATS`].
const ALL_FORMATS: u16 = (1 << DATE_FORMATS.len()) - 1;

const YEAR_DIGITS: usize = 4;
const NANOS_PER_MICRO: i128 = 1000;

/// What some fields are like, when they are read as dates or timestamps.
#[derive(Clone, Copy, Debug, Default)]
pub struct MomentObservations {
    /// The [`DATE_FORMATS`] that some value does not fit, as a bit set. If the user gave a format,
    /// it takes the place of the first, and the others are ruled out.
    ruled_out_formats: u16,
    /// Whether some value is not in ISO 8601.
    needs_format: bool,
    /// Whether some value is a date without a time.
    pub has_dates: bool,
    /// Whether some value is a timestamp without an offset.
    pub has_local_timestamps: bool,
    /// Whether some value is a timestamp with an offset.
    pub has_instants: bool,
    /// Whether some date is too far from 1970 for 64 bits of nanoseconds.
    exceeds_nanos_range: bool,
    /// Whether some timestamp has a fraction of a microsecond.
    is_finer_than_micros: bool,
}

impl MomentObservations {
    /// Notes that some field is neither a date nor a timestamp.
    pub fn rule_out(&mut self) {
        self.ruled_out_formats = ALL_FORMATS;
    }

    /// Whether some field is neither a date nor a timestamp, in ISO 8601 or in any format.
    pub fn is_ruled_out(&self) -> bool {
        self.ruled_out_formats == ALL_FORMATS
    }

    /// Whether the column needs a date format, and fits the one with this index.
    pub fn fits_format(&self, format: usize) -> bool {
        self.needs_format && self.ruled_out_formats >> format & 1 == 0
    }

    /// Observes a value.
    pub fn observe(&mut self, text: &[u8], given: &Rules) {
        let mut moment = Moment::strict(text);
        if moment.is_none() {
            self.needs_format = true;
            moment = self.try_formats(text, given);
        }
        if let Some(moment) = moment {
            self.add(moment, given);
        }
    }

    /// Observes a value that has been read already.
    pub fn add(&mut self, moment: Moment, given: &Rules) {
        match (moment.nanos, moment.offset) {
            (None, _) => self.has_dates = true,
            (Some(_), None) => self.has_local_timestamps = true,
            (Some(_), Some(_)) => self.has_instants = true,
        }
        let assumed_offset = match moment.offset {
            Some(_) => 0,
            None => given.utc_offset.unwrap_or(0),
        };
        let nanos = moment.since_1970();
        let utc_nanos = nanos - i128::from(assumed_offset) * i128::from(NANOS_PER_SECOND);
        self.exceeds_nanos_range |= i64::try_from(utc_nanos).is_err();
        self.is_finer_than_micros |= nanos % NANOS_PER_MICRO != 0;
    }

    /// Rules out the formats that `text` does not fit, and reads it in the first that it does.
    fn try_formats(&mut self, text: &[u8], given: &Rules) -> Option<Moment> {
        // Parsing is slow to refuse a text, so this first looks for what all our formats have.
        let may_be_date = text.len() >= MIN_DATE_LENGTH
            && text
                .windows(YEAR_DIGITS)
                .any(|year| year.iter().all(u8::is_ascii_digit))
            && Digits::of(text).is_none();
        let formats: &[&str] = match &given.date_format {
            Some(format) => &[format.as_str()],
            None if may_be_date => &DATE_FORMATS,
            None => &[],
        };
        let mut first_reading = None;
        for index in 0..DATE_FORMATS.len() {
            if !self.fits_format(index) {
                continue;
            }
            let format = formats.get(index);
            match format.and_then(|format| Moment::formatted(text, format)) {
                Some(reading) => first_reading = first_reading.or(Some(reading)),
                None => self.ruled_out_formats |= 1 << index,
            }
        }
        first_reading
    }

    /// Whether each value is a date or a timestamp, and one resolution holds them all.
    pub fn are_all_temporal(&self) -> bool {
        !(self.is_ruled_out() || (self.exceeds_nanos_range && self.is_finer_than_micros))
    }

    /// The type that holds all the values, unless they mix kinds that no one type holds.
    ///
    /// `has_offset` says that the user gave an offset, which makes an instant of each local
    /// timestamp. Only in a column that `is_asked` for as times is a date taken as its midnight.
    pub fn data_type(&self, has_offset: bool, is_asked: bool) -> Option<DataType> {
        let resolution = if self.exceeds_nanos_range {
            Resolution::Micros
        } else {
            Resolution::Nanos
        };
        let has_timestamps = self.has_local_timestamps || self.has_instants;
        let has_local = self.has_local_timestamps && !has_offset;
        let has_unfit_dates = self.has_dates && !(is_asked && has_local);
        if !self.are_all_temporal() {
            None
        } else if self.has_dates && !has_timestamps {
            Some(DataType::Date)
        } else if has_unfit_dates || (has_local && self.has_instants) {
            None
        } else if has_local {
            Some(DataType::LocalDateTime(resolution))
        } else {
            Some(DataType::DateTime(resolution))
        }
    }
}
