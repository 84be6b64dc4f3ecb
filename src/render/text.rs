//! Plans for a terminal or a log. The verdict comes last, where the eye rests after a long diff.

use anstyle::AnsiColor;

use super::{clip, hunks, printable, printable_lines, wording};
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

pub fn plan(plan: &Plan, execution: Option<&Execution>, style: Style) -> String {
    let (errors, others): (Vec<_>, Vec<_>) = plan.objects.iter().partition(|object| object.action == Action::Error);
    let mut text = objects(others.into_iter().chain(errors), style);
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
    let notable = objects.into_iter().filter(|each| each.action != Action::Unchanged || !each.warnings.is_empty());
    notable.map(|each| object(each, style)).collect()
}

fn object(object: &PlanObject, style: Style) -> String {
    let look = match object.action {
        Action::Create => GREEN,
        Action::Patch => YELLOW,
        Action::Replace | Action::Delete | Action::Error => RED,
        Action::Unchanged => DIM,
    };
    let mut text = style.paint(look.bold(), object.action.as_str());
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
    text + &diff(&object.diff, style) + "\n"
}

fn diff(diff: &str, style: Style) -> String {
    let painted = hunks(diff).map(|line| match line.chars().next() {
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
    if outcome.as_planned == Some(false) {
        text += &style.paint(YELLOW, " (not as planned)");
    }
    text.push('\n');
    // A skipped object's error repeats the cause, which is shown where it happened.
    let error = outcome.error.iter().filter(|_| outcome.result != OutcomeResult::Skipped);
    text.extend(error.map(|error| failure(error, style)));
    text.extend(outcome.warnings.iter().map(|warning| warning_line("  ", warning, style)));
    text
}

/// How an execution stands, with the objects that made it stale.
pub fn verdict(execution: &Execution, style: Style) -> String {
    let mut text = String::new();
    for stale in &execution.stale {
        text += &format!("{} {}\n", style.paint(RED.bold(), "stale"), printable(&stale.target.to_string()));
        text += &format!("  {}\n{}", printable(&stale.message), diff(&stale.diff, style));
    }
    text += &style.paint(BOLD, &format!("Execution {}: {}", execution.state, wording::results(execution)));
    text.push('\n');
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
    header.title.iter().for_each(|title| row("Title", plain, title));
    let set = header.set.as_ref().map(|set| format!(", set {set}")).unwrap_or_default();
    row("Target", plain, &format!("cluster {}, namespace {}{set}", header.cluster, header.namespace));
    let pull_request = header.pull_request.as_ref().map(|number| format!("#{number}"));
    let source: Vec<_> = header.repository.iter().chain(&pull_request).chain(&header.commit).cloned().collect();
    if !source.is_empty() {
        row("Source", plain, &source.join(" "));
    }
    row("Author", plain, &format!("{}, {}", header.author, header.created_at));
    if header.state != PlanState::Planning {
        row("Changes", BOLD, &wording::counts(&header.summary));
    }
    for risk in &header.risks {
        row("Risk", YELLOW, &format!("{} ({})", risk.kind.label(), wording::counted(risk.count, "object")));
    }
    row("State", state_look(header.state).bold(), header.state.as_str());
    header.error.iter().for_each(|error| row("Error", RED, &error.message));
    header.superseded_by.iter().for_each(|id| row("Successor", plain, id));
    for approval in &header.approvals {
        let comment = approval.comment.as_ref().map(|comment| format!(": {comment}")).unwrap_or_default();
        row(wording::decision(approval.decision), plain, &format!("by {}, {}{comment}", approval.by, approval.at));
    }
    header.needs.iter().for_each(|need| row("Needs", plain, &need.message));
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

#[cfg(test)]
mod tests {
    use super::super::fixtures;
    use super::*;

    #[test]
    fn a_plan_shows_diffs_then_errors_then_the_verdict() {
        let expected = "\
patch Deployment shop/web (deploy/web.yaml:3)
  Pods will restart: the pod template changes
  @@ -1,2 +1,2 @@
   spec:
  -  replicas: 2
  +  replicas: 3

error Service shop/web (deploy/web.yaml:9)
  spec.ports is required
       8 | kind: Service
  >    9 | spec: {}

Plan      plan-1
Title     Scale up
Target    cluster production, namespace shop, set web
Author    author, 1970-01-01 00:00 UTC
Changes   1 to patch, 1 unchanged, 1 error
Risk      Pods will restart (1 object)
State     invalid
Digest    d1gest
Page      https://kubeplan.example/plans/plan-1
";
        assert_eq!(plan(&fixtures::small(), None, Style::default()), expected);
    }

    #[test]
    fn users_text_never_drives_the_terminal() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..50 {
            let (hostile, execution) = fixtures::hostile(&mut random);
            let text = plan(&hostile, Some(&execution), Style::default()) + &list(&[hostile.header]);
            assert!(!text.contains(|each| super::super::is_hidden(each) && each != '\n' && each != '\t'), "{text:?}");
        }
    }

    #[test]
    fn colour_adds_nothing_but_colour() {
        let coloured = plan(&fixtures::small(), None, Style { color: true });
        assert!(coloured.contains("\u{1b}[32m+  replicas: 3\u{1b}[0m"));
        let stripped = anstream::adapter::strip_str(&coloured).to_string();
        assert_eq!(stripped, plan(&fixtures::small(), None, Style::default()));
    }
}
