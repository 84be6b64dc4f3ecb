//! Gives each request an id, a log line and a latency sample.

use std::time::Instant;

use axum::extract::{MatchedPath, Request};
use axum::http::{HeaderName, HeaderValue};
use axum::middleware::Next;
use axum::response::Response;
use tracing::Instrument;

use crate::metrics;

const REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");

pub async fn observe(request: Request, next: Next) -> Response {
    let started = Instant::now();
    let plain =
        |id: &&str| (1..=128).contains(&id.len()) && id.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    let sent = request.headers().get(REQUEST_ID).and_then(|id| id.to_str().ok()).filter(plain);
    let id = sent.map_or_else(|| uuid::Uuid::now_v7().to_string(), str::to_owned);
    // The route, not the address: a query can hold a sign-in code, and a label must not hold what a caller chose.
    let route = request.extensions().get::<MatchedPath>().map_or("other", MatchedPath::as_str).to_owned();
    let known = ["GET", "HEAD", "POST", "DELETE"].into_iter().find(|method| *method == request.method());
    let (method, path) = (known.unwrap_or("other"), request.uri().path().to_owned());

    let span = tracing::info_span!("request", id);
    let mut response = next.run(request).instrument(span.clone()).await;
    if path.starts_with("/api/") {
        response = super::problem::in_place_of_plain_error(response).await;
    }
    let (status, took) = (response.status().as_u16(), started.elapsed());
    metrics::request(method, &route, status, took);
    if status >= 400 || !matches!(route.as_str(), "/healthz" | "/readyz" | "/metrics") {
        let subject = path.split('/').find(|part| uuid::Uuid::try_parse(part).is_ok());
        tracing::info!(parent: &span, method, route, subject, status, ms = took.as_millis() as u64, "answered");
    }
    if let Ok(id) = HeaderValue::from_str(&id) {
        response.headers_mut().insert(REQUEST_ID, id);
    }
    response
}
