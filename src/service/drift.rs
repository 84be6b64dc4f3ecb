//! How far the cluster has moved from the manifests that a set stands at.

use std::time::Duration;

use super::access::covers;
use super::notify::Occasion;
use super::sets::Amended;
use super::transition::state_of;
use super::{Service, ServiceError};
use crate::auth::{Actor, Role};
use crate::plan::{PlanOptions, PlanState, Trigger};
use crate::store::{PlanRecord, Tx};
use crate::wire::{Drift, Set, SetKey};

impl Service {
    pub async fn check_drift(&self, actor: &Actor, key: &SetKey) -> Result<Drift, ServiceError> {
        let (set, executed) = self.set_with_plan(actor, key).await?;
        if !covers(actor, Role::Planner, &executed) {
            return Err(ServiceError::Forbidden("checking for drift needs the planner role".to_owned()));
        }
        let record = self.new_record(actor, drift_options(&executed))?;
        self.find_drift(key, &set, &executed, record).await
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
        let key = SetKey { cluster: set.cluster.clone(), namespace: set.namespace.clone(), name: set.name.clone() };
        match self.check_on_schedule(&key, &set, &executed).await {
            Err(ServiceError::Unauthenticated(why) | ServiceError::Forbidden(why)) => {
                self.skip_check(&key, &set, &why).await?;
            }
            result => drop(result?),
        }
        Ok(true)
    }

    /// With the rights that the executed plan's author still has, but in nobody's name.
    async fn check_on_schedule(&self, key: &SetKey, set: &Set, executed: &PlanRecord) -> Result<Drift, ServiceError> {
        let author = self.current_rights(&executed.author).await?;
        if !covers(&author, Role::Planner, executed) {
            return Err(ServiceError::Forbidden(format!("{} may no longer plan all of the set", author.name)));
        }
        let mut record = self.new_record(&author, drift_options(executed))?;
        record.header.author = Actor::system().name;
        record.header.verified = None;
        self.find_drift(key, set, executed, record).await
    }

    /// Shows on the set that it is no longer watched. What earlier scheduled checks planned would run with lost rights.
    async fn skip_check(&self, key: &SetKey, set: &Set, why: &str) -> Result<(), ServiceError> {
        let mut tx = self.store.begin().await?;
        tx.lock_sets().await?;
        let advice = "Scheduled checks go on once someone else's plan has been executed for the set";
        let mut drift = Drift::new(0, set.objects.max(1));
        drift.skipped = Some(format!("{why}. {advice}."));
        for mut plan in lock_drift_plans(&mut tx, key).await? {
            if plan.header.author == Actor::system().name {
                self.cancel_drift_plan(&mut tx, &mut plan, why).await?;
            }
        }
        tx.record_drift(key, set, &drift).await?;
        self.publish(tx, &set.plan_id).await
    }

    /// Plans the set's last executed manifests. A plan is stored only when it shows something not shown before.
    async fn find_drift(
        &self,
        key: &SetKey,
        set: &Set,
        executed: &PlanRecord,
        mut record: PlanRecord,
    ) -> Result<Drift, ServiceError> {
        record.header.trigger = Trigger::Drift;
        record.header.based_on = Some(set.plan_id.clone());
        record.header.pull_request = None;
        record.add_authors_of(executed);
        let revision = self.add_amending_authors(&mut record, &set.plan_id).await?;
        let (draft, inputs) = self.draft(record, self.reserved_inputs(executed).await?).await?;
        let (mut record, computed) = self.compute(draft, Default::default()).await?;
        let id = record.header.id.clone();
        let mut drift = Drift::new(record.header.summary.writes(), record.header.summary.error);

        let mut tx = self.store.begin().await?;
        tx.lock_sets().await?;
        if tx.set_is_executing(key).await? || tx.amendments_revision(&set.plan_id).await? != revision {
            return Err(is_changing());
        }
        let mut earlier = lock_drift_plans(&mut tx, key).await?;
        if drift.drifted + drift.errors == 0 {
            for plan in &mut earlier {
                self.cancel_drift_plan(&mut tx, plan, "the drift is gone").await?;
            }
        } else if let Some(shown) = earlier.iter().find(|plan| still_shows(set, plan, &record)) {
            drift.plan_id = Some(shown.header.id.clone());
        } else {
            drift.plan_id = Some(id.clone());
            record.header.supersedes = earlier.last().map(|plan| plan.header.id.clone());
            self.insert_plan(&mut tx, &record, inputs).await?;
            self.store_computed(&mut tx, &mut record, computed).await?;
            self.replace_drift_plans(&mut tx, key, &id).await?;
            self.notify(&mut tx, Occasion::Drifted, &record).await?;
        }
        if !tx.record_drift(key, set, &drift).await? {
            return Err(is_changing());
        }
        self.publish(tx, &id).await?;
        Ok(drift)
    }

    /// A drift plan restores their writes too. Gives the revision of the amendments that it has read.
    async fn add_amending_authors(&self, record: &mut PlanRecord, plan_id: &str) -> Result<i64, ServiceError> {
        let (Amended { authors, mut names, .. }, revision) = self.store.amendments(plan_id).await?;
        record.authors.extend(authors);
        names.retain(|name| !record.header.authors.contains(name));
        record.header.authors.extend(names);
        Ok(revision)
    }

    /// Ends the set's drift plans but `newer_id`, since they would undo what that plan has made the set's state.
    pub(super) async fn replace_drift_plans(
        &self,
        tx: &mut Tx,
        key: &SetKey,
        newer_id: &str,
    ) -> Result<(), ServiceError> {
        let ids = tx.drift_plans(key).await?;
        self.replace_plans(tx, &ids, newer_id).await
    }

    async fn cancel_drift_plan(&self, tx: &mut Tx, plan: &mut PlanRecord, why: &str) -> Result<(), ServiceError> {
        if matches!(state_of(&plan.header), PlanState::Pending | PlanState::Approved) {
            self.cancel_if_open(tx, plan, &Actor::system().name, why).await?;
        }
        Ok(())
    }
}

async fn lock_drift_plans(tx: &mut Tx, key: &SetKey) -> Result<Vec<PlanRecord>, ServiceError> {
    let mut plans = Vec::new();
    for id in tx.drift_plans(key).await? {
        plans.extend(tx.lock_plan(&id).await?);
    }
    Ok(plans)
}

/// Drift that went and has come back is news, even if its plan was rejected before.
fn still_shows(set: &Set, earlier: &PlanRecord, fresh: &PlanRecord) -> bool {
    let is_shown = set.drift.as_ref().is_some_and(|drift| drift.plan_id.as_ref() == Some(&earlier.header.id));
    earlier.header.digest == fresh.header.digest
        && match state_of(&earlier.header) {
            PlanState::Pending | PlanState::Approved => true,
            PlanState::Rejected | PlanState::Invalid => is_shown,
            _ => false,
        }
}

fn is_changing() -> ServiceError {
    let message = "a plan for this set was executing during the check; check again once it has ended";
    ServiceError::Conflict { reason: "SetIsChanging", message: message.to_owned() }
}

fn drift_options(executed: &PlanRecord) -> PlanOptions {
    let mut options = PlanOptions {
        title: executed.header.set.as_ref().map(|set| format!("Drift in {set}")),
        pull_request: None,
        prune: false,
        reuse: false,
        chart: None,
        ..executed.resolved_options()
    };
    // Drift is mostly a field that someone else has taken over or added, which is to be shown, not refused.
    options.object.force_conflicts = true;
    options.object.undo_edits = true;
    options.object.rotate.clear();
    options
}
