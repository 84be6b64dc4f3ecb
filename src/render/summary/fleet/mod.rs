//! One summary of a rollout's plans: each change once with where it applies, and the targets that differ.

mod differences;
mod places;
mod remarks;
#[cfg(test)]
pub mod tests;
mod variant;

use std::collections::{BTreeMap, HashMap};

pub use differences::Difference;
pub use places::Place;
use places::Places;
use remarks::Kind;
use variant::Variant;

use super::grouped;
use crate::plan::rollout::Rollout;
use crate::plan::{Action, Execution, Failure, Plan, PlanObject, Reason, Severity};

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
    /// Deletes and risks, the gravest first.
    pub risks: Vec<Remark>,
    /// Plans' own, silenced findings, and namespaces that are unlike the rest.
    pub warnings: Vec<Remark>,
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
    /// Kind, set and text, with the positions of the plans that have it.
    remarks: BTreeMap<(Kind, Option<String>, String), Vec<usize>>,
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
    /// The summary had no room for some of its variants.
    is_incomplete: bool,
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
            let variant = self.note_variant(hash, position, plan, index);
            changes.is_incomplete |= variant.is_none();
            changes.variants.extend(variant);
        }
        if header.error.is_none() {
            self.plans.insert(position, changes);
        }
        for (kind, text) in remarks::of(plan, stopped) {
            let key = (kind, header.set.clone(), text.replace(&format!(" {}/", header.namespace), " "));
            // Earlier plans' lesser remarks must leave room for a later one's grave ones.
            let room = if kind.is_grave() { 2 * MOST_REMARKS } else { MOST_REMARKS };
            if self.remarks.len() < room || self.remarks.contains_key(&key) {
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
        for ((kind, _, text), positions) in self.remarks {
            let remark = Remark { text, place: places.of_plans(&positions) };
            match kind {
                Kind::Finding(severity) => fleet.findings.push((severity, remark)),
                Kind::Error => fleet.errors.push(remark),
                Kind::Delete | Kind::Risk(_) => fleet.risks.push(remark),
                Kind::Warning => fleet.warnings.push(remark),
            }
        }
        fleet.warnings.extend(places.odd_namespaces());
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
