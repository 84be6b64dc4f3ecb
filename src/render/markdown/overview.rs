//! The summary of a plan's objects, as blocks of a comment.

use super::quote::{html_span, prose, span};
use super::{LISTED, bullets};
use crate::plan::finding::SILENCED;
use crate::plan::{Action, PlanObject, Severity};
use crate::render::summary::{Line, Overview};
use crate::render::wording;

pub const MOST_IMAGES: usize = 25;
const MOST_STEPS: usize = 20;
const MOST_STAMPED: usize = 100;

pub fn severity_label(severity: Severity) -> &'static str {
    match severity {
        Severity::Breaking => "🛑 **Breaking**",
        Severity::Caution => "⚠️ **Caution**",
    }
}

pub fn findings(overview: &Overview, objects: &[PlanObject]) -> Vec<String> {
    let found = overview.findings.iter().map(|&(index, finding)| {
        let label = severity_label(finding.severity);
        let place = objects.get(index).and_then(wording::place).map(|place| format!(" at {}", span(&place)));
        format!("{label} ({}){}: {}\n\n", span(&finding.check), place.unwrap_or_default(), prose(&finding.message))
    });
    let silenced = objects.iter().flat_map(|object| &object.warnings).filter(|warning| warning.starts_with(SILENCED));
    found.chain(silenced.map(|warning| format!("🔕 {}\n\n", prose(warning)))).collect()
}

/// From the most important down.
pub fn highlights(overview: &Overview, objects: &[PlanObject]) -> Vec<String> {
    let steps = wording::steps(objects).into_iter().map(|(number, writes)| format!("Step {number}: {}", span(&writes)));
    let idle = objects.iter().filter(|object| !object.action.writes());
    let idle = idle
        .filter_map(|object| Some(format!("{}: {}", span(&object.object.to_string()), span(&wording::hook(object)?))));
    vec![
        titled("Images", shared(&overview.images, objects, MOST_IMAGES)),
        titled("On several objects", shared(&overview.repeated, objects, 2 * LISTED)),
        titled("Steps", bullets(steps, MOST_STEPS)),
        titled("Hooks", bullets(idle, 2 * LISTED)),
    ]
}

pub fn stamps(overview: &Overview, objects: &[PlanObject]) -> String {
    if overview.stamps.is_empty() {
        return String::new();
    }
    let count = overview.stamp_only.len();
    let stamped = overview.stamp_only.iter().filter_map(|&index| objects.get(index)).take(MOST_STAMPED);
    let mut names: Vec<_> = stamped.map(|object| html_span(&object.object.to_string())).collect();
    names.extend((count > MOST_STAMPED).then(|| format!("and {} more", count - MOST_STAMPED)));
    let names =
        if names.is_empty() { String::new() } else { format!("<blockquote>{}</blockquote>\n", names.join(", ")) };
    let lines = shared(&overview.stamps, objects, 2 * LISTED);
    format!("<details><summary>{}</summary>\n\n{lines}{names}</details>\n\n", wording::stamps_title(overview))
}

/// Each text once, with the objects that have it.
pub fn warnings_on_unchanged(objects: &[PlanObject]) -> Vec<String> {
    let is_unchanged = |index: &usize| objects.get(*index).is_some_and(|object| object.action == Action::Unchanged);
    let block = |line: Line| {
        let bearers = line.objects.iter().filter(|index| is_unchanged(index)).filter_map(|&index| objects.get(index));
        let mut names: Vec<_> = bearers.map(|object| span(&object.object.to_string())).collect();
        let more = names.drain(names.len().min(LISTED)..).count();
        names.extend((more > 0).then(|| format!("and {more} more")));
        (!names.is_empty()).then(|| format!("{}: {}\n\n", names.join(", "), prose(&line.text)))
    };
    wording::warnings(objects).into_iter().filter_map(block).collect()
}

fn shared(lines: &[Line], objects: &[PlanObject], most: usize) -> String {
    let bearers = |line: &Line| match line.objects.len() {
        1 => span(&wording::bearers(line, objects)),
        count => wording::counted(count, "object"),
    };
    bullets(lines.iter().map(|line| format!("{} · {}", span(&line.text), bearers(line))), most)
}

pub fn titled(title: &str, body: String) -> String {
    if body.is_empty() { body } else { format!("#### {title}\n\n{body}") }
}
