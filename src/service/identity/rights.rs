//! What someone who signed in earlier may do today.

use super::unauthenticated;
use crate::auth::{Actor, ActorKind, Grant};
use crate::service::{Service, ServiceError};

impl Service {
    /// The same as `current_rights`, but someone who has lost them all is one with no role.
    pub(in crate::service) async fn rights_today(&self, stored: &Actor) -> Result<Actor, ServiceError> {
        match self.current_rights(stored).await {
            Err(ServiceError::Unauthenticated(_)) => Ok(Actor { grants: Vec::new(), ..stored.clone() }),
            rights => rights,
        }
    }

    /// A stored author with the rights and groups that they still have, for work that the service does in their name.
    pub(in crate::service) async fn current_rights(&self, stored: &Actor) -> Result<Actor, ServiceError> {
        let current = match stored.kind {
            ActorKind::System => return Ok(stored.clone()),
            ActorKind::Ci => vec![Actor { grants: self.identity.ci.current_grants(stored), ..stored.clone() }],
            ActorKind::Person if stored.token.is_none() => {
                let latest = self.store.latest_sign_in(&stored.id).await?;
                vec![self.with_current_grants(latest.unwrap_or_else(|| stored.clone()))?]
            }
            // Any of the identity's tokens counts, so that replacing one changes nothing.
            ActorKind::Person | ActorKind::Token => {
                let tokens = self.store.tokens_of(&stored.id).await?;
                tokens.iter().filter_map(|token| self.holder_of(token).ok()).collect()
            }
        };
        let limits: Vec<Grant> = current.iter().flat_map(|actor| actor.grants.clone()).collect();
        let mut actor = stored.clone();
        actor.limit_to(&limits);
        actor.groups.retain(|group| current.iter().any(|actor| actor.groups.contains(group)));
        if actor.grants.is_empty() {
            let name = &actor.name;
            return Err(unauthenticated(format!(
                "{name} has lost their rights: their token has ended, or their rule is gone"
            )));
        }
        Ok(actor)
    }
}
