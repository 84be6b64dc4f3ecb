//! Bodies of API requests and replies, shared by the server and the command line. Plans and executions are in `plan`.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::plan::options::Timeout;
use crate::plan::rollout::{Pace, Unplanned};
use crate::plan::{ObjectRef, PlanObject, PlanState, Time, Waiting};

/// An error, as `application/problem+json` (RFC 9457).
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Problem {
    /// Always `about:blank`: `reason` tells problems apart.
    #[serde(rename = "type", default)]
    pub kind: String,
    pub title: String,
    pub status: u16,
    /// One UpperCamelCase word for programs.
    pub reason: String,
    /// For people: the cause and the place.
    pub detail: String,
    /// Where the input cannot be read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<crate::manifest::Source>,
}

/// Part of a list.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Page<T> {
    pub items: Vec<T>,
    /// Pass it as `cursor` for the next page. Null on the last.
    pub next: Option<String>,
}

/// Which plans to list. Text is compared in any case.
#[derive(Debug, Clone, Default, Serialize, Deserialize, IntoParams)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct PlanFilter {
    #[param(inline)]
    pub state: Option<PlanState>,
    pub cluster: Option<String>,
    /// The plan's default namespace; with `kind` or `name`, the object's.
    pub namespace: Option<String>,
    pub set: Option<String>,
    pub title: Option<String>,
    pub repository: Option<String>,
    pub pull_request: Option<String>,
    pub commit: Option<String>,
    pub author: Option<String>,
    /// Plans that write an object of this kind, such as `Deployment`.
    pub kind: Option<String>,
    /// Plans that write an object of this name, or `namespace/name`.
    pub name: Option<String>,
    /// Plans that replan, revert or undo drift from the plan with this id.
    pub based_on: Option<String>,
    /// Words that must each be in the title, repository, commit, target, author or id, or name a pull request (`#12`)
    /// or an object that the plan writes (`web`, `shop/web`, `Deployment/web`).
    pub search: Option<String>,
    /// Only pending plans that the caller can approve.
    pub awaiting_me: Option<bool>,
    /// Only plans that belong to no rollout.
    pub standalone: Option<bool>,
    /// At most this many: 50 by default, 500 at the most.
    pub limit: Option<u32>,
    /// The `next` of the page before.
    pub cursor: Option<String>,
}

/// Which objects of a plan to list.
#[derive(Debug, Clone, Default, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ObjectFilter {
    /// Only those that are written in this stage of the schedule.
    pub stage: Option<u32>,
    /// At most this many: 50 by default, 500 at the most.
    pub limit: Option<u32>,
    /// The `next` of the page before.
    pub cursor: Option<String>,
}

/// An object with its place in its plan.
#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct IndexedObject {
    /// Its position in the plan's `objects`, from 0.
    pub index: usize,
    #[serde(flatten)]
    pub object: PlanObject,
}

/// Approves a plan.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewApproval {
    /// The digest of the plan that was reviewed.
    pub digest: String,
    pub comment: Option<String>,
}

/// Rejects a plan.
#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewRejection {
    /// When given, it must be the plan's.
    pub digest: Option<String>,
    pub comment: Option<String>,
}

/// Asks for an execution: at once, later, or in an emergency.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct NewExecution {
    /// It starts then, or once a freeze that holds it then has ended. This replaces an earlier `notBefore`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub not_before: Option<Time>,
    #[serde(rename = "override", skip_serializing_if = "Option::is_none")]
    pub emergency: Option<NewOverride>,
}

/// Executes in spite of a freeze or missing approvals. Only for members of the policy's `overrideGroups`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewOverride {
    #[schema(min_length = 1, max_length = 1000)]
    pub reason: String,
}

/// Makes a rollout of plans that have not run.
#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct NewRollout {
    pub title: Option<String>,
    /// In the order in which they run. Only a pull request's rollout can have none.
    pub stages: Vec<NewStage>,
    pub repository: Option<String>,
    /// It supersedes this pull request's earlier rollouts of the same `name`.
    pub pull_request: Option<String>,
    pub commit: Option<String>,
    pub name: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewStage {
    #[schema(min_length = 1, max_length = 63)]
    pub name: String,
    /// Their ids.
    pub plans: Vec<String>,
    #[serde(default)]
    pub unplanned: Vec<Unplanned>,
    /// The most plans that run at once: 10 by default.
    #[schema(value_type = Option<usize>, minimum = 1)]
    pub concurrency: Option<NonZeroUsize>,
    /// How many plans may fail without halting the rollout: none by default.
    pub tolerance: Option<usize>,
    /// How long the workloads must be ready before the next stage starts, such as `10m`.
    #[schema(value_type = Option<String>)]
    pub soak: Option<Timeout>,
}

impl NewStage {
    /// Without plans as yet.
    pub fn new(name: String, Pace { concurrency, tolerance, soak }: Pace) -> Self {
        let (concurrency, tolerance) = (Some(concurrency), Some(tolerance));
        Self { name, plans: Vec::new(), unplanned: Vec::new(), concurrency, tolerance, soak }
    }
}

/// Approves or rejects the plans of a rollout.
#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct RolloutDecision {
    /// The digest of the rollout that was reviewed.
    pub digest: String,
    pub comment: Option<String>,
    /// Only the plans of this stage.
    pub stage: Option<String>,
}

/// Which plans of a rollout to plan again. By default, all that have not succeeded.
#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct RolloutReplan {
    /// Only those of this stage.
    pub stage: Option<String>,
    /// Only those of this cluster.
    pub cluster: Option<String>,
    /// Only those of this set.
    pub set: Option<String>,
}

/// Which rollouts to list.
#[derive(Debug, Clone, Default, Serialize, Deserialize, IntoParams)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct RolloutFilter {
    pub repository: Option<String>,
    pub pull_request: Option<String>,
    /// Only those with a plan that the caller can approve.
    pub awaiting_me: Option<bool>,
    /// At most this many: 50 by default, 500 at the most.
    pub limit: Option<u32>,
    /// The `next` of the page before.
    pub cursor: Option<String>,
}

/// How some manifests compare with those that a plan was made from. Order and formatting do not count.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Comparison {
    pub same: bool,
    pub added: Vec<ObjectRef>,
    pub removed: Vec<ObjectRef>,
    pub changed: Vec<ObjectRef>,
}

/// The data of a `progress` event.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Progress {
    pub state: PlanState,
    /// The latest execution.
    pub execution_id: Option<String>,
    /// Objects planned while `planning`; later, objects that have an outcome.
    pub done: usize,
    pub total: usize,
    /// What holds the latest execution up just now.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub waiting: Vec<Waiting>,
}

/// A cluster that plans can name.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct ClusterInfo {
    pub name: String,
    /// The namespace for objects that name none, unless the plan gives one.
    pub namespace: String,
    /// Whether a plan that names no cluster means this one.
    pub default: bool,
    /// From the service's configuration.
    #[serde(default)]
    pub labels: BTreeMap<String, String>,
    /// Null until the first call to it has ended.
    #[serde(default)]
    pub health: Option<ClusterHealth>,
}

/// Whether a cluster answers and takes the service's credentials, as its latest call showed.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClusterHealth {
    pub healthy: bool,
    /// Why it cannot be used.
    pub problem: Option<String>,
    pub checked_at: Time,
}

/// Names a set.
#[derive(Debug, Clone, Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub struct SetKey {
    pub cluster: String,
    /// The default namespace of the set's plans.
    pub namespace: String,
    pub name: String,
}

/// A named group of objects, known from the plans executed for it.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Set {
    pub cluster: String,
    pub namespace: String,
    pub name: String,
    /// The plan whose manifests the set was last brought to.
    pub plan_id: String,
    pub executed_at: Time,
    pub objects: usize,
    /// The latest check since then.
    pub drift: Option<Drift>,
}

/// What planning a set's last executed manifests again found.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Drift {
    pub checked_at: Time,
    /// Objects that differ from the manifests.
    pub drifted: usize,
    /// Objects that could not be checked.
    pub errors: usize,
    /// The plan that shows the differences, and undoes them once approved and executed.
    pub plan_id: Option<String>,
    /// Why a scheduled check could not be made.
    #[serde(default)]
    pub skipped: Option<String>,
}

impl Drift {
    /// What a check has found just now.
    pub fn new(drifted: usize, errors: usize) -> Self {
        Self { checked_at: Time::now(), drifted, errors, plan_id: None, skipped: None }
    }
}

/// Who did what.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct AuditEntry {
    pub id: i64,
    pub at: Time,
    pub actor: String,
    /// Such as `plan.created`, `plan.approved`, `execution.succeeded` or `token.revoked`.
    pub action: String,
    pub plan_id: Option<String>,
    pub detail: String,
}

/// Which entries of the audit log to list.
#[derive(Debug, Clone, Default, Serialize, Deserialize, IntoParams)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct AuditFilter {
    /// The id or short id of a plan, whose timeline anyone who can see the plan may read. Without it the caller must be an admin.
    pub plan: Option<String>,
    pub actor: Option<String>,
    pub action: Option<String>,
    /// At most this many: 50 by default, 500 at the most.
    pub limit: Option<u32>,
    /// The `next` of the page before.
    pub cursor: Option<String>,
}
