//! Follows a rollout, and the verb that waits for one.

use std::collections::HashSet;
use std::time::Duration;

use super::choice::RolloutChoice;
use super::print;
use crate::cli::api::{Api, Remote};
use crate::cli::commands::wait::Until;
use crate::cli::output::{self, Format, Output, Progress};
use crate::cli::report::{ForgeArgs, Reporter};
use crate::cli::{CliError, Exit};
use crate::plan::rollout::{Member, Rollout};
use crate::plan::{PlanState, WaitingFor, parse_duration};
use crate::render::{printable, text, wording};

const LONGEST_PAUSE: Duration = Duration::from_secs(3);

#[derive(Debug, clap::Args)]
pub struct WaitArgs {
    #[command(flatten)]
    choice: RolloutChoice,
    /// How far the rollout must come
    #[arg(long, default_value = "decided", value_name = "POINT")]
    until: Until,
    /// Give up after this long, such as 30m [default: never]
    #[arg(long, value_parser = parse_duration, value_name = "DURATION")]
    timeout: Option<Duration>,
    /// Keep the comment and the commit status up to date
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
    let rollout = args.choice.find(&api, &reporter).await?;
    let id = rollout.id.clone();
    let watching = watch(&api, &reporter, rollout, args.output, |rollout| args.until.is_reached(rollout.state));
    let rollout = match tokio::time::timeout(args.timeout.unwrap_or(Duration::MAX), watching).await {
        Ok(watched) => watched?,
        Err(_) => api.rollout(&id).await?,
    };
    print_state(&api, &rollout, args.output).await?;
    reporter.report_rollout(&api, &rollout, None).await?;
    Ok(args.until.exit(&format!("rollout {id}"), rollout.state))
}

/// Whether it waits for something that can take days.
pub fn is_held(rollout: &Rollout) -> bool {
    let waiting = rollout.execution.as_ref().and_then(|execution| execution.waiting.as_ref());
    waiting.is_some_and(|waiting| matches!(waiting.reason, WaitingFor::Approval | WaitingFor::Freeze))
}

/// As text, without its changes.
pub async fn print_state(api: &Api, rollout: &Rollout, output: Output) -> Result<(), CliError> {
    match output.format {
        Format::Text => output::print(&text::rollout_header(rollout, output::style())),
        _ => print(api, rollout, output).await,
    }
}

/// Tells of each plan that succeeds and each wait that starts, and updates the comment as stages go by.
pub async fn watch(
    api: &Api,
    reporter: &Reporter,
    mut rollout: Rollout,
    output: Output,
    has_come: impl Fn(&Rollout) -> bool,
) -> Result<Rollout, CliError> {
    let bar = Progress::start("Waiting");
    let mut told: HashSet<_> = done(&rollout).map(|member| member.id.clone()).collect();
    let mut told_wait = None;
    let mut commented = Vec::new();
    let mut pause = Duration::from_millis(100);
    while !has_come(&rollout) {
        if rollout.state == PlanState::Executing {
            bar.set("Executing", done(&rollout).count(), rollout.members().count());
            let stages: Vec<_> = rollout.stages.iter().map(|stage| stage.state).collect();
            if !rollout.reported_by_service && std::mem::replace(&mut commented, stages) != commented {
                // The final report says so if the forge cannot be written to.
                let _ = reporter.comment_on_rollout(api, &rollout, None).await;
            }
        }
        tokio::time::sleep(pause).await;
        pause = (pause * 5 / 4).min(LONGEST_PAUSE);
        rollout = api.rollout(&rollout.id).await?;
        for member in done(&rollout).filter(|member| output.format == Format::Text && told.insert(member.id.clone())) {
            bar.print(&format!("{:<10}{}\n", member.state.as_str(), printable(&member.target().to_string())))?;
        }
        let waiting = rollout.execution.as_ref().and_then(|execution| execution.waiting.as_ref());
        if let Some(waiting) = waiting.filter(|waiting| told_wait.as_ref() != Some(&waiting.message)) {
            bar.note(&format!("waiting   {}", wording::waiting(waiting)));
            told_wait = Some(waiting.message.clone());
        }
    }
    Ok(rollout)
}

/// A plan that has failed can be about to run again, so failures are told at the end.
fn done(rollout: &Rollout) -> impl Iterator<Item = &Member> {
    rollout.members().filter(|member| matches!(member.state, PlanState::Succeeded | PlanState::Empty))
}
