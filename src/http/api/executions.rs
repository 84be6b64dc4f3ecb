//! Executing plans and following them.

use axum::Json;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::http::header::LOCATION;
use axum::response::{IntoResponse, Response};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::request::{JsonBody, Prefer};
use crate::http::events;
use crate::http::guard::Caller;
use crate::plan::Execution;
use crate::service::{IdempotencyKey, Service, ServiceError};
use crate::wire::{NewExecution, Page};

pub fn routes() -> OpenApiRouter<Service> {
    OpenApiRouter::new()
        .routes(routes!(execute, list_executions))
        .routes(routes!(get_execution))
        .routes(routes!(follow))
}

/// Execute a plan
///
/// Checks the whole plan again and, if it still holds, writes it. Of a plan that has `failed`, what is left
/// is retried under the same approval. An `empty` plan needs no approval: it goes stale if it would now write, and
/// otherwise moves its set to its manifests. 409 in any other state but `approved`, and while one of its `holds` is in
/// force. Needs the `executor` role.
#[utoipa::path(post, path = "/plans/{id}/executions", tag = "Executions", request_body = Option<NewExecution>,
    params(("Prefer" = Option<String>, Header, nullable = false, description = "`wait=N` answers when it has ended, or after N seconds")),
    responses((status = 202, description = "The execution", body = Execution)))]
async fn execute(
    State(service): State<Service>,
    Caller(actor): Caller,
    Path(id): Path<String>,
    key: IdempotencyKey,
    prefer: Prefer,
    JsonBody(body): JsonBody<NewExecution>,
) -> Result<Response, ServiceError> {
    let id = service.full_id(&actor, &id).await?;
    let mut execution = service.execute(&actor, &key, &id, body).await?;
    if !prefer.wait.is_zero() {
        // The execution is stored, so a failure to look at it again must not read as a failure to start it.
        execution = service.await_execution(&actor, &id, &execution.id, prefer.wait).await.unwrap_or(execution);
    }
    let location = [(LOCATION, format!("/api/v1/plans/{id}/executions/{}", execution.id))];
    Ok((StatusCode::ACCEPTED, location, Json(execution)).into_response())
}

/// List a plan's executions
///
/// Newest first. There is more than one when a failed execution was retried.
#[utoipa::path(get, path = "/plans/{id}/executions", tag = "Executions",
    responses((status = 200, description = "All of them", body = Page<Execution>)))]
async fn list_executions(
    State(service): State<Service>,
    Caller(actor): Caller,
    Path(id): Path<String>,
) -> Result<Json<Page<Execution>>, ServiceError> {
    let id = service.full_id(&actor, &id).await?;
    Ok(Json(Page { items: service.executions(&actor, &id).await?, next: None }))
}

/// Get an execution
#[utoipa::path(get, path = "/plans/{id}/executions/{execution}", tag = "Executions",
    params(("Prefer" = Option<String>, Header, nullable = false, description = "`wait=N` answers when it has ended, or after N seconds")),
    responses((status = 200, description = "The execution", body = Execution)))]
async fn get_execution(
    State(service): State<Service>,
    Caller(actor): Caller,
    Path((id, execution)): Path<(String, String)>,
    prefer: Prefer,
) -> Result<Json<Execution>, ServiceError> {
    let id = service.full_id(&actor, &id).await?;
    service.await_execution(&actor, &id, &execution, prefer.wait).await.map(Json)
}

/// Follow a plan
///
/// Server-sent events with JSON data, from any replica. `progress` (`state`, `executionId`, `done`, `total`, `waiting`) comes at
/// once and on every change; `outcome` for each outcome of the latest execution, from its first; `end`, with the plan
/// without its objects, when the plan has ended. If the stream closes without `end`, connect again.
#[utoipa::path(get, path = "/plans/{id}/events", tag = "Executions",
    responses((status = 200, description = "The events", content_type = "text/event-stream")))]
async fn follow(
    State(service): State<Service>,
    Caller(actor): Caller,
    Path(id): Path<String>,
) -> Result<Response, ServiceError> {
    let id = service.full_id(&actor, &id).await?;
    events::stream(&service, &actor, &id).await
}
