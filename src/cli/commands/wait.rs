//! The verb that waits for a plan to be decided, or to end.

use std::collections::HashSet;
use std::time::Duration;

use super::pull_request::PlanChoice;
use crate::cli::api::{Api, Event, Remote};
use crate::cli::output::{self, Format, Output, Progress};
use crate::cli::report::{ForgeArgs, Reporter};
use crate::cli::{CliError, Exit};
use crate::plan::{OutcomeResult, PlanState, Time, Waiting, parse_duration};
use crate::render::text;

#[derive(Debug, clap::Args)]
pub struct WaitArgs {
    #[command(flatten)]
    choice: PlanChoice,
    /// How far the plan must come
    #[arg(long, default_value = "decided", value_name = "STAGE")]
    until: Until,
    /// Give up after this long, such as 30m [default: never]
    #[arg(long, value_parser = parse_duration, value_name = "DURATION")]
    timeout: Option<Duration>,
    /// Then update the comment and the commit status
    #[arg(long)]
    comment: bool,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    forge: ForgeArgs,
    #[command(flatten)]
    remote: Remote,
}

pub async fn wait(args: WaitArgs) -> Result<Exit, CliError> {
    let reporter = Reporter::new(args.forge, args.comment)?;
    let api = args.remote.connect()?;
    let id = args.choice.find(&api, &reporter).await?.plan.id;
    let watching = watch(&api, &id, args.until, args.output);
    if let Ok(watched) = tokio::time::timeout(args.timeout.unwrap_or(Duration::MAX), watching).await {
        watched?;
    }
    let (plan, execution) = api.plan_and_execution(&id).await?;
    match args.output.format {
        Format::Text => {
            let verdict = execution.iter().map(|execution| text::verdict(execution, output::style()));
            output::print(&(verdict.collect::<String>() + &text::header(&plan.header, output::style())))?;
        }
        _ => args.output.plan(&plan, execution.as_ref())?,
    }
    reporter.report(&api, &plan, execution.as_ref(), None).await?;
    Ok(args.until.exit(&format!("plan {id}"), plan.header.state))
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Until {
    /// Approved, rejected, or ended in any other way
    Decided,
    /// Executed, or ended in any other way
    Ended,
}

impl Until {
    pub fn is_reached(self, state: PlanState) -> bool {
        state.has_ended() || self == Self::Decided && matches!(state, PlanState::Approved | PlanState::Executing)
    }

    /// For a wait that is over. `subject` names the plan or the rollout.
    pub fn exit(self, subject: &str, state: PlanState) -> Exit {
        use PlanState::{Approved, Empty, Executing, Succeeded};
        if !self.is_reached(state) {
            output::error(&format!("the timeout has passed, and {subject} is still {state}"));
            return Exit::UNFINISHED;
        }
        Exit::success_if(matches!(state, Approved | Executing | Succeeded | Empty))
    }
}

/// Shows progress, and as text each outcome, until the plan has come that far.
pub async fn watch(api: &Api, id: &str, until: Until, output: Output) -> Result<(), CliError> {
    let bar = Progress::start("Waiting");
    let mut events = api.events(id);
    let mut told = HashSet::new();
    loop {
        match events.next().await? {
            Event::End => return Ok(()),
            Event::Progress(progress) => match progress.state {
                PlanState::Planning => bar.set("Planning", progress.done, progress.total),
                PlanState::Pending => bar.set("Waiting for approval", 0, 0),
                _ if until == Until::Decided => return Ok(()),
                PlanState::Approved => bar.set("Waiting for the execution to start", 0, 0),
                _ => {
                    bar.set("Executing", progress.done, progress.total);
                    tell_waits(&bar, &progress.waiting, &mut told);
                }
            },
            Event::Outcome(outcome) if output.format == Format::Text && outcome.result != OutcomeResult::Unchanged => {
                bar.print(&text::outcome(&outcome, output::style()))?;
            }
            Event::Outcome(_) => {}
        }
    }
}

/// Says what the execution waits for: a line when a wait starts, and when it has come further.
fn tell_waits(bar: &Progress, waits: &[Waiting], told: &mut HashSet<String>) {
    for waiting in waits.iter().filter(|waiting| !told.contains(&waiting.message)) {
        bar.note(&format!("waiting   {}", waiting.describe(Time::now())));
    }
    *told = waits.iter().map(|waiting| waiting.message.clone()).collect();
}
