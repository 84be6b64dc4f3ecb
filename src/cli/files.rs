//! Gathers manifests from files, folders, standard input, kustomize and Helm.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use walkdir::WalkDir;

use super::chart::{Chart, ChartArgs};
use super::options::OptionFlags;
use super::{CliError, output};
use crate::manifest::{self, Input, MAX_BYTES};
use crate::plan::PlanOptions;
use crate::planner::Capabilities;

const EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];
/// Up to this size an input is parsed to tell whether it holds an object.
const SMALL: usize = 64 << 10;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Manifests")]
pub struct Files {
    /// A file, a folder of .yaml, .yml and .json files, or - for standard input. May be repeated
    #[arg(short = 'f', long = "filename", value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Read the folders within folders too
    #[arg(short = 'R', long)]
    recursive: bool,
    /// A folder to build with your kustomize, or else your kubectl. May be repeated
    #[arg(short, long, value_name = "DIR")]
    kustomize: Vec<PathBuf>,
    #[command(flatten)]
    pub chart: ChartArgs,
}

/// What the flags name: files that have been read, and a chart that has yet to be rendered.
pub struct Manifests {
    files: Vec<Input>,
    chart: Option<Chart>,
    allow_empty: bool,
}

impl Manifests {
    pub fn release(&self) -> Option<&str> {
        self.chart.as_ref().map(|chart| chart.release.as_str())
    }

    /// The chart's name and version.
    pub fn label(&self) -> Option<String> {
        self.chart.as_ref().map(|chart| chart.label.clone())
    }

    /// The files, and the chart as it renders for the target.
    pub fn render(&self, target: &Capabilities) -> Result<Vec<Input>, CliError> {
        let mut inputs = self.files.clone();
        if let Some(chart) = &self.chart {
            inputs.extend(chart.render(target)?);
        }
        Ok(inputs)
    }

    /// The same, but input with no objects is taken for a mistake, unless that is allowed.
    pub fn inputs(&self, target: &Capabilities) -> Result<Vec<Input>, CliError> {
        let inputs = self.render(target)?;
        if !self.allow_empty && inputs.iter().all(is_empty) {
            let advice = "Check the step that writes them. If no objects are meant, pass --allow-empty (allowEmpty).";
            return Err(CliError::refused("the manifests hold no objects", advice));
        }
        Ok(inputs)
    }
}

impl Files {
    /// As flags would name them, with folders read recursively.
    pub fn new(paths: Vec<PathBuf>, kustomize: Vec<PathBuf>, chart: ChartArgs) -> Self {
        Self { paths, recursive: true, kustomize, chart }
    }

    pub fn are_given(&self) -> bool {
        !self.paths.is_empty() || !self.kustomize.is_empty() || self.chart.is_given()
    }

    /// The manifests, and the options as a chart completes them: it gives its label, and its release names the set.
    pub fn open_with<C>(&self, mut flags: OptionFlags<C>) -> Result<(Manifests, PlanOptions), CliError> {
        let chart = self.chart.open()?;
        flags.default_to("set", chart.as_ref().map(|chart| chart.release.clone()));
        flags.default_to("chart", chart.as_ref().map(|chart| chart.label.clone()));
        let options = flags.parse()?;
        Ok((self.open(chart, &options)?, options))
    }

    /// The manifests for a plan whose options are settled. Without `--release`, its set names the chart's release.
    pub fn open(&self, mut chart: Option<Chart>, options: &PlanOptions) -> Result<Manifests, CliError> {
        if let (Some(chart), Some(set), None) = (&mut chart, &options.set, &self.chart.release) {
            chart.release.clone_from(set);
        }
        Ok(Manifests { files: self.read(options.allow_empty)?, chart, allow_empty: options.allow_empty })
    }

    fn read(&self, allow_empty: bool) -> Result<Vec<Input>, CliError> {
        if !self.are_given() {
            let advice = "Pass -f FILE, -f DIR, -f -, -k DIR or --chart CHART.";
            return Err(CliError::refused("no manifests are named", advice));
        } else if self.chart.reads_stdin() && self.paths.iter().any(|path| path == "-") {
            return Err(CliError::refused("-f and --values both read standard input", "Put one of them in a file."));
        }
        let mut inputs = Inputs { all: Vec::new(), room: MAX_BYTES };
        for path in &self.paths {
            if path == "-" {
                inputs.add("stdin".into(), io::stdin())?;
                if !allow_empty && inputs.all.last().is_some_and(is_empty) {
                    let advice = "Did the command before the pipe fail? If no objects are meant, pass --allow-empty.";
                    return Err(CliError::refused("standard input holds no objects", advice));
                }
                continue;
            }
            for file in self.files_at(path, allow_empty)? {
                let name = file.strip_prefix(".").unwrap_or(&file).display().to_string();
                inputs.add(name.clone(), File::open(&file).map_err(CliError::io(format!("read {name}")))?)?;
            }
        }
        for folder in &self.kustomize {
            inputs.add(format!("kustomize({})", folder.display()), kustomize(folder)?.as_slice())?;
        }
        if self.chart.is_given()
            && let Some(values) = inputs.all.iter().find(|input| !holds(input, b"kind") && !is_empty(input))
        {
            let cause = format!("{} is no manifest: -f adds manifests to the chart's", values.name);
            return Err(CliError::refused(cause, "For a chart's values, use --values FILE."));
        }
        Ok(inputs.all)
    }

    fn files_at(&self, path: &Path, allow_empty: bool) -> Result<Vec<PathBuf>, CliError> {
        let shown = path.display();
        if path.to_string_lossy().contains("://") && !path.exists() {
            return Err(CliError::refused("-f takes no URL", "Download it first: curl -fsSL URL | kubeplan ... -f -"));
        } else if !path.is_dir() {
            return Ok(vec![path.to_owned()]);
        } else if path.join("Chart.yaml").is_file() && path.join("templates").is_dir() {
            return Err(CliError::refused(
                format!("{shown} is a Helm chart"),
                format!("Render it with --chart {shown}."),
            ));
        }
        let mut files = Vec::new();
        for entry in WalkDir::new(path).min_depth(1).max_depth(if self.recursive { usize::MAX } else { 1 }) {
            let file = entry.map_err(|error| CliError::io(format!("list {shown}"))(error.into()))?.into_path();
            if file.extension().is_some_and(|found| EXTENSIONS.iter().any(|known| found == *known)) && !file.is_dir() {
                files.push(file);
            }
        }
        files.sort();
        if let Some(file) = files.iter().find(|file| file.file_stem().is_some_and(|stem| stem == "kustomization")) {
            let advice = format!("Build it with -k {}.", file.parent().unwrap_or(path).display());
            // Flux keeps objects of its own in files of this name.
            if !std::fs::read_to_string(file).unwrap_or_default().contains("kustomize.toolkit.fluxcd.io") {
                return Err(CliError::refused(format!("{} is no manifest", file.display()), advice));
            }
        }
        if files.is_empty() && !allow_empty {
            let advice = if self.recursive { "Check the path." } else { "Pass -R to read the folders within it." };
            return Err(CliError::refused(format!("{shown} holds no .yaml, .yml or .json file"), advice));
        }
        Ok(files)
    }
}

/// What cannot be read is not empty: the planner says what is wrong with it.
fn is_empty(input: &Input) -> bool {
    let has_objects = input.bytes.len() > SMALL && holds(input, b"kind");
    !has_objects && manifest::read(std::slice::from_ref(input)).is_ok_and(|manifests| manifests.is_empty())
}

fn holds(input: &Input, word: &[u8]) -> bool {
    input.bytes.windows(word.len()).any(|window| window == word)
}

struct Inputs {
    all: Vec<Input>,
    room: usize,
}

impl Inputs {
    fn add(&mut self, name: String, reader: impl Read) -> Result<(), CliError> {
        let mut bytes = Vec::new();
        reader.take(self.room as u64 + 1).read_to_end(&mut bytes).map_err(CliError::io(format!("read {name}")))?;
        self.room = self.room.checked_sub(bytes.len()).ok_or_else(|| {
            let cause = format!("with {name} the manifests exceed the limit of {} MiB", MAX_BYTES >> 20);
            CliError::refused(cause, "Split them into several plans.")
        })?;
        self.all.push(Input { name, bytes: bytes.into() });
        Ok(())
    }
}

fn kustomize(folder: &Path) -> Result<Vec<u8>, CliError> {
    for (program, verb) in [("kustomize", "build"), ("kubectl", "kustomize")] {
        let built = match Command::new(program).args([verb, "--"]).arg(folder).stdin(Stdio::null()).output() {
            Err(error) if error.kind() == ErrorKind::NotFound => continue,
            built => built.map_err(CliError::io(format!("run {program}")))?,
        };
        let complaint = String::from_utf8_lossy(&built.stderr);
        if !built.status.success() {
            return Err(CliError::refused(format!("`{program} {verb} {}` failed", folder.display()), complaint.trim()));
        } else if !complaint.trim().is_empty() {
            output::warn(&format!("{program}: {}", complaint.trim()));
        }
        return Ok(built.stdout);
    }
    Err(CliError::refused("-k needs kustomize or kubectl, and neither is on the PATH", "Install one of them."))
}
