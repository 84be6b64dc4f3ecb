//! The verbs that make a plan.

use super::{hint_next_step, merge_queue, plan_id};
use crate::cli::api::{Api, Remote};
use crate::cli::files::Files;
use crate::cli::options::{All, Changeable, OptionFlags, Removal};
use crate::cli::output::{self, Output};
use crate::cli::report::{ForgeArgs, Reporter};
use crate::cli::view::View;
use crate::cli::{CliError, Exit};
use crate::forge::{Job, actions};
use crate::plan::{Plan, PlanState};
use crate::render::{clip, printable};

/// A pull request's title may be longer than a plan's.
const LONGEST_TITLE: usize = 200;

#[derive(Debug, clap::Args)]
pub struct PlanArgs {
    #[command(flatten)]
    ending: Ending,
    #[command(flatten)]
    files: Files,
    #[command(flatten)]
    options: OptionFlags<All>,
    #[command(flatten)]
    forge: ForgeArgs,
    #[command(flatten)]
    remote: Remote,
}

#[derive(Debug, clap::Args)]
pub struct DeriveArgs {
    /// The earlier plan's id, its last 8 characters, or the address of its page
    #[arg(value_parser = plan_id)]
    plan: String,
    #[command(flatten)]
    ending: Ending,
    #[command(flatten)]
    forge: ForgeArgs,
    #[command(flatten)]
    remote: Remote,
}

#[derive(Debug, clap::Args)]
pub struct ReplanArgs {
    #[command(flatten)]
    earlier: DeriveArgs,
    #[command(flatten)]
    options: OptionFlags<Changeable>,
}

#[derive(Debug, clap::Args)]
pub struct DestroyArgs {
    /// The set to remove. For a chart it is the release's name, unless --set gave another
    set: String,
    #[command(flatten)]
    ending: Ending,
    #[command(flatten)]
    options: OptionFlags<Removal>,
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
    #[command(flatten)]
    view: View,
}

pub async fn plan(PlanArgs { files, ending, mut options, forge, remote }: PlanArgs) -> Result<Exit, CliError> {
    let reporter = Reporter::new(forge, ending.comment)?;
    if let Some(job) = reporter.job.clone() {
        options.default_to("title", title_of(&job));
        options.default_to("repository", job.repository);
        options.default_to("pullRequest", job.pull_request);
        options.default_to("commit", job.head);
    }
    let (manifests, options) = files.open_with(options)?;
    let api = remote.connect()?;
    let inputs = manifests.inputs(&api.capabilities(manifests.release(), &options).await?)?;
    if reporter.is_in_merge_queue() {
        return merge_queue::check(&api, &reporter, &inputs, options).await;
    }
    let plan = api.create_plan(&inputs, &options).await.inspect_err(annotate)?;
    ending.present(&api, &plan, &reporter).await
}

pub fn title_of(job: &Job) -> Option<String> {
    job.title.as_ref().map(|title| clip(&printable(title), LONGEST_TITLE).into_owned())
}

/// Marks the line at which the input cannot be read.
pub fn annotate(error: &CliError) {
    let annotation = match error {
        CliError::Mistake { file, line, message } => {
            actions::annotation("Mistake", Some((&file.to_string_lossy(), *line)), message)
        }
        CliError::Problem(problem) if let Some(source) = &problem.source => {
            actions::annotation("Unreadable manifest", Some((&source.file, source.line)), &problem.detail)
        }
        _ => return,
    };
    output::workflow_commands(&annotation);
}

pub async fn destroy(DestroyArgs { set, ending, mut options, forge, remote }: DestroyArgs) -> Result<Exit, CliError> {
    let reporter = Reporter::new(forge, ending.comment)?;
    options.default_to("title", Some(format!("Remove the set {set}")));
    options.default_to("set", Some(set));
    options.default_to("destroy", Some("true".to_owned()));
    let api = remote.connect()?;
    let plan = api.create_plan(&[], &options.parse()?).await?;
    ending.present(&api, &plan, &reporter).await
}

pub async fn replan(ReplanArgs { earlier, options }: ReplanArgs) -> Result<Exit, CliError> {
    derive("replan", earlier, options.pairs()).await
}

pub async fn revert(earlier: DeriveArgs) -> Result<Exit, CliError> {
    derive("revert", earlier, &[]).await
}

async fn derive(route: &str, args: DeriveArgs, changes: &[(String, String)]) -> Result<Exit, CliError> {
    let reporter = Reporter::new(args.forge, args.ending.comment)?;
    let api = args.remote.connect()?;
    let plan = api.planned(&["plans", &args.plan, route], |request| request.query(changes)).await?;
    args.ending.present(&api, &plan, &reporter).await
}

impl Ending {
    async fn present(&self, api: &Api, plan: &Plan, reporter: &Reporter) -> Result<Exit, CliError> {
        let header = &plan.header;
        self.view.print(self.output, plan, None)?;
        reporter.report(api, plan, None, None).await?;
        hint_next_step(header);
        Ok(match header.state {
            PlanState::Invalid | PlanState::Cancelled => Exit::FAILURE,
            _ if header.error.is_some() => Exit::FAILURE,
            _ if self.detailed_exitcode && header.summary.writes() > 0 => Exit::CHANGES,
            _ => Exit::SUCCESS,
        })
    }
}
