//! What time alone brings about: plans expire, and old records go.

use std::time::Duration;

use super::access::state_of;
use super::notify::Occasion;
use super::settle::save;
use super::{Service, ServiceError};
use crate::auth::Actor;
use crate::plan::{PlanState, Time};

const TICK: Duration = Duration::from_secs(2);
const TICKS_BETWEEN_CLEANUPS: u64 = 30;
const IDEMPOTENCY_KEYS_LAST: Duration = Duration::from_secs(24 * 60 * 60);
/// Small, so that other writers get their turn.
const PLANS_PER_DELETE: usize = 100;

impl Service {
    /// Runs until it is dropped. Every step is safe on several replicas at once.
    pub(super) async fn keep_up(&self) {
        for tick in 0_u64.. {
            let round = async {
                self.expire_plans().await?;
                if tick % TICKS_BETWEEN_CLEANUPS == 0 {
                    self.clean_up().await?;
                }
                Ok::<(), ServiceError>(())
            };
            if let Err(error) = round.await {
                tracing::warn!(error = error.to_string(), "upkeep failed");
            }
            tokio::time::sleep(TICK).await;
        }
    }

    async fn expire_plans(&self) -> Result<(), ServiceError> {
        for id in self.store.overdue_plans(Time::now()).await? {
            let mut tx = self.store.begin().await?;
            let Some(mut record) = tx.lock_plan(&id).await? else { continue };
            if record.header.state != PlanState::Expired && state_of(&record.header) == PlanState::Expired {
                save(&mut tx, &mut record, PlanState::Expired).await?;
                tx.audit(&Actor::system().name, "plan.expired", Some(&id), "").await?;
                self.notify(&mut tx, Occasion::Ended, &record).await?;
                self.publish(tx, &id).await?;
            }
        }
        Ok(())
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
                break;
            }
            let detail = format!("{deleted} that ended over {} ago", humantime::format_duration(retention));
            tx.audit(&Actor::system().name, "plans.deleted", None, &detail).await?;
            tx.commit().await?;
        }
        Ok(())
    }
}
