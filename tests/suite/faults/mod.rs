//! Executions under crashes, restarts, a bad network and competing replicas. docs/faults.md states the promises.

mod fleet;
mod ledger;
mod replicas;
mod storm;
