//! The verbs that make a plan.

use super::{hint_next_step, plan_id};
use crate::cli::api::Remote;
use crate::cli::files::Files;
use crate::cli::options::{All, OptionFlags};
use crate::cli::output::{self, Output};
use crate::cli::report::{ForgeArgs, Reporter};
use crate::cli::{CliError, Exit};
use crate::forge::actions;
use crate::plan::{Plan, PlanState};
use crate::render::{clip, printable};

/// A pull request's title may be longer than a plan's.
const LONGEST_TITLE: usize = 200;

#[derive(Debug, clap::Args)]
pub struct PlanArgs {
    #[command(flatten)]
    files: Files,
    #[command(flatten)]
    ending: Ending,
    #[command(flatten)]
    options: OptionFlags<All>,
    #[command(flatten)]
    forge: ForgeArgs,
    #[command(flatten)]
    remote: Remote,
}

#[derive(Debug, clap::Args)]
pub struct DeriveArgs {
    /// The earlier plan's id, or the address of its page
    #[arg(value_parser = plan_id)]
    plan: String,
    #[command(flatten)]
    ending: Ending,
    #[command(flatten)]
    forge: ForgeArgs,
    #[command(flatten)]
    remote: Remote,
}

/// What to do with a fresh plan.
#[derive(Debug, clap::Args)]
struct Ending {
    #[command(flatten)]
    output: Output,
    /// Write the plan's comment on its pull request, and set its commit status
    #[arg(long)]
    comment: bool,
    /// Exit with 2 when there are changes
    #[arg(long)]
    detailed_exitcode: bool,
}

pub async fn plan(PlanArgs { files, ending, mut options, forge, remote }: PlanArgs) -> Result<Exit, CliError> {
    let reporter = Reporter::new(forge, ending.comment)?;
    if let Some(job) = reporter.job.clone() {
        options.default_to("repository", job.repository);
        options.default_to("pullRequest", job.pull_request);
        options.default_to("commit", job.head);
        options.default_to("title", job.title.map(|title| clip(&printable(&title), LONGEST_TITLE).into_owned()));
    }
    let options = options.parse()?;
    let inputs = files.read(options.allow_empty)?;
    let plan = remote.connect()?.create_plan(&inputs, &options).await.inspect_err(annotate)?;
    ending.present(&plan, &reporter).await
}

/// Marks the line at which the input cannot be read.
fn annotate(error: &CliError) {
    if let CliError::Problem(problem) = error
        && let Some(source) = &problem.source
    {
        let place = Some((source.file.as_str(), source.line));
        output::workflow_commands(&actions::annotation("Unreadable manifest", place, &problem.detail));
    }
}

/// `route` is `replan` or `revert`.
pub async fn derive(route: &str, args: DeriveArgs) -> Result<Exit, CliError> {
    let reporter = Reporter::new(args.forge, args.ending.comment)?;
    let plan = args.remote.connect()?.planned(&["plans", &args.plan, route], |request| request).await?;
    args.ending.present(&plan, &reporter).await
}

impl Ending {
    async fn present(&self, plan: &Plan, reporter: &Reporter) -> Result<Exit, CliError> {
        let header = &plan.header;
        self.output.plan(plan, None)?;
        reporter.report(plan, None, None).await?;
        hint_next_step(header);
        Ok(match header.state {
            PlanState::Invalid | PlanState::Cancelled => Exit::FAILURE,
            _ if header.error.is_some() => Exit::FAILURE,
            _ if self.detailed_exitcode && header.summary.writes() > 0 => Exit::CHANGES,
            _ => Exit::SUCCESS,
        })
    }
}
