//! Asking for a rollout's execution. `running` carries it out.

use super::closing::check_unfinished;
use super::reverting::check_covers;
use super::standing::{culprit, run_verb, standings};
use super::{Loaded, audit, wrong_state};
use crate::auth::Actor;
use crate::notify::Occasion;
use crate::plan::rollout::progress::{self, Standing, Step};
use crate::plan::rollout::{Rollout, RolloutExecution};
use crate::plan::{ExecutionState, Override, PlanState, Time};
use crate::service::access::Verb;
use crate::service::executions::checked_override;
use crate::service::holds::refusal;
use crate::service::{IdempotencyKey, Service, ServiceError};
use crate::store::{AuditAction, RolloutRun, Tx};
use crate::wire::NewExecution;

impl Service {
    /// Starts it, schedules it, or tries again what an earlier execution left undone.
    pub async fn execute_rollout(
        &self,
        actor: &Actor,
        key: &IdempotencyKey,
        id: &str,
        asked: NewExecution,
    ) -> Result<Rollout, ServiceError> {
        let request = self.idempotent(actor, key, &[format!("execute rollout {id} {asked:?}").as_bytes()]);
        let emergency = checked_override(actor, &asked)?;
        let mut tx = self.store.begin().await?;
        if request.recall::<()>(&mut tx).await?.is_none() {
            let mut rollout = self.lock_visible_rollout(&mut tx, actor, id).await?;
            let run = new_run(&rollout, actor, asked.not_before, emergency);
            self.allow_run(actor, &rollout, &run)?;
            let detail = match (&run.execution.emergency, asked.not_before) {
                (Some(emergency), _) => format!("as an emergency: {}", emergency.reason),
                (None, Some(time)) => format!("for {time}"),
                (None, None) => String::new(),
            };
            audit(&mut tx, &actor.name, AuditAction::RolloutExecutionRequested, id, &detail).await?;
            self.cancel_reverted(&mut tx, &rollout, actor).await?;
            rollout.record.run = Some(run);
            self.save_rollout(&mut tx, &mut rollout.record).await?;
            if asked.emergency.is_some() {
                self.notify_of_rollout(&mut tx, Occasion::Decided, &rollout).await?;
            }
            request.remember(&mut tx, &()).await?;
        }
        self.publish(tx, id).await?;
        self.rollout(actor, id).await
    }

    /// Refuses what would certainly halt, and what could not begin: later stages may still await approval.
    fn allow_run(&self, actor: &Actor, rollout: &Loaded, run: &RolloutRun) -> Result<(), ServiceError> {
        self.authorize_whole(actor, run_verb(run), rollout)?;
        check_unfinished(&rollout.record)?;
        check_replaceable(rollout, run)?;
        if let Some(time) = run.execution.not_before {
            let mut open = rollout.plans().filter(|plan| plan.header.state != PlanState::Succeeded);
            open.try_for_each(|plan| self.check_before_expiry(time, plan))?;
        }
        let mut has_begun = false;
        for (position, stage) in rollout.record.stages.iter().enumerate() {
            let slots = self.slots(rollout, run, position, Time::now());
            let standings = standings(&slots);
            let name = &stage.name;
            if let Some(slot) = culprit(&slots).filter(|_| progress::is_hopeless(stage.pace, &standings)) {
                let advice = if slot.plan.is_some() { "plan it again" } else { "run `kubeplan rollout plan` again" };
                return Err(wrong_state(format!("stage {name} cannot pass, since {}; {advice}", slot.obstacle())));
            }
            let freeze = slots.iter().find(|slot| slot.standing == Standing::Frozen).and_then(|it| it.hold.as_ref());
            match (progress::next(stage.pace, &standings), freeze) {
                _ if has_begun => {}
                (Step::Complete, _) => {
                    has_begun = stage.pace.soak.is_some() && !rollout.record.passed.contains(&position)
                }
                (Step::Wait(Standing::Unapproved), _) => {
                    return Err(wrong_state(format!("stage {name} has to be approved first")));
                }
                (Step::Wait(Standing::Frozen), Some(freeze)) if run.execution.not_before.is_none() => {
                    return Err(refusal(&format!("stage {name}"), freeze));
                }
                _ => has_begun = true,
            }
        }
        Ok(())
    }

    /// Once a revert is to run, the rollout that it undoes must not go on from stages that no longer stand.
    async fn cancel_reverted(&self, tx: &mut Tx, revert: &Loaded, by: &Actor) -> Result<(), ServiceError> {
        let Some(id) = &revert.record.reverts else { return Ok(()) };
        let Some(record) = tx.lock_rollout(id).await? else { return Ok(()) };
        let mut reverted = Loaded::within(tx, record).await?;
        check_covers(revert, &reverted)?;
        if check_unfinished(&reverted.record).is_err() {
            return Ok(());
        }
        let why = format!("is reverted by rollout {}", revert.record.id);
        self.cancel_locked(tx, &mut reverted, &by.name, &why).await
    }

    /// For each verb, nothing when the actor could do it now, and otherwise why not.
    pub async fn rollout_obstacles<const N: usize>(
        &self,
        actor: &Actor,
        id: &str,
        verbs: [Verb; N],
    ) -> Result<[Option<String>; N], ServiceError> {
        let rollout = self.visible_rollout(actor, id).await?;
        let now = Time::now();
        let emergency = || Override { by: actor.name.clone(), reason: String::new(), at: now };
        let run =
            |not_before, emergency| self.allow_run(actor, &rollout, &new_run(&rollout, actor, not_before, emergency));
        let allow = |verb| match verb {
            Verb::Approve | Verb::Reject => self.decidable(actor, verb, &rollout, None).map(drop),
            Verb::Execute => run(None, None),
            Verb::Schedule => run(Some(now), None),
            Verb::Override => run(None, Some(emergency())),
            Verb::Cancel => self.allow_cancelling(actor, &rollout),
            Verb::Replan => self.replannable(actor, &rollout, &Default::default()).map(drop),
            Verb::Revert => self.allow_reverting(actor, &rollout),
        };
        Ok(verbs.map(|verb| allow(verb).err().map(|refusal| refusal.to_string())))
    }
}

/// An execution that is under way gives way only to an emergency, and a scheduled one also to another time.
fn check_replaceable(rollout: &Loaded, new: &RolloutRun) -> Result<(), ServiceError> {
    let Some(RolloutRun { execution: current, .. }) = rollout.record.active_run() else { return Ok(()) };
    match (current.state, current.not_before) {
        _ if new.execution.emergency.is_some() && current.emergency.is_none() => Ok(()),
        (ExecutionState::Queued, _) if new.execution.not_before.is_some() => Ok(()),
        (ExecutionState::Queued, Some(time)) => {
            let message = format!("the rollout is scheduled for {time}; another notBefore moves it");
            Err(ServiceError::Conflict { reason: "AlreadyScheduled", message })
        }
        _ => Err(wrong_state("the rollout is executing already")),
    }
}

fn new_run(rollout: &Loaded, by: &Actor, not_before: Option<Time>, emergency: Option<Override>) -> RolloutRun {
    let now = Time::now();
    let failed = rollout.plans().filter(|plan| plan.header.state == PlanState::Failed);
    RolloutRun {
        execution: RolloutExecution {
            state: if not_before.is_some() { ExecutionState::Queued } else { ExecutionState::Running },
            requested_by: by.name.clone(),
            created_at: now,
            not_before,
            emergency,
            ended_at: None,
            waiting: None,
            error: None,
        },
        by: by.clone(),
        digest: rollout.record.digest.clone(),
        retries: failed.map(|plan| plan.header.id.clone()).collect(),
        stage: 0,
        soak: Default::default(),
        subject: None,
        due_at: now,
    }
}
