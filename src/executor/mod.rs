//! Carries out an approved plan, and only while it is still the approved one.

use serde::{Deserialize, Serialize};

use crate::cluster::Cluster;
use crate::manifest::Input;
use crate::plan::{Failure, Outcome, PlanObject, PlanOptions, StaleObject};
use crate::planner::Step;

/// One execution of a plan.
pub struct Run {
    pub cluster: Cluster,
    pub options: PlanOptions,
    pub digest_key: [u8; 32],
    pub objects: Vec<PlanObject>,
    pub steps: Vec<Step>,
    /// What this execution did before a crash.
    pub past: Vec<Entry>,
    /// What earlier, failed executions of the same plan did, oldest first.
    pub earlier: Vec<Entry>,
}

/// What the journal holds about one object in one execution.
#[derive(Clone)]
pub struct Entry {
    pub index: usize,
    /// The latest one.
    pub intent: Option<Intent>,
    pub outcome: Option<Outcome>,
}

/// A write that is about to be sent. It is stored, and may hold Secret values.
#[derive(Clone, Serialize, Deserialize)]
pub struct Intent {}

/// The durable record of an execution. Calls may overlap.
pub trait Journal: Sync {
    /// Returns once the intent is durable. A second intent for an object replaces the first.
    fn intend(&self, index: usize, intent: Intent) -> impl Future<Output = Result<(), Halt>> + Send;
    /// Each object's outcome is recorded once.
    fn record(&self, outcomes: Vec<Outcome>) -> impl Future<Output = Result<(), Halt>> + Send;
    /// Whether this process still holds the lease. Asked right before every write.
    fn may_write(&self) -> Result<(), Halt>;
    /// Asked between objects.
    fn cancelled(&self) -> bool;
}

/// This process must leave the execution as it is, for whoever resumes it.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{0}")]
pub struct Halt(pub String);

/// How an execution ended. Every object has an outcome by then.
#[derive(Debug)]
pub enum Verdict {
    Succeeded,
    /// With the failure, when it belongs to no single object.
    Failed(Option<Failure>),
    Stale(Vec<StaleObject>),
    Cancelled,
}

pub async fn execute(_run: Run, _journal: &impl Journal) -> Result<Verdict, Halt> {
    Err(Halt("the executor is not built".into()))
}

#[derive(Debug, thiserror::Error)]
#[error("the plan's executions changed nothing, so there is nothing to revert")]
pub struct NothingToRevert;

/// The inputs and options of an ordinary plan that restores what the executions of a plan changed.
/// `entries` are those of all its executions, oldest first.
pub fn revert(
    _options: &PlanOptions,
    _objects: &[PlanObject],
    _steps: &[Step],
    _entries: &[Entry],
) -> Result<(Vec<Input>, PlanOptions), NothingToRevert> {
    Err(NothingToRevert)
}
