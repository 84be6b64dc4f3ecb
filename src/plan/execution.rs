//! One attempt to carry out a plan.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::{Action, Failure, ObjectRef, Override, Time, string_enum};
use crate::diff::Change;

string_enum! {
    /// `queued` while it waits for its `notBefore`, for a worker, or for another execution that touches the same objects.
    pub enum ExecutionState {
        Queued = "queued",
        Running = "running",
        Succeeded = "succeeded",
        Failed = "failed",
        Stale = "stale",
        Cancelled = "cancelled",
    }
}

impl ExecutionState {
    pub fn has_ended(self) -> bool {
        !matches!(self, Self::Queued | Self::Running)
    }
}

/// One attempt to carry out a plan.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Execution {
    pub id: String,
    pub plan_id: String,
    pub state: ExecutionState,
    pub requested_by: String,
    pub created_at: Time,
    /// The time that it was scheduled for.
    #[serde(default)]
    pub not_before: Option<Time>,
    #[serde(default, rename = "override")]
    pub emergency: Option<Override>,
    pub started_at: Option<Time>,
    pub ended_at: Option<Time>,
    /// In the order in which they happened.
    pub outcomes: Vec<Outcome>,
    /// The objects whose change would now differ from the approved one.
    pub stale: Vec<StaleObject>,
    /// A failure that belongs to no single object.
    pub error: Option<Failure>,
    /// What holds it up just now. Empty once it has ended.
    #[serde(default)]
    pub waiting: Vec<Waiting>,
}

string_enum! {
    pub enum WaitingFor {
        Readiness = "readiness",
        Deletion = "deletion",
        Kind = "kind",
        Webhook = "webhook",
        Cluster = "cluster",
        Queue = "queue",
        Stop = "stop",
        Schedule = "schedule",
        Freeze = "freeze",
        Approval = "approval",
        Soak = "soak",
    }
}

/// One thing that an execution waits for.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Waiting {
    /// `readiness`, `deletion`, `kind`, `webhook`, `cluster`, `queue`, `stop`, `schedule`, `freeze`, `approval` or `soak`.
    #[schema(value_type = String)]
    pub reason: WaitingFor,
    pub object: Option<ObjectRef>,
    /// For people, such as "Deployment shop/web: 1 of 3 pods ready".
    pub message: String,
    /// When the wait times out.
    pub until: Option<Time>,
}

impl Waiting {
    /// For a wait that concerns no single object.
    pub fn new(reason: WaitingFor, message: impl Into<String>) -> Self {
        Self { reason, object: None, message: message.into(), until: None }
    }

    /// The message, with the time that is left.
    pub fn describe(&self, now: Time) -> String {
        match self.until.map(|until| until.millis().saturating_sub(now.millis()) / 1000) {
            None => self.message.clone(),
            Some(seconds @ 60..) => format!("{}, {} min left", self.message, seconds / 60),
            Some(seconds) => format!("{}, {} s left", self.message, seconds.max(0)),
        }
    }
}

string_enum! {
    /// How the wait for a written object ended.
    pub enum ReadyState {
        Ready = "ready",
        NotReady = "notReady",
        Interrupted = "interrupted",
    }
}

string_enum! {
    pub enum OutcomeResult {
        Created = "created",
        Patched = "patched",
        Replaced = "replaced",
        Deleted = "deleted",
        Unchanged = "unchanged",
        Failed = "failed",
        Skipped = "skipped",
    }
}

/// What happened to one object.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Outcome {
    /// The object's position in the plan's `objects`, from 0.
    pub index: usize,
    #[serde(flatten)]
    pub target: ObjectRef,
    pub result: OutcomeResult,
    /// Whether the written object shows the approved change. Null when the object was skipped or not written.
    pub as_planned: Option<bool>,
    pub error: Option<Failure>,
    pub warnings: Vec<String>,
    /// The object as it was after a wait, masked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub object: Option<Value>,
    /// How the wait after its write ended: `ready`, `notReady` (it is written, but failed or timed out) or
    /// `interrupted` (the execution stopped first). Null if it was not waited for.
    #[serde(default)]
    #[schema(value_type = Option<String>)]
    pub readiness: Option<ReadyState>,
    /// The last log lines of a pod that failed, with the plan's secret values hidden.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub logs: Vec<String>,
    pub at: Time,
}

/// An object whose change would now differ from the approved one.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct StaleObject {
    /// The object's position in the plan's `objects`, from 0.
    pub index: usize,
    #[serde(flatten)]
    pub target: ObjectRef,
    /// How it differs, as a sentence.
    pub message: String,
    pub approved_action: Action,
    /// What a fresh plan would do.
    pub action: Action,
    pub changes: Vec<Change>,
    pub diff: String,
    /// The fields that another manager has changed and now owns. `changes` then shows what taking them over would do.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conflicts: Vec<String>,
}
