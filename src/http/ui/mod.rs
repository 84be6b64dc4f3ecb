//! The web UI. Handlers call the service and fill the templates in `web/`.

mod assets;
mod audit;
mod diff;
mod escape;
mod inbox;
mod looks;
mod new_plan;
mod page;
mod params;
mod phrases;
mod plan;
mod sets;
mod sign_in;
mod tokens;

use axum::Router;
use axum::routing::{get, post};

use crate::service::{Service, ServiceError};
pub use escape::Visible;

pub fn router() -> Router<Service> {
    Router::new()
        .route("/", get(inbox::show))
        .route("/login", get(sign_in::show))
        .route("/plans/new", get(new_plan::show).post(new_plan::create))
        .route("/plans/{id}", get(plan::show))
        .route("/plans/{id}/{verb}", post(plan::act))
        .route("/plans/{id}/events", get(plan::events))
        .route("/plans/{id}/objects/{index}", get(plan::object::show))
        .route("/plans/{id}/objects/{index}/diff", get(plan::object::raw_diff))
        .route("/sets", get(sets::list))
        .route("/sets/{cluster}/{namespace}/{name}", get(sets::show).post(sets::check_drift))
        .route("/tokens", get(tokens::show).post(tokens::create))
        .route("/tokens/{id}/revoke", post(tokens::revoke))
        .route("/audit", get(audit::show))
        .route("/assets/{name}", get(assets::serve))
        .fallback(async || ServiceError::NotFound("there is no page at this address".to_owned()))
        .layer(axum::middleware::from_fn(page::errors_as_pages))
}
