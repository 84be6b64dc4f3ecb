//! The calls about plans that several verbs share.

use std::sync::LazyLock;

use reqwest::multipart::{Form, Part};
use reqwest::{Method, RequestBuilder};

use super::{Api, CliError, Event};
use crate::cli::output::Progress;
use crate::forge::Job;
use crate::manifest::Input;
use crate::plan::{Execution, Plan, PlanHeader, PlanOptions, PlanState, Trigger};
use crate::planner::Capabilities;
use crate::wire::{ClusterInfo, Comparison, Page, PlanFilter};

/// More input than this is planned in the background, which shows progress and outlasts a proxy's patience.
const LARGE: usize = 256 << 10;

fn attach(request: RequestBuilder, inputs: &[Input]) -> RequestBuilder {
    let part = |input: &Input| Part::stream_with_length(input.bytes.clone(), input.bytes.len() as u64);
    match inputs {
        [] => request.body(""),
        _ => request.multipart(inputs.iter().fold(Form::new(), |form, input| {
            form.part("file", part(input).file_name(crate::render::printable(&input.name).into_owned()))
        })),
    }
}

fn submit(request: RequestBuilder, inputs: &[Input], options: &PlanOptions) -> RequestBuilder {
    let request = with_run(attach(request.query(&options.to_pairs()), inputs));
    let is_large = inputs.iter().map(Input::plain_size).sum::<usize>() > LARGE;
    if is_large { request.header("prefer", "respond-async") } else { request }
}

/// Tells an old commit's job that ends last from a new commit's.
pub(super) fn with_run(request: RequestBuilder) -> RequestBuilder {
    static RUN: LazyLock<Option<u64>> = LazyLock::new(|| Job::detect()?.run);
    match *RUN {
        Some(run) => request.header("kubeplan-run", run),
        None => request,
    }
}

impl Api {
    pub async fn create_plan(&self, inputs: &[Input], options: &PlanOptions) -> Result<Plan, CliError> {
        self.planned(&["plans"], |request| submit(request, inputs, options)).await
    }

    /// Makes a plan that is to join a rollout.
    pub async fn create_member(&self, inputs: &[Input], options: &PlanOptions) -> Result<Plan, CliError> {
        let fill = |request| submit(request, inputs, options).query(&[("forRollout", true)]);
        self.finished(self.call(Method::POST, &["plans"], fill).await?, &Progress::hidden()).await
    }

    /// Posts a request that makes a plan, and gives the plan once it is worked out.
    pub async fn planned(
        &self,
        path: &[&str],
        fill: impl Fn(RequestBuilder) -> RequestBuilder,
    ) -> Result<Plan, CliError> {
        let bar = Progress::start("Planning");
        self.finished(self.call(Method::POST, path, fill).await?, &bar).await
    }

    async fn finished(&self, plan: Plan, bar: &Progress) -> Result<Plan, CliError> {
        if plan.header.state != PlanState::Planning {
            return Ok(plan);
        }
        let mut events = self.events(&plan.header.id);
        while let Event::Progress(progress) = events.next().await?
            && progress.state == PlanState::Planning
        {
            bar.set("Planning", progress.done, progress.total);
        }
        self.plan(&plan.header.id).await
    }

    /// Those that were made of the pull request's manifests, which reverts and drift plans are not. A rollout
    /// speaks for its own plans.
    pub async fn plans_of_pull_request(&self, filter: &PlanFilter) -> Result<Vec<PlanHeader>, CliError> {
        let mut plans: Vec<PlanHeader> = self.list(&["plans"], filter, usize::MAX).await?.items;
        plans.retain(|plan| matches!(plan.trigger, Trigger::Request | Trigger::Replan));
        plans.retain(|plan| !plan.is_of_rollout());
        Ok(plans)
    }

    /// Those that the caller may use.
    pub async fn clusters(&self) -> Result<Vec<ClusterInfo>, CliError> {
        Ok(self.get::<Page<ClusterInfo>>(&["clusters"]).await?.items)
    }

    /// The cluster of this name, or the default one.
    pub async fn cluster(&self, name: Option<&str>) -> Result<ClusterInfo, CliError> {
        let clusters = self.clusters().await?;
        let found = clusters.iter().find(|cluster| name.map_or(cluster.default, |name| name == cluster.name));
        found.cloned().ok_or_else(|| {
            let cause = match name {
                Some(name) => format!("there is no cluster {name:?} that you may use"),
                None => "you may not use the default cluster".to_owned(),
            };
            let names: Vec<_> = clusters.iter().map(|cluster| cluster.name.as_str()).collect();
            CliError::refused(cause, format!("Pass --cluster with one of: {}.", names.join(", ")))
        })
    }

    /// What a chart's release needs to know of the options' target. Without a chart the service is not asked.
    pub async fn capabilities(&self, release: Option<&str>, options: &PlanOptions) -> Result<Capabilities, CliError> {
        if release.is_none() {
            return Ok(Capabilities::default());
        }
        let cluster = self.cluster(options.cluster.as_deref()).await?.name;
        let query =
            [("namespace", options.namespace.as_deref()), ("set", options.set.as_deref()), ("release", release)];
        self.call(Method::GET, &["clusters", &cluster, "capabilities"], |request| request.query(&query)).await
    }

    pub async fn plan(&self, id: &str) -> Result<Plan, CliError> {
        self.get(&["plans", id]).await
    }

    pub async fn header(&self, id: &str) -> Result<PlanHeader, CliError> {
        self.call(Method::GET, &["plans", id], |request| request.query(&[("objects", "false")])).await
    }

    /// The plan, and its latest execution.
    pub async fn plan_and_execution(&self, id: &str) -> Result<(Plan, Option<Execution>), CliError> {
        // In this order, a plan that has ended comes with an execution that has ended.
        let plan = self.plan(id).await?;
        Ok((plan, self.latest_execution(id).await?))
    }

    pub async fn latest_execution(&self, id: &str) -> Result<Option<Execution>, CliError> {
        let executions: Page<Execution> = self.get(&["plans", id, "executions"]).await?;
        Ok(executions.items.into_iter().next())
    }

    pub async fn compare(&self, id: &str, inputs: &[Input]) -> Result<Comparison, CliError> {
        self.call(Method::POST, &["plans", id, "comparisons"], |request| attach(request, inputs)).await
    }
}
