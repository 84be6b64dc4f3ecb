//! Changes a stored plan's state by the life cycle's table, and says why when the table refuses.

use super::scheduling::unschedule;
use super::{Service, ServiceError};
use crate::plan::lifecycle::{self, Status};
use crate::plan::{PlanEvent, PlanHeader, PlanState, Time};
use crate::store::{PlanRecord, Tx};

/// The state, counting a plan as expired from the very moment that it is.
pub(super) fn state_of(plan: &PlanHeader) -> PlanState {
    Status::of(plan, Time::now()).current()
}

pub(super) fn state_after(plan: &PlanHeader, event: PlanEvent) -> Result<PlanState, ServiceError> {
    let status = Status::of(plan, Time::now());
    lifecycle::next(status, event).ok_or_else(|| ServiceError::Conflict {
        reason: "WrongState",
        message: obstacle(plan, status.current(), event),
    })
}

impl Service {
    /// Applies an event to a plan that the transaction has locked, and writes the plan.
    pub(super) async fn advance(
        &self,
        tx: &mut Tx,
        record: &mut PlanRecord,
        event: PlanEvent,
    ) -> Result<(), ServiceError> {
        record.header.state = state_after(&record.header, event)?;
        self.save(tx, record).await
    }

    /// Writes a change to a plan that the transaction has locked.
    pub(super) async fn save(&self, tx: &mut Tx, record: &mut PlanRecord) -> Result<(), ServiceError> {
        if record.schedule.is_some()
            && let Err(refusal) = state_after(&record.header, PlanEvent::Execute)
        {
            unschedule(tx, record, &refusal.to_string()).await?;
        }
        record.header.updated_at = Time::now();
        tx.save_plan(record).await?;
        self.queue_forge_update(tx, record).await
    }
}

fn obstacle(plan: &PlanHeader, state: PlanState, event: PlanEvent) -> String {
    use PlanState::*;
    let more = match (state, event, &plan.superseded_by) {
        (Failed, PlanEvent::Execute | PlanEvent::Override, Some(newer)) => {
            return format!("the plan failed, and plan {newer} has taken its place");
        }
        (Failed, PlanEvent::Execute | PlanEvent::Override, None) => {
            return "the plan failed and has since expired; plan it again".to_owned();
        }
        (Executing, ..) => ": wait until it has ended",
        (_, PlanEvent::Revert, _) => ": it has written nothing to revert",
        (Succeeded | Failed, ..) => return format!("the plan was executed and has {state}"),
        (Superseded, _, newer) => &format!(" by plan {}", newer.as_deref().unwrap_or_default()),
        (_, _, Some(newer)) => &format!(", and plan {newer} has taken its place"),
        (Planning, ..) => ": wait until it is worked out",
        (Invalid, ..) => ": fix its errors, or plan with continueOnError",
        (Empty, ..) => ": there is nothing to do",
        (Pending, ..) => ": it has to be approved first",
        (Approved, ..) => " already",
        (Stale, ..) => ": the cluster changed after it was made, so plan it again",
        (Rejected | Cancelled | Expired, ..) => ": plan it again",
    };
    format!("the plan is {state}{more}")
}
