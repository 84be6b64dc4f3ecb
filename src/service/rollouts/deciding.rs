//! One decision on a rollout, which counts on each plan that its maker may decide on.

use super::closing::check_unfinished;
use super::{Loaded, lock_plans, wrong_state};
use crate::auth::{Actor, Role};
use crate::notify::Occasion;
use crate::plan::rollout::Rollout;
use crate::plan::{Decision, PlanState};
use crate::service::access::Verb;
use crate::service::decisions::checked_comment;
use crate::service::transition::state_of;
use crate::service::{IdempotencyKey, Service, ServiceError};
use crate::store::PlanRecord;
use crate::wire::RolloutDecision;

impl Service {
    pub async fn decide_on_rollout(
        &self,
        actor: &Actor,
        key: &IdempotencyKey,
        id: &str,
        decision: Decision,
        asked: RolloutDecision,
    ) -> Result<Rollout, ServiceError> {
        let request = self.idempotent(actor, key, &[format!("{decision} rollout {id} {asked:?}").as_bytes()]);
        let comment = checked_comment(asked.comment)?;
        let verb = Verb::of_decision(decision);
        let mut tx = self.store.begin().await?;
        if request.recall::<()>(&mut tx).await?.is_none() {
            let mut rollout = self.lock_visible_rollout(&mut tx, actor, id).await?;
            let ids = self.decidable(actor, verb, &rollout, asked.stage.as_deref())?;
            if asked.digest != rollout.record.digest {
                let message = "that is not this rollout's digest: what you reviewed is a different one".to_owned();
                return Err(ServiceError::Conflict { reason: "DigestMismatch", message });
            }
            let mut plans = lock_plans(&mut tx, &ids).await?;
            plans.retain(|plan| self.allow(actor, verb, plan).is_ok());
            if plans.is_empty() {
                return Err(wrong_state("the rollout has changed meanwhile: read it again"));
            }
            let mut is_settled = false;
            for mut plan in plans {
                self.record_decision(&mut tx, &mut plan, actor, decision, comment.clone()).await?;
                is_settled |= plan.header.state != PlanState::Pending;
                rollout.plans.insert(plan.header.id.clone(), plan);
            }
            if is_settled {
                self.notify_of_rollout(&mut tx, Occasion::Decided, &rollout).await?;
            }
            request.remember(&mut tx, &()).await?;
        }
        self.publish(tx, id).await?;
        self.rollout(actor, id).await
    }

    /// The ids of the plans on which the actor's decision would count. If there are none, it says why.
    pub(super) fn decidable(
        &self,
        actor: &Actor,
        verb: Verb,
        rollout: &Loaded,
        stage: Option<&str>,
    ) -> Result<Vec<String>, ServiceError> {
        if !actor.has(Role::Approver) {
            return Err(ServiceError::Forbidden("this needs the approver role".to_owned()));
        }
        check_unfinished(&rollout.record)?;
        let mut pending = rollout.visible_plans(actor, stage)?;
        pending.retain(|plan| state_of(&plan.header) == PlanState::Pending);
        let allow = |plan: &&PlanRecord| self.allow(actor, verb, plan);
        let ids: Vec<_> =
            pending.iter().filter(|plan| allow(plan).is_ok()).map(|plan| plan.header.id.clone()).collect();
        if !ids.is_empty() {
            return Ok(ids);
        }
        pending.first().map(allow).transpose()?;
        Err(wrong_state("none of these plans awaits approval"))
    }
}
