//! How many jobs a replica runs at once. Each cluster has its own slots, so one that hangs holds up no other.

use std::collections::HashMap;
use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::store::JobKind;

/// Executions mostly wait, for the cluster or for workloads to be ready.
const AT_ONCE: [(JobKind, usize); 2] = [(JobKind::Plan, 16), (JobKind::Execute, 64)];

pub(super) struct Slots(HashMap<String, HashMap<JobKind, Arc<Semaphore>>>);

impl Slots {
    pub fn new<'a>(clusters: impl Iterator<Item = &'a str>) -> Self {
        let by_kind = || HashMap::from(AT_ONCE.map(|(kind, count)| (kind, Arc::new(Semaphore::new(count)))));
        Self(clusters.map(|cluster| (cluster.to_owned(), by_kind())).collect())
    }

    fn of(&self, kind: JobKind, cluster: &str) -> Option<&Arc<Semaphore>> {
        self.0.get(cluster)?.get(&kind)
    }

    /// A job for a cluster that is no longer configured needs no slot: it fails at once.
    pub fn has_room(&self, kind: JobKind, cluster: &str) -> bool {
        self.of(kind, cluster).is_none_or(|slots| slots.available_permits() > 0)
    }

    pub fn take(&self, kind: JobKind, cluster: &str) -> Option<OwnedSemaphorePermit> {
        self.of(kind, cluster)?.clone().try_acquire_owned().ok()
    }
}
