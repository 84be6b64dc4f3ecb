//! Drives the built binary from outside, against a real control plane and real databases.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod cli;
mod deploy;
mod engine;
mod faults;
mod harness;
mod identity;
mod input;
mod project;
mod service;
mod truth;
mod ui;
