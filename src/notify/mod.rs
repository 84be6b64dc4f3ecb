//! Tells other systems about plans, by webhook.

mod delivery;
mod message;

use serde::Deserialize;

use crate::keyring::Secret;
use crate::plan::policy::Names;
use crate::plan::string_enum;
pub use delivery::{ATTEMPT_TIMEOUT, WebhookClient};
pub use message::{body, rollout_body};

string_enum! {
    /// `decided` is approved, rejected or overridden. `ended` is the end of an execution, a cancellation or an expiry.
    pub enum Occasion {
        AwaitingApproval = "awaitingApproval",
        Decided = "decided",
        Ended = "ended",
        Drifted = "drifted",
    }
}

string_enum! {
    #[derive(Default)]
    pub enum Format {
        #[default]
        Json = "json",
        Slack = "slack",
    }
}

/// A receiver, as the configuration file describes it.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Receiver {
    pub name: String,
    /// A secret, since a chat's webhook URL is its password.
    pub url: Secret,
    #[serde(default)]
    pub format: Format,
    /// Signs each delivery.
    pub secret: Option<Secret>,
    #[serde(default = "every_event")]
    pub events: Vec<Occasion>,
    #[serde(default)]
    pub clusters: Names,
    #[serde(default)]
    pub namespaces: Names,
}

fn every_event() -> Vec<Occasion> {
    Occasion::ALL.to_vec()
}
