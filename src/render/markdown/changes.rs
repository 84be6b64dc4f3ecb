//! The changed objects of a comment: each with its whole diff, or only named, or only counted.

use std::collections::HashMap;

use super::{LISTED, Room, TALLY, bullets, quote};
use crate::plan::{Action, Execution, OutcomeResult, PlanObject, Verification};
use crate::render::{hunks, wording};

/// The groups of a comment, from the gravest down.
const ACTIONS: [Action; 4] = [Action::Delete, Action::Replace, Action::Patch, Action::Create];
/// A longer group is folded as a whole.
const UNFOLDED: usize = 15;
/// Room for a group's heading, its folds and its tally.
const FRAME: usize = 200 + TALLY;

#[derive(Clone, Copy, PartialEq)]
enum Detail {
    Counted,
    Named,
    Whole,
}

struct Entry<'a> {
    object: &'a PlanObject,
    named: String,
    whole: String,
    detail: Detail,
}

impl<'a> Entry<'a> {
    fn new(object: &'a PlanObject, result: Option<OutcomeResult>) -> Self {
        let label = label(object, result);
        let place = wording::place(object).map(|place| format!("From {}", quote::span(&place)));
        let remarks = wording::remarks(object);
        let remarks = remarks.iter().map(|(label, remark)| format!("{label}: {}", quote::span(remark)));
        let diff = if object.diff.is_empty() { String::new() } else { quote::block("diff", hunks(&object.diff)) };
        let body = bullets(place.into_iter().chain(remarks), 2 * LISTED) + &diff;
        let whole = format!("<details><summary>{label}</summary>\n\n{body}</details>\n");
        Self { object, named: format!("<li>{label}</li>\n"), whole, detail: Detail::Counted }
    }

    /// Sorts what destroys first, then the gravest risk, then patches before creates.
    fn importance(&self) -> impl Ord + use<> {
        let object = self.object;
        let gravest = object.risks.iter().map(|risk| risk.kind).min();
        let destroys = matches!(object.action, Action::Delete | Action::Replace);
        (!destroys, gravest.is_none(), gravest, object.action == Action::Create)
    }
}

fn label(object: &PlanObject, result: Option<OutcomeResult>) -> String {
    let mut label = quote::html_span(&object.object.to_string());
    let (mut added, mut removed) = (0, 0);
    for line in hunks(&object.diff) {
        added += usize::from(line.starts_with('+'));
        removed += usize::from(line.starts_with('-'));
    }
    label.extend([('+', added), ('−', removed)].iter().filter(|(_, n)| *n > 0).map(|(sign, n)| format!(" {sign}{n}")));
    if object.verification == Verification::Predicted {
        label += " · predicted";
    }
    label.extend(object.risks.iter().map(|risk| risk.kind).min().map(|kind| format!(" · ⚠️ {}", kind.label())));
    label.extend(result.map(|result| format!(" · <b>{result}</b>")));
    label
}

pub fn section(objects: &[PlanObject], execution: Option<&Execution>, room: &mut Room) -> String {
    let outcomes = execution.into_iter().flat_map(|execution| &execution.outcomes);
    let results: HashMap<_, _> = outcomes.map(|outcome| (outcome.index, outcome.result)).collect();
    let changed = objects.iter().enumerate().filter(|(_, object)| object.action.writes());
    let mut entries: Vec<_> = changed.map(|(index, object)| Entry::new(object, results.get(&index).copied())).collect();
    let groups = ACTIONS.iter().filter(|&&action| entries.iter().any(|entry| entry.object.action == action));
    if !room.reserve(groups.count() * FRAME) {
        return String::new();
    }
    entries.sort_by_key(Entry::importance);
    choose_detail(&mut entries, room);
    ACTIONS.iter().map(|&action| group(action, &entries)).collect()
}

/// Names get up to half of the room, so that one huge diff cannot hide the other objects. Diffs get the rest, the
/// shorter first among equals, and what they leave goes to more names. The entries come sorted by importance.
fn choose_detail(entries: &mut [Entry], room: &mut Room) {
    let mut ranked: Vec<_> = entries.iter_mut().collect();
    let name = |ranked: &mut [&mut Entry], room: &mut Room, floor: usize| {
        for entry in ranked.iter_mut().filter(|entry| entry.detail == Detail::Counted) {
            if room.left < floor + entry.named.len() {
                break;
            }
            room.left -= entry.named.len();
            entry.detail = Detail::Named;
        }
    };
    let half = room.left / 2;
    name(&mut ranked, room, half);
    ranked.sort_by_key(|entry| (entry.importance(), entry.whole.len()));
    for entry in &mut ranked {
        let paid = if entry.detail == Detail::Named { entry.named.len() } else { 0 };
        if room.reserve(entry.whole.len().saturating_sub(paid)) {
            entry.detail = Detail::Whole;
        }
    }
    name(&mut ranked, room, 0);
}

fn group(action: Action, entries: &[Entry]) -> String {
    let having = |detail| entries.iter().filter(move |entry| entry.object.action == action && entry.detail == detail);
    let [whole, named, counted] = [Detail::Whole, Detail::Named, Detail::Counted].map(|detail| having(detail).count());
    if whole + named + counted == 0 {
        return String::new();
    }
    let mut text = format!("#### {} to {action}\n\n", whole + named + counted);
    let diffs: String = having(Detail::Whole).map(|entry| &*entry.whole).collect();
    match whole {
        0..=UNFOLDED => text += &diffs,
        _ => {
            text += &format!("<details><summary>{whole} diffs</summary><blockquote>\n{diffs}</blockquote></details>\n")
        }
    }
    if named > 0 {
        let names: String = having(Detail::Named).map(|entry| &*entry.named).collect();
        text += &format!("<details><summary>{named} whose diff does not fit</summary><ul>\n{names}</ul></details>\n");
    }
    text.push('\n');
    if counted > 0 {
        text += &format!("{counted} more not listed.\n\n");
    }
    text
}
