//! Finds the plan that a command is about: by its id, or as the latest that a pull request has for a target.

use std::collections::BTreeSet;

use super::plan_id;
use crate::auth::Whoami;
use crate::cli::CliError;
use crate::cli::api::Api;
use crate::cli::options::set_name;
use crate::cli::report::Reporter;
use crate::plan::{CiOrigin, PlanHeader};
use crate::wire::PlanFilter;

#[derive(Debug, Default, clap::Args)]
pub struct PlanChoice {
    /// The plan's id, its last 8 characters, or the address of its page
    #[arg(value_parser = plan_id, required_unless_present = "pull_request")]
    #[arg(conflicts_with_all = ["pull_request", "repository"])]
    pub plan: Option<String>,
    /// Take this pull request's latest plan. "auto" is the CI job's pull request, or the one that merged its commit
    #[arg(long, value_name = "NUMBER")]
    pub pull_request: Option<String>,
    /// The pull request's repository [default: the CI job's]
    #[arg(long)]
    pub repository: Option<String>,
    /// The cluster that the plan must be for
    #[arg(long)]
    pub cluster: Option<String>,
    /// The namespace that the plan must be for
    #[arg(short, long)]
    pub namespace: Option<String>,
    /// The set that the plan must be for
    #[arg(long, value_parser = set_name)]
    pub set: Option<String>,
}

pub struct Found {
    pub plan: PlanHeader,
    /// Someone else made it, and it was only found by the pull request that it claims to be for.
    pub is_foreign: bool,
}

impl PlanChoice {
    pub async fn find(&self, api: &Api, reporter: &Reporter) -> Result<Found, CliError> {
        if let Some(id) = &self.plan {
            let plan = api.header(id).await?;
            if !self.admits(&plan) {
                let cause = format!("plan {} is for {}", plan.id, target(&plan));
                return Err(CliError::refused(cause, "Correct --cluster, -n and --set, or leave them out."));
            }
            return Ok(Found { plan, is_foreign: false });
        }
        let number = number(self.pull_request.as_deref(), reporter).await?;
        let repository = self.repository.clone().or_else(|| reporter.job.as_ref()?.repository.clone());
        let filter = PlanFilter { repository, pull_request: Some(number.clone()), ..PlanFilter::default() };
        let caller: Whoami = api.get(&["whoami"]).await?;
        let mut plans = api.plans_of_pull_request(&filter).await?;
        plans.retain(|plan| self.admits(plan));
        let plans = candidates(plans, caller.verified.as_ref());

        let targets: BTreeSet<_> = plans.iter().map(target_and_origin).collect();
        if targets.len() > 1 {
            let cause = format!("pull request {number} has plans for {}", Vec::from_iter(targets).join(", and for "));
            return Err(CliError::refused(cause, "Choose one with --repository, --cluster, --namespace or --set."));
        }
        let latest = plans.into_iter().max_by_key(|plan| (plan.superseded_by.is_none(), plan.id.clone()));
        let plan = latest.ok_or_else(|| self.none_found(&number, &filter, &caller))?;
        Ok(Found { is_foreign: caller.verified.is_none() && plan.author != caller.name, plan })
    }

    fn admits(&self, plan: &PlanHeader) -> bool {
        self.cluster.as_ref().is_none_or(|cluster| *cluster == plan.cluster)
            && self.namespace.as_ref().is_none_or(|namespace| *namespace == plan.namespace)
            && (self.set.is_none() || self.set == plan.set)
    }

    fn none_found(&self, number: &str, filter: &PlanFilter, caller: &Whoami) -> CliError {
        let flags = [
            ("repository", &filter.repository),
            ("cluster", &self.cluster),
            ("namespace", &self.namespace),
            ("set", &self.set),
        ];
        let within: String =
            flags.iter().filter_map(|(name, value)| Some(format!(", {name} {}", value.as_ref()?))).collect();
        let advice = match &caller.verified {
            Some(own) => format!(
                "A CI job sees only plans that a job of {} made, signed in by OIDC. Run the job that plans.",
                own.repository
            ),
            None => format!("Make one with: kubeplan plan -f PATH --pull-request {number}"),
        };
        CliError::refused(format!("there is no plan for pull request {number}{within}"), advice)
    }
}

/// The plans that a caller can mean. `own` is what its CI system signed, if it is a job.
fn candidates(mut plans: Vec<PlanHeader>, own: Option<&CiOrigin>) -> Vec<PlanHeader> {
    if let Some(own) = own {
        let is_own = |other: &CiOrigin| other.issuer == own.issuer && other.repository == own.repository;
        plans.retain(|plan| plan.verified.as_ref().is_some_and(is_own));
    }
    let outranks = |one: &PlanHeader, other: &PlanHeader| {
        let same_place =
            one.cluster == other.cluster && one.namespace == other.namespace && one.repository == other.repository;
        let by_signature = one.set == other.set && one.verified.is_some() && other.verified.is_none();
        // No flag can ask for "no set", so that is what the absence of --set means, if its author made such a plan.
        let by_set = one.set.is_none() && other.set.is_some() && (one.verified.is_some() || one.author == other.author);
        same_place && (by_signature || by_set)
    };
    plans.iter().filter(|plan| !plans.iter().any(|other| outranks(other, plan))).cloned().collect()
}

/// `production/shop in namespace web`.
pub fn target(plan: &PlanHeader) -> String {
    let set = plan.set.as_ref().map(|set| format!("/{set}")).unwrap_or_default();
    format!("{}{set} in namespace {}", plan.cluster, plan.namespace)
}

fn target_and_origin(plan: &PlanHeader) -> String {
    let mut text = target(plan);
    text.extend(plan.repository.iter().map(|repository| format!(" from {repository}")));
    text.extend(plan.verified.iter().map(|origin| format!(" at {}", origin.issuer)));
    text
}

/// What `--pull-request` stands for.
pub async fn number(flag: Option<&str>, reporter: &Reporter) -> Result<String, CliError> {
    match flag.unwrap_or_default() {
        "auto" => of_this_job(reporter).await,
        "" => Err(CliError::refused("--pull-request is empty", "Pass a number, or auto.")),
        number => Ok(number.to_owned()),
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
