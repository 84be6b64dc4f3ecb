//! A rollout: stages of ordinary plans, which keep their own digest, scope, policy and execution.

pub mod order;
pub mod progress;
pub mod soak;
mod view;

use std::num::NonZeroUsize;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
pub use view::{Member, Rollout, RolloutExecution, RolloutStage};

use super::Target;
use super::options::Timeout;

pub const MOST_STAGES: usize = 50;
pub const MOST_PLANS: usize = 1000;
const DEFAULT_CONCURRENCY: NonZeroUsize = NonZeroUsize::MIN.saturating_add(9);
const LONGEST_NAME: usize = 63;

/// A stage as it is stored.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Stage {
    pub name: String,
    pub pace: Pace,
    pub entries: Vec<Entry>,
    pub unplanned: Vec<Unplanned>,
}

/// How carefully a stage is executed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Pace {
    /// The most plans that run at once.
    #[schema(value_type = usize, minimum = 1)]
    pub concurrency: NonZeroUsize,
    /// How many plans may fail without halting the rollout.
    pub tolerance: usize,
    /// How long the workloads must be ready before the next stage starts.
    #[schema(value_type = Option<String>)]
    pub soak: Option<Timeout>,
}

impl Pace {
    pub fn new(concurrency: Option<NonZeroUsize>, tolerance: Option<usize>, soak: Option<Timeout>) -> Self {
        Self { concurrency: concurrency.unwrap_or(DEFAULT_CONCURRENCY), tolerance: tolerance.unwrap_or(0), soak }
    }
}

/// A plan in a stage.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    pub id: String,
    pub target: Target,
    pub digest: String,
    /// A hash of its breaking findings, which its own digest leaves out.
    pub breakage: Option<String>,
}

/// A target for which no plan could be made. It counts as a failure of its stage.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Unplanned {
    pub cluster: String,
    pub namespace: String,
    pub set: Option<String>,
    /// Why, in the words of whoever made the rollout.
    pub message: String,
    /// The cluster did not answer.
    #[serde(default)]
    pub unreachable: bool,
}

impl Unplanned {
    pub fn new(Target { cluster, namespace, set }: Target, message: String, unreachable: bool) -> Self {
        Self { cluster, namespace, set, message, unreachable }
    }

    pub fn target(&self) -> Target {
        Target { cluster: self.cluster.clone(), namespace: self.namespace.clone(), set: self.set.clone() }
    }
}

/// A plan's place in its rollout.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Membership {
    /// The rollout's.
    pub id: String,
    pub stage: String,
}

impl Stage {
    pub fn targets(&self) -> impl Iterator<Item = Target> {
        self.entries.iter().map(|entry| entry.target.clone()).chain(self.unplanned.iter().map(Unplanned::target))
    }

    /// What the rollout's digest takes from it. Plans count by what they do, and not by their ids.
    pub fn for_digest(&self) -> impl Serialize {
        let plans: Vec<_> = self.entries.iter().map(|entry| (&entry.target, &entry.digest, &entry.breakage)).collect();
        let unplanned: Vec<_> = self.unplanned.iter().map(Unplanned::target).collect();
        (&self.name, self.pace, plans, unplanned)
    }
}

/// For the name of a rollout or of a stage.
pub fn check_name(name: &str) -> Result<(), String> {
    let length = name.chars().count();
    let is_one_line = name.trim() == name && !name.contains(char::is_control);
    if (1..=LONGEST_NAME).contains(&length) && is_one_line {
        return Ok(());
    }
    Err(format!("a name is one line of 1 to {LONGEST_NAME} characters, with no space at either end"))
}
