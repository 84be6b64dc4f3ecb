//! Times at which nothing is executed: between two dates, or in a window of each week.

use jiff::civil::{self, Weekday};
use jiff::tz::{Disambiguation, TimeZone};
use jiff::{Timestamp, ToSpan};
use serde::Deserialize;

use super::Names;
use crate::plan::{Hold, HoldReason, Time};

#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "Written")]
pub struct Freeze {
    pub name: String,
    pub clusters: Names,
    pub namespaces: Names,
    period: Period,
}

#[derive(Debug, Clone)]
enum Period {
    Once { from: Time, until: Time },
    Weekly { from: WeeklyTime, until: WeeklyTime, zone: TimeZone },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct WeeklyTime(Weekday, civil::Time);

impl Freeze {
    /// The period that is in force, or else the next one.
    pub fn hold(&self, now: Time) -> Option<Hold> {
        let (from, until) = match &self.period {
            Period::Once { from, until } => Some((*from, *until)).filter(|_| now < *until)?,
            Period::Weekly { from, until, zone } => window(*from, *until, zone, now)?,
        };
        let name = &self.name;
        let message = if from <= now {
            format!("the freeze {name} holds it until {until}")
        } else {
            format!("the freeze {name} will hold it from {from} until {until}")
        };
        Some(Hold { from: Some(from), until: Some(until), ..Hold::new(HoldReason::Freeze, name, message) })
    }
}

/// The first window that has not ended. Its ends follow the zone's clocks, so it can be an hour shorter or longer.
fn window(from: WeeklyTime, until: WeeklyTime, zone: &TimeZone, now: Time) -> Option<(Time, Time)> {
    let today = zone.to_datetime(now.into()).date();
    let days = match until.0.since(from.0) {
        0 if until.1 <= from.1 => 7,
        days => days,
    };
    let first_days = today.checked_sub(7.days()).ok()?.series(1.day()).filter(|day| day.weekday() == from.0);
    let ends = |day: civil::Date| {
        let last_day = day.checked_add(days.days()).ok()?;
        let start = in_zone(day.to_datetime(from.1), zone, Disambiguation::Earlier);
        start.zip(in_zone(last_day.to_datetime(until.1), zone, Disambiguation::Later))
    };
    first_days.take(3).filter_map(ends).find(|(_, end)| now < *end)
}

/// Where the clocks skip or repeat a time, a freeze starts at the earlier reading and ends at the later.
fn in_zone(time: civil::DateTime, zone: &TimeZone, side: Disambiguation) -> Option<Time> {
    zone.to_ambiguous_timestamp(time).disambiguate(side).ok().map(Time::from)
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Written {
    name: String,
    #[serde(default)]
    clusters: Names,
    #[serde(default)]
    namespaces: Names,
    from: Moment,
    until: Moment,
    time_zone: Option<Zone>,
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
enum Moment {
    Exact(Timestamp),
    Local(civil::DateTime),
    Weekly(WeeklyTime),
}

impl TryFrom<String> for Moment {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let weekly = ["%a %H:%M", "%A %H:%M"].iter().find_map(|format| {
            let parsed = jiff::fmt::strtime::parse(format, &text).ok()?;
            Some(Self::Weekly(WeeklyTime(parsed.weekday()?, parsed.to_time().ok()?)))
        });
        let dated = || text.parse().map(Self::Exact).or_else(|_| text.parse().map(Self::Local)).ok();
        weekly.or_else(dated).ok_or("expected a time such as 2030-12-20T18:00:00Z, 2030-12-20 or Fri 16:00")
    }
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Zone(TimeZone);

impl TryFrom<String> for Zone {
    type Error = &'static str;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        TimeZone::get(&name).map(Self).map_err(|_| "expected the name of a time zone, such as Europe/Berlin or UTC")
    }
}

impl TryFrom<Written> for Freeze {
    type Error = &'static str;

    fn try_from(Written { name, clusters, namespaces, from, until, time_zone }: Written) -> Result<Self, Self::Error> {
        let zone = time_zone.map(|Zone(zone)| zone);
        let zone = || zone.clone().ok_or("a freeze whose times have no offset needs a timeZone");
        let exact = |moment, side| match moment {
            Moment::Exact(time) => Ok(Time::from(time)),
            Moment::Local(time) => in_zone(time, &zone()?, side).ok_or("the date is out of range"),
            Moment::Weekly(_) => Err("from and until must both be dates, or both be days of the week"),
        };
        let period = match (from, until) {
            (Moment::Weekly(from), Moment::Weekly(until)) => Period::Weekly { from, until, zone: zone()? },
            (from, until) => Period::Once {
                from: exact(from, Disambiguation::Earlier)?,
                until: exact(until, Disambiguation::Later)?,
            },
        };
        match period {
            Period::Once { from, until } if until <= from => Err("a freeze must end after it begins"),
            Period::Weekly { from, until, .. } if until == from => Err("a freeze must end after it begins"),
            period => Ok(Self { name, clusters, namespaces, period }),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn freeze(from: &str, until: &str, zone: &str) -> Freeze {
        serde_json::from_value(json!({"name": "f", "from": from, "until": until, "timeZone": zone})).unwrap()
    }

    fn time(text: &str) -> Time {
        format!("{text}Z").parse::<Timestamp>().unwrap().into()
    }

    #[test]
    fn the_period_in_force_or_the_next_one_is_found() {
        let weekend = freeze("Fri 16:00", "monday 08:00", "Europe/Berlin");
        let all_but_an_hour = freeze("Wed 10:00", "Wed 09:00", "UTC");
        let holidays = freeze("2030-12-20", "2031-01-04T00:00:00Z", "Asia/Tokyo");
        let night = freeze("Sun 02:15", "Sun 02:45", "Europe/Berlin");
        for (freeze, now, expected) in [
            // The clocks skip that half hour, and then repeat it.
            (&night, "2030-03-30T12:00", Some(("2030-03-31T00:15", "2030-03-31T01:45"))),
            (&night, "2030-10-26T12:00", Some(("2030-10-27T00:15", "2030-10-27T01:45"))),
            (&weekend, "2030-01-03T12:00", Some(("2030-01-04T15:00", "2030-01-07T07:00"))),
            (&weekend, "2030-01-07T06:59", Some(("2030-01-04T15:00", "2030-01-07T07:00"))),
            (&weekend, "2030-01-07T07:00", Some(("2030-01-11T15:00", "2030-01-14T07:00"))),
            // The clocks go forward on that Sunday.
            (&weekend, "2030-03-30T12:00", Some(("2030-03-29T15:00", "2030-04-01T06:00"))),
            (&all_but_an_hour, "2030-01-09T08:30", Some(("2030-01-02T10:00", "2030-01-09T09:00"))),
            (&all_but_an_hour, "2030-01-09T09:30", Some(("2030-01-09T10:00", "2030-01-16T09:00"))),
            (&holidays, "2030-01-01T00:00", Some(("2030-12-19T15:00", "2031-01-04T00:00"))),
            (&holidays, "2031-01-04T00:00", None),
        ] {
            let found = freeze.hold(time(now)).map(|hold| (hold.from.unwrap(), hold.until.unwrap()));
            assert_eq!(found, expected.map(|(from, until)| (time(from), time(until))), "{now}");
        }
    }

    #[test]
    fn a_weekly_window_is_in_force_exactly_when_the_local_clock_is_in_it() {
        let mut random = fastrand::Rng::with_seed(16);
        let days = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"];
        let zone = TimeZone::get("America/New_York").unwrap();
        for _ in 0..2000 {
            // No end lies in an hour that the clocks skip or repeat.
            let [from, until] = [(); 2].map(|()| (random.usize(..7), random.i8(4..24)));
            let now = time("2030-01-01T00:00") + std::time::Duration::from_secs(random.u64(..400 * 86_400));
            let local = zone.to_datetime(now.into());
            let clock = (usize::try_from(local.weekday().to_monday_zero_offset()).unwrap(), local.hour());
            let inside = if from < until { from <= clock && clock < until } else { from <= clock || clock < until };
            let text = |(day, hour): (usize, i8)| format!("{} {hour:02}:00", days[day]);
            if from != until {
                let hold = freeze(&text(from), &text(until), "America/New_York").hold(now).unwrap();
                assert_eq!(hold.is_in_force(now), inside, "{from:?} to {until:?} at {local}");
            }
        }
    }
}
