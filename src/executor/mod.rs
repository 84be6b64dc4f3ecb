//! Carries out an approved plan, and only while it is still the approved one.
//!
//! `check` makes the re-check, `stages` follows the stored schedule, `write` takes one object to its end, and `wait`
//! watches it become ready. What they decide is in `judge` and `retry`, which are pure.

pub mod amendments;
mod approved;
mod check;
mod diagnostics;
mod difference;
pub mod health;
mod hooks;
mod journal;
mod judge;
mod ledger;
mod membership;
mod retry;
pub mod revert;
mod session;
mod stages;
mod turn;
mod wait;
mod waiting;
mod window;
mod write;
mod written;

use std::sync::Arc;

use approved::Approved;
pub use approved::Run;
use check::Check;
pub use journal::{Batch, Entry, Halt, Journal};
pub use ledger::Verdict;
use session::Session;

pub async fn execute(mut run: Run, journal: &impl Journal) -> Result<Verdict, Halt> {
    let past = std::mem::take(&mut run.past);
    let plan = Arc::new(Approved::new(run, &past).await);
    let session = Session::new(plan, journal, &past);
    drop(past);
    let work = async {
        let due = recheck(&session).await?;
        stages::follow(&session, due).await?;
        session.ledger.close().await
    };
    tokio::select! {
        verdict = work => verdict,
        never = session.keep_journal() => match never {},
    }
}

/// Checks every object that has no outcome yet, before any is written, and gives those that are still to do.
async fn recheck(session: &Session<'_, impl Journal>) -> Result<Vec<(usize, Check)>, Halt> {
    let Session { plan, ledger, .. } = session;
    // An execution that is to stop still has to find out what became of the writes that it had begun.
    let is_over = ledger.must_stop();
    let open = ledger.open().into_iter().filter(|index| !is_over || plan.unconfirmed_write(*index).is_some());
    let mut unchanged = Vec::new();
    let mut due = Vec::new();
    for (index, check) in check::all(plan, open.collect()).await {
        let may_be_written = plan.unconfirmed_write(index).is_some();
        match check {
            Check::Unchanged if plan.was_completed(index) => ledger.unchanged(index),
            Check::Unchanged if plan.is_only_awaited(index) => due.push((index, check)),
            Check::Unchanged => unchanged.push(index),
            Check::Differs(difference) => ledger.stale(difference.stale, may_be_written),
            Check::Failed(problem) => ledger.failed(index, &problem, may_be_written),
            check => due.push((index, check)),
        }
    }
    if !ledger.must_stop() {
        for index in unchanged {
            ledger.unchanged(index);
        }
    }
    ledger.flush().await?;
    Ok(due)
}
