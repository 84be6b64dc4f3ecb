//! What an execution does next in a stage, and how plans' states add up to that of their stage.

use super::Pace;
use crate::plan::PlanState;

/// Where one plan stands in an execution of its rollout.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    Unapproved,
    Frozen,
    Ready,
    Running,
    Done,
    /// It cannot run, or has failed. The stage may tolerate that.
    Failed,
    /// It was rejected, or a newer plan has taken its place. No stage tolerates that.
    Withdrawn,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Step {
    /// Starts the plans at these positions.
    Start(Vec<usize>),
    /// Waits for the plans that stand so.
    Wait(Standing),
    Halt,
    Complete,
}

/// Whether more is wrong with a stage than it tolerates.
pub fn is_hopeless(pace: Pace, plans: &[Standing]) -> bool {
    plans.contains(&Standing::Withdrawn) || count(plans, Standing::Failed) > pace.tolerance
}

/// A stage starts only once all its plans are approved.
pub fn next(pace: Pace, plans: &[Standing]) -> Step {
    let running = count(plans, Standing::Running);
    if is_hopeless(pace, plans) {
        return if running > 0 { Step::Wait(Standing::Running) } else { Step::Halt };
    }
    let room = if plans.contains(&Standing::Unapproved) { 0 } else { pace.concurrency.get().saturating_sub(running) };
    let ready = plans.iter().enumerate().filter(|(_, plan)| **plan == Standing::Ready);
    let starting: Vec<_> = ready.map(|(position, _)| position).take(room).collect();
    if !starting.is_empty() {
        return Step::Start(starting);
    }
    let awaited = [Standing::Running, Standing::Unapproved, Standing::Frozen];
    awaited.into_iter().find(|standing| plans.contains(standing)).map_or(Step::Complete, Step::Wait)
}

fn count(plans: &[Standing], standing: Standing) -> usize {
    plans.iter().filter(|plan| **plan == standing).count()
}

/// The state of several plans as a whole, of which `tolerance` may have failed.
pub fn combined(states: &[PlanState], tolerance: usize) -> PlanState {
    use PlanState::*;
    let first_of = |wanted: &[PlanState]| wanted.iter().copied().find(|state| states.contains(state));
    let is_failure = |state: &PlanState| matches!(state, Invalid | Failed | Stale | Cancelled | Expired);
    let failure = |position| states.iter().copied().filter(is_failure).nth(position);
    let has_only_empty = states.iter().all(|state| *state == Empty);
    // An empty plan beside others is still to be executed.
    let open = first_of(&[Planning, Pending, Approved]).or(first_of(&[Empty]).map(|_| Approved));
    first_of(&[Executing, Rejected, Superseded])
        .or(failure(tolerance))
        .or(has_only_empty.then_some(Empty))
        .or(open)
        .or(failure(0))
        .unwrap_or(Succeeded)
}

#[cfg(test)]
mod tests {
    use std::num::NonZeroUsize;

    use Standing::*;

    use super::*;

    fn pace(concurrency: usize, tolerance: usize) -> Pace {
        Pace::new(NonZeroUsize::new(concurrency), Some(tolerance), None)
    }

    #[test]
    fn a_stage_starts_waits_halts_or_completes() {
        for (plans, tolerance, expected) in [
            (&[Ready, Ready, Ready][..], 0, Step::Start(vec![0, 1])),
            (&[Done, Running, Frozen, Ready, Ready], 0, Step::Start(vec![3])),
            (&[Running, Running, Ready], 0, Step::Wait(Running)),
            (&[Ready, Unapproved], 0, Step::Wait(Unapproved)),
            (&[Done, Frozen], 0, Step::Wait(Frozen)),
            (&[Failed, Running, Ready], 0, Step::Wait(Running)),
            (&[Failed, Ready], 0, Step::Halt),
            (&[Failed, Ready], 1, Step::Start(vec![1])),
            (&[Failed, Done], 1, Step::Complete),
            (&[Withdrawn, Ready], 9, Step::Halt),
            (&[], 0, Step::Complete),
        ] {
            assert_eq!(next(pace(2, tolerance), plans), expected, "{plans:?}");
        }
    }

    #[test]
    fn whatever_the_plans_do_the_limit_and_the_tolerance_hold() {
        let mut random = fastrand::Rng::with_seed(16);
        for _ in 0..1000 {
            let pace = pace(random.usize(1..4), random.usize(..3));
            let mut plans = vec![Ready; random.usize(..10)];
            let end = loop {
                match next(pace, &plans) {
                    Step::Start(positions) => {
                        assert!(count(&plans, Failed) <= pace.tolerance);
                        for position in positions {
                            assert_eq!(std::mem::replace(&mut plans[position], Running), Ready);
                        }
                        assert!(count(&plans, Running) <= pace.concurrency.get());
                    }
                    Step::Wait(_) => {
                        let running: Vec<_> = plans.iter_mut().filter(|plan| **plan == Running).collect();
                        *random.choice(running).unwrap() = if random.u8(..5) == 0 { Failed } else { Done };
                    }
                    end => break end,
                }
            };
            assert_eq!(count(&plans, Running), 0);
            assert_eq!(end == Step::Halt, count(&plans, Failed) > pace.tolerance);
            assert!(end == Step::Halt || count(&plans, Ready) == 0);
        }
    }

    #[test]
    fn states_add_up_to_the_one_that_needs_attention() {
        use PlanState::*;
        for (states, tolerance, expected) in [
            (&[][..], 0, Empty),
            (&[Empty, Empty], 0, Empty),
            (&[Empty, Approved, Pending], 0, Pending),
            (&[Succeeded, Empty], 0, Approved),
            (&[Succeeded, Succeeded], 0, Succeeded),
            (&[Pending, Invalid], 0, Invalid),
            (&[Pending, Invalid], 1, Pending),
            (&[Succeeded, Stale], 1, Stale),
            (&[Approved, Rejected], 5, Rejected),
            (&[PlanState::Failed, Executing], 0, Executing),
        ] {
            assert_eq!(combined(states, tolerance), expected, "{states:?}");
        }
    }
}
