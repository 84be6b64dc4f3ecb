//! Results go to standard output, and everything else to standard error. Colour, advice and progress bars appear only
//! on a terminal.

use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use anstream::{AutoStream, ColorChoice};
use anstyle::AnsiColor;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;

use super::CliError;
use crate::forge::actions;
use crate::plan::{Execution, Plan};
use crate::render::text::Style;
use crate::render::{is_hidden, markdown, printable_lines, text};

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
    Markdown,
}

#[derive(Debug, Clone, Copy, clap::Args)]
pub struct Output {
    /// The form of the result
    #[arg(short = 'o', long = "output", default_value = "text", value_name = "FORMAT")]
    pub format: Format,
}

impl Output {
    pub fn plan(self, plan: &Plan, execution: Option<&Execution>) -> Result<(), CliError> {
        match self.format {
            Format::Text => print(&text::plan(plan, execution, style())),
            Format::Json => json(plan),
            Format::Markdown => data(&markdown::plan(plan, execution, markdown::GITHUB_LIMIT)),
        }
    }

    /// For a result with no Markdown form of its own.
    pub fn either(self, value: &impl Serialize, text: &str) -> Result<(), CliError> {
        match self.format {
            Format::Text => print(text),
            Format::Json => json(value),
            Format::Markdown => data(&markdown::verbatim(text)),
        }
    }
}

/// Follows `NO_COLOR`, `CLICOLOR_FORCE` and `TERM`.
pub fn style() -> Style {
    Style { color: AutoStream::choice(&io::stdout()) != ColorChoice::Never }
}

/// Prints text for people, which is printable already.
pub fn print(text: &str) -> Result<(), CliError> {
    if actions::is_running() { data(&actions::defuse(text)) } else { data(text) }
}

/// Prints exactly this. When the reader has gone, as `head` does, the command still ends its work.
pub fn data(text: &str) -> Result<(), CliError> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(CliError::io("write the output")(error)),
        _ => Ok(()),
    }
}

/// Prints JSON, with escapes for what a terminal or a CI runner would act on.
pub fn json(value: &impl Serialize) -> Result<(), CliError> {
    let json = serde_json::to_string_pretty(value).map_err(|error| CliError::io("write JSON")(error.into()))?;
    let mut safe = String::with_capacity(json.len() + 1);
    for character in json.chars() {
        if character > '~' && is_hidden(character) {
            safe.extend(character.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")));
        } else {
            safe.push(character);
        }
    }
    data(&(safe.replace("##[", "##\\u005b") + "\n"))
}

pub fn error(message: &str) {
    remark("error: ", AnsiColor::Red, message);
}

pub fn warn(message: &str) {
    remark("warning: ", AnsiColor::Yellow, message);
}

/// Something that belongs in a log too.
pub fn note(message: &str) {
    remark("", AnsiColor::White, message);
}

/// What a person might do next.
pub fn hint(message: &str) {
    if io::stderr().is_terminal() && io::stdout().is_terminal() {
        note(message);
    }
}

fn remark(label: &str, color: AnsiColor, message: &str) {
    let indent = format!("\n{}", " ".repeat(label.len()));
    let lines = printable_lines(message).collect::<Vec<_>>().join(&indent);
    let lines = if actions::is_running() { actions::defuse(&lines) } else { lines.as_str().into() };
    let look = color.on_default().bold();
    // There is nowhere left to report that standard error is closed.
    let _ = writeln!(anstream::stderr(), "{look}{label}{look:#}{lines}");
}

/// Whether there is someone to answer a question.
pub fn can_ask() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

pub fn confirm(question: &str) -> Result<bool, CliError> {
    let mut answer = String::new();
    let asked = write!(io::stderr(), "{question} [y/N] ").and_then(|()| io::stdin().read_line(&mut answer));
    asked.map_err(CliError::io("ask for confirmation"))?;
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}

/// Prints GitHub's workflow commands, which the runner reads from either stream.
pub fn workflow_commands(commands: &str) {
    if actions::is_running() {
        let _ = io::stderr().write_all(commands.as_bytes());
    }
}

/// A spinner that turns into a bar once it has a total, and vanishes when dropped.
pub struct Progress(ProgressBar);

impl Progress {
    pub fn start(activity: &'static str) -> Self {
        let bar = ProgressBar::new_spinner().with_message(activity).with_finish(ProgressFinish::AndClear);
        if !bar.is_hidden() {
            bar.enable_steady_tick(Duration::from_millis(120));
        }
        Self(bar)
    }

    /// For one of many tasks, which share a bar of their own.
    pub fn hidden() -> Self {
        Self(ProgressBar::hidden())
    }

    pub fn set(&self, activity: &'static str, done: usize, total: usize) {
        let template = if total == 0 { "{spinner} {msg}" } else { "{spinner} {msg} {bar:30} {pos}/{len} {elapsed}" };
        self.0.set_style(ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar()));
        self.0.set_message(activity);
        self.0.set_length(total as u64);
        self.0.set_position(done as u64);
    }

    /// Writes to standard error, above the bar.
    pub fn note(&self, message: &str) {
        self.0.suspend(|| note(message));
    }

    /// Prints above the bar.
    pub fn print(&self, text: &str) -> Result<(), CliError> {
        self.0.suspend(|| print(text))
    }
}
