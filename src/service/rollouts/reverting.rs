//! The rollout that undoes what another has written, last stage first.

use std::collections::HashSet;

use futures::{StreamExt, TryStreamExt, stream};

use super::{AT_ONCE, Loaded, wrong_state};
use crate::auth::Actor;
use crate::plan::rollout::{Pace, Rollout, Unplanned};
use crate::plan::{ExecutionState, PlanEvent, PlanState};
use crate::render::clip;
use crate::service::access::Verb;
use crate::service::transition::state_after;
use crate::service::{IdempotencyKey, Service, ServiceError};
use crate::store::PlanRecord;
use crate::wire::{NewRollout, NewStage};

const LONGEST_TITLE: usize = 200;

enum Undoing {
    Plan(String),
    Unplanned(Unplanned),
    Nothing,
}

impl Service {
    /// Makes a rollout of ordinary reverts, which needs approval. It has no soak times.
    pub async fn revert_rollout(&self, actor: &Actor, key: &IdempotencyKey, id: &str) -> Result<Rollout, ServiceError> {
        let request = self.idempotent(actor, key, &[b"revert rollout", id.as_bytes()]);
        let first: Option<String> = request.recall(&mut self.store.begin().await?).await?;
        if let Some(first) = first {
            return self.rollout(actor, &first).await;
        }
        let rollout = self.visible_rollout(actor, id).await?;
        self.allow_reverting(actor, &rollout)?;
        let mut stages = Vec::new();
        for stage in rollout.record.stages.iter().rev() {
            let written = rollout.plans_of(stage).flat_map(|plan| attempts(&rollout, plan));
            let reverts: Vec<_> = written.map(|plan| self.undoing(actor, key, plan)).collect();
            let undoings: Vec<_> = stream::iter(reverts).buffered(AT_ONCE).try_collect().await?;
            let mut reverse = NewStage::new(stage.name.clone(), Pace { soak: None, ..stage.pace });
            for undoing in undoings {
                match undoing {
                    Undoing::Plan(id) => reverse.plans.push(id),
                    Undoing::Unplanned(target) => reverse.unplanned.push(target),
                    Undoing::Nothing => {}
                }
            }
            stages.extend((reverse.plans.len() + reverse.unplanned.len() > 0).then_some(reverse));
        }
        if stages.is_empty() {
            let message = "the rollout has written nothing that is left to revert".to_owned();
            return Err(ServiceError::Conflict { reason: "NothingToRevert", message });
        }
        let record = &rollout.record;
        let title = format!("Revert: {}", clip(record.title.as_ref().unwrap_or(&record.id), LONGEST_TITLE));
        let asked =
            NewRollout { title: Some(title), stages, repository: record.repository.clone(), ..Default::default() };
        let made = self.store_rollout(actor, &request, asked, Some(id)).await?;
        self.rollout(actor, &made).await
    }

    pub(super) fn allow_reverting(&self, actor: &Actor, rollout: &Loaded) -> Result<(), ServiceError> {
        self.authorize_whole(actor, Verb::Revert, rollout)?;
        let is_running = rollout.record.active_run().is_some_and(|run| run.execution.state == ExecutionState::Running);
        if is_running || rollout.plans().any(|plan| plan.header.state == PlanState::Executing) {
            return Err(wrong_state("the rollout is executing: cancel it, or wait until it has ended"));
        }
        if !rollout.plans.values().any(may_have_written) {
            return Err(wrong_state("the rollout has written nothing to revert"));
        }
        Ok(())
    }

    async fn undoing(&self, actor: &Actor, key: &IdempotencyKey, plan: &PlanRecord) -> Result<Undoing, ServiceError> {
        let id = &plan.header.id;
        match self.revert_plan(actor, &key.for_part(id), id, true).await {
            Ok(revert) => Ok(Undoing::Plan(revert.header.id)),
            Err(ServiceError::Conflict { reason: "NothingToRevert", .. }) => Ok(Undoing::Nothing),
            Err(ServiceError::Unavailable(why)) => {
                Ok(Undoing::Unplanned(Unplanned::new(plan.header.target(), why, true)))
            }
            Err(error) => Err(error),
        }
    }
}

/// Refuses a revert that would undo only a part, because the rollout has gone on since it was planned.
pub(super) fn check_covers(revert: &Loaded, reverted: &Loaded) -> Result<(), ServiceError> {
    let covered: HashSet<_> = revert.plans().filter_map(|plan| plan.header.based_on.as_ref()).collect();
    let is_later = |plan: &PlanRecord| {
        (may_have_written(plan) || plan.header.state == PlanState::Executing)
            && plan.header.updated_at > revert.record.created_at
            && !covered.contains(&plan.header.id)
    };
    if reverted.plans.values().any(is_later) {
        return Err(wrong_state("the rollout has gone on since this revert was planned; plan its revert again"));
    }
    Ok(())
}

/// The plan and those whose place it took, as far as they have run: one can have failed part-way.
fn attempts<'a>(rollout: &'a Loaded, plan: &'a PlanRecord) -> impl Iterator<Item = &'a PlanRecord> {
    let earlier = |plan: &&PlanRecord| rollout.plans.get(plan.header.supersedes.as_ref()?);
    std::iter::successors(Some(plan), earlier).filter(|plan| may_have_written(plan))
}

fn may_have_written(plan: &PlanRecord) -> bool {
    state_after(&plan.header, PlanEvent::Revert).is_ok() && plan.header.summary.writes() > 0
}
