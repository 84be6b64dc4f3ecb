//! The verbs that look at a rollout, decide on it, or change it with one request.

use std::io::{self, IsTerminal};

use super::choice::RolloutChoice;
use super::watch::print_state;
use super::{hint_next_step, print, text_of};
use crate::cli::api::{Api, Remote};
use crate::cli::commands::list::{Listing, hint_more};
use crate::cli::output::{self, Format, Output};
use crate::cli::report::{ForgeArgs, Reporter};
use crate::cli::{CliError, Exit};
use crate::plan::PlanState;
use crate::plan::rollout::Rollout;
use crate::render::{markdown, text};
use crate::wire::{RolloutDecision, RolloutFilter, RolloutReplan};

#[derive(Debug, clap::Args)]
pub struct ListArgs {
    /// Only rollouts with a plan that you can approve
    #[arg(long)]
    awaiting_me: bool,
    /// Only rollouts from this repository
    #[arg(long)]
    repository: Option<String>,
    /// Only rollouts for this pull request
    #[arg(long, value_name = "NUMBER")]
    pull_request: Option<String>,
    #[command(flatten)]
    listing: Listing,
}

pub async fn list(ListArgs { awaiting_me, repository, pull_request, listing }: ListArgs) -> Result<Exit, CliError> {
    let awaiting_me = awaiting_me.then_some(true);
    let filter = RolloutFilter { repository, pull_request, awaiting_me, ..RolloutFilter::default() };
    let page = listing.remote.connect()?.list(&["rollouts"], &filter, listing.limit.get()).await?;
    match listing.output.format {
        Format::Markdown => output::data(&markdown::rollouts(&page.items))?,
        _ => listing.output.either(&page, &text::rollouts(&page.items))?,
    }
    Ok(hint_more(&page))
}

#[derive(Debug, clap::Args)]
pub struct CommentArgs {
    #[command(flatten)]
    choice: RolloutChoice,
    #[command(flatten)]
    forge: ForgeArgs,
    #[command(flatten)]
    remote: Remote,
}

impl CommentArgs {
    async fn open(self, comments: bool) -> Result<(Api, Reporter, Rollout), CliError> {
        let reporter = Reporter::new(self.forge, comments)?;
        let api = self.remote.connect()?;
        let rollout = self.choice.find(&api, &reporter).await?;
        Ok((api, reporter, rollout))
    }
}

pub async fn comment(args: CommentArgs) -> Result<Exit, CliError> {
    let (api, reporter, rollout) = args.open(true).await?;
    reporter.report_rollout(&api, &rollout, None).await.map(|()| Exit::SUCCESS)
}

#[derive(Debug, clap::Args)]
pub struct ShowArgs {
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    subject: CommentArgs,
}

pub async fn show(ShowArgs { output, subject }: ShowArgs) -> Result<Exit, CliError> {
    let (api, _, rollout) = subject.open(false).await?;
    print(&api, &rollout, output).await?;
    hint_next_step(&rollout);
    Ok(Exit::SUCCESS)
}

#[derive(Debug, clap::Args)]
pub struct DecideArgs {
    /// The digest of the rollout that you reviewed
    #[arg(long)]
    digest: Option<String>,
    /// Only the plans of this stage
    #[arg(long, value_name = "NAME")]
    stage: Option<String>,
    /// A remark to keep with the decision
    #[arg(short, long, visible_alias = "comment", value_name = "TEXT")]
    message: Option<String>,
    #[command(flatten)]
    show: ShowArgs,
}

pub async fn approve(DecideArgs { digest, stage, message, show }: DecideArgs) -> Result<Exit, CliError> {
    let (api, _, rollout) = show.subject.open(false).await?;
    if digest.is_none() {
        review(&api, &rollout, show.output).await?;
    }
    let decision = RolloutDecision { digest: digest.unwrap_or(rollout.digest), comment: message, stage };
    let approved = api.post(&["rollouts", &rollout.id, "approvals"], &decision).await?;
    print_state(&api, &approved, show.output).await?;
    hint_next_step(&approved);
    Ok(Exit::SUCCESS)
}

/// Shows the rollout, and asks if there is someone to ask. If it changes meanwhile, its digest no longer fits.
async fn review(api: &Api, rollout: &Rollout, output: Output) -> Result<(), CliError> {
    let text = text_of(api, rollout).await?;
    let asks = output::can_ask();
    if output.format == Format::Text && (!asks || io::stdout().is_terminal()) {
        output::print(&(text + "\n"))?;
    } else {
        output::note(&text);
    }
    if asks && !output::confirm("Approve this rollout?")? {
        let advice = format!("To reject it: kubeplan rollout reject {}", rollout.id);
        return Err(CliError::refused("the rollout is not approved", advice));
    }
    Ok(())
}

pub async fn reject(DecideArgs { digest, stage, message, show }: DecideArgs) -> Result<Exit, CliError> {
    let (api, _, rollout) = show.subject.open(false).await?;
    let decision = RolloutDecision { digest: digest.unwrap_or(rollout.digest), comment: message, stage };
    let rejected = api.post(&["rollouts", &rollout.id, "rejections"], &decision).await?;
    print_state(&api, &rejected, show.output).await.map(|()| Exit::SUCCESS)
}

#[derive(Debug, clap::Args)]
pub struct ChangeArgs {
    /// Then update the comment and the commit status
    #[arg(long)]
    comment: bool,
    #[command(flatten)]
    show: ShowArgs,
}

pub async fn cancel(ChangeArgs { comment, show }: ChangeArgs) -> Result<Exit, CliError> {
    let (api, reporter, rollout) = show.subject.open(comment).await?;
    let cancelled = api.post(&["rollouts", &rollout.id, "cancel"], &()).await?;
    print_state(&api, &cancelled, show.output).await?;
    reporter.report_rollout(&api, &cancelled, None).await.map(|()| Exit::SUCCESS)
}

#[derive(Debug, clap::Args)]
pub struct ReplanArgs {
    /// Only the plans of this stage
    #[arg(long, value_name = "NAME")]
    stage: Option<String>,
    /// Only the plans of this cluster
    #[arg(long, value_name = "NAME")]
    cluster: Option<String>,
    /// Only the plans of this app, which is their set
    #[arg(long, visible_alias = "set", value_name = "NAME")]
    app: Option<String>,
    #[command(flatten)]
    change: ChangeArgs,
}

pub async fn replan(ReplanArgs { stage, cluster, app, change }: ReplanArgs) -> Result<Exit, CliError> {
    derive("replan", change, Some(RolloutReplan { stage, cluster, set: app })).await
}

pub async fn revert(args: ChangeArgs) -> Result<Exit, CliError> {
    derive("revert", args, None).await
}

async fn derive(
    route: &str,
    ChangeArgs { comment, show }: ChangeArgs,
    part: Option<RolloutReplan>,
) -> Result<Exit, CliError> {
    let (api, reporter, earlier) = show.subject.open(comment).await?;
    let rollout: Rollout = api.post(&["rollouts", &earlier.id, route], &part).await?;
    print(&api, &rollout, show.output).await?;
    reporter.report_rollout(&api, &rollout, None).await?;
    hint_next_step(&rollout);
    Ok(Exit::success_if(rollout.state != PlanState::Invalid))
}
