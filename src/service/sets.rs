//! Sets, and which plan each stands at.

use super::access::covers;
use super::{Service, ServiceError};
use crate::auth::{Actor, Role};
use crate::plan::{ExecutionState, Trigger};
use crate::store::{PlanRecord, Tx};
use crate::wire::{Set, SetKey};

impl Service {
    /// Those whose last executed plan the actor can see.
    pub async fn sets(&self, actor: &Actor) -> Result<Vec<Set>, ServiceError> {
        let mut visible = Vec::new();
        for set in self.store.sets().await? {
            if actor.may(Role::Viewer, &set.cluster, Some(&set.namespace))
                && self.store.plan(&set.plan_id).await?.is_some_and(|plan| covers(actor, Role::Viewer, &plan))
            {
                visible.push(set);
            }
        }
        Ok(visible)
    }

    pub async fn set(&self, actor: &Actor, key: &SetKey) -> Result<Set, ServiceError> {
        Ok(self.set_with_plan(actor, key).await?.0)
    }

    pub(super) async fn set_with_plan(&self, actor: &Actor, key: &SetKey) -> Result<(Set, PlanRecord), ServiceError> {
        if let Some(set) = self.store.set(key).await?
            && let Some(plan) = self.store.plan(&set.plan_id).await?
            && covers(actor, Role::Viewer, &plan)
        {
            return Ok((set, plan));
        }
        let SetKey { cluster, namespace, name } = key;
        Err(ServiceError::NotFound(format!(
            "no plan that you can see has been executed for set {name:?} in namespace {namespace:?} of cluster {cluster:?}"
        )))
    }
}

/// Keeps the plan's set in step with an execution that has ended.
pub(super) async fn move_set(tx: &mut Tx, record: &mut PlanRecord, ended: ExecutionState) -> Result<(), ServiceError> {
    let Some(key) = record.set_key() else { return Ok(()) };
    let current = tx.set(&key).await?.map(|set| set.plan_id);
    (record.set_before, record.set_after) = (current.clone(), current.clone());
    if ended != ExecutionState::Succeeded {
        return Ok(());
    }
    let target = match (record.header.trigger, &record.header.based_on) {
        (Trigger::Drift, _) => current,
        (Trigger::Revert, Some(reverted)) => match tx.lock_plan(reverted).await? {
            Some(reverted) if reverted.set_after == current => reverted.set_before,
            // A later plan has moved the set on, and its manifests are still the last that were executed.
            _ => current,
        },
        _ => Some(record.header.id.clone()),
    };
    let target = if let Some(id) = target { tx.lock_plan(&id).await? } else { None };
    record.set_after = target.as_ref().map(|target| target.header.id.clone());
    match target.map(|target| target.header) {
        Some(plan) => tx.move_set(&key, &plan.id, plan.summary.total() - plan.summary.delete).await?,
        None => tx.forget_set(&key).await?,
    }
    Ok(())
}
