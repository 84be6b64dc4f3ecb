//! The clock of a stage's soak. Time counts only while all workloads are ready, so that an autoscaler's new pod
//! delays a rollout and a crashing one halts it.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::plan::Time;

/// Of a longer time in which nobody looked, as while the service was down, only this much counts.
const LONGEST_GAP: Duration = Duration::from_secs(60);

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Clock {
    ready_for: Duration,
    unready_for: Duration,
    /// When the workloads were last looked at, and whether all were ready.
    last: Option<(Time, bool)>,
}

impl Clock {
    pub fn note(&mut self, now: Time, is_ready: bool) {
        if let Some((then, was_ready)) = self.last.replace((now, is_ready)) {
            let counter = if was_ready && is_ready { &mut self.ready_for } else { &mut self.unready_for };
            *counter += now.since(then).min(LONGEST_GAP);
        }
    }

    /// How much of the soak time is still to pass.
    pub fn left(&self, soak: Duration) -> Duration {
        soak.saturating_sub(self.ready_for)
    }

    /// In all, not at a stretch.
    pub fn unready_for(&self) -> Duration {
        self.unready_for
    }
}

/// How often the workloads are looked at.
pub fn interval(soak: Duration) -> Duration {
    (soak / 20).clamp(Duration::from_millis(500), LONGEST_GAP / 4)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_time_between_two_ready_readings_counts() {
        for (readings, left, unready) in [
            (&[(0, true)][..], 100, 0),
            (&[(0, true), (10, true), (30, true)], 70, 0),
            (&[(0, false), (10, true), (20, true)], 90, 10),
            (&[(0, true), (10, false), (20, true), (30, false)], 100, 30),
            (&[(0, true), (5000, true)], 40, 0),
        ] {
            let mut clock = Clock::default();
            readings.iter().for_each(|(second, is_ready)| clock.note(Time::from_millis(second * 1000), *is_ready));
            let found = (clock.left(Duration::from_secs(100)).as_secs(), clock.unready_for().as_secs());
            assert_eq!(found, (left, unready), "{readings:?}");
        }
    }
}
