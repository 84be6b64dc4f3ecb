//! One summary of a plan's objects, which the page, the text and the comment all show.

mod definition;
mod details;
pub mod fleet;
mod images;
mod stamps;
#[cfg(test)]
mod tests;

use std::cmp::Reverse;
use std::collections::HashMap;
use std::hash::Hash;

pub use stamps::{JOINS_SET, LEAVES_SET, SET_LABEL, is_set_label, is_stamp_hunk};

use details::{Detail, Sameness};
use stamps::is_stamp_only;

use crate::plan::{Action, Finding, PlanObject};

/// From this many objects on, a change that they share is one line.
const FEWEST_REPEATS: usize = 3;
/// Rarer ones stay with their objects.
const MOST_REPEATED: usize = 5;

/// Its indexes are those of the objects that it was made of. Its texts are users' own, and not escaped.
#[derive(Debug, Default)]
pub struct Overview<'a> {
    /// The breaking ones first.
    pub findings: Vec<(usize, &'a Finding)>,
    pub images: Vec<Line>,
    /// Changes that several objects share, the commonest first.
    pub repeated: Vec<Line>,
    /// Each write of substance, the gravest first.
    pub entries: Vec<Entry>,
    /// Changes of version labels, and of the label that marks a set's members.
    pub stamps: Vec<Line>,
    /// The objects that change in nothing else.
    pub stamp_only: Vec<usize>,
}

#[derive(Debug, PartialEq)]
pub struct Line {
    pub text: String,
    pub objects: Vec<usize>,
}

#[derive(Debug, PartialEq)]
pub struct Entry {
    pub index: usize,
    /// What changes in it, besides what the images, the repeated changes and the stamps tell.
    pub details: Vec<String>,
    /// The same in fewer words, as parts of one line.
    pub brief: Vec<String>,
    /// Its own wording of the repeated changes that it has.
    pub shared: Vec<String>,
    /// The details are worked out from a schema or from the inside of a string, and read better than the diff.
    pub is_condensed: bool,
}

impl<'a> Overview<'a> {
    pub fn of(objects: &'a [PlanObject]) -> Self {
        let written = || objects.iter().enumerate().filter(|(_, object)| object.action.writes());
        let (stamp_only, substantive): (Vec<_>, Vec<_>) = written().partition(|(_, object)| is_stamp_only(object));
        let described: Vec<_> = substantive.iter().map(|&(index, object)| (index, details::of(object))).collect();

        let repeated = commonest(&described);
        let entry = |(index, details): &(usize, Vec<Detail>)| {
            let is_repeated =
                |detail: &&Detail| repeated.iter().any(|(same, _)| detail.sameness.as_ref() == Some(*same));
            let (shared, own): (Vec<_>, Vec<_>) = details.iter().partition(is_repeated);
            Entry {
                index: *index,
                details: own.iter().map(ToString::to_string).collect(),
                brief: details::brief(&own),
                shared: shared.iter().map(ToString::to_string).collect(),
                is_condensed: details.iter().any(|detail| detail.is_condensed),
            }
        };
        let mut entries: Vec<_> = described.iter().map(entry).collect();
        entries.sort_by_key(|entry| objects.get(entry.index).map(gravity));

        let mut images: Vec<_> = written()
            .flat_map(|(index, object)| images::images(object).into_iter().map(move |image| (image, index)))
            .collect();
        images.sort_by_key(|(image, _)| image.before.is_none() || image.after.is_none());
        let stamps = written().flat_map(|(index, object)| stamps::describe(object).map(move |text| (text, index)));
        let mut stamps = lines(stamps);
        stamps.sort_by_key(|line| Reverse(line.objects.len()));
        Self {
            findings: findings(objects),
            images: lines(images.into_iter().map(|(image, index)| (image.to_string(), index))),
            repeated: repeated.into_iter().map(|(same, objects)| Line { text: same.text.clone(), objects }).collect(),
            entries,
            stamps,
            stamp_only: stamp_only.into_iter().map(|(index, _)| index).collect(),
        }
    }
}

/// The changes that the most objects share, with those objects.
fn commonest(described: &[(usize, Vec<Detail>)]) -> Vec<(&Sameness, Vec<usize>)> {
    let all = described.iter().flat_map(|(index, details)| details.iter().map(move |detail| (detail, *index)));
    let mut groups = grouped(all.filter_map(|(detail, index)| Some((detail.sameness.as_ref()?, index))));
    groups.retain(|(_, objects)| objects.len() >= FEWEST_REPEATS);
    groups.sort_by_key(|(_, objects)| Reverse(objects.len()));
    groups.truncate(MOST_REPEATED);
    groups
}

/// The breaking ones first.
pub fn findings(objects: &[PlanObject]) -> Vec<(usize, &Finding)> {
    let all =
        objects.iter().enumerate().flat_map(|(index, object)| object.findings.iter().map(move |each| (index, each)));
    let mut all: Vec<_> = all.collect();
    all.sort_by_key(|(_, finding)| finding.severity);
    all
}

/// Sorts first what breaks, then what destroys, then the gravest risk, then patches before creates.
pub fn gravity(object: &PlanObject) -> impl Ord + use<> {
    let finding = object.findings.iter().map(|finding| finding.severity).min();
    let risk = object.risks.iter().map(|risk| risk.kind).min();
    let destroys = matches!(object.action, Action::Delete | Action::Replace);
    (finding.is_none(), finding, !destroys, risk.is_none(), risk, object.action == Action::Create)
}

/// One line for each text, in the order in which they first occur. An object's texts come together.
pub fn lines(texts: impl Iterator<Item = (String, usize)>) -> Vec<Line> {
    grouped(texts).into_iter().map(|(text, objects)| Line { text, objects }).collect()
}

/// Each key once, in the order in which they first occur, with its indexes.
pub fn grouped<K: Clone + Eq + Hash>(pairs: impl Iterator<Item = (K, usize)>) -> Vec<(K, Vec<usize>)> {
    let mut groups: Vec<(K, Vec<usize>)> = Vec::new();
    let mut positions = HashMap::new();
    for (key, index) in pairs {
        let position = *positions.entry(key.clone()).or_insert(groups.len());
        match groups.get_mut(position) {
            Some((_, objects)) if objects.last() == Some(&index) => {}
            Some((_, objects)) => objects.push(index),
            None => groups.push((key, vec![index])),
        }
    }
    groups
}

/// The writes of each step of the execution, in order. Empty for a plan that has no schedule.
pub fn steps(objects: &[PlanObject]) -> Vec<(u32, Vec<&PlanObject>)> {
    let mut steps = std::collections::BTreeMap::<_, Vec<_>>::new();
    for object in objects.iter().filter(|object| object.action.writes()) {
        if let Some(stage) = object.stage {
            steps.entry(stage).or_default().push(object);
        }
    }
    steps.into_iter().collect()
}
