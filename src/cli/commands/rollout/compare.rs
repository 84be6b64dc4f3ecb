//! Checks that a rollout still is what `kubeplan.yaml` and the manifests say: after a merge, and in a merge queue.

use std::collections::HashMap;

use futures::{StreamExt, TryStreamExt, stream};

use super::choice::{AppChoice, RolloutChoice};
use super::plan::AT_ONCE;
use crate::cli::api::Api;
use crate::cli::commands::execute::{listed, was_first_install};
use crate::cli::commands::merge_queue::{self, DIFFERS};
use crate::cli::output::Progress;
use crate::cli::project::{Instance, Project, Rendered, Renderer};
use crate::cli::report::Reporter;
use crate::cli::{CliError, Exit};
use crate::plan::Target;
use crate::plan::rollout::{Member, Pace, Rollout};

/// How the rollout differs, for an error message. Options do not count: plans run with those that were approved.
pub async fn differences(
    api: &Api,
    project: &Project,
    instances: &[Instance],
    rollout: &Rollout,
) -> Result<Option<String>, CliError> {
    let mut lines = other_layout(project, instances, rollout);
    if lines.is_empty() {
        lines = other_manifests(api, project, instances, rollout).await?;
    }
    let cause = || format!("the files differ from what rollout {} was planned from:{}", rollout.id, listed(&lines));
    Ok((!lines.is_empty()).then(cause))
}

fn other_layout(project: &Project, instances: &[Instance], rollout: &Rollout) -> Vec<String> {
    let stages: Vec<_> = project.stages().collect();
    let wanted = instances.iter().filter_map(|instance| Some((instance.target.clone(), *stages.get(instance.stage)?)));
    let wanted: Vec<_> = wanted.collect();
    let planned = rollout.stages.iter().flat_map(|it| it.targets().map(|target| (target, (it.name.as_str(), it.pace))));
    let planned: Vec<_> = planned.collect();

    let mut lines = Vec::new();
    for (target, (name, _)) in &wanted {
        match planned.iter().find(|(other, _)| other == target) {
            None => lines.push(format!("added {target}")),
            Some((_, (other, _))) if other != name => lines.push(format!("moved {target} to stage {name}")),
            Some(_) => {}
        }
    }
    let removed = planned.iter().filter(|(target, _)| !wanted.iter().any(|(other, _)| other == target));
    lines.extend(removed.map(|(target, _)| format!("removed {target}")));
    if lines.is_empty() && stages_of(&wanted) != stages_of(&planned) {
        lines.push("changed the order or the settings of the stages".to_owned());
    }
    lines
}

fn stages_of<'a>(targets: &[(Target, (&'a str, Pace))]) -> Vec<(&'a str, Pace)> {
    let mut stages: Vec<_> = targets.iter().map(|(_, stage)| *stage).collect();
    stages.dedup();
    stages
}

async fn other_manifests(
    api: &Api,
    project: &Project,
    instances: &[Instance],
    rollout: &Rollout,
) -> Result<Vec<String>, CliError> {
    let renderer = Renderer::new(project, instances)?;
    let _bar = Progress::start("Comparing");
    let members: HashMap<_, _> = rollout.members().map(|member| (member.target(), member)).collect();
    let pairs = instances.iter().filter_map(|instance| Some((instance, *members.get(&instance.target)?)));
    let compare = async |(instance, member): (&Instance, &Member)| match is_same(api, &renderer, instance, member).await
    {
        Ok(is_same) => Ok((!is_same).then(|| format!("changed {}", instance.target))),
        // A passing outage is no difference, which would have the approved rollout replaced.
        Err(error) => Err(CliError::refused(
            format!("cannot compare the files for {}: {error}", instance.target),
            format!("Try again. To go without this check: kubeplan rollout execute {}", rollout.id),
        )),
    };
    let lines: Vec<_> = stream::iter(pairs).map(compare).buffered(AT_ONCE).try_collect().await?;
    Ok(lines.into_iter().flatten().collect())
}

async fn is_same(api: &Api, renderer: &Renderer<'_>, instance: &Instance, member: &Member) -> Result<bool, CliError> {
    let Rendered { manifests, capabilities, inputs } = renderer.render(api, instance).await?;
    Ok(api.compare(&member.id, &inputs).await?.same
        || was_first_install(api, &member.id, member.state, &manifests, capabilities).await?)
}

/// In a merge queue nothing is planned: the approved rollout must fit what will be merged.
pub async fn check_merge_queue(
    api: &Api,
    reporter: &Reporter,
    choice: &RolloutChoice,
    apps: &AppChoice,
) -> Result<Exit, CliError> {
    let project = choice.project()?;
    let rollout = choice.find(api, reporter).await?;
    let instances = apps.instances(&project, api, reporter, Some(&rollout)).await?;
    let differences = differences(api, &project, &instances, &rollout).await?;
    reporter.report_rollout(api, &rollout, differences.as_ref().map(|_| DIFFERS)).await?;
    merge_queue::verdict("rollout", &rollout.id, rollout.state, differences)
}
