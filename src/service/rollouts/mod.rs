//! Rollouts. Each use case does to the plans what their own would, so their scope, policy and audit trail hold.

mod closing;
mod creating;
mod deciding;
mod executing;
mod reading;
mod replanning;
mod reverting;
mod running;
mod soaking;
mod standing;
mod view;

use std::collections::HashMap;

pub use view::Audience;

use super::access::Verb;
use super::{Service, ServiceError};
use crate::auth::Actor;
use crate::change::digest::Hasher;
use crate::plan::Time;
use crate::plan::rollout::{Entry, Stage};
use crate::store::{AuditAction, PlanRecord, RolloutRecord, Tx};

/// How many of a rollout's plans are planned or read at once.
const AT_ONCE: usize = 16;

/// A rollout's record, with those of its plans.
pub(super) struct Loaded {
    pub record: RolloutRecord,
    plans: HashMap<String, PlanRecord>,
}

impl Loaded {
    fn new(record: RolloutRecord, plans: Vec<PlanRecord>) -> Self {
        Self { record, plans: plans.into_iter().map(|plan| (plan.header.id.clone(), plan)).collect() }
    }

    /// The plans are as they are now, and not locked.
    async fn within(tx: &mut Tx, record: RolloutRecord) -> Result<Self, ServiceError> {
        let plans = tx.members(&record.id).await?;
        Ok(Self::new(record, plans))
    }

    /// Without any that retention has deleted.
    fn plans_of<'a>(&'a self, stage: &'a Stage) -> impl Iterator<Item = &'a PlanRecord> {
        stage.entries.iter().filter_map(|entry| self.plans.get(&entry.id))
    }

    fn plans(&self) -> impl Iterator<Item = &PlanRecord> {
        self.record.stages.iter().flat_map(|stage| self.plans_of(stage))
    }

    /// The plans that the actor can see, in one stage or in all.
    fn visible_plans(&self, actor: &Actor, stage: Option<&str>) -> Result<Vec<&PlanRecord>, ServiceError> {
        let audience = Audience::Caller(actor);
        let stages = self.record.stages.iter().filter(|each| stage.is_none_or(|name| name == each.name));
        let plans: Vec<_> = stages.flat_map(|each| self.plans_of(each)).filter(|plan| audience.sees(plan)).collect();
        match stage {
            Some(name) if plans.is_empty() => {
                Err(ServiceError::Invalid(format!("the rollout has no stage {name:?} with a plan that you can see")))
            }
            _ => Ok(plans),
        }
    }
}

fn entry_of(plan: &PlanRecord) -> Entry {
    let PlanRecord { header, breakage, .. } = plan;
    Entry { id: header.id.clone(), target: header.target(), digest: header.digest.clone(), breakage: breakage.clone() }
}

/// Locks plans in the order of their ids, as every transaction that takes several of a rollout does.
async fn lock_plans<'a>(
    tx: &mut Tx,
    ids: impl IntoIterator<Item = &'a String>,
) -> Result<Vec<PlanRecord>, ServiceError> {
    let mut ids = Vec::from_iter(ids);
    ids.sort();
    let mut plans = Vec::new();
    for id in ids {
        plans.extend(tx.lock_plan(id).await?);
    }
    Ok(plans)
}

fn seen_by(actor: &Actor, id: &str, rollout: Option<Loaded>) -> Result<Loaded, ServiceError> {
    let missing = || ServiceError::NotFound(format!("there is no rollout {id:?} that you can see"));
    rollout.filter(|rollout| Audience::Caller(actor).sees_any_of(rollout)).ok_or_else(missing)
}

fn wrong_state(message: impl Into<String>) -> ServiceError {
    ServiceError::Conflict { reason: "WrongState", message: message.into() }
}

fn check_open(record: &RolloutRecord) -> Result<(), ServiceError> {
    match &record.superseded_by {
        Some(newer) => Err(wrong_state(format!("the rollout is superseded by rollout {newer}"))),
        None if record.is_cancelled => Err(wrong_state("the rollout is cancelled: plan it again")),
        None => Ok(()),
    }
}

async fn audit(tx: &mut Tx, by: &str, action: AuditAction, id: &str, detail: &str) -> Result<(), ServiceError> {
    Ok(tx.audit(by, action, None, format!("rollout {id} {detail}").trim_end()).await?)
}

impl Service {
    async fn load_rollout(&self, record: RolloutRecord) -> Result<Loaded, ServiceError> {
        let plans = self.store.members(&record.id).await?;
        Ok(Loaded::new(record, plans))
    }

    pub(super) async fn visible_rollout(&self, actor: &Actor, id: &str) -> Result<Loaded, ServiceError> {
        let Some(record) = self.store.rollout(id).await? else { return seen_by(actor, id, None) };
        seen_by(actor, id, Some(self.load_rollout(record).await?))
    }

    async fn lock_visible_rollout(&self, tx: &mut Tx, actor: &Actor, id: &str) -> Result<Loaded, ServiceError> {
        let Some(record) = tx.lock_rollout(id).await? else { return seen_by(actor, id, None) };
        seen_by(actor, id, Some(Loaded::within(tx, record).await?))
    }

    /// For what concerns the rollout as a whole. The refusal names no plan, since the actor may not see them all.
    fn authorize_whole(&self, actor: &Actor, verb: Verb, rollout: &Loaded) -> Result<(), ServiceError> {
        if verb == Verb::Override {
            self.check_may_override(actor)?;
        }
        let is_authorized = match verb.role() {
            Some(role) => actor.has(role),
            None => rollout.plans().next().is_some() || actor.is_same_person(&rollout.record.author),
        };
        if is_authorized && rollout.plans().all(|plan| self.authorize(actor, verb, plan).is_ok()) {
            return Ok(());
        }
        Err(ServiceError::Forbidden(match verb.role() {
            Some(role) => format!("this needs the {role} role for every plan of the rollout"),
            None => "only an author, an approver or an executor of all its plans can cancel a rollout".to_owned(),
        }))
    }

    fn digest_of(&self, stages: &[Stage]) -> String {
        let stages: Vec<_> = stages.iter().map(Stage::for_digest).collect();
        Hasher::new(&self.store.digest_key()).hash(&("rollout", stages))
    }

    /// Writes a change to a rollout that the transaction has locked.
    async fn save_rollout(&self, tx: &mut Tx, record: &mut RolloutRecord) -> Result<(), ServiceError> {
        record.updated_at = Time::now();
        tx.save_rollout(record).await?;
        self.queue_rollout_update(tx, record).await
    }
}
