//! A rollout for a terminal or a log.

use super::overview::{section, severity_label};
use super::{BOLD, CYAN, RED, Style, YELLOW, objects, state_look, table};
use crate::plan::rollout::Rollout;
use crate::render::summary::fleet::{Fleet, Remark};
use crate::render::{clip, printable, wording};

const MOST_ROWS: usize = 100;

/// What sets a target apart, then findings and errors, then each change once, then where the rollout stands.
pub fn rollout(rollout: &Rollout, fleet: &Fleet, style: Style) -> String {
    let mut text = String::new();
    let odd = fleet.odd_targets();
    if !odd.is_empty() {
        text +=
            &format!("{} {}\n\n", style.paint(YELLOW.bold(), "Unlike the rest:"), printable(&wording::some_of(&odd)));
    }
    let remark = |Remark { text, place }: &Remark| printable(&format!("{}: {text}", place.text)).into_owned();
    let findings = fleet.findings.iter().map(|(level, it)| format!("{} {}", severity_label(*level, style), remark(it)));
    text += &section("Findings", findings.collect(), MOST_ROWS, style);
    let unreachable = fleet.unreachable.iter().map(|(cluster, why)| format!("{cluster} cannot be reached: {why}"));
    let errors = unreachable.map(|line| printable(&line).into_owned()).chain(fleet.errors.iter().map(remark));
    text += &section("Errors", errors.map(|line| style.paint(RED, &line)).collect(), MOST_ROWS, style);
    let differences = fleet.differences.iter().map(|difference| {
        let cause = if difference.is_edited_by_hand { ", which was edited by hand" } else { "" };
        let lines: String = difference.lines.iter().map(|line| format!("\n    {}", printable(line))).collect();
        format!("{}{cause}:{lines}", printable(&difference.place.text))
    });
    text += &section("What differs", differences.collect(), MOST_ROWS, style);
    text += &section("Risks", fleet.risks.iter().map(remark).collect(), MOST_ROWS, style);
    text += &section("Warnings", fleet.warnings.iter().map(remark).collect(), MOST_ROWS, style);

    let placed: Vec<_> = fleet.objects.iter().zip(fleet.places.iter().map(|(place, _)| &place.text)).collect();
    for alike in placed.chunk_by(|(_, one), (_, other)| one == other) {
        let place = alike.first().map(|(_, place)| printable(place)).unwrap_or_default();
        text += &format!("{}\n\n", style.paint(CYAN.bold(), &format!("== {place} ==")));
        text += &objects(alike.iter().map(|(object, _)| *object), style);
    }
    if fleet.omitted > 0 {
        text += &format!("{} more changes, findings and errors are only in the plans.\n\n", fleet.omitted);
    }
    text + &rollout_header(rollout, style)
}

/// Where a rollout and its stages stand.
pub fn rollout_header(rollout: &Rollout, style: Style) -> String {
    let mut text = String::new();
    let mut row = |label: &str, look: anstyle::Style, value: &str| {
        text += &format!("{label:<10}{}\n", style.paint(look, &printable(value)));
    };
    let plain = anstyle::Style::new();
    row("Rollout", plain, &rollout.id);
    if let Some(title) = &rollout.title {
        row("Title", plain, title);
    }
    row("Author", plain, &format!("{}, {}", rollout.author, rollout.created_at));
    row("Changes", BOLD, &wording::extent(rollout));
    for (number, stage) in (1..).zip(&rollout.stages) {
        let line = format!("{}: {}. {}", stage.name, stage.state, wording::pace(stage));
        row(&format!("Stage {number}"), state_look(stage.state), &line);
        for (label, remark) in wording::stage_remarks(stage) {
            row("", plain, &format!("  {label}: {remark}"));
        }
    }
    row("State", state_look(rollout.state).bold(), rollout.state.as_str());
    for (label, remark) in wording::rollout_status(rollout) {
        row(label, YELLOW, &remark);
    }
    row("Digest", plain, &rollout.digest);
    row("Page", plain, &rollout.url);
    text
}

pub fn rollouts(rollouts: &[Rollout]) -> String {
    let row = |rollout: &Rollout| {
        [
            rollout.id.clone(),
            rollout.state.to_string(),
            wording::extent(rollout),
            clip(&rollout.author, 30).into_owned(),
            rollout.created_at.to_string(),
            clip(rollout.title.as_deref().unwrap_or_default(), 50).into_owned(),
        ]
    };
    table(["ID", "STATE", "CHANGES", "AUTHOR", "CREATED", "TITLE"], rollouts.iter().map(row))
}
