//! A plan as a whole.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::rollout::Membership;
use super::{
    Failure, Hold, Override, PlanObject, PlanOptions, PlanState, RiskKind, Severity, Summary, Time, string_enum,
};

/// A plan with its objects.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Plan {
    #[serde(flatten)]
    pub header: PlanHeader,
    pub objects: Vec<PlanObject>,
}

/// Everything about a plan but its objects.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct PlanHeader {
    pub id: String,
    pub state: PlanState,
    /// What an approval names: a keyed hash of the cluster, the options that affect writes, the objects and their
    /// changes. Empty until the plan is worked out.
    pub digest: String,
    pub summary: Summary,
    pub risks: Vec<RiskCount>,
    #[serde(default)]
    pub findings: FindingCounts,
    /// How many of the objects to be written got a warning from the API server.
    #[serde(default)]
    pub server_warnings: usize,
    /// About the plan as a whole. Each object has its own too.
    pub warnings: Vec<String>,
    /// Why a plan made in the background has no objects.
    pub error: Option<Failure>,
    pub cluster: String,
    /// The namespace for objects that name none.
    pub namespace: String,
    pub set: Option<String>,
    pub title: Option<String>,
    pub repository: Option<String>,
    pub pull_request: Option<String>,
    pub commit: Option<String>,
    /// Null unless the manifests, or those that the set stands at, come from a Helm chart.
    pub chart: Option<ChartChange>,
    pub options: PlanOptions,
    /// Who asked for the plan.
    pub author: String,
    /// Who wrote its changes, and so cannot approve it.
    #[serde(default)]
    pub authors: Vec<String>,
    /// What the CI system's own signed token said of the job that sent the manifests. A replan keeps it.
    pub verified: Option<CiOrigin>,
    pub trigger: Trigger,
    /// The plan that this one replans, reverts or checks for drift.
    pub based_on: Option<String>,
    pub supersedes: Option<String>,
    pub superseded_by: Option<String>,
    pub approvals: Vec<Approval>,
    /// The approvals that a pending plan still lacks.
    pub needs: Vec<Need>,
    /// What else its execution would have to wait for: its stage, a promotion rule, or a freeze before it expires.
    #[serde(default)]
    pub holds: Vec<Hold>,
    /// The time for which its execution is scheduled.
    #[serde(default)]
    pub not_before: Option<Time>,
    /// It was executed as an emergency.
    #[serde(default, rename = "override")]
    pub emergency: Option<Override>,
    /// It was made to join a rollout: it runs only there, and has no comment or status of its own.
    #[serde(default)]
    pub for_rollout: bool,
    #[serde(default)]
    pub rollout: Option<Membership>,
    pub created_at: Time,
    pub updated_at: Time,
    /// After this the plan can be neither approved nor executed.
    pub expires_at: Time,
    /// The plan's page in the web UI.
    pub url: String,
    /// The service itself keeps the pull request's comment and status up to date.
    #[serde(default)]
    pub reported_by_service: bool,
}

impl PlanHeader {
    /// Whether it is in a rollout, or about to join one.
    pub fn is_of_rollout(&self) -> bool {
        self.for_rollout || self.rollout.is_some()
    }
}

/// How many findings the plan's objects have.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct FindingCounts {
    pub breaking: usize,
    pub caution: usize,
}

impl FindingCounts {
    pub fn of(objects: &[PlanObject]) -> Self {
        let findings = || objects.iter().flat_map(|object| &object.findings);
        let count = |severity| findings().filter(|finding| finding.severity == severity).count();
        Self { breaking: count(Severity::Breaking), caution: count(Severity::Caution) }
    }

    pub fn has(&self, severity: Severity) -> bool {
        match severity {
            Severity::Breaking => self.breaking > 0,
            Severity::Caution => self.caution > 0,
        }
    }
}

impl std::iter::Sum for FindingCounts {
    fn sum<I: Iterator<Item = Self>>(counts: I) -> Self {
        counts.fold(Self::default(), |sum, more| Self {
            breaking: sum.breaking + more.breaking,
            caution: sum.caution + more.caution,
        })
    }
}

/// A Helm chart's name and version, such as `grafana 10.1.0`, before and after the plan.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct ChartChange {
    pub before: Option<String>,
    pub after: Option<String>,
}

/// How many objects carry a risk.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct RiskCount {
    pub kind: RiskKind,
    pub count: usize,
}

string_enum! {
    /// What made a plan.
    pub enum Trigger {
        Request = "request",
        Replan = "replan",
        Revert = "revert",
        Drift = "drift",
    }
}

/// Claims of a CI system's token, whose signature was checked.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct CiOrigin {
    pub issuer: String,
    pub repository: String,
    pub commit: Option<String>,
    pub pull_request: Option<String>,
    /// The person who started the job.
    pub actor: Option<String>,
}

impl CiOrigin {
    /// The issuer and the repository: what all jobs of one project share.
    pub fn source(&self) -> (&str, &str) {
        (&self.issuer, &self.repository)
    }
}

string_enum! {
    pub enum Decision {
        Approved = "approved",
        Rejected = "rejected",
    }
}

/// One person's decision on a plan, or the policy's.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Approval {
    pub decision: Decision,
    pub by: String,
    pub digest: String,
    pub comment: Option<String>,
    pub at: Time,
    /// The superseded plan, with the same digest, on which it was given.
    pub carried_from: Option<String>,
    /// The rollout in which it was given. It holds only where the plan comes no earlier than it did there.
    #[serde(default)]
    pub rollout: Option<String>,
}

/// Approvals that a rule of the policy still asks for.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Need {
    pub approvals: usize,
    /// They must come from members of one of these. Empty: from any approver.
    pub groups: Vec<String>,
    /// The same as a sentence, with the rule's reason.
    pub message: String,
}
