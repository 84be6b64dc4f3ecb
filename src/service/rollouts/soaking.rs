//! Watches the workloads of a stage whose plans have succeeded.

use futures::{StreamExt, stream};

use super::running::{Next, lock_run};
use super::{AT_ONCE, Loaded};
use crate::executor::health::{self, Unready};
use crate::plan::rollout::soak;
use crate::plan::{ExecutionState, Failure, PlanState, Reason, Waiting, WaitingFor};
use crate::service::{Service, ServiceError};
use crate::store::{Part, PlanRecord, RolloutRun};

impl Service {
    /// Reads them once, and moves the stage's clock on by what it finds.
    pub(super) async fn look_at_workloads(&self, read: &Loaded, read_run: &RolloutRun) -> Result<(), ServiceError> {
        let Some(stage) = read.record.stages.get(read_run.stage) else { return Ok(()) };
        let succeeded = read.plans_of(stage).filter(|plan| plan.header.state == PlanState::Succeeded);
        let reads: Vec<_> = succeeded.map(|plan| self.hindrance(plan)).collect();
        let found: Vec<_> = stream::iter(reads).buffered(AT_ONCE).collect().await;
        let worst = found.into_iter().flatten().min_by_key(|(_, unready)| unready.patience);

        let mut tx = self.store.begin().await?;
        let Some((mut rollout, mut run)) = lock_run(&mut tx, &read.record.id, read_run).await? else { return Ok(()) };
        if run.stage != read_run.stage || rollout.record.is_closed() {
            return Ok(());
        }
        let now = tx.now().await?;
        run.soak.note(now, worst.is_none());
        run.subject = worst.as_ref().map(|(plan, _)| plan.header.id.clone());
        let name = &stage.name;
        let time = stage.pace.soak.unwrap_or_default();
        let left = run.soak.left(time.0);
        let next = match worst {
            None => {
                let waiting = Waiting::new(WaitingFor::Soak, format!("Stage {name} soaks for {time}"));
                Next::Wait(now + soak::interval(time.0).min(left), Some(Waiting { until: Some(now + left), ..waiting }))
            }
            Some((plan, Unready { message, patience })) => {
                let what = format!("on {}, {message}", plan.header.cluster);
                if run.soak.unready_for() < patience {
                    let waiting =
                        Waiting::new(WaitingFor::Readiness, format!("The soak of stage {name} waits: {what}"));
                    Next::Wait(now + soak::interval(time.0), Some(waiting))
                } else {
                    let message = format!("the workloads of stage {name} did not stay ready: {what}");
                    Next::End(ExecutionState::Failed, Some(Failure::new(Reason::NotReady, message)))
                }
            }
        };
        self.record_look(&mut tx, &mut rollout, run, next, now).await?;
        self.publish(tx, &read.record.id).await
    }

    /// Workloads that cannot be read count as not ready.
    async fn hindrance<'a>(&self, plan: &'a PlanRecord) -> Option<(&'a PlanRecord, Unready)> {
        let patience = plan.header.options.object.timeout.0;
        let unreadable = |error| Some(Unready { message: format!("they cannot be read: {error}"), patience });
        Some((plan, self.least_ready(plan).await.unwrap_or_else(unreadable)?))
    }

    async fn least_ready(&self, plan: &PlanRecord) -> Result<Option<Unready>, ServiceError> {
        let id = &plan.header.id;
        let cluster = self.cluster_for(&plan.author, &plan.header.cluster)?;
        let _reservation = self.reserve_for(plan).await?;
        let (objects, steps) = (self.part(id, Part::Objects).await?, self.part(id, Part::Steps).await?);
        Ok(health::least_ready(&cluster, &plan.resolved_options(), &objects, &steps).await)
    }
}
