//! A repository's `kubeplan.yaml`: its apps, their targets, and the stages in which a change reaches them.

mod file;
mod render;
mod targets;
#[cfg(test)]
mod tests;
mod touched;

use std::collections::BTreeSet;
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

pub use file::schema;
use file::{App, File};
pub use render::{Rendered, Renderer};
pub use targets::Instance;
use targets::{Located, Mistake};
use touched::Changes;

use super::CliError;
use crate::forge::Job;
use crate::plan::rollout::Pace;
use crate::settings;
use crate::wire::ClusterInfo;

const LARGEST: u64 = 1 << 20;

pub struct Project {
    path: PathBuf,
    text: String,
    file: File,
}

impl Project {
    pub fn load(path: &Path) -> Result<Self, CliError> {
        let shown = path.display();
        if !path.exists() {
            let advice = "It lists a repository's apps and stages. If it is elsewhere, name it with -f.";
            return Err(CliError::refused(format!("there is no file {shown}"), advice));
        }
        let mut text = String::new();
        let read = fs::File::open(path).and_then(|file| file.take(LARGEST + 1).read_to_string(&mut text));
        if read.map_err(CliError::io(format!("read {shown}")))? as u64 > LARGEST {
            return Err(CliError::refused(format!("{shown} is larger than 1 MiB"), "Split it into several files."));
        }
        Self::parse(path, text)
    }

    fn parse(path: &Path, text: String) -> Result<Self, CliError> {
        match settings::read(&text) {
            Ok(file) => Ok(Self { path: path.to_owned(), text, file }),
            Err((line, message)) => Err(CliError::Mistake { file: path.to_owned(), line, message }),
        }
    }

    pub fn name(&self) -> Option<&str> {
        self.file.name.as_deref()
    }

    /// The name and pace of each stage.
    pub fn stages(&self) -> impl Iterator<Item = (&str, Pace)> {
        self.file.stages.iter().map(|it| (it.name.as_str(), Pace::new(it.concurrency, it.tolerance, it.soak)))
    }

    /// Every app on each of its targets, in the order of the stages.
    pub fn instances(&self, clusters: &[ClusterInfo]) -> Result<Vec<Instance>, CliError> {
        targets::instances(&self.file, clusters).map_err(|mistake| self.error(mistake))
    }

    pub fn apps(&self) -> BTreeSet<String> {
        self.file.apps.iter().map(|app| app.name.clone()).collect()
    }

    /// The apps that a change since this commit can have touched.
    pub fn apps_touched(&self, all: &[Instance], since: &str, job: Option<&Job>) -> Result<BTreeSet<String>, CliError> {
        let changes = Changes::since(since, &self.beside("."), job)?;
        let Some(changes) = changes.filter(|changes| !changes.touch([self.path.clone()])) else {
            return Ok(self.apps());
        };
        let is_touched = |(position, app): &(usize, &App)| {
            let own = all.iter().filter(|instance| instance.app == *position);
            let paths: BTreeSet<_> = own.flat_map(Instance::paths).map(|path| self.beside(&path.text)).collect();
            changes.touch(paths.into_iter().chain(app.chart.iter().map(|chart| self.beside(chart))))
        };
        Ok(self.file.apps.iter().enumerate().filter(is_touched).map(|(_, app)| app.name.clone()).collect())
    }

    fn beside(&self, path: &str) -> PathBuf {
        self.path.with_file_name("").join(path)
    }

    /// The app's chart, if it is meant to be a folder or an archive.
    fn local_chart(&self, app: &App) -> Option<PathBuf> {
        let chart = app.chart.as_ref().filter(|_| app.repo.is_none())?;
        let path = self.beside(chart);
        (path.exists() || chart.starts_with(['.', '/']) || !chart.contains('/')).then_some(path)
    }

    fn existing(&self, path: &Located) -> Result<PathBuf, CliError> {
        let found = self.beside(&path.text);
        if path.text.is_empty() || path.text == "-" || !found.exists() {
            let message = format!("there is no file or folder {:?}", found.display().to_string());
            return Err(self.error(Mistake { place: path.place.clone(), message }));
        }
        Ok(found)
    }

    fn error(&self, Mistake { place, message }: Mistake) -> CliError {
        CliError::Mistake { file: self.path.clone(), line: settings::line_of(&self.text, &place), message }
    }
}

impl Instance {
    fn paths(&self) -> impl Iterator<Item = &Located> {
        self.files.iter().chain(&self.kustomize).chain(&self.values)
    }
}
