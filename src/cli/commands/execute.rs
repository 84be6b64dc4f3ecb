//! The verb that executes a plan.

use reqwest::Method;

use super::pull_request::Subject;
use super::wait::{Until, watch};
use super::{hint_next_step, next_step};
use crate::cli::api::{Api, Remote};
use crate::cli::files::Files;
use crate::cli::output::{self, Format, Output};
use crate::cli::report::{ForgeArgs, Reporter};
use crate::cli::{CliError, Exit};
use crate::manifest::Input;
use crate::plan::{Execution, PlanHeader, PlanOptions, PlanState};
use crate::render::{printable, text, wording};
use crate::wire::Comparison;

const DIFFERS: &str = "Not executed: the merged manifests differ from the planned ones.";
const UNAPPROVED: &str = "Not executed: the pull request was merged without an approved plan.";
/// How many of the objects that differ are named.
const NAMED: usize = 20;

#[derive(Debug, clap::Args)]
pub struct ExecuteArgs {
    #[command(flatten)]
    subject: Subject,
    #[command(flatten)]
    files: Files,
    /// Follow the execution to its end, as is the default
    #[arg(long, overrides_with = "no_wait")]
    wait: bool,
    /// Return once the execution is queued
    #[arg(long)]
    no_wait: bool,
    /// If the manifests differ from the plan's, or the plan is stale or expired, plan them again for approval
    #[arg(long)]
    replan: bool,
    /// Keep the comment and the commit status up to date. In CI, --pull-request implies it
    #[arg(long)]
    comment: bool,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    forge: ForgeArgs,
    #[command(flatten)]
    remote: Remote,
}

pub async fn execute(args: ExecuteArgs) -> Result<Exit, CliError> {
    let after_merge = args.subject.pull_request.is_some();
    let inputs = match (args.files.are_given(), after_merge || args.replan) {
        (true, _) => Some(args.files.read(true)?),
        (false, false) => None,
        (false, true) => {
            let cause = "--pull-request and --replan need the manifests, to check that they are the planned ones";
            return Err(CliError::refused(cause, "Pass the same -f or -k as to `kubeplan plan`."));
        }
    };
    let reporter = Reporter::new(args.forge, args.comment)?;
    let reporter = if after_merge { reporter.after_merge() } else { reporter };
    let api = args.remote.connect()?;
    let header = args.subject.find(&api, &reporter).await?;
    let run = Run { api, reporter, output: args.output, replan: inputs.clone().filter(|_| args.replan) };
    if let Some(inputs) = &inputs {
        let comparison = run.api.compare(&header.id, inputs).await?;
        if !comparison.same {
            let cause = format!("the manifests differ from those of plan {}:{}", header.id, differences(&comparison));
            let advice = "Nothing was written. Plan these manifests, or pass --replan, and have that plan approved.";
            let is_settled = matches!(header.state, PlanState::Executing | PlanState::Succeeded | PlanState::Rejected);
            let alert = (after_merge && !is_settled).then_some(DIFFERS);
            return run.refuse(&header, cause, advice.into(), alert, !is_settled).await;
        }
    }
    match header.state {
        PlanState::Approved | PlanState::Failed => {
            let path = ["plans", &header.id, "executions"];
            let execution: Execution = run.api.call(Method::POST, &path, |request| request).await?;
            if args.no_wait {
                let news = format!("The execution of plan {} is {}.\n", header.id, execution.state);
                run.output.either(&execution, &news)?;
                run.report(&header.id, None).await;
                return Ok(Exit::SUCCESS);
            }
            run.follow(&header.id).await
        }
        // A job that runs again, or a policy that executes on approval, finds the work under way or done.
        PlanState::Executing | PlanState::Succeeded | PlanState::Empty => {
            let is = wording::state(header.state).to_lowercase();
            output::note(&format!("There is nothing to start for plan {}: {is}.", header.id));
            if args.no_wait { Ok(Exit::SUCCESS) } else { run.follow(&header.id).await }
        }
        state => {
            let cause = format!("plan {} is {state}, and only an approved plan can be executed", header.id);
            let is_outdated = matches!(state, PlanState::Stale | PlanState::Expired);
            let alert = (after_merge && !is_outdated).then_some(UNAPPROVED);
            run.refuse(&header, cause, next_step(&header).unwrap_or_default(), alert, is_outdated).await
        }
    }
}

fn differences(comparison: &Comparison) -> String {
    let kinds = [("added", &comparison.added), ("removed", &comparison.removed), ("changed", &comparison.changed)];
    let all = kinds.into_iter().flat_map(|(how, objects)| objects.iter().map(move |object| (how, object)));
    let named = all.clone().take(NAMED).map(|(how, object)| format!("\n  {how} {}", printable(&object.to_string())));
    let rest = all.count().checked_sub(NAMED + 1).map(|rest| format!("\n  and {} more", rest + 1));
    named.chain(rest).collect()
}

struct Run {
    api: Api,
    reporter: Reporter,
    output: Output,
    /// The manifests to plan again, if the plan turns out not to fit them or the cluster.
    replan: Option<Vec<Input>>,
}

impl Run {
    async fn follow(&self, id: &str) -> Result<Exit, CliError> {
        output::hint(&format!("Ctrl-C only stops watching. To stop the execution: kubeplan cancel {id}"));
        let announce = async {
            if self.reporter.comments
                && let Ok((plan, execution)) = self.api.plan_and_execution(id).await
                && plan.header.state == PlanState::Executing
            {
                // The final report says so if the forge cannot be written to.
                let _ = self.reporter.comment(&plan, execution.as_ref(), None).await;
            }
        };
        let (watched, ()) = tokio::join!(watch(&self.api, id, Until::Ended, self.output), announce);
        watched?;
        let (header, execution) = (self.api.header(id).await?, self.api.latest_execution(id).await?);
        match (self.output.format, &execution) {
            (Format::Text, Some(execution)) => output::print(&text::verdict(execution, output::style()))?,
            (Format::Text, None) => {}
            (Format::Json, _) => output::json(&execution)?,
            (Format::Markdown, _) => self.output.plan(&self.api.plan(id).await?, execution.as_ref())?,
        }
        if header.state == PlanState::Stale && self.replan.is_some() {
            return self.refuse(&header, format!("plan {id} is stale"), String::new(), None, true).await;
        }
        self.report(id, None).await;
        hint_next_step(&header);
        Ok(Exit::success_if(matches!(header.state, PlanState::Succeeded | PlanState::Empty)))
    }

    /// Ends with an error, after saying so on the pull request or putting a fresh plan there.
    async fn refuse(
        &self,
        header: &PlanHeader,
        cause: String,
        advice: String,
        alert: Option<&str>,
        may_replan: bool,
    ) -> Result<Exit, CliError> {
        let Some(inputs) = self.replan.as_ref().filter(|_| may_replan) else {
            self.report(&header.id, alert).await;
            return Err(CliError::refused(cause, advice));
        };
        let options = PlanOptions {
            cluster: Some(header.cluster.clone()),
            commit: self.reporter.job.as_ref().and_then(|job| job.head.clone()),
            ..header.options.clone()
        };
        let fresh = self.api.create_plan(inputs, &options).await.inspect_err(|_| output::error(&cause))?.header;
        self.report(&fresh.id, Some("Not executed: the earlier plan no longer held, so this one takes its place."))
            .await;
        let (id, state, url) = (fresh.id, fresh.state, fresh.url);
        let advice = format!("Plan {id} ({state}) takes its place: {url}\nOnce it is approved, execute again.");
        Err(CliError::refused(cause, advice))
    }

    /// The exit code tells what happened to the cluster, so trouble with the forge is only a warning.
    async fn report(&self, id: &str, refusal: Option<&str>) {
        let report = async {
            let (plan, execution) = self.api.plan_and_execution(id).await?;
            self.reporter.report(&plan, execution.as_ref(), refusal).await
        };
        if self.reporter.is_wanted()
            && let Err(error) = report.await
        {
            output::warn(&format!("the pull request is not updated: {error}"));
        }
    }
}
