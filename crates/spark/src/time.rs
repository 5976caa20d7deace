//! Dates, wall-clock times and instants, and the zones between them.

use arrow::array::timezone::Tz;
use arrow::datatypes::DataType;
use chrono::{
    DateTime, Datelike, FixedOffset, Months, NaiveDate, NaiveDateTime, Offset, TimeDelta, TimeZone,
};

use crate::error::{Fault, Result, invalid};

pub(crate) const MICROS_PER_SECOND: i64 = 1_000_000;
pub(crate) const MICROS_PER_MINUTE: i64 = 60 * MICROS_PER_SECOND;
pub(crate) const MICROS_PER_HOUR: i64 = 60 * MICROS_PER_MINUTE;
pub(crate) const MICROS_PER_DAY: i64 = 24 * MICROS_PER_HOUR;

const EPOCH_DAYS_FROM_YEAR_ONE: i32 = 719_163;

/// The abbreviations that Java takes for regions, besides those that are zones of their own.
const SHORT_NAMES: [(&str, &str); 25] = [
    ("ACT", "Australia/Darwin"),
    ("AET", "Australia/Sydney"),
    ("AGT", "America/Argentina/Buenos_Aires"),
    ("ART", "Africa/Cairo"),
    ("AST", "America/Anchorage"),
    ("BET", "America/Sao_Paulo"),
    ("BST", "Asia/Dhaka"),
    ("CAT", "Africa/Harare"),
    ("CNT", "America/St_Johns"),
    ("CST", "America/Chicago"),
    ("CTT", "Asia/Shanghai"),
    ("EAT", "Africa/Addis_Ababa"),
    ("ECT", "Europe/Paris"),
    ("IET", "America/Indiana/Indianapolis"),
    ("IST", "Asia/Kolkata"),
    ("JST", "Asia/Tokyo"),
    ("MIT", "Pacific/Apia"),
    ("NET", "Asia/Yerevan"),
    ("NST", "Pacific/Auckland"),
    ("PLT", "Asia/Karachi"),
    ("PNT", "America/Phoenix"),
    ("PRT", "America/Puerto_Rico"),
    ("PST", "America/Los_Angeles"),
    ("SST", "Pacific/Guadalcanal"),
    ("VST", "Asia/Ho_Chi_Minh"),
];

#[derive(Clone, Copy, Debug)]
pub(crate) enum Zone {
    Fixed(FixedOffset),
    Named(Tz),
}

impl Zone {
    pub fn utc() -> Self {
        Self::Fixed(chrono::Utc.fix())
    }

    /// A region such as `Europe/Oslo`, or an offset such as `Z`, `+1`, `-08:00` or `GMT+5:30`.
    pub fn parse(text: &str) -> Option<Self> {
        let bare = ["UTC", "GMT", "UT"].iter().find_map(|prefix| text.strip_prefix(prefix));
        match (text, bare) {
            ("Z", _) | (_, Some("")) => Some(Self::utc()),
            _ if bare.unwrap_or(text).starts_with(['+', '-']) => {
                parse_offset(bare.unwrap_or(text)).map(Self::Fixed)
            }
            _ => {
                let region = SHORT_NAMES
                    .iter()
                    .find(|(short, _)| *short == text)
                    .map_or(text, |(_, region)| region);
                region.parse().ok().map(Self::Named)
            }
        }
    }

    pub fn named(text: &str) -> Result<Self> {
        Self::parse(text).ok_or_else(|| {
            invalid!("there is no time zone '{text}'")
                .with_hint("use a region such as 'Europe/Oslo' or an offset such as '+01:00'")
        })
    }

    /// The zone in which values of a type are read. Types without one are wall-clock times
    /// already, which UTC leaves as they are.
    pub fn of(data_type: &DataType) -> Result<Self> {
        match data_type {
            DataType::Timestamp(_, Some(zone)) => Self::named(zone),
            _ => Ok(Self::utc()),
        }
    }

    fn offset(self, utc: NaiveDateTime) -> FixedOffset {
        match self {
            Self::Fixed(offset) => offset,
            Self::Named(zone) => zone.offset_from_utc_datetime(&within_rules(utc)).fix(),
        }
    }

    /// What clocks in the zone show at an instant.
    pub fn local(self, micros: i64) -> Result<NaiveDateTime> {
        let utc = DateTime::from_timestamp_micros(micros).ok_or_else(out_of_range)?.naive_utc();
        utc.checked_add_offset(self.offset(utc)).ok_or_else(out_of_range)
    }

    /// The instant at which clocks show `local`: the earlier one if they do so twice, and if they
    /// skip it, the one at which they would have.
    pub fn instant(self, local: NaiveDateTime) -> i64 {
        let offset = match self {
            Self::Fixed(offset) => offset,
            Self::Named(zone) => {
                zone.offset_from_local_datetime(&within_rules(local)).earliest().map_or_else(
                    || self.offset(local.checked_sub_signed(TimeDelta::days(1)).unwrap_or(local)),
                    |offset| offset.fix(),
                )
            }
        };
        wall_micros(local) - i64::from(offset.local_minus_utc()) * MICROS_PER_SECOND
    }

    /// The instant with the wall-clock time that `change` makes from that of `micros`. Where
    /// clocks show that time twice, the offset stays as it was.
    pub fn adjust(
        self,
        micros: i64,
        change: impl FnOnce(NaiveDateTime) -> Option<NaiveDateTime>,
    ) -> Result<i64> {
        let before = self.local(micros)?;
        let after = change(before).ok_or_else(out_of_range)?;
        let same_offset = wall_micros(after) + (micros - wall_micros(before));
        Ok(if self.local(same_offset)? == after { same_offset } else { self.instant(after) })
    }

    /// Whole days of the interval move the calendar; only the rest is elapsed time.
    pub fn add_micros(self, micros: i64, interval: i64) -> Result<i64> {
        let days = TimeDelta::days(interval / MICROS_PER_DAY);
        let moved = self.adjust(micros, |local| local.checked_add_signed(days))?;
        Ok(moved + interval % MICROS_PER_DAY)
    }

    pub fn add_months(self, micros: i64, months: i32) -> Result<i64> {
        self.adjust(micros, |local| Some(add_months(local.date(), months)?.and_time(local.time())))
    }
}

/// The zones' rules are written out up to 2099. A later year is as an earlier one with its calendar.
fn within_rules(time: NaiveDateTime) -> NaiveDateTime {
    if time.year() <= 2099 {
        return time;
    }
    let mut earlier = (2060..=2099).filter_map(|year| time.with_year(year));
    earlier.find(|earlier| earlier.weekday() == time.weekday()).unwrap_or(time)
}

fn parse_offset(text: &str) -> Option<FixedOffset> {
    let (sign, digits) = text.split_at_checked(1)?;
    let parts: Vec<&str> = match digits.len() {
        _ if digits.contains(':') => digits.split(':').collect(),
        4 | 6 => (0..3).filter_map(|part| digits.get(2 * part..2 * part + 2)).collect(),
        _ => vec![digits],
    };
    let is_number = |part: &&str| part.len() <= 2 && part.bytes().all(|byte| byte.is_ascii_digit());
    if parts.len() > 3 || !parts.iter().all(is_number) {
        return None;
    }
    let mut seconds = 0;
    for (part, unit) in parts.iter().zip([3600, 60, 1]) {
        seconds += unit * part.parse::<i32>().ok().filter(|number| *number < 60)?;
    }
    FixedOffset::east_opt(if sign == "-" { -seconds } else { seconds })
        .filter(|_| seconds <= 18 * 3600)
}

pub(crate) fn out_of_range() -> Fault {
    invalid!("the date or time is out of range")
}

pub(crate) fn date(days: i32) -> Result<NaiveDate> {
    days.checked_add(EPOCH_DAYS_FROM_YEAR_ONE)
        .and_then(NaiveDate::from_num_days_from_ce_opt)
        .ok_or_else(out_of_range)
}

pub(crate) fn days(date: NaiveDate) -> i32 {
    date.num_days_from_ce() - EPOCH_DAYS_FROM_YEAR_ONE
}

/// A wall-clock time as `TIMESTAMP_NTZ` holds it.
pub(crate) fn wall_micros(local: NaiveDateTime) -> i64 {
    local.and_utc().timestamp_micros()
}

pub(crate) fn add_months(date: NaiveDate, months: i32) -> Option<NaiveDate> {
    let distance = Months::new(months.unsigned_abs());
    if months < 0 { date.checked_sub_months(distance) } else { date.checked_add_months(distance) }
}
