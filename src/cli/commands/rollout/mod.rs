//! The verbs for rollouts.

mod choice;
mod compare;
mod execute;
mod plan;
mod review;
mod watch;

use crate::cli::api::Api;
use crate::cli::output::{self, Format, Output};
use crate::cli::{CliError, Exit, project};
use crate::plan::PlanState;
use crate::plan::rollout::Rollout;
use crate::render::printable_lines;

#[derive(Debug, clap::Subcommand)]
pub enum RolloutCommand {
    /// Plan the apps of kubeplan.yaml on all their targets, as one rollout
    #[command(after_help = "\
Examples:
  kubeplan rollout plan --title 'Shop 2.1'
  kubeplan rollout plan --since origin/main --comment
  kubeplan rollout plan -f fleet/kubeplan.yaml --app shop

Exits with 0, or with 1 if a stage has more errors than it tolerates. With --detailed-exitcode, 2 means that there are \
changes.")]
    Plan(plan::PlanArgs),
    /// List rollouts, newest first
    List(review::ListArgs),
    /// Show a rollout: the targets that differ, each change once, and its stages
    Show(review::ShowArgs),
    /// Approve each plan of a rollout that you may approve
    #[command(after_help = "\
Examples:
  kubeplan rollout approve ROLLOUT                   shows it, and on a terminal asks first
  kubeplan rollout approve ROLLOUT --stage staging")]
    Approve(review::DecideArgs),
    /// Reject a rollout
    Reject(review::DecideArgs),
    /// Execute a rollout stage by stage, or try again what is left of one
    #[command(after_help = "\
Examples:
  kubeplan rollout execute ROLLOUT
  kubeplan rollout execute ROLLOUT --not-before 2030-01-07T06:00:00Z
  kubeplan rollout execute --pull-request auto --replan

Exits with 0 if it succeeds, with 3 if a later stage waits for an approval or a freeze, and with 1 otherwise.")]
    Execute(execute::ExecuteArgs),
    /// Wait until a rollout is decided, or has ended
    #[command(
        after_help = "Exits with 0 if it is approved, executed or empty, with 3 after the timeout, and with 1 otherwise."
    )]
    Wait(watch::WaitArgs),
    /// Cancel the plans that have not run, and stop those that are running
    Cancel(review::ChangeArgs),
    /// Plan again what has not succeeded. Plans with the same digest keep their approvals
    Replan(review::ReplanArgs),
    /// Make a rollout that undoes one, last stage first
    Revert(review::ChangeArgs),
    /// Bring a rollout's pull request comment and commit status up to date
    Comment(review::CommentArgs),
    /// Print the JSON Schema of kubeplan.yaml
    Schema,
}

pub async fn run(command: RolloutCommand) -> Result<Exit, CliError> {
    match command {
        RolloutCommand::Plan(args) => plan::plan(args).await,
        RolloutCommand::List(args) => review::list(args).await,
        RolloutCommand::Show(args) => review::show(args).await,
        RolloutCommand::Approve(args) => review::approve(args).await,
        RolloutCommand::Reject(args) => review::reject(args).await,
        RolloutCommand::Execute(args) => execute::execute(args).await,
        RolloutCommand::Wait(args) => watch::wait(args).await,
        RolloutCommand::Cancel(args) => review::cancel(args).await,
        RolloutCommand::Replan(args) => review::replan(args).await,
        RolloutCommand::Revert(args) => review::revert(args).await,
        RolloutCommand::Comment(args) => review::comment(args).await,
        RolloutCommand::Schema => output::json(&project::schema()).map(|()| Exit::SUCCESS),
    }
}

/// With its changes.
async fn text_of(api: &Api, rollout: &Rollout) -> Result<String, CliError> {
    let text = api.rollout_as(&rollout.id, "text").await?;
    Ok(printable_lines(&text).map(|line| line + "\n").collect())
}

async fn print(api: &Api, rollout: &Rollout, output: Output) -> Result<(), CliError> {
    match output.format {
        Format::Text => output::print(&text_of(api, rollout).await?),
        Format::Json => output::json(rollout),
        Format::Markdown => output::data(&api.rollout_as(&rollout.id, "markdown").await?),
    }
}

/// Whether it stands still at a plan that no retry helps.
fn is_outdated(rollout: &Rollout) -> bool {
    let is_past = |state| matches!(state, PlanState::Stale | PlanState::Expired);
    is_past(rollout.state)
        || rollout.state == PlanState::Failed && rollout.members().any(|member| is_past(member.state))
}

/// Whether it stands still, with a target that only a new rollout can reach.
fn lacks_plans(rollout: &Rollout) -> bool {
    matches!(rollout.state, PlanState::Invalid | PlanState::Failed) && rollout.unplanned().next().is_some()
}

/// What can be done with a rollout in its state.
fn next_step(rollout: &Rollout) -> Option<String> {
    let id = &rollout.id;
    Some(match rollout.state {
        _ if lacks_plans(rollout) => "Fix the errors, and run `kubeplan rollout plan` again.".into(),
        PlanState::Invalid => {
            format!("Fix the errors and plan again. If a cluster was at fault: kubeplan rollout replan {id}")
        }
        PlanState::Pending => {
            format!("Have someone else approve it on its page, or with: kubeplan rollout approve {id}")
        }
        PlanState::Approved => format!("Execute it: kubeplan rollout execute {id}"),
        PlanState::Executing => format!("Follow it: kubeplan rollout wait {id} --until ended"),
        PlanState::Failed if !is_outdated(rollout) => {
            format!("Retry what is left: kubeplan rollout execute {id}\nOr undo it: kubeplan rollout revert {id}")
        }
        PlanState::Failed | PlanState::Expired | PlanState::Stale => {
            format!("Plan what is left again: kubeplan rollout replan {id}")
        }
        PlanState::Superseded => {
            format!("See its successor: kubeplan rollout show {}", rollout.superseded_by.as_ref()?)
        }
        PlanState::Planning | PlanState::Empty | PlanState::Rejected | PlanState::Succeeded | PlanState::Cancelled => {
            return None;
        }
    })
}

fn hint_next_step(rollout: &Rollout) {
    if let Some(step) = next_step(rollout) {
        output::hint(&format!("\n{step}"));
    }
}
