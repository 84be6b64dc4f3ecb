//! One plan takes another's place, and with it the authors and the approvals that still hold.

use super::access::covers;
use super::pull_request::PullRequest;
use super::transition::{state_after, state_of};
use super::{Service, ServiceError};
use crate::auth::{Actor, ActorKind, Role};
use crate::plan::{Approval, PlanEvent, PlanHeader, PlanState, Time};
use crate::store::{AuditAction, PlanRecord, Tx};

impl Service {
    /// For a plan that is about to leave `planning` by `planned`. It is superseded itself if a newer one was first. On
    /// entry `supersedes` may name the plan that it repeats.
    pub(super) async fn supersede_older(
        &self,
        tx: &mut Tx,
        record: &mut PlanRecord,
        planned: PlanEvent,
    ) -> Result<(), ServiceError> {
        let pull_request = PullRequest::of(tx, record).await?;
        let repeated = record.header.supersedes.take();
        if let Some(newer) = pull_request.newer(record) {
            self.supersede(tx, record, &newer.header.id, &newer.header.author).await?;
            return self.add_late_authors(tx, &newer.header.id, record).await;
        }
        let older =
            if record.header.pull_request.is_some() { pull_request.older(record) } else { Vec::from_iter(repeated) };
        for id in older {
            let Some(mut old) = tx.lock_plan(&id).await? else { continue };
            // Naming a pull request must not give power over a plan that the author could not have made.
            if !covers(&record.author, Role::Planner, &old)
                || !self.supersede(tx, &mut old, &record.header.id, &record.header.author).await?
            {
                continue;
            }
            record.header.supersedes = Some(id);
            record.add_authors_of(&old);
            if keeps_approvals(&old.header, &record.header)
                && planned == PlanEvent::FoundChanges
                && old.shows_all_of(record)
            {
                self.carry_approvals(tx, &old, record).await?;
            }
        }
        self.drop_authors_approvals(record);
        Ok(())
    }

    /// Links a locked plan to the one that takes its place, and ends it if it is open. False if it cannot be replaced.
    pub(super) async fn supersede(
        &self,
        tx: &mut Tx,
        old: &mut PlanRecord,
        newer_id: &str,
        by: &str,
    ) -> Result<bool, ServiceError> {
        let Ok(state) = state_after(&old.header, PlanEvent::Supersede) else { return Ok(false) };
        tx.drop_job(&old.header.id).await?;
        old.header.state = state;
        old.header.superseded_by = Some(newer_id.to_owned());
        self.save(tx, old).await?;
        tx.audit(by, AuditAction::PlanSuperseded, Some(&old.header.id), &format!("by plan {newer_id}")).await?;
        Ok(true)
    }

    async fn carry_approvals(&self, tx: &mut Tx, old: &PlanRecord, new: &mut PlanRecord) -> Result<(), ServiceError> {
        for (approval, by) in old.header.approvals.iter().zip(&old.deciders) {
            // The policy's own approval is not carried: it judges the new plan afresh.
            if by.kind == ActorKind::System || self.is_barred(by, new) || new.deciders.contains(by) {
                continue;
            }
            // One that was given for a rollout's order does not let the plan run by itself.
            if approval.rollout.is_some() && !new.header.is_of_rollout() {
                continue;
            }
            let given_on = approval.carried_from.clone().unwrap_or_else(|| old.header.id.clone());
            let detail = format!("from plan {given_on}, which has the same digest");
            tx.audit(&by.name, AuditAction::PlanApprovalCarried, Some(&new.header.id), &detail).await?;
            new.header.approvals.push(Approval { carried_from: Some(given_on), ..approval.clone() });
            new.deciders.push(by.clone());
            // Planning again must not make an approval last longer.
            new.header.expires_at = new.header.expires_at.min(old.header.expires_at);
        }
        Ok(())
    }

    /// An older commit's plan has come last, and its authors have a part in the newer one too.
    async fn add_late_authors(&self, tx: &mut Tx, newer_id: &str, late: &PlanRecord) -> Result<(), ServiceError> {
        let Some(mut newer) = tx.lock_plan(newer_id).await? else { return Ok(()) };
        if late.authors.is_subset(&newer.authors) {
            return Ok(());
        }
        newer.add_authors_of(late);
        let state = state_of(&newer.header);
        if matches!(state, PlanState::Pending | PlanState::Approved) {
            for name in self.drop_authors_approvals(&mut newer) {
                let detail = format!("{name} is an author of plan {}, for an earlier commit", late.header.id);
                tx.audit(&Actor::system().name, AuditAction::PlanApprovalVoided, Some(newer_id), &detail).await?;
                if newer.header.state == PlanState::Approved && !self.assess(&newer).needs.is_empty() {
                    self.advance(tx, &mut newer, PlanEvent::VoidApproval).await?;
                }
            }
        }
        self.save(tx, &mut newer).await
    }

    /// Gives the names of those whose approvals it has removed.
    fn drop_authors_approvals(&self, record: &mut PlanRecord) -> Vec<String> {
        let barred: Vec<_> = record.deciders.iter().filter(|by| self.is_barred(by, record)).cloned().collect();
        record.drop_approvals(|_, by| barred.contains(by))
    }
}

/// Whether the approvals of a plan that has just been superseded can pass on. In a rollout they outlast an execution
/// that stopped, so that one cluster's trouble does not need everyone's word again.
fn keeps_approvals(old: &PlanHeader, new: &PlanHeader) -> bool {
    let has_stopped = matches!(old.state, PlanState::Failed | PlanState::Stale) && Time::now() < old.expires_at;
    old.state == PlanState::Superseded || has_stopped && new.rollout.is_some()
}
