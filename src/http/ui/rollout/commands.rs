//! The buttons of a rollout's page, and what they do.

use axum::extract::{Path, State};
use axum::response::{IntoResponse, Redirect, Response};

use super::page;
use crate::auth::Actor;
use crate::http::guard::Session;
use crate::http::problem::describe;
use crate::http::ui::buttons::{Button, Buttons, Command, Feedback, Obstacles};
use crate::http::ui::params::{FormFields, Params};
use crate::plan::rollout::Rollout;
use crate::plan::{Decision, PlanState};
use crate::service::{Service, ServiceError};
use crate::wire::{RolloutDecision, RolloutReplan};

pub fn buttons(rollout: &Rollout, obstacles: &Obstacles) -> Buttons {
    let can_execute = Command::Execute.obstacle(obstacles).is_none();
    let can_decide = Command::Approve.obstacle(obstacles).is_none();
    let next: &[Command] = match rollout.state {
        PlanState::Failed if can_execute && !can_decide => &[Command::Execute],
        _ if rollout.has_pending_plans() => &[Command::Approve, Command::Reject],
        PlanState::Approved | PlanState::Empty => &[Command::Execute],
        PlanState::Executing => &[Command::Cancel],
        PlanState::Succeeded | PlanState::Cancelled | PlanState::Superseded => &[],
        _ => &[Command::Replan],
    };
    let button = |command| {
        let (label, class, effect) = match command {
            Command::Approve => ("Approve", "approve", "Counts on each of these plans that you may approve."),
            Command::Reject => ("Reject", "danger", "Rejects these plans, and so halts the rollout."),
            Command::Execute if rollout.state == PlanState::Failed => {
                ("Retry", "primary", "Tries the plans that failed again, and goes on from there.")
            }
            Command::Execute => ("Execute", "primary", "Runs the stages in order, checking each plan at its turn."),
            Command::Schedule | Command::Override => return Some(Button::timing(command)),
            Command::Replan => {
                ("Plan again", "", "Plans again what has not succeeded. Approvals of the same changes stay.")
            }
            Command::Revert => {
                ("Plan a revert", "", "Makes a rollout, to be approved, that undoes this one in reverse.")
            }
            Command::Cancel => ("Cancel", "danger", "Ends the rollout and its plans. What is written stays."),
            Command::TakeOver | Command::KeepLive => return None,
        };
        Some(Button::new(command, label, class, effect))
    };
    let mut buttons = Buttons::new(Command::ALL.iter().copied().filter_map(button), next, obstacles);
    buttons.takes_comment &= buttons.is_decision();
    buttons
}

/// A refusal shows the rollout as it stands, with the reason.
pub async fn post(
    State(service): State<Service>,
    Session(actor): Session,
    Path((id, word)): Path<(String, String)>,
    FormFields(form): FormFields,
) -> Result<Response, ServiceError> {
    match run(&service, &actor, &id, Command::named(&word)?, &form).await {
        Ok(next) => Ok(Redirect::to(&format!("/rollouts/{}", next.id)).into_response()),
        Err(error) => {
            let (status, problem) = describe(&error);
            let [comment, stage] = ["comment", "stage"].map(|name| form.get(name).to_owned());
            let feedback = Feedback { problem: Some(problem), comment, stage };
            Ok((status, page(&service, actor, &id, feedback).await?).into_response())
        }
    }
}

/// Opening a button's address does nothing but lead to the rollout.
pub async fn get(
    State(service): State<Service>,
    Session(actor): Session,
    Path((id, word)): Path<(String, String)>,
) -> Result<Redirect, ServiceError> {
    Command::named(&word)?;
    Ok(Redirect::to(&format!("/rollouts/{}", service.rollout(&actor, &id).await?.id)))
}

/// Gives the rollout to show next.
async fn run(
    service: &Service,
    actor: &Actor,
    id: &str,
    command: Command,
    form: &Params,
) -> Result<Rollout, ServiceError> {
    let key = form.idempotency_key(command.as_str());
    let decide = |decision| {
        let digest = form.get("digest").to_owned();
        let asked = RolloutDecision { digest, comment: form.optional("comment"), stage: form.optional("stage") };
        service.decide_on_rollout(actor, &key, id, decision, asked)
    };
    match command {
        Command::Approve => decide(Decision::Approved).await,
        Command::Reject => decide(Decision::Rejected).await,
        Command::Execute | Command::Schedule | Command::Override => {
            service.execute_rollout(actor, &key, id, command.execution(form)?).await
        }
        Command::Cancel => service.cancel_rollout(actor, &key, id).await,
        Command::Replan => service.replan_rollout(actor, &key, id, RolloutReplan::default()).await,
        Command::Revert => service.revert_rollout(actor, &key, id).await,
        Command::TakeOver | Command::KeepLive => {
            Err(ServiceError::NotFound("that is done on a plan's page".to_owned()))
        }
    }
}
