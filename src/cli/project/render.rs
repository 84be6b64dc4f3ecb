//! Renders the manifests of many targets at once.

use std::collections::BTreeMap;
use std::io;

use tokio::sync::Semaphore;

use super::file::App;
use super::targets::Located;
use super::{Instance, Project};
use crate::cli::CliError;
use crate::cli::api::Api;
use crate::cli::chart::{Chart, ChartArgs};
use crate::cli::files::{Files, Manifests};
use crate::manifest::Input;
use crate::planner::Capabilities;

/// The most runs of helm and kustomize at once. A chart's render spends most of its time waiting.
const PROCESSES: usize = 16;

pub struct Renderer<'a> {
    project: &'a Project,
    /// By the app's position. Each is downloaded once, so all targets get the same version.
    charts: BTreeMap<usize, (ChartArgs, Option<Chart>)>,
    processes: Semaphore,
}

pub struct Rendered {
    pub manifests: Manifests,
    pub capabilities: Capabilities,
    pub inputs: Vec<Input>,
}

impl<'a> Renderer<'a> {
    /// Fails on what is the file's mistake, before anything is planned.
    pub fn new(project: &'a Project, instances: &[Instance]) -> Result<Self, CliError> {
        for path in instances.iter().flat_map(Instance::paths) {
            project.existing(path)?;
        }
        let mut charts = BTreeMap::new();
        for (position, app) in project.file.apps.iter().enumerate() {
            if instances.iter().any(|instance| instance.app == position) {
                let args = chart_args(project, position, app)?;
                charts.insert(position, (args.clone(), args.open()?));
            }
        }
        Ok(Self { project, charts, processes: Semaphore::new(PROCESSES) })
    }

    pub async fn render(&self, api: &Api, instance: &Instance) -> Result<Rendered, CliError> {
        let paths = |all: &[Located]| Vec::from_iter(all.iter().map(|path| self.project.beside(&path.text)));
        let pairs: Vec<_> = instance.value.iter().map(|pair| pair.text.clone()).collect();
        let (args, chart) = self.charts.get(&instance.app).cloned().unwrap_or_default();
        let chart = chart.map(|chart| chart.with_values(&paths(&instance.values), &pairs));
        let capabilities = api.capabilities(args.release.as_deref(), &instance.options).await?;
        let files = Files::new(paths(&instance.files), paths(&instance.kustomize), args);
        let options = instance.options.clone();
        let render = move || {
            let manifests = files.open(chart, &options)?;
            Ok(Rendered { inputs: manifests.inputs(&capabilities)?, manifests, capabilities })
        };
        let _turn = self.processes.acquire().await;
        let rendered = tokio::task::spawn_blocking(render).await;
        rendered.map_err(|error| CliError::io("render the manifests")(io::Error::other(error)))?
    }
}

fn chart_args(project: &Project, position: usize, app: &App) -> Result<ChartArgs, CliError> {
    let Some(mut chart) = app.chart.clone() else { return Ok(ChartArgs::default()) };
    if project.local_chart(app).is_some() {
        let named = Located { text: chart, place: format!("apps.{position}.chart") };
        chart = project.existing(&named)?.display().to_string();
    }
    Ok(ChartArgs {
        chart: Some(chart),
        release: Some(app.release.as_ref().unwrap_or(&app.name).clone()),
        chart_repo: app.repo.clone(),
        chart_version: app.version.clone(),
        create_namespace: app.create_namespace,
        ..ChartArgs::default()
    })
}
