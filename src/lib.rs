//! kubeplan plans, approves and executes Kubernetes changes, with diffs from the API server's own dry run.
//!
//! The product's interfaces are its HTTP API and its command line. The library exposes only the entry point.

mod auth;
mod change;
mod cli;
mod cluster;
mod config;
mod cpu;
mod diff;
mod executor;
mod forge;
mod http;
mod impact;
mod keyring;
mod manifest;
mod metrics;
mod notify;
mod object;
mod plan;
mod planner;
mod predict;
mod render;
mod server;
mod service;
mod settings;
mod store;
mod wire;

/// Runs the `kubeplan` command with this process's arguments.
pub fn run() -> std::process::ExitCode {
    // Fails only when the embedding program has chosen a provider already, which serves as well.
    #[expect(deprecated, reason = "the alternative, aws-lc, needs more than a C compiler on some platforms")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    cli::run()
}
