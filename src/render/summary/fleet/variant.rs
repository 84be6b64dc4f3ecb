//! One way in which one object of a set changes, on however many targets.

use std::hash::{DefaultHasher, Hash, Hasher};

use crate::diff::Cause;
use crate::diff::leaves::{self, Leaves};
use crate::plan::{ObjectRef, PlanHeader, PlanObject, Reason, RiskKind, Verification};
use crate::render::summary::SET_LABEL;

pub(super) struct Variant {
    pub set: Option<String>,
    /// As the first of the plans has it.
    pub object: PlanObject,
    /// Its index there.
    pub index: usize,
    /// The positions of the plans that have it.
    pub plans: Vec<usize>,
}

impl Variant {
    pub fn new(object: &PlanObject, plan: &PlanHeader, index: usize, with_diff: bool) -> Self {
        let mut object = PlanObject { object: local_name(object, plan), stage: None, ..object.clone() };
        if !with_diff {
            (object.changes, object.diff) = (Vec::new(), String::new());
            object.warnings.push("Its diff is too long for a summary. Its plan has it.".to_owned());
        }
        Self { set: plan.set.clone(), object, index, plans: Vec::new() }
    }
}

/// Targets can differ in their namespace, and still get the same change.
fn local_name(object: &PlanObject, plan: &PlanHeader) -> ObjectRef {
    let namespace = object.object.namespace.clone().filter(|namespace| *namespace != plan.namespace);
    ObjectRef { namespace, ..object.object.clone() }
}

/// The values that change, but for those that only say where the object is.
pub(super) fn fields(object: &PlanObject) -> Leaves<'_> {
    let mut leaves = leaves::of(&object.changes);
    let is_set_label = |path: &str| path.starts_with("metadata.labels") && path.contains(SET_LABEL);
    leaves.retain(|path, _| path != "metadata.namespace" && !is_set_label(path));
    leaves
}

pub(super) fn hash(object: &PlanObject, plan: &PlanHeader) -> u64 {
    let mut hasher = DefaultHasher::new();
    let risks: Vec<_> = object.risks.iter().map(|risk| risk.kind).collect();
    let error = object.error.as_ref().map(|error| (&error.reason, &error.field));
    (&plan.set, local_name(object, plan), object.action, fields(object), risks, error).hash(&mut hasher);
    // All that is said of a variant must be true of each of its plans.
    let hook = object.hook.as_ref().map(|hook| (&hook.phase, hook.runs));
    (object.verification == Verification::Predicted, hook, is_edited_by_hand(object)).hash(&mut hasher);
    hasher.finish()
}

/// Whether the plan meets something that was changed in the cluster, and not in the manifests.
pub(super) fn is_edited_by_hand(object: &PlanObject) -> bool {
    object.changes.iter().any(|change| change.cause == Some(Cause::Drift))
        || object.risks.iter().any(|risk| risk.kind == RiskKind::OverwritesManualChange)
        || object.error.as_ref().is_some_and(|error| error.reason == Reason::Conflict)
}
