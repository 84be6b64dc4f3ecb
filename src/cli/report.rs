//! Shows a plan or a rollout where its pull request is: the comment, the commit status, and GitHub's job summary.

use super::api::{Api, web_address};
use super::{CliError, output};
use crate::forge::actions::{self, Outputs};
use crate::forge::{self, Forge, ForgeKind, Job, Phase, Posted};
use crate::plan::rollout::Rollout;
use crate::plan::{Execution, Plan, PlanHeader};
use crate::wire::PlanFilter;

/// Which forge to write to, where no CI job says so.
#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Forge (found from the environment on GitHub, GitLab, Gitea and Forgejo)")]
pub struct ForgeArgs {
    /// The kind of forge. Its token is in GITHUB_TOKEN, GITLAB_TOKEN or GITEA_TOKEN
    #[arg(long, env = "KUBEPLAN_FORGE", hide_env_values = true, value_name = "KIND", requires = "forge_url")]
    forge: Option<ForgeKind>,
    /// Its API, such as https://api.github.com, https://gitlab.com/api/v4 or https://codeberg.org/api/v1
    #[arg(long, env = "KUBEPLAN_FORGE_URL", hide_env_values = true, value_name = "URL")]
    forge_url: Option<String>,
}

pub struct Reporter {
    pub job: Option<Job>,
    /// The forge's kind and API, if known.
    forge: Option<(ForgeKind, String)>,
    pub comments: bool,
}

impl Reporter {
    /// Fails early if comments are asked for and there is nowhere to write them.
    pub fn new(args: ForgeArgs, comments: bool) -> Result<Self, CliError> {
        let job = Job::detect();
        let kind = args.forge.or(job.as_ref().map(|job| job.kind));
        let forge = kind.zip(args.forge_url.or_else(|| job.as_ref()?.api.clone()));
        let reporter = Self { job, forge, comments };
        if comments {
            reporter.known_forge()?;
        }
        Ok(reporter)
    }

    /// For a job that runs after a merge: it comments wherever it knows how to.
    pub fn after_merge(mut self) -> Self {
        self.comments |= self.forge.is_some();
        if let Some(job) = &mut self.job {
            job.phase = Phase::Merged;
        }
        self
    }

    /// Whether a report would go anywhere. It takes the whole plan, which is not worth fetching otherwise.
    pub fn is_wanted(&self) -> bool {
        self.comments || actions::is_running()
    }

    fn known_forge(&self) -> Result<&(ForgeKind, String), CliError> {
        self.forge.as_ref().ok_or_else(|| {
            CliError::refused(
                "this is no CI job of GitHub, GitLab, Gitea or Forgejo",
                "Name the forge with --forge and --forge-url.",
            )
        })
    }

    pub fn forge(&self, repository: &str) -> Result<Forge, CliError> {
        let (kind, api) = self.known_forge()?;
        let api = web_address(api)?;
        let client = forge::client_for(&api);
        Ok(Forge::new(*kind, api, repository, kind.token_from_environment()?, client, output::warn)?)
    }

    /// The last word on a plan in this job. A `refusal` is a sentence of our own on why the plan was not executed.
    pub async fn report(
        &self,
        api: &Api,
        plan: &Plan,
        execution: Option<&Execution>,
        refusal: Option<&str>,
    ) -> Result<(), CliError> {
        if actions::is_running() {
            output::workflow_commands(&actions::annotations(&plan.objects));
            actions::record(plan, execution).map_err(CliError::io("write the job's summary and outputs"))?;
        }
        self.comment(api, plan, execution, refusal).await
    }

    /// Updates the comment and the status, if they are asked for.
    pub async fn comment(
        &self,
        api: &Api,
        plan: &Plan,
        execution: Option<&Execution>,
        refusal: Option<&str>,
    ) -> Result<(), CliError> {
        if let Some(rollout) = plan.header.rollout.as_ref().filter(|_| self.comments) {
            return self.comment_on_rollout(api, &api.rollout(&rollout.id).await?, None).await;
        }
        self.if_due(plan.header.reported_by_service, refusal, self.write(api, plan, execution, refusal)).await
    }

    /// The last word on a rollout in this job.
    pub async fn report_rollout(&self, api: &Api, rollout: &Rollout, refusal: Option<&str>) -> Result<(), CliError> {
        if actions::is_running() {
            let Rollout { id, state, digest, url, .. } = rollout;
            let summary = rollout.summary();
            let errors = summary.error + rollout.unplanned().count();
            let outputs = Outputs { id, state: *state, digest, url, changes: summary.writes(), errors };
            let markdown = api.rollout_as(id, "markdown").await?;
            let if_it_fits = |room| Some(markdown).filter(|markdown| markdown.len() <= room).unwrap_or_default();
            actions::record_step(&outputs, if_it_fits).map_err(CliError::io("write the job's summary and outputs"))?;
        }
        self.comment_on_rollout(api, rollout, refusal).await
    }

    pub async fn comment_on_rollout(
        &self,
        api: &Api,
        rollout: &Rollout,
        refusal: Option<&str>,
    ) -> Result<(), CliError> {
        self.if_due(rollout.reported_by_service, refusal, self.write_rollout(api, rollout, refusal)).await
    }

    pub fn is_in_merge_queue(&self) -> bool {
        self.job.as_ref().is_some_and(|job| job.phase == Phase::Queued)
    }

    /// Writes to the forge, if that is asked for and is not the service's job.
    async fn if_due(
        &self,
        by_service: bool,
        refusal: Option<&str>,
        write: impl Future<Output = Result<(), CliError>>,
    ) -> Result<(), CliError> {
        if !self.comments {
            return Ok(());
        }
        // A refusal and a merge queue's commit are known only here.
        if by_service && refusal.is_none() && !self.is_in_merge_queue() {
            output::note("The service keeps the comment and the commit status up to date.");
            return Ok(());
        }
        match write.await {
            Err(CliError::Forge(error)) if error.is_denial() && self.job.as_ref().is_some_and(|job| job.untrusted) => {
                let instead = if actions::is_running() { "job summary" } else { "job's log" };
                output::warn(&format!("a job for a fork may not comment, so the plan is only in the {instead}"));
                Ok(())
            }
            written => written,
        }
    }

    async fn write(
        &self,
        api: &Api,
        plan: &Plan,
        execution: Option<&Execution>,
        refusal: Option<&str>,
    ) -> Result<(), CliError> {
        let header = &plan.header;
        let job = self.job.as_ref();
        let forge = self.forge_of("plan", header.repository.as_ref())?;
        match header.pull_request.as_ref().or_else(|| job?.pull_request.as_ref()) {
            Some(_) if header.reported_by_service && refusal.is_none() => {}
            Some(number) => tell(forge.comment(number, plan, execution, refusal).await?, "plan", number),
            None => output::warn("there is no comment, because the plan names no pull request"),
        }
        if !forge.keep_statuses(header, job, refusal, || plans_beside(api, header)).await? {
            output::warn("there is no commit status, because the plan names no commit");
        }
        Ok(())
    }

    async fn write_rollout(&self, api: &Api, rollout: &Rollout, refusal: Option<&str>) -> Result<(), CliError> {
        let job = self.job.as_ref();
        let forge = self.forge_of("rollout", rollout.repository.as_ref())?;
        match rollout.pull_request.as_ref().or_else(|| job?.pull_request.as_ref()) {
            Some(_) if rollout.reported_by_service && refusal.is_none() => {}
            Some(number) => {
                let markdown = api.rollout_as(&rollout.id, "markdown").await?;
                tell(forge.comment_on_rollout(number, rollout, &markdown, refusal).await?, "rollout", number);
            }
            None => output::warn("there is no comment, because the rollout names no pull request"),
        }
        if !forge.set_rollout_status(rollout, job, refusal).await? {
            output::warn("there is no commit status, because the rollout names no commit");
        }
        Ok(())
    }

    /// For the repository that a plan or a rollout names, or else the job's.
    fn forge_of(&self, noun: &str, repository: Option<&String>) -> Result<Forge, CliError> {
        let advice = "Plan with --repository, --pull-request and --commit.";
        let repository = repository.or_else(|| self.job.as_ref()?.repository.as_ref());
        self.forge(repository.ok_or_else(|| CliError::refused(format!("the {noun} names no repository"), advice))?)
    }
}

fn tell(posted: Posted, noun: &str, number: &str) {
    output::note(&match posted {
        Posted::Created => format!("Commented on pull request {number}."),
        Posted::Updated => format!("Updated the comment on pull request {number}."),
        Posted::Unchanged => format!("The comment on pull request {number} is up to date."),
        Posted::Outdated => format!("The comment on pull request {number} shows a later {noun}, and stays."),
    });
}

/// All plans of this one's pull request, if it has one.
async fn plans_beside(api: &Api, plan: &PlanHeader) -> Result<Vec<PlanHeader>, CliError> {
    if plan.pull_request.is_none() {
        return Ok(Vec::new());
    }
    let filter = PlanFilter {
        repository: plan.repository.clone(),
        pull_request: plan.pull_request.clone(),
        ..PlanFilter::default()
    };
    api.plans_of_pull_request(&filter).await
}
