//! A rollout as one reader may know it. Even its state is made up of only the plans within their scope.

use super::Loaded;
use crate::auth::{Actor, Role};
use crate::notify::Receiver;
use crate::plan::rollout::progress::combined;
use crate::plan::rollout::{Member, Rollout, RolloutExecution, RolloutStage, Stage, Unplanned};
use crate::plan::{CiOrigin, ExecutionState, Failure, PlanState, WaitingFor};
use crate::service::Service;
use crate::service::access::covers;
use crate::service::notify::selects;
use crate::store::{PlanRecord, RolloutRecord, RolloutRun};

#[derive(Clone, Copy)]
pub enum Audience<'a> {
    Caller(&'a Actor),
    Receiver(&'a Receiver),
}

impl Audience<'_> {
    pub(super) fn sees(self, plan: &PlanRecord) -> bool {
        match self {
            Self::Caller(actor) => covers(actor, Role::Viewer, plan),
            Self::Receiver(receiver) => selects(receiver, plan),
        }
    }

    fn sees_target(self, Unplanned { cluster, namespace, .. }: &Unplanned) -> bool {
        match self {
            Self::Caller(actor) => actor.may(Role::Viewer, cluster, Some(namespace)),
            Self::Receiver(receiver) => receiver.clusters.matches(cluster) && receiver.namespaces.matches(namespace),
        }
    }

    fn sees_part_of(self, rollout: &Loaded, stage: &Stage) -> bool {
        rollout.plans_of(stage).any(|plan| self.sees(plan)) || stage.unplanned.iter().any(|it| self.sees_target(it))
    }

    /// A rollout without stages has no scope, so it is seen by its author's side and by those who see everything.
    pub(in crate::service) fn sees_any_of(self, rollout: &Loaded) -> bool {
        let RolloutRecord { stages, author, .. } = &rollout.record;
        match self {
            Self::Caller(actor) if stages.is_empty() => {
                let source = author.ci.as_ref().map(CiOrigin::source);
                let is_of_same_project = source.is_some() && source == actor.ci.as_ref().map(CiOrigin::source);
                actor.id == author.id || is_of_same_project || actor.has_everywhere(Role::Viewer)
            }
            _ => stages.iter().any(|stage| self.sees_part_of(rollout, stage)),
        }
    }
}

impl Service {
    pub(in crate::service) fn view(&self, rollout: &Loaded, audience: Audience) -> Rollout {
        let record = &rollout.record;
        let visible = record.stages.iter().enumerate().filter(|(_, stage)| audience.sees_part_of(rollout, stage));
        let stages: Vec<_> = visible.map(|(position, stage)| self.stage(rollout, position, stage, audience)).collect();
        Rollout {
            id: record.id.clone(),
            title: record.title.clone(),
            name: record.name.clone(),
            state: state(record, &stages),
            digest: record.digest.clone(),
            stages,
            execution: record.run.as_ref().map(|run| execution(rollout, run, audience)),
            author: record.author.name.clone(),
            repository: record.repository.clone(),
            pull_request: record.pull_request.clone(),
            commit: record.commit.clone(),
            verified: record.author.ci.clone(),
            reverts: record.reverts.clone(),
            superseded_by: record.superseded_by.clone(),
            created_at: record.created_at,
            url: self.link(&format!("/rollouts/{}", record.id)),
            reported_by_service: self.forge_of_rollout(record).is_some(),
        }
    }

    fn stage(&self, rollout: &Loaded, position: usize, stage: &Stage, audience: Audience) -> RolloutStage {
        let plans = rollout.plans_of(stage).filter(|plan| audience.sees(plan));
        let members: Vec<_> = plans.map(|plan| Member::from(self.header(plan))).collect();
        let unplanned: Vec<_> = stage.unplanned.iter().filter(|it| audience.sees_target(it)).cloned().collect();
        let states = members.iter().map(|member| member.state).chain(unplanned.iter().map(|_| PlanState::Invalid));
        let is_current = |run: &RolloutRun| run.stage == position && run.execution.state == ExecutionState::Running;
        let state = match combined(&states.collect::<Vec<_>>(), stage.pace.tolerance) {
            // It is soaking.
            PlanState::Succeeded if rollout.record.run.as_ref().is_some_and(is_current) => PlanState::Executing,
            state => state,
        };
        let plans = members.iter().map(|member| member.id.clone()).collect();
        RolloutStage { name: stage.name.clone(), state, plans, members, unplanned, pace: stage.pace }
    }
}

fn state(record: &RolloutRecord, stages: &[RolloutStage]) -> PlanState {
    let is_writing = stages.iter().flat_map(|stage| &stage.members).any(|member| member.state == PlanState::Executing);
    match record.run.as_ref().map(|run| run.execution.state) {
        _ if is_writing => PlanState::Executing,
        Some(ExecutionState::Succeeded) => PlanState::Succeeded,
        _ if record.superseded_by.is_some() => PlanState::Superseded,
        _ if record.is_cancelled => PlanState::Cancelled,
        Some(ExecutionState::Running) => PlanState::Executing,
        Some(ExecutionState::Failed) => PlanState::Failed,
        _ => combined(&Vec::from_iter(stages.iter().map(|stage| stage.state)), 0),
    }
}

/// What it says of a stage or a plan is only for those who can see that.
fn execution(rollout: &Loaded, run: &RolloutRun, audience: Audience) -> RolloutExecution {
    let is_known = match (&run.subject, rollout.record.stages.get(run.stage)) {
        (Some(id), _) => rollout.plans.get(id).is_some_and(|plan| audience.sees(plan)),
        (None, Some(stage)) => audience.sees_part_of(rollout, stage),
        (None, None) => true,
    };
    let mut execution = run.execution.clone();
    // The execution hears of an approval only at its next look.
    let mut current = rollout.record.stages.get(run.stage).into_iter().flat_map(|stage| rollout.plans_of(stage));
    let is_approved = current.all(|plan| plan.header.state != PlanState::Pending);
    execution.waiting.take_if(|waiting| waiting.reason == WaitingFor::Approval && is_approved);
    if is_known {
        return execution;
    }
    let error = execution.error.as_ref().map(|_| Failure::new("Halted", "it was halted"));
    RolloutExecution { waiting: None, error, ..execution }
}
