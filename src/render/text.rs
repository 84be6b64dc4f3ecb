//! Plans for a terminal or a log.

use super::printable;
use crate::plan::{Execution, Plan, PlanHeader};

#[derive(Debug, Clone, Copy, Default)]
pub struct Style {
    pub color: bool,
}

pub fn plan(plan: &Plan, _execution: Option<&Execution>, _style: Style) -> String {
    let line =
        |object: &crate::plan::PlanObject| format!("{} {}\n", object.action, printable(&object.object.to_string()));
    plan.objects.iter().map(line).collect()
}

pub fn list(plans: &[PlanHeader]) -> String {
    plans.iter().map(|plan| format!("{} {}\n", plan.id, plan.state)).collect()
}
