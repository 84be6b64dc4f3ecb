//! Drives the built binary from outside, against a real control plane and real databases.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod cli;
mod deploy;
mod engine;
mod faults;
mod harness;
mod helm;
mod identity;
mod impact;
mod infrastructure;
mod input;
mod order;
mod project;
mod rollouts;
mod service;
mod sets;
mod takeover;
mod trust;
mod truth;
mod ui;
