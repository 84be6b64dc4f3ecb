//! Approving, rejecting and cancelling.

use super::access::Verb;
use super::notify::Occasion;
use super::scheduling::unschedule;
use super::transition::{state_after, state_of};
use super::{IdempotencyKey, Service, ServiceError};
use crate::auth::Actor;
use crate::plan::{Approval, Decision, PlanEvent, PlanHeader, PlanState, Time};
use crate::store::{AuditAction, PlanRecord, Tx};

const MAX_COMMENT_CHARS: usize = 10_000;

fn add_decision(record: &mut PlanRecord, by: &Actor, decision: Decision, comment: Option<String>) -> Approval {
    let digest = record.header.digest.clone();
    let rollout = record.header.rollout.as_ref().map(|rollout| rollout.id.clone());
    let by_name = by.name.clone();
    let approval = Approval { decision, by: by_name, digest, comment, at: Time::now(), carried_from: None, rollout };
    record.header.approvals.push(approval.clone());
    record.deciders.push(by.clone());
    approval
}

/// A blank one is none.
pub(super) fn checked_comment(comment: Option<String>) -> Result<Option<String>, ServiceError> {
    if comment.as_ref().is_some_and(|comment| comment.chars().count() > MAX_COMMENT_CHARS) {
        return Err(ServiceError::Invalid(format!("a comment can have at most {MAX_COMMENT_CHARS} characters")));
    }
    Ok(comment.filter(|comment| !comment.trim().is_empty()))
}

impl Service {
    /// Approves or rejects. `digest` is that of the plan which the actor reviewed; an approval must name one.
    pub async fn decide(
        &self,
        actor: &Actor,
        key: &IdempotencyKey,
        id: &str,
        decision: Decision,
        digest: Option<&str>,
        comment: Option<String>,
    ) -> Result<Approval, ServiceError> {
        let comment = checked_comment(comment)?;
        let request = self.idempotent(actor, key, &[format!("{decision} {id} {digest:?} {comment:?}").as_bytes()]);
        let mut tx = self.store.begin().await?;
        if let Some(first) = request.recall(&mut tx).await? {
            return Ok(first);
        }
        let mut record = self.lock_visible(&mut tx, actor, id).await?;
        self.allow(actor, Verb::of_decision(decision), &record)?;
        if digest.map_or(decision == Decision::Approved, |digest| digest != record.header.digest) {
            let message = "that is not this plan's digest: what you reviewed is a different plan".to_owned();
            return Err(ServiceError::Conflict { reason: "DigestMismatch", message });
        }
        let approval = self.record_decision(&mut tx, &mut record, actor, decision, comment).await?;
        request.remember(&mut tx, &approval).await?;
        self.publish(tx, id).await?;
        Ok(approval)
    }

    /// For a locked plan on which the actor may decide.
    pub(super) async fn record_decision(
        &self,
        tx: &mut Tx,
        record: &mut PlanRecord,
        actor: &Actor,
        decision: Decision,
        comment: Option<String>,
    ) -> Result<Approval, ServiceError> {
        let approval = add_decision(record, actor, decision, comment);
        let detail = approval.comment.as_deref().unwrap_or_default();
        if decision == Decision::Approved {
            tx.audit(&actor.name, AuditAction::PlanApproved, Some(&record.header.id), detail).await?;
            self.advance(tx, record, PlanEvent::Vote).await?;
            self.apply_policy(tx, record).await?;
        } else {
            tx.audit(&actor.name, AuditAction::PlanRejected, Some(&record.header.id), detail).await?;
            self.advance(tx, record, PlanEvent::Reject).await?;
            self.notify(tx, Occasion::Decided, record).await?;
        }
        Ok(approval)
    }

    /// Approves a pending plan if it needs nothing more, and executes it if the policy says so.
    pub(super) async fn apply_policy(&self, tx: &mut Tx, record: &mut PlanRecord) -> Result<(), ServiceError> {
        let assessment = self.assess(record);
        if !assessment.needs.is_empty() {
            return Ok(());
        }
        let system = Actor::system();
        if record.header.approvals.is_empty() {
            let reason = "approved automatically by the policy";
            add_decision(record, &system, Decision::Approved, Some(reason.to_owned()));
            tx.audit(&system.name, AuditAction::PlanApproved, Some(&record.header.id), reason).await?;
        }
        self.advance(tx, record, PlanEvent::Approve).await?;
        self.notify(tx, Occasion::Decided, record).await?;
        // A rollout's plans wait for their stage, and a frozen one for the freeze to end.
        let may_run = assessment.execute_on_approval && !record.header.is_of_rollout();
        if may_run && self.check_start(Verb::Execute, record).is_ok() {
            self.queue_execution(tx, record, &system, None).await?;
        } else if may_run && self.check_start(Verb::Schedule, record).is_ok() {
            self.schedule(tx, record, &system, Time::now()).await?;
        }
        Ok(())
    }

    /// Approves the pending plans that need nothing more since the policy changed.
    pub async fn apply_policy_to_pending(&self) -> Result<(), ServiceError> {
        let is_satisfied = |record: &PlanRecord| {
            state_of(&record.header) == PlanState::Pending && self.assess(record).needs.is_empty()
        };
        let mut batch = self.store.pending_plans("").await?;
        while let Some(last) = batch.last() {
            for id in batch.iter().filter(|record| is_satisfied(record)).map(|record| &record.header.id) {
                let mut tx = self.store.begin().await?;
                let Some(mut record) = tx.lock_plan(id).await?.filter(is_satisfied) else { continue };
                if !record.header.approvals.is_empty() {
                    let detail = "the policy has changed, and needs no more approvals";
                    tx.audit(&Actor::system().name, AuditAction::PlanApproved, Some(id), detail).await?;
                }
                self.apply_policy(&mut tx, &mut record).await?;
                self.publish(tx, id).await?;
            }
            batch = self.store.pending_plans(&last.header.id).await?;
        }
        Ok(())
    }

    /// Ends a plan. One that is executing stops between two objects, and is `executing` until then.
    pub async fn cancel(&self, actor: &Actor, key: &IdempotencyKey, id: &str) -> Result<PlanHeader, ServiceError> {
        let request = self.idempotent(actor, key, &[b"cancel", id.as_bytes()]);
        let mut tx = self.store.begin().await?;
        let repeated = request.recall::<()>(&mut tx).await?.is_some();
        let mut record = self.lock_visible(&mut tx, actor, id).await?;
        if !repeated {
            self.allow(actor, Verb::Cancel, &record)?;
            self.cancel_if_open(&mut tx, &mut record, &actor.name, "").await?;
            request.remember(&mut tx, &()).await?;
            self.publish(tx, id).await?;
        }
        Ok(self.header(&record))
    }

    /// For a locked plan. Of one that has failed or is empty, only a scheduled execution can be cancelled.
    pub(super) async fn cancel_if_open(
        &self,
        tx: &mut Tx,
        record: &mut PlanRecord,
        by: &str,
        why: &str,
    ) -> Result<(), ServiceError> {
        let id = record.header.id.clone();
        if record.header.state == PlanState::Executing {
            tx.ask_job_to_stop(&id).await?;
            tx.audit(by, AuditAction::ExecutionCancelRequested, Some(&id), why).await?;
        } else if state_after(&record.header, PlanEvent::Cancel).is_ok() {
            tx.drop_job(&id).await?;
            self.advance(tx, record, PlanEvent::Cancel).await?;
            tx.audit(by, AuditAction::PlanCancelled, Some(&id), why).await?;
            self.notify(tx, Occasion::Ended, record).await?;
        } else if record.schedule.is_some() {
            unschedule(tx, record, &format!("{by} cancelled it")).await?;
            self.save(tx, record).await?;
        }
        Ok(())
    }
}
