//! What an approver has to read of one plan besides its diffs.

use crate::plan::finding::SILENCED;
use crate::plan::{Action, Execution, Failure, OutcomeResult, Plan, PlanObject, RiskKind, Severity};
use crate::render::wording;

/// In the order in which they are shown.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    Finding(Severity),
    Error,
    Delete,
    Risk(RiskKind),
    Warning,
}

impl Kind {
    pub fn is_grave(self) -> bool {
        matches!(self, Self::Finding(Severity::Breaking) | Self::Delete | Self::Risk(_))
    }
}

pub(super) fn of(plan: &Plan, stopped: Option<&Execution>) -> Vec<(Kind, String)> {
    let objects = || plan.objects.iter();
    let findings = objects().flat_map(|object| &object.findings);
    let mut all: Vec<_> = findings.map(|finding| (Kind::Finding(finding.severity), finding.message.clone())).collect();
    all.extend(errors(plan, stopped).map(|text| (Kind::Error, text)));
    all.extend(
        named(plan, |object| object.action == Action::Delete).map(|it| (Kind::Delete, format!("Deletes: {it}"))),
    );
    for kind in RiskKind::ALL {
        let names = named(plan, |object| object.risks.iter().any(|risk| risk.kind == *kind));
        all.extend(names.map(|names| (Kind::Risk(*kind), format!("{}: {names}", kind.label()))));
    }
    let silenced = objects().flat_map(|object| &object.warnings).filter(|warning| warning.starts_with(SILENCED));
    all.extend(silenced.chain(&plan.header.warnings).map(|warning| (Kind::Warning, warning.clone())));
    all
}

fn named(plan: &Plan, is_meant: impl Fn(&PlanObject) -> bool) -> Option<String> {
    let names: Vec<_> = plan.objects.iter().filter(|it| is_meant(it)).map(|it| wording::name(&it.object)).collect();
    (!names.is_empty()).then(|| wording::some_of(&names))
}

fn errors(plan: &Plan, stopped: Option<&Execution>) -> impl Iterator<Item = String> {
    let of_object = |object, failure: &Failure| {
        let advice = failure.advice.iter().map(|advice| format!(" {advice}")).collect::<String>();
        format!("{}: {}{advice}", wording::name(object), failure.cause())
    };
    let mut texts: Vec<_> = plan.header.error.iter().map(|failure| failure.message.clone()).collect();
    texts.extend(plan.objects.iter().filter_map(|each| Some(of_object(&each.object, each.error.as_ref()?))));
    if let Some(execution) = stopped {
        let failed = execution.outcomes.iter().filter(|outcome| outcome.result == OutcomeResult::Failed);
        texts.extend(execution.error.iter().map(|failure| failure.message.clone()));
        texts.extend(execution.stale.iter().map(|stale| format!("{} is stale: {}", stale.target, stale.message)));
        texts.extend(failed.filter_map(|outcome| Some(of_object(&outcome.target, outcome.error.as_ref()?))));
    }
    texts.into_iter()
}
