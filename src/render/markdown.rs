//! Plans as pull request comments.

use crate::plan::{Execution, Plan, PlanHeader};

/// The most characters that a GitHub comment can hold.
pub const GITHUB_LIMIT: usize = 65_536;

pub fn plan(plan: &Plan, _execution: Option<&Execution>, _limit: usize) -> String {
    list(std::slice::from_ref(&plan.header))
}

pub fn list(plans: &[PlanHeader]) -> String {
    plans.iter().map(|plan| format!("- {} {}\n", plan.id, plan.state)).collect()
}
