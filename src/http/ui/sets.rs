//! Sets, with their drift and history.

use askama::Template;
use axum::extract::{Path, State};
use axum::response::Redirect;

use super::looks::Looks;
use super::page::{Frame, Rendered, render};
use super::params::Params;
use super::phrases::{Count, Headline, Moment, Text};
use crate::http::guard::Session;
use crate::plan::PlanHeader;
use crate::service::{Service, ServiceError, Verb};
use crate::wire::{Page, PlanFilter, Set, SetKey};

/// Each part is a name that needs no encoding.
fn path(set: &Set) -> String {
    format!("/sets/{}/{}/{}", set.cluster, set.namespace, set.name)
}

#[derive(Template)]
#[template(path = "sets.html")]
struct Sets<'a> {
    frame: Frame<'a>,
    sets: Vec<Set>,
}

pub async fn list(State(service): State<Service>, Session(actor): Session) -> Rendered {
    render(&Sets { frame: Frame::new(&actor, "/sets"), sets: service.sets(&actor).await? })
}

#[derive(Template)]
#[template(path = "set.html")]
struct OneSet<'a> {
    frame: Frame<'a>,
    params: Params,
    set: Set,
    history: Page<PlanHeader>,
    /// Why the reader cannot check for drift.
    obstacle: Option<String>,
}

pub async fn show(
    State(service): State<Service>,
    Session(actor): Session,
    Path(key): Path<SetKey>,
    params: Params,
) -> Rendered {
    let set = service.set(&actor, &key).await?;
    // A check plans the executed manifests again, and needs the same rights.
    let [obstacle] = service.obstacles(&actor, &set.plan_id, [Verb::Replan]).await?;
    let filter = PlanFilter {
        cluster: Some(key.cluster),
        namespace: Some(key.namespace),
        set: Some(key.name),
        cursor: params.optional("cursor"),
        ..PlanFilter::default()
    };
    let history = service.plans(&actor, filter).await?;
    render(&OneSet { frame: Frame::new(&actor, "/sets"), params, set, history, obstacle })
}

pub async fn check_drift(
    State(service): State<Service>,
    Session(actor): Session,
    Path(key): Path<SetKey>,
) -> Result<Redirect, ServiceError> {
    service.check_drift(&actor, &key).await?;
    Ok(Redirect::to(&path(&service.set(&actor, &key).await?)))
}
