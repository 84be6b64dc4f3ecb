//! The verb that plans every target of `kubeplan.yaml`, and makes one rollout of the plans.

use std::collections::HashSet;
use std::path::PathBuf;

use futures::{StreamExt, stream};

use super::choice::{AppChoice, RolloutChoice, USUAL_FILE};
use super::{compare, hint_next_step, print};
use crate::cli::api::{Api, Remote};
use crate::cli::commands::plan::{annotate, title_of};
use crate::cli::output::{self, Output, Progress};
use crate::cli::project::{Instance, Project, Renderer};
use crate::cli::report::{ForgeArgs, Reporter};
use crate::cli::{CliError, Exit};
use crate::forge::actions;
use crate::plan::rollout::{Rollout, Unplanned};
use crate::plan::{PlanOptions, PlanState};
use crate::wire::{NewRollout, NewStage};

/// The most targets that are being worked on at once.
pub const AT_ONCE: usize = 64;

#[derive(Debug, clap::Args)]
pub struct PlanArgs {
    /// The file that lists the apps and stages
    #[arg(short, long, value_name = "FILE", default_value = USUAL_FILE)]
    file: PathBuf,
    /// What the rollout is for [default: the pull request's title]
    #[arg(long)]
    title: Option<String>,
    /// The repository that the manifests come from [default: the CI job's]
    #[arg(long)]
    repository: Option<String>,
    /// The pull request that the rollout is for [default: the CI job's]
    #[arg(long, value_name = "NUMBER")]
    pull_request: Option<String>,
    /// The commit that the manifests come from [default: the CI job's]
    #[arg(long)]
    commit: Option<String>,
    /// Write the rollout's comment on its pull request, and set its commit status
    #[arg(long)]
    comment: bool,
    /// Exit with 2 when there are changes
    #[arg(long)]
    detailed_exitcode: bool,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    apps: AppChoice,
    #[command(flatten)]
    forge: ForgeArgs,
    #[command(flatten)]
    remote: Remote,
}

pub async fn plan(args: PlanArgs) -> Result<Exit, CliError> {
    let project = Project::load(&args.file).inspect_err(annotate)?;
    let reporter = Reporter::new(args.forge, args.comment)?;
    let api = args.remote.connect()?;
    let job = reporter.job.as_ref();
    let about = NewRollout {
        title: args.title.or_else(|| title_of(job?)),
        repository: args.repository.or_else(|| job?.repository.clone()),
        pull_request: args.pull_request.or_else(|| job?.pull_request.clone()),
        commit: args.commit.or_else(|| job?.head.clone()),
        ..NewRollout::default()
    };
    if reporter.is_in_merge_queue() {
        let NewRollout { pull_request, repository, .. } = about;
        let choice = RolloutChoice { rollout: None, pull_request, repository, file: Some(args.file) };
        return compare::check_merge_queue(&api, &reporter, &choice, &args.apps).await;
    }
    let instances = args.apps.instances(&project, &api, &reporter, None).await.inspect_err(annotate)?;
    if instances.is_empty() && about.pull_request.is_none() {
        output::note("No app has changed, so there is nothing to roll out.");
        return Ok(Exit::SUCCESS);
    }
    let rollout = create(&api, &project, &instances, about).await.inspect_err(annotate)?;
    print(&api, &rollout, args.output).await?;
    reporter.report_rollout(&api, &rollout, None).await?;
    hint_next_step(&rollout);
    Ok(match rollout.state {
        PlanState::Invalid | PlanState::Cancelled => Exit::FAILURE,
        _ if args.detailed_exitcode && rollout.summary().writes() > 0 => Exit::CHANGES,
        _ => Exit::SUCCESS,
    })
}

/// Plans the instances. `about` has the rollout's title and origin, which its plans get too.
pub async fn create(
    api: &Api,
    project: &Project,
    instances: &[Instance],
    about: NewRollout,
) -> Result<Rollout, CliError> {
    let renderer = Renderer::new(project, instances)?;
    let bar = Progress::start("Planning");
    let planning = |(position, instance)| {
        let (renderer, about) = (&renderer, &about);
        async move { (position, instance, plan_member(api, renderer, instance, about).await) }
    };
    let mut results = stream::iter(instances.iter().enumerate()).map(planning).buffer_unordered(AT_ONCE);
    let mut planned = Vec::new();
    let mut annotated = HashSet::new();
    while let Some((position, instance, result)) = results.next().await {
        let member = match result {
            Ok(Planned { id, annotations }) => {
                let fresh = annotations.lines().filter(|line| annotated.insert((*line).to_owned()));
                output::workflow_commands(&fresh.flat_map(|line| [line, "\n"]).collect::<String>());
                Ok(id)
            }
            Err(error) => Err(unplanned(instance, error, &bar)?),
        };
        planned.push((position, instance.stage, member));
        bar.set("Planning", planned.len(), instances.len());
    }
    drop(results);

    planned.sort_by_key(|(position, ..)| *position);
    let mut stages: Vec<_> = project.stages().map(|(name, pace)| NewStage::new(name.to_owned(), pace)).collect();
    for (_, stage, member) in planned {
        let Some(stage) = stages.get_mut(stage) else { continue };
        match member {
            Ok(id) => stage.plans.push(id),
            Err(target) => stage.unplanned.push(target),
        }
    }
    stages.retain(|stage| !stage.plans.is_empty() || !stage.unplanned.is_empty());
    api.create_rollout(&NewRollout { stages, name: project.name().map(str::to_owned), ..about }).await
}

/// What is kept of a plan, of which there may be a thousand.
struct Planned {
    id: String,
    annotations: String,
}

async fn plan_member(
    api: &Api,
    renderer: &Renderer<'_>,
    instance: &Instance,
    about: &NewRollout,
) -> Result<Planned, CliError> {
    let rendered = renderer.render(api, instance).await?;
    let NewRollout { title, repository, pull_request, commit, .. } = about.clone();
    let chart = rendered.manifests.label();
    let options = PlanOptions { title, repository, pull_request, commit, chart, ..instance.options.clone() };
    let plan = api.create_member(&rendered.inputs, &options).await?;
    Ok(Planned { annotations: actions::annotations(&plan.objects), id: plan.header.id })
}

/// One target's failure hides nothing of the others. Trouble with the service or the caller's rights is everyone's.
fn unplanned(instance: &Instance, error: CliError, bar: &Progress) -> Result<Unplanned, CliError> {
    if error.concerns_the_service() {
        return Err(error);
    }
    annotate(&error);
    let whole = error.to_string();
    // Further lines come from helm or kustomize, and can hold values that do not belong in a comment.
    let mut message = whole.lines().next().unwrap_or_default().to_owned();
    if message != whole {
        bar.note(&format!("{}: {whole}", instance.target));
        message += "; the log has the rest";
    }
    Ok(Unplanned::new(instance.target.clone(), message, error.reason() == Some("Unavailable")))
}
