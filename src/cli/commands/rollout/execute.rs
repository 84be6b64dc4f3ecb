//! The verb that executes a rollout.

use super::choice::{AppChoice, RolloutChoice};
use super::watch::{is_held, print_state, watch};
use super::{compare, hint_next_step, is_outdated, lacks_plans, next_step, plan};
use crate::cli::api::{Api, Remote};
use crate::cli::commands::execute::{DIFFERS, FROZEN};
use crate::cli::commands::timing::Timing;
use crate::cli::output::{self, Output};
use crate::cli::project::{Instance, Project};
use crate::cli::report::{ForgeArgs, Reporter};
use crate::cli::{CliError, Exit};
use crate::plan::PlanState;
use crate::plan::rollout::Rollout;
use crate::wire::{NewExecution, NewRollout, RolloutReplan};

const UNAPPROVED: &str = "Not executed: the pull request was merged without an approved rollout.";
const REPLACED: &str = "Not executed: the earlier rollout no longer held, so this one takes its place.";

#[derive(Debug, clap::Args)]
pub struct ExecuteArgs {
    #[command(flatten)]
    choice: RolloutChoice,
    /// Follow the execution to its end, as is the default
    #[arg(long, overrides_with = "no_wait")]
    wait: bool,
    /// Return once the execution has started
    #[arg(long)]
    no_wait: bool,
    /// If the files differ from the rollout's, or a plan is stale or expired, plan again for approval
    #[arg(long)]
    replan: bool,
    /// Keep the comment and the commit status up to date. In CI, --pull-request implies it
    #[arg(long)]
    comment: bool,
    #[command(flatten)]
    timing: Timing,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    apps: AppChoice,
    #[command(flatten)]
    forge: ForgeArgs,
    #[command(flatten)]
    remote: Remote,
}

struct Run {
    api: Api,
    reporter: Reporter,
    output: Output,
    asked: NewExecution,
    no_wait: bool,
    after_merge: bool,
    replan: bool,
}

pub async fn execute(args: ExecuteArgs) -> Result<Exit, CliError> {
    let ExecuteArgs { choice, output, replan, .. } = args;
    let after_merge = choice.pull_request.is_some();
    let project = (after_merge || choice.file.is_some()).then(|| choice.project()).transpose()?;
    let reporter = Reporter::new(args.forge, args.comment)?;
    let reporter = if after_merge { reporter.after_merge() } else { reporter };
    let api = args.remote.connect()?;
    let rollout = choice.find(&api, &reporter).await?;
    let asked = args.timing.request();
    let no_wait = args.no_wait || asked.not_before.is_some();
    let run = Run { api, reporter, output, asked, no_wait, after_merge, replan };

    if let Some(project) = project {
        let instances = args.apps.instances(&project, &run.api, &run.reporter, Some(&rollout)).await?;
        if let Some(cause) = compare::differences(&run.api, &project, &instances, &rollout).await? {
            return run.refuse_other_files(rollout, &project, &instances, cause).await;
        } else if replan && lacks_plans(&rollout) {
            let cause = format!("rollout {} has targets without a plan", rollout.id);
            return run.refuse_other_files(rollout, &project, &instances, cause).await;
        }
    } else {
        args.apps.check_unused()?;
    }
    run.start(rollout).await
}

impl Run {
    async fn start(&self, rollout: Rollout) -> Result<Exit, CliError> {
        let is_emergency = self.asked.emergency.is_some();
        let started = match rollout.state {
            _ if self.replan && is_outdated(&rollout) => return self.plan_rest_again(&rollout).await,
            // A job that runs again finds the work under way or done.
            state @ (PlanState::Executing | PlanState::Succeeded) if state.has_ended() || !is_emergency => {
                output::note(&format!("There is nothing to start: rollout {} is {state}.", rollout.id));
                rollout
            }
            _ => self.request(&rollout).await?,
        };
        if !self.no_wait {
            return self.follow(started).await;
        }
        print_state(&self.api, &started, self.output).await?;
        self.report(&started, None).await;
        Ok(Exit::SUCCESS)
    }

    async fn request(&self, rollout: &Rollout) -> Result<Rollout, CliError> {
        let error = match self.api.post(&["rollouts", &rollout.id, "executions"], &self.asked).await {
            Ok(started) => return Ok(started),
            Err(error) => error,
        };
        let refusal = match (error.reason(), rollout.state) {
            (Some("Frozen"), _) => Some(FROZEN),
            (_, PlanState::Pending | PlanState::Rejected | PlanState::Invalid) => Some(UNAPPROVED),
            _ => None,
        };
        self.report(rollout, refusal.filter(|_| self.after_merge)).await;
        Err(match next_step(rollout).filter(|_| error.reason() == Some("WrongState")) {
            Some(step) => CliError::refused(error.to_string(), step),
            None => error,
        })
    }

    async fn follow(&self, started: Rollout) -> Result<Exit, CliError> {
        let id = started.id.clone();
        output::hint(&format!("Ctrl-C only stops watching. To stop the execution: kubeplan rollout cancel {id}"));
        let rests = |it: &Rollout| is_held(it) || it.execution.as_ref().is_none_or(|run| run.state.has_ended());
        let rollout = watch(&self.api, &self.reporter, started, self.output, rests).await?;
        print_state(&self.api, &rollout, self.output).await?;
        if self.replan && is_outdated(&rollout) {
            return self.plan_rest_again(&rollout).await;
        }
        self.report(&rollout, None).await;
        if is_held(&rollout) {
            output::note(&format!("Rollout {id} waits, and goes on by itself."));
            return Ok(Exit::UNFINISHED);
        }
        hint_next_step(&rollout);
        Ok(Exit::success_if(matches!(rollout.state, PlanState::Succeeded | PlanState::Empty)))
    }

    /// The files are the same, and the clusters have moved.
    async fn plan_rest_again(&self, rollout: &Rollout) -> Result<Exit, CliError> {
        let fresh: Rollout = self.api.post(&["rollouts", &rollout.id, "replan"], &RolloutReplan::default()).await?;
        self.report(&fresh, None).await;
        let cause = format!("a plan of rollout {} is stale, or has expired", rollout.id);
        Err(CliError::refused(cause, format!("What is left is planned again: {}\n{}", fresh.url, go_on(&fresh))))
    }

    /// Ends in an error, unless a fresh rollout has nothing to write.
    async fn refuse_other_files(
        &self,
        rollout: Rollout,
        project: &Project,
        instances: &[Instance],
        cause: String,
    ) -> Result<Exit, CliError> {
        let is_open = !matches!(rollout.state, PlanState::Executing | PlanState::Succeeded | PlanState::Rejected);
        if !is_open || !self.replan {
            self.report(&rollout, (self.after_merge && is_open).then_some(DIFFERS)).await;
            let advice = match is_open {
                true => {
                    "Nothing was started. Plan these files, or pass --replan, and have that rollout approved.".into()
                }
                false => format!("It is {}. For these files, plan another rollout.", rollout.state),
            };
            return Err(CliError::refused(cause, advice));
        }
        let Rollout { title, repository, pull_request, .. } = rollout;
        let commit = self.reporter.job.as_ref().and_then(|job| job.head.clone());
        let about = NewRollout { title, repository, pull_request, commit, ..NewRollout::default() };
        let fresh = plan::create(&self.api, project, instances, about).await.inspect_err(|_| output::error(&cause))?;
        if fresh.state == PlanState::Empty {
            output::note(&format!("Rollout {} has no changes, and takes the place of {}.", fresh.id, rollout.id));
            return self.start(fresh).await;
        }
        self.report(&fresh, Some(REPLACED).filter(|_| !fresh.reported_by_service)).await;
        let Rollout { id, state, url, .. } = &fresh;
        Err(CliError::refused(cause, format!("Rollout {id} ({state}) takes its place: {url}\n{}", go_on(&fresh))))
    }

    /// The exit code tells what happened to the clusters, so trouble with the forge is only a warning.
    async fn report(&self, rollout: &Rollout, refusal: Option<&str>) {
        if let Err(error) = self.reporter.report_rollout(&self.api, rollout, refusal).await {
            output::warn(&format!("the pull request is not updated: {error}"));
        }
    }
}

fn go_on(fresh: &Rollout) -> &'static str {
    match fresh.state {
        PlanState::Invalid => "It has errors.",
        _ if fresh.has_pending_plans() => "Once it is approved, execute again.",
        _ => "It needs no further approval: execute again.",
    }
}
