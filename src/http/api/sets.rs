//! Clusters, sets and drift.

use axum::Json;
use axum::extract::{Path, State};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::http::guard::Caller;
use crate::service::{Service, ServiceError};
use crate::wire::{ClusterInfo, Drift, Page, Set, SetKey};

pub fn routes() -> OpenApiRouter<Service> {
    OpenApiRouter::new()
        .routes(routes!(list_clusters))
        .routes(routes!(list_sets))
        .routes(routes!(get_set))
        .routes(routes!(check_drift))
}

/// List clusters
///
/// Those in which the caller has a role.
#[utoipa::path(get, path = "/clusters", tag = "Clusters and sets",
    responses((status = 200, description = "All of them", body = Page<ClusterInfo>)))]
async fn list_clusters(State(service): State<Service>, Caller(actor): Caller) -> Json<Page<ClusterInfo>> {
    Json(Page { items: service.clusters(&actor), next: None })
}

/// List sets
///
/// Each with the plan that it was last brought to, and its drift. A set's history is `GET /plans` with its `cluster`,
/// `namespace` and `set`.
#[utoipa::path(get, path = "/sets", tag = "Clusters and sets",
    responses((status = 200, description = "All of them, by cluster, namespace and name", body = Page<Set>)))]
async fn list_sets(State(service): State<Service>, Caller(actor): Caller) -> Result<Json<Page<Set>>, ServiceError> {
    Ok(Json(Page { items: service.sets(&actor).await?, next: None }))
}

/// Get a set
#[utoipa::path(get, path = "/sets/{cluster}/{namespace}/{name}", tag = "Clusters and sets", params(SetKey),
    responses((status = 200, description = "The set", body = Set)))]
async fn get_set(
    State(service): State<Service>,
    Caller(actor): Caller,
    Path(key): Path<SetKey>,
) -> Result<Json<Set>, ServiceError> {
    service.set(&actor, &key).await.map(Json)
}

/// Check a set for drift
///
/// Plans the set's last executed manifests again. Differences are stored as a plan that would undo them. Needs the
/// `planner` role.
#[utoipa::path(post, path = "/sets/{cluster}/{namespace}/{name}/drift-checks", tag = "Clusters and sets", params(SetKey),
    responses((status = 200, description = "What the check found", body = Drift)))]
async fn check_drift(
    State(service): State<Service>,
    Caller(actor): Caller,
    Path(key): Path<SetKey>,
) -> Result<Json<Drift>, ServiceError> {
    service.check_drift(&actor, &key).await.map(Json)
}
