//! Executions that start later. Each is checked again then, as if it had just been asked for.

use std::time::Duration;

use super::access::Verb;
use super::executions::new_execution;
use super::notify::Occasion;
use super::{Service, ServiceError};
use crate::auth::Actor;
use crate::plan::{Execution, ExecutionState, Failure, PlanHeader, Time, Waiting, WaitingFor};
use crate::store::{AuditAction, PlanRecord, Schedule, Tx};

const POLL: Duration = Duration::from_millis(250);
/// A restart can lift a freeze, so what it holds is looked at again before it ends.
const WHILE_FROZEN: Duration = Duration::from_secs(10);

impl Service {
    /// An execution that cannot start before its plan expires is a mistake, and better told at once.
    pub(super) fn check_before_expiry(&self, not_before: Time, record: &PlanRecord) -> Result<(), ServiceError> {
        let PlanHeader { id, expires_at, .. } = &record.header;
        let freeze = self.freeze_in_force(record, not_before.max(Time::now()));
        let obstacle = match freeze.filter(|freeze| freeze.until >= Some(*expires_at)) {
            _ if not_before >= *expires_at => "notBefore is too late".to_owned(),
            Some(freeze) => freeze.message,
            None => return Ok(()),
        };
        Err(ServiceError::Invalid(format!("{obstacle}: plan {id} expires at {expires_at}")))
    }

    pub(super) async fn schedule(
        &self,
        tx: &mut Tx,
        record: &mut PlanRecord,
        by: &Actor,
        not_before: Time,
    ) -> Result<Execution, ServiceError> {
        unschedule(tx, record, "it was scheduled anew").await?;
        let execution = Execution { not_before: Some(not_before), ..new_execution(record, by) };
        record.schedule = Some(Schedule { execution_id: execution.id.clone(), by: by.clone(), due_at: not_before });
        record.header.not_before = Some(not_before);
        self.save(tx, record).await?;
        tx.save_execution(&execution).await?;
        let detail = format!("for {not_before}");
        tx.audit(&by.name, AuditAction::ExecutionScheduled, Some(&execution.plan_id), &detail).await?;
        Ok(execution)
    }

    /// What keeps an execution that has no job yet from starting.
    pub(super) async fn scheduled_wait(&self, execution: &Execution) -> Result<Option<Waiting>, ServiceError> {
        let Some(time) = execution.not_before else { return Ok(None) };
        let now = Time::now();
        let plan = self.store.plan(&execution.plan_id).await?.filter(|_| time <= now);
        Ok(Some(match plan.and_then(|plan| self.freeze_in_force(&plan, now)) {
            Some(freeze) => Waiting::new(WaitingFor::Freeze, format!("Not started: {}", freeze.message)),
            None => Waiting::new(WaitingFor::Schedule, format!("Scheduled for {time}")),
        }))
    }

    /// Runs until it is dropped. It is safe on several replicas at once.
    pub(super) async fn start_scheduled_executions(&self) {
        loop {
            tokio::time::sleep(POLL).await;
            // While the database is down nothing is due, and other tasks log that.
            for record in self.store.due_plans(Time::now()).await.unwrap_or_default() {
                if let Err(error) = self.start_if_due(&record).await {
                    tracing::warn!(plan = record.header.id, %error, "cannot start a scheduled execution");
                }
            }
        }
    }

    async fn start_if_due(&self, read: &PlanRecord) -> Result<(), ServiceError> {
        let Some(Schedule { execution_id, by, .. }) = &read.schedule else { return Ok(()) };
        let requester = self.rights_today(by).await?;
        let mut tx = self.store.begin().await?;
        let Some(mut record) = tx.lock_plan(&read.header.id).await? else { return Ok(()) };
        let now = tx.now().await?;
        let refusal = self.allow(&requester, Verb::Schedule, &record).err();
        let freeze_ends = self.freeze_in_force(&record, now).and_then(|freeze| freeze.until);
        let is_due = |schedule: &&mut Schedule| schedule.execution_id == *execution_id && schedule.due_at <= now;
        let Some(schedule) = record.schedule.as_mut().filter(is_due) else { return Ok(()) };
        if let Some(refusal) = refusal {
            let failure = Failure::new(refusal.reason(), format!("it could not start as {}: {refusal}", by.name));
            end_scheduled(&mut tx, &mut record, ExecutionState::Failed, failure).await?;
            self.save(&mut tx, &mut record).await?;
            self.notify(&mut tx, Occasion::Ended, &record).await?;
        } else if let Some(end) = freeze_ends {
            schedule.due_at = end.min(now + WHILE_FROZEN);
            tx.save_plan(&record).await?;
        } else if let Some(execution) = take_scheduled(&mut tx, &mut record).await? {
            self.enqueue_execution(&mut tx, &mut record, &execution).await?;
        }
        self.publish(tx, &record.header.id).await
    }
}

/// Cancels the plan's scheduled execution, if it has one. The caller saves the plan.
pub(super) async fn unschedule(tx: &mut Tx, record: &mut PlanRecord, why: &str) -> Result<(), ServiceError> {
    end_scheduled(tx, record, ExecutionState::Cancelled, Failure::new("Unscheduled", why)).await
}

async fn end_scheduled(
    tx: &mut Tx,
    record: &mut PlanRecord,
    state: ExecutionState,
    why: Failure,
) -> Result<(), ServiceError> {
    let Some(execution) = take_scheduled(tx, record).await? else { return Ok(()) };
    let action = AuditAction::of_execution(state);
    tx.audit(&Actor::system().name, action, Some(&execution.plan_id), &why.message).await?;
    Ok(tx.save_execution(&Execution { state, ended_at: Some(Time::now()), error: Some(why), ..execution }).await?)
}

async fn take_scheduled(tx: &mut Tx, record: &mut PlanRecord) -> Result<Option<Execution>, ServiceError> {
    let Some(schedule) = record.schedule.take() else { return Ok(None) };
    record.header.not_before = None;
    Ok(tx.execution(&schedule.execution_id).await?)
}
