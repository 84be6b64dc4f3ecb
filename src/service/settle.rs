//! Stores a worked-out plan: its first state, the plans that it supersedes, and what the policy makes of it.

use super::access::{covers, is_author, state_of};
use super::notify::Occasion;
use super::planning::Worked;
use super::{Service, ServiceError};
use crate::auth::{ActorKind, Role};
use crate::plan::{Action, Approval, PlanObject, PlanState, Time, Trigger};
use crate::store::{PlanRecord, SealedPart, Tx};

/// Writes a change to a plan that the transaction has locked.
pub(super) async fn save(tx: &mut Tx, record: &mut PlanRecord, state: PlanState) -> Result<(), ServiceError> {
    (record.header.state, record.header.updated_at) = (state, Time::now());
    Ok(tx.save_plan(record).await?)
}

/// Plans of one pull request settle one at a time, so that each sees those before it. Take it before any plan's lock.
pub(super) async fn lock_pull_request(tx: &mut Tx, record: &PlanRecord) -> Result<(), ServiceError> {
    if let Some(number) = &record.header.pull_request {
        tx.lock(&format!("pull request {number} {:?}", record.header.repository)).await?;
    }
    Ok(())
}

impl Service {
    pub(super) async fn insert_plan(
        &self,
        tx: &mut Tx,
        record: &PlanRecord,
        inputs: SealedPart,
    ) -> Result<(), ServiceError> {
        let plan = &record.header;
        lock_pull_request(tx, record).await?;
        tx.save_plan(record).await?;
        tx.insert_part(inputs).await?;
        let detail = match (&plan.based_on, plan.trigger) {
            (Some(other), Trigger::Revert) => format!("reverts plan {other}"),
            (Some(other), Trigger::Drift) => format!("undoes drift from plan {other}"),
            (Some(other), _) => format!("repeats plan {other}"),
            (None, _) => format!("for cluster {}", plan.cluster),
        };
        Ok(tx.audit(&plan.author, "plan.created", Some(&plan.id), &detail).await?)
    }

    /// Moves a stored plan out of `planning`, and gives its objects back.
    pub(super) async fn settle(
        &self,
        tx: &mut Tx,
        record: &mut PlanRecord,
        worked: Worked,
    ) -> Result<Vec<PlanObject>, ServiceError> {
        for part in worked.parts {
            tx.insert_part(part).await?;
        }
        let plan = &mut record.header;
        plan.state = PlanState::after_planning(&plan.summary, plan.options.continue_on_error);
        let counts = Action::ALL.iter().map(|action| (plan.summary.count(*action), action)).filter(|(n, _)| *n > 0);
        let counts: Vec<String> = counts.map(|(count, action)| format!("{action} {count}")).collect();
        tx.audit(&plan.author, "plan.planned", Some(&plan.id), &counts.join(", ")).await?;

        self.supersede_older(tx, record).await?;
        if record.header.state == PlanState::Pending {
            tx.insert_locks(&record.header.id, &worked.locks).await?;
            self.apply_policy(tx, record).await?;
            if record.header.state == PlanState::Pending {
                self.notify(tx, Occasion::AwaitingApproval, record).await?;
            }
        } else {
            save(tx, record, record.header.state).await?;
        }
        Ok(worked.objects)
    }

    /// On entry `supersedes` may name a plan to replace besides those of the same pull request.
    async fn supersede_older(&self, tx: &mut Tx, record: &mut PlanRecord) -> Result<(), ServiceError> {
        let mut others = Vec::from_iter(record.header.supersedes.take());
        if record.header.pull_request.is_some() {
            others.extend(tx.plans_of_same_pull_request(&record.header).await?);
        }
        others.sort();
        others.dedup();
        for id in others {
            let Some(mut other) = tx.lock_plan(&id).await? else { continue };
            if id < record.header.id {
                self.supersede(tx, &mut other, record).await?;
            } else if other.header.state != PlanState::Planning && record.header.superseded_by.is_none() {
                // This plan took so long that a newer one was finished first.
                self.supersede(tx, record, &mut other.clone()).await?;
            }
        }
        Ok(())
    }

    async fn supersede(&self, tx: &mut Tx, old: &mut PlanRecord, new: &mut PlanRecord) -> Result<(), ServiceError> {
        // Naming a pull request must not give power over a plan that the author could not have made.
        if old.header.superseded_by.is_some() || !covers(&new.author, Role::Planner, old) {
            return Ok(());
        }
        let state = match state_of(&old.header) {
            PlanState::Planning | PlanState::Pending | PlanState::Approved => PlanState::Superseded,
            // These keep their state, which says what happened to them. A failed one can no longer be retried.
            ended @ (PlanState::Failed | PlanState::Stale | PlanState::Invalid | PlanState::Empty) => ended,
            _ => return Ok(()),
        };
        if state == PlanState::Superseded {
            tx.drop_job(&old.header.id).await?;
            if old.header.digest == new.header.digest && new.header.state == PlanState::Pending {
                self.carry_approvals(old, new);
            }
        }
        old.header.superseded_by = Some(new.header.id.clone());
        new.header.supersedes = Some(old.header.id.clone());
        save(tx, old, state).await?;
        let detail = format!("by plan {}", new.header.id);
        Ok(tx.audit(&new.header.author, "plan.superseded", Some(&old.header.id), &detail).await?)
    }

    fn carry_approvals(&self, old: &PlanRecord, new: &mut PlanRecord) {
        // The same digest means the same changes, so those who wrote them stay barred from approving.
        new.authors.extend(old.authors.iter().cloned());
        for (approval, by) in old.header.approvals.iter().zip(&old.deciders) {
            let counted = new.deciders.iter().any(|other| other.is_same_person(by));
            let own = is_author(by, new) && !self.config.policy.allow_self_approval;
            // The policy's own approval is not carried: it judges the new plan afresh.
            if !counted && !own && by.kind != ActorKind::System {
                let carried_from = approval.carried_from.clone().or(Some(old.header.id.clone()));
                new.header.approvals.push(Approval { carried_from, ..approval.clone() });
                new.deciders.push(by.clone());
            }
        }
    }
}
