//! The web UI.

use axum::Router;

use crate::service::Service;

pub fn router() -> Router<Service> {
    Router::new()
}
