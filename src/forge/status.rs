//! The commit statuses that follow the states of a pull request's plans and rollouts.

use std::collections::BTreeMap;

use reqwest::Method;
use serde_json::json;

use super::{Forge, ForgeError, ForgeKind, Job, Phase};
use crate::plan::rollout::Rollout;
use crate::plan::{PlanHeader, PlanState};
use crate::render::{clip, wording};

/// GitHub's limit. The other forges' are higher.
const LONGEST_DESCRIPTION: usize = 140;
/// How often statuses are set while the plans that they sum up keep changing.
const ROUNDS: usize = 3;

/// From best to worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum State {
    Success,
    Running,
    Pending,
    Cancelled,
    Failure,
}

#[derive(Debug, Clone, PartialEq, Eq)]
struct Status {
    name: String,
    state: State,
    description: String,
    url: String,
}

/// `CLUSTER` or `CLUSTER/SET`. Branch protection and existing comments know a target by it, so it never changes.
pub(super) fn cluster_and_set(plan: &PlanHeader) -> String {
    match &plan.set {
        Some(set) => format!("{}/{set}", plan.cluster),
        None => plan.cluster.clone(),
    }
}

/// The statuses of a plan's commit, given all plans of its pull request. `kubeplan/CLUSTER/SET` shows the worst of the
/// namespaces that the commit was planned for, and if there are several, each has a status of its own too. With a
/// `refusal` the plan fails whatever its state.
fn statuses(plan: &PlanHeader, all: &[PlanHeader], refusal: Option<&str>) -> Vec<Status> {
    let name = format!("kubeplan/{}", cluster_and_set(plan));
    let status = |each: &PlanHeader| {
        let summary = format!("{}: {}", wording::state(each.state), wording::counts(&each.summary));
        let refusal = refusal.filter(|_| each.id == plan.id);
        Status {
            name: format!("{name} ({})", each.namespace),
            state: if refusal.is_some() { State::Failure } else { State::of(each.state) },
            description: clip(refusal.unwrap_or(&summary), LONGEST_DESCRIPTION).into_owned(),
            url: each.url.clone(),
        }
    };
    let mut statuses: Vec<_> = latest_by_namespace(plan, all).into_values().map(status).collect();
    let worst = statuses.iter().max_by_key(|status| status.state).cloned();
    if statuses.len() == 1 {
        statuses.clear();
    }
    statuses.extend(worst.map(|worst| Status { name, ..worst }));
    statuses
}

fn latest_by_namespace<'a>(plan: &'a PlanHeader, all: &'a [PlanHeader]) -> BTreeMap<&'a str, &'a PlanHeader> {
    // Anyone can name a pull request, so a plan from elsewhere has no say in this one's status.
    let same_origin = |other: &PlanHeader| match (&plan.verified, &other.verified) {
        (Some(own), Some(other)) => own.issuer == other.issuer && own.repository == other.repository,
        (None, None) => plan.author == other.author || plan.namespace == other.namespace,
        _ => false,
    };
    let is_related = |other: &&PlanHeader| {
        other.cluster == plan.cluster
            && other.set == plan.set
            && wording::commit(other) == wording::commit(plan)
            && same_origin(other)
    };
    let mut related: Vec<_> = [plan].into_iter().chain(all.iter().filter(is_related)).collect();
    // Of two readings of `plan` the one in `all` is the later, and the sort leaves it behind the other.
    related.sort_by_key(|each| (each.superseded_by.is_none(), &each.id));
    related.into_iter().map(|each| (each.namespace.as_str(), each)).collect()
}

impl Forge {
    /// Sets the plan's statuses, and says whether there was a commit to set them on. Writers for several namespaces
    /// share a status and run side by side, so each reads the pull request's plans again after it has written.
    pub async fn keep_statuses<E: From<ForgeError>, F: Future<Output = Result<Vec<PlanHeader>, E>>>(
        &self,
        plan: &PlanHeader,
        job: Option<&Job>,
        refusal: Option<&str>,
        read_plans: impl Fn() -> F,
    ) -> Result<bool, E> {
        let Some((commit, pipeline)) = place(wording::commit(plan), job) else { return Ok(false) };
        let mut written = Vec::new();
        for _ in 0..ROUNDS {
            let all = read_plans().await?;
            let statuses = statuses(plan, &all, refusal);
            if statuses == written {
                break;
            }
            self.set_statuses(commit, pipeline, &statuses).await?;
            written = statuses;
        }
        Ok(true)
    }

    /// Sets a rollout's one status, and says whether there was a commit to set it on. Its name is `kubeplan`, followed
    /// by the rollout's name if it has one.
    pub async fn set_rollout_status(
        &self,
        rollout: &Rollout,
        job: Option<&Job>,
        refusal: Option<&str>,
    ) -> Result<bool, ForgeError> {
        let Some((commit, pipeline)) = place(rollout.commit.as_deref(), job) else { return Ok(false) };
        let summary = format!("{}: {}", wording::state(rollout.state), wording::extent(rollout));
        let status = Status {
            name: rollout.name.as_ref().map_or_else(|| "kubeplan".to_owned(), |name| format!("kubeplan ({name})")),
            state: if refusal.is_some() { State::Failure } else { State::of(rollout.state) },
            description: clip(refusal.unwrap_or(&summary), LONGEST_DESCRIPTION).into_owned(),
            url: rollout.url.clone(),
        };
        self.set_statuses(commit, pipeline, &[status]).await.map(|()| true)
    }

    async fn set_statuses(&self, commit: &str, pipeline: Option<u64>, statuses: &[Status]) -> Result<(), ForgeError> {
        for status in statuses {
            let mut body = json!({
                "state": status.state.word(self.kind),
                "context": status.name,
                "description": status.description,
                "target_url": status.url,
            });
            if let Some(pipeline) = pipeline {
                body["pipeline_id"] = pipeline.into();
            }
            match self.call(Method::POST, self.repository_url(&["statuses", commit]), Some(&body)).await {
                // GitLab refuses to set the state that a status already has.
                Err(ForgeError::Refused { message, .. }) if message.contains("Cannot transition status") => {}
                Err(error) => return Err(error),
                Ok(_) => {}
            }
        }
        Ok(())
    }
}

/// The commit, and on GitLab the pipeline, on which a pull request's page shows the status.
fn place<'a>(planned: Option<&'a str>, job: Option<&'a Job>) -> Option<(&'a str, Option<u64>)> {
    // A pull request's job may run on a trial merge, and a plan may name either that or the branch's head.
    let is_about_plan = |job: &&Job| {
        job.phase != Phase::Review
            || planned.is_none()
            || planned == job.head.as_deref()
            || planned == job.commit.as_deref()
    };
    match job.filter(is_about_plan) {
        Some(job) if job.kind == ForgeKind::Gitlab => Some((job.commit.as_deref()?, job.run)),
        Some(job) if job.phase != Phase::Merged => Some((job.head.as_deref()?, None)),
        _ => Some((planned.or_else(|| job?.head.as_deref())?, None)),
    }
}

impl State {
    fn of(plan: PlanState) -> Self {
        use PlanState::*;
        match plan {
            Planning | Pending => Self::Pending,
            Executing => Self::Running,
            Empty | Approved | Succeeded => Self::Success,
            Invalid | Rejected | Failed | Stale => Self::Failure,
            Cancelled | Expired | Superseded => Self::Cancelled,
        }
    }

    fn word(self, kind: ForgeKind) -> &'static str {
        match (self, kind) {
            (Self::Success, _) => "success",
            (Self::Running, ForgeKind::Gitlab) => "running",
            (Self::Running | Self::Pending, _) => "pending",
            (Self::Cancelled, ForgeKind::Gitlab) => "canceled",
            (Self::Cancelled, _) => "error",
            (Self::Failure, ForgeKind::Gitlab) => "failed",
            (Self::Failure, _) => "failure",
        }
    }
}
