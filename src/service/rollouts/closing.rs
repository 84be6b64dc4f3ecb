//! Ends a rollout before it has run to its end: it is cancelled, or a pull request's newer one takes its place.

use super::{Loaded, audit, check_open, lock_plans, wrong_state};
use crate::auth::{Actor, Role};
use crate::notify::Occasion;
use crate::plan::rollout::Rollout;
use crate::plan::{CiOrigin, ExecutionState, PlanState, Time, revision};
use crate::service::access::{Verb, covers};
use crate::service::{IdempotencyKey, Service, ServiceError};
use crate::store::{AuditAction, RolloutRecord, Tx};

impl Service {
    /// Ends the plans that have not run. Those that are running stop between two objects.
    pub async fn cancel_rollout(&self, actor: &Actor, key: &IdempotencyKey, id: &str) -> Result<Rollout, ServiceError> {
        let request = self.idempotent(actor, key, &[b"cancel rollout", id.as_bytes()]);
        let mut tx = self.store.begin().await?;
        if request.recall::<()>(&mut tx).await?.is_none() {
            let mut rollout = self.lock_visible_rollout(&mut tx, actor, id).await?;
            self.allow_cancelling(actor, &rollout)?;
            self.cancel_locked(&mut tx, &mut rollout, &actor.name, "").await?;
            request.remember(&mut tx, &()).await?;
        }
        self.publish(tx, id).await?;
        self.rollout(actor, id).await
    }

    pub(super) fn allow_cancelling(&self, actor: &Actor, rollout: &Loaded) -> Result<(), ServiceError> {
        self.authorize_whole(actor, Verb::Cancel, rollout)?;
        check_unfinished(&rollout.record)
    }

    pub(super) async fn cancel_locked(
        &self,
        tx: &mut Tx,
        rollout: &mut Loaded,
        by: &str,
        why: &str,
    ) -> Result<(), ServiceError> {
        rollout.record.is_cancelled = true;
        audit(tx, by, AuditAction::RolloutCancelled, &rollout.record.id, why).await?;
        self.close(tx, rollout, by).await?;
        // An execution tells of its own end.
        if rollout.record.active_run().is_none() {
            self.notify_of_rollout(tx, Occasion::Ended, rollout).await?;
        }
        Ok(())
    }

    /// The pull request's other rollouts of the same name and origin, oldest first. Those that stand are locked.
    pub(super) async fn lock_rivals(
        &self,
        tx: &mut Tx,
        new: &RolloutRecord,
    ) -> Result<Vec<RolloutRecord>, ServiceError> {
        let source = new.author.ci.as_ref().map(CiOrigin::source);
        let mut rivals = Vec::new();
        for other in tx.rollouts_of_same_pull_request(new).await? {
            if other.name == new.name && other.author.ci.as_ref().map(CiOrigin::source) == source {
                rivals.extend(if other.superseded_by.is_some() {
                    Some(other)
                } else {
                    tx.lock_rollout(&other.id).await?
                });
            }
        }
        Ok(rivals)
    }

    /// The one for the newest commit stands. Naming a pull request gives no power over plans that one could not make.
    pub(super) async fn settle_with_rivals(
        &self,
        tx: &mut Tx,
        new: &mut Loaded,
        rivals: Vec<RolloutRecord>,
    ) -> Result<(), ServiceError> {
        let could_make = |author: &Actor, other: &Loaded| other.plans().all(|plan| covers(author, Role::Planner, plan));
        let all: Vec<_> = rivals.iter().chain([&new.record]).map(RolloutRecord::revision).collect();
        let is_newer = |other: &RolloutRecord| revision::compare(other.revision(), new.record.revision(), &all).is_gt();
        let standing = rivals.iter().filter(|other| other.superseded_by.is_none());
        let newer = standing.clone().rfind(|it| is_newer(it) && !it.is_cancelled && could_make(&it.author, new));
        if let Some(newer) = newer {
            return self.supersede_rollout(tx, new, newer).await;
        }
        for other in standing.cloned().collect::<Vec<_>>() {
            let mut older = Loaded::within(tx, other).await?;
            if could_make(&new.record.author, &older) {
                self.supersede_rollout(tx, &mut older, &new.record).await?;
            }
        }
        Ok(())
    }

    async fn supersede_rollout(
        &self,
        tx: &mut Tx,
        old: &mut Loaded,
        newer: &RolloutRecord,
    ) -> Result<(), ServiceError> {
        old.record.superseded_by = Some(newer.id.clone());
        let by = &newer.author.name;
        audit(tx, by, AuditAction::RolloutSuperseded, &old.record.id, &format!("by rollout {}", newer.id)).await?;
        self.close(tx, old, by).await
    }

    /// None of its plans starts after this. Only a cancellation stops those that are running.
    async fn close(&self, tx: &mut Tx, rollout: &mut Loaded, by: &str) -> Result<(), ServiceError> {
        let record = &mut rollout.record;
        let why = format!("with rollout {}", record.id);
        // Whoever moves a set locks the plan that it stands at, in another order.
        let is_open = |id: &&String| rollout.plans.get(*id).is_none_or(|it| it.header.state != PlanState::Succeeded);
        let ids = record.stages.iter().flat_map(|stage| &stage.entries).map(|entry| &entry.id);
        for mut plan in lock_plans(tx, Vec::from_iter(ids.filter(is_open))).await? {
            let was_in_turn = std::mem::take(&mut plan.is_in_turn);
            if was_in_turn {
                tx.save_plan(&plan).await?;
            }
            if plan.header.state != PlanState::Executing || record.is_cancelled {
                self.cancel_if_open(tx, &mut plan, by, &why).await?;
            }
            rollout.plans.insert(plan.header.id.clone(), plan);
        }
        if let Some(run) = &mut record.run {
            run.due_at = Time::now();
        }
        self.save_rollout(tx, record).await
    }
}

/// Refuses a rollout that is closed, or has run to its end.
pub(super) fn check_unfinished(record: &RolloutRecord) -> Result<(), ServiceError> {
    if record.run.as_ref().is_some_and(|run| run.execution.state == ExecutionState::Succeeded) {
        return Err(wrong_state("the rollout was executed and has succeeded"));
    }
    check_open(record)
}
