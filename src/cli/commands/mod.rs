//! The verbs: each parses its flags, calls the API or the planner, and presents the result.

pub mod comment;
pub mod diff;
pub mod execute;
pub mod history;
pub mod list;
pub mod login;
mod merge_queue;
pub mod plan;
mod pull_request;
pub mod render;
pub mod review;
pub mod rollout;
pub mod sets;
mod timing;
pub mod token;
pub mod wait;

use super::output;
use crate::plan::{PlanHeader, PlanState};

/// A plan's or a rollout's id, also from the address of its page.
fn plan_id(text: &str) -> Result<String, &'static str> {
    let last = text.split(['?', '#']).next().unwrap_or_default().trim_end_matches('/').rsplit('/').next();
    let id =
        last.filter(|id| !id.is_empty() && id.chars().all(|each| each.is_ascii_alphanumeric() || "-_".contains(each)));
    id.map(str::to_owned).ok_or("expected a plan's id or a rollout's, or the address of its page")
}

/// What can be done with a plan in its state.
fn next_step(header: &PlanHeader) -> Option<String> {
    let id = &header.id;
    if let Some(rollout) = &header.rollout {
        return Some(format!("It runs with its rollout: kubeplan rollout show {}", rollout.id));
    }
    Some(match header.state {
        PlanState::Planning => format!("Wait for it: kubeplan wait {id}"),
        PlanState::Invalid => "Fix the errors and plan again, or skip those objects with --continue-on-error.".into(),
        PlanState::Pending => format!(
            "Have someone else approve it on its page, or with: kubeplan approve {id}\n\
             An admin makes a reviewer with: kubeplan token create NAME --role approver"
        ),
        PlanState::Approved => format!("Execute it: kubeplan execute {id}"),
        PlanState::Executing => format!("Follow it: kubeplan wait {id} --until ended"),
        PlanState::Failed => format!("Retry what is left: kubeplan execute {id}\nOr undo it: kubeplan revert {id}"),
        PlanState::Expired => format!("Make a fresh plan: kubeplan replan {id}"),
        PlanState::Stale => format!(
            "Make a fresh plan: kubeplan replan {id}\n\
             If someone else has set a field, --force-conflicts takes it over, and --ignore PATH keeps their value."
        ),
        PlanState::Superseded => format!("See its successor: kubeplan show {}", header.superseded_by.as_ref()?),
        PlanState::Empty | PlanState::Rejected | PlanState::Succeeded | PlanState::Cancelled => return None,
    })
}

fn hint_next_step(header: &PlanHeader) {
    if let Some(step) = next_step(header) {
        output::hint(&format!("\n{step}"));
    }
}
