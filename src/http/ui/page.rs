//! What all pages share: the frame around them, and how an error looks.

use askama::Template;
use axum::extract::Request;
use axum::http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use axum::http::{HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::{Html, IntoResponse, Response};

use super::assets;
use super::phrases::Text;
use crate::auth::{Actor, Role};
use crate::service::ServiceError;
use crate::wire::Problem;

pub type Rendered = Result<Html<String>, ServiceError>;

pub fn render(page: &impl Template) -> Rendered {
    page.render().map(Html).map_err(|error| ServiceError::Internal(format!("a page cannot be rendered: {error}")))
}

#[derive(Default)]
pub struct Frame<'a> {
    pub actor: Option<&'a Actor>,
    /// The path of the menu's entry that the page belongs to.
    section: &'static str,
}

impl<'a> Frame<'a> {
    pub fn new(actor: &'a Actor, section: &'static str) -> Self {
        Self { actor: Some(actor), section }
    }

    pub fn sections(&self) -> Vec<(&'static str, &'static str)> {
        let audit =
            self.actor.is_some_and(|actor| actor.has_everywhere(Role::Admin)).then_some(("/audit", "Audit log"));
        let common = [("/", "Plans"), ("/sets", "Sets"), ("/tokens", "Tokens")];
        common.into_iter().chain(audit).chain([("/docs/", "API")]).collect()
    }

    pub fn is_at(&self, path: &str) -> bool {
        self.section == path
    }

    pub fn has(&self, role: &Role) -> bool {
        self.actor.is_some_and(|actor| actor.has(*role))
    }

    pub fn version(&self) -> &'static str {
        &assets::VERSION
    }

    /// An idempotency key for a form, so that a double click or a reload takes effect once.
    pub fn once(&self) -> uuid::Uuid {
        uuid::Uuid::now_v7()
    }
}

#[derive(Template)]
#[template(path = "error.html")]
struct ErrorPage {
    frame: Frame<'static>,
    heading: &'static str,
    detail: String,
}

/// Turns the service's problems and the framework's plain refusals into pages.
pub async fn errors_as_pages(request: Request, next: Next) -> Response {
    let is_for_programs = request.uri().path().starts_with("/api/");
    let response = next.run(request).await;
    let is_page = response.headers().get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"text/html"));
    if response.status().as_u16() < 400 || is_page {
        return response;
    } else if is_for_programs {
        // An unknown route, which the API describes in its own words.
        return response.status().into_response();
    }
    let (mut parts, body) = response.into_parts();
    let body = axum::body::to_bytes(body, 1 << 20).await.unwrap_or_default();
    let detail = match serde_json::from_slice::<Problem>(&body) {
        Ok(problem) => problem.detail,
        Err(_) if body.is_empty() => "this address cannot be opened in this way".to_owned(),
        Err(_) => String::from_utf8_lossy(&body).into_owned(),
    };
    let heading = match parts.status {
        StatusCode::NOT_FOUND => "Not found",
        StatusCode::FORBIDDEN => "Not allowed",
        status if status.is_server_error() => "Something went wrong",
        _ => "That did not work",
    };
    parts.headers.remove(CONTENT_LENGTH);
    parts.headers.insert(CONTENT_TYPE, HeaderValue::from_static("text/html; charset=utf-8"));
    (parts, render(&ErrorPage { frame: Frame::default(), heading, detail })).into_response()
}
