//! The command line. It reaches the service only through its HTTP API.

mod api;
mod args;
mod chart;
mod commands;
mod error;
mod files;
mod options;
mod output;
mod project;
mod report;
mod selector;
mod view;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use crate::server;
use args::{Cli, Command};
use commands::{comment, diff, execute, history, list, login, plan, render, review, rollout, sets, token, wait};
use error::CliError;

/// How a command ended. The numbers are those of `terraform plan`, except where `kubectl diff` has its own.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct Exit(u8);

impl Exit {
    const SUCCESS: Self = Self(0);
    const FAILURE: Self = Self(1);
    const CHANGES: Self = Self(2);
    const UNFINISHED: Self = Self(3);
    const DIFF_CHANGES: Self = Self(1);
    const DIFF_FAILURE: Self = Self(2);

    fn success_if(good: bool) -> Self {
        if good { Self::SUCCESS } else { Self::FAILURE }
    }
}

pub fn run() -> ExitCode {
    // A mistyped flag must not exit with the code that means "there are changes".
    let is_diff = std::env::args_os().nth(1).is_some_and(|verb| verb == "diff");
    let failure = if is_diff { Exit::DIFF_FAILURE } else { Exit::FAILURE };
    let exit = match Cli::try_parse() {
        Ok(cli) => start(cli.command).unwrap_or_else(|error| {
            output::error(&error.to_string());
            failure
        }),
        Err(usage) => {
            let _ = usage.print();
            if usage.use_stderr() { failure } else { Exit::SUCCESS }
        }
    };
    ExitCode::from(exit.0)
}

fn start(command: Command) -> Result<Exit, CliError> {
    let runtime = tokio::runtime::Runtime::new().map_err(CliError::io("start threads"))?;
    runtime.block_on(dispatch(command))
}

async fn dispatch(command: Command) -> Result<Exit, CliError> {
    match command {
        Command::Plan(args) => plan::plan(args).await,
        Command::List(args) => list::list(args).await,
        Command::Show(args) => review::show(args).await,
        Command::Approve(args) => review::approve(args).await,
        Command::Reject(args) => review::reject(args).await,
        Command::Execute(args) => execute::execute(args).await,
        Command::Wait(args) => wait::wait(args).await,
        Command::Cancel(args) => review::cancel(args).await,
        Command::Replan(args) => plan::replan(args).await,
        Command::Revert(args) => plan::revert(args).await,
        Command::Destroy(args) => plan::destroy(args).await,
        Command::Comment(args) => comment::comment(args).await,
        Command::Rollout(command) => rollout::run(command).await,
        Command::Sets(args) => sets::sets(args).await,
        Command::Drift(args) => sets::drift(args).await,
        Command::History(args) => history::history(args).await,
        Command::Audit(args) => list::audit(args).await,
        Command::Diff(args) => diff::diff(args).await,
        Command::Render(args) => render::render(args).await,
        Command::Login(args) => login::login(args).await,
        Command::Logout(args) => login::logout(&args),
        Command::Whoami(args) => login::whoami(args).await,
        Command::Token(command) => token::run(command).await,
        Command::Serve(args) => Ok(server::serve(args).await.map(|()| Exit::SUCCESS)?),
        Command::Backup { to, storage } => {
            if !server::backup(storage, &to).await?.with_key {
                output::warn("the encryption key is not in the data directory, so keep it some other way");
            }
            output::print(&format!("Backed up. To restore: kubeplan serve --data-dir {}\n", to.display()))
                .map(|()| Exit::SUCCESS)
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "kubeplan", &mut script);
            output::data(&String::from_utf8_lossy(&script)).map(|()| Exit::SUCCESS)
        }
    }
}
