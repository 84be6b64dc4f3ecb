//! The summary of a plan's objects, a line for each thing that matters.

use std::collections::BTreeMap;

use super::{BOLD, DIM, RED, Style, YELLOW, action_look, failure};
use crate::plan::{Action, PlanObject, Severity};
use crate::render::summary::{self, Entry, Line, Overview};
use crate::render::{clip, printable, wording};

const WIDTH: usize = 200;
/// Room for an action, and for the count of what a line leaves out.
const TALLY: usize = 25;
const MOST_IMAGES: usize = 25;
const MOST_SHARED: usize = 5;
const MOST_ENTRIES: usize = 60;
const MOST_STEPS: usize = 15;

pub(super) fn severity_label(severity: Severity, style: Style) -> String {
    match severity {
        Severity::Breaking => style.paint(RED.bold(), "Breaking:"),
        Severity::Caution => style.paint(YELLOW, "Caution:"),
    }
}

/// Every finding, the breaking ones first.
pub fn findings(objects: &[PlanObject], style: Style) -> String {
    let mut text = String::new();
    for (index, finding) in summary::findings(objects) {
        let label = severity_label(finding.severity, style);
        let asides: Vec<_> =
            [finding.check.clone()].into_iter().chain(objects.get(index).and_then(wording::place)).collect();
        let asides = style.paint(DIM, &format!("({})", printable(&asides.join(", "))));
        text += &format!("{label} {} {asides}\n", printable(&finding.message));
    }
    if text.is_empty() { text } else { text + "\n" }
}

/// The summary, without diffs.
pub fn overview(objects: &[PlanObject], style: Style) -> String {
    let overview = Overview::of(objects);
    let mut text = findings(objects, style) + &highlights(&overview, objects, style);
    text += &section("Changes", entries(&overview, objects, style), MOST_ENTRIES, style);
    text += &stamps(&overview, objects, style);
    let steps = wording::steps(objects).into_iter().map(|(number, writes)| row(&format!("{number}. {writes}")));
    text += &section("Steps", steps.collect(), MOST_STEPS, style);
    let idle = objects.iter().filter(|object| !object.action.writes());
    let idle = idle.filter_map(|object| Some(row(&format!("{}: {}", object.object, wording::hook(object)?))));
    text += &section("Hooks", idle.collect(), MOST_STEPS, style);
    let warnings = wording::warnings(objects).into_iter().map(|line| shared(&line, objects, style));
    text += &section("Warnings", warnings.collect(), MOST_SHARED, style);
    let errors = objects.iter().filter_map(|object| object.error.as_ref());
    let errors = errors.map(|error| failure(error, style).trim().to_owned());
    text + &section("Errors", errors.collect(), usize::MAX, style)
}

/// The images, and the changes that many objects share.
pub(super) fn highlights(overview: &Overview, objects: &[PlanObject], style: Style) -> String {
    let rows = |lines: &[Line]| lines.iter().map(|line| shared(line, objects, style)).collect();
    section("Images", rows(&overview.images), MOST_IMAGES, style)
        + &section("On several objects", rows(&overview.repeated), MOST_SHARED, style)
}

pub(super) fn stamps(overview: &Overview, objects: &[PlanObject], style: Style) -> String {
    let rows = overview.stamps.iter().map(|line| shared(line, objects, style)).collect();
    section(&wording::stamps_title(overview), rows, MOST_SHARED, style)
}

fn row(text: &str) -> String {
    printable(&clip(text, WIDTH)).into_owned()
}

fn shared(line: &Line, objects: &[PlanObject], style: Style) -> String {
    format!("{}  {}", row(&line.text), style.paint(DIM, &row(&format!("({})", wording::bearers(line, objects)))))
}

pub(super) fn section(title: &str, rows: Vec<String>, most: usize, style: Style) -> String {
    if rows.is_empty() {
        return String::new();
    }
    let shown = if rows.len() > most { most - 1 } else { most };
    let mut text = format!("{}\n", style.paint(BOLD, title));
    text.extend(rows.iter().take(shown).map(|row| format!("  {row}\n")));
    if rows.len() > shown {
        text += &format!("  and {} more\n", rows.len() - shown);
    }
    text + "\n"
}

/// A line for each object, but one for all those of a kind and action that have nothing of their own to tell.
fn entries(overview: &Overview, objects: &[PlanObject], style: Style) -> Vec<String> {
    let mut rows = Vec::new();
    let mut alike: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for Entry { index, brief: details, shared, .. } in &overview.entries {
        let Some(object) = objects.get(*index) else { continue };
        let risks: Vec<_> = object.risks.iter().map(|risk| risk.kind.label()).collect();
        let destroys = matches!(object.action, Action::Delete | Action::Replace);
        let generated = wording::has_generated(object).then_some("generated values");
        if details.is_empty() && !destroys && object.hook.is_none() && generated.is_none() {
            let marks = risks.into_iter().chain((!shared.is_empty()).then_some("as above")).collect::<Vec<_>>();
            alike.entry((object.action, marks, &object.object.kind)).or_default().push(object);
            continue;
        }
        let hook = wording::hook(object);
        let marks: Vec<_> = risks.into_iter().chain(hook.as_deref()).chain(generated).collect();
        rows.push((summary::gravity(object), entry(object.action, &object.object.to_string(), &marks, details, style)));
    }
    for ((action, marks, _), group) in alike {
        let gravest = group.iter().map(|object| summary::gravity(object)).min();
        rows.extend(gravest.map(|gravity| (gravity, entry(action, &wording::names(&group), &marks, &[], style))));
    }
    rows.sort_by(|(one, _), (other, _)| one.cmp(other));
    rows.into_iter().map(|(_, row)| row).collect()
}

fn entry(action: Action, name: &str, marks: &[&str], details: &[String], style: Style) -> String {
    let marks = if marks.is_empty() { String::new() } else { format!(" [{}]", marks.join(", ")) };
    let room = WIDTH.saturating_sub(name.len() + marks.len() + TALLY).max(WIDTH / 4);
    let action = style.paint(action_look(action), &format!("{action:<7}"));
    format!("{action} {}{}{}", row(name), style.paint(YELLOW, &row(&marks)), printable(&fitted(details, room)))
}

/// As many whole details as fit, and at least the start of one.
fn fitted(details: &[String], room: usize) -> String {
    let Some((first, rest)) = details.split_first() else { return String::new() };
    let mut text = format!(": {}", clip(first, room));
    for (position, detail) in rest.iter().enumerate() {
        if text.len() + detail.len() > room {
            return format!("{text}; and {} more", rest.len() - position);
        }
        text += &format!("; {detail}");
    }
    text
}
