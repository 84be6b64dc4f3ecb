//! Sets, with their drift and history.

use askama::Template;
use axum::extract::{Path, State};
use axum::response::{IntoResponse, Redirect, Response};

use super::badges::HasBadge;
use super::page::{Layout, Rendered, render};
use super::params::{FormFields, Params};
use super::phrases::{Count, Headline, Moment, Text, Titled};
use crate::auth::Actor;
use crate::http::guard::Session;
use crate::http::problem::describe;
use crate::plan::{PlanHeader, PlanOptions, PlanState};
use crate::service::{Service, ServiceError, Submission, Verb};
use crate::wire::{Page, PlanFilter, Set, SetKey};

/// Each part is a name that needs no encoding.
pub fn path(set: &Set) -> String {
    format!("/sets/{}/{}/{}", set.cluster, set.namespace, set.name)
}

#[derive(Template)]
#[template(path = "sets.html")]
struct Sets<'a> {
    layout: Layout<'a>,
    sets: Vec<Set>,
}

pub async fn list(State(service): State<Service>, Session(actor): Session) -> Rendered {
    render(&Sets { layout: Layout::new(&actor, "/sets"), sets: service.sets(&actor).await? })
}

#[derive(Template)]
#[template(path = "set.html")]
struct OneSet<'a> {
    layout: Layout<'a>,
    params: Params,
    set: Set,
    history: Page<PlanHeader>,
    /// Why the reader cannot plan for the set.
    obstacle: Option<String>,
    /// Why the reader's last request failed.
    problem: Option<String>,
}

pub async fn show(
    State(service): State<Service>,
    Session(actor): Session,
    Path(key): Path<SetKey>,
    params: Params,
) -> Rendered {
    page(&service, &actor, key, params, None).await
}

async fn page(service: &Service, actor: &Actor, key: SetKey, params: Params, problem: Option<String>) -> Rendered {
    let set = service.set(actor, &key).await?;
    // A check or a removal plans the set's objects again, and needs the same rights.
    let [obstacle] = service.obstacles(actor, &set.plan_id, [Verb::Replan]).await?;
    let filter = PlanFilter {
        cluster: Some(key.cluster),
        namespace: Some(key.namespace),
        set: Some(key.name),
        cursor: params.optional("cursor"),
        ..PlanFilter::default()
    };
    let history = service.plans(actor, filter).await?;
    render(&OneSet { layout: Layout::new(actor, "/sets"), params, set, history, obstacle, problem })
}

/// The set's page, with why a request failed.
async fn refused(service: &Service, actor: &Actor, key: SetKey, error: ServiceError) -> Result<Response, ServiceError> {
    let (status, problem) = describe(&error);
    Ok((status, page(service, actor, key, Params::default(), Some(problem)).await?).into_response())
}

pub async fn check_drift(
    State(service): State<Service>,
    Session(actor): Session,
    Path(key): Path<SetKey>,
) -> Result<Response, ServiceError> {
    match service.check_drift(&actor, &key).await {
        Ok(_) => Ok(Redirect::to(&path(&service.set(&actor, &key).await?)).into_response()),
        Err(error) => refused(&service, &actor, key, error).await,
    }
}

/// Only plans the removal.
pub async fn destroy(
    State(service): State<Service>,
    Session(actor): Session,
    Path(key): Path<SetKey>,
    FormFields(form): FormFields,
) -> Result<Response, ServiceError> {
    let set = service.set(&actor, &key).await?;
    let options = [
        ("title", format!("Destroy {}", set.name)),
        ("cluster", set.cluster),
        ("namespace", set.namespace),
        ("set", set.name),
        ("destroy", true.to_string()),
        ("pruneKept", form.has("pruneKept").to_string()),
    ];
    let options = PlanOptions::from_pairs(options.map(|(name, value)| (name.to_owned(), value)));
    let options = options.map_err(|error| ServiceError::Invalid(error.to_string()))?;
    let submission = Submission { options, inputs: Vec::new(), background: true, for_rollout: false };
    match service.create_plan(&actor, &form.idempotency_key("destroy"), submission).await {
        Ok(plan) => Ok(Redirect::to(&format!("/plans/{}", plan.header.id)).into_response()),
        Err(error) => refused(&service, &actor, key, error).await,
    }
}
