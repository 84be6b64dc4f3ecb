//! Finds the rollout that a command is about, and the apps.

use std::collections::BTreeSet;
use std::path::PathBuf;

use crate::auth::Whoami;
use crate::cli::CliError;
use crate::cli::api::Api;
use crate::cli::commands::{plan_id, pull_request};
use crate::cli::project::{Instance, Project};
use crate::cli::report::Reporter;
use crate::plan::CiOrigin;
use crate::plan::rollout::Rollout;
use crate::wire::RolloutFilter;

pub const USUAL_FILE: &str = "kubeplan.yaml";
const WHOLE: &str = "A rollout is executed as a whole. For fewer apps, plan another with --app.";

#[derive(Debug, clap::Args)]
pub struct RolloutChoice {
    /// The rollout's id, its last 8 characters, or the address of its page
    #[arg(value_parser = plan_id, required_unless_present = "pull_request")]
    #[arg(conflicts_with_all = ["pull_request", "repository"])]
    pub rollout: Option<String>,
    /// Take this pull request's latest rollout. "auto" is the CI job's pull request, or the one that merged its commit
    #[arg(long, value_name = "NUMBER")]
    pub pull_request: Option<String>,
    /// The pull request's repository [default: the CI job's]
    #[arg(long)]
    pub repository: Option<String>,
    /// The file that the rollout was planned from [default: kubeplan.yaml]
    #[arg(short, long, value_name = "FILE")]
    pub file: Option<PathBuf>,
}

impl RolloutChoice {
    pub fn project(&self) -> Result<Project, CliError> {
        Project::load(self.file.as_deref().unwrap_or(USUAL_FILE.as_ref()))
    }

    pub async fn find(&self, api: &Api, reporter: &Reporter) -> Result<Rollout, CliError> {
        if let Some(id) = &self.rollout {
            return api.rollout(id).await;
        }
        let number = pull_request::number(self.pull_request.as_deref(), reporter).await?;
        let repository = self.repository.clone().or_else(|| reporter.job.as_ref()?.repository.clone());
        let filter = RolloutFilter { repository, pull_request: Some(number.clone()), ..RolloutFilter::default() };
        let caller: Whoami = api.get(&["whoami"]).await?;
        let mut rollouts: Vec<Rollout> = api.list(&["rollouts"], &filter, usize::MAX).await?.items;
        if self.file.is_some() || PathBuf::from(USUAL_FILE).exists() {
            let project = self.project()?;
            rollouts.retain(|rollout| rollout.name.as_deref() == project.name());
        }
        keep_trusted(&mut rollouts, caller.verified.as_ref());

        let kinds: BTreeSet<_> = rollouts.iter().map(|it| (&it.repository, &it.name, source(it))).collect();
        if kinds.len() > 1 {
            let cause = format!("pull request {number} has rollouts from several repositories or files");
            return Err(CliError::refused(cause, "Choose one with --repository or -f, or by its id."));
        }
        let latest = rollouts.into_iter().max_by_key(|rollout| (rollout.superseded_by.is_none(), rollout.id.clone()));
        latest.ok_or_else(|| {
            let advice = match caller.verified {
                Some(_) => "A CI job sees only rollouts that a job of its repository made. Run the job that plans.",
                None => "Make one with `kubeplan rollout plan`.",
            };
            CliError::refused(format!("there is no rollout for pull request {number}"), advice)
        })
    }
}

fn source(rollout: &Rollout) -> Option<(&str, &str)> {
    rollout.verified.as_ref().map(|origin| (origin.issuer.as_str(), origin.repository.as_str()))
}

/// Anyone can claim a pull request, so what its CI system signed comes first. `own` is the caller's, if it is a job.
fn keep_trusted(rollouts: &mut Vec<Rollout>, own: Option<&CiOrigin>) {
    if let Some(own) = own {
        rollouts.retain(|rollout| source(rollout) == Some((&own.issuer, &own.repository)));
    }
    let signed = rollouts.iter().filter(|rollout| rollout.verified.is_some());
    let signed: BTreeSet<_> = signed.map(|rollout| (rollout.repository.clone(), rollout.name.clone())).collect();
    rollouts.retain(|it| it.verified.is_some() || !signed.contains(&(it.repository.clone(), it.name.clone())));
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Apps to plan, or that were planned (by default, all)")]
pub struct AppChoice {
    /// Only the apps whose files have changed since this commit. "auto" is where the CI job's pull request or push starts
    #[arg(long, value_name = "COMMIT")]
    since: Option<String>,
    /// Only these apps. With --since, these too
    #[arg(long = "app", value_name = "NAME", value_delimiter = ',')]
    apps: Vec<String>,
}

impl AppChoice {
    /// Without a file to compare with, the flags would be passed over.
    pub fn check_unused(&self) -> Result<(), CliError> {
        if self.since.is_none() && self.apps.is_empty() {
            return Ok(());
        }
        Err(CliError::refused("--app and --since say what the rollout was planned with, and need -f", WHOLE))
    }

    /// The chosen apps on their targets, and also those of an earlier rollout.
    pub async fn instances(
        &self,
        project: &Project,
        api: &Api,
        reporter: &Reporter,
        earlier: Option<&Rollout>,
    ) -> Result<Vec<Instance>, CliError> {
        let mut instances = project.instances(&api.clusters().await?)?;
        let known = project.apps();
        if let Some(name) = self.apps.iter().find(|name| !known.contains(*name)) {
            let advice = format!("The apps are {}.", Vec::from_iter(known).join(", "));
            return Err(CliError::refused(format!("there is no app {name:?}"), advice));
        }
        let mut chosen = match &self.since {
            Some(since) => project.apps_touched(&instances, since, reporter.job.as_ref())?,
            None if self.apps.is_empty() => known,
            None => BTreeSet::new(),
        };
        chosen.extend(self.apps.iter().cloned());
        for app in earlier.iter().flat_map(|rollout| rollout.targets()).filter_map(|target| target.set) {
            if self.since.is_none() && !self.apps.is_empty() && !chosen.contains(&app) {
                return Err(CliError::refused(format!("the rollout also has the app {app}"), WHOLE));
            }
            chosen.insert(app);
        }
        instances.retain(|instance| instance.target.set.as_ref().is_some_and(|app| chosen.contains(app)));
        Ok(instances)
    }
}
