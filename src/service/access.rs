//! Who may do what with a plan, and when. Use cases and the UI's buttons both ask here.

use super::{Service, ServiceError};
use crate::auth::{Actor, Role};
use crate::plan::policy::{Assessment, Subject, Vote};
use crate::plan::{Decision, PlanHeader, PlanState, Time};
use crate::store::{PlanRecord, Tx};

/// Something that one can do with a stored plan.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verb {
    Approve,
    Reject,
    Execute,
    Cancel,
    Replan,
    Revert,
}

/// Whether the actor holds the role for every object of the plan.
pub(super) fn covers(actor: &Actor, role: Role, record: &PlanRecord) -> bool {
    let (cluster, reach) = (&record.header.cluster, &record.reach);
    (!reach.cluster_scoped || actor.may(role, cluster, None))
        && reach.namespaces.iter().all(|namespace| actor.may(role, cluster, Some(namespace)))
}

pub(super) fn is_author(actor: &Actor, record: &PlanRecord) -> bool {
    actor.persons.iter().any(|person| record.authors.contains(person))
}

/// The state, counting a plan as expired from the very moment that it is.
pub(super) fn state_of(plan: &PlanHeader) -> PlanState {
    match plan.state {
        PlanState::Pending | PlanState::Approved if plan.expires_at <= Time::now() => PlanState::Expired,
        state => state,
    }
}

fn seen_by(actor: &Actor, id: &str, record: Option<PlanRecord>) -> Result<PlanRecord, ServiceError> {
    let missing = || ServiceError::NotFound(format!("there is no plan {id:?} that you can see"));
    record.filter(|record| covers(actor, Role::Viewer, record)).ok_or_else(missing)
}

impl Service {
    pub(super) async fn visible(&self, actor: &Actor, id: &str) -> Result<PlanRecord, ServiceError> {
        seen_by(actor, id, self.store.plan(id).await?)
    }

    pub(super) async fn lock_visible(&self, tx: &mut Tx, actor: &Actor, id: &str) -> Result<PlanRecord, ServiceError> {
        seen_by(actor, id, tx.lock_plan(id).await?)
    }

    /// For each verb, nothing when the actor could do it now, and otherwise why not.
    pub async fn obstacles<const N: usize>(
        &self,
        actor: &Actor,
        id: &str,
        verbs: [Verb; N],
    ) -> Result<[Option<String>; N], ServiceError> {
        let record = self.visible(actor, id).await?;
        Ok(verbs.map(|verb| self.allow(actor, verb, &record).err().map(|refusal| refusal.to_string())))
    }

    pub(super) fn allow(&self, actor: &Actor, verb: Verb, record: &PlanRecord) -> Result<(), ServiceError> {
        self.authorize(actor, verb, record)?;
        check_state(verb, &record.header)?;
        if verb == Verb::Approve && record.deciders.iter().any(|other| other.is_same_person(actor)) {
            let message = "you have approved this plan already; it waits for someone else".to_owned();
            return Err(ServiceError::Conflict { reason: "AlreadyApproved", message });
        }
        Ok(())
    }

    fn authorize(&self, actor: &Actor, verb: Verb, record: &PlanRecord) -> Result<(), ServiceError> {
        let holds = |role| covers(actor, role, record);
        let refuse = |message: &str| Err(ServiceError::Forbidden(message.to_owned()));
        let role = match verb {
            Verb::Approve if is_author(actor, record) && !self.config.policy.allow_self_approval => {
                return refuse("you are this plan's author, so someone else has to approve it");
            }
            Verb::Cancel if holds(Role::Approver) || holds(Role::Executor) => return Ok(()),
            Verb::Cancel if is_author(actor, record) => Role::Planner,
            Verb::Cancel => return refuse("only the plan's author, an approver or an executor can cancel it"),
            Verb::Approve | Verb::Reject => Role::Approver,
            Verb::Execute => Role::Executor,
            Verb::Replan | Verb::Revert => Role::Planner,
        };
        if holds(role) { Ok(()) } else { refuse(&format!("this needs the {role} role for every object of the plan")) }
    }

    /// What the policy makes of the plan and the approvals that it has.
    pub(super) fn assess(&self, record: &PlanRecord) -> Assessment {
        let plan = &record.header;
        let approvers = plan.approvals.iter().zip(&record.deciders).filter(|(a, _)| a.decision == Decision::Approved);
        let votes: Vec<Vote> = approvers.map(|(_, by)| Vote { persons: &by.persons, groups: &by.groups }).collect();
        let subject = Subject {
            cluster: &plan.cluster,
            namespaces: &Vec::from_iter(record.reach.namespaces.iter().cloned()),
            cluster_scoped: record.reach.cluster_scoped,
            summary: &plan.summary,
            risks: &plan.risks,
            predicted: record.predicted,
            set: plan.set.as_deref(),
            verified: plan.verified.as_ref(),
        };
        self.config.policy.assess(&subject, &votes)
    }

    /// The header as callers see it, with the parts that depend on the time and the configuration.
    pub(super) fn header(&self, record: &PlanRecord) -> PlanHeader {
        let state = state_of(&record.header);
        let needs = if state == PlanState::Pending { self.assess(record).needs } else { Vec::new() };
        let url = format!("{}/plans/{}", self.public_url.as_str().trim_end_matches('/'), record.header.id);
        PlanHeader { state, needs, url, ..record.header.clone() }
    }
}

fn check_state(verb: Verb, plan: &PlanHeader) -> Result<(), ServiceError> {
    use PlanState::{Approved, Cancelled, Executing, Failed, Pending, Stale, Succeeded};
    let state = state_of(plan);
    let obstacle = match (verb, state) {
        (Verb::Approve | Verb::Reject, Pending) | (Verb::Execute, Approved) => return Ok(()),
        (Verb::Revert, Succeeded | Failed | Stale | Cancelled) => return Ok(()),
        (Verb::Cancel, _) if !state.has_ended() => return Ok(()),
        (Verb::Replan, _) if !matches!(state, Executing | PlanState::Planning) => return Ok(()),
        (Verb::Execute, Failed) => match &plan.superseded_by {
            Some(newer) => format!("the plan failed, and plan {newer} has taken its place"),
            None if plan.expires_at <= Time::now() => "the plan failed and has since expired; plan it again".to_owned(),
            None => return Ok(()),
        },
        (Verb::Revert, _) if state != Executing => format!("the plan is {state}: it has written nothing to revert"),
        _ => describe(state, plan),
    };
    Err(ServiceError::Conflict { reason: "WrongState", message: obstacle })
}

fn describe(state: PlanState, plan: &PlanHeader) -> String {
    let more = match state {
        PlanState::Planning => ": wait until it is worked out",
        PlanState::Invalid => ": fix its errors, or plan with continueOnError",
        PlanState::Empty => ": there is nothing to do",
        PlanState::Pending => ": it has to be approved first",
        PlanState::Approved => " already",
        PlanState::Executing => ": wait until it has ended",
        PlanState::Stale => ": the cluster changed after it was made, so plan it again",
        PlanState::Rejected | PlanState::Cancelled | PlanState::Expired => ": plan it again",
        PlanState::Succeeded | PlanState::Failed => return format!("the plan was executed and has {state}"),
        PlanState::Superseded => &format!(" by plan {}", plan.superseded_by.as_deref().unwrap_or_default()),
    };
    format!("the plan is {state}{more}")
}
