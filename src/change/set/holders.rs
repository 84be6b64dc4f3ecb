//! Deleting a Namespace or a CRD deletes everything in it, which must not reach the members of another set.

use futures::{StreamExt, stream};

use super::{Extent, ID, PARENT_PREFIX, PART_OF, Set};
use crate::change::problem::Problem;
use crate::cluster::{ApiError, Call, Cluster, Live};
use crate::object::{Address, GroupKind, Resource, items};
use crate::plan::{PlanObject, PlanOptions};

/// The file in which a revert's manifests stand.
pub const REVERT_FILE: &str = "revert.yaml";
/// How many members a message names.
const NAMED: usize = 3;

/// Why an approved delete must not be sent now. A delete that a manifest asks for by name is the author's to judge.
pub async fn blocks_delete(
    cluster: &Cluster,
    options: &PlanOptions,
    planned: &PlanObject,
    target: &Address,
) -> Option<String> {
    if planned.source.as_ref().is_some_and(|source| source.file != REVERT_FILE) {
        return None;
    }
    let why = why_kept(cluster, Set::of_plan(options, cluster).as_ref(), target).await?;
    Some(format!("it is not deleted: {why}."))
}

/// Why the object has to stay for the sake of sets other than `own`. `None` if it need not.
pub async fn why_kept(cluster: &Cluster, own: Option<&Set>, target: &Address) -> Option<String> {
    let selector = own.map_or_else(|| PART_OF.to_owned(), |own| format!("{PART_OF},{PART_OF}!={}", own.id));
    let found = if target.resource.is(GroupKind::NAMESPACE) {
        Box::pin(in_namespace(cluster, own, &target.name, &selector)).await
    } else if target.resource.is(GroupKind::CRD) {
        Box::pin(of_definition(cluster, target, &selector)).await
    } else {
        return None;
    };
    match found {
        Ok(members) if members.is_empty() => None,
        Ok(members) => {
            let named = members.iter().take(NAMED).map(String::as_str).collect::<Vec<_>>().join(", ");
            let more = if members.len() > NAMED { " and more" } else { "" };
            Some(format!("it holds members of another set, which would be deleted with it: {named}{more}"))
        }
        Err(error) => {
            let cause = Problem::of_read(&error).text;
            Some(format!("it may hold members of another set, which cannot be listed: {}", cause.trim_end_matches('.')))
        }
    }
}

async fn of_definition(cluster: &Cluster, target: &Address, selector: &str) -> Result<Vec<String>, ApiError> {
    let Some(live) = cluster.get(target).await? else { return Ok(Vec::new()) };
    let definition = live.value(&target.resource)?;
    let spec = &definition["spec"];
    if !items(&spec["versions"]).any(|version| version["served"] == true) {
        return Ok(Vec::new());
    }
    let group = spec["group"].as_str().unwrap_or_default();
    match cluster.find_kind(group, spec["names"]["kind"].as_str().unwrap_or_default()).await? {
        Some(resource) => members(cluster, &resource, None, selector).await,
        None => Ok(Vec::new()),
    }
}

/// The records of the sets say which kinds to look at.
async fn in_namespace(
    cluster: &Cluster,
    own: Option<&Set>,
    namespace: &str,
    selector: &str,
) -> Result<Vec<String>, ApiError> {
    let secrets = Resource::core("Secret", "secrets");
    let parents = match cluster.list(&Call::list(&secrets, None).with("labelSelector", ID), usize::MAX).await {
        Err(error) if error.is_unauthorized() => return of_any_kind(cluster, namespace, selector).await,
        parents => parents?,
    };
    let mut found = Vec::new();
    for parent in parents {
        let Some(id) = parent.label(ID).filter(|id| own.is_none_or(|own| own.id != *id)) else { continue };
        let record = parent.value(&secrets)?;
        let extent = Extent::recorded_in(&record);
        if !extent.namespaces.contains(namespace) {
            continue;
        }
        let name = parent.meta.name.strip_prefix(PARENT_PREFIX).unwrap_or(&parent.meta.name);
        let before = found.len();
        for kind in &extent.kinds {
            let (kind, group) = kind.split_once('.').unwrap_or((kind, ""));
            if let Some(resource) = cluster.find_kind(group, kind).await?.filter(|resource| resource.namespaced) {
                let members = members(cluster, &resource, Some(namespace), &format!("{PART_OF}={id}")).await?;
                found.extend(members.into_iter().map(|member| format!("{member} of set {name:?}")));
            }
        }
        // Without its record a set loses track of its members elsewhere.
        if found.len() == before && record["metadata"]["namespace"] == namespace && !extent.kinds.is_empty() {
            found.push(format!("the record of set {name:?}"));
        }
    }
    Ok(found)
}

/// For credentials that cannot see the records of all sets. Kinds that they cannot list they cannot have written.
async fn of_any_kind(cluster: &Cluster, namespace: &str, selector: &str) -> Result<Vec<String>, ApiError> {
    let mut resources = Vec::new();
    for api_version in cluster.api_versions().await? {
        resources.extend(cluster.kinds(&api_version, &[]).await?.iter().map(|served| served.resource.clone()));
    }
    resources.retain(|resource| resource.namespaced);
    let lists: Vec<_> =
        resources.iter().map(|resource| members(cluster, resource, Some(namespace), selector)).collect();
    let lists: Vec<_> = stream::iter(lists).buffered(cluster.concurrency()).collect().await;
    let mut found = Vec::new();
    for list in lists {
        match list {
            Err(error) if error.is_unauthorized() || error.code == 405 => {}
            list => found.extend(list?),
        }
    }
    found.sort();
    found.dedup();
    Ok(found)
}

async fn members(
    cluster: &Cluster,
    resource: &Resource,
    namespace: Option<&str>,
    selector: &str,
) -> Result<Vec<String>, ApiError> {
    let call = Call::list(resource, namespace).with("labelSelector", selector);
    let listed = match cluster.list(&call, usize::MAX).await {
        Err(error) if error.is_not_found() => Vec::new(),
        listed => listed?,
    };
    let staying = listed.iter().filter(|live| live.meta.deletion_timestamp.is_none());
    let name = |live: &Live| format!("{} {}", resource.kind, live.meta.name);
    Ok(staying.take(NAMED + 1).map(name).collect())
}
