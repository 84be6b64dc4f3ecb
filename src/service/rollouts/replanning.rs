//! Plans some of a rollout's plans again. A replan takes its plan's place, by whichever route it was asked for.

use futures::{StreamExt, stream};

use super::closing::check_unfinished;
use super::{AT_ONCE, Loaded, entry_of, wrong_state};
use crate::auth::{Actor, Role};
use crate::notify::Occasion;
use crate::plan::rollout::Rollout;
use crate::plan::{PlanState, Time};
use crate::service::access::Verb;
use crate::service::{IdempotencyKey, Service, ServiceError};
use crate::store::{PlanRecord, RolloutRecord, Tx};
use crate::wire::RolloutReplan;

/// The place that a replan is about to take.
pub(in crate::service) struct Place {
    rollout: RolloutRecord,
    plan_id: String,
}

impl Service {
    /// A cluster that fails keeps no other plan from being made again.
    pub async fn replan_rollout(
        &self,
        actor: &Actor,
        key: &IdempotencyKey,
        id: &str,
        asked: RolloutReplan,
    ) -> Result<Rollout, ServiceError> {
        let request = self.idempotent(actor, key, &[format!("replan rollout {id} {asked:?}").as_bytes()]);
        if request.recall::<()>(&mut self.store.begin().await?).await?.is_some() {
            return self.rollout(actor, id).await;
        }
        let before = self.visible_rollout(actor, id).await?;
        let ids = self.replannable(actor, &before, &asked)?;
        let replan =
            async |id: &String| self.replan_plan(actor, &key.for_part(id), id, Vec::new(), true).await.map(drop);
        let replans: Vec<_> = ids.iter().map(replan).collect();
        let results: Vec<_> = stream::iter(replans).buffered(AT_ONCE).collect().await;
        results.into_iter().collect::<Result<(), _>>()?;

        let mut tx = self.store.begin().await?;
        if request.recall::<()>(&mut tx).await?.is_none() {
            let after = self.lock_visible_rollout(&mut tx, actor, id).await?;
            if after.record.digest != before.record.digest {
                self.notify_of_rollout(&mut tx, Occasion::AwaitingApproval, &after).await?;
            }
            request.remember(&mut tx, &()).await?;
        }
        self.publish(tx, id).await?;
        self.rollout(actor, id).await
    }

    /// The ids of the chosen plans that have not succeeded, are not running, and are the actor's to plan.
    pub(super) fn replannable(
        &self,
        actor: &Actor,
        rollout: &Loaded,
        RolloutReplan { stage, cluster, set }: &RolloutReplan,
    ) -> Result<Vec<String>, ServiceError> {
        if !actor.has(Role::Planner) {
            return Err(ServiceError::Forbidden("this needs the planner role".to_owned()));
        }
        check_unfinished(&rollout.record)?;
        let is_chosen = |PlanRecord { header: plan, .. }: &PlanRecord| {
            cluster.as_ref().is_none_or(|cluster| *cluster == plan.cluster)
                && (set.is_none() || *set == plan.set)
                && plan.state != PlanState::Succeeded
                && plan.superseded_by.is_none()
        };
        let mut plans = rollout.visible_plans(actor, stage.as_deref())?;
        plans.retain(|plan| is_chosen(plan) && self.allow(actor, Verb::Replan, plan).is_ok());
        if plans.is_empty() {
            return Err(wrong_state("none of these plans is left for you to plan again"));
        }
        Ok(plans.into_iter().map(|plan| plan.header.id.clone()).collect())
    }

    /// For a replan that is about to be stored. If its rollout is over, or its plan has succeeded, it stands alone.
    pub(in crate::service) async fn lock_place(
        &self,
        tx: &mut Tx,
        replan: &mut PlanRecord,
    ) -> Result<Option<Place>, ServiceError> {
        let (Some(membership), Some(plan_id)) = (&replan.header.rollout, replan.header.supersedes.clone()) else {
            return Ok(None);
        };
        let rollout = tx.lock_rollout(&membership.id).await?.filter(|rollout| check_unfinished(rollout).is_ok());
        let earlier = tx.lock_plan(&plan_id).await?.filter(|plan| plan.header.state != PlanState::Succeeded);
        let (Some(rollout), Some(earlier)) = (rollout, earlier) else {
            replan.header.rollout = None;
            return Ok(None);
        };
        if let Some(newer) = &earlier.header.superseded_by {
            return Err(wrong_state(format!("plan {newer} has taken this plan's place: plan that one again")));
        }
        replan.header.for_rollout = earlier.header.for_rollout;
        replan.is_in_turn = earlier.is_in_turn;
        replan.earlier_clusters = earlier.earlier_clusters;
        Ok(Some(Place { rollout, plan_id }))
    }

    pub(in crate::service) async fn take_place(
        &self,
        tx: &mut Tx,
        Place { mut rollout, plan_id }: Place,
        replan: &PlanRecord,
    ) -> Result<(), ServiceError> {
        let earlier = tx.lock_plan(&plan_id).await?;
        if earlier.is_none_or(|plan| plan.header.superseded_by.as_ref() != Some(&replan.header.id)) {
            return Err(wrong_state("the plan has been started or superseded meanwhile"));
        }
        let mut entries = rollout.stages.iter_mut().flat_map(|stage| &mut stage.entries);
        if let Some(entry) = entries.find(|entry| entry.id == plan_id) {
            *entry = entry_of(replan);
        }
        rollout.digest = self.digest_of(&rollout.stages);
        // An execution that has ended was of other plans, and one that has not is to see the change.
        rollout.run.take_if(|run| run.execution.state.has_ended());
        if let Some(run) = &mut rollout.run {
            run.due_at = Time::now();
        }
        self.save_rollout(tx, &mut rollout).await
    }
}
