//! Dates and time zones, as C's `gmtime`, `localtime` and `mktime` see them.

use std::sync::LazyLock;

use tz::{LocalTimeType, TimeZone, UtcDateTime};

const HOUR: i64 = 60 * 60;
const DAY: i64 = 24 * HOUR;
/// The calendar repeats itself after an era, days of the week and all.
const ERA_YEARS: i64 = 400;
const ERA: i64 = 146_097 * DAY;
/// C counts years from this one, in an `int`.
pub const BASE_YEAR: i64 = 1900;

/// The zone that `TZ` names, or else the system's. One that cannot be read is UTC.
static LOCAL: LazyLock<TimeZone> = LazyLock::new(|| {
    let zone = match std::env::var("TZ") {
        Ok(name) => TimeZone::from_posix_tz(&name),
        Err(_) => TimeZone::local(),
    };
    zone.unwrap_or_else(|_| TimeZone::utc())
});

/// What a clock and a calendar show. Months and days count from 1.
#[derive(Clone, Copy)]
pub struct Reading {
    pub year: i64,
    pub month: i64,
    pub day: i64,
    pub hour: i64,
    pub minute: i64,
    pub second: i64,
}

/// A moment in some zone.
pub struct Date {
    pub reading: Reading,
    /// Days since Sunday.
    pub weekday: i64,
    /// Days since the first of January.
    pub day_of_year: i64,
    pub zone: LocalTimeType,
}

impl Date {
    pub fn universal(time: i64) -> Option<Date> {
        Date::new(time, LocalTimeType::new(0, false, Some(b"GMT")).ok()?)
    }

    pub fn local(time: i64) -> Option<Date> {
        Date::new(time, zone_at(time))
    }

    /// Nothing if C has no room for its year.
    fn new(time: i64, zone: LocalTimeType) -> Option<Date> {
        let shown = time.checked_add(zone.ut_offset().into())?;
        let date = UtcDateTime::from_timespec(shown.rem_euclid(ERA), 0).ok()?;
        let year = i64::from(date.year()) + shown.div_euclid(ERA) * ERA_YEARS;
        i32::try_from(year - BASE_YEAR).ok()?;
        let [month, day, hour, minute, second] =
            [date.month(), date.month_day(), date.hour(), date.minute(), date.second()]
                .map(i64::from);
        let reading = Reading { year, month, day, hour, minute, second };
        Some(Date {
            reading,
            weekday: date.week_day().into(),
            day_of_year: date.year_day().into(),
            zone,
        })
    }
}

impl Reading {
    /// When local clocks show this. A field that is out of its range carries into the next. `is_summer` says
    /// whether it is daylight saving time, if that is known.
    pub fn local_time(self, is_summer: Option<bool>) -> i64 {
        let shown = self.universal_time();
        let offset = |zone: LocalTimeType| i64::from(zone.ut_offset());
        // Where clocks change, a reading comes twice or never. The zone before the change then counts.
        let around = [zone_at(shown - DAY), zone_at(shown + DAY)];
        let fitting = around.into_iter().find(|&zone| zone_at(shown - offset(zone)) == zone);
        let zone = fitting.unwrap_or(around[0]);
        let Some(is_summer) = is_summer.filter(|&is_summer| is_summer != zone.is_dst()) else {
            return shown - offset(zone);
        };
        let weeks_away = (1..=60).flat_map(|weeks| [-weeks, weeks]);
        let mut nearby = weeks_away.map(|weeks| zone_at(shown + weeks * 7 * DAY));
        let guess = offset(zone) + if is_summer { HOUR } else { -HOUR };
        shown - nearby.find(|zone| zone.is_dst() == is_summer).map_or(guess, offset)
    }

    fn universal_time(self) -> i64 {
        let year = self.year + (self.month - 1).div_euclid(12);
        let (year_of_era, month) =
            (year.rem_euclid(ERA_YEARS), (self.month - 1).rem_euclid(12) + 1);
        let first = UtcDateTime::new(year_of_era as i32, month as u8, 1, 0, 0, 0, 0);
        let first = first.expect("every month has a first day").unix_time();
        let since = (self.day - 1) * DAY + self.hour * HOUR + self.minute * 60 + self.second;
        year.div_euclid(ERA_YEARS) * ERA + first + since
    }
}

fn zone_at(time: i64) -> LocalTimeType {
    // Zones have no rule that ends this late, and the crate stops short of C's last year.
    const FAR: i64 = 10 * ERA;
    let time = if time > FAR { FAR + time % ERA } else { time.max(-FAR) };
    match LOCAL.find_local_time_type(time) {
        Ok(zone) if !zone.time_zone_designation().is_empty() => *zone,
        _ => LocalTimeType::new(0, false, Some(b"UTC")).expect("UTC is a valid zone"),
    }
}
