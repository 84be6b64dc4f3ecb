//! Asking for an execution, and reading what it did.

use std::collections::BTreeMap;
use std::time::Duration;

use super::access::{Verb, covers};
use super::notify::Occasion;
use super::scheduling::unschedule;
use super::{IdempotencyKey, Service, ServiceError, new_id};
use crate::auth::{Actor, Role};
use crate::executor::Entry;
use crate::plan::{Execution, ExecutionState, Override, PlanEvent, PlanState, Time, Waiting, WaitingFor};
use crate::store::{AuditAction, JobKind, PlanRecord, Tx};
use crate::wire::{NewExecution, NewOverride};

/// Every execution is queued for a moment, which is no news.
const USUAL_START: Duration = Duration::from_secs(2);
const LONGEST_REASON: usize = 1000;

pub(super) fn new_execution(record: &PlanRecord, by: &Actor) -> Execution {
    Execution {
        id: new_id(),
        plan_id: record.header.id.clone(),
        state: ExecutionState::Queued,
        requested_by: by.name.clone(),
        created_at: Time::now(),
        not_before: None,
        emergency: None,
        started_at: None,
        ended_at: None,
        outcomes: Vec::new(),
        stale: Vec::new(),
        error: None,
        waiting: Vec::new(),
    }
}

/// The override that a request asks for, if any. Whether the actor may is not looked at.
pub(super) fn checked_override(by: &Actor, asked: &NewExecution) -> Result<Option<Override>, ServiceError> {
    let Some(NewOverride { reason }) = &asked.emergency else { return Ok(None) };
    if asked.not_before.is_some() {
        return Err(ServiceError::Invalid("an override is for now, so it takes no notBefore".to_owned()));
    } else if !(1..=LONGEST_REASON).contains(&reason.trim().chars().count()) {
        return Err(ServiceError::Invalid(format!("an override needs a reason, of up to {LONGEST_REASON} characters")));
    }
    Ok(Some(Override { by: by.name.clone(), reason: reason.trim().to_owned(), at: Time::now() }))
}

impl Service {
    /// Queues or schedules the execution of an approved or an empty plan, or of what a failed one left undone.
    pub async fn execute(
        &self,
        actor: &Actor,
        key: &IdempotencyKey,
        id: &str,
        asked: NewExecution,
    ) -> Result<Execution, ServiceError> {
        let manner = (asked != NewExecution::default()).then(|| format!("{asked:?}"));
        let parts: Vec<_> = ["execute", id].into_iter().chain(manner.as_deref()).map(str::as_bytes).collect();
        let request = self.idempotent(actor, key, &parts);
        let emergency = checked_override(actor, &asked)?;
        let mut tx = self.store.begin().await?;
        if let Some(first) = request.recall::<String>(&mut tx).await? {
            drop(tx);
            return self.execution(actor, id, &first).await;
        }
        let mut record = self.lock_visible(&mut tx, actor, id).await?;
        let execution = if let Some(time) = asked.not_before {
            self.allow(actor, Verb::Schedule, &record)?;
            self.check_before_expiry(time, &record)?;
            self.schedule(&mut tx, &mut record, actor, time).await?
        } else {
            self.allow(actor, if emergency.is_some() { Verb::Override } else { Verb::Execute }, &record)?;
            self.queue_execution(&mut tx, &mut record, actor, emergency).await?
        };
        if execution.emergency.is_some() {
            self.notify_all(&mut tx, Occasion::Decided, &record).await?;
        }
        request.remember(&mut tx, &execution.id).await?;
        self.publish(tx, id).await?;
        Ok(execution)
    }

    pub(super) async fn queue_execution(
        &self,
        tx: &mut Tx,
        record: &mut PlanRecord,
        by: &Actor,
        emergency: Option<Override>,
    ) -> Result<Execution, ServiceError> {
        unschedule(tx, record, "the plan was executed sooner").await?;
        if let Some(emergency) = &emergency {
            self.note_override(tx, record, emergency).await?;
        }
        let execution = Execution { emergency, ..new_execution(record, by) };
        self.enqueue_execution(tx, record, &execution).await?;
        Ok(execution)
    }

    async fn note_override(&self, tx: &mut Tx, record: &mut PlanRecord, given: &Override) -> Result<(), ServiceError> {
        record.is_unapproved |= record.header.state == PlanState::Pending;
        record.header.emergency = Some(given.clone());
        let freeze = self.freeze_in_force(record, Time::now()).map(|freeze| format!("the freeze {}", freeze.name));
        let passed: Vec<_> =
            freeze.into_iter().chain(record.is_unapproved.then(|| "missing approvals".into())).collect();
        let in_spite =
            if passed.is_empty() { String::new() } else { format!("in spite of {}: ", passed.join(" and ")) };
        let detail = in_spite + &given.reason;
        Ok(tx.audit(&given.by, AuditAction::ExecutionOverridden, Some(&record.header.id), &detail).await?)
    }

    pub(super) async fn enqueue_execution(
        &self,
        tx: &mut Tx,
        record: &mut PlanRecord,
        execution: &Execution,
    ) -> Result<(), ServiceError> {
        let Execution { id, plan_id, requested_by, emergency, .. } = execution;
        let detail = match record.header.state {
            PlanState::Failed => "retries what is left",
            PlanState::Empty => "checks again that nothing would change",
            _ => "",
        };
        self.advance(tx, record, if emergency.is_some() { PlanEvent::Override } else { PlanEvent::Execute }).await?;
        tx.save_execution(execution).await?;
        tx.enqueue(JobKind::Execute, id, plan_id, record.header.summary.total()).await?;
        Ok(tx.audit(requested_by, AuditAction::ExecutionRequested, Some(plan_id), detail).await?)
    }

    /// Newest first.
    pub async fn executions(&self, actor: &Actor, plan_id: &str) -> Result<Vec<Execution>, ServiceError> {
        self.visible(actor, plan_id).await?;
        let mut executions = self.store.executions(plan_id).await?;
        for execution in &mut executions {
            execution.outcomes = self.store.outcomes(&execution.id, 0).await?.0;
            self.complete_waiting(actor, execution).await?;
        }
        Ok(executions)
    }

    pub async fn execution(&self, actor: &Actor, plan_id: &str, id: &str) -> Result<Execution, ServiceError> {
        self.await_execution(actor, plan_id, id, Duration::ZERO).await
    }

    /// The execution once it has ended, or as it stands when `patience` runs out or the service stops.
    pub async fn await_execution(
        &self,
        actor: &Actor,
        plan_id: &str,
        id: &str,
        patience: Duration,
    ) -> Result<Execution, ServiceError> {
        self.visible(actor, plan_id).await?;
        let mut changes = self.follow(plan_id);
        let since = std::time::Instant::now();
        loop {
            let found = self.store.execution(id).await?.filter(|execution| execution.plan_id == plan_id);
            let mut execution =
                found.ok_or_else(|| ServiceError::NotFound(format!("the plan has no execution {id:?}")))?;
            let left = patience.saturating_sub(since.elapsed());
            if execution.state.has_ended()
                || left.is_zero()
                || tokio::time::timeout(left, changes.next()).await == Ok(false)
            {
                self.complete_waiting(actor, &mut execution).await?;
                return Ok(Execution { outcomes: self.store.outcomes(id, 0).await?.0, ..execution });
            }
        }
    }

    /// Adds to `waiting` what only the job queue knows.
    pub(super) async fn complete_waiting(&self, actor: &Actor, execution: &mut Execution) -> Result<(), ServiceError> {
        if execution.state.has_ended() {
            execution.waiting.clear();
            return Ok(());
        }
        let Some(place) = self.store.queue_place(&execution.plan_id).await? else {
            execution.waiting.extend(self.scheduled_wait(execution).await?);
            return Ok(());
        };
        let (reason, message) = if place.cancelled {
            (WaitingFor::Stop, "Stopping: no new write starts, and those under way are recorded".to_owned())
        } else if let Some(id) = place.behind {
            let is_visible = self.store.plan(&id).await?.is_some_and(|other| covers(actor, Role::Viewer, &other));
            let other = if is_visible { format!("plan {id}") } else { "another plan".to_owned() };
            (WaitingFor::Queue, format!("Queued behind {other}, which touches the same objects or set"))
        } else if execution.state == ExecutionState::Queued && Time::now().since(execution.created_at) > USUAL_START {
            (WaitingFor::Queue, "Queued until the service has a worker and memory for it".to_owned())
        } else {
            return Ok(());
        };
        execution.waiting.retain(|waiting| waiting.reason != reason);
        execution.waiting.insert(0, Waiting::new(reason, message));
        Ok(())
    }

    /// The journals of a plan's executions, oldest first.
    pub(super) async fn entries_of_plan(
        &self,
        plan_id: &str,
        except: Option<&str>,
    ) -> Result<Vec<Entry>, ServiceError> {
        let mut entries = Vec::new();
        for execution in self.store.executions(plan_id).await?.iter().rev().filter(|other| Some(&*other.id) != except) {
            entries.extend(self.entries(&execution.id).await?);
        }
        Ok(entries)
    }

    /// An execution's journal, one entry for each object that it has reached, in the order of the objects.
    pub(super) async fn entries(&self, execution_id: &str) -> Result<Vec<Entry>, ServiceError> {
        let mut entries = BTreeMap::<usize, Entry>::new();
        let blank = |index: &usize| Entry { index: *index, intent: None, outcome: None };
        for (index, intent) in self.store.intents(execution_id).await? {
            entries.entry(index).or_insert_with_key(blank).intent = Some(intent);
        }
        for outcome in self.store.outcomes(execution_id, 0).await?.0 {
            let entry = entries.entry(outcome.index).or_insert_with_key(blank);
            entry.outcome = Some(outcome);
        }
        Ok(entries.into_values().collect())
    }
}
