//! The buttons of a plan's page.

use super::contested::ContestedFields;
use crate::http::ui::buttons::{Button, Buttons, Command, Obstacles};
use crate::plan::{PlanHeader, PlanState};

pub fn of(plan: &PlanHeader, fields: &ContestedFields, obstacles: &Obstacles) -> Buttons {
    let next: &[Command] = match plan.state {
        _ if plan.superseded_by.is_some() => &[],
        PlanState::Pending => &[Command::Approve, Command::Reject],
        PlanState::Approved | PlanState::Failed | PlanState::Empty => &[Command::Execute],
        PlanState::Planning | PlanState::Executing => &[Command::Cancel],
        PlanState::Succeeded => &[],
        // Planning again as it is would only run into the conflict.
        _ if fields.has_conflict => &[Command::TakeOver, Command::KeepLive],
        _ => &[Command::Replan, Command::KeepLive],
    };
    let applies = |command: &Command| match command {
        Command::TakeOver => fields.has_conflict,
        Command::KeepLive => !fields.paths.is_empty(),
        _ => true,
    };
    let commands = Command::ALL.iter().copied().filter(applies);
    Buttons::new(commands.map(|command| button(command, plan.state, fields)), next, obstacles)
}

fn button(command: Command, state: PlanState, fields: &ContestedFields) -> Button {
    let is_one = fields.paths.len() == 1;
    let (label, class, effect): (_, _, &str) = match (command, state) {
        (Command::Approve, _) => ("Approve", "approve", "Approves exactly these changes."),
        (Command::Reject, _) => ("Reject", "danger", "Ends the plan without writing anything."),
        (Command::Execute, PlanState::Failed) => {
            ("Retry", "primary", "Checks the plan again, and writes what is left.")
        }
        (Command::Execute, PlanState::Empty) => (
            "Execute",
            "primary",
            "Checks that there is still nothing to change, and moves the plan's set, if any, to these manifests.",
        ),
        (Command::Execute, _) => {
            ("Execute", "primary", "Checks that the plan still holds, then writes to the cluster.")
        }
        (Command::Schedule | Command::Override, _) => return Button::timing(command),
        (Command::TakeOver, _) => (
            if is_one { "Take this field over" } else { "Take these fields over" },
            "primary",
            "Plans again with forceConflicts: the manifests' values win.",
        ),
        (Command::KeepLive, _) => (
            if is_one { "Keep the live value" } else { "Keep the live values" },
            "",
            &format!("Plans again, and ignores {} in every object.", fields.named()),
        ),
        (Command::Replan, _) => ("Plan again", "", "Plans the same manifests against the cluster as it is now."),
        (Command::Revert, _) => ("Plan a revert", "", "Makes a plan, to be approved, that undoes what this one wrote."),
        (Command::Cancel, PlanState::Executing) => {
            ("Stop", "danger", "Starts no further write. What is written stays.")
        }
        (Command::Cancel, _) => ("Cancel plan", "danger", "Ends the plan without writing anything."),
    };
    Button::new(command, label, class, effect)
}
