//! A rollout as one reader sees it: with only the plans that are within their scope.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Pace, Unplanned};
use crate::plan::{
    Approval, CiOrigin, Decision, ExecutionState, Failure, FindingCounts, Hold, Need, Override, PlanHeader, PlanState,
    Summary, Target, Time, Waiting, WaitingFor,
};

/// Named stages of plans, which are approved and executed together. It holds only what is within the caller's scope.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Rollout {
    pub id: String,
    pub title: Option<String>,
    /// Tells it from other rollouts of the same pull request.
    pub name: Option<String>,
    pub state: PlanState,
    /// What an approval names: a keyed hash of the plans' digests, their order and the stages' settings.
    pub digest: String,
    pub stages: Vec<RolloutStage>,
    /// The latest.
    pub execution: Option<RolloutExecution>,
    pub author: String,
    pub repository: Option<String>,
    pub pull_request: Option<String>,
    /// The pull request's head.
    pub commit: Option<String>,
    /// What the CI system's own signed token said of the job that made it.
    pub verified: Option<CiOrigin>,
    /// The rollout that this one undoes.
    pub reverts: Option<String>,
    pub superseded_by: Option<String>,
    pub created_at: Time,
    /// Its page in the web UI.
    pub url: String,
    /// The service itself keeps the pull request's comment and status up to date.
    pub reported_by_service: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct RolloutStage {
    pub name: String,
    pub state: PlanState,
    /// The ids of its plans.
    pub plans: Vec<String>,
    /// The same plans, in brief.
    pub members: Vec<Member>,
    pub unplanned: Vec<Unplanned>,
    #[serde(flatten)]
    pub pace: Pace,
}

/// A plan of a rollout, in brief.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Member {
    pub id: String,
    pub cluster: String,
    pub namespace: String,
    pub set: Option<String>,
    pub state: PlanState,
    pub summary: Summary,
    pub findings: FindingCounts,
    pub approved_by: Vec<String>,
    pub rejection: Option<Approval>,
    /// The approvals that it still lacks.
    pub needs: Vec<Need>,
    pub holds: Vec<Hold>,
    pub url: String,
}

/// One attempt to carry out a rollout.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct RolloutExecution {
    /// `queued` until `notBefore`.
    pub state: ExecutionState,
    pub requested_by: String,
    pub created_at: Time,
    pub not_before: Option<Time>,
    #[serde(rename = "override")]
    pub emergency: Option<Override>,
    pub ended_at: Option<Time>,
    /// What holds it up, other than plans that are running.
    pub waiting: Option<Waiting>,
    /// Why it stopped.
    pub error: Option<Failure>,
}

impl RolloutExecution {
    /// Whether it goes no further unless someone acts.
    pub fn is_at_rest(&self) -> bool {
        self.state.has_ended() || self.waiting.as_ref().is_some_and(|waiting| waiting.reason == WaitingFor::Approval)
    }
}

impl Rollout {
    pub fn members(&self) -> impl Iterator<Item = &Member> + Clone {
        self.stages.iter().flat_map(|stage| &stage.members)
    }

    pub fn unplanned(&self) -> impl Iterator<Item = &Unplanned> + Clone {
        self.stages.iter().flat_map(|stage| &stage.unplanned)
    }

    pub fn targets(&self) -> impl Iterator<Item = Target> {
        self.stages.iter().flat_map(RolloutStage::targets)
    }

    /// Of all plans together.
    pub fn summary(&self) -> Summary {
        self.members().map(|member| member.summary).sum()
    }

    pub fn findings(&self) -> FindingCounts {
        self.members().map(|member| member.findings).sum()
    }

    pub fn has_pending_plans(&self) -> bool {
        self.members().any(|member| member.state == PlanState::Pending)
    }
}

impl RolloutStage {
    pub fn targets(&self) -> impl Iterator<Item = Target> {
        self.members.iter().map(Member::target).chain(self.unplanned.iter().map(Unplanned::target))
    }
}

impl Member {
    pub fn target(&self) -> Target {
        Target { cluster: self.cluster.clone(), namespace: self.namespace.clone(), set: self.set.clone() }
    }
}

impl From<PlanHeader> for Member {
    fn from(plan: PlanHeader) -> Self {
        let PlanHeader { id, cluster, namespace, set, state, summary, findings, approvals, needs, holds, url, .. } =
            plan;
        let rejection = approvals.iter().find(|approval| approval.decision == Decision::Rejected).cloned();
        let approvals = approvals.into_iter().filter(|approval| approval.decision == Decision::Approved);
        let approved_by = approvals.map(|approval| approval.by).collect();
        Self { id, cluster, namespace, set, state, summary, findings, approved_by, rejection, needs, holds, url }
    }
}
