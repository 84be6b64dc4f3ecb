//! Plans for a terminal or a log. The verdict comes last, where the eye rests after a long diff.

mod overview;
mod rollout;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use anstyle::AnsiColor;

pub use overview::{findings, overview};
pub use rollout::{rollout, rollout_header, rollouts};

use super::summary::Overview;
use super::{clip, content_lines, hunks, printable, printable_lines, substance_lines, wording};
use crate::plan::{
    Action, Execution, Failure, Outcome, OutcomeResult, Plan, PlanHeader, PlanObject, PlanState, Verification,
};

const BOLD: anstyle::Style = anstyle::Style::new().bold();
const DIM: anstyle::Style = anstyle::Style::new().dimmed();
const GREEN: anstyle::Style = AnsiColor::Green.on_default();
const YELLOW: anstyle::Style = AnsiColor::Yellow.on_default();
const RED: anstyle::Style = AnsiColor::Red.on_default();
const CYAN: anstyle::Style = AnsiColor::Cyan.on_default();

#[derive(Debug, Clone, Copy, Default)]
pub struct Style {
    pub color: bool,
}

impl Style {
    fn paint(self, look: anstyle::Style, text: &str) -> String {
        if self.color { format!("{look}{text}{look:#}") } else { text.to_owned() }
    }
}

/// Findings, then what stands out, then every diff of substance in the order of the steps.
pub fn plan(plan: &Plan, execution: Option<&Execution>, style: Style) -> String {
    let overview = Overview::of(&plan.objects);
    let mut text = findings(&plan.objects, style) + &overview::highlights(&overview, &plan.objects, style);
    let condensed = overview.entries.iter().filter(|entry| entry.is_condensed);
    let details: HashMap<_, _> =
        condensed.map(|entry| (entry.index, [&entry.details[..], &entry.shared].concat())).collect();
    let folded: HashSet<_> = overview.stamp_only.iter().collect();
    let has_steps = !wording::steps(&plan.objects).is_empty();
    let mut shown: Vec<_> = plan.objects.iter().enumerate().filter(|(_, each)| is_notable(each)).collect();
    shown.retain(|(index, each)| !folded.contains(index) || !each.warnings.is_empty());
    shown.sort_by_key(|(_, each)| (each.action == Action::Error, each.stage.is_none(), each.stage));
    for step in shown.chunk_by(|(_, one), (_, other)| one.stage == other.stage) {
        if let Some((_, first)) = step.first().filter(|_| has_steps) {
            let title = first.stage.map_or_else(|| "Not written".to_owned(), |number| format!("Step {number}"));
            text += &format!("{}\n\n", style.paint(CYAN.bold(), &format!("== {title} ==")));
        }
        for (index, each) in step {
            let lines = if folded.contains(index) { Vec::new() } else { substance_lines(each) };
            text += &object(each, details.get(index).map_or(&[][..], Vec::as_slice), lines, style);
        }
    }
    text + &overview::stamps(&overview, &plan.objects, style) + &ending(plan, execution, style)
}

/// A plan without its diffs.
pub fn summary(plan: &Plan, execution: Option<&Execution>, style: Style) -> String {
    overview(&plan.objects, style) + &ending(plan, execution, style)
}

fn ending(plan: &Plan, execution: Option<&Execution>, style: Style) -> String {
    let mut text = String::new();
    if let Some(execution) = execution {
        let notable = execution.outcomes.iter().filter(|outcome| outcome.result != OutcomeResult::Unchanged);
        text.extend(notable.map(|each| outcome(each, style)));
        text += &verdict(execution, style);
        text.push('\n');
    }
    text + &header(&plan.header, style)
}

/// Each object with its diff. An unchanged object appears only when there is something to say about it.
pub fn objects<'a>(objects: impl IntoIterator<Item = &'a PlanObject>, style: Style) -> String {
    let notable = objects.into_iter().filter(|each| is_notable(each));
    notable.map(|each| object(each, &[], content_lines(each), style)).collect()
}

fn is_notable(object: &PlanObject) -> bool {
    object.action != Action::Unchanged || !object.warnings.is_empty() || object.hook.is_some()
}

fn action_look(action: Action) -> anstyle::Style {
    match action {
        Action::Create => GREEN,
        Action::Patch => YELLOW,
        Action::Replace | Action::Delete | Action::Error => RED,
        Action::Unchanged => DIM,
    }
}

fn object(object: &PlanObject, details: &[String], lines: Vec<Cow<str>>, style: Style) -> String {
    let mut text = style.paint(action_look(object.action).bold(), object.action.as_str());
    text += &format!(" {}", style.paint(BOLD, &printable(&wording::name(&object.object))));
    let predicted = (object.verification == Verification::Predicted && object.action != Action::Error)
        .then(|| Verification::Predicted.to_string());
    let asides: Vec<_> = wording::place(object).into_iter().chain(predicted).collect();
    if !asides.is_empty() {
        text += &format!(" {}", style.paint(DIM, &format!("({})", printable(&asides.join(", ")))));
    }
    text.push('\n');
    for (label, remark) in wording::remarks(object) {
        text += &format!("  {} {}\n", style.paint(YELLOW, &format!("{label}:")), printable(&remark));
    }
    text.extend(object.error.iter().map(|error| failure(error, style)));
    text.extend(details.iter().map(|detail| format!("  * {}\n", printable(detail))));
    if lines.is_empty() && object.changes.iter().any(super::summary::is_set_label) {
        text += "  Only its labels change.\n";
    }
    text + &diff(lines, style) + "\n"
}

fn diff<'a>(lines: impl IntoIterator<Item = Cow<'a, str>>, style: Style) -> String {
    let painted = lines.into_iter().map(|line| match line.chars().next() {
        Some('+') => format!("  {}\n", style.paint(GREEN, &line)),
        Some('-') => format!("  {}\n", style.paint(RED, &line)),
        Some('@') => format!("  {}\n", style.paint(CYAN, &line)),
        _ => format!("  {line}\n"),
    });
    painted.collect()
}

fn failure(failure: &Failure, style: Style) -> String {
    let mut text: String = printable_lines(&failure.message).map(|line| format!("  {line}\n")).collect();
    let Some(excerpt) = &failure.excerpt else { return text };
    for (offset, line) in excerpt.lines.iter().enumerate() {
        let number = excerpt.first_line.saturating_add(offset);
        let (mark, look) = if failure.line == Some(number) { ('>', RED) } else { (' ', DIM) };
        text += &format!("  {} {}\n", style.paint(look, &format!("{mark}{number:>5} |")), printable(line));
    }
    text
}

/// What happened to one object.
pub fn outcome(outcome: &Outcome, style: Style) -> String {
    let look = match outcome.result {
        OutcomeResult::Failed => RED,
        OutcomeResult::Skipped | OutcomeResult::Unchanged => DIM,
        _ => GREEN,
    };
    let mut text = style.paint(look, &format!("{:<9}", outcome.result));
    text += &format!(" {}", printable(&outcome.target.to_string()));
    if let Some(caveat) = wording::caveat(outcome) {
        text += &style.paint(YELLOW, &format!(" ({caveat})"));
    }
    text.push('\n');
    // A skipped object's error repeats the cause, which is shown where it happened.
    let error = outcome.error.iter().filter(|_| outcome.result != OutcomeResult::Skipped);
    text.extend(error.map(|error| failure(error, style)));
    text.extend(outcome.logs.iter().map(|line| format!("  {} {}\n", style.paint(DIM, "log |"), printable(line))));
    text.extend(outcome.warnings.iter().map(|warning| warning_line("  ", warning, style)));
    text
}

/// How an execution stands, with the objects that made it stale.
pub fn verdict(execution: &Execution, style: Style) -> String {
    let mut text = String::new();
    for stale in &execution.stale {
        text += &format!("{} {}\n", style.paint(RED.bold(), "stale"), printable(&stale.target.to_string()));
        text += &format!("  {}\n{}", printable(&stale.message), diff(hunks(&stale.diff), style));
    }
    text += &style.paint(BOLD, &format!("Execution {}: {}", execution.state, wording::results(execution)));
    text.push('\n');
    text.extend(execution.waiting.iter().map(|wait| format!("  Waiting: {}\n", printable(&wording::waiting(wait)))));
    text.extend(execution.error.iter().map(|error| failure(error, style)));
    text
}

/// Everything about a plan but its objects.
pub fn header(header: &PlanHeader, style: Style) -> String {
    let mut text: String = header.warnings.iter().map(|warning| warning_line("", warning, style)).collect();
    let mut row = |label: &str, look: anstyle::Style, value: &str| {
        text += &format!("{label:<10}{}\n", style.paint(look, &printable(value)));
    };
    let plain = anstyle::Style::new();
    row("Plan", plain, &header.id);
    if let Some(title) = &header.title {
        row("Title", plain, title);
    }
    let set = header.set.as_ref().map(|set| format!(", set {set}")).unwrap_or_default();
    row("Target", plain, &format!("cluster {}, namespace {}{set}", header.cluster, header.namespace));
    let pull_request = header.pull_request.as_ref().map(|number| format!("#{number}"));
    let source: Vec<_> = header.repository.iter().chain(&pull_request).chain(&header.commit).cloned().collect();
    if !source.is_empty() {
        row("Source", plain, &source.join(" "));
    }
    if let Some(chart) = wording::chart(header) {
        row("Chart", plain, &chart);
    }
    row("Author", plain, &format!("{}, {}", header.author, header.created_at));
    if header.state != PlanState::Planning {
        row("Changes", BOLD, &wording::counts(&header.summary));
    }
    if let Some(findings) = wording::finding_counts(header.findings) {
        row("Findings", if header.findings.breaking > 0 { RED.bold() } else { YELLOW }, &findings);
    }
    for risk in &header.risks {
        row("Risk", YELLOW, &format!("{} ({})", risk.kind.label(), wording::counted(risk.count, "object")));
    }
    row("State", state_look(header.state).bold(), header.state.as_str());
    if let Some(error) = &header.error {
        row("Error", RED, &error.message);
    }
    if let Some(id) = &header.superseded_by {
        row("Successor", plain, id);
    }
    for approval in &header.approvals {
        let comment = approval.comment.as_ref().map(|comment| format!(": {comment}")).unwrap_or_default();
        row(wording::decision(approval.decision), plain, &format!("by {}, {}{comment}", approval.by, approval.at));
    }
    for need in &header.needs {
        row("Needs", plain, &need.message);
    }
    for (label, remark) in wording::timing(header) {
        row(label, YELLOW, &remark);
    }
    if !header.digest.is_empty() {
        row("Digest", plain, &header.digest);
    }
    row("Page", plain, &header.url);
    text
}

fn warning_line(indent: &str, warning: &str, style: Style) -> String {
    format!("{indent}{} {}\n", style.paint(YELLOW, "Warning:"), printable(warning))
}

fn state_look(state: PlanState) -> anstyle::Style {
    match state {
        PlanState::Empty | PlanState::Approved | PlanState::Succeeded => GREEN,
        PlanState::Planning | PlanState::Pending | PlanState::Executing => YELLOW,
        _ => RED,
    }
}

pub fn list(plans: &[PlanHeader]) -> String {
    let row = |plan: &PlanHeader| {
        [
            plan.id.clone(),
            plan.state.to_string(),
            wording::target(plan),
            wording::counts(&plan.summary),
            clip(&plan.author, 30).into_owned(),
            plan.created_at.to_string(),
            clip(plan.title.as_deref().unwrap_or_default(), 50).into_owned(),
        ]
    };
    table(["ID", "STATE", "TARGET", "CHANGES", "AUTHOR", "CREATED", "TITLE"], plans.iter().map(row))
}

/// Rows in aligned columns, under their headings.
pub fn table<const N: usize>(headings: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let rows = rows.into_iter().map(|row| row.map(|cell| printable(&cell).into_owned()));
    let rows: Vec<_> = [headings.map(String::from)].into_iter().chain(rows).collect();
    let mut widths = [0; N];
    for row in &rows {
        widths.iter_mut().zip(row).for_each(|(width, cell)| *width = cell.chars().count().max(*width));
    }
    let line = |row: &[String; N]| {
        let padded = |(cell, width): (&String, usize)| cell.clone() + &" ".repeat(width + 2 - cell.chars().count());
        row.iter().zip(widths).map(padded).collect::<String>().trim_end().to_owned() + "\n"
    };
    rows.iter().map(line).collect()
}
