//! The verbs that look at one plan and decide on it.

use std::io::{self, IsTerminal};

use reqwest::Method;

use super::pull_request::target;
use super::{hint_next_step, next_step, plan_id};
use crate::cli::api::{Api, Remote};
use crate::cli::output::{self, Format, Output};
use crate::cli::view::View;
use crate::cli::{CliError, Exit};
use crate::plan::{Approval, PlanHeader, PlanState};
use crate::render::{printable, text, wording};
use crate::wire::{NewApproval, NewRejection};

#[derive(Debug, clap::Args)]
pub struct PlanIdArgs {
    /// The plan's id, its last 8 characters, or the address of its page
    #[arg(value_parser = plan_id)]
    plan: String,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    remote: Remote,
}

#[derive(Debug, clap::Args)]
pub struct ShowArgs {
    #[command(flatten)]
    subject: PlanIdArgs,
    #[command(flatten)]
    view: View,
}

pub async fn show(ShowArgs { subject, view }: ShowArgs) -> Result<Exit, CliError> {
    let PlanIdArgs { plan, output, remote } = subject;
    let api = remote.connect()?;
    let (plan, execution) = api.plan_and_execution(&plan).await?;
    view.print(output, &plan, execution.as_ref())?;
    hint_next_step(&plan.header);
    Ok(Exit::SUCCESS)
}

pub async fn cancel(PlanIdArgs { plan, output, remote }: PlanIdArgs) -> Result<Exit, CliError> {
    let api = remote.connect()?;
    let header: PlanHeader = api.call(Method::POST, &["plans", &plan, "cancel"], |call| call).await?;
    let news = match header.state {
        PlanState::Executing => format!("The execution of plan {plan} stops before its next write.\n"),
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
    let asks = output::can_ask();
    if output.format == Format::Text && (!asks || io::stdout().is_terminal()) {
        output::print(&(text::plan(&plan, None, output::style()) + "\n"))?;
    } else {
        output::note(&text::plan(&plan, None, text::Style::default()));
    }
    if asks && !output::confirm("Approve this plan?")? {
        return Err(CliError::refused("the plan is not approved", format!("To reject it: kubeplan reject {id}")));
    }
    Ok(plan.header.digest)
}

pub async fn reject(DecideArgs { digest, message, subject }: DecideArgs) -> Result<Exit, CliError> {
    let api = subject.remote.connect()?;
    let id = subject.plan;
    let rejection = api.post(&["plans", &id, "rejections"], &NewRejection { digest, comment: message }).await?;
    announce(&api, &id, &rejection, subject.output).await
}

/// Says exactly what was decided on, and where the plan stands.
async fn announce(api: &Api, id: &str, approval: &Approval, output: Output) -> Result<Exit, CliError> {
    let header = api.header(id).await?;
    let verb = wording::decision(approval.decision);
    let counts = wording::counts(&header.summary);
    let mut lines = vec![
        format!("{verb} plan {id} for {}: {counts}.", target(&header)),
        format!("Its digest is {}, and its state is {}.", approval.digest, header.state),
    ];
    lines.extend(header.needs.iter().map(|need| format!("It still needs: {}", need.message)));
    output.either(approval, &lines.iter().map(|line| printable(line) + "\n").collect::<String>())?;
    if header.state != PlanState::Pending {
        hint_next_step(&header);
    }
    Ok(Exit::SUCCESS)
}
