//! The changed objects of a comment: each with its whole diff, or described in a few lines, or named, or only counted.

use std::borrow::Cow;
use std::collections::HashMap;

use super::{LISTED, Room, TALLY, bullets, quote};
use crate::plan::{Action, PlanObject, Verification};
use crate::render::summary::{self, Overview};
use crate::render::{substance_lines, wording};

/// The groups of a comment, from the gravest down.
const ACTIONS: [Action; 4] = [Action::Delete, Action::Replace, Action::Patch, Action::Create];
/// A longer group is folded as a whole.
const UNFOLDED: usize = 15;
/// Room for a group's heading, its folds and its tally.
const FRAME: usize = 200 + TALLY;

const LONGEST_CONDENSED_DIFF: usize = 1500;
const ON_THE_PAGE: &str = "The diff is left out here.\n\n";

#[derive(Clone, Copy, PartialEq)]
enum Detail {
    Counted,
    Named,
    Described,
    Whole,
}

struct Entry<'a> {
    object: &'a PlanObject,
    named: String,
    described: String,
    whole: String,
    detail: Detail,
}

impl<'a> Entry<'a> {
    fn new(object: &'a PlanObject, summary: &summary::Entry, note: Option<&String>) -> Self {
        let lines = substance_lines(object);
        let label = label(object, &lines, note);
        let place = wording::place(object).map(|place| format!("From {}", quote::span(&place)));
        let remarks = wording::remarks(object);
        let remarks = remarks.iter().map(|(label, remark)| format!("{label}: {}", quote::span(remark)));
        let remarks = bullets(place.into_iter().chain(remarks), 2 * LISTED);
        let details =
            bullets(summary.details.iter().chain(&summary.shared).map(|detail| quote::span(detail)), 2 * LISTED);
        let fold = |body: &str| format!("<details><summary>{label}</summary>\n\n{remarks}{body}</details>\n");
        let diff = if lines.is_empty() { String::new() } else { quote::block("diff", lines) };
        let whole = match summary.is_condensed {
            // Nobody reads a long diff of a schema, or of JSON in a string.
            true if diff.len() > LONGEST_CONDENSED_DIFF => fold(&format!("{details}{ON_THE_PAGE}")),
            true => fold(&format!("{details}{diff}")),
            false => fold(&diff),
        };
        let described = fold(&format!("{details}{ON_THE_PAGE}"));
        Self { object, named: format!("<li>{label}</li>\n"), described, whole, detail: Detail::Counted }
    }

    fn text(&self, detail: Detail) -> &str {
        match detail {
            Detail::Counted => "",
            Detail::Named => &self.named,
            Detail::Described => &self.described,
            Detail::Whole => &self.whole,
        }
    }

    /// The room that it takes to show it in more detail.
    fn cost(&self, detail: Detail) -> usize {
        self.text(detail).len().saturating_sub(self.text(self.detail).len())
    }
}

fn label(object: &PlanObject, lines: &[Cow<str>], note: Option<&String>) -> String {
    let mut label = quote::html_span(&object.object.to_string());
    let [added, removed] = ['+', '-'].map(|sign| lines.iter().filter(|line| line.starts_with(sign)).count());
    label.extend([('+', added), ('−', removed)].iter().filter(|(_, n)| *n > 0).map(|(sign, n)| format!(" {sign}{n}")));
    if object.verification == Verification::Predicted {
        label += " · predicted";
    }
    if wording::has_generated(object) {
        label += " · generated values";
    }
    label.extend(object.hook.iter().filter_map(|hook| hook.when).map(|when| format!(" · hook, {when}")));
    label.extend(
        object.findings.iter().map(|finding| finding.severity).min().map(|severity| format!(" · <b>{severity}</b>")),
    );
    label.extend(object.risks.iter().map(|risk| risk.kind).min().map(|kind| format!(" · ⚠️ {}", kind.label())));
    label.extend(note.map(|note| format!(" · {note}")));
    label
}

/// `notes` are HTML to end the labels of the objects with these indexes.
pub fn section(overview: &Overview, objects: &[PlanObject], notes: &HashMap<usize, String>, room: &mut Room) -> String {
    let entry = |each: &summary::Entry| Some(Entry::new(objects.get(each.index)?, each, notes.get(&each.index)));
    let mut entries: Vec<_> = overview.entries.iter().filter_map(entry).collect();
    let groups = ACTIONS.iter().filter(|&&action| entries.iter().any(|entry| entry.object.action == action));
    if !room.reserve(groups.count() * FRAME) {
        return String::new();
    }
    choose_detail(&mut entries, room);
    ACTIONS.iter().map(|&action| group(action, &entries)).collect()
}

/// Names get up to half of the room, so that one huge diff cannot hide the other objects. Then each object gets its
/// description, or its diff if that is hardly longer. Longer diffs get the rest, the shorter first among equals, and
/// what they leave goes to more names. The entries come sorted by importance.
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
    ranked.sort_by_key(|entry| (summary::gravity(entry.object), entry.whole.len()));
    for entry in &mut ranked {
        let detail = if entry.whole.len() <= 2 * entry.described.len() { Detail::Whole } else { Detail::Described };
        if room.reserve(entry.cost(detail)) {
            entry.detail = detail;
        }
    }
    for entry in ranked.iter_mut().filter(|entry| entry.detail == Detail::Described) {
        if room.reserve(entry.cost(Detail::Whole)) {
            entry.detail = Detail::Whole;
        }
    }
    name(&mut ranked, room, 0);
}

fn group(action: Action, entries: &[Entry]) -> String {
    // One that is described has a fold of its own too.
    let class = |entry: &Entry| if entry.detail == Detail::Described { Detail::Whole } else { entry.detail };
    let having = |detail| entries.iter().filter(move |entry| entry.object.action == action && class(entry) == detail);
    let [whole, named, counted] = [Detail::Whole, Detail::Named, Detail::Counted].map(|detail| having(detail).count());
    if whole + named + counted == 0 {
        return String::new();
    }
    let mut text = format!("#### {} to {action}\n\n", whole + named + counted);
    let diffs: String = having(Detail::Whole).map(|entry| entry.text(entry.detail)).collect();
    match whole {
        0..=UNFOLDED => text += &diffs,
        _ => {
            text +=
                &format!("<details><summary>{whole} objects</summary><blockquote>\n{diffs}</blockquote></details>\n")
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
