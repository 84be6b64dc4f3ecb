//! The plan that undoes what another has written.

use super::access::Verb;
use super::{IdempotencyKey, Service, ServiceError, StoredPlan};
use crate::auth::Actor;
use crate::executor::revert::{self, Revert, RevertError};
use crate::manifest::Input;
use crate::plan::Trigger;
use crate::store::{Part, PlanRecord};

impl Service {
    /// Makes an ordinary plan that restores what the plan's executions changed.
    pub async fn revert(&self, actor: &Actor, key: &IdempotencyKey, id: &str) -> Result<StoredPlan, ServiceError> {
        self.revert_plan(actor, key, id, false).await
    }

    pub(super) async fn revert_plan(
        &self,
        actor: &Actor,
        key: &IdempotencyKey,
        id: &str,
        for_rollout: bool,
    ) -> Result<StoredPlan, ServiceError> {
        let earlier = self.visible(actor, id).await?;
        self.allow(actor, Verb::Revert, &earlier)?;
        let Revert { inputs, options, warnings } = self.undo(actor, &earlier).await?;
        let mut record = self.new_record(actor, options)?;
        let plan = &mut record.header;
        plan.trigger = Trigger::Revert;
        plan.based_on = Some(id.to_owned());
        plan.pull_request = None;
        plan.for_rollout = for_rollout;
        plan.warnings = warnings;
        self.submit(actor, &self.idempotent(actor, key, &[b"revert", id.as_bytes()]), record, inputs, false).await
    }

    /// The manifests for the replan of a revert, written anew so that what has changed since then stays.
    pub(super) async fn revert_again(
        &self,
        actor: &Actor,
        replan: &mut PlanRecord,
    ) -> Result<Vec<Input>, ServiceError> {
        let reverted = self.visible(actor, replan.header.based_on.as_deref().unwrap_or_default()).await?;
        let Revert { inputs, warnings, .. } = self.undo(actor, &reverted).await?;
        replan.header.warnings = warnings;
        Ok(inputs)
    }

    async fn undo(&self, actor: &Actor, earlier: &PlanRecord) -> Result<Revert, ServiceError> {
        let id = &earlier.header.id;
        let cluster = self.cluster_for(actor, &earlier.header.cluster)?;
        let _reservation = self.reserve_for(earlier).await?;
        let entries = self.entries_of_plan(id, None).await?;
        let objects: Vec<_> = self.part(id, Part::Objects).await?;
        let steps = self.part(id, Part::Steps).await?;
        let written_later = self.store.written_later(&earlier.header, &objects).await?;
        let options = earlier.resolved_options();
        let revert = revert::plan(&cluster, &options, &objects, &steps, &entries, &written_later).await;
        revert.map_err(|error| match error {
            RevertError::NothingToRevert => {
                ServiceError::Conflict { reason: "NothingToRevert", message: error.to_string() }
            }
            RevertError::Unreadable(message) => ServiceError::Unavailable(message),
        })
    }
}
