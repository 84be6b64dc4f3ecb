//! Whether the workloads of a plan that has been executed are ready just now.

use std::time::Duration;

use futures::{StreamExt, stream};

use crate::change::problem::Problem;
use crate::change::secrets;
use crate::change::step::{Desired, Step};
use crate::cluster::{Cluster, Reader};
use crate::object::GroupKind;
use crate::plan::readiness::{self, Readiness};
use crate::plan::{Action, PlanObject, PlanOptions};

const WORKLOADS: [GroupKind; 4] = [
    GroupKind::new("apps", "Deployment"),
    GroupKind::new("apps", "StatefulSet"),
    GroupKind::new("apps", "DaemonSet"),
    GroupKind::new("apps", "ReplicaSet"),
];

pub struct Unready {
    pub message: String,
    /// How long it may take to get ready. Zero when it has failed.
    pub patience: Duration,
}

/// The workload that has the least time left, if any is not ready. Unchanged ones count too, since a change to their
/// configuration can break them.
pub async fn least_ready(
    cluster: &Cluster,
    options: &PlanOptions,
    objects: &[PlanObject],
    steps: &[Step],
) -> Option<Unready> {
    let wanted: Vec<_> = steps.iter().filter_map(|step| step.desired.clone()).collect();
    secrets::share(cluster, options, &wanted, Vec::new()).await;
    let staying =
        objects.iter().zip(steps).filter(|(object, _)| object.action != Action::Delete && object.hook.is_none());
    let watched: Vec<_> = staying.filter_map(|(_, step)| step.desired.as_deref()).filter(|it| is_watched(it)).collect();
    let reader = Reader::new(cluster, watched.iter().map(|desired| &desired.target));
    let checks: Vec<_> = watched.iter().map(|desired| check(&reader, desired)).collect();
    let results: Vec<_> = stream::iter(checks).buffered(cluster.concurrency()).collect().await;
    results.into_iter().flatten().min_by_key(|unready| unready.patience)
}

/// Jobs end, and are often cleared away.
fn is_watched(desired: &Desired) -> bool {
    let resource = &desired.target.resource;
    let is_awaited = desired.options.wait && !resource.is(GroupKind::JOB) && !resource.is_awaited();
    is_awaited || WORKLOADS.contains(&resource.group_kind())
}

async fn check(reader: &Reader, desired: &Desired) -> Option<Unready> {
    let Desired { target, options, .. } = desired;
    let read = reader.read(target).await.and_then(|live| live.map(|live| live.value(&target.resource)).transpose());
    let readiness = match read {
        Ok(Some(object)) => {
            readiness::check(&object, options.wait_for.as_ref().filter(|_| options.wait), &desired.mask())
        }
        Ok(None) => Readiness::Failed("it was deleted".to_owned()),
        Err(error) => Readiness::Waiting(format!("it cannot be read ({})", Problem::of_read(&error).reason)),
    };
    let (what, patience) = match readiness {
        Readiness::Ready => return None,
        Readiness::Waiting(what) => (what, options.timeout.0),
        Readiness::Failed(what) => (what, Duration::ZERO),
    };
    Some(Unready { message: format!("{}: {what}", target.object_ref()), patience })
}
