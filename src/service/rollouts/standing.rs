//! Where the plans of a rollout stand in one of its executions.

use super::Loaded;
use crate::plan::rollout::Stage;
use crate::plan::rollout::progress::Standing;
use crate::plan::{Hold, PlanState, Target, Time};
use crate::render::wording;
use crate::service::Service;
use crate::service::access::Verb;
use crate::service::holds::check_state;
use crate::service::transition::state_of;
use crate::store::{PlanRecord, RolloutRun};

/// One target of a stage.
pub(super) struct Slot<'a> {
    pub target: Target,
    /// `None` if none was made, or it is no longer stored.
    pub plan: Option<&'a PlanRecord>,
    pub standing: Standing,
    pub hold: Option<Hold>,
    pub earlier_clusters: Vec<String>,
}

impl Slot<'_> {
    pub fn id(&self) -> Option<String> {
        self.plan.map(|plan| plan.header.id.clone())
    }

    /// Why a plan that has failed or is withdrawn is in the way.
    pub fn obstacle(&self) -> String {
        let target = &self.target;
        let Some(PlanRecord { header: plan, .. }) = self.plan else { return "a target has no plan".to_owned() };
        let what = match (&self.hold, state_of(plan)) {
            (Some(hold), _) => format!("is held: {}", hold.message),
            _ if plan.superseded_by.is_some() => "is superseded".to_owned(),
            (None, PlanState::Failed) => "has failed".to_owned(),
            (None, PlanState::Invalid) => "has errors".to_owned(),
            (None, state) => format!("is {}", wording::state(state).to_lowercase()),
        };
        format!("the plan for {target} {what}")
    }
}

/// The clusters that have the target's set in stages before this position, in a plan whose id `counts`.
pub(super) fn earlier_clusters(
    stages: &[Stage],
    position: usize,
    target: &Target,
    counts: impl Fn(&str) -> bool,
) -> Vec<String> {
    let earlier = stages.iter().take(position).flat_map(|stage| &stage.entries);
    let of_set = earlier.filter(|entry| entry.target.set == target.set && counts(&entry.id));
    let mut clusters: Vec<_> = of_set.map(|entry| entry.target.cluster.clone()).collect();
    clusters.sort();
    clusters.dedup();
    clusters
}

pub(super) fn standings(slots: &[Slot]) -> Vec<Standing> {
    slots.iter().map(|slot| slot.standing).collect()
}

/// The first of those that keep a stage from passing.
pub(super) fn culprit<'a, 'b>(slots: &'a [Slot<'b>]) -> Option<&'a Slot<'b>> {
    [Standing::Withdrawn, Standing::Failed].iter().find_map(|wanted| slots.iter().find(|it| it.standing == *wanted))
}

impl Service {
    /// For a stage that the execution has yet to come to, the plans between are taken to succeed.
    pub(super) fn slots<'a>(&self, rollout: &'a Loaded, run: &RolloutRun, position: usize, now: Time) -> Vec<Slot<'a>> {
        let stages = &rollout.record.stages;
        let Some(stage) = stages.get(position) else { return Vec::new() };
        let has_succeeded = |id: &str| rollout.plans.get(id).is_some_and(|it| it.header.state == PlanState::Succeeded);
        let planned = stage.entries.iter().map(|entry| {
            let counts = |id: &str| position > run.stage || has_succeeded(id);
            let earlier_clusters = earlier_clusters(stages, position, &entry.target, counts);
            let plan = rollout.plans.get(&entry.id);
            let found = plan.map(|plan| self.standing(plan, run, &earlier_clusters, now));
            let (standing, hold) = found.unwrap_or((Standing::Withdrawn, None));
            Slot { target: entry.target.clone(), plan, standing, hold, earlier_clusters }
        });
        let unplanned = stage.unplanned.iter().map(|unplanned| Slot {
            target: unplanned.target(),
            plan: None,
            standing: Standing::Failed,
            hold: None,
            earlier_clusters: Vec::new(),
        });
        planned.chain(unplanned).collect()
    }

    pub(super) fn standing(
        &self,
        plan: &PlanRecord,
        run: &RolloutRun,
        earlier_clusters: &[String],
        now: Time,
    ) -> (Standing, Option<Hold>) {
        let verb = run_verb(run);
        let standing = match state_of(&plan.header) {
            PlanState::Succeeded => return (Standing::Done, None),
            PlanState::Executing => return (Standing::Running, None),
            _ if plan.schedule.is_some() && verb != Verb::Override => return (Standing::Running, None),
            _ if plan.header.superseded_by.is_some() => return (Standing::Withdrawn, None),
            PlanState::Rejected => return (Standing::Withdrawn, None),
            PlanState::Pending if verb != Verb::Override => Standing::Unapproved,
            PlanState::Failed if !plan.was_frozen && !run.retries.contains(&plan.header.id) => {
                return (Standing::Failed, None);
            }
            _ if check_state(verb, plan).is_err() => return (Standing::Failed, None),
            _ => Standing::Ready,
        };
        if let Some(hold) = self.promotion_hold(plan, earlier_clusters) {
            return (Standing::Failed, Some(hold));
        }
        match self.freeze_in_force(plan, now).filter(|_| standing == Standing::Ready && verb != Verb::Override) {
            Some(freeze) => (Standing::Frozen, Some(freeze)),
            None => (standing, None),
        }
    }
}

/// What the execution does to each plan.
pub(super) fn run_verb(run: &RolloutRun) -> Verb {
    if run.execution.emergency.is_some() { Verb::Override } else { Verb::Execute }
}
