//! How far the cluster has moved from the manifests that a set stands at.

use std::time::Duration;

use super::access::{covers, state_of};
use super::notify::Occasion;
use super::{Service, ServiceError};
use crate::auth::{Actor, Role};
use crate::plan::{PlanOptions, PlanState, Time, Trigger};
use crate::store::PlanRecord;
use crate::wire::{Drift, Set, SetKey};

impl Service {
    pub async fn check_drift(&self, actor: &Actor, key: &SetKey) -> Result<Drift, ServiceError> {
        let (set, executed) = self.set_with_plan(actor, key).await?;
        if !covers(actor, Role::Planner, &executed) {
            return Err(ServiceError::Forbidden("checking for drift needs the planner role".to_owned()));
        }
        let mut record = self.new_record(actor, drift_options(&executed))?;
        record.authors.extend(executed.authors);
        self.find_drift(key, &set, record).await
    }

    /// Checks each set once in every configured interval, on whichever replica gets to it first.
    pub(super) async fn watch_drift(&self) {
        let Some(interval) = self.config.plans.drift_interval else { return };
        loop {
            match self.check_next_due_set(interval).await {
                Ok(true) => continue,
                Ok(false) => {}
                Err(error) => tracing::warn!(error = error.to_string(), "a scheduled drift check failed"),
            }
            tokio::time::sleep((interval / 4).clamp(Duration::from_millis(200), Duration::from_secs(30))).await;
        }
    }

    async fn check_next_due_set(&self, interval: Duration) -> Result<bool, ServiceError> {
        let mut tx = self.store.begin().await?;
        let Some(set) = tx.claim_drift_check(interval).await? else { return Ok(false) };
        tx.commit().await?;
        let Some(executed) = self.store.plan(&set.plan_id).await? else { return Ok(true) };
        // With the rights that the executed plan was made with, but in nobody's name.
        let mut record = self.new_record(&executed.author, drift_options(&executed))?;
        let plan = &mut record.header;
        (plan.author, plan.verified) = (Actor::system().name, None);
        record.authors = executed.authors;
        let key = SetKey { cluster: set.cluster.clone(), namespace: set.namespace.clone(), name: set.name.clone() };
        self.find_drift(&key, &set, record).await.map(|_| true)
    }

    /// Plans the set's last executed manifests. A plan is stored only when it shows something not shown before.
    async fn find_drift(&self, key: &SetKey, set: &Set, mut record: PlanRecord) -> Result<Drift, ServiceError> {
        let previous = set.drift.as_ref().and_then(|drift| drift.plan_id.clone());
        let plan = &mut record.header;
        (plan.trigger, plan.based_on, plan.supersedes) = (Trigger::Drift, Some(set.plan_id.clone()), previous.clone());
        plan.pull_request = None;
        let inputs = self.inputs(&set.plan_id).await?;
        let _room = self.room_for(&inputs).await;
        let (draft, inputs) = self.draft(record, inputs).await?;
        let (mut record, worked) = self.work_out(draft, Default::default()).await?;
        let (summary, id) = (record.header.summary, record.header.id.clone());
        let mut drift =
            Drift { checked_at: Time::now(), drifted: summary.writes(), errors: summary.error, plan_id: None };

        let mut tx = self.store.begin().await?;
        if drift.drifted + drift.errors > 0 {
            let previous = if let Some(id) = &previous { tx.lock_plan(id).await? } else { None };
            let still_shown = previous.map(|previous| previous.header).filter(|previous| {
                use PlanState::{Approved, Invalid, Pending, Rejected};
                previous.digest == record.header.digest
                    && matches!(state_of(previous), Pending | Approved | Rejected | Invalid)
            });
            drift.plan_id = Some(still_shown.map_or_else(|| id.clone(), |previous| previous.id));
        }
        if tx.set_is_executing(key).await? || !tx.record_drift(key, set, &drift).await? {
            let message = "a plan for this set was executing during the check; check again once it has ended";
            return Err(ServiceError::Conflict { reason: "SetIsChanging", message: message.to_owned() });
        }
        if drift.plan_id.as_ref() == Some(&id) {
            self.insert_plan(&mut tx, &record, inputs).await?;
            self.settle(&mut tx, &mut record, worked).await?;
            self.notify(&mut tx, Occasion::Drifted, &record).await?;
        }
        self.publish(tx, &id).await?;
        Ok(drift)
    }
}

fn drift_options(executed: &PlanRecord) -> PlanOptions {
    let mut options = PlanOptions {
        title: executed.header.set.as_ref().map(|set| format!("Drift in {set}")),
        pull_request: None,
        prune: false,
        reuse: false,
        ..executed.resolved_options()
    };
    // Drift is mostly a field that someone else has taken over, which is to be shown, not refused.
    options.object.force_conflicts = true;
    options
}
