//! A plan's life cycle as one table. Every change of state goes through [`next`].

use super::{ExecutionState, PlanHeader, PlanState, Summary, Time};

/// Something that happens to a plan.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PlanEvent {
    FoundChanges,
    FoundNothing,
    FoundErrors,
    /// An approval after which the policy needs more.
    Vote,
    /// The policy needs nothing more.
    Approve,
    /// An approver turned out to be one of the plan's authors, or approved it behind other stages of a rollout.
    VoidApproval,
    Reject,
    Execute,
    /// An execution in an emergency, which needs no approval.
    Override,
    ExecutionEnded(ExecutionState),
    Cancel,
    Expire,
    /// A newer plan takes its place.
    Supersede,
    /// Another plan is made from its manifests.
    Replan,
    /// Another plan is made to undo it.
    Revert,
}

impl PlanEvent {
    /// How planning ended.
    pub fn planned(summary: &Summary, continue_on_error: bool) -> Self {
        match (summary.error, summary.writes()) {
            (0, 0) => Self::FoundNothing,
            (0, _) => Self::FoundChanges,
            (_, 1..) if continue_on_error => Self::FoundChanges,
            _ => Self::FoundErrors,
        }
    }
}

/// All that decides what can happen to a plan.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Status {
    pub state: PlanState,
    /// Its `expiresAt` has passed.
    pub overdue: bool,
    /// A newer plan has taken its place.
    pub replaced: bool,
}

impl Status {
    pub fn of(plan: &PlanHeader, now: Time) -> Self {
        Self { state: plan.state, overdue: plan.expires_at <= now, replaced: plan.superseded_by.is_some() }
    }

    /// The state, counting a plan as expired from the very moment that it is.
    pub fn current(self) -> PlanState {
        match self.state {
            PlanState::Pending | PlanState::Approved if self.overdue => PlanState::Expired,
            state => state,
        }
    }
}

/// The state after the event, or `None` if it cannot happen.
pub fn next(status: Status, event: PlanEvent) -> Option<PlanState> {
    use PlanEvent::*;
    use PlanState::*;
    let state = status.current();
    Some(match (state, event) {
        (Planning, FoundChanges) | (Pending, Vote) | (Approved, VoidApproval) => Pending,
        (Planning, FoundNothing) => Empty,
        (Planning, FoundErrors) => Invalid,
        (Pending, Approve) => Approved,
        (Pending, Reject) => Rejected,

        (Approved, Execute | Override) | (Pending, Override) => Executing,
        // It writes nothing, so it needs no approval, and has none that could expire.
        (Empty, Execute | Override) if !status.replaced => Executing,
        (Failed, Execute | Override) if !status.replaced && !status.overdue => Executing,
        (Executing, ExecutionEnded(ExecutionState::Succeeded)) => Succeeded,
        (Executing, ExecutionEnded(ExecutionState::Failed)) => Failed,
        (Executing, ExecutionEnded(ExecutionState::Stale)) => Stale,
        (Executing, ExecutionEnded(ExecutionState::Cancelled)) => Cancelled,

        (Planning | Pending | Approved, Cancel) => Cancelled,
        // Its execution is asked to stop, and ends the plan when it has.
        (Executing, Cancel) => Executing,
        (Expired, Expire) if status.state != Expired => Expired,

        (_, Supersede) if status.replaced => return None,
        (Planning | Pending | Approved, Supersede) => Superseded,
        // These keep their state, which says what happened to them, and gain a link to the newer plan.
        (Invalid | Empty | Rejected | Failed | Stale | Cancelled | Expired, Supersede) => state,

        (Planning | Executing, Replan) => return None,
        (_, Replan) | (Succeeded | Failed | Stale | Cancelled, Revert) => state,
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use PlanEvent::*;
    use PlanState::*;

    use super::*;

    fn events() -> Vec<PlanEvent> {
        let planned = [FoundChanges, FoundNothing, FoundErrors];
        let others =
            [Vote, Approve, VoidApproval, Reject, Execute, Override, Cancel, Expire, Supersede, Replan, Revert];
        planned.into_iter().chain(others).chain(ExecutionState::ALL.iter().copied().map(ExecutionEnded)).collect()
    }

    fn statuses() -> impl Iterator<Item = Status> {
        let flags = [(false, false), (false, true), (true, false), (true, true)];
        PlanState::ALL
            .iter()
            .flat_map(move |&state| flags.map(|(overdue, replaced)| Status { state, overdue, replaced }))
    }

    fn fresh(state: PlanState) -> Status {
        Status { state, overdue: false, replaced: false }
    }

    #[test]
    fn each_state_leads_only_to_these() {
        for (state, expected) in [
            (Planning, &[Invalid, Empty, Pending, Cancelled, Superseded][..]),
            (Pending, &[Approved, Rejected, Executing, Cancelled, Superseded]),
            (Approved, &[Pending, Executing, Cancelled, Superseded]),
            (Executing, &[Succeeded, Failed, Stale, Cancelled]),
            (Empty, &[Executing]),
            (Failed, &[Executing]),
            (Invalid, &[]),
            (Rejected, &[]),
            (Succeeded, &[]),
            (Stale, &[]),
            (Cancelled, &[]),
            (Expired, &[]),
            (Superseded, &[]),
        ] {
            let mut reached: Vec<_> = events().into_iter().filter_map(|event| next(fresh(state), event)).collect();
            reached.retain(|other| *other != state);
            reached.sort();
            reached.dedup();
            assert_eq!(reached, expected, "{state}");
        }
    }

    #[test]
    fn time_and_newer_plans_limit_what_can_be_executed() {
        for (state, overdue, replaced, executes) in [
            (Approved, false, false, true),
            (Approved, true, false, false),
            (Failed, false, false, true),
            (Failed, true, false, false),
            (Failed, false, true, false),
            (Empty, true, false, true),
            (Empty, false, true, false),
            (Pending, false, false, false),
        ] {
            let status = Status { state, overdue, replaced };
            assert_eq!(next(status, Execute).is_some(), executes, "{status:?}");
        }
    }

    #[test]
    fn an_override_adds_nothing_but_the_execution_of_a_pending_plan() {
        for status in statuses() {
            let expected = next(status, Execute).or((status.current() == Pending).then_some(Executing));
            assert_eq!(next(status, Override), expected, "{status:?}");
        }
    }

    #[test]
    fn a_plan_expires_once_and_is_replaced_once() {
        for status in statuses() {
            let expires = status.overdue && matches!(status.state, Pending | Approved);
            assert_eq!(next(status, Expire).is_some(), expires, "{status:?}");
            assert!(!expires || next(status, Approve).is_none(), "{status:?}");
            assert!(!status.replaced || next(status, Supersede).is_none(), "{status:?}");
        }
        assert_eq!(next(fresh(Rejected), Supersede), Some(Rejected));
        assert_eq!(next(fresh(Executing), Supersede), None);
    }

    #[test]
    fn errors_make_a_plan_invalid_unless_the_rest_is_asked_for() {
        let summary = |patch, error| Summary { patch, error, ..Summary::default() };
        assert_eq!(PlanEvent::planned(&summary(0, 0), false), FoundNothing);
        assert_eq!(PlanEvent::planned(&summary(1, 0), false), FoundChanges);
        assert_eq!(PlanEvent::planned(&summary(1, 1), false), FoundErrors);
        assert_eq!(PlanEvent::planned(&summary(1, 1), true), FoundChanges);
        assert_eq!(PlanEvent::planned(&summary(0, 1), true), FoundErrors);
    }
}
