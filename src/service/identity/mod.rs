//! Who is calling: API tokens, sessions and CI jobs.

mod bootstrap;
mod limits;
mod rights;
mod sessions;
mod tokens;

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use url::Url;

use super::{Service, ServiceError};
use crate::auth::{Actor, ActorKind, AuthError, CiSystems, Provider, is_jwt};
use crate::config::Config;
use crate::keyring::keyed_hash;
use crate::plan::Time;
use crate::store::TokenRecord;
use limits::Limiters;
pub use sessions::{CALLBACK_PATH, LINK_PATH, NewSession, SIGN_IN_TIME, landing_page};

/// How exact a token's last use is.
const USE_RESOLUTION: Duration = Duration::from_secs(60);

pub struct State {
    provider: Option<Provider>,
    ci: CiSystems,
    limiters: Limiters,
}

impl State {
    /// Calls no provider, so that one that is down does not keep the service from starting.
    pub fn new(config: &Config, public_url: &Url) -> Result<Self, ServiceError> {
        let provider =
            config.oidc.as_ref().map(|oidc| Provider::new(oidc, link(public_url, CALLBACK_PATH), &config.extra_roots));
        let ci = CiSystems::new(&config.ci, public_url, &config.extra_roots)?;
        Ok(Self { provider: provider.transpose()?, ci, limiters: Limiters::new(&config.limits) })
    }
}

pub(super) fn link(public_url: &Url, path: &str) -> String {
    format!("{}{path}", public_url.as_str().trim_end_matches('/'))
}

impl From<AuthError> for ServiceError {
    fn from(error: AuthError) -> Self {
        match error {
            AuthError::Refused(message) => Self::Unauthenticated(message),
            AuthError::Unavailable(message) => Self::Unavailable(message),
        }
    }
}

fn unauthenticated(message: impl Into<String>) -> ServiceError {
    ServiceError::Unauthenticated(message.into())
}

impl Service {
    /// Takes an API token, at the cost of one indexed read, or a CI job's token, at the cost of none.
    pub async fn authenticate(&self, bearer: &str) -> Result<Actor, ServiceError> {
        if is_jwt(bearer) {
            return Ok(self.with_aliases(self.identity.ci.authenticate(bearer).await?));
        }
        self.use_token(&self.known_token(bearer).await?)
    }

    async fn known_token(&self, secret: &str) -> Result<TokenRecord, ServiceError> {
        let token = self.store.token_by_hash(&self.hash("token", secret)).await?;
        token.ok_or_else(|| unauthenticated("the token is not known"))
    }

    /// Keyed, so that a copy of the database alone does not let anyone test guesses at a chosen admin token.
    fn hash(&self, purpose: &str, secret: &str) -> String {
        URL_SAFE_NO_PAD.encode(keyed_hash(&self.store.digest_key(), purpose, secret))
    }

    /// Whom the token lets in at this moment.
    fn holder_of(&self, token: &TokenRecord) -> Result<Actor, ServiceError> {
        let now = Time::now();
        if token.revoked_at.is_some() {
            return Err(unauthenticated("the token has been revoked"));
        }
        if let Some(end) = token.terms.expires_at.filter(|&end| end <= now) {
            return Err(unauthenticated(format!("the token expired at {end}")));
        }
        let mut actor = token.holder.clone();
        if actor.kind == ActorKind::Person {
            if now.since(token.holder_seen_at) > self.config.tokens.owner_sign_in_within {
                let message = format!("this token works again once its owner signs in at {}", self.public_url);
                return Err(unauthenticated(message));
            }
            actor = self.with_current_grants(actor)?;
        }
        actor.limit_to(std::slice::from_ref(&token.terms.grant));
        actor.token = Some(token.id.clone());
        Ok(self.with_aliases(actor))
    }

    fn use_token(&self, token: &TokenRecord) -> Result<Actor, ServiceError> {
        let actor = self.holder_of(token)?;
        let is_due = token.last_used_at.is_none_or(|last| Time::now().since(last) >= USE_RESOLUTION);
        if is_due && self.identity.limiters.may_note_use(&token.id) {
            tokio::spawn(self.clone().note_use(token.id.clone()));
        }
        Ok(actor)
    }

    /// Apart from the request, which must not wait for the database's writer.
    async fn note_use(self, id: String) {
        let note = async {
            let mut tx = self.store.begin().await?;
            tx.note_token_use(&id).await?;
            tx.commit().await
        };
        if let Err(error) = note.await {
            tracing::warn!(%error, "cannot record a token's use");
        }
    }

    fn with_current_grants(&self, mut person: Actor) -> Result<Actor, ServiceError> {
        person.grants = self.config.oidc.as_ref().map(|oidc| oidc.grants(&person)).unwrap_or_default();
        if person.grants.is_empty() {
            let name = &person.name;
            return Err(unauthenticated(format!(
                "{name} has no role here: ask an admin to give you or your group one"
            )));
        }
        Ok(person)
    }

    fn with_aliases(&self, mut actor: Actor) -> Actor {
        for names in &self.config.aliases {
            if names.iter().any(|name| actor.persons.contains(&name.to_lowercase())) {
                actor.also_known_as(names.iter().map(String::as_str));
            } else if names.iter().any(|name| actor.nicknames.contains(&name.to_lowercase())) {
                actor.nicknames.extend(names.iter().map(|name| name.to_lowercase()));
            }
        }
        actor
    }

    /// Called about once a minute.
    pub(super) async fn forget_ended_sessions(&self) -> Result<(), ServiceError> {
        self.identity.limiters.forget_idle();
        let mut tx = self.store.begin().await?;
        tx.delete_expired_sessions().await?;
        Ok(tx.commit().await?)
    }
}
