//! Carries a rollout's execution on, one look at a time.
//!
//! Each look is one transaction that locks the rollout, reads where its plans stand, and queues those whose turn has
//! come. Nothing is kept in memory between two looks, so any replica can take the next, also after a crash.

use std::collections::HashSet;
use std::time::Duration;

use tokio::task::JoinSet;

use super::standing::{Slot, culprit, run_verb, standings};
use super::{Loaded, audit, lock_plans};
use crate::auth::Actor;
use crate::notify::Occasion;
use crate::plan::rollout::progress::{self, Standing, Step};
use crate::plan::rollout::{RolloutExecution, Stage};
use crate::plan::{ExecutionState, Failure, PlanState, Time, Trigger, Waiting, WaitingFor};
use crate::service::{Service, ServiceError};
use crate::store::{AuditAction, PlanRecord, RolloutRun, Tx};

const POLL: Duration = Duration::from_millis(100);
const WHILE_RUNNING: Duration = Duration::from_millis(200);
/// While it waits for an approval or for a freeze to end.
const WHILE_HELD: Duration = Duration::from_secs(2);

/// What a look has found.
pub(super) enum Next {
    /// Looks again at that time.
    Wait(Time, Option<Waiting>),
    /// The stage's workloads are to be looked at, which takes too long for a transaction.
    Soak,
    End(ExecutionState, Option<Failure>),
}

impl Service {
    /// Runs until it is dropped. A rollout whose cluster hangs holds up no other.
    pub(in crate::service) async fn run_rollouts(&self) {
        let mut looks = JoinSet::new();
        let mut busy = HashSet::new();
        loop {
            // While the database is down nothing is due, and other tasks log that.
            for id in self.store.due_rollouts(Time::now()).await.unwrap_or_default() {
                if busy.insert(id.clone()) {
                    looks.spawn(self.clone().look_and_log(id));
                }
            }
            tokio::time::sleep(POLL).await;
            while let Some(ended) = looks.try_join_next() {
                match ended {
                    Ok(id) => drop(busy.remove(&id)),
                    // Which one has panicked is not known, and two looks at once do no harm.
                    Err(_) => busy.clear(),
                }
            }
        }
    }

    async fn look_and_log(self, id: String) -> String {
        if let Err(error) = self.look(&id).await {
            tracing::warn!(rollout = id, %error, "cannot carry a rollout on");
            tokio::time::sleep(WHILE_HELD).await;
        }
        id
    }

    async fn look(&self, id: &str) -> Result<(), ServiceError> {
        let Some(read) = self.store.rollout(id).await?.and_then(|record| record.run) else { return Ok(()) };
        let requester = self.rights_today(&read.by).await?;
        let mut tx = self.store.begin().await?;
        let Some((mut rollout, mut run)) = lock_run(&mut tx, id, &read).await? else { return Ok(()) };
        let now = tx.now().await?;
        if now < run.due_at {
            return Ok(());
        }
        let next = self.step(&mut tx, &mut rollout, &mut run, &requester, now).await?;
        let is_soaking = matches!(next, Next::Soak);
        self.record_look(&mut tx, &mut rollout, run.clone(), next, now).await?;
        self.publish(tx, id).await?;
        if is_soaking { self.look_at_workloads(&rollout, &run).await } else { Ok(()) }
    }

    async fn step(
        &self,
        tx: &mut Tx,
        rollout: &mut Loaded,
        run: &mut RolloutRun,
        requester: &Actor,
        now: Time,
    ) -> Result<Next, ServiceError> {
        let earlier_subject = run.subject.take();
        let end = match self.reason_to_stop(rollout, run, requester, now) {
            None => stop_if_reverted(tx, rollout, run).await?,
            end => end,
        };
        if let Some(end) = end {
            let is_writing = rollout.plans().any(|plan| plan.header.state == PlanState::Executing);
            return Ok(if is_writing { Next::Wait(now + WHILE_RUNNING, None) } else { end });
        }
        if let Some(time) = run.execution.not_before.filter(|time| now < *time) {
            return Ok(Next::Wait(time, Some(Waiting::new(WaitingFor::Schedule, format!("Scheduled for {time}")))));
        }
        run.execution.state = ExecutionState::Running;
        while let Some(stage) = rollout.record.stages.get(run.stage) {
            let slots = self.slots(rollout, run, run.stage, now);
            let is_flawless = culprit(&slots).is_none();
            match progress::next(stage.pace, &standings(&slots)) {
                Step::Start(positions) => {
                    self.start_plans(tx, run, &slots, &positions, now).await?;
                    return Ok(Next::Wait(now + WHILE_RUNNING, None));
                }
                Step::Wait(standing) => return Ok(wait_for(standing, stage, &slots, run, now)),
                Step::Halt => {
                    return Ok(failure("StageFailed", &format!("stage {} halted it", stage.name), &slots, run));
                }
                Step::Complete => {}
            }
            let is_soaked = stage.pace.soak.is_none_or(|soak| run.soak.left(soak.0).is_zero());
            if !is_soaked && !rollout.record.passed.contains(&run.stage) {
                // What it waits for stands until the workloads have been read, and so does who may know that.
                run.subject = earlier_subject;
                return Ok(Next::Soak);
            }
            rollout.record.passed.extend(is_flawless.then_some(run.stage));
            run.stage += 1;
            run.soak = Default::default();
            run.execution.waiting = None;
        }
        // Failures that were tolerated are still no success.
        let all: Vec<_> = (0..run.stage).flat_map(|position| self.slots(rollout, run, position, now)).collect();
        if all.iter().all(|slot| slot.standing == Standing::Done) {
            return Ok(Next::End(ExecutionState::Succeeded, None));
        }
        Ok(failure("Tolerated", "every stage has passed, within its tolerance", &all, run))
    }

    /// What ends the execution wherever it stands.
    fn reason_to_stop(&self, rollout: &Loaded, run: &mut RolloutRun, requester: &Actor, now: Time) -> Option<Next> {
        let record = &rollout.record;
        if record.is_closed() {
            return Some(Next::End(ExecutionState::Cancelled, None));
        }
        if record.digest != run.digest {
            let message = "a replan has changed what the rollout does; execute it again";
            return Some(Next::End(ExecutionState::Cancelled, Some(Failure::new("Replanned", message))));
        }
        if let Err(refusal) = self.authorize_whole(requester, run_verb(run), rollout) {
            let message = format!("it cannot go on as {}: {refusal}", requester.name);
            return Some(Next::End(ExecutionState::Failed, Some(Failure::new(refusal.reason(), message))));
        }
        let later = (run.stage + 1..record.stages.len()).flat_map(|position| self.slots(rollout, run, position, now));
        let withdrawn: Vec<_> = later.filter(|slot| slot.standing == Standing::Withdrawn).collect();
        (!withdrawn.is_empty()).then(|| failure("StageFailed", "a later stage halted it", &withdrawn, run))
    }

    /// Puts the whole stage in turn, and queues some of its plans. Each is judged again once it is locked.
    async fn start_plans(
        &self,
        tx: &mut Tx,
        run: &mut RolloutRun,
        slots: &[Slot<'_>],
        positions: &[usize],
        now: Time,
    ) -> Result<(), ServiceError> {
        let mut wanted = Vec::new();
        for (position, slot) in slots.iter().enumerate() {
            let Some(plan) = slot.plan else { continue };
            let starts = positions.contains(&position);
            if starts || !plan.is_in_turn || plan.earlier_clusters != slot.earlier_clusters {
                wanted.push((&plan.header.id, &slot.earlier_clusters, starts));
            }
        }
        let ids: Vec<&String> = wanted.iter().map(|(id, ..)| *id).collect();
        for mut plan in lock_plans(tx, ids).await? {
            let Some((_, earlier, starts)) = wanted.iter().find(|(id, ..)| **id == plan.header.id) else { continue };
            plan.is_in_turn = true;
            plan.earlier_clusters.clone_from(earlier);
            if *starts && self.standing(&plan, run, earlier, now).0 == Standing::Ready {
                run.retries.remove(&plan.header.id);
                self.queue_execution(tx, &mut plan, &run.by, run.execution.emergency.clone()).await?;
                if run.execution.emergency.is_some() {
                    self.notify(tx, Occasion::Decided, &plan).await?;
                }
            } else {
                tx.save_plan(&plan).await?;
            }
        }
        Ok(())
    }

    /// Stores what a look has found. The pull request hears only of news.
    pub(super) async fn record_look(
        &self,
        tx: &mut Tx,
        rollout: &mut Loaded,
        mut run: RolloutRun,
        next: Next,
        now: Time,
    ) -> Result<(), ServiceError> {
        let execution = &mut run.execution;
        match next {
            Next::Wait(until, waiting) => (run.due_at, execution.waiting) = (until, waiting),
            // Others leave it to this replica for as long as they would a job.
            Next::Soak => run.due_at = now + self.config.jobs.lease,
            Next::End(state, error) => {
                *execution = RolloutExecution { state, error, ended_at: Some(now), waiting: None, ..execution.clone() };
                let action = AuditAction::RolloutExecutionEnded;
                audit(tx, &execution.requested_by, action, &rollout.record.id, state.as_str()).await?;
            }
        }
        let news =
            |run: &RolloutRun| (run.execution.state, run.execution.waiting.as_ref().map(|it| it.message.clone()));
        let is_news = rollout.record.run.as_ref().map(news) != Some(news(&run));
        let has_ended = run.execution.state.has_ended();
        rollout.record.run = Some(run);
        if has_ended {
            end_turns(tx, rollout).await?;
            self.notify_of_rollout(tx, Occasion::Ended, rollout).await?;
        }
        if is_news {
            self.save_rollout(tx, &mut rollout.record).await
        } else {
            Ok(tx.save_rollout(&rollout.record).await?)
        }
    }
}

/// A stage that has been undone, even on one target, vouches for nothing.
async fn stop_if_reverted(tx: &mut Tx, rollout: &Loaded, run: &mut RolloutRun) -> Result<Option<Next>, ServiceError> {
    let sequels = tx.executed_sequels(&rollout.record.id).await?;
    let reverts = sequels.into_iter().filter(|plan| plan.header.trigger == Trigger::Revert);
    let reverted: HashSet<_> = reverts.filter_map(|plan| plan.header.based_on).collect();
    let is_undone =
        |plan: &&PlanRecord| plan.header.state == PlanState::Succeeded && reverted.contains(&plan.header.id);
    Ok(rollout.plans().find(is_undone).map(|PlanRecord { header: plan, .. }| {
        run.subject = Some(plan.id.clone());
        let message = format!("the plan for {} has been reverted; make a new rollout", plan.target());
        Next::End(ExecutionState::Failed, Some(Failure::new("Reverted", message)))
    }))
}

/// After a halt, the plans that have not run wait for the next execution of the rollout.
async fn end_turns(tx: &mut Tx, rollout: &Loaded) -> Result<(), ServiceError> {
    let has_run = |plan: &PlanRecord| matches!(plan.header.state, PlanState::Succeeded | PlanState::Failed);
    let waiting = rollout.plans().filter(|plan| plan.is_in_turn && !has_run(plan));
    for plan in lock_plans(tx, Vec::from_iter(waiting.map(|plan| &plan.header.id))).await? {
        tx.save_plan(&PlanRecord { is_in_turn: false, ..plan }).await?;
    }
    Ok(())
}

/// The rollout with its execution, if that is still the one that was read and has not ended.
pub(super) async fn lock_run(
    tx: &mut Tx,
    id: &str,
    read: &RolloutRun,
) -> Result<Option<(Loaded, RolloutRun)>, ServiceError> {
    let Some(record) = tx.lock_rollout(id).await? else { return Ok(None) };
    let is_same = |run: &&RolloutRun| run.execution.created_at == read.execution.created_at && run.by == read.by;
    let Some(run) = record.active_run().filter(is_same).cloned() else { return Ok(None) };
    Ok(Some((Loaded::within(tx, record).await?, run)))
}

fn wait_for(standing: Standing, stage: &Stage, slots: &[Slot], run: &mut RolloutRun, now: Time) -> Next {
    let Some(slot) = slots.iter().find(|slot| slot.standing == standing && standing != Standing::Running) else {
        return Next::Wait(now + WHILE_RUNNING, None);
    };
    run.subject = slot.id();
    let name = &stage.name;
    let waiting = match &slot.hold {
        Some(freeze) => Waiting::new(WaitingFor::Freeze, format!("Stage {name} waits: {}", freeze.message)),
        None => Waiting::new(WaitingFor::Approval, format!("Stage {name} starts once it is approved")),
    };
    Next::Wait(now + WHILE_HELD, Some(waiting))
}

fn failure(reason: &str, what: &str, slots: &[Slot], run: &mut RolloutRun) -> Next {
    let culprit = culprit(slots);
    run.subject = culprit.and_then(Slot::id);
    let message = culprit.map_or_else(|| what.to_owned(), |slot| format!("{what}: {}", slot.obstacle()));
    Next::End(ExecutionState::Failed, Some(Failure::new(reason, message)))
}
