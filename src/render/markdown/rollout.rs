//! A rollout as one comment. Room goes first to what sets a target apart, then to findings and errors, then to diffs.

use std::collections::HashMap;

use super::overview::{self, MOST_IMAGES, severity_label, titled};
use super::quote::{html_span, link, prose, span};
use super::{LISTED, Room, SHORTENED, bullets, changes, icon, labelled, section};
use crate::plan::rollout::{Rollout, RolloutStage};
use crate::render::summary::fleet::{Difference, Fleet, Place, Remark};
use crate::render::summary::{Line, Overview};
use crate::render::wording;

/// A comment of at most `limit` bytes.
pub fn rollout(rollout: &Rollout, fleet: &Fleet, limit: usize) -> String {
    let mut room = Room { left: limit, shortened: fleet.omitted > 0 };
    let mut comment = room.take(heading(rollout));
    let everything = link("The rollout's page", &rollout.url).unwrap_or_else(|| "`kubeplan show`".into());
    let note = room.take(format!("{SHORTENED} {everything} leads to it all.\n\n"));
    let footer = room.take(footer(rollout));
    comment += &room.take(lead(fleet));
    comment += &room.take(labelled(wording::rollout_status(rollout)));
    let findings = fleet.findings.iter().map(|(severity, it)| remark(severity_label(*severity), it));
    comment += &section("Findings", findings.collect(), &mut room);
    comment += &section("Errors", errors(fleet), &mut room);
    comment += &section("What differs", fleet.differences.iter().map(difference).collect(), &mut room);
    comment += &section("Risks", fleet.risks.iter().map(|risk| remark("⚠️", risk)).collect(), &mut room);
    comment += &section("Warnings", fleet.warnings.iter().map(|warning| remark("ℹ️", warning)).collect(), &mut room);
    comment += &section("Stages", (1..).zip(&rollout.stages).map(stage).collect(), &mut room);

    let overview = Overview::of(&fleet.objects);
    comment += &room.take(images(&overview.images, fleet));
    let stamps = room.take(overview::stamps(&overview, &fleet.objects));
    let notes: HashMap<_, _> = fleet.places.iter().map(|(place, _)| html_span(&place.text)).enumerate().collect();
    comment += &changes::section(&overview, &fleet.objects, &notes, &mut room);
    comment += &stamps;
    if room.shortened {
        comment += &note;
    }
    comment + &footer
}

pub fn rollouts(rollouts: &[Rollout]) -> String {
    let item = |rollout: &Rollout| {
        let name = span(rollout.title.as_deref().unwrap_or(&rollout.id));
        let open = link("open", &rollout.url).map(|link| format!(" ({link})")).unwrap_or_default();
        let state = rollout.state;
        format!("- {} **{}**: {name}, {}{open}\n", icon(state), wording::state(state), wording::extent(rollout))
    };
    if rollouts.is_empty() { "No rollouts.\n".into() } else { rollouts.iter().map(item).collect() }
}

fn heading(rollout: &Rollout) -> String {
    let state = rollout.state;
    let name = rollout.name.as_ref().map(|name| format!(" {}", span(name))).unwrap_or_default();
    let open = link(if rollout.has_pending_plans() { "Review and approve" } else { "Open the rollout" }, &rollout.url);
    let line: Vec<_> = [format!("**{}**", wording::extent(rollout))].into_iter().chain(open).collect();
    format!("### {} Rollout{name}: {}\n\n{}\n\n", icon(state), wording::state(state).to_lowercase(), line.join(" · "))
}

fn footer(rollout: &Rollout) -> String {
    let mut parts = vec![format!("kubeplan rollout {}", span(&rollout.id))];
    parts.extend(rollout.title.iter().map(|title| span(title)));
    parts.extend(
        rollout.commit.iter().map(|commit| format!("commit {}", span(&String::from_iter(commit.chars().take(12))))),
    );
    parts.push(format!("digest {}", span(&rollout.digest)));
    parts.join(" · ") + "\n"
}

fn lead(fleet: &Fleet) -> String {
    let odd = fleet.odd_targets();
    if odd.is_empty() {
        String::new()
    } else {
        format!("> 🔎 **Unlike the rest:** {}\n\n", span(&wording::some_of(&odd)))
    }
}

fn place(place: &Place) -> String {
    let plan = place.plan.as_ref().and_then(|(_, url)| link("plan", url));
    span(&place.text) + &plan.map(|link| format!(" ({link})")).unwrap_or_default()
}

fn remark(label: &str, Remark { text, place: at }: &Remark) -> String {
    format!("{label} {}: {}\n\n", place(at), prose(text))
}

fn errors(fleet: &Fleet) -> Vec<String> {
    let unreachable = fleet.unreachable.iter();
    let lines = unreachable.map(|(cluster, why)| format!("❌ {} cannot be reached: {}\n\n", span(cluster), span(why)));
    lines.chain(fleet.errors.iter().map(|error| remark("❌", error))).collect()
}

fn difference(difference: &Difference) -> String {
    let cause = if difference.is_edited_by_hand { ", which was **edited by hand**" } else { "" };
    let lines = bullets(difference.lines.iter().map(|line| span(line)), usize::MAX);
    format!("{}{cause}:\n\n{lines}", place(&difference.place))
}

fn stage((number, stage): (usize, &RolloutStage)) -> String {
    let state = wording::state(stage.state).to_lowercase();
    let mut text =
        format!("{number}. {} {}: {state}. {}.\n", icon(stage.state), span(&stage.name), wording::pace(stage));
    let remarks = wording::stage_remarks(stage);
    text.extend(remarks.iter().take(2 * LISTED).map(|(label, remark)| format!("    - {label}: {}\n", span(remark))));
    text.extend(remarks.len().checked_sub(2 * LISTED + 1).map(|rest| format!("    - and {} more\n", rest + 1)));
    text + "\n"
}

fn images(lines: &[Line], fleet: &Fleet) -> String {
    let line = |line: &Line| {
        let mut places: Vec<_> =
            line.objects.iter().filter_map(|at| Some(fleet.places.get(*at)?.0.text.clone())).collect();
        places.dedup();
        format!("{} · {}", span(&line.text), span(&wording::some_of(&places)))
    };
    titled("Images", bullets(lines.iter().map(line), MOST_IMAGES))
}
