//! The verb that brings a pull request up to date with its plan.

use super::pull_request::Subject;
use crate::cli::api::Remote;
use crate::cli::report::{ForgeArgs, Reporter};
use crate::cli::{CliError, Exit};

#[derive(Debug, clap::Args)]
pub struct CommentArgs {
    #[command(flatten)]
    subject: Subject,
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
