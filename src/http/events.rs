//! A plan's progress as server-sent events.

use std::time::Duration;

use axum::response::sse::{self, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures::StreamExt;

use crate::auth::Actor;
use crate::service::{Event, Service, ServiceError};

/// Credentials are checked when a stream opens, so this bounds how long revoked ones go on reading.
const LONGEST_STREAM: Duration = Duration::from_secs(10 * 60);

pub async fn stream(service: &Service, actor: &Actor, plan_id: &str) -> Result<Response, ServiceError> {
    let events = service.events(actor, plan_id).await?.take_until(tokio::time::sleep(LONGEST_STREAM));
    let named = |name: &str| sse::Event::default().event(name);
    let events = events.map(move |event| match event {
        Event::Progress(progress) => named("progress").json_data(progress),
        Event::Outcome(outcome) => named("outcome").json_data(outcome),
        Event::End(plan) => named("end").json_data(plan),
    });
    // The header keeps nginx from holding events back.
    Ok(([("x-accel-buffering", "no")], Sse::new(events).keep_alive(KeepAlive::default())).into_response())
}
