//! Making and reading plans.

use axum::Json;
use axum::extract::{FromRequest, Path, Query, Request, State};
use axum::http::StatusCode;
use axum::http::header::LOCATION;
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::format::{Format, Formatted};
use super::request::{CiRun, Prefer, parse_query};
use crate::http::guard::Caller;
use crate::http::upload::Upload;
use crate::plan::{Plan, PlanHeader, PlanOptions, PlanState};
use crate::service::{IdempotencyKey, Service, ServiceError, StoredPlan, Submission, blocking};
use crate::wire::{Comparison, IndexedObject, ObjectFilter, Page, PlanFilter};

pub fn routes() -> OpenApiRouter<Service> {
    OpenApiRouter::new()
        .routes(routes!(create_plan, list_plans))
        .routes(routes!(get_plan))
        .routes(routes!(list_objects))
        .routes(routes!(get_object))
        .routes(routes!(replan))
        .routes(routes!(revert))
        .routes(routes!(compare))
}

/// Make a plan
///
/// Works out what writing the manifests would do, and writes nothing. Objects with errors still give a plan; only
/// input that cannot be read as a whole is refused. Needs the `planner` role for every object.
#[utoipa::path(post, path = "/plans", tag = "Plans",
    params(("Prefer" = Option<String>, Header, nullable = false, description = "`respond-async` answers at once, in state `planning`"),
        ("forRollout" = Option<bool>, Query, nullable = false, description = "The plan is to join a rollout: it runs only there, and has no comment or status of its own"),
        ("Kubeplan-Run" = Option<u64>, Header, nullable = false, description = "The number of the CI run, which tells a pull request's newer commit from an older one")),
    responses((status = 201, description = "The plan", body = Plan),
        (status = 202, description = "The plan, in state `planning`", body = Plan)))]
async fn create_plan(
    State(service): State<Service>,
    Caller(mut actor): Caller,
    key: IdempotencyKey,
    prefer: Prefer,
    CiRun(run): CiRun,
    Formatted(format, pairs): Formatted,
    request: Request,
) -> Result<Response, ServiceError> {
    service.check_may_plan(&actor)?;
    let (purpose, pairs): (Vec<_>, Vec<_>) = pairs.into_iter().partition(|(name, _)| name == "forRollout");
    let Purpose { for_rollout } = parse_query(purpose)?;
    let options = PlanOptions::from_pairs(pairs).map_err(|error| ServiceError::Invalid(error.to_string()))?;
    // What the CI system signed outranks what its job says.
    actor.run = actor.run.or(run);
    let Upload(inputs) = Upload::from_request(request, &service).await?;
    let submission = Submission { options, inputs, background: prefer.respond_async, for_rollout };
    created(&service, format, service.create_plan(&actor, &key, submission).await?).await
}

#[derive(serde::Deserialize)]
#[serde(rename_all = "camelCase")]
struct Purpose {
    #[serde(default)]
    for_rollout: bool,
}

async fn created(service: &Service, format: Format, plan: StoredPlan) -> Result<Response, ServiceError> {
    let status = if plan.header.state == PlanState::Planning { StatusCode::ACCEPTED } else { StatusCode::CREATED };
    let location = [(LOCATION, format!("/api/v1/plans/{}", plan.header.id))];
    Ok((status, location, format.plan(service, plan, None).await?).into_response())
}

/// List plans
///
/// Newest first, without their objects, and only those within the caller's scope.
#[utoipa::path(get, path = "/plans", tag = "Plans", params(PlanFilter),
    responses((status = 200, description = "A page of plans", body = Page<PlanHeader>)))]
async fn list_plans(
    State(service): State<Service>,
    Caller(actor): Caller,
    Formatted(format, pairs): Formatted,
) -> Result<Response, ServiceError> {
    Ok(format.page(service.plans(&actor, parse_query(pairs)?).await?))
}

#[derive(serde::Deserialize, utoipa::IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Detail {
    /// `false` leaves `objects` empty, which is quick for a plan of any size.
    objects: Option<bool>,
}

/// Get a plan
///
/// As text or Markdown it includes the outcomes of its latest execution.
#[utoipa::path(get, path = "/plans/{id}", tag = "Plans", params(Detail),
    responses((status = 200, description = "The plan", body = Plan)))]
async fn get_plan(
    State(service): State<Service>,
    Caller(actor): Caller,
    Path(id): Path<String>,
    Formatted(format, pairs): Formatted,
) -> Result<Response, ServiceError> {
    let id = service.full_id(&actor, &id).await?;
    let Detail { objects } = parse_query(pairs)?;
    let plan = service.stored_plan(&actor, &id).await?;
    let executions = if format == Format::Json { Vec::new() } else { service.executions(&actor, &id).await? };
    let latest = executions.into_iter().next();
    if objects == Some(false) {
        return Ok(format.header(plan.header, latest.as_ref()));
    }
    format.plan(&service, plan, latest).await
}

/// List a plan's objects
///
/// In the plan's order, reading no more of the plan than the page needs. A page of large objects can be short.
#[utoipa::path(get, path = "/plans/{id}/objects", tag = "Plans", params(ObjectFilter),
    responses((status = 200, description = "A page of objects", body = Page<IndexedObject>)))]
async fn list_objects(
    State(service): State<Service>,
    Caller(actor): Caller,
    Path(id): Path<String>,
    Query(filter): Query<ObjectFilter>,
) -> Result<Response, ServiceError> {
    let id = service.full_id(&actor, &id).await?;
    let page = service.read_objects(&actor, &id, filter).await?;
    Ok(Format::Json.reply(blocking(move || page.render(|page| to_json(&page))).await?))
}

/// Get one object of a plan
#[utoipa::path(get, path = "/plans/{id}/objects/{index}", tag = "Plans",
    responses((status = 200, description = "The object", body = IndexedObject)))]
async fn get_object(
    State(service): State<Service>,
    Caller(actor): Caller,
    Path((id, index)): Path<(String, usize)>,
) -> Result<Response, ServiceError> {
    let id = service.full_id(&actor, &id).await?;
    let found = service.read_object(&actor, &id, index).await?;
    let json = blocking(move || found.render(|(_, object)| to_json(&IndexedObject { index, object }))).await?;
    Ok(Format::Json.reply(json))
}

fn to_json(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).unwrap_or_default()
}

/// Plan again
///
/// Makes a fresh plan from the same manifests, which supersedes this one. Options that are given take the place of the
/// plan's, but `ignore` and `mask` add to them. Needs the `planner` role.
#[utoipa::path(post, path = "/plans/{id}/replan", tag = "Plans",
    responses((status = 201, description = "The fresh plan", body = Plan)))]
async fn replan(
    State(service): State<Service>,
    Caller(actor): Caller,
    Path(id): Path<String>,
    key: IdempotencyKey,
    Formatted(format, changes): Formatted,
) -> Result<Response, ServiceError> {
    let id = service.full_id(&actor, &id).await?;
    created(&service, format, service.replan_with(&actor, &key, &id, changes).await?).await
}

/// Revert a plan
///
/// Makes an ordinary plan, which needs approval, that restores what this plan's executions changed. Needs the
/// `planner` role.
#[utoipa::path(post, path = "/plans/{id}/revert", tag = "Plans",
    responses((status = 201, description = "The reverting plan", body = Plan)))]
async fn revert(
    State(service): State<Service>,
    Caller(actor): Caller,
    Path(id): Path<String>,
    key: IdempotencyKey,
    Formatted(format, _): Formatted,
) -> Result<Response, ServiceError> {
    let id = service.full_id(&actor, &id).await?;
    created(&service, format, service.revert(&actor, &key, &id).await?).await
}

/// Compare manifests with a plan's
///
/// Says whether these are the manifests that the plan was made from. Stores nothing. Needs the `planner` or the
/// `executor` role.
#[utoipa::path(post, path = "/plans/{id}/comparisons", tag = "Plans",
    responses((status = 200, description = "How they compare", body = Comparison)))]
async fn compare(
    State(service): State<Service>,
    Caller(actor): Caller,
    Path(id): Path<String>,
    request: Request,
) -> Result<Json<Comparison>, ServiceError> {
    let id = service.full_id(&actor, &id).await?;
    service.check_may_compare(&actor, &id).await?;
    let Upload(inputs) = Upload::from_request(request, &service).await?;
    service.compare(&actor, &id, inputs).await.map(Json)
}
