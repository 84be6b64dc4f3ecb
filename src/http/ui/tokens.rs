//! Listing, making and revoking API tokens.

use askama::Template;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect};

use super::looks::{Look, look};
use super::page::{Frame, Rendered, render};
use super::params::{Params, Sent};
use super::phrases::{Moment, Text};
use crate::auth::{Access, Actor, CreatedToken, NewToken, Role, TokenInfo, Whoami};
use crate::http::guard::Session;
use crate::http::problem::describe;
use crate::plan::Time;
use crate::service::{Service, ServiceError};

#[derive(Template)]
#[template(path = "tokens.html")]
struct Tokens<'a> {
    frame: Frame<'a>,
    me: Whoami,
    tokens: Vec<TokenInfo>,
    created: Option<CreatedToken>,
    problem: Option<String>,
    /// What a refused form held.
    sent: Params,
}

impl<'a> Tokens<'a> {
    async fn of(service: &Service, actor: &'a Actor) -> Result<Self, ServiceError> {
        let (frame, tokens) = (Frame::new(actor, "/tokens"), service.tokens(actor).await?);
        Ok(Self { frame, me: actor.into(), tokens, created: None, problem: None, sent: Params::default() })
    }
}

/// `planner, executor in namespaces shop, team-*`.
fn in_words(access: &Access) -> String {
    let roles: Vec<_> = access.roles.iter().map(|role| role.as_str()).collect();
    let scope = |noun: &str, names: &Option<Vec<String>>| {
        names
            .as_ref()
            .map(|names| format!(" in {noun}{} {}", if names.len() == 1 { "" } else { "s" }, names.join(", ")))
    };
    let scopes: String =
        [scope("namespace", &access.namespaces), scope("cluster", &access.clusters)].into_iter().flatten().collect();
    roles.join(", ") + if scopes.is_empty() { " everywhere" } else { &scopes }
}

fn ended(token: &TokenInfo) -> Option<Look> {
    let expired = token.expires_at.is_some_and(|at| at <= Time::now()).then_some("Expired");
    token.revoked_at.map(|_| "Revoked").or(expired).map(|label| look("plain", "stop", label))
}

pub async fn show(State(service): State<Service>, Session(actor): Session) -> Rendered {
    render(&Tokens::of(&service, &actor).await?)
}

fn request(sent: &Params) -> NewToken {
    let list = |name| {
        let words = sent.all(name).flat_map(|text| text.split(',')).map(str::trim).filter(|word| !word.is_empty());
        sent.has(name).then(|| words.map(str::to_owned).collect())
    };
    NewToken {
        name: sent.get("name").to_owned(),
        roles: Role::ALL.iter().copied().filter(|role| sent.includes("roles", role.as_str())).collect(),
        namespaces: list("namespaces"),
        clusters: list("clusters"),
        groups: list("groups").unwrap_or_default(),
        expires_in: sent.optional("expiresIn"),
        personal: sent.is("identity", "personal"),
    }
}

pub async fn create(
    State(service): State<Service>,
    Session(actor): Session,
    Sent(sent): Sent,
) -> Result<impl IntoResponse, ServiceError> {
    let created = service.create_token(&actor, &sent.once("token"), request(&sent)).await;
    let page = Tokens::of(&service, &actor).await?;
    Ok(match created.map_err(|error| describe(&error)) {
        Ok(created) => (StatusCode::CREATED, render(&Tokens { created: Some(created), ..page })?),
        Err((status, problem)) => (status, render(&Tokens { problem: Some(problem), sent, ..page })?),
    })
}

pub async fn revoke(
    State(service): State<Service>,
    Session(actor): Session,
    Path(id): Path<String>,
) -> Result<Redirect, ServiceError> {
    service.revoke_token(&actor, &id).await.map(|()| Redirect::to("/tokens"))
}
