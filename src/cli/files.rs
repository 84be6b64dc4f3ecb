//! Gathers manifests from files, folders, standard input and kustomize.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use walkdir::WalkDir;

use super::{CliError, output};
use crate::manifest::{Input, MAX_BYTES};

const EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];

#[derive(Debug, clap::Args)]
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
}

impl Files {
    pub fn are_given(&self) -> bool {
        !self.paths.is_empty() || !self.kustomize.is_empty()
    }

    /// A folder with no manifests is taken for a mistake, unless `allow_empty`.
    pub fn read(&self, allow_empty: bool) -> Result<Vec<Input>, CliError> {
        if !self.are_given() {
            return Err(CliError::refused("no manifests are named", "Pass -f FILE, -f DIR, -f - or -k DIR."));
        }
        let mut inputs = Inputs { all: Vec::new(), room: MAX_BYTES };
        for path in &self.paths {
            if path == "-" {
                inputs.add("stdin".into(), io::stdin())?;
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
        Ok(inputs.all)
    }

    fn files_at(&self, path: &Path, allow_empty: bool) -> Result<Vec<PathBuf>, CliError> {
        let shown = path.display();
        if path.to_string_lossy().contains("://") && !path.exists() {
            return Err(CliError::refused("-f takes no URL", "Download it first: curl -fsSL URL | kubeplan ... -f -"));
        } else if !path.is_dir() {
            return Ok(vec![path.to_owned()]);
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
