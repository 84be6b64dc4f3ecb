//! What `plan` does in a merge queue: it makes no plan, and checks that the approved one fits what will be merged.

use super::execute::differences;
use super::pull_request::PlanChoice;
use crate::cli::api::Api;
use crate::cli::report::Reporter;
use crate::cli::{CliError, Exit, output};
use crate::manifest::Input;
use crate::plan::{PlanOptions, PlanState};

pub const DIFFERS: &str = "The queue's manifests differ from the planned ones. Update the branch.";

pub async fn check(api: &Api, reporter: &Reporter, inputs: &[Input], options: PlanOptions) -> Result<Exit, CliError> {
    let PlanOptions { pull_request, repository, cluster, namespace, set, .. } = options;
    let choice = PlanChoice { plan: None, pull_request, repository, cluster, namespace, set };
    let id = choice.find(api, reporter).await?.plan.id;
    let comparison = api.compare(&id, inputs).await?;
    let (plan, execution) = api.plan_and_execution(&id).await?;
    reporter.report(api, &plan, execution.as_ref(), (!comparison.same).then_some(DIFFERS)).await?;
    let cause = || format!("the manifests differ from those of plan {id}:{}", differences(&comparison));
    verdict("plan", &id, plan.header.state, (!comparison.same).then(cause))
}

/// Whether the queue may merge. `noun` is "plan" or "rollout".
pub fn verdict(noun: &str, id: &str, state: PlanState, differences: Option<String>) -> Result<Exit, CliError> {
    if let Some(cause) = differences {
        let advice = format!("Update the branch, have its new {noun} approved, and queue it again.");
        return Err(CliError::refused(cause, advice));
    }
    if !matches!(state, PlanState::Approved | PlanState::Empty | PlanState::Succeeded) {
        return Err(CliError::refused(
            format!("{noun} {id} is {state}"),
            "Queue the pull request once it is approved.",
        ));
    }
    let (initial, rest) = noun.split_at(1);
    let noun = initial.to_uppercase() + rest;
    output::note(&format!("{noun} {id} is {state}, and has the manifests that the queue will merge."));
    Ok(Exit::SUCCESS)
}
