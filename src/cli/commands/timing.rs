//! The flags that say when an execution starts.

use jiff::Timestamp;

use crate::plan::{Time, parse_duration};
use crate::wire::{NewExecution, NewOverride};

#[derive(Debug, clap::Args)]
pub struct Timing {
    /// Schedule it, and return: for a time such as 2030-01-07T06:00:00Z, a delay such as 2h, or now. It also waits for a
    /// freeze to end
    #[arg(long, value_name = "TIME", value_parser = time)]
    not_before: Option<Time>,
    /// In an emergency: execute in spite of a freeze or missing approvals. Only for the policy's overrideGroups
    #[arg(long = "override", value_name = "REASON", conflicts_with = "not_before")]
    emergency: Option<String>,
}

impl Timing {
    pub fn request(self) -> NewExecution {
        NewExecution { not_before: self.not_before, emergency: self.emergency.map(|reason| NewOverride { reason }) }
    }
}

fn time(text: &str) -> Result<Time, &'static str> {
    if text == "now" {
        return Ok(Time::now());
    } else if let Ok(delay) = parse_duration(text) {
        return Ok(Time::now() + delay);
    }
    let expected = "expected a time with its offset, such as 2030-01-07T06:00:00+01:00, a delay such as 2h, or now";
    text.parse::<Timestamp>().map(Time::from).map_err(|_| expected)
}
