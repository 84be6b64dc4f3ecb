//! A Helm chart as input: rendered by the user's `helm`, for the target's cluster, with its random values marked.

mod generated;
mod helm;
mod rendered;

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use serde_json::json;

use super::{CliError, output};
use crate::manifest::{self, Input};
use crate::planner::Capabilities;
use helm::Helm;

#[derive(Debug, Clone, Default, clap::Args)]
#[command(next_help_heading = "Helm chart")]
pub struct ChartArgs {
    /// A chart to render with your helm: a folder, an archive, REPO/NAME, a URL or oci://HOST/PATH
    #[arg(long, value_name = "CHART")]
    pub chart: Option<String>,
    /// The release's name, which is also the default of --set [default: the set, else the chart's name]
    #[arg(long, value_name = "NAME", requires = "chart")]
    pub release: Option<String>,
    /// A values file, or - for standard input. May be repeated
    #[arg(long, value_name = "FILE", requires = "chart")]
    pub values: Vec<String>,
    /// One value, as Helm's --set takes it. May be repeated
    #[arg(long, value_name = "KEY=VALUE", requires = "chart")]
    pub value: Vec<String>,
    /// As Helm's --set-string
    #[arg(long, alias = "set-string", value_name = "KEY=TEXT", requires = "chart")]
    pub value_string: Vec<String>,
    /// As Helm's --set-json
    #[arg(long, alias = "set-json", value_name = "KEY=JSON", requires = "chart")]
    pub value_json: Vec<String>,
    /// As Helm's --set-file
    #[arg(long, alias = "set-file", value_name = "KEY=FILE", requires = "chart")]
    pub value_file: Vec<String>,
    /// The address of the repository that has the chart
    #[arg(long, visible_alias = "repo", value_name = "URL", requires = "chart")]
    pub chart_repo: Option<String>,
    /// The version to take from a repository or registry [default: the latest]
    #[arg(long, visible_alias = "version", value_name = "VERSION", requires = "chart")]
    pub chart_version: Option<String>,
    /// Reach the registry without TLS
    #[arg(long, requires = "chart")]
    pub plain_http: bool,
    /// Add the Namespace, if it is missing. It is never pruned
    #[arg(long, requires = "chart")]
    pub create_namespace: bool,
    /// One more argument for `helm template`, such as --helm-arg=--skip-crds. May be repeated
    #[arg(long, value_name = "ARG", requires = "chart", allow_hyphen_values = true)]
    pub helm_arg: Vec<String>,
}

/// A chart that is at hand, with its values.
#[derive(Clone)]
pub struct Chart {
    helm: Helm,
    pub release: String,
    /// `NAME VERSION`.
    pub label: String,
    create_namespace: bool,
}

impl ChartArgs {
    pub fn is_given(&self) -> bool {
        self.chart.is_some()
    }

    pub fn reads_stdin(&self) -> bool {
        self.values.iter().any(|file| file == "-")
    }

    /// Downloads the chart, if one is named and it is not on this machine.
    pub fn open(&self) -> Result<Option<Chart>, CliError> {
        let Some(chart) = &self.chart else { return Ok(None) };
        let helm = Helm::prepare(chart, self)?;
        let (name, version) = helm.name_and_version()?;
        Ok(Some(Chart {
            helm,
            release: self.release.as_ref().unwrap_or(&name).clone(),
            label: format!("{name} {version}"),
            create_namespace: self.create_namespace,
        }))
    }
}

impl Chart {
    /// The same chart, with further values files and `KEY=VALUE` pairs.
    pub fn with_values(&self, files: &[PathBuf], pairs: &[String]) -> Self {
        Self { helm: self.helm.with_values(files, pairs), ..self.clone() }
    }

    pub fn render(&self, target: &Capabilities) -> Result<Vec<Input>, CliError> {
        let [first, second] = match self.render_twice(target) {
            Err(refusal) if target.installed && asks_for_password(&refusal) => {
                self.render_as_install(target, refusal)?
            }
            renders => renders?,
        };
        let text = generated::mark(&first, &second)?;

        let mut inputs = Vec::new();
        if self.create_namespace && !rendered::has_namespace(&text, &target.namespace) {
            inputs.push(namespace(&target.namespace));
        }
        inputs.push(Input { name: format!("helm({})", self.label), bytes: text.into() });
        Ok(inputs)
    }

    fn render_twice(&self, target: &Capabilities) -> Result<[String; 2], CliError> {
        let mut target = target.clone();
        let mut first = self.helm.template(&self.release, &target)?;
        // Helm installs crds/ before it renders, so templates see those kinds as served.
        let mut coming = rendered::api_versions_of_crds(&first.text);
        coming.retain(|api_version| !target.api_versions.contains(api_version));
        if !coming.is_empty() {
            target.api_versions.extend(coming);
            first = self.helm.template(&self.release, &target)?;
        }
        first.show_warnings();
        wait_for_next_second();
        let second = self.helm.template(&self.release, &target)?;
        Ok([first.text, second.text])
    }

    /// Some charts, such as Bitnami's, refuse an upgrade in which `lookup` finds no password, so as not to draw a new
    /// one. Here a drawn value never takes the place of a live one. If the chart draws none, its refusal stands.
    fn render_as_install(&self, target: &Capabilities, refusal: CliError) -> Result<[String; 2], CliError> {
        let renders = self.render_twice(&Capabilities { installed: false, ..target.clone() });
        let renders = renders.ok().filter(|[first, second]| first != second).ok_or(refusal)?;
        output::warn(
            "the chart asks for its current passwords in an upgrade, so it is rendered with .Release.IsInstall\n\
             Its generated values keep their live ones.",
        );
        Ok(renders)
    }
}

fn asks_for_password(refusal: &CliError) -> bool {
    let message = refusal.to_string().to_lowercase();
    ["password", "credential", "secret"].iter().any(|word| message.contains(word))
}

/// So that a timestamp differs between two renders.
fn wait_for_next_second() {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    std::thread::sleep(Duration::from_secs(1).saturating_sub(Duration::from_nanos(now.subsec_nanos().into())));
}

/// As with Helm, it is created if it is missing, and outlives the release.
fn namespace(name: &str) -> Input {
    let annotations = json!({"kubeplan/strategy": "create", "helm.sh/resource-policy": "keep"});
    let object =
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "annotations": annotations}});
    Input { name: "--create-namespace".to_owned(), bytes: manifest::to_yaml(&object).into() }
}
