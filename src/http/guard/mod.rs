//! What stands between a request and a handler: who is calling, how often, and with which protections.

mod cookies;
mod origin;
mod sign_in;

use axum::Router;
use axum::extract::{FromRequestParts, State};
use axum::http::header::AUTHORIZATION;
use axum::http::request::Parts;
use axum::http::{HeaderValue, Method};
use axum::middleware::map_response_with_state;
use axum::response::{IntoResponse, Response};

use crate::auth::Actor;
use crate::service::{Service, ServiceError};
use cookies::Cookie;
pub use sign_in::SignInForm;

const HEADERS: [(&str, &str); 9] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; font-src 'self'; \
         connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    ("x-content-type-options", "nosniff"),
    ("x-frame-options", "DENY"),
    // With `no-referrer`, browsers would blank the `Origin` of our own forms.
    ("referrer-policy", "same-origin"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("permissions-policy", "camera=(), microphone=(), geolocation=()"),
    ("x-robots-tag", "noindex"),
    ("cache-control", "no-store"),
];

/// Adds the sign-in routes, and to every reply the security headers that its handler has not set.
///
/// Requests must carry `ConnectInfo<SocketAddr>`.
pub fn protect(router: Router, service: &Service) -> Router {
    router.merge(sign_in::routes().with_state(service.clone())).layer(map_response_with_state(service.clone(), harden))
}

async fn harden(State(service): State<Service>, mut response: Response) -> Response {
    let https_only = is_https(&service).then_some(("strict-transport-security", "max-age=31536000"));
    for (name, value) in HEADERS.into_iter().chain(https_only) {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

/// Directly or behind a proxy.
fn is_https(service: &Service) -> bool {
    service.public_url.scheme() == "https"
}

/// The caller of an API route: by bearer token, else by the session of one of our own pages.
pub struct Caller(pub Actor);

impl FromRequestParts<Service> for Caller {
    type Rejection = ServiceError;

    async fn from_request_parts(parts: &mut Parts, service: &Service) -> Result<Self, ServiceError> {
        let expected =
            || ServiceError::Unauthenticated("send a token in the header `Authorization: Bearer TOKEN`".into());
        let actor = match parts.headers.get(AUTHORIZATION).map(bearer) {
            Some(Some(token)) => {
                let authenticated = service.authenticate(token).await;
                authenticated.map_err(|error| service.count_failure(origin::address(parts, service), error))?
            }
            Some(None) => return Err(expected()),
            None => session(parts, service).await?.ok_or_else(expected)?,
        };
        service.count_request(&actor).map(|()| Self(actor))
    }
}

fn bearer(header: &HeaderValue) -> Option<&str> {
    let (scheme, token) = header.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

/// The only reader of the session cookie, so no route can forget the check against forged requests.
async fn session(parts: &Parts, service: &Service) -> Result<Option<Actor>, ServiceError> {
    let Some(secret) = Cookie::Session.read(&parts.headers, service) else { return Ok(None) };
    if !parts.method.is_safe() {
        origin::require_own_page(parts, service)?;
    }
    service.resume_session(&secret).await
}

/// The signed-in viewer of a page. Anyone else is sent to `/login`, and from there back to the page.
///
/// A request that can change something is refused unless the browser says that one of our own pages sent it, so forms
/// need no token of their own.
pub struct Session(pub Actor);

pub enum NoSession {
    SignIn(Box<Response>),
    Refused(ServiceError),
}

impl IntoResponse for NoSession {
    fn into_response(self) -> Response {
        match self {
            Self::SignIn(redirect) => *redirect,
            Self::Refused(error) => error.into_response(),
        }
    }
}

impl FromRequestParts<Service> for Session {
    type Rejection = NoSession;

    async fn from_request_parts(parts: &mut Parts, service: &Service) -> Result<Self, NoSession> {
        let Some(actor) = session(parts, service).await.map_err(NoSession::Refused)? else {
            let next = match parts.method {
                Method::GET => parts.uri.path_and_query().map(ToString::to_string),
                _ => origin::referring_page(&parts.headers),
            };
            return Err(NoSession::SignIn(Box::new(sign_in::to_form(&next.unwrap_or_default()).into_response())));
        };
        service.count_request(&actor).map(|()| Self(actor)).map_err(NoSession::Refused)
    }
}
