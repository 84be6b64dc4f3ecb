//! The phrases that text, Markdown and commit statuses share. What comes from users is left for the caller to escape.

use std::collections::{BTreeMap, BTreeSet};

use super::summary::{self, Line, Overview};
use crate::diff::Cause;
use crate::plan::finding::SILENCED;
use crate::plan::rollout::{Rollout, RolloutStage};
use crate::plan::{
    Action, ChartChange, Decision, Execution, FindingCounts, HoldReason, HookTiming, ObjectRef, Outcome, OutcomeResult,
    Override, PlanHeader, PlanObject, PlanState, ReadyState, Summary, Waiting,
};

/// How many objects are named before the rest are counted.
const LONGEST_COMMENT: usize = 500;
const MOST_NAMED: usize = 3;
/// How the warnings start that list an object's generated values.
const GENERATED: &str = "Generated, ";

/// `1 object`, `2 objects`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// `2 NetworkPolicies`.
fn counted_kind(count: usize, kind: &str) -> String {
    match kind.strip_suffix('y').filter(|stem| !stem.ends_with(['a', 'e', 'o'])) {
        _ if count == 1 || kind == "Endpoints" => format!("{count} {kind}"),
        Some(stem) => format!("{count} {stem}ies"),
        None if kind.ends_with(['s', 'x']) => format!("{count} {kind}es"),
        None => counted(count, kind),
    }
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
    let what = if object.action == Action::Create { "it was deleted".to_owned() } else { drifted.join(", ") };
    let drift = (!drifted.is_empty()).then_some(("Undoes drift", what));
    let hook = hook(object).map(|hook| ("Hook", hook));
    hook.into_iter().chain(risks).chain(drift).chain(object.warnings.iter().map(|warning| labelled(warning))).collect()
}

fn labelled(warning: &str) -> (&'static str, String) {
    match warning.strip_prefix(GENERATED) {
        Some(rest) => ("Generated", rest.trim_start_matches("and ").to_owned()),
        None => ("Warning", warning.to_owned()),
    }
}

/// Whether a write takes values that this render drew, such as a password.
pub fn has_generated(object: &PlanObject) -> bool {
    object.changes.iter().any(|change| change.generated)
}

/// What an execution waits for, and how long at most.
pub fn waiting(wait: &Waiting) -> String {
    match wait.until {
        Some(until) => format!("{}, until {until}", wait.message),
        None => wait.message.clone(),
    }
}

/// The commit that a pull request's page knows. A CI job's token names the trial merge instead.
pub fn commit(header: &PlanHeader) -> Option<&str> {
    header.options.commit.as_deref().or(header.commit.as_deref())
}

/// `1 breaking finding, 2 cautions`.
pub fn finding_counts(counts: FindingCounts) -> Option<String> {
    let nouns = [(counts.breaking, "breaking finding"), (counts.caution, "caution")];
    let phrases: Vec<_> =
        nouns.into_iter().filter(|(count, _)| *count > 0).map(|(count, noun)| counted(count, noun)).collect();
    (!phrases.is_empty()).then(|| phrases.join(", "))
}

/// `runs before the changes (pre-upgrade)`, or `not run, because ...`.
pub fn hook(object: &PlanObject) -> Option<String> {
    let hook = object.hook.as_ref()?;
    let what = match (hook.when.filter(|_| hook.runs), &hook.reason) {
        (Some(HookTiming::During), _) => "runs among the changes".to_owned(),
        (Some(when), _) => format!("runs {when} the changes"),
        (None, Some(reason)) => format!("not run, because {reason}"),
        (None, None) => "not run".to_owned(),
    };
    Some(format!("{what} ({})", hook.phase))
}

/// `web 1.2.0 → 1.3.0`, or the one chart that is known.
pub fn chart(header: &PlanHeader) -> Option<String> {
    let ChartChange { before, after } = header.chart.as_ref()?;
    match (before.as_deref(), after.as_deref()) {
        (Some(before), Some(after)) if before != after => {
            let same_name = before.split_once(' ').zip(after.split_once(' ')).filter(|(old, new)| old.0 == new.0);
            Some(format!("{before} → {}", same_name.map_or(after, |(_, (_, version))| version)))
        }
        (Some(before), None) => Some(format!("{before} → no chart")),
        (_, after) => after.map(str::to_owned),
    }
}

/// Each step's number and writes. Empty unless there are several.
pub fn steps(objects: &[PlanObject]) -> Vec<(u32, String)> {
    let steps = summary::steps(objects);
    let describe = |(number, writes): &(u32, Vec<&PlanObject>)| (*number, step(writes));
    if steps.len() > 1 { steps.iter().map(describe).collect() } else { Vec::new() }
}

/// `patch Deployment shop/web, create 3 ConfigMap`.
pub fn step(writes: &[&PlanObject]) -> String {
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for object in writes {
        let when = object.hook.as_ref().and_then(|hook| hook.when);
        groups.entry((when, object.action)).or_default().push(&object.object);
    }
    let phrase = |((when, action), group): (&(Option<HookTiming>, Action), &Vec<&ObjectRef>)| {
        let verb = when.map_or_else(|| action.to_string(), |when| format!("{when}: run hook"));
        if group.len() <= MOST_NAMED {
            return format!("{verb} {}", group.iter().map(ToString::to_string).collect::<Vec<_>>().join(", "));
        }
        let mut kinds: BTreeMap<_, usize> = BTreeMap::new();
        for object in group {
            *kinds.entry(&object.kind).or_default() += 1;
        }
        let kinds: Vec<_> = kinds.iter().map(|(kind, count)| counted_kind(*count, kind)).collect();
        format!("{verb} {}", kinds.join(", "))
    };
    groups.iter().map(phrase).collect::<Vec<_>>().join("; ")
}

/// `Version stamps, the only change to 57 objects`.
pub fn stamps_title(overview: &Overview) -> String {
    let is_about_set = |line: &Line| [summary::JOINS_SET, summary::LEAVES_SET].contains(&line.text.as_str());
    let title =
        if overview.stamps.iter().any(is_about_set) { "Set labels and version stamps" } else { "Version stamps" };
    match overview.stamp_only.len() {
        0 => title.to_owned(),
        count => format!("{title}, the only change to {}", counted(count, "object")),
    }
}

/// The one object of a line, or how many it has.
pub fn bearers(line: &Line, objects: &[PlanObject]) -> String {
    match line.objects.as_slice() {
        &[only] => objects.get(only).map(|object| name(&object.object)).unwrap_or_default(),
        several => counted(several.len(), "object"),
    }
}

/// Objects of one kind: `ConfigMap shop/a, shop/b, shop/c and 5 more`.
pub fn names(objects: &[&PlanObject]) -> String {
    let bare = |object: &&PlanObject| match &object.object.namespace {
        Some(namespace) => format!("{namespace}/{}", object.object.name),
        None => object.object.name.clone(),
    };
    let kind = objects.first().map_or("", |object| &object.object.kind);
    format!("{kind} {}", some_of(&objects.iter().map(bare).collect::<Vec<_>>()))
}

/// The objects' warnings, each once, with silenced findings first.
pub fn warnings(objects: &[PlanObject]) -> Vec<Line> {
    let own =
        |(index, object): (usize, &PlanObject)| object.warnings.clone().into_iter().map(move |text| (text, index));
    let mut lines = summary::lines(objects.iter().enumerate().flat_map(own));
    lines.sort_by_key(|line| !line.text.starts_with(SILENCED));
    lines
}

/// What is to be said of an outcome besides its result.
pub fn caveat(outcome: &Outcome) -> Option<&'static str> {
    match (outcome.readiness, outcome.as_planned) {
        (Some(ReadyState::NotReady), _) => Some("written, but not ready"),
        (Some(ReadyState::Interrupted), _) => Some("written, but not waited for"),
        (_, Some(false)) => Some("not as planned"),
        _ => None,
    }
}

/// `150 plans on 30 clusters: 300 to patch, 450 unchanged`.
pub fn extent(rollout: &Rollout) -> String {
    let clusters: BTreeSet<_> = rollout.targets().map(|target| target.cluster).collect();
    let plans = counted(rollout.members().count(), "plan");
    match clusters.len() {
        0 => "no app is touched".to_owned(),
        count => format!("{plans} on {}: {}", counted(count, "cluster"), counts(&rollout.summary())),
    }
}

/// `10 plans, 5 at a time, then a soak of 10m`.
pub fn pace(stage: &RolloutStage) -> String {
    let pace = stage.pace;
    let mut parts = vec![counted(stage.members.len(), "plan")];
    parts.extend((pace.concurrency.get() < stage.members.len()).then(|| format!("{} at a time", pace.concurrency)));
    parts.extend((pace.tolerance > 0).then(|| format!("{} may fail", pace.tolerance)));
    parts.extend(pace.soak.map(|soak| format!("then a soak of {soak}")));
    parts.join(", ")
}

/// Who has approved a stage's plans, what they still need and what will hold them, each with a label and with where.
pub fn stage_remarks(stage: &RolloutStage) -> Vec<(&'static str, String)> {
    let mut remarks = Vec::new();
    for (position, member) in stage.members.iter().enumerate() {
        let approvers = member.approved_by.iter().map(|name| ("Approved by", name.clone()));
        let rejection = member.rejection.iter().map(|rejection| match &rejection.comment {
            Some(comment) => ("Rejected by", format!("{}: {}", rejection.by, super::clip(comment, LONGEST_COMMENT))),
            None => ("Rejected by", rejection.by.clone()),
        });
        let needs = member.needs.iter().map(|need| ("Needs", need.message.clone()));
        let holds = member.holds.iter().filter(|hold| hold.reason != HoldReason::Stage);
        let all = rejection.chain(approvers).chain(needs).chain(holds.map(|hold| ("Held", hold.message.clone())));
        remarks.extend(all.map(|remark| (remark, position)));
    }
    let clusters = |positions: &[usize]| {
        let names: BTreeSet<_> =
            positions.iter().filter_map(|at| Some(stage.members.get(*at)?.cluster.clone())).collect();
        some_of(&Vec::from_iter(names))
    };
    let describe = |((label, text), positions): ((&'static str, String), Vec<usize>)| match positions.len() {
        count if count == stage.members.len() => (label, text),
        count => (label, format!("{text}, for {} on {}", counted(count, "plan"), clusters(&positions))),
    };
    summary::grouped(remarks.into_iter()).into_iter().map(describe).collect()
}

/// `a, b, c and 5 more`.
pub fn some_of(names: &[String]) -> String {
    let named = names.get(..MOST_NAMED).unwrap_or(names).join(", ");
    match names.len().saturating_sub(MOST_NAMED) {
        0 => named,
        more => format!("{named} and {more} more"),
    }
}

/// When a plan is to run and what holds it, and an override, each with a label.
pub fn timing(header: &PlanHeader) -> Vec<(&'static str, String)> {
    let scheduled = header.not_before.map(|time| ("Scheduled", format!("for {time}")));
    let holds = header.holds.iter().map(|hold| ("Held", hold.message.clone()));
    header.emergency.iter().map(emergency).chain(scheduled).chain(holds).collect()
}

/// The same of a rollout's execution, with what it waits for and why it stopped.
pub fn rollout_status(rollout: &Rollout) -> Vec<(&'static str, String)> {
    let newer = rollout.superseded_by.as_ref().map(|id| ("Successor", format!("rollout {id}")));
    let mut remarks = Vec::from_iter(newer);
    if rollout.unplanned().next().is_some() && rollout.superseded_by.is_none() {
        remarks.push(("Unplanned", "only another `kubeplan rollout plan` reaches the targets without a plan".into()));
    }
    if let Some(execution) = &rollout.execution {
        remarks.extend(execution.error.as_ref().map(|error| ("Stopped", error.message.clone())));
        remarks.extend(execution.waiting.as_ref().map(|wait| ("Waiting", waiting(wait))));
        remarks.extend(execution.emergency.as_ref().map(emergency));
    }
    remarks
}

fn emergency(Override { by, reason, at }: &Override) -> (&'static str, String) {
    ("Override", format!("by {by}, {at}: {reason}"))
}
