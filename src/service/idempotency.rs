//! Makes a request with an `Idempotency-Key` take effect once, however often it is sent.

use base64::Engine;
use ring::hmac;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Service, ServiceError};
use crate::auth::Actor;
use crate::store::{Recalled, RequestKey, Tx};

/// The caller's key, if they sent one.
#[derive(Debug, Clone, Default)]
pub struct IdempotencyKey(pub Option<String>);

impl IdempotencyKey {
    /// For one of several things that the request does.
    pub(super) fn for_part(&self, part: &str) -> Self {
        Self(self.0.as_ref().map(|key| format!("{key} {part}")))
    }
}

/// One request under its key. Without a key nothing is recalled or remembered.
pub struct IdempotentRequest(Option<RequestKey>);

impl Service {
    /// `request` is everything that tells this request from another.
    pub(super) fn idempotent(&self, actor: &Actor, key: &IdempotencyKey, request: &[&[u8]]) -> IdempotentRequest {
        let secret = hmac::Key::new(hmac::HMAC_SHA256, &self.store.digest_key());
        let hash = |parts: &[&[u8]]| {
            let mut hash = hmac::Context::with_key(&secret);
            for part in parts {
                hash.update(&(part.len() as u64).to_be_bytes());
                hash.update(part);
            }
            base64::prelude::BASE64_STANDARD_NO_PAD.encode(hash.sign())
        };
        let keyed =
            |key: &String| RequestKey { id: hash(&[actor.id.as_bytes(), key.as_bytes()]), request: hash(request) };
        IdempotentRequest(key.0.as_ref().map(keyed))
    }
}

impl IdempotentRequest {
    pub fn has_key(&self) -> bool {
        self.0.is_some()
    }

    /// What the first such request led to. Call it first in a transaction, before taking other locks.
    pub async fn recall<T: DeserializeOwned>(&self, tx: &mut Tx) -> Result<Option<T>, ServiceError> {
        let Some(key) = &self.0 else { return Ok(None) };
        match tx.recall(key).await? {
            Recalled::Unseen => Ok(None),
            Recalled::Done(result) => Ok(Some(result)),
            Recalled::OtherRequest => Err(ServiceError::KeyReused),
        }
    }

    pub async fn remember<T: Serialize + Sync>(&self, tx: &mut Tx, result: &T) -> Result<(), ServiceError> {
        match &self.0 {
            Some(key) => Ok(tx.remember(key, result).await?),
            None => Ok(()),
        }
    }
}
