//! Which files have changed since a commit, and whether an app is made from any of them.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;
use walkdir::WalkDir;

use crate::cli::{CliError, output};
use crate::forge::Job;

/// Files that name other files and folders.
const INDEXES: [&str; 4] = ["kustomization.yaml", "kustomization.yml", "Kustomization", "Chart.yaml"];

/// Absolute paths, of deleted files too.
pub struct Changes(Vec<PathBuf>);

impl Changes {
    /// What differs between the work tree and the commit at which it left `since`. None if that is `auto`, and the CI
    /// job has no commit to start from.
    pub fn since(since: &str, folder: &Path, job: Option<&Job>) -> Result<Option<Self>, CliError> {
        let commit = match since {
            "auto" => base_of(job, folder),
            _ => Some(resolve(since, folder)?),
        };
        let Some(commit) = commit else {
            output::warn("the commit that this job starts from is unknown, so all apps count as changed");
            return Ok(None);
        };
        // A shallow clone has no common ancestor, and then more apps count as changed.
        let start = git(folder, &["merge-base", &commit, "HEAD"]).map_or(commit, |found| line(&found));
        let root = PathBuf::from(line(&git(folder, &["rev-parse", "--show-toplevel"])?));
        let mut names = git(&root, &["diff", "--name-only", "--no-renames", "-z", &start, "--"])?;
        names.extend(git(&root, &["ls-files", "--others", "--exclude-standard", "-z"])?);
        let names = names.split(|byte| *byte == 0).filter(|name| !name.is_empty());
        Ok(Some(Self(names.map(|name| root.join(OsStr::from_bytes(name))).collect())))
    }

    /// Whether one of these files or folders has changed, or anything that they lead to.
    pub fn touch(&self, paths: impl IntoIterator<Item = PathBuf>) -> bool {
        let mut left = Vec::from_iter(paths);
        let mut seen = HashSet::new();
        while let Some(path) = left.pop() {
            let own = located(&path);
            // For a submodule, git names only its folder.
            let holds = |changed: &PathBuf| changed.starts_with(&own) || own.starts_with(changed);
            let mut links = path.ancestors().filter(|above| above.is_symlink()).map(located);
            if self.0.iter().any(holds) || links.any(|link| self.0.contains(&link)) {
                return true;
            } else if !seen.insert(own) {
                continue;
            }
            for entry in WalkDir::new(&path).into_iter().flatten() {
                if entry.path_is_symlink() {
                    left.extend(entry.path().canonicalize());
                } else if INDEXES.iter().any(|name| entry.file_name() == *name) {
                    left.extend(named_in(entry.path()));
                }
            }
        }
        false
    }
}

/// Where git has it, or had it: a link itself, and not what it points to.
fn located(path: &Path) -> PathBuf {
    match (path.canonicalize(), path.parent().zip(path.file_name())) {
        (Ok(real), _) if !path.is_symlink() => real,
        (_, Some((parent, name))) => located(&Path::new(".").join(parent)).join(name),
        (_, None) => path.to_owned(),
    }
}

/// Any text in a kustomization or a Chart.yaml may be a path, also after `KEY=` or `file://`. Taking too many only
/// plans an app that has not changed.
fn named_in(index: &Path) -> Vec<PathBuf> {
    let content = fs::read_to_string(index).ok().and_then(|text| serde_saphyr::from_str::<Value>(&text).ok());
    let mut left = Vec::from_iter(content);
    let mut paths = Vec::new();
    while let Some(value) = left.pop() {
        match value {
            Value::Array(items) => left.extend(items),
            Value::Object(map) => left.extend(map.into_values()),
            Value::String(text) => {
                let path = text.split_once('=').map_or(text.as_str(), |(_, path)| path).trim_start_matches("file://");
                // A patch has paths too, such as `/spec/replicas` and `/`.
                paths.extend(Path::new(path).is_relative().then(|| index.with_file_name(path)));
            }
            _ => {}
        }
    }
    paths
}

fn resolve(name: &str, folder: &Path) -> Result<String, CliError> {
    let found = git(folder, &["rev-parse", "--verify", "--end-of-options", &format!("{name}^{{commit}}")]);
    found.map(|commit| line(&commit)).map_err(|error| match error {
        CliError::Refused { advice, .. } => CliError::refused(format!("--since: git finds no commit {name:?}"), advice),
        other => other,
    })
}

/// CI systems check out a single commit, so the one to start from may have to be fetched.
fn base_of(job: Option<&Job>, folder: &Path) -> Option<String> {
    let base = job?.base.as_deref()?;
    if resolve(base, folder).is_err() {
        git(folder, &["fetch", "--quiet", "--depth=1", "--end-of-options", "origin", base]).ok()?;
    }
    resolve(base, folder).ok()
}

fn line(printed: &[u8]) -> String {
    String::from_utf8_lossy(printed).trim_end_matches('\n').to_owned()
}

fn git(folder: &Path, arguments: &[&str]) -> Result<Vec<u8>, CliError> {
    let ended = Command::new("git").arg("-C").arg(folder).args(arguments).stdin(Stdio::null()).output();
    let ended = ended.map_err(CliError::io("run git, which --since needs"))?;
    if !ended.status.success() {
        return Err(CliError::refused(format!("`git {}` failed", arguments.join(" ")), line(&ended.stderr)));
    }
    Ok(ended.stdout)
}
