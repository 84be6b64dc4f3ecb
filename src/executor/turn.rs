//! One object's turn. It may have to wait for what the plan's earlier writes bring about: a kind, a webhook that
//! restarts, or the server's notice of a new role, schema or quota.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::approved::{Approved, Task};
use super::check::{self, Check};
use super::journal::{Halt, Journal};
use super::session::Session;
use super::window::Window;
use super::write::{self, WriteResult};
use crate::change::awaited;
use crate::change::problem::Problem;
use crate::cluster::is_built_in;
use crate::manifest::Rank;
use crate::plan::{Action, Reason, Verification, WaitingFor};

/// How long the server may take to act on a new definition, role, account, quota or policy.
const SETTLING: Duration = Duration::from_secs(15);
/// How long it may go on checking against a definition's old schema.
const SCHEMA_LAG: Duration = Duration::from_millis(500);
const PAUSE: Duration = Duration::from_millis(100);

/// Why an object's write is worth trying again.
enum Hold {
    Settling,
    Webhook,
}

/// Gives the task too, because its address is known only now if its kind was awaited.
pub(super) async fn take<'a, J: Journal>(
    session: &'a Session<'_, J>,
    mut task: Task<'a>,
    mut check: Check,
    window: &Window,
    stage_began: Instant,
) -> Result<(Task<'a>, WriteResult), Halt> {
    let plan = &*session.plan;
    if task.desired.target.resource.is_awaited() {
        window.held_up();
        match until_served(session, task).await? {
            Ok(served) => task = served,
            Err(result) => return Ok((task, *result)),
        }
    }
    let is_custom = !is_built_in(task.desired.target.resource.group());
    if matches!(check, Check::AtItsTurn) && is_custom && task.planned.action != Action::Create {
        tokio::time::sleep_until(stage_began + SCHEMA_LAG).await;
    }
    let began = Instant::now();
    let mut line = None;
    let mut unconfirmed = plan.unconfirmed_write(task.index).cloned();
    loop {
        if matches!(check, Check::AtItsTurn) {
            check = match plan.cluster().get(&task.desired.target).await {
                Ok(live) => check::one(plan, task, live, unconfirmed.as_ref()).await,
                Err(error) => Check::Failed(Problem::of_read(&error)),
            };
        }
        let result = write::carry_out(session, task, check, &mut unconfirmed).await?;
        let WriteResult::Failed { problem, .. } = &result else { return Ok((task, result)) };
        match hold(plan, task, problem).filter(|_| !session.ledger.must_stop()) {
            Some(Hold::Settling) if stage_began.elapsed() < SETTLING => sleep(PAUSE).await,
            Some(Hold::Webhook) if began.elapsed() < task.desired.options.timeout.0 => {
                let line = line.get_or_insert_with(|| session.waiting.line(task));
                line.show(WaitingFor::Webhook, "its webhook does not answer yet");
                line.time_out_in(task.desired.options.timeout.0.saturating_sub(began.elapsed()));
                window.held_up();
                sleep(PAUSE).await;
            }
            _ => return Ok((task, result)),
        }
        session.ledger.may_write()?;
        check = Check::AtItsTurn;
    }
}

fn hold(plan: &Approved, task: Task, problem: &Problem) -> Option<Hold> {
    if check::is_webhook_failure(problem) {
        let is_workload =
            |other: &Task| Rank::of(&other.planned.object.api_version, &other.planned.object.kind) == Rank::Workloads;
        let is_earlier = |other: &Task| other.planned.action.writes() && other.turn.stage < task.turn.stage;
        if plan.tasks().filter(is_earlier).any(|other| is_workload(&other)) {
            return Some(Hold::Webhook);
        }
    }
    let settling_cannot_help = problem.transient
        || problem.reason == Reason::Denied
        || problem.reason == Reason::Unconfirmed
        || problem.reason == Reason::Timeout;
    let was_predicted = task.planned.verification == Verification::Predicted;
    (task.turn.has_needs || was_predicted && !settling_cannot_help).then_some(Hold::Settling)
}

/// Waits until a controller has defined the object's kind.
async fn until_served<'a, J: Journal>(
    session: &'a Session<'_, J>,
    task: Task<'a>,
) -> Result<Result<Task<'a>, Box<WriteResult>>, Halt> {
    let timeout = task.desired.options.timeout.0;
    let line = session.waiting.line(task);
    line.show(WaitingFor::Kind, "the cluster does not serve its kind yet");
    line.time_out_in(timeout);
    let began = Instant::now();
    let problem = loop {
        match awaited::resolve(session.plan.cluster(), task.desired).await {
            Ok(Some(served)) => return Ok(Ok(session.plan.resolve(task, served))),
            Ok(None) if session.ledger.must_stop() => return Ok(Err(Box::new(WriteResult::NotStarted))),
            Ok(None) if began.elapsed() < timeout => sleep(PAUSE * 2).await,
            Ok(None) => {
                let cause = format!("no controller defined its kind within {}", task.desired.options.timeout);
                break Problem::new(Reason::Timeout, cause)
                    .advise("Look at that controller's log, and retry the execution.");
            }
            Err(problem) => break problem,
        }
        session.ledger.may_write()?;
    };
    Ok(Err(Box::new(WriteResult::Failed { problem, may_be_written: false })))
}
