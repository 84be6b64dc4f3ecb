//! The verb that prints manifests as they are read.

use crate::cli::files::Files;
use crate::cli::{CliError, Exit, output};
use crate::manifest::{self, Manifest};
use crate::plan::options::Order;

#[derive(Debug, clap::Args)]
pub struct RenderArgs {
    #[command(flatten)]
    files: Files,
    /// dependency or alphabetical
    #[arg(long, default_value = "dependency")]
    order: Order,
}

pub fn render(args: &RenderArgs) -> Result<Exit, CliError> {
    let manifests = manifest::read(&args.files.read(false)?)?;
    for Manifest { source, warnings, problem, .. } in &manifests {
        warnings.iter().for_each(|warning| output::warn(&format!("{source}: {warning}")));
        problem.iter().for_each(|problem| output::error(&format!("{source}: {problem}")));
    }
    if manifests.iter().any(|manifest| manifest.problem.is_some()) {
        return Ok(Exit::FAILURE);
    }
    output::data(&manifest::render(&manifests, args.order == Order::Dependency)).map(|()| Exit::SUCCESS)
}
