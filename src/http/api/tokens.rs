//! Tokens, and who the caller is.

use utoipa_axum::router::OpenApiRouter;

use crate::service::Service;

pub fn routes() -> OpenApiRouter<Service> {
    OpenApiRouter::new()
}
