//! The commit status that follows a plan's state.

use reqwest::Method;
use serde_json::json;

use super::{Forge, ForgeError, Job};
use crate::auth::CiKind;
use crate::plan::{PlanHeader, PlanState};
use crate::render::{clip, wording};

/// GitHub's limit. GitLab's is higher.
const LONGEST_DESCRIPTION: usize = 140;

impl Forge {
    /// Sets the status `kubeplan/CLUSTER/SET`, and says whether there was a commit to set it on. With a `refusal` the
    /// status fails whatever the plan's state.
    pub async fn status(
        &self,
        header: &PlanHeader,
        job: Option<&Job>,
        refusal: Option<&str>,
    ) -> Result<bool, ForgeError> {
        let Some((commit, pipeline)) = place(wording::commit(header), job) else { return Ok(false) };
        let summary = format!("{}: {}", wording::state(header.state), wording::counts(&header.summary));
        let mut status = json!({
            "state": word(self.kind, if refusal.is_some() { PlanState::Failed } else { header.state }),
            "context": format!("kubeplan/{}", wording::target(header)),
            "description": clip(refusal.unwrap_or(&summary), LONGEST_DESCRIPTION),
            "target_url": header.url,
        });
        if let Some(pipeline) = pipeline {
            status["pipeline_id"] = pipeline.into();
        }
        match self.call(Method::POST, self.repository_url(&["statuses", commit]), Some(&status)).await {
            // GitLab refuses to set the state that a status already has.
            Err(ForgeError::Refused { message, .. }) if message.contains("Cannot transition status") => Ok(true),
            ended => ended.map(|_| true),
        }
    }
}

/// The commit, and on GitLab the pipeline, on which a pull request's page shows the status.
fn place<'a>(planned: Option<&'a str>, job: Option<&'a Job>) -> Option<(&'a str, Option<u64>)> {
    // A pull request's job may run on a trial merge, and a plan may name either that or the branch's head.
    let is_about_plan = |job: &&Job| {
        job.merged || planned.is_none() || planned == job.head.as_deref() || planned == job.commit.as_deref()
    };
    match job.filter(is_about_plan) {
        Some(job) if job.kind == CiKind::Gitlab => Some((job.commit.as_deref()?, job.pipeline)),
        Some(job) if !job.merged => Some((job.head.as_deref()?, None)),
        _ => Some((planned.or_else(|| job?.head.as_deref())?, None)),
    }
}

fn word(kind: CiKind, state: PlanState) -> &'static str {
    use PlanState::*;
    let (github, gitlab) = match state {
        Planning | Pending => ("pending", "pending"),
        Executing => ("pending", "running"),
        Empty | Approved | Succeeded => ("success", "success"),
        Invalid | Rejected | Failed | Stale => ("failure", "failed"),
        Cancelled | Expired | Superseded => ("error", "canceled"),
    };
    if kind == CiKind::Github { github } else { gitlab }
}
