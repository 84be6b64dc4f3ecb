//! The verbs that look at plans and decide on them.

use std::io::{self, IsTerminal, Write};

use reqwest::Method;

use super::{hint_next_step, next_step, plan_id};
use crate::cli::api::{Api, Remote};
use crate::cli::output::{self, Format, Output};
use crate::cli::report::{ForgeArgs, Reporter};
use crate::cli::{CliError, Exit};
use crate::plan::{Approval, PlanHeader, PlanState};
use crate::render::{markdown, printable, text, wording};
use crate::wire::{AuditEntry, AuditFilter, NewApproval, NewRejection, Page, PlanFilter};

#[derive(Debug, clap::Args)]
pub struct ListArgs {
    /// Text in the title, repository, commit, set, author or id
    search: Option<String>,
    /// Only pending plans that you can approve
    #[arg(long)]
    awaiting_me: bool,
    /// Only plans in this state, such as pending
    #[arg(long)]
    state: Option<PlanState>,
    /// Only plans for this cluster
    #[arg(long)]
    cluster: Option<String>,
    /// Only plans with this default namespace
    #[arg(short, long)]
    namespace: Option<String>,
    /// Only plans of this set
    #[arg(long)]
    set: Option<String>,
    /// Only plans with this title
    #[arg(long)]
    title: Option<String>,
    /// Only plans from this repository
    #[arg(long)]
    repository: Option<String>,
    /// Only plans for this pull request
    #[arg(long, value_name = "NUMBER")]
    pull_request: Option<String>,
    /// Only plans of this commit
    #[arg(long)]
    commit: Option<String>,
    /// Only plans by this author
    #[arg(long)]
    author: Option<String>,
    #[command(flatten)]
    listing: Listing,
}

#[derive(Debug, clap::Args)]
struct Listing {
    /// Show at most this many
    #[arg(long, default_value = "50", value_name = "COUNT")]
    limit: std::num::NonZeroUsize,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    remote: Remote,
}

pub async fn list(args: ListArgs) -> Result<Exit, CliError> {
    let ListArgs { search, state, cluster, namespace, set, title, repository, pull_request, commit, author, .. } = args;
    let awaiting_me = args.awaiting_me.then_some(true);
    let filter = PlanFilter { search, state, cluster, namespace, set, title, awaiting_me, ..PlanFilter::default() };
    let filter = PlanFilter { repository, pull_request, commit, author, ..filter };
    let Listing { limit, output, remote } = args.listing;
    let page = remote.connect()?.list(&["plans"], &filter, limit.get()).await?;
    match output.format {
        Format::Markdown => output::data(&markdown::list(&page.items))?,
        _ => output.either(&page, &text::list(&page.items))?,
    }
    Ok(hint_more(&page))
}

fn hint_more<T>(page: &Page<T>) -> Exit {
    page.next.iter().for_each(|_| output::hint("There are more: raise --limit."));
    Exit::SUCCESS
}

#[derive(Debug, clap::Args)]
pub struct AuditArgs {
    /// Only what happened to this plan. Without it you must be an admin
    #[arg(long, value_parser = plan_id)]
    plan: Option<String>,
    /// Only what this actor did
    #[arg(long)]
    actor: Option<String>,
    /// Only this action, such as plan.approved
    #[arg(long)]
    action: Option<String>,
    #[command(flatten)]
    listing: Listing,
}

pub async fn audit(AuditArgs { plan, actor, action, listing }: AuditArgs) -> Result<Exit, CliError> {
    let filter = AuditFilter { plan, actor, action, ..AuditFilter::default() };
    let page: Page<AuditEntry> = listing.remote.connect()?.list(&["audit"], &filter, listing.limit.get()).await?;
    let rows = page.items.iter().cloned();
    let rows = rows.map(|it| [it.at.to_string(), it.actor, it.action, it.plan_id.unwrap_or_default(), it.detail]);
    listing.output.either(&page, &text::table(["TIME", "ACTOR", "ACTION", "PLAN", "DETAIL"], rows))?;
    Ok(hint_more(&page))
}

#[derive(Debug, clap::Args)]
pub struct PlanIdArgs {
    /// The plan's id, or the address of its page
    #[arg(value_parser = plan_id)]
    plan: String,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    remote: Remote,
}

pub async fn show(PlanIdArgs { plan, output, remote }: PlanIdArgs) -> Result<Exit, CliError> {
    let (plan, execution) = remote.connect()?.plan_and_execution(&plan).await?;
    output.plan(&plan, execution.as_ref())?;
    hint_next_step(&plan.header);
    Ok(Exit::SUCCESS)
}

pub async fn cancel(PlanIdArgs { plan, output, remote }: PlanIdArgs) -> Result<Exit, CliError> {
    let header: PlanHeader = remote.connect()?.call(Method::POST, &["plans", &plan, "cancel"], |call| call).await?;
    let news = match header.state {
        PlanState::Executing => format!("The execution of plan {plan} stops before its next object.\n"),
        state => format!("Plan {plan} is {state}.\n"),
    };
    output.either(&header, &news).map(|()| Exit::SUCCESS)
}

#[derive(Debug, clap::Args)]
pub struct DecideArgs {
    /// The digest of the plan that you reviewed
    #[arg(long)]
    digest: Option<String>,
    /// A remark to keep with the decision
    #[arg(short, long, visible_alias = "comment", value_name = "TEXT")]
    message: Option<String>,
    #[command(flatten)]
    subject: PlanIdArgs,
}

pub async fn approve(DecideArgs { digest, message, subject }: DecideArgs) -> Result<Exit, CliError> {
    let PlanIdArgs { plan: id, output, remote } = subject;
    let api = remote.connect()?;
    let digest = match digest {
        Some(digest) => digest,
        None => review(&api, &id, output).await?,
    };
    let approval = api.post(&["plans", &id, "approvals"], &NewApproval { digest, comment: message }).await?;
    announce(&api, &id, &approval, output).await
}

/// Shows the plan, asks if there is someone to ask, and gives the digest of what was shown.
async fn review(api: &Api, id: &str, output: Output) -> Result<String, CliError> {
    let plan = api.plan(id).await?;
    let header = &plan.header;
    if !matches!(header.state, PlanState::Pending | PlanState::Approved) {
        let cause = format!("plan {id} is {}, so it cannot be approved", header.state);
        return Err(CliError::refused(cause, next_step(header).unwrap_or_default()));
    }
    let asks = io::stdin().is_terminal() && io::stderr().is_terminal();
    if output.format == Format::Text && (!asks || io::stdout().is_terminal()) {
        output::print(&(text::plan(&plan, None, output::style()) + "\n"))?;
    } else {
        output::note(&text::plan(&plan, None, text::Style::default()));
    }
    if asks {
        let mut answer = String::new();
        let asked = write!(io::stderr(), "Approve this plan? [y/N] ").and_then(|()| io::stdin().read_line(&mut answer));
        asked.map_err(CliError::io("ask for confirmation"))?;
        if !matches!(answer.trim().to_lowercase().as_str(), "y" | "yes") {
            return Err(CliError::refused("the plan is not approved", format!("To reject it: kubeplan reject {id}")));
        }
    }
    Ok(plan.header.digest)
}

pub async fn reject(DecideArgs { digest, message, subject }: DecideArgs) -> Result<Exit, CliError> {
    let (api, id) = (subject.remote.connect()?, subject.plan);
    let rejection = api.post(&["plans", &id, "rejections"], &NewRejection { digest, comment: message }).await?;
    announce(&api, &id, &rejection, subject.output).await
}

/// Says exactly what was decided on, and where the plan stands.
async fn announce(api: &Api, id: &str, approval: &Approval, output: Output) -> Result<Exit, CliError> {
    let header = api.header(id).await?;
    let (verb, counts) = (wording::decision(approval.decision), wording::counts(&header.summary));
    let mut lines = vec![
        format!("{verb} plan {id} for {}: {counts}.", wording::target(&header)),
        format!("Its digest is {}, and its state is {}.", approval.digest, header.state),
    ];
    lines.extend(header.needs.iter().map(|need| format!("It still needs: {}", need.message)));
    output.either(approval, &lines.iter().map(|line| printable(line) + "\n").collect::<String>())?;
    if header.state != PlanState::Pending {
        hint_next_step(&header);
    }
    Ok(Exit::SUCCESS)
}

#[derive(Debug, clap::Args)]
pub struct CommentArgs {
    #[command(flatten)]
    subject: super::pull_request::Subject,
    #[command(flatten)]
    forge: ForgeArgs,
    #[command(flatten)]
    remote: Remote,
}

pub async fn comment(CommentArgs { subject, forge, remote }: CommentArgs) -> Result<Exit, CliError> {
    let (reporter, api) = (Reporter::new(forge, true)?, remote.connect()?);
    let (plan, execution) = api.plan_and_execution(&subject.find(&api, &reporter).await?.id).await?;
    reporter.report(&plan, execution.as_ref(), None).await.map(|()| Exit::SUCCESS)
}
