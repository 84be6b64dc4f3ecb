//! Collects the checks' findings, each for the object of the plan that causes it.

use std::collections::{BTreeMap, HashSet};

use super::Object;
use super::world::World;
use crate::object::ObjectRef;
use crate::plan::{Check, Finding, Severity};

/// How many findings of one check an object lists. The last of them counts the rest.
const MOST_PER_CHECK: usize = 10;
/// How many objects a message names, and how many a finding lists as related.
const MOST_NAMED: usize = 5;
const MOST_RELATED: usize = 50;
const LONGEST_MESSAGE: usize = 1000;

pub struct Found {
    pub object: ObjectRef,
    pub finding: Finding,
    /// The object whose annotation silences it.
    pub silenced_by: Option<ObjectRef>,
}

/// A finding in the making.
pub struct Draft<'a> {
    pub check: Check,
    pub is_breaking: bool,
    /// An object of the plan.
    pub cause: &'a Object,
    /// The other objects concerned. The cause may be among them.
    pub others: Vec<&'a Object>,
    pub message: String,
}

pub struct Report<'a> {
    world: &'a World<'a>,
    found: BTreeMap<(ObjectRef, Check), Vec<Found>>,
}

impl<'a> Report<'a> {
    pub fn new(world: &'a World<'a>) -> Self {
        Self { world, found: BTreeMap::new() }
    }

    pub fn add(&mut self, draft: Draft) {
        self.add_with_missing(draft, None);
    }

    /// For a finding that is also about an object which does not exist.
    pub fn add_with_missing(&mut self, draft: Draft, missing: Option<&ObjectRef>) {
        let Draft { check, is_breaking, cause, others, mut message } = draft;
        let silences = |object: &Object| object.silenced.iter().any(|name| name == check.as_str());
        let is_data = matches!(check, Check::StoredObjects | Check::DeletedContents);
        // One of several victims cannot speak for the rest. Where no data is at stake, two are a holder and its target.
        let speakers = if others.len() <= if is_data { 1 } else { 2 } { others.as_slice() } else { &[] };
        let silenced_by = [&cause].into_iter().chain(speakers).find(|object| silences(object));
        let owner = speakers.iter().find_map(|object| self.world.written_owner(object));
        let owner = owner.filter(|owner| is_breaking && !is_data && owner.after.is_some() && owner.mentions.is_some());
        if let Some(owner) = owner {
            message += &format!(" The operator may put that right, since this plan also changes {}.", owner.id);
        }
        let related = others.iter().map(|object| &object.id).chain(missing).filter(|id| **id != cause.id);
        let finding = Finding {
            check: check.as_str().to_owned(),
            severity: if is_breaking && owner.is_none() { Severity::Breaking } else { Severity::Caution },
            message: format!("{message:.LONGEST_MESSAGE$}"),
            related: related.take(MOST_RELATED).cloned().collect(),
        };
        let found =
            Found { object: cause.id.clone(), finding, silenced_by: silenced_by.map(|object| object.id.clone()) };
        self.found.entry((cause.id.clone(), check)).or_default().push(found);
    }

    pub fn finish(self) -> Vec<Found> {
        self.found.into_values().flat_map(gravest_few).collect()
    }
}

fn gravest_few(mut all: Vec<Found>) -> Vec<Found> {
    all.sort_by_key(|found| (found.silenced_by.is_some(), found.finding.severity != Severity::Breaking));
    let mut seen = HashSet::new();
    all.retain(|found| seen.insert(found.finding.related.clone()));
    let more = all.len().saturating_sub(MOST_PER_CHECK);
    all.truncate(MOST_PER_CHECK);
    if let Some(last) = all.last_mut().filter(|_| more > 0) {
        last.finding.message += &format!(" There are {more} more findings like this one.");
    }
    all
}

/// `a, b and 3 more`.
pub fn listed(names: impl IntoIterator<Item = impl ToString>) -> String {
    let mut names = names.into_iter();
    let mut shown: Vec<_> = names.by_ref().take(MOST_NAMED).map(|name| name.to_string()).collect();
    let last = match names.count() {
        0 => shown.pop().unwrap_or_default(),
        more => format!("{more} more"),
    };
    if shown.is_empty() { last } else { format!("{} and {last}", shown.join(", ")) }
}
