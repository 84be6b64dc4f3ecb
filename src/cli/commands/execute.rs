//! The verb that executes a plan.

use super::pull_request::{Found, PlanChoice, target};
use super::timing::Timing;
use super::wait::{Until, watch};
use super::{hint_next_step, next_step};
use crate::cli::api::{Api, Remote};
use crate::cli::files::{Files, Manifests};
use crate::cli::options::{AfterMerge, OptionFlags};
use crate::cli::output::{self, Format, Output};
use crate::cli::report::{ForgeArgs, Reporter};
use crate::cli::{CliError, Exit};
use crate::manifest::Input;
use crate::plan::{Execution, PlanHeader, PlanOptions, PlanState};
use crate::planner::Capabilities;
use crate::render::{printable, text, wording};
use crate::wire::{Comparison, NewExecution};

pub const FROZEN: &str = "Not executed: a freeze holds it.";
pub const DIFFERS: &str = "Not executed: the merged manifests differ from the planned ones.";
const UNAPPROVED: &str = "Not executed: the pull request was merged without an approved plan.";
const REPLACED: &str = "Not executed: the earlier plan no longer held, so this one takes its place.";
/// How many differences are named.
const NAMED: usize = 20;

#[derive(Debug, clap::Args)]
pub struct ExecuteArgs {
    #[command(flatten)]
    choice: PlanChoice,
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
    timing: Timing,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    files: Files,
    #[command(flatten)]
    options: OptionFlags<AfterMerge>,
    #[command(flatten)]
    forge: ForgeArgs,
    #[command(flatten)]
    remote: Remote,
}

pub async fn execute(mut args: ExecuteArgs) -> Result<Exit, CliError> {
    let after_merge = args.choice.pull_request.is_some();
    if !args.files.are_given() && (after_merge || args.replan) {
        let cause = "--pull-request and --replan need the manifests, to check that they are the planned ones";
        return Err(CliError::refused(cause, "Pass the same -f or -k as to `kubeplan plan`, or the same --chart."));
    }
    if !args.replan && args.options.names().any(|name| name != "allowEmpty") {
        let cause = "a plan is executed with the options that it was approved with";
        return Err(CliError::refused(cause, "Options count only with --replan, for the plan that it may make."));
    }
    let mut reporter = Reporter::new(args.forge, args.comment)?;
    let chart = args.files.chart.open()?;
    if after_merge {
        reporter = reporter.after_merge();
        args.choice.set = args.choice.set.or(chart.as_ref().map(|chart| chart.release.clone()));
    }
    let api = args.remote.connect()?;
    let found = args.choice.find(&api, &reporter).await?;
    let plan = &found.plan;
    let options = args.options.over(&inherited_options(&found, &reporter))?;
    let asked = args.timing.request();
    let no_wait = args.no_wait || asked.not_before.is_some();
    let mut run = Run { api, reporter, output: args.output, asked, no_wait, after_merge, replan: None };

    if args.files.are_given() {
        let manifests = args.files.open(chart, &options)?;
        let target = run.api.capabilities(manifests.release(), &options).await?;
        let inputs = manifests.inputs(&target)?;
        let comparison = run.api.compare(&plan.id, &inputs).await?;
        let is_same = comparison.same || was_first_install(&run.api, &plan.id, plan.state, &manifests, target).await?;
        let options = PlanOptions { chart: manifests.label(), ..options };
        if args.replan {
            let is_own_target = !found.is_foreign || names_target(&run.api, &args.choice, plan).await?;
            run.replan = Some(Replan { inputs, options, is_own_target });
        }
        if !is_same {
            return run.refuse_other_manifests(plan, &comparison).await;
        }
    }
    run.start(plan).await
}

/// What a fresh plan takes from the one that it replaces. From someone else's, that is only the target.
fn inherited_options(Found { plan, is_foreign }: &Found, reporter: &Reporter) -> PlanOptions {
    PlanOptions {
        cluster: Some(plan.cluster.clone()),
        namespace: Some(plan.namespace.clone()),
        set: plan.set.clone(),
        repository: plan.repository.clone(),
        pull_request: plan.pull_request.clone(),
        commit: reporter.job.as_ref().and_then(|job| job.head.clone()),
        ..if *is_foreign { PlanOptions::default() } else { plan.options.clone() }
    }
}

/// Once a chart's first install has started, the chart renders as an upgrade. A job that runs again still means the
/// plan that it started.
pub async fn was_first_install(
    api: &Api,
    plan: &str,
    state: PlanState,
    manifests: &Manifests,
    target: Capabilities,
) -> Result<bool, CliError> {
    let has_started = matches!(state, PlanState::Executing | PlanState::Succeeded | PlanState::Failed);
    if !has_started || !target.installed {
        return Ok(false);
    }
    let inputs = manifests.inputs(&Capabilities { installed: false, ..target })?;
    Ok(api.compare(plan, &inputs).await?.same)
}

/// Whether `kubeplan plan` with the same flags would plan for this plan's target.
async fn names_target(api: &Api, choice: &PlanChoice, plan: &PlanHeader) -> Result<bool, CliError> {
    let cluster = api.cluster(Some(&plan.cluster)).await?;
    Ok((choice.cluster.is_some() || cluster.default)
        && (choice.namespace.is_some() || cluster.namespace == plan.namespace)
        && choice.set == plan.set)
}

pub fn differences(comparison: &Comparison) -> String {
    let kinds = [("added", &comparison.added), ("removed", &comparison.removed), ("changed", &comparison.changed)];
    let all = kinds.into_iter().flat_map(|(how, objects)| objects.iter().map(move |object| (how, object)));
    listed(&Vec::from_iter(all.map(|(how, object)| format!("{how} {}", printable(&object.to_string())))))
}

/// The first few, each on a line of its own below an error's cause.
pub fn listed(differences: &[String]) -> String {
    let named = differences.iter().take(NAMED).map(|line| format!("\n  {line}"));
    let rest = differences.len().checked_sub(NAMED + 1).map(|rest| format!("\n  and {} more", rest + 1));
    named.chain(rest).collect()
}

struct Run {
    api: Api,
    reporter: Reporter,
    output: Output,
    asked: NewExecution,
    no_wait: bool,
    after_merge: bool,
    replan: Option<Replan>,
}

/// What to plan if the plan turns out not to fit the manifests or the cluster.
struct Replan {
    inputs: Vec<Input>,
    options: PlanOptions,
    /// The caller chose the target, or the plan that it comes from.
    is_own_target: bool,
}

impl Run {
    async fn start(&mut self, plan: &PlanHeader) -> Result<Exit, CliError> {
        let id = &plan.id;
        match plan.state {
            // An empty plan is checked again: the cluster may have moved since.
            PlanState::Approved | PlanState::Failed | PlanState::Empty => self.request(id).await,
            PlanState::Pending if self.asked.emergency.is_some() => self.request(id).await,
            // A job that runs again, or a policy that executes on approval, finds the work under way or done.
            PlanState::Executing | PlanState::Succeeded => {
                let state = wording::state(plan.state).to_lowercase();
                output::note(&format!("There is nothing to start for plan {id}: {state}."));
                if self.no_wait { Ok(Exit::SUCCESS) } else { self.follow(id).await }
            }
            state => {
                let cause = format!("plan {id} is {state}, and only an approved plan can be executed");
                let is_outdated = matches!(state, PlanState::Stale | PlanState::Expired);
                if is_outdated && let Some(replan) = self.replan.take() {
                    return self.plan_again(plan, replan, cause).await;
                }
                self.report(id, (self.after_merge && !is_outdated).then_some(UNAPPROVED)).await;
                Err(CliError::refused(cause, next_step(plan).unwrap_or_default()))
            }
        }
    }

    async fn request(&mut self, id: &str) -> Result<Exit, CliError> {
        let requested = self.api.post(&["plans", id, "executions"], &self.asked).await;
        if let Err(error) = &requested
            && self.after_merge
            && error.reason() == Some("Frozen")
        {
            self.report(id, Some(FROZEN)).await;
        }
        let execution: Execution = requested?;
        if !self.no_wait {
            return self.follow(id).await;
        }
        let state = execution.not_before.map_or(execution.state.to_string(), |time| format!("scheduled for {time}"));
        self.output.either(&execution, &format!("The execution of plan {id} is {state}.\n"))?;
        self.report(id, None).await;
        Ok(Exit::SUCCESS)
    }

    async fn follow(&mut self, id: &str) -> Result<Exit, CliError> {
        output::hint(&format!("Ctrl-C only stops watching. To stop the execution: kubeplan cancel {id}"));
        let announce = async {
            if self.reporter.comments
                && let Ok((plan, execution)) = self.api.plan_and_execution(id).await
                && plan.header.state == PlanState::Executing
                && !plan.header.reported_by_service
            {
                // The final report says so if the forge cannot be written to.
                let _ = self.reporter.comment(&self.api, &plan, execution.as_ref(), None).await;
            }
        };
        let (watched, ()) = tokio::join!(watch(&self.api, id, Until::Ended, self.output), announce);
        watched?;
        let plan = self.api.header(id).await?;
        let execution = self.api.latest_execution(id).await?;
        match (self.output.format, &execution) {
            (Format::Text, Some(execution)) => output::print(&text::verdict(execution, output::style()))?,
            (Format::Text, None) => {}
            (Format::Json, _) => output::json(&execution)?,
            (Format::Markdown, _) => self.output.plan(&self.api.plan(id).await?, execution.as_ref())?,
        }
        if plan.state == PlanState::Stale
            && let Some(replan) = self.replan.take()
        {
            return self.plan_again(&plan, replan, format!("plan {id} is stale")).await;
        }
        self.report(id, None).await;
        hint_next_step(&plan);
        Ok(Exit::success_if(matches!(plan.state, PlanState::Succeeded | PlanState::Empty)))
    }

    async fn refuse_other_manifests(&mut self, plan: &PlanHeader, comparison: &Comparison) -> Result<Exit, CliError> {
        let cause = format!("the manifests differ from those of plan {}:{}", plan.id, differences(comparison));
        let is_open = !matches!(plan.state, PlanState::Executing | PlanState::Succeeded | PlanState::Rejected);
        if is_open && let Some(replan) = self.replan.take() {
            return self.plan_again(plan, replan, cause).await;
        }
        self.report(&plan.id, (self.after_merge && is_open).then_some(DIFFERS)).await;
        let advice = "Nothing was written. Plan these manifests, or pass --replan, and have that plan approved.";
        Err(CliError::refused(cause, advice))
    }

    /// Puts a fresh plan on the pull request. That ends in an error, unless the fresh one has nothing to write.
    async fn plan_again(&mut self, plan: &PlanHeader, replan: Replan, cause: String) -> Result<Exit, CliError> {
        if !replan.is_own_target {
            let advice = format!(
                "Nothing was planned: {} made that plan, and chose {}.\n\
                 If your manifests belong there, say so with --cluster, --namespace and --set.",
                plan.author,
                target(plan)
            );
            return Err(CliError::refused(cause, advice));
        }
        let fresh = self.api.create_plan(&replan.inputs, &replan.options).await;
        let fresh = fresh.inspect_err(|_| output::error(&cause))?.header;
        if fresh.state == PlanState::Empty {
            output::note(&format!("Plan {} has no changes, and takes the place of plan {}.", fresh.id, plan.id));
            return Box::pin(self.start(&fresh)).await;
        }
        let PlanHeader { id, state, url, reported_by_service, .. } = fresh;
        self.report(&id, Some(REPLACED).filter(|_| !reported_by_service)).await;
        let next = match state {
            PlanState::Approved => "It needs no further approval: execute again.",
            _ => "Once it is approved, execute again.",
        };
        Err(CliError::refused(cause, format!("Plan {id} ({state}) takes its place: {url}\n{next}")))
    }

    /// The exit code tells what happened to the cluster, so trouble with the forge is only a warning.
    async fn report(&self, id: &str, refusal: Option<&str>) {
        let report = async {
            let (plan, execution) = self.api.plan_and_execution(id).await?;
            self.reporter.report(&self.api, &plan, execution.as_ref(), refusal).await
        };
        if self.reporter.is_wanted()
            && let Err(error) = report.await
        {
            output::warn(&format!("the pull request is not updated: {error}"));
        }
    }
}
