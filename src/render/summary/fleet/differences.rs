//! The targets on which a set changes otherwise than on most, and how.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde_json::Value;

use super::Changes;
use super::places::{Place, Places};
use super::variant::{Variant, fields};
use crate::plan::{Action, PlanObject};
use crate::render::summary::{details, grouped};
use crate::render::wording;

const MOST_LINES: usize = 8;

/// Targets that differ from the rest, all in the same way.
#[derive(Debug)]
pub struct Difference {
    pub place: Place,
    pub targets: Vec<String>,
    pub is_edited_by_hand: bool,
    /// How they differ.
    pub lines: Vec<String>,
    pub(super) plans: Vec<usize>,
}

/// The plans of one set that do the same.
struct Group<'a> {
    changes: &'a Changes,
    positions: Vec<usize>,
}

impl Group<'_> {
    fn is_unusual(&self) -> bool {
        self.changes.is_edited_by_hand || self.changes.has_errors
    }
}

pub(super) fn find(plans: &BTreeMap<usize, Changes>, variants: &[Variant], places: &Places) -> Vec<Difference> {
    let set_of = |position: usize| places.targets(&[position]).pop().and_then(|target| target.set);
    let keys = plans
        .iter()
        .map(|(position, changes)| ((set_of(*position), changes.hash, changes.is_edited_by_hand), *position));
    let mut by_set = BTreeMap::<_, Vec<Group>>::new();
    for ((set, ..), positions) in grouped(keys) {
        if let Some(changes) = positions.first().and_then(|position| plans.get(position)) {
            by_set.entry(set).or_default().push(Group { changes, positions });
        }
    }
    let objects = |group: &Group| -> Vec<&PlanObject> {
        group.changes.variants.iter().filter_map(|number| Some(&variants.get(*number)?.object)).collect()
    };
    let mut found = Vec::new();
    for mut groups in by_set.into_values() {
        // The largest group is the rule. Among equals it is one that nobody has touched, and then the earliest.
        groups.sort_by_key(|group| (Reverse(group.positions.len()), group.is_unusual()));
        let Some((rule, others)) = groups.split_first() else { continue };
        // Where each target has values of its own, none stands out by them.
        let has_rule = rule.positions.len() > 1 || others.len() == 1;
        for group in others.iter().filter(|group| has_rule || group.is_unusual()) {
            let difference = Difference {
                place: places.of_plans(&group.positions),
                targets: places.targets(&group.positions).iter().map(|target| places.name(target)).collect(),
                is_edited_by_hand: group.changes.is_edited_by_hand,
                lines: match group.changes.is_incomplete || rule.changes.is_incomplete {
                    true => vec!["There is too much to compare: see its plan".to_owned()],
                    false => compare(&objects(group), &objects(rule)),
                },
                plans: group.positions.clone(),
            };
            found.push((
                (!group.changes.is_edited_by_hand, !group.changes.has_errors, group.positions.len()),
                difference,
            ));
        }
    }
    found.sort_by_key(|(rank, _)| *rank);
    found.into_iter().map(|(_, difference)| difference).collect()
}

fn compare(here: &[&PlanObject], elsewhere: &[&PlanObject]) -> Vec<String> {
    let by_name = |objects: &[&'_ PlanObject]| -> BTreeMap<_, _> {
        objects.iter().enumerate().map(|(at, object)| (object.object.identity(), at)).collect()
    };
    let (ours, theirs) = (by_name(here), by_name(elsewhere));
    let mut lines = Vec::new();
    for object in here {
        let other = theirs.get(&object.object.identity()).and_then(|at| elsewhere.get(*at)).copied();
        if other.is_none_or(|other| !std::ptr::eq(other, *object)) {
            lines.extend(how(object, other).into_iter().map(|how| format!("{}: {how}", wording::name(&object.object))));
        }
    }
    for other in elsewhere.iter().filter(|other| !ours.contains_key(&other.object.identity())) {
        lines.push(format!("{}: no change (elsewhere: {})", wording::name(&other.object), other.action));
    }
    if lines.len() > MOST_LINES {
        let more = lines.split_off(MOST_LINES - 1).len();
        lines.push(format!("and {more} more"));
    }
    lines
}

/// How an object's change differs from the usual one, which is `None` if it usually has none.
fn how(here: &PlanObject, elsewhere: Option<&PlanObject>) -> Vec<String> {
    if let Some(error) = &here.error {
        return vec![error.cause().to_owned()];
    }
    let usual_action = elsewhere.map_or(Action::Patch, |other| other.action);
    let in_a_word =
        || format!("{} (elsewhere: {})", here.action, elsewhere.map_or("no change", |it| it.action.as_str()));
    if here.action != usual_action {
        return vec![in_a_word()];
    }
    let ours = fields(here);
    let theirs = elsewhere.map(fields).unwrap_or_default();
    let describe = |sides: Option<&[Option<&Value>; 2]>| match sides {
        Some([Some(before), Some(after)]) => format!("{} → {}", details::value(before), details::value(after)),
        Some([None, Some(after)]) => details::value(after),
        Some([Some(before), None]) => format!("{} removed", details::value(before)),
        _ => "no change".to_owned(),
    };
    let paths = ours.keys().chain(theirs.keys().filter(|path| !ours.contains_key(*path)));
    let differing = paths.filter(|path| ours.get(*path) != theirs.get(*path));
    let line = |path| match [ours.get(path), theirs.get(path)].map(describe) {
        // They are cut short before they differ.
        [here, elsewhere] if here == elsewhere => {
            let [here, elsewhere] = [ours.get(path), theirs.get(path)].map(|sides| sides?[1]?.as_str());
            match here.zip(elsewhere).and_then(|(here, elsewhere)| details::differing_ends(here, elsewhere)) {
                Some((here, elsewhere)) if here != elsewhere => format!("{path}: …{here} (elsewhere: …{elsewhere})"),
                _ => format!("{path} differs: see its plan"),
            }
        }
        [here, elsewhere] => format!("{path}: {here} (elsewhere: {elsewhere})"),
    };
    let lines: Vec<_> = differing.map(line).collect();
    let is_cut = here.diff.is_empty() || elsewhere.is_some_and(|other| other.diff.is_empty());
    if is_cut || lines.is_empty() { vec![format!("{} differs: see its plan", here.action)] } else { lines }
}
