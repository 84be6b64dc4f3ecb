//! What a receiver is sent.

use serde_json::{Value, json};

use super::{Format, Occasion};
use crate::plan::rollout::Rollout;
use crate::plan::{Override, PlanHeader, PlanState};
use crate::render::{is_hidden, wording};

const MAX_QUOTED_CHARS: usize = 200;

/// The plan's header only: no object, diff or value leaves this way.
pub fn body(format: Format, occasion: Occasion, plan: &PlanHeader) -> Value {
    match format {
        Format::Json => json!({"event": occasion, "at": plan.updated_at, "plan": plan}),
        Format::Slack => slack(slack_text(occasion, plan)),
    }
}

/// For a chat. Nothing if the receiver selects none of the rollout, or none of that awaits approval when it should.
pub fn rollout_body(occasion: Occasion, rollout: &Rollout) -> Option<Value> {
    let execution = rollout.execution.as_ref();
    let emergency = execution.and_then(|it| it.emergency.as_ref()).filter(|_| occasion == Occasion::Decided);
    let happened = match occasion {
        _ if rollout.stages.is_empty() => return None,
        Occasion::AwaitingApproval => rollout.has_pending_plans().then(|| "Rollout awaits approval".to_owned())?,
        _ if emergency.is_some() => "Rollout executed as an emergency".to_owned(),
        Occasion::Decided if rollout.members().any(|it| it.rejection.is_some()) => "Rollout rejected".to_owned(),
        Occasion::Decided if rollout.has_pending_plans() => "Rollout approved in part".to_owned(),
        Occasion::Decided => "Rollout approved".to_owned(),
        _ => format!("Rollout {}", rollout.state),
    };
    let title = rollout.title.as_ref().unwrap_or(&rollout.id);
    let mut lines = vec![format!("<{}|{happened}>: {}", rollout.url, quoted(title))];
    lines.extend(wording::finding_counts(rollout.findings()).map(|counts| format!("*{counts}*")));
    lines.push(format!("By {}: {}", quoted(&rollout.author), wording::extent(rollout)));
    lines.extend(emergency.map(overridden));
    Some(slack(lines.join("\n")))
}

fn slack(text: String) -> Value {
    json!({"text": text, "unfurl_links": false})
}

fn overridden(Override { by, reason, .. }: &Override) -> String {
    format!("Overridden by {}: {}", quoted(by), quoted(reason))
}

fn slack_text(occasion: Occasion, plan: &PlanHeader) -> String {
    let emergency = plan.emergency.as_ref().filter(|_| occasion == Occasion::Decided);
    let happened = match (occasion, plan.state) {
        _ if emergency.is_some() => "Plan executed as an emergency".to_owned(),
        (Occasion::Drifted, _) => "Drift found".to_owned(),
        (Occasion::AwaitingApproval, _) => "Plan awaits approval".to_owned(),
        (_, PlanState::Stale) => "Plan went stale".to_owned(),
        (_, state) => format!("Plan {state}"),
    };
    let title = plan.title.as_ref().or(plan.set.as_ref()).unwrap_or(&plan.id);
    let mut lines = vec![format!("<{}|{happened}>: {}", plan.url, quoted(title))];

    // Only how many: a finding's message names objects.
    lines.extend(wording::finding_counts(plan.findings).map(|counts| format!("*{counts}*")));
    let author = quoted(&plan.author);
    let cluster = quoted(&plan.cluster);
    lines.push(format!("By {author} for cluster {cluster}: {}", wording::counts(&plan.summary)));
    if !plan.risks.is_empty() {
        let risks: Vec<_> = plan.risks.iter().map(|risk| format!("{} ({})", risk.kind.label(), risk.count)).collect();
        lines.push(format!("Risks: {}", risks.join(", ")));
    }
    lines.extend(plan.needs.iter().map(|need| format!("Needs {}", escaped(&need.message))));
    if let (Occasion::Decided, Some(last)) = (occasion, plan.approvals.last()) {
        let verb = wording::decision(last.decision);
        let comment = last.comment.as_ref().map(|comment| format!(": {}", quoted(comment))).unwrap_or_default();
        lines.push(format!("{verb} by {}{comment}", quoted(&last.by)));
    }
    lines.extend(emergency.map(overridden));
    lines.join("\n")
}

/// As one line of inline code, where a user's text can neither mention anyone nor pose as a link.
fn quoted(text: &str) -> String {
    let shown = text.chars().take(MAX_QUOTED_CHARS).map(|c| match c {
        '`' => '\'',
        c if c.is_whitespace() || is_hidden(c) => ' ',
        c => c,
    });
    let cut = text.chars().nth(MAX_QUOTED_CHARS).map(|_| '…');
    match escaped(shown.chain(cut).collect::<String>().trim()) {
        blank if blank.is_empty() => "(blank)".to_owned(),
        shown => format!("`{shown}`"),
    }
}

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_users_text_stays_inside_one_code_span() {
        assert_eq!(quoted("a`\n<!channel> & <https://x|y>"), "`a' &lt;!channel&gt; &amp; &lt;https://x|y&gt;`");
        assert_eq!(quoted(" \u{202e}\n"), "(blank)");
        assert_eq!(quoted(&"é".repeat(201)), format!("`{}…`", "é".repeat(200)));
    }
}
