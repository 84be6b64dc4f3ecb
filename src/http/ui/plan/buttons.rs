//! What a reader can do with a plan, and why not.

use crate::auth::Actor;
use crate::http::ui::params::Params;
use crate::plan::{Decision, PlanHeader, PlanState};
use crate::service::{Service, ServiceError, Verb};

/// Each verb with the last part of its address.
const VERBS: [(Verb, &str); 6] = [
    (Verb::Approve, "approve"),
    (Verb::Reject, "reject"),
    (Verb::Execute, "execute"),
    (Verb::Replan, "replan"),
    (Verb::Revert, "revert"),
    (Verb::Cancel, "cancel"),
];

pub struct Button {
    pub path: &'static str,
    pub label: &'static str,
    pub class: &'static str,
    pub effect: &'static str,
    pub obstacle: Option<String>,
}

impl Button {
    fn new((verb, path): (Verb, &'static str), state: PlanState, obstacle: Option<String>) -> Self {
        let (label, class, effect) = match (verb, state) {
            (Verb::Approve, _) => ("Approve", "approve", "Approves exactly these changes."),
            (Verb::Reject, _) => ("Reject", "danger", "Ends the plan without writing anything."),
            (Verb::Execute, PlanState::Failed) => {
                ("Retry", "primary", "Checks the plan again, and writes what is left.")
            }
            (Verb::Execute, _) => {
                ("Execute", "primary", "Checks that the plan still holds, then writes to the cluster.")
            }
            (Verb::Replan, _) => ("Plan again", "", "Plans the same manifests against the cluster as it is now."),
            (Verb::Revert, _) => {
                ("Plan a revert", "", "Makes a plan, to be approved, that undoes what this one wrote.")
            }
            (Verb::Cancel, PlanState::Executing) => {
                ("Stop", "danger", "Stops between two objects. What is written stays.")
            }
            (Verb::Cancel, _) => ("Cancel plan", "danger", "Ends the plan without writing anything."),
        };
        Self { path, label, class, effect, obstacle }
    }
}

pub struct Buttons {
    /// The next step in the plan's state.
    pub main: Vec<Button>,
    pub others: Vec<Button>,
    pub takes_comment: bool,
}

impl Buttons {
    pub async fn of(service: &Service, actor: &Actor, plan: &PlanHeader) -> Result<Self, ServiceError> {
        let next: &[Verb] = match plan.state {
            _ if plan.superseded_by.is_some() => &[],
            PlanState::Pending => &[Verb::Approve, Verb::Reject],
            PlanState::Approved | PlanState::Failed => &[Verb::Execute],
            PlanState::Planning | PlanState::Executing => &[Verb::Cancel],
            PlanState::Succeeded => &[],
            _ => &[Verb::Replan],
        };
        let obstacles = service.obstacles(actor, &plan.id, VERBS.map(|(verb, _)| verb)).await?;
        let mut buttons = Self { main: Vec::new(), others: Vec::new(), takes_comment: false };
        for (verb, obstacle) in VERBS.into_iter().zip(obstacles) {
            let decides = matches!(verb.0, Verb::Approve | Verb::Reject);
            buttons.takes_comment |= decides && obstacle.is_none();
            let button = Button::new(verb, plan.state, obstacle);
            if next.contains(&verb.0) {
                buttons.main.push(button);
            } else if !decides {
                buttons.others.push(button);
            }
        }
        Ok(buttons)
    }
}

/// Gives the id of the plan to show next.
pub async fn press(
    service: &Service,
    actor: &Actor,
    id: &str,
    path: &str,
    sent: &Params,
) -> Result<String, ServiceError> {
    let found = VERBS.into_iter().find(|(_, known)| *known == path);
    let (verb, _) = found.ok_or_else(|| ServiceError::NotFound("a plan has no such action".to_owned()))?;
    let key = sent.once(path);
    let decide =
        |decision| service.decide(actor, &key, id, decision, Some(sent.get("digest")), sent.optional("comment"));
    match verb {
        Verb::Approve => drop(decide(Decision::Approved).await?),
        Verb::Reject => drop(decide(Decision::Rejected).await?),
        Verb::Execute => drop(service.execute(actor, &key, id).await?),
        Verb::Cancel => drop(service.cancel(actor, &key, id).await?),
        Verb::Replan => return Ok(service.replan(actor, &key, id).await?.header.id),
        Verb::Revert => return Ok(service.revert(actor, &key, id).await?.header.id),
    }
    Ok(id.to_owned())
}
