//! Who may do what with a plan, and when. Use cases and the UI's buttons both ask here.

use super::transition::{state_after, state_of};
use super::{Service, ServiceError};
use crate::auth::{Actor, Role};
use crate::plan::policy::{Assessment, PlanFacts, Vote, overlap};
use crate::plan::{CiOrigin, Decision, Need, PlanEvent, PlanHeader, PlanState, Time};
use crate::store::{PlanRecord, Tx};

pub(super) const SHORT_ID: usize = 8;

/// Something that one can do with a stored plan.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verb {
    Approve,
    Reject,
    Execute,
    /// Executes it later.
    Schedule,
    /// Executes it in spite of a freeze or missing approvals.
    Override,
    Cancel,
    Replan,
    Revert,
}

impl Verb {
    pub(super) fn of_decision(decision: Decision) -> Self {
        if decision == Decision::Approved { Self::Approve } else { Self::Reject }
    }

    /// `None` for cancelling, which several roles can do.
    pub(super) fn role(self) -> Option<Role> {
        match self {
            Self::Approve | Self::Reject => Some(Role::Approver),
            Self::Execute | Self::Schedule | Self::Override => Some(Role::Executor),
            Self::Replan | Self::Revert => Some(Role::Planner),
            Self::Cancel => None,
        }
    }

    pub(super) fn event(self) -> PlanEvent {
        match self {
            Self::Approve => PlanEvent::Vote,
            Self::Reject => PlanEvent::Reject,
            Self::Execute | Self::Schedule => PlanEvent::Execute,
            Self::Override => PlanEvent::Override,
            Self::Cancel => PlanEvent::Cancel,
            Self::Replan => PlanEvent::Replan,
            Self::Revert => PlanEvent::Revert,
        }
    }
}

/// Whether the actor holds the role for every object of the plan.
pub(super) fn covers(actor: &Actor, role: Role, record: &PlanRecord) -> bool {
    let cluster = &record.header.cluster;
    (!record.reach.cluster_scoped || actor.may(role, cluster, None))
        && record.reach.namespaces.iter().all(|namespace| actor.may(role, cluster, Some(namespace)))
}

/// Lends what the policy looks at in a plan.
pub(super) fn with_facts<T>(record: &PlanRecord, look: impl FnOnce(&PlanFacts) -> T) -> T {
    let plan = &record.header;
    // A replan stays verified, but the policy's trust in a repository's jobs does not pass to whoever asks for one.
    let asked_from = record.author.ci.as_ref().map(CiOrigin::source);
    let facts = PlanFacts {
        cluster: &plan.cluster,
        namespaces: &Vec::from_iter(record.reach.namespaces.iter().cloned()),
        cluster_scoped: record.reach.cluster_scoped,
        summary: &plan.summary,
        risks: &plan.risks,
        findings: plan.findings,
        server_warnings: plan.server_warnings > 0,
        predicted: record.predicted,
        set: plan.set.as_deref(),
        verified: plan.verified.as_ref().filter(|origin| Some(origin.source()) == asked_from),
    };
    look(&facts)
}

fn is_author(actor: &Actor, record: &PlanRecord) -> bool {
    actor.possible_names().any(|name| record.authors.contains(name))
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

    /// The id of the plan that a short id, the last eight characters, stands for. Any other id is given back as it is.
    pub async fn full_id(&self, actor: &Actor, id: &str) -> Result<String, ServiceError> {
        if id.len() != SHORT_ID {
            return Ok(id.to_owned());
        }
        let mut found = self.store.plans_by_short_id(id).await?;
        found.retain(|record| covers(actor, Role::Viewer, record));
        match &found[..] {
            [] => Ok(id.to_owned()),
            [only] => Ok(only.header.id.clone()),
            _ => Err(ServiceError::Invalid(format!("the ids of several plans end in {id}; give the whole id"))),
        }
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
        match verb {
            Verb::Execute | Verb::Schedule | Verb::Override => self.check_start(verb, record)?,
            Verb::Cancel if record.schedule.is_some() => {}
            _ => drop(state_after(&record.header, verb.event())?),
        }
        if verb == Verb::Approve && self.has_approved(actor, record) {
            let message = "you have approved this plan already; it waits for someone else".to_owned();
            return Err(ServiceError::Conflict { reason: "AlreadyApproved", message });
        }
        Ok(())
    }

    /// Whether being an author keeps the actor from approving.
    pub(super) fn is_barred(&self, actor: &Actor, record: &PlanRecord) -> bool {
        is_author(actor, record) && !self.config.policy.allow_self_approval
    }

    /// Whether another approval of theirs would add nothing. It adds something once they have joined a group that the
    /// plan still needs.
    fn has_approved(&self, actor: &Actor, record: &PlanRecord) -> bool {
        let earlier: Vec<_> = record.deciders.iter().filter(|other| other.is_same_person(actor)).collect();
        let newly_helps = |need: &Need| {
            overlap(&need.groups, &actor.groups) && !earlier.iter().any(|other| overlap(&need.groups, &other.groups))
        };
        !earlier.is_empty() && !self.assess(record).needs.iter().any(newly_helps)
    }

    pub(super) fn check_may_override(&self, actor: &Actor) -> Result<(), ServiceError> {
        let groups = &self.config.policy.override_groups;
        match groups.as_slice() {
            _ if overlap(groups, &actor.groups) => Ok(()),
            [] => Err(ServiceError::Forbidden("overrides are off: the policy has no overrideGroups".to_owned())),
            _ => Err(ServiceError::Forbidden(format!("only members of {} can override", groups.join(" or ")))),
        }
    }

    pub(super) fn authorize(&self, actor: &Actor, verb: Verb, record: &PlanRecord) -> Result<(), ServiceError> {
        let holds = |role| covers(actor, role, record);
        let refuse = |message: &str| Err(ServiceError::Forbidden(message.to_owned()));
        match verb {
            Verb::Approve if self.is_barred(actor, record) => {
                let why = if actor.is_same_person(&record.author) {
                    "this plan's author"
                } else {
                    "an author of its manifests"
                };
                return refuse(&format!("you are {why}, so someone else has to approve it"));
            }
            Verb::Cancel if holds(Role::Approver) || holds(Role::Executor) => return Ok(()),
            Verb::Cancel if is_author(actor, record) || actor.is_same_person(&record.author) => {}
            Verb::Cancel => return refuse("only the plan's author, an approver or an executor can cancel it"),
            Verb::Override => self.check_may_override(actor)?,
            _ => {}
        }
        let role = verb.role().unwrap_or(Role::Planner);
        if holds(role) { Ok(()) } else { refuse(&format!("this needs the {role} role for every object of the plan")) }
    }

    /// What the policy makes of the plan and the approvals that it has.
    pub(super) fn assess(&self, record: &PlanRecord) -> Assessment {
        let plan = &record.header;
        let approvers = plan.approvals.iter().zip(&record.deciders).filter(|(a, _)| a.decision == Decision::Approved);
        let votes: Vec<Vote> = approvers.map(|(_, by)| Vote { persons: &by.persons, groups: &by.groups }).collect();
        with_facts(record, |facts| self.config.policy.assess(facts, &votes))
    }

    /// The header as callers see it, with the parts that depend on the time and the configuration.
    pub(super) fn header(&self, record: &PlanRecord) -> PlanHeader {
        let state = state_of(&record.header);
        let needs = if state == PlanState::Pending { self.assess(record).needs } else { Vec::new() };
        let holds = self.holds(record, Time::now());
        let url = self.link(&format!("/plans/{}", record.header.id));
        let authors = record.author_names().to_vec();
        let reported_by_service = self.forge_of(record).is_some();
        PlanHeader { state, needs, holds, url, authors, reported_by_service, ..record.header.clone() }
    }
}
