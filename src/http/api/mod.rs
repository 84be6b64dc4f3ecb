//! The JSON API. Handlers parse, call the service and present; their doc comments are the OpenAPI text.

mod charts;
mod decisions;
mod executions;
mod format;
mod operations;
mod plans;
mod request;
mod rollouts;
mod sets;
mod spec;
mod strict;
mod tokens;

use std::sync::Arc;

use axum::Router;
use axum::body::Bytes;
use axum::http::header::CONTENT_TYPE;
use axum::middleware::from_fn_with_state;
use axum::routing::get;
use utoipa_axum::router::OpenApiRouter;
use utoipa_swagger_ui::{Config, SwaggerUi};

use crate::service::Service;

pub fn router() -> Router<Service> {
    let parts = [
        plans::routes(),
        decisions::routes(),
        executions::routes(),
        rollouts::routes(),
        sets::routes(),
        charts::routes(),
        tokens::routes(),
    ];
    let v1 = parts.into_iter().fold(OpenApiRouter::new(), OpenApiRouter::merge);
    let (router, generated) = operations::routes().nest("/api/v1", v1).split_for_parts();
    let spec = spec::complete(&generated);
    let router = router.route_layer(from_fn_with_state(Arc::new(strict::Routes::of(&spec)), strict::refuse_unknown));
    let spec = Bytes::from(format!("{spec:#}\n"));
    // The page's online validator would send the spec's address to another host.
    let docs = SwaggerUi::new("/docs").config(Config::from("/openapi.json").validator_url("none").use_base_layout());
    router.route("/openapi.json", get(([(CONTENT_TYPE, "application/json")], spec))).merge(docs)
}
