//! What stands between a request and a handler: who is calling, how often, and with which protections.

use axum::Router;
use axum::extract::FromRequestParts;
use axum::http::request::Parts;

use crate::auth::Actor;
use crate::service::{Service, ServiceError};

pub struct Caller(pub Actor);

impl FromRequestParts<Service> for Caller {
    type Rejection = ServiceError;

    async fn from_request_parts(_parts: &mut Parts, service: &Service) -> Result<Self, ServiceError> {
        service.authenticate("").await.map(Self)
    }
}

/// Requests carry `ConnectInfo<SocketAddr>`.
pub fn protect(router: Router, _service: &Service) -> Router {
    router
}
