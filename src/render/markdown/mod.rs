//! Plans as pull request comments.
//!
//! A comment is put together from whole blocks. Room goes first to the verdict, then to findings and what went wrong,
//! then to the changes, and a closing note says when anything is left out.

mod changes;
mod overview;
mod quote;
mod rollout;
#[cfg(test)]
mod tests;

use std::collections::HashMap;

use quote::span;
pub use rollout::{rollout, rollouts};

use super::summary::Overview;
use super::{hunks, printable_lines, wording};
use crate::plan::{
    Execution, OutcomeResult, Plan, PlanHeader, PlanObject, PlanState, ReadyState, RiskCount, Summary, Verification,
};

/// The most characters that a GitHub comment can hold.
pub const GITHUB_LIMIT: usize = 65_536;

/// A rollout's Markdown leaves room for a comment's marker and alert.
pub const ROLLOUT_LIMIT: usize = GITHUB_LIMIT - 2048;

const SHORTENED: &str = "> ✂️ Some detail is left out to fit the size limit.";
/// How many objects a risk names before it only counts them.
const NAMED_PER_RISK: usize = 3;
/// How many approvals, needs or warnings are listed.
const LISTED: usize = 5;
/// Room for the line that counts what a section leaves out.
const TALLY: usize = 80;

/// What is left of the size limit. It counts bytes, which are never fewer than characters, however a forge counts.
struct Room {
    left: usize,
    shortened: bool,
}

impl Room {
    /// The block if it fits, else nothing.
    fn take(&mut self, block: String) -> String {
        if self.reserve(block.len()) { block } else { String::new() }
    }

    fn reserve(&mut self, bytes: usize) -> bool {
        let fits = bytes <= self.left;
        self.left -= if fits { bytes } else { 0 };
        self.shortened |= !fits;
        fits
    }
}

/// A comment of at most `limit` bytes.
pub fn plan(plan: &Plan, execution: Option<&Execution>, limit: usize) -> String {
    let header = &plan.header;
    let mut room = Room { left: limit, shortened: false };
    let mut comment = room.take(heading(header));
    let everything = quote::link("The plan's page", &header.url).unwrap_or_else(|| "`kubeplan show`".into());
    let note = room.take(format!("{SHORTENED} {everything} has it all.\n\n"));
    let footer = room.take(footer(header));
    let overview = Overview::of(&plan.objects);
    comment += &section("Findings", overview::findings(&overview, &plan.objects), &mut room);
    comment.extend(status(plan, execution).into_iter().map(|block| room.take(block)));
    if let Some(execution) = execution {
        comment += &section("Stale objects", stale(execution), &mut room);
        comment += &section("Execution problems", problems(execution), &mut room);
    }
    comment += &sections(&overview, &plan.objects, execution, &mut room);
    if room.shortened {
        comment += &note;
    }
    comment + &footer
}

/// The same for objects that belong to no stored plan.
pub fn diff(objects: &[PlanObject], limit: usize) -> String {
    let mut room = Room { left: limit, shortened: false };
    let summary = Summary::of(objects.iter().map(|object| object.action));
    let mut comment = room.take(format!("**{}**\n\n", wording::counts(&summary)));
    let note = room.take(format!("{SHORTENED}\n"));
    let overview = Overview::of(objects);
    comment += &section("Findings", overview::findings(&overview, objects), &mut room);
    comment += &sections(&overview, objects, None, &mut room);
    if room.shortened { comment + &note } else { comment }
}

fn sections(overview: &Overview, objects: &[PlanObject], execution: Option<&Execution>, room: &mut Room) -> String {
    let mut text = section("Errors", errors(objects), room);
    text.extend(overview::highlights(overview, objects).into_iter().map(|block| room.take(block)));
    // These come last, but diffs would leave them no room.
    let stamps = room.take(overview::stamps(overview, objects));
    let warnings = section("Warnings on unchanged objects", overview::warnings_on_unchanged(objects), room);
    text + &changes::section(overview, objects, &results(execution), room) + &stamps + &warnings
}

/// What became of each object, by its index, as HTML.
fn results(execution: Option<&Execution>) -> HashMap<usize, String> {
    let outcomes = execution.into_iter().flat_map(|execution| &execution.outcomes);
    outcomes.map(|outcome| (outcome.index, format!("<b>{}</b>", outcome.result))).collect()
}

pub fn list(plans: &[PlanHeader]) -> String {
    let item = |plan: &PlanHeader| {
        let name = span(plan.title.as_deref().unwrap_or(&plan.id));
        let link = quote::link("open", &plan.url).map(|link| format!(" ({link})")).unwrap_or_default();
        let (state, counts) = (wording::state(plan.state), wording::counts(&plan.summary));
        format!("- {} **{state}**: {name} on {}: {counts}{link}\n", icon(plan.state), span(&wording::target(plan)))
    };
    if plans.is_empty() { "No plans.\n".into() } else { plans.iter().map(item).collect() }
}

/// Any text, as a code block.
pub fn verbatim(text: &str) -> String {
    quote::block("text", printable_lines(text))
}

fn icon(state: PlanState) -> &'static str {
    match state {
        PlanState::Planning | PlanState::Executing => "⏳",
        PlanState::Pending => "👀",
        PlanState::Approved => "👍",
        PlanState::Empty | PlanState::Succeeded => "✅",
        PlanState::Invalid | PlanState::Rejected | PlanState::Failed | PlanState::Stale => "❌",
        PlanState::Cancelled | PlanState::Expired | PlanState::Superseded => "🚫",
    }
}

fn heading(header: &PlanHeader) -> String {
    let (state, target) = (header.state, span(&wording::target(header)));
    let mut text = format!("### {} Plan for {target}: {}\n\n", icon(state), wording::state(state).to_lowercase());
    let label = if state == PlanState::Pending { "Review and approve" } else { "Open the plan" };
    let counts = (state != PlanState::Planning).then(|| format!("**{}**", wording::counts(&header.summary)));
    text += &counts.into_iter().chain(quote::link(label, &header.url)).collect::<Vec<_>>().join(" · ");
    text + "\n\n"
}

fn footer(header: &PlanHeader) -> String {
    let short = |text: &str| span(&text.chars().take(12).collect::<String>());
    let mut parts = vec![format!("kubeplan {}", span(&header.id))];
    parts.extend(header.title.iter().map(|title| span(title)));
    parts.extend(wording::commit(header).map(|commit| format!("commit {}", short(commit))));
    parts.extend((!header.digest.is_empty()).then(|| format!("digest {}", span(&header.digest))));
    parts.extend((!header.state.has_ended()).then(|| format!("expires {}", header.expires_at)));
    parts.join(" · ") + "\n"
}

/// The blocks between the heading and the sections, from the most important down.
fn status(plan: &Plan, execution: Option<&Execution>) -> Vec<String> {
    let header = &plan.header;
    let mut blocks = vec![bullets(header.risks.iter().map(|count| risk(plan, count)), usize::MAX)];
    blocks.extend(wording::chart(header).map(|chart| format!("Chart: {}\n\n", span(&chart))));
    blocks.extend(header.error.iter().map(|error| quote::message(&error.message)));
    if let Some(execution) = execution {
        let by = span(&execution.requested_by);
        blocks.push(format!(
            "**Execution {}**: {}. Started by {by}.\n\n",
            execution.state,
            wording::results(execution)
        ));
        blocks.push(bullets(
            execution.waiting.iter().map(|wait| format!("Waiting: {}", span(&wording::waiting(wait)))),
            LISTED,
        ));
        blocks.extend(execution.error.iter().map(|error| quote::message(&error.message)));
    }
    blocks.extend(advice(header).map(|advice| advice + "\n\n"));
    let needs = header.needs.iter().map(|need| format!("Needs: {}", span(&need.message)));
    let approvals = header.approvals.iter().rev().map(|approval| {
        let comment = approval.comment.as_ref().map(|comment| format!(": {}", span(comment))).unwrap_or_default();
        let carried = if approval.carried_from.is_some() { ", on an identical earlier plan" } else { "" };
        format!("{} by {}{carried}{comment}", wording::decision(approval.decision), span(&approval.by))
    });
    blocks.push(bullets(needs.chain(approvals), LISTED));
    blocks.push(labelled(wording::timing(header)));
    blocks.push(bullets(header.warnings.iter().map(|warning| format!("Warning: {}", span(warning))), LISTED));
    let predicted = plan.objects.iter().filter(|each| each.verification == Verification::Predicted);
    let predicted = predicted.filter(|object| object.action.writes()).count();
    let changes = wording::counted(predicted, "change");
    blocks.extend((predicted > 0).then(|| format!("Predicted, because no dry run is possible yet: {changes}.\n\n")));
    blocks
}

fn labelled(remarks: Vec<(&str, String)>) -> String {
    bullets(remarks.iter().map(|(label, remark)| format!("{label}: {}", span(remark))), LISTED)
}

fn bullets(items: impl Iterator<Item = String>, most: usize) -> String {
    let items: Vec<_> = items.collect();
    let mut text: String = items.iter().take(most).map(|item| format!("- {item}\n")).collect();
    if items.len() > most {
        text += &format!("- and {} more\n", items.len() - most);
    }
    if text.is_empty() { text } else { text + "\n" }
}

fn risk(plan: &Plan, count: &RiskCount) -> String {
    let bearers = plan.objects.iter().filter(|object| object.risks.iter().any(|risk| risk.kind == count.kind));
    let names: Vec<_> = bearers.take(NAMED_PER_RISK).map(|object| span(&object.object.to_string())).collect();
    let rest = match count.count.saturating_sub(names.len()) {
        0 => String::new(),
        rest if names.is_empty() => wording::counted(rest, "object"),
        rest => format!(" and {rest} more"),
    };
    format!("⚠️ **{}**: {}{rest}", count.kind.label(), names.join(", "))
}

/// What to do about a plan that has come to a stop.
fn advice(header: &PlanHeader) -> Option<String> {
    let command = |verb: &str| span(&format!("kubeplan {verb} {}", header.id));
    match header.state {
        PlanState::Stale => Some(format!(
            "The cluster has changed since this plan was approved. {} makes a fresh plan.",
            command("replan")
        )),
        PlanState::Failed => {
            Some(format!("{} retries what is left. {} plans the way back.", command("execute"), command("revert")))
        }
        PlanState::Expired => Some(format!("{} makes a fresh plan.", command("replan"))),
        PlanState::Superseded => header.superseded_by.as_ref().map(|id| format!("Plan {} takes its place.", span(id))),
        _ => None,
    }
}

/// As many of the blocks as fit into half of the room, so that later sections get their share.
fn section(title: &str, blocks: Vec<String>, room: &mut Room) -> String {
    let mut text = format!("#### {title}\n\n");
    if blocks.is_empty() || !room.reserve(text.len() + TALLY) {
        return String::new();
    }
    let mut share = Room { left: room.left / 2, shortened: false };
    let shown: Vec<_> = blocks.iter().filter(|block| share.reserve(block.len())).collect();
    text.extend(shown.iter().map(|block| room.take(block.to_string())));
    if share.shortened {
        room.shortened = true;
        text += &format!("{} not shown.\n\n", blocks.len() - shown.len());
    }
    text
}

fn errors(objects: &[PlanObject]) -> Vec<String> {
    let failed = objects.iter().filter_map(|object| Some((object, object.error.as_ref()?)));
    let blocks = failed.map(|(object, error)| {
        let place = wording::place(object).map(|place| format!(" at {}", span(&place))).unwrap_or_default();
        format!("❌ {}{place}\n\n{}", span(&wording::name(&object.object)), quote::message(&error.message))
    });
    blocks.collect()
}

fn stale(execution: &Execution) -> Vec<String> {
    let blocks = execution.stale.iter().map(|stale| {
        let name = span(&stale.target.to_string());
        let mut text = format!("❌ {name}\n\n{}", quote::message(&stale.message));
        if !stale.diff.is_empty() && stale.diff.len() < GITHUB_LIMIT / 16 {
            text += &format!("What a fresh plan would do:\n\n{}", quote::block("diff", hunks(&stale.diff)));
        }
        text
    });
    blocks.collect()
}

/// Writes that failed, or that came out otherwise than planned.
fn problems(execution: &Execution) -> Vec<String> {
    let blocks = execution.outcomes.iter().filter_map(|outcome| {
        let verdict = match (outcome.result, outcome.as_planned) {
            _ if outcome.readiness == Some(ReadyState::NotReady) => "❌ Written, but not ready",
            (OutcomeResult::Failed, _) => "❌ Failed",
            (_, Some(false)) => "⚠️ Not as planned",
            _ => return None,
        };
        let messages = outcome.error.iter().map(|error| &error.message).chain(&outcome.warnings);
        let messages: String = messages.take(LISTED).map(|message| quote::message(message)).collect();
        let logs = if outcome.logs.is_empty() { String::new() } else { quote::message(&outcome.logs.join("\n")) };
        Some(format!("{verdict}: {}\n\n{messages}{logs}", span(&outcome.target.to_string())))
    });
    blocks.collect()
}
