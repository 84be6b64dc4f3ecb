//! A moment, to the millisecond: RFC 3339 in JSON and a number in SQL.

use std::fmt;
use std::ops::{Add, Sub};
use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[schema(value_type = String, format = DateTime)]
pub struct Time(Timestamp);

impl Time {
    pub fn now() -> Self {
        Self::from_millis(0) + SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
    }

    /// Saturates at the ends of the calendar.
    pub fn from_millis(millis: i64) -> Self {
        let end = if millis < 0 { Timestamp::MIN } else { Timestamp::MAX };
        Self(Timestamp::from_millisecond(millis).unwrap_or(end))
    }

    pub fn millis(self) -> i64 {
        self.0.as_millisecond()
    }

    /// Zero when `earlier` is in fact later.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_millis(u64::try_from(self.millis() - earlier.millis()).unwrap_or(0))
    }
}

/// Such as `90s` or `1h 30m`. humantime panics on a sum at the very end of its range, which no text this short reaches.
pub fn parse_duration(text: &str) -> Result<Duration, &'static str> {
    let digits = |number: &str| number.bytes().filter(u8::is_ascii_digit).count();
    let is_short = text.len() <= 100 && text.split(char::is_alphabetic).all(|number| digits(number) <= 10);
    let duration = is_short.then(|| humantime::parse_duration(text).ok()).flatten();
    duration.ok_or("expected a duration such as 90s, 30m or 12h")
}

impl From<Timestamp> for Time {
    fn from(time: Timestamp) -> Self {
        Self::from_millis(time.as_millisecond())
    }
}

impl From<Time> for Timestamp {
    fn from(time: Time) -> Self {
        time.0
    }
}

fn millis(span: Duration) -> i64 {
    i64::try_from(span.as_millis()).unwrap_or(i64::MAX)
}

impl Add<Duration> for Time {
    type Output = Self;

    fn add(self, span: Duration) -> Self {
        Self::from_millis(self.millis().saturating_add(millis(span)))
    }
}

impl Sub<Duration> for Time {
    type Output = Self;

    fn sub(self, span: Duration) -> Self {
        Self::from_millis(self.millis().saturating_sub(millis(span)))
    }
}

/// For people: `2026-03-01 14:05 UTC`.
impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0.strftime("%Y-%m-%d %H:%M UTC").to_string())
    }
}
