//! The job that executes a plan.

use super::JobLease;
use crate::auth::Actor;
use crate::executor::{self, Run, Verdict};
use crate::metrics;
use crate::plan::{Execution, ExecutionState, Failure, Hold, OutcomeResult, PlanEvent, Time};
use crate::service::holds::{FROZEN, refusal};
use crate::service::notify::Occasion;
use crate::service::{Service, ServiceError};
use crate::store::{AuditAction, Job, Part, PlanRecord, Tx};

impl Service {
    pub(super) async fn run_execution(&self, job: &Job, lease: &JobLease) -> Result<(), ServiceError> {
        let (plan_id, id) = (&job.plan_id, &job.lease.job_id);
        let (record, freeze) = self.start_execution(job).await?;
        if let Some(freeze) = freeze {
            let refusal = refusal("the plan", &freeze);
            return self
                .end_execution(job, Verdict::Failed(Some(Failure::new(refusal.reason(), refusal.to_string()))))
                .await;
        }
        let earlier = self.entries_of_plan(plan_id, Some(id)).await?;
        let (objects, steps, past) =
            tokio::try_join!(self.part(plan_id, Part::Objects), self.part(plan_id, Part::Steps), self.entries(id))?;
        let cluster = self.cluster_for(&record.author, &record.header.cluster)?;
        let (options, digest_key) = (record.resolved_options(), self.store.digest_key());
        let verdict =
            executor::execute(Run { cluster, options, digest_key, objects, steps, past, earlier }, lease).await;
        self.end_execution(job, verdict.map_err(|halt| ServiceError::Unavailable(halt.to_string()))?).await
    }

    /// Gives the plan, and a freeze that has begun while the execution was queued. One that has started goes on.
    async fn start_execution(&self, job: &Job) -> Result<(PlanRecord, Option<Hold>), ServiceError> {
        let mut tx = self.store.begin().await?;
        let (record, mut execution) = lock(&mut tx, job).await?;
        match execution.state {
            ExecutionState::Queued => {
                let freeze = self.freeze_in_force(&record, tx.now().await?).filter(|_| execution.emergency.is_none());
                if freeze.is_some() {
                    return Ok((record, freeze));
                }
                execution.state = ExecutionState::Running;
                execution.started_at = Some(Time::now());
                tx.save_execution(&execution).await?;
            }
            ExecutionState::Running => {
                tx.audit(&Actor::system().name, AuditAction::ExecutionResumed, Some(&job.plan_id), "").await?;
            }
            _ => return Err(ServiceError::Unavailable("another worker has ended the execution".to_owned())),
        }
        self.publish(tx, &job.plan_id).await?;
        Ok((record, None))
    }

    pub(super) async fn end_execution(&self, job: &Job, verdict: Verdict) -> Result<(), ServiceError> {
        // A journal that cannot be read must not keep the execution from ending.
        let outcomes =
            self.store.outcomes(&job.lease.job_id, 0).await.map(|(outcomes, _)| outcomes).unwrap_or_default();
        let has_succeeded = matches!(verdict, Verdict::Succeeded);
        let writes = self.member_writes(&job.plan_id, &job.lease.job_id, has_succeeded).await?;
        let mut tx = self.store.begin().await?;
        let (mut record, mut execution) = lock(&mut tx, job).await?;
        if !tx.finish(&job.lease).await? {
            return Ok(());
        }
        let state = match verdict {
            Verdict::Succeeded => ExecutionState::Succeeded,
            Verdict::Cancelled => ExecutionState::Cancelled,
            Verdict::Failed(failure) => {
                execution.error = failure;
                ExecutionState::Failed
            }
            Verdict::Stale(objects) => {
                execution.stale = objects;
                ExecutionState::Stale
            }
        };
        record.was_frozen = execution.error.as_ref().is_some_and(|error| error.reason.as_str() == FROZEN);
        execution.state = state;
        execution.ended_at = Some(Time::now());
        execution.waiting.clear();
        tx.save_execution(&execution).await?;
        self.move_sets(&mut tx, &mut record, state, writes).await?;
        self.advance(&mut tx, &mut record, PlanEvent::ExecutionEnded(state)).await?;
        let count = |result: &OutcomeResult| outcomes.iter().filter(|outcome| outcome.result == *result).count();
        let counts = OutcomeResult::ALL.iter().map(|result| (count(result), result)).filter(|(count, _)| *count > 0);
        let counts: Vec<String> = counts.map(|(count, result)| format!("{count} {result}")).collect();
        tx.audit(&execution.requested_by, AuditAction::of_execution(state), Some(&job.plan_id), &counts.join(", "))
            .await?;
        self.notify(&mut tx, Occasion::Ended, &record).await?;
        self.publish(tx, &job.plan_id).await?;

        let cluster = &record.header.cluster;
        metrics::execution_ended(cluster, state.as_str());
        metrics::not_as_planned(cluster, outcomes.iter().filter(|outcome| outcome.as_planned == Some(false)).count());
        tracing::info!(plan = job.plan_id, execution = execution.id, state = state.as_str(), "execution ended");
        Ok(())
    }
}

async fn lock(tx: &mut Tx, job: &Job) -> Result<(PlanRecord, Execution), ServiceError> {
    let (record, execution) = (tx.lock_plan(&job.plan_id).await?, tx.execution(&job.lease.job_id).await?);
    record.zip(execution).ok_or_else(|| ServiceError::NotFound(format!("plan {} is no longer stored", job.plan_id)))
}
