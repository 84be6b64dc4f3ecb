//! The worker: takes jobs from the database and runs each under its lease.

mod executing;
mod planning;
mod tenure;

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::FutureExt;
use tokio::sync::Semaphore;
use tokio_util::task::{AbortOnDropHandle, TaskTracker};

use self::tenure::Tenure;
use super::{Service, ServiceError};
use crate::plan::Failure;
use crate::store::{Job, JobKind, StoreError};

const POLL: Duration = Duration::from_millis(500);
/// Per replica. Executions mostly wait, for the cluster or for a rollout.
const PLANS_AT_ONCE: usize = 16;
const EXECUTIONS_AT_ONCE: usize = 64;
/// How long a job may go on after a stop signal, to record a write that is under way.
const GRACE: Duration = Duration::from_secs(5);

impl Service {
    pub(super) async fn work_on_jobs(&self) {
        let slots = [(JobKind::Plan, PLANS_AT_ONCE), (JobKind::Execute, EXECUTIONS_AT_ONCE)];
        let slots = slots.map(|(kind, count)| (kind, Arc::new(Semaphore::new(count))));
        let running = TaskTracker::new();
        while !self.stopping.is_cancelled() {
            let free = slots.iter().filter(|(_, slots)| slots.available_permits() > 0);
            let asked = Instant::now();
            match self.claim(&free.map(|(kind, _)| *kind).collect::<Vec<_>>()).await {
                Ok(Some(job)) => {
                    let slots = slots.iter().find(|(kind, _)| *kind == job.kind);
                    let slot = slots.and_then(|(_, slots)| slots.clone().try_acquire_owned().ok());
                    let service = self.clone();
                    running.spawn(async move {
                        service.run(job, asked).await;
                        drop(slot);
                        service.work.notify_one();
                    });
                    continue;
                }
                Ok(None) => {}
                Err(error) => tracing::warn!(error = error.to_string(), "cannot look for jobs"),
            }
            self.stopping.run_until_cancelled(tokio::time::timeout(POLL, self.work.notified())).await;
        }
        running.close();
        running.wait().await;
    }

    async fn claim(&self, wanted: &[JobKind]) -> Result<Option<Job>, StoreError> {
        if wanted.is_empty() || !self.store.has_unleased_jobs().await? {
            return Ok(None);
        }
        let mut tx = self.store.begin().await?;
        let job = tx.claim(wanted, self.config.jobs.lease).await?;
        tx.commit().await?;
        Ok(job)
    }

    async fn run(&self, job: Job, asked: Instant) {
        let tenure = Arc::new(Tenure::new(self.clone(), &job, asked));
        // Its own task, so that a busy job cannot keep its lease from being renewed.
        let mut heartbeat = AbortOnDropHandle::new(tokio::spawn(tenure.clone().keep()));
        let work = async {
            match job.kind {
                JobKind::Plan => self.run_planning(&job, &tenure).await,
                JobKind::Execute => self.run_execution(&job, &tenure).await,
            }
        };
        let crashed = |_| Err(ServiceError::Internal("an internal error stopped the work".to_owned()));
        let result = tokio::select! {
            result = AssertUnwindSafe(work).catch_unwind() => result.unwrap_or_else(crashed),
            _ = &mut heartbeat => Err(ServiceError::Unavailable("the lease has ended".to_owned())),
            () = self.stopping.cancelled().then(|()| tokio::time::sleep(GRACE)) => {
                Err(ServiceError::Unavailable("the service is stopping".to_owned()))
            }
        };
        let Err(error) = result else { return };
        tracing::warn!(plan = job.plan_id, job = job.kind.as_str(), error = error.to_string(), "job interrupted");
        heartbeat.abort();
        let handled = match error {
            ServiceError::Unavailable(_) | ServiceError::Store(StoreError::Database(_)) => tenure.hand_back().await,
            // Another attempt would meet the same obstacle.
            lasting => self.give_up(&job, Failure::new(lasting.reason(), lasting.to_string())).await,
        };
        if let Err(error) = handled {
            tracing::warn!(plan = job.plan_id, error = error.to_string(), "job left until its lease ends");
        }
    }

    async fn give_up(&self, job: &Job, failure: Failure) -> Result<(), ServiceError> {
        match job.kind {
            JobKind::Plan => self.end_planning(job, Err(failure)).await,
            JobKind::Execute => self.end_execution(job, crate::executor::Verdict::Failed(Some(failure))).await,
        }
    }
}
