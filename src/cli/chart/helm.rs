//! Runs the user's `helm`, 3 or 4. It is never asked to reach a cluster.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;

use tempfile::TempDir;

use super::ChartArgs;
use crate::cli::{CliError, output};
use crate::planner::Capabilities;

#[derive(Clone)]
pub struct Helm {
    /// A folder or an archive.
    chart: PathBuf,
    /// The values, and the user's own arguments.
    arguments: Vec<OsString>,
    /// Holds what can be had only once: a download, and values from a pipe.
    _folder: Arc<TempDir>,
}

pub struct Printed {
    pub text: String,
    warnings: String,
}

impl Printed {
    pub fn show_warnings(&self) {
        if !self.warnings.is_empty() {
            output::warn(&format!("helm: {}", self.warnings));
        }
    }
}

impl Helm {
    pub fn prepare(chart: &str, args: &ChartArgs) -> Result<Self, CliError> {
        let folder = private_folder().map_err(CliError::io("make a temporary folder"))?;
        let mut arguments = Vec::new();
        for file in &args.values {
            arguments.push(joined("--values=", &rereadable(file, folder.path())?));
        }
        for pair in &args.value_file {
            let (key, file) = pair.split_once('=').ok_or_else(|| {
                CliError::refused(format!("--value-file {pair} names no file"), "It reads like KEY=FILE.")
            })?;
            arguments.push(joined(&format!("--set-file={key}="), &rereadable(file, folder.path())?));
        }
        let singles = [("set", &args.value), ("set-string", &args.value_string), ("set-json", &args.value_json)];
        for (flag, pairs) in singles {
            arguments.extend(pairs.iter().map(|pair| format!("--{flag}={pair}").into()));
        }
        arguments.extend(args.helm_arg.iter().map(OsString::from));

        let chart = if args.chart_repo.is_none() && Path::new(chart).exists() {
            chart.into()
        } else {
            pull(chart, args, &folder.path().join("chart"))?
        };
        Ok(Self { chart, arguments, _folder: folder.into() })
    }

    pub fn with_values(&self, files: &[PathBuf], pairs: &[String]) -> Self {
        let mut helm = self.clone();
        helm.arguments.extend(files.iter().map(|file| joined("--values=", file)));
        helm.arguments.extend(pairs.iter().map(|pair| format!("--set={pair}").into()));
        helm
    }

    pub fn name_and_version(&self) -> Result<(String, String), CliError> {
        #[derive(serde::Deserialize)]
        struct Metadata {
            name: String,
            version: String,
        }
        let printed = run("show chart", helm(["show", "chart", "--"]).arg(&self.chart))?;
        let Metadata { name, version } = serde_saphyr::from_str(&printed.text).map_err(|_| {
            CliError::refused("`helm show chart` printed no name and version", "Check the chart's Chart.yaml.")
        })?;
        Ok((name, version))
    }

    pub fn template(&self, release: &str, target: &Capabilities) -> Result<Printed, CliError> {
        let mut command = helm(["template", "--include-crds"]);
        command.arg(format!("--namespace={}", target.namespace));
        command.args(target.installed.then_some("--is-upgrade"));
        if !target.kube_version.is_empty() {
            command.arg(format!("--kube-version={}", target.kube_version));
        }
        command.args(target.api_versions.iter().map(|api_version| format!("--api-versions={api_version}")));
        run("template", command.args(&self.arguments).args(["--", release]).arg(&self.chart))
    }
}

/// Values can be secrets.
fn private_folder() -> io::Result<TempDir> {
    use std::os::unix::fs::PermissionsExt;
    tempfile::Builder::new().prefix("kubeplan-").permissions(fs::Permissions::from_mode(0o700)).tempdir()
}

fn joined(flag: &str, path: &Path) -> OsString {
    let mut argument = OsString::from(flag);
    argument.push(path);
    argument
}

/// The file itself, or a copy if it is a pipe. A second render would find that empty, and take its values for random.
fn rereadable(file: &str, folder: &Path) -> Result<PathBuf, CliError> {
    let is_descriptor = file.starts_with("/dev/");
    let is_pipe = fs::metadata(file).is_ok_and(|found| !found.is_file() && !found.is_dir());
    if file != "-" && !is_descriptor && !is_pipe {
        return Ok(file.into());
    }
    let copy = || -> io::Result<PathBuf> {
        let (mut copy, path) = tempfile::NamedTempFile::new_in(folder)?.keep()?;
        match file {
            "-" => io::copy(&mut io::stdin(), &mut copy)?,
            _ => io::copy(&mut File::open(file)?, &mut copy)?,
        };
        Ok(path)
    };
    copy().map_err(CliError::io(format!("read {file}")))
}

/// Downloads once, so that every render is of the same version.
fn pull(chart: &str, args: &ChartArgs, folder: &Path) -> Result<PathBuf, CliError> {
    if args.chart_repo.is_none() && (chart.starts_with(['.', '/']) || !chart.contains('/')) {
        let advice = "--chart takes a folder, an archive, REPO/NAME, a URL, oci://HOST/PATH, or a name with --repo.";
        return Err(CliError::refused(format!("there is no folder or file {chart:?}"), advice));
    }
    fs::create_dir(folder).map_err(CliError::io("make a temporary folder"))?;
    let mut command = helm(["pull"]);
    command.arg(joined("--destination=", folder));
    command.args(args.chart_repo.iter().map(|url| format!("--repo={url}")));
    command.args(args.chart_version.iter().map(|version| format!("--version={version}")));
    command.args(args.plain_http.then_some("--plain-http"));
    run("pull", command.args(["--", chart]))?;
    let archive = fs::read_dir(folder).and_then(|mut files| files.next().unwrap_or(Err(ErrorKind::NotFound.into())));
    Ok(archive.map_err(CliError::io("find the chart that helm pulled"))?.path())
}

fn helm<const N: usize>(words: [&str; N]) -> Command {
    let mut command = Command::new("helm");
    command.args(words).stdin(Stdio::null());
    command
}

/// Errors name only the verb, because the arguments can hold secrets.
fn run(verb: &str, command: &mut Command) -> Result<Printed, CliError> {
    let ended = match command.output() {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            return Err(CliError::refused("--chart needs helm, which is not on the PATH", "Install Helm 3 or 4."));
        }
        ended => ended.map_err(CliError::io("run helm"))?,
    };
    let warnings = String::from_utf8_lossy(&ended.stderr).trim().to_owned();
    if !ended.status.success() {
        return Err(CliError::refused(format!("`helm {verb}` failed"), warnings));
    }
    let text = String::from_utf8(ended.stdout).map_err(|_| {
        CliError::refused(format!("`helm {verb}` printed what is not UTF-8"), "Encode binary values with b64enc.")
    })?;
    Ok(Printed { text, warnings })
}
