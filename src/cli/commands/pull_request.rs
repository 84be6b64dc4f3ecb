//! Finds the plan that a command is about: by its id, or as the latest of a pull request.

use std::collections::BTreeSet;

use super::plan_id;
use crate::cli::CliError;
use crate::cli::api::Api;
use crate::cli::report::Reporter;
use crate::plan::{PlanHeader, Trigger};
use crate::render::wording;
use crate::wire::PlanFilter;

#[derive(Debug, clap::Args)]
pub struct Subject {
    /// The plan's id, or the address of its page
    #[arg(value_parser = plan_id, required_unless_present = "pull_request")]
    #[arg(conflicts_with_all = ["pull_request", "repository", "cluster", "set"])]
    plan: Option<String>,
    /// Take this pull request's latest plan. "auto" is the CI job's pull request, or the one that merged its commit
    #[arg(long, value_name = "NUMBER")]
    pub pull_request: Option<String>,
    /// The pull request's repository [default: the CI job's]
    #[arg(long)]
    repository: Option<String>,
    /// The plan's cluster, if the pull request has plans for several
    #[arg(long)]
    cluster: Option<String>,
    /// The plan's set, if the pull request has plans for several
    #[arg(long)]
    set: Option<String>,
}

impl Subject {
    pub async fn find(&self, api: &Api, reporter: &Reporter) -> Result<PlanHeader, CliError> {
        if let Some(id) = &self.plan {
            return api.header(id).await;
        }
        let repository = self.repository.clone().or_else(|| reporter.job.as_ref()?.repository.clone());
        let number = match self.pull_request.as_deref().unwrap_or_default() {
            "auto" => of_this_job(reporter).await?,
            "" => return Err(CliError::refused("--pull-request is empty", "Pass a number, or auto.")),
            number => number.to_owned(),
        };
        let (cluster, set, pull_request) = (self.cluster.clone(), self.set.clone(), Some(number.clone()));
        let filter = PlanFilter { repository, pull_request, cluster, set, ..PlanFilter::default() };
        let mut plans: Vec<PlanHeader> = api.list(&["plans"], &filter, usize::MAX).await?.items;
        plans.retain(|plan| matches!(plan.trigger, Trigger::Request | Trigger::Replan));
        // No flag can ask for "no set", so such plans are the ones meant when they exist and no set is named.
        if plans.iter().any(|plan| plan.set.is_none()) {
            plans.retain(|plan| plan.set.is_none());
        }
        let describe = |plan: &PlanHeader| match &plan.repository {
            Some(repository) => format!("{} from {repository}", wording::target(plan)),
            None => wording::target(plan),
        };
        let targets = Vec::from_iter(plans.iter().map(describe).collect::<BTreeSet<_>>());
        if targets.len() > 1 {
            let cause = format!("pull request {number} has plans for {}", targets.join(", and for "));
            return Err(CliError::refused(cause, "Choose one with --repository, --cluster or --set."));
        }
        plans.into_iter().next().ok_or_else(|| {
            let filters = [("repository", filter.repository), ("cluster", filter.cluster), ("set", filter.set)];
            let within: String =
                filters.iter().filter_map(|(name, it)| Some(format!(", {name} {}", it.as_ref()?))).collect();
            let advice = format!("Make one with: kubeplan plan -f PATH --pull-request {number}");
            CliError::refused(format!("there is no plan for pull request {number}{within}"), advice)
        })
    }
}

async fn of_this_job(reporter: &Reporter) -> Result<String, CliError> {
    let outside = || CliError::refused("--pull-request auto works only in a CI job", "Pass the pull request's number.");
    let job = reporter.job.as_ref().ok_or_else(outside)?;
    if let Some(number) = &job.pull_request {
        return Ok(number.clone());
    }
    let (repository, commit) = job.repository.as_ref().zip(job.commit.as_ref()).ok_or_else(outside)?;
    reporter.forge(repository)?.merged_by(commit).await?.ok_or_else(|| {
        let cause = format!("commit {commit} did not come from a merged pull request, so it has no approved plan");
        CliError::refused(cause, "Make one with `kubeplan plan`, have it approved, and execute it by its id.")
    })
}
