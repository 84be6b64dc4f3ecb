//! The command line.

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::server::{self, ServeArgs};

#[derive(Debug, Parser)]
#[command(name = "kubeplan", version, about)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// Run the service
    Serve(ServeArgs),
}

pub fn run() -> ExitCode {
    let Command::Serve(args) = Cli::parse().command;
    let served = tokio::runtime::Runtime::new()
        .map_err(|error| error.to_string())
        .and_then(|runtime| runtime.block_on(server::serve(args)).map_err(|error| error.to_string()));
    match served {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
