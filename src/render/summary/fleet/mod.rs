//! One summary of a rollout's plans: each change once with where it applies, and the targets that differ.

mod differences;
mod places;
#[cfg(test)]
pub mod tests;
mod variant;

use std::collections::{BTreeMap, HashMap};

pub use differences::Difference;
pub use places::Place;
use places::Places;
use variant::Variant;

use super::grouped;
use crate::plan::rollout::Rollout;
use crate::plan::{Action, Execution, Failure, OutcomeResult, Plan, PlanObject, Reason, Severity};
use crate::render::wording;

/// These bound a summary, whatever the size of the plans.
const MOST_VARIANTS: usize = 5000;
const MOST_REMARKS: usize = 2000;
const LONGEST_DIFF: usize = 64 << 10;
const MOST_DIFF_BYTES: usize = 4 << 20;

/// Its texts are users' own, and not escaped.
#[derive(Debug, Default)]
pub struct Fleet {
    /// Those that were edited by hand or have errors come first, then the rarest.
    pub differences: Vec<Difference>,
    /// The breaking ones first.
    pub findings: Vec<(Severity, Remark)>,
    /// Clusters that did not answer, each with why.
    pub unreachable: BTreeMap<String, String>,
    /// Of planning and of executions.
    pub errors: Vec<Remark>,
    /// Each write once, named without its plan's own namespace. Those of the targets that differ come first.
    pub objects: Vec<PlanObject>,
    /// Where each of `objects` applies, and its index in that place's plan.
    pub places: Vec<(Place, usize)>,
    /// How many writes, findings and errors it had no room for.
    pub omitted: usize,
}

#[derive(Debug)]
pub struct Remark {
    pub text: String,
    pub place: Place,
}

impl Fleet {
    /// The targets that differ from the rest, each once.
    pub fn odd_targets(&self) -> Vec<String> {
        let names = self.differences.iter().flat_map(|difference| &difference.targets);
        grouped(names.map(|name| (name, 0))).into_iter().map(|(name, _)| name.clone()).collect()
    }
}

/// Takes the plans one by one, so that they need not be in memory together.
#[derive(Default)]
pub struct Collector {
    variants: Vec<Variant>,
    by_hash: HashMap<u64, usize>,
    /// By the plan's position in the rollout.
    plans: BTreeMap<usize, Changes>,
    /// Set, severity and text, with the positions of the plans that have it. An error has no severity.
    remarks: BTreeMap<(Option<String>, Option<Severity>, String), Vec<usize>>,
    unreachable: BTreeMap<String, String>,
    diff_bytes: usize,
    omitted: usize,
}

/// What one plan does.
#[derive(Default)]
struct Changes {
    /// The same for two plans that do the same.
    hash: u64,
    variants: Vec<usize>,
    is_edited_by_hand: bool,
    has_errors: bool,
}

impl Collector {
    /// `position` counts through the plans of all stages. `stopped` is an execution that did not succeed.
    pub fn add(&mut self, position: usize, plan: &Plan, stopped: Option<&Execution>) {
        let header = &plan.header;
        if let Some(failure) = unreachable(plan) {
            self.unreachable.insert(header.cluster.clone(), failure.cause().to_owned());
            return;
        }
        let mut changes = Changes { has_errors: header.summary.error > 0, ..Changes::default() };
        for (index, object) in plan.objects.iter().enumerate().filter(|(_, it)| it.action != Action::Unchanged) {
            let hash = variant::hash(object, header);
            changes.hash = changes.hash.wrapping_add(hash);
            changes.is_edited_by_hand |= variant::is_edited_by_hand(object);
            changes.variants.extend(self.note_variant(hash, position, plan, index));
        }
        if header.error.is_none() {
            self.plans.insert(position, changes);
        }
        let findings = plan.objects.iter().flat_map(|object| &object.findings);
        let findings = findings.map(|finding| (Some(finding.severity), finding.message.clone()));
        for (severity, text) in findings.chain(errors(plan, stopped).map(|text| (None, text))) {
            let key = (header.set.clone(), severity, text.replace(&format!(" {}/", header.namespace), " "));
            if self.remarks.len() < MOST_REMARKS || self.remarks.contains_key(&key) {
                self.remarks.entry(key).or_default().push(position);
            } else {
                self.omitted += 1;
            }
        }
    }

    fn note_variant(&mut self, hash: u64, position: usize, plan: &Plan, index: usize) -> Option<usize> {
        if !self.by_hash.contains_key(&hash) {
            if self.variants.len() == MOST_VARIANTS {
                self.omitted += 1;
                return None;
            }
            let object = plan.objects.get(index)?;
            let has_room = object.diff.len() <= LONGEST_DIFF.min(MOST_DIFF_BYTES - self.diff_bytes);
            self.diff_bytes += if has_room { object.diff.len() } else { 0 };
            self.by_hash.insert(hash, self.variants.len());
            self.variants.push(Variant::new(object, &plan.header, index, has_room));
        }
        let number = *self.by_hash.get(&hash)?;
        self.variants.get_mut(number)?.plans.push(position);
        Some(number)
    }

    pub fn finish(mut self, rollout: &Rollout) -> Fleet {
        let places = Places::of(rollout);
        let differences = differences::find(&self.plans, &self.variants, &places);
        let mut fleet = Fleet { differences, omitted: self.omitted, ..Fleet::default() };
        for ((_, severity, text), positions) in self.remarks {
            let remark = Remark { text, place: places.of_plans(&positions) };
            match severity {
                Some(severity) => fleet.findings.push((severity, remark)),
                None => fleet.errors.push(remark),
            }
        }
        fleet.findings.sort_by_key(|(severity, _)| *severity);
        let (unreachable, failed): (Vec<_>, Vec<_>) = rollout.unplanned().partition(|target| target.unreachable);
        fleet.unreachable = self.unreachable;
        fleet.unreachable.extend(unreachable.iter().map(|target| (target.cluster.clone(), target.message.clone())));
        let alike = grouped(failed.iter().enumerate().map(|(at, target)| ((&target.set, &target.message), at)));
        for ((_, message), positions) in alike {
            let targets: Vec<_> = positions.iter().filter_map(|at| Some(failed.get(*at)?.target())).collect();
            fleet.errors.push(Remark { text: format!("Not planned: {message}"), place: places.of_targets(&targets) });
        }

        self.variants.retain(|variant| variant.object.action.writes());
        let rank = |variant: &Variant| {
            let is_among = |difference: &Difference| variant.plans.iter().all(|at| difference.plans.contains(at));
            fleet.differences.iter().position(is_among).unwrap_or(usize::MAX)
        };
        self.variants.sort_by_cached_key(|variant| (rank(variant), variant.set.clone()));
        let placed = |it: Variant| (it.object, (places.of_plans(&it.plans), it.index));
        (fleet.objects, fleet.places) = self.variants.into_iter().map(placed).unzip();
        fleet
    }
}

/// Why the plan's cluster could not be asked, if that is all there is to the plan.
fn unreachable(plan: &Plan) -> Option<&Failure> {
    let is_silence = |failure: &Failure| matches!(failure.reason, Reason::Unreachable | Reason::Unavailable);
    let is_unanswered = |object: &PlanObject| object.error.as_ref().is_some_and(is_silence);
    let of_objects = plan.objects.first().filter(|_| plan.objects.iter().all(is_unanswered));
    plan.header.error.as_ref().filter(|it| is_silence(it)).or_else(|| of_objects?.error.as_ref())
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
