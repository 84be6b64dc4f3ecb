//! What time alone brings about: plans expire, and old records go.

use std::time::Duration;

use super::notify::Occasion;
use super::transition::state_after;
use super::{Service, ServiceError};
use crate::auth::Actor;
use crate::plan::{PlanEvent, Time};
use crate::store::{AuditAction, ObjectIndex, StoreError};

const TICK: Duration = Duration::from_secs(2);
const TICKS_BETWEEN_CLEANUPS: u64 = 30;
const BETWEEN_INDEXINGS: Duration = Duration::from_secs(60);
const IDEMPOTENCY_KEYS_LAST: Duration = Duration::from_secs(24 * 60 * 60);
/// Small, so that other writers get their turn.
const PLANS_PER_DELETE: usize = 100;

impl Service {
    /// Runs until it is dropped. Every step is safe on several replicas at once.
    pub(super) async fn maintain(&self) {
        tokio::join!(self.run_periodic_tasks(), self.index_earlier_plans());
    }

    async fn run_periodic_tasks(&self) {
        for tick in 0_u64.. {
            let round = async {
                self.expire_plans().await?;
                if tick % TICKS_BETWEEN_CLEANUPS == 0 {
                    self.apply_policy_to_pending().await?;
                    self.clean_up().await?;
                }
                Ok::<(), ServiceError>(())
            };
            if let Err(error) = round.await {
                tracing::warn!(error = error.to_string(), "maintenance failed");
            }
            tokio::time::sleep(TICK).await;
        }
    }

    async fn expire_plans(&self) -> Result<(), ServiceError> {
        for id in self.store.overdue_plans(Time::now()).await? {
            let mut tx = self.store.begin().await?;
            let Some(mut record) = tx.lock_plan(&id).await? else { continue };
            if state_after(&record.header, PlanEvent::Expire).is_ok() {
                self.advance(&mut tx, &mut record, PlanEvent::Expire).await?;
                tx.audit(&Actor::system().name, AuditAction::PlanExpired, Some(&id), "").await?;
                self.notify(&mut tx, Occasion::Ended, &record).await?;
                self.publish(tx, &id).await?;
            }
        }
        Ok(())
    }

    /// Makes the objects of plans that an earlier release stored searchable.
    async fn index_earlier_plans(&self) {
        loop {
            match self.index_some_plans().await {
                Ok(true) => continue,
                Ok(false) => {}
                Err(error) => tracing::warn!(error = error.to_string(), "cannot index earlier plans"),
            }
            tokio::time::sleep(BETWEEN_INDEXINGS).await;
        }
    }

    /// Whether there were any.
    async fn index_some_plans(&self) -> Result<bool, ServiceError> {
        let ids = self.store.unindexed_plans().await?;
        for id in &ids {
            let index = match self.read_plan(&Actor::system(), id).await {
                Ok(plan) => self.store.index_objects(&plan.objects),
                // One that cannot be read must not hold up the others.
                Err(ServiceError::Store(StoreError::Damaged(_)) | ServiceError::NotFound(_)) => ObjectIndex::default(),
                Err(error) => return Err(error),
            };
            let mut tx = self.store.begin().await?;
            tx.insert_object_index(id, &index).await?;
            tx.commit().await?;
        }
        Ok(!ids.is_empty())
    }

    async fn clean_up(&self) -> Result<(), ServiceError> {
        let mut tx = self.store.begin().await?;
        tx.forget_requests(Time::now() - IDEMPOTENCY_KEYS_LAST).await?;
        tx.commit().await?;
        self.forget_ended_sessions().await?;
        while let Some(retention) = self.config.plans.retention {
            let mut tx = self.store.begin().await?;
            let deleted = tx.delete_ended_plans(Time::now() - retention, PLANS_PER_DELETE).await?;
            if deleted == 0 {
                tx.delete_bare_rollouts(Time::now() - retention).await?;
                return Ok(tx.commit().await?);
            }
            let detail = format!("{deleted} that ended over {} ago", humantime::format_duration(retention));
            tx.audit(&Actor::system().name, AuditAction::PlansDeleted, None, &detail).await?;
            tx.commit().await?;
        }
        Ok(())
    }
}
