//! The use cases, each with its authorization and audit entry, and the background work.

mod access;
mod charts;
mod clusters;
mod comparison;
mod decisions;
mod drift;
mod editing;
mod error;
mod events;
mod executions;
mod forge;
mod holds;
mod idempotency;
pub mod identity;
mod inputs;
mod jobs;
mod maintenance;
mod memory;
mod notify;
mod objects;
mod planning;
mod plans;
mod pull_request;
mod reading;
mod replan;
mod revert;
mod rollouts;
mod scheduling;
mod scope;
mod sets;
mod storing;
mod superseding;
mod totals;
mod transition;

use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Notify, broadcast};
use tokio_util::sync::CancellationToken;
use url::Url;

pub use access::Verb;
pub use charts::CapabilitiesQuery;
pub use error::ServiceError;
pub use events::Event;
pub use idempotency::IdempotencyKey;
pub use inputs::inflated_size;
pub use memory::{Pool, Reservation, keep_reserved};
pub use objects::StoredPlan;
pub use plans::Submission;
pub use replan::FIXED_ON_REPLAN;

use crate::cluster::Cluster;
use crate::config::Config;
pub use crate::planner::Capabilities;
use crate::store::{Store, Tx};

const METRICS_PATIENCE: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Service(Arc<Shared>);

pub struct Shared {
    pub config: Config,
    /// Where people reach the service.
    pub public_url: Url,
    /// Cancelled when the process is asked to stop.
    pub stopping: CancellationToken,
    pub memory: memory::Memory,
    store: Store,
    clusters: Vec<Cluster>,
    identity: identity::State,
    /// Ids of plans that this replica changed. Other replicas' changes are found by polling.
    changed: broadcast::Sender<String>,
    work: Notify,
}

impl Deref for Service {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.0
    }
}

impl Service {
    pub fn new(config: Config, public_url: Url, store: Store, clusters: Vec<Cluster>) -> Result<Self, ServiceError> {
        Ok(Self(Arc::new(Shared {
            identity: identity::State::new(&config, &public_url)?,
            memory: memory::Memory::new(config.limits.memory),
            config,
            public_url,
            stopping: CancellationToken::new(),
            store,
            clusters,
            changed: broadcast::channel(1024).0,
            work: Notify::new(),
        })))
    }

    /// Runs jobs, rollouts, maintenance and notifications until the service stops, then hands unfinished jobs back.
    pub async fn run_background(self) {
        let periodic = async {
            let deliveries = async { tokio::join!(self.deliver_notifications(), self.update_forges()) };
            let starts = async { tokio::join!(self.start_scheduled_executions(), self.run_rollouts()) };
            tokio::join!(self.maintain(), self.relay_changes(), self.watch_drift(), deliveries, starts)
        };
        tokio::join!(self.work_on_jobs(), self.stopping.run_until_cancelled(periodic));
    }

    /// Whether the database takes writes.
    pub async fn check_ready(&self) -> Result<(), ServiceError> {
        if self.stopping.is_cancelled() {
            return Err(ServiceError::Unavailable("the service is stopping".to_owned()));
        }
        self.store.check_writable().await.map_err(|why| ServiceError::Unavailable(why.to_string()))
    }

    pub async fn metrics(&self) -> String {
        // The other metrics matter most when the database is down.
        if let Ok(Ok((waiting, running))) = tokio::time::timeout(METRICS_PATIENCE, self.store.queue_depth()).await {
            crate::metrics::queue_depth("waiting", waiting);
            crate::metrics::queue_depth("running", running);
        }
        crate::metrics::encode()
    }

    /// The address of one of the service's pages.
    fn link(&self, path: &str) -> String {
        identity::link(&self.public_url, path)
    }

    /// Commits a change to a plan, and wakes this replica's workers and whoever follows the plan.
    async fn publish(&self, tx: Tx, plan_id: &str) -> Result<(), ServiceError> {
        tx.commit().await?;
        // It fails only when nobody listens.
        let _ = self.changed.send(plan_id.to_owned());
        self.work.notify_one();
        Ok(())
    }
}

/// Runs work that takes CPU time off the threads that answer requests.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, ServiceError> {
    crate::cpu::offload(work).await.map_err(|_| ServiceError::Internal("a task ended abnormally".to_owned()))
}

/// Ids sort by the time they were made.
fn new_id() -> String {
    uuid::Uuid::now_v7().to_string()
}
