//! The conversions of C99's `strftime`, in the C locale.

use super::calendar::{Date, Reading};

const WEEKDAYS: [&str; 7] =
    ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];
#[rustfmt::skip]
const MONTHS: [&str; 12] = [
    "January", "February", "March", "April", "May", "June",
    "July", "August", "September", "October", "November", "December",
];

/// The most bytes that a conversion gives for each of its own.
pub const MAX_GROWTH: usize = 16;

/// Appends a date to `text`, or gives the rest of the format from just after a `%` that means nothing.
pub fn format<'a>(date: &Date, mut format: &'a [u8], text: &mut Vec<u8>) -> Result<(), &'a [u8]> {
    while let Some(at) = memchr::memchr(b'%', format) {
        text.extend_from_slice(&format[..at]);
        let specifier = &format[at + 1..];
        // The modifiers ask for a locale's other forms, and this one has none.
        let (letter, rest) = match specifier {
            [b'E', letter, rest @ ..] if b"cCxXyY".contains(letter) => (letter, rest),
            [b'O', letter, rest @ ..] if b"deHImMSuUVwWy".contains(letter) => (letter, rest),
            [letter, rest @ ..] => (letter, rest),
            [] => return Err(specifier),
        };
        match abbreviated(*letter) {
            Some(longer) => self::format(date, longer.as_bytes(), text)?,
            None => text.extend_from_slice(convert(date, *letter).ok_or(specifier)?.as_bytes()),
        }
        format = rest;
    }
    text.extend_from_slice(format);
    Ok(())
}

fn abbreviated(letter: u8) -> Option<&'static str> {
    Some(match letter {
        b'c' => "%a %b %e %H:%M:%S %Y",
        b'D' | b'x' => "%m/%d/%y",
        b'F' => "%Y-%m-%d",
        b'r' => "%I:%M:%S %p",
        b'R' => "%H:%M",
        b'T' | b'X' => "%H:%M:%S",
        _ => return None,
    })
}

fn convert(date: &Date, letter: u8) -> Option<String> {
    let Reading { year, month, day, hour, minute, second } = date.reading;
    let (weekday_name, month_name) = (WEEKDAYS[date.weekday as usize], MONTHS[month as usize - 1]);
    let since_monday = (date.weekday + 6) % 7;
    let two_digits = |number: i64| format!("{number:02}");
    Some(match letter {
        b'a' => weekday_name[..3].into(),
        b'A' => weekday_name.into(),
        b'b' | b'h' => month_name[..3].into(),
        b'B' => month_name.into(),
        b'C' => year.div_euclid(100).to_string(),
        b'd' => two_digits(day),
        b'e' => format!("{day:2}"),
        b'g' => two_digits(iso_week(date).0.rem_euclid(100)),
        b'G' => iso_week(date).0.to_string(),
        b'H' => two_digits(hour),
        b'I' => two_digits((hour + 11) % 12 + 1),
        b'j' => format!("{:03}", date.day_of_year + 1),
        b'm' => two_digits(month),
        b'M' => two_digits(minute),
        b'n' => "\n".into(),
        b'p' => if hour < 12 { "AM" } else { "PM" }.into(),
        b'S' => two_digits(second),
        b't' => "\t".into(),
        b'u' => (since_monday + 1).to_string(),
        b'U' => two_digits((date.day_of_year + 7 - date.weekday) / 7),
        b'V' => two_digits(iso_week(date).1),
        b'w' => date.weekday.to_string(),
        b'W' => two_digits((date.day_of_year + 7 - since_monday) / 7),
        b'y' => two_digits(year.rem_euclid(100)),
        b'Y' => year.to_string(),
        b'z' => {
            let offset = date.zone.ut_offset();
            let (sign, minutes) = (if offset < 0 { '-' } else { '+' }, offset.abs() / 60);
            format!("{sign}{:02}{:02}", minutes / 60, minutes % 60)
        }
        b'Z' => date.zone.time_zone_designation().into(),
        b'%' => "%".into(),
        _ => return None,
    })
}

/// The year and the number of a week, which belongs to the year of its Thursday.
fn iso_week(date: &Date) -> (i64, i64) {
    let days_in =
        |year: i64| 365 + i64::from(year % 4 == 0 && (year % 100 != 0 || year % 400 == 0));
    let (year, thursday) = (date.reading.year, date.day_of_year - (date.weekday + 6) % 7 + 3);
    if thursday < 0 {
        (year - 1, (thursday + days_in(year - 1)) / 7 + 1)
    } else if thursday >= days_in(year) {
        (year + 1, 1)
    } else {
        (year, thursday / 7 + 1)
    }
}
