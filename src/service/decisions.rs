//! Approving, rejecting and cancelling.

use super::access::Verb;
use super::notify::Occasion;
use super::settle::save;
use super::{IdempotencyKey, Service, ServiceError};
use crate::auth::Actor;
use crate::plan::{Approval, Decision, PlanHeader, PlanState, Time};
use crate::store::{PlanRecord, Tx};

const MAX_COMMENT_CHARS: usize = 10_000;

fn add_decision(record: &mut PlanRecord, by: &Actor, decision: Decision, comment: Option<String>) -> Approval {
    let digest = record.header.digest.clone();
    let approval = Approval { decision, by: by.name.clone(), digest, comment, at: Time::now(), carried_from: None };
    record.header.approvals.push(approval.clone());
    record.deciders.push(by.clone());
    approval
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
        let comment = comment.filter(|comment| !comment.trim().is_empty());
        if comment.as_ref().is_some_and(|comment| comment.chars().count() > MAX_COMMENT_CHARS) {
            return Err(ServiceError::Invalid(format!("a comment can have at most {MAX_COMMENT_CHARS} characters")));
        }
        let once = self.once(actor, key, &[format!("{decision} {id} {digest:?} {comment:?}").as_bytes()]);
        let mut tx = self.store.begin().await?;
        if let Some(first) = once.recall(&mut tx).await? {
            return Ok(first);
        }
        let mut record = self.lock_visible(&mut tx, actor, id).await?;
        let approving = decision == Decision::Approved;
        self.allow(actor, if approving { Verb::Approve } else { Verb::Reject }, &record)?;
        if digest.map_or(approving, |digest| digest != record.header.digest) {
            let message = "that is not this plan's digest: what you reviewed is a different plan".to_owned();
            return Err(ServiceError::Conflict { reason: "DigestMismatch", message });
        }

        let approval = add_decision(&mut record, actor, decision, comment);
        let detail = approval.comment.as_deref().unwrap_or_default();
        tx.audit(&actor.name, &format!("plan.{decision}"), Some(id), detail).await?;
        if approving {
            self.apply_policy(&mut tx, &mut record).await?;
        } else {
            save(&mut tx, &mut record, PlanState::Rejected).await?;
            self.notify(&mut tx, Occasion::Decided, &record).await?;
        }
        once.remember(&mut tx, &approval).await?;
        self.publish(tx, id).await?;
        Ok(approval)
    }

    /// Saves a pending plan: as approved when it needs nothing more, and executing when the policy says so.
    pub(super) async fn apply_policy(&self, tx: &mut Tx, record: &mut PlanRecord) -> Result<(), ServiceError> {
        let (assessment, system) = (self.assess(record), Actor::system());
        if !assessment.needs.is_empty() {
            return save(tx, record, PlanState::Pending).await;
        }
        if record.header.approvals.is_empty() {
            let reason = "approved automatically by the policy";
            add_decision(record, &system, Decision::Approved, Some(reason.to_owned()));
            tx.audit(&system.name, "plan.approved", Some(&record.header.id), reason).await?;
        }
        save(tx, record, PlanState::Approved).await?;
        self.notify(tx, Occasion::Decided, record).await?;
        if assessment.execute_on_approval {
            self.queue_execution(tx, record, &system).await?;
        }
        Ok(())
    }

    /// Ends a plan. One that is executing stops between two objects, and is `executing` until then.
    pub async fn cancel(&self, actor: &Actor, key: &IdempotencyKey, id: &str) -> Result<PlanHeader, ServiceError> {
        let once = self.once(actor, key, &[b"cancel", id.as_bytes()]);
        let mut tx = self.store.begin().await?;
        let repeated = once.recall::<()>(&mut tx).await?.is_some();
        let mut record = self.lock_visible(&mut tx, actor, id).await?;
        if !repeated {
            self.allow(actor, Verb::Cancel, &record)?;
            if record.header.state == PlanState::Executing {
                tx.ask_job_to_stop(id).await?;
                tx.audit(&actor.name, "execution.cancelRequested", Some(id), "").await?;
            } else {
                tx.drop_job(id).await?;
                save(&mut tx, &mut record, PlanState::Cancelled).await?;
                tx.audit(&actor.name, "plan.cancelled", Some(id), "").await?;
                self.notify(&mut tx, Occasion::Ended, &record).await?;
            }
            once.remember(&mut tx, &()).await?;
            self.publish(tx, id).await?;
        }
        Ok(self.header(&record))
    }
}
