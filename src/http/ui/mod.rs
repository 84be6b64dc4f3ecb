//! The web UI. Handlers call the service and fill the templates in `web/`.

mod assets;
mod audit;
mod badges;
mod buttons;
mod clusters;
mod diff;
mod errors;
mod escape;
mod inbox;
mod new_plan;
mod page;
mod params;
mod phrases;
mod plan;
mod rollout;
mod sets;
mod sign_in;
mod tokens;

use axum::Router;
use axum::middleware::from_fn;
use axum::response::Redirect;
use axum::routing::get;

use crate::service::{Service, ServiceError};
pub use escape::Visible;

/// Every address that a form posts to can be opened too: a refusal leaves it in the address bar.
pub fn router() -> Router<Service> {
    Router::new()
        .route("/", get(inbox::show))
        .route("/login", get(sign_in::show))
        .route("/signed-in", get(sign_in::done))
        .route("/plans/new", get(new_plan::show).post(new_plan::create))
        .route("/plans/{id}", get(plan::show))
        .route("/plans/{id}/edit", get(new_plan::edit).post(new_plan::resubmit))
        .route("/plans/{id}/{command}", get(plan::commands::get).post(plan::commands::post))
        .route("/plans/{id}/events", get(plan::events))
        .route("/plans/{id}/objects/{index}", get(plan::object::show))
        .route("/plans/{id}/objects/{index}/diff", get(plan::object::raw_diff))
        .route("/rollouts", get(rollout::list))
        .route("/rollouts/{id}", get(rollout::show))
        .route("/rollouts/{id}/grid", get(rollout::show_grid))
        .route("/rollouts/{id}/{command}", get(rollout::commands::get).post(rollout::commands::post))
        .route("/sets", get(sets::list))
        .route("/sets/{cluster}/{namespace}/{name}", get(sets::show).post(sets::check_drift))
        .route("/sets/{cluster}/{namespace}/{name}/destroy", get(sets::show).post(sets::destroy))
        .route("/clusters", get(clusters::show))
        .route("/tokens", get(tokens::show).post(tokens::create))
        .route("/tokens/{id}/revoke", get(async || Redirect::to("/tokens")).post(tokens::revoke))
        .route("/audit", get(audit::show))
        .route("/assets/{name}", get(assets::serve))
        .fallback(async || ServiceError::NotFound("there is no page at this address".to_owned()))
        .layer(from_fn(errors::as_pages))
}
