//! What a step can show on GitHub Actions without a token: outputs, the job summary and annotations.

use std::borrow::Cow;
use std::fs::OpenOptions;
use std::io::{self, Write};
use std::path::Path;

use super::variable;
use crate::plan::{Action, Execution, Plan, PlanHeader, PlanObject, PlanState, Severity};
use crate::render::{markdown, printable, wording};

/// The most that one step may add to the job summary.
const SUMMARY_LIMIT: usize = 1 << 20;
/// GitHub shows no more annotations of one level for one step.
const MOST_ANNOTATIONS: usize = 10;

pub fn is_running() -> bool {
    variable("GITHUB_ACTIONS").is_some()
}

/// What a step tells later steps of its plan or rollout.
pub struct Outputs<'a> {
    pub id: &'a str,
    pub state: PlanState,
    pub digest: &'a str,
    pub url: &'a str,
    pub changes: usize,
    pub errors: usize,
}

/// Sets the step's outputs and adds the plan to the job summary.
pub fn record(plan: &Plan, execution: Option<&Execution>) -> io::Result<()> {
    let PlanHeader { id, state, digest, url, summary, .. } = &plan.header;
    let outputs = Outputs { id, state: *state, digest, url, changes: summary.writes(), errors: summary.error };
    record_step(&outputs, |room| markdown::plan(plan, execution, room))
}

/// `summary` gives Markdown for the room that the job summary has left.
pub fn record_step(outputs: &Outputs, summary: impl FnOnce(usize) -> String) -> io::Result<()> {
    let append = |path| OpenOptions::new().append(true).create(true).open(path);
    if let Some(path) = variable("GITHUB_OUTPUT") {
        let Outputs { id, state, digest, url, changes, errors } = outputs;
        let [id, digest, url] = [id, digest, url].map(|text| printable(text));
        let lines = format!("id={id}\nstate={state}\ndigest={digest}\nurl={url}\nchanges={changes}\nerrors={errors}\n");
        append(path)?.write_all(lines.as_bytes())?;
    }
    if let Some(path) = variable("GITHUB_STEP_SUMMARY") {
        let mut file = append(path)?;
        let used = usize::try_from(file.metadata()?.len()).unwrap_or(usize::MAX);
        writeln!(file, "{}", summary((SUMMARY_LIMIT - 1).saturating_sub(used)))?;
    }
    Ok(())
}

/// Workflow commands that mark lines: first those of findings, then the failing ones.
pub fn annotations(objects: &[PlanObject]) -> String {
    let mark = |level, object: &PlanObject, line: Option<usize>, message: &str| {
        let place = object.source.as_ref().map(|source| (&*source.file, line.unwrap_or(source.line)));
        command(level, &wording::name(&object.object), place, message)
    };
    let findings = |severity: Severity| {
        let all = objects.iter().flat_map(|object| object.findings.iter().map(move |finding| (object, finding)));
        let chosen = all.filter(move |(_, finding)| finding.severity == severity);
        chosen.map(move |(object, finding)| mark("warning", object, None, &format!("{severity}: {}", finding.message)))
    };
    let errors = objects.iter().filter(|object| object.action == Action::Error).filter_map(|object| {
        let error = object.error.as_ref()?;
        Some(mark("error", object, error.line, &error.message))
    });
    // Findings are warnings, since they fail no job, and so leave the errors their room.
    let warnings = findings(Severity::Breaking).chain(findings(Severity::Caution));
    warnings.take(MOST_ANNOTATIONS).chain(errors.take(MOST_ANNOTATIONS)).collect()
}

/// Marks one error.
pub fn annotation(title: &str, place: Option<(&str, usize)>, message: &str) -> String {
    command("error", title, place, message)
}

/// A place in generated input is left out, because the repository has no such file.
fn command(level: &str, title: &str, place: Option<(&str, usize)>, message: &str) -> String {
    let data = |text: &str| printable(text).replace('%', "%25");
    let property = |text: &str| data(text).replace(':', "%3A").replace(',', "%2C");
    let place = place.and_then(|(file, line)| Some(format!("file={},line={line},", property(&in_workspace(file)?))));
    format!("::{level} {}title={}::{}\n", place.unwrap_or_default(), property(title), data(message))
}

fn in_workspace(file: &str) -> Option<String> {
    let workspace = Path::new(&variable("GITHUB_WORKSPACE")?).canonicalize().ok()?;
    Some(Path::new(file).canonicalize().ok()?.strip_prefix(workspace).ok()?.to_str()?.to_owned())
}

/// Keeps the runner from reading a manifest's text in the log as a command: `::name` at the start of a line, however
/// indented, or `##[name]` anywhere.
pub fn defuse(log: &str) -> Cow<'_, str> {
    if !log.contains("::") && !log.contains("##[") {
        return Cow::Borrowed(log);
    }
    let line = |line: &str| {
        let line = line.replace("##[", r"##\[");
        if line.trim_start().starts_with("::") { line.replacen("::", r"\::", 1) } else { line }
    };
    Cow::Owned(log.split_inclusive('\n').map(line).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_cannot_become_a_workflow_command() {
        assert_eq!(defuse("a::b\n   ::add-mask::x\n+ ##[error]y\n"), "a::b\n   \\::add-mask::x\n+ ##\\[error]y\n");
        assert_eq!(annotation("Role a:b,c", None, "50%\n::x"), "::error title=Role a%3Ab%2Cc::50%25\\n::x\n");
    }
}
