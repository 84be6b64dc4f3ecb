//! Who is calling: tokens, sessions and CI identities.

use url::Url;

use super::{Service, ServiceError};
use crate::auth::Actor;
use crate::config::Config;

pub struct State {}

impl State {
    pub fn new(_config: &Config, _public_url: &Url) -> Result<Self, ServiceError> {
        Ok(Self {})
    }
}

impl Service {
    /// Called once at start-up, before the service listens. Gives a token that it made, to be printed once.
    pub async fn bootstrap_admin(&self) -> Result<Option<String>, ServiceError> {
        Ok(None)
    }

    pub async fn authenticate(&self, _bearer: &str) -> Result<Actor, ServiceError> {
        Err(ServiceError::Unauthenticated("the token is not known".to_owned()))
    }

    /// Called about once a minute.
    pub(super) async fn forget_ended_sessions(&self) -> Result<(), ServiceError> {
        Ok(())
    }
}
