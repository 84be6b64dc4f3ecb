//! Whether a plan's execution may start: besides its state, its stage, the promotion rules and the freezes decide.

use super::access::{Verb, with_facts};
use super::transition::state_after;
use super::{Service, ServiceError};
use crate::plan::{Hold, HoldReason, PlanEvent, Time, Trigger};
use crate::store::PlanRecord;

pub(super) const FROZEN: &str = "Frozen";

impl Service {
    /// Those in force, and a freeze that begins before the plan expires. None for a plan that can no longer run.
    pub(super) fn holds(&self, record: &PlanRecord, now: Time) -> Vec<Hold> {
        if state_after(&record.header, PlanEvent::Override).is_err() {
            return Vec::new();
        }
        let freeze = self.freeze(record, now).filter(|hold| hold.is_in_force(record.header.expires_at));
        [stage_hold(record), self.promotion_hold(record, &record.earlier_clusters), freeze]
            .into_iter()
            .flatten()
            .collect()
    }

    /// The one in force, or else the next. A plan that writes nothing is never frozen.
    fn freeze(&self, record: &PlanRecord, now: Time) -> Option<Hold> {
        let writes = record.header.summary.writes() > 0;
        with_facts(record, |facts| self.config.policy.freeze(facts, now)).filter(|_| writes)
    }

    pub(super) fn freeze_in_force(&self, record: &PlanRecord, now: Time) -> Option<Hold> {
        self.freeze(record, now).filter(|hold| hold.is_in_force(now))
    }

    /// Reverts and drift plans bring back what the cluster has had, so they need no promotion.
    pub(super) fn promotion_hold(&self, record: &PlanRecord, earlier_clusters: &[String]) -> Option<Hold> {
        let plan = &record.header;
        let is_new = matches!(plan.trigger, Trigger::Request | Trigger::Replan) && plan.summary.writes() > 0;
        let mut rules = self.config.policy.promotions.iter().filter(|_| is_new);
        with_facts(record, |facts| rules.find_map(|rule| rule.hold(facts, earlier_clusters)))
    }

    /// For `Execute`, `Schedule` and `Override`. Only the first is refused in a freeze.
    pub(super) fn check_start(&self, verb: Verb, record: &PlanRecord) -> Result<(), ServiceError> {
        check_state(verb, record)?;
        if let (Verb::Execute, Some(time)) = (verb, record.header.not_before) {
            let message = format!("the plan is scheduled for {time}; another notBefore moves it");
            return Err(ServiceError::Conflict { reason: "AlreadyScheduled", message });
        }
        let freeze = self.freeze_in_force(record, Time::now()).filter(|_| verb == Verb::Execute);
        let hold = stage_hold(record).or_else(|| self.promotion_hold(record, &record.earlier_clusters)).or(freeze);
        hold.map_or(Ok(()), |hold| Err(refusal("the plan", &hold)))
    }
}

/// Whether the plan's state and approvals let it start in this way.
pub(super) fn check_state(verb: Verb, record: &PlanRecord) -> Result<(), ServiceError> {
    state_after(&record.header, verb.event())?;
    if record.is_unapproved && verb != Verb::Override {
        let message = "the plan was executed without its approvals, so a retry needs an override too; or plan it again";
        return Err(ServiceError::Conflict { reason: "WrongState", message: message.to_owned() });
    }
    Ok(())
}

/// `what` names that which is held.
pub(super) fn refusal(what: &str, hold: &Hold) -> ServiceError {
    let reason = match hold.reason {
        HoldReason::Stage => "NotItsStage",
        HoldReason::Promotion => "NotPromoted",
        HoldReason::Freeze => FROZEN,
    };
    ServiceError::Conflict { reason, message: format!("{what} cannot be executed now: {}", hold.message) }
}

fn stage_hold(record: &PlanRecord) -> Option<Hold> {
    let plan = &record.header;
    let (name, message) = match &plan.rollout {
        Some(_) if record.is_in_turn => return None,
        Some(it) => (it.stage.as_str(), format!("it runs when rollout {} comes to stage {}", it.id, it.stage)),
        None if plan.for_rollout => ("", "it was made for a rollout, and has not joined one".to_owned()),
        None => return None,
    };
    Some(Hold::new(HoldReason::Stage, name, message))
}
