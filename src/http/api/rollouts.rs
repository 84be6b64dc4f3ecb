//! Making, reading, approving and executing rollouts.

use axum::Json;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::http::header::LOCATION;
use axum::response::{IntoResponse, Response};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::format::{Format, Formatted};
use super::request::{CiRun, JsonBody, Prefer, parse_query};
use crate::auth::Actor;
use crate::http::guard::Caller;
use crate::plan::Decision;
use crate::plan::rollout::Rollout;
use crate::render::{markdown, text};
use crate::service::{IdempotencyKey, Service, ServiceError, blocking};
use crate::wire::{NewExecution, NewRollout, Page, RolloutDecision, RolloutFilter, RolloutReplan};

pub fn routes() -> OpenApiRouter<Service> {
    OpenApiRouter::new()
        .routes(routes!(create_rollout, list_rollouts))
        .routes(routes!(get_rollout))
        .routes(routes!(approve_rollout))
        .routes(routes!(reject_rollout))
        .routes(routes!(execute_rollout))
        .routes(routes!(cancel_rollout))
        .routes(routes!(replan_rollout))
        .routes(routes!(revert_rollout))
}

fn located(status: StatusCode, rollout: Rollout) -> Response {
    (status, [(LOCATION, format!("/api/v1/rollouts/{}", rollout.id))], Json(rollout)).into_response()
}

/// Make a rollout
///
/// Of plans that have not run and are in no other rollout. From then on, none of them runs before its stage. Needs the
/// `planner` role for each, and the right to cancel it.
#[utoipa::path(post, path = "/rollouts", tag = "Rollouts", request_body = NewRollout,
    params(("Kubeplan-Run" = Option<u64>, Header, nullable = false, description = "The number of the CI run, which tells a pull request's newer commit from an older one")),
    responses((status = 201, description = "The rollout", body = Rollout)))]
async fn create_rollout(
    State(service): State<Service>,
    Caller(mut actor): Caller,
    key: IdempotencyKey,
    CiRun(run): CiRun,
    JsonBody(body): JsonBody<NewRollout>,
) -> Result<Response, ServiceError> {
    actor.run = actor.run.or(run);
    Ok(located(StatusCode::CREATED, service.create_rollout(&actor, &key, body).await?))
}

/// List rollouts
///
/// Newest first, and only those with a plan within the caller's scope.
#[utoipa::path(get, path = "/rollouts", tag = "Rollouts", params(RolloutFilter),
    responses((status = 200, description = "A page of rollouts", body = Page<Rollout>)))]
async fn list_rollouts(
    State(service): State<Service>,
    Caller(actor): Caller,
    Formatted(format, pairs): Formatted,
) -> Result<Response, ServiceError> {
    let page = service.rollouts(&actor, parse_query(pairs)?).await?;
    Ok(match format {
        Format::Json => Json(page).into_response(),
        Format::Text => format.reply(text::rollouts(&page.items)),
        Format::Markdown => format.reply(markdown::rollouts(&page.items)),
    })
}

/// Get a rollout
///
/// As text or Markdown it includes each change once, with where it applies, and the targets that differ.
#[utoipa::path(get, path = "/rollouts/{id}", tag = "Rollouts",
    params(("Prefer" = Option<String>, Header, nullable = false, description = "`wait=N` answers when its execution has ended or awaits an approval, or after N seconds")),
    responses((status = 200, description = "The rollout", body = Rollout)))]
async fn get_rollout(
    State(service): State<Service>,
    Caller(actor): Caller,
    Path(id): Path<String>,
    prefer: Prefer,
    Formatted(format, _): Formatted,
) -> Result<Response, ServiceError> {
    let id = service.full_rollout_id(&actor, &id).await?;
    let rollout = service.await_rollout(&actor, &id, prefer.wait).await?;
    if format == Format::Json {
        return Ok(Json(rollout).into_response());
    }
    let fleet = service.fleet_summary(&actor, &rollout).await?;
    let render = move || match format {
        Format::Markdown => markdown::rollout(&rollout, &fleet, markdown::ROLLOUT_LIMIT),
        _ => text::rollout(&rollout, &fleet, text::Style::default()),
    };
    Ok(format.reply(blocking(render).await?))
}

/// Approve a rollout
///
/// The approval counts on each pending plan that the caller may approve, under that plan's own policy. 409 on another
/// digest; 403 if there are such plans and the caller may approve none.
#[utoipa::path(post, path = "/rollouts/{id}/approvals", tag = "Rollouts", request_body = RolloutDecision,
    responses((status = 201, description = "The rollout, with what its plans still need", body = Rollout)))]
async fn approve_rollout(
    State(service): State<Service>,
    Caller(actor): Caller,
    Path(id): Path<String>,
    key: IdempotencyKey,
    JsonBody(body): JsonBody<RolloutDecision>,
) -> Result<Response, ServiceError> {
    decide(&service, &actor, &key, &id, Decision::Approved, body).await
}

/// Reject a rollout
///
/// Rejects each pending plan that the caller may. One rejected plan keeps the whole rollout from going on.
#[utoipa::path(post, path = "/rollouts/{id}/rejections", tag = "Rollouts", request_body = RolloutDecision,
    responses((status = 201, description = "The rollout", body = Rollout)))]
async fn reject_rollout(
    State(service): State<Service>,
    Caller(actor): Caller,
    Path(id): Path<String>,
    key: IdempotencyKey,
    JsonBody(body): JsonBody<RolloutDecision>,
) -> Result<Response, ServiceError> {
    decide(&service, &actor, &key, &id, Decision::Rejected, body).await
}

async fn decide(
    service: &Service,
    actor: &Actor,
    key: &IdempotencyKey,
    id: &str,
    decision: Decision,
    body: RolloutDecision,
) -> Result<Response, ServiceError> {
    let id = service.full_rollout_id(actor, id).await?;
    Ok(located(StatusCode::CREATED, service.decide_on_rollout(actor, key, &id, decision, body).await?))
}

/// Execute a rollout
///
/// Runs its stages in order, on any replica. Of a rollout that has `failed`, what is left is tried again. The next stage
/// must be approved; at a later one that is not, it waits. Needs the `executor` role for every plan.
#[utoipa::path(post, path = "/rollouts/{id}/executions", tag = "Rollouts", request_body = Option<NewExecution>,
    params(("Prefer" = Option<String>, Header, nullable = false, description = "`wait=N` answers when it has ended or awaits an approval, or after N seconds")),
    responses((status = 202, description = "The rollout, with its `execution`", body = Rollout)))]
async fn execute_rollout(
    State(service): State<Service>,
    Caller(actor): Caller,
    Path(id): Path<String>,
    key: IdempotencyKey,
    prefer: Prefer,
    JsonBody(body): JsonBody<NewExecution>,
) -> Result<Response, ServiceError> {
    let id = service.full_rollout_id(&actor, &id).await?;
    let mut rollout = service.execute_rollout(&actor, &key, &id, body).await?;
    if !prefer.wait.is_zero() {
        // The execution is stored, so a failure to look at it again must not read as a failure to start it.
        rollout = service.await_rollout(&actor, &id, prefer.wait).await.unwrap_or(rollout);
    }
    Ok(located(StatusCode::ACCEPTED, rollout))
}

/// Cancel a rollout
///
/// Cancels the plans that have not run, and stops those that are running. Needs the right to cancel every plan.
#[utoipa::path(post, path = "/rollouts/{id}/cancel", tag = "Rollouts",
    responses((status = 200, description = "The rollout", body = Rollout)))]
async fn cancel_rollout(
    State(service): State<Service>,
    Caller(actor): Caller,
    Path(id): Path<String>,
    key: IdempotencyKey,
) -> Result<Json<Rollout>, ServiceError> {
    let id = service.full_rollout_id(&actor, &id).await?;
    service.cancel_rollout(&actor, &key, &id).await.map(Json)
}

/// Plan a rollout's plans again
///
/// Each fresh plan takes the earlier one's place, and keeps its approvals if it has the same digest. A plan's own
/// `replan` does the same, and can change options. Needs the `planner` role.
#[utoipa::path(post, path = "/rollouts/{id}/replan", tag = "Rollouts", request_body = Option<RolloutReplan>,
    responses((status = 200, description = "The rollout", body = Rollout)))]
async fn replan_rollout(
    State(service): State<Service>,
    Caller(actor): Caller,
    Path(id): Path<String>,
    key: IdempotencyKey,
    JsonBody(body): JsonBody<RolloutReplan>,
) -> Result<Json<Rollout>, ServiceError> {
    let id = service.full_rollout_id(&actor, &id).await?;
    service.replan_rollout(&actor, &key, &id, body).await.map(Json)
}

/// Revert a rollout
///
/// Makes a rollout, which needs approval, that undoes this one's stages in reverse. Executing it cancels what is left
/// of this one. Needs the `planner` role for every plan.
#[utoipa::path(post, path = "/rollouts/{id}/revert", tag = "Rollouts",
    responses((status = 201, description = "The reverting rollout", body = Rollout)))]
async fn revert_rollout(
    State(service): State<Service>,
    Caller(actor): Caller,
    Path(id): Path<String>,
    key: IdempotencyKey,
) -> Result<Response, ServiceError> {
    let id = service.full_rollout_id(&actor, &id).await?;
    Ok(located(StatusCode::CREATED, service.revert_rollout(&actor, &key, &id).await?))
}
