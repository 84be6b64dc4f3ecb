//! Objects of a kind that a controller will define during the execution.

use std::sync::Arc;

use super::problem::Problem;
use super::step::Desired;
use crate::cluster::Cluster;
use crate::object::{Address, put, take};
use crate::plan::Reason;

/// What is wanted of the object, with its real address. `None` while the cluster does not serve its kind.
pub async fn resolve(cluster: &Cluster, desired: &Desired) -> Result<Option<Desired>, Problem> {
    let Address { resource: awaited, namespace, name } = &desired.target;
    let served = cluster.kinds(&awaited.api_version, &[&awaited.kind]).await;
    let served = served.map_err(|error| Problem::of_read(&error))?;
    let Some(resource) = served.iter().map(|served| &served.resource).find(|served| served.kind == awaited.kind) else {
        return Ok(None);
    };
    let mut manifest = desired.manifest();
    let namespace = namespace.clone().filter(|_| resource.namespaced);
    match &namespace {
        Some(namespace) => put(&mut manifest, &["metadata", "namespace"], namespace.as_str()),
        // It was planned and approved for that namespace, and its author may have no say outside it.
        None if !manifest["metadata"]["namespace"].is_null() => {
            let problem =
                Problem::new(Reason::Invalid, "it names a namespace, but its kind turned out to be cluster-scoped");
            return Err(problem.at("metadata.namespace").advise("Plan again, now that the kind exists."));
        }
        None => {}
    }
    if resource.has_status {
        take(&mut manifest, &["status"]);
    }
    let target = Address { resource: resource.clone(), namespace, name: name.clone() };
    let mut resolved = Desired::new(target, desired.options.clone(), &manifest);
    resolved.recreate = desired.recreate;
    resolved.set_mask(desired.mask());
    Ok(Some(resolved))
}

/// For an object that may have been written already. One that cannot be resolved stays as it is.
pub async fn resolve_in_place(cluster: &Cluster, desired: &mut Arc<Desired>) {
    if desired.target.resource.is_awaited()
        && let Ok(Some(served)) = resolve(cluster, desired).await
    {
        *desired = Arc::new(served);
    }
}
