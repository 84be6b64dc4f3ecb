//! The phrases that text, Markdown and commit statuses share. What comes from users is left for the caller to escape.

use crate::diff::Cause;
use crate::plan::{Action, Decision, Execution, ObjectRef, OutcomeResult, PlanHeader, PlanObject, PlanState, Summary};

/// `1 object`, `2 objects`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// `2 to create, 1 to patch, 5 unchanged`.
pub fn counts(summary: &Summary) -> String {
    let phrase = |&action: &Action| match (action, summary.count(action)) {
        (_, 0) => None,
        (Action::Unchanged, count) => Some(format!("{count} unchanged")),
        (Action::Error, count) => Some(counted(count, "error")),
        (_, count) => Some(format!("{count} to {action}")),
    };
    let phrases: Vec<_> = Action::ALL.iter().filter_map(phrase).collect();
    if phrases.is_empty() { "no objects".into() } else { phrases.join(", ") }
}

/// `2 created, 1 failed, 3 skipped`.
pub fn results(execution: &Execution) -> String {
    let phrase = |&result: &OutcomeResult| {
        let count = execution.outcomes.iter().filter(|outcome| outcome.result == result).count();
        (count > 0).then(|| format!("{count} {result}"))
    };
    let phrases: Vec<_> = OutcomeResult::ALL.iter().filter_map(phrase).collect();
    if phrases.is_empty() { "no outcomes".into() } else { phrases.join(", ") }
}

/// A state in a few words, for someone who does not know the states' names.
pub fn state(state: PlanState) -> &'static str {
    match state {
        PlanState::Planning => "Planning",
        PlanState::Invalid => "Has errors",
        PlanState::Empty => "No changes",
        PlanState::Pending => "Awaiting approval",
        PlanState::Approved => "Approved",
        PlanState::Rejected => "Rejected",
        PlanState::Executing => "Executing",
        PlanState::Succeeded => "Executed",
        PlanState::Failed => "Execution failed",
        PlanState::Stale => "Stale",
        PlanState::Cancelled => "Cancelled",
        PlanState::Expired => "Expired",
        PlanState::Superseded => "Superseded",
    }
}

/// An object's name, or what is known of it when its manifest is broken.
pub fn name(object: &ObjectRef) -> String {
    match (object.kind.as_str(), object.name.as_str()) {
        ("", "") => "unnamed object".into(),
        (kind, "") => format!("unnamed {kind}"),
        _ => object.to_string().trim_start().to_owned(),
    }
}

/// `file:line` of the object, or of the offending field where an error names one.
pub fn place(object: &PlanObject) -> Option<String> {
    let line = object.error.as_ref().and_then(|error| error.line);
    object.source.as_ref().map(|source| format!("{}:{}", source.file, line.unwrap_or(source.line)))
}

/// `cluster`, or `cluster/set`.
pub fn target(header: &PlanHeader) -> String {
    match &header.set {
        Some(set) => format!("{}/{set}", header.cluster),
        None => header.cluster.clone(),
    }
}

pub fn decision(decision: Decision) -> &'static str {
    match decision {
        Decision::Approved => "Approved",
        Decision::Rejected => "Rejected",
    }
}

/// What a reviewer should know about an object besides its diff, each with a label.
pub fn remarks(object: &PlanObject) -> Vec<(&'static str, String)> {
    let risks = object.risks.iter().map(|risk| (risk.kind.label(), risk.message.clone()));
    let drifted: Vec<_> =
        object.changes.iter().filter(|change| change.cause == Some(Cause::Drift)).map(|change| &*change.path).collect();
    let drift = (!drifted.is_empty()).then(|| ("Undoes drift", drifted.join(", ")));
    risks.chain(drift).chain(object.warnings.iter().map(|warning| ("Warning", warning.clone()))).collect()
}

/// The commit that a pull request's page knows. A CI job's token names the trial merge instead.
pub fn commit(header: &PlanHeader) -> Option<&str> {
    header.options.commit.as_deref().or(header.commit.as_deref())
}
