//! What requests with an `Idempotency-Key` led to, so that a retry gets the same answer and does nothing.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{StoreError, Tx};
use crate::plan::Time;

/// Two keyed hashes: of the caller with their key, and of what they asked for.
#[derive(Debug, Clone)]
pub struct RequestKey {
    pub id: String,
    pub request: String,
}

pub enum Recalled<T> {
    Unseen,
    Done(T),
    /// The key was used for something else.
    OtherRequest,
}

impl RequestKey {
    fn place(&self) -> String {
        format!("result of request {}", self.id)
    }
}

impl Tx {
    /// Also makes a concurrent request with the same key wait for this transaction.
    pub async fn recall<T: DeserializeOwned>(&mut self, key: &RequestKey) -> Result<Recalled<T>, StoreError> {
        self.lock(&key.id).await?;
        let query = sqlx::query_as("SELECT request, sealed FROM idempotency_keys WHERE id = $1").bind(&key.id);
        let row: Option<(String, Vec<u8>)> = query.fetch_optional(&mut *self.sql).await?;
        Ok(match row {
            None => Recalled::Unseen,
            Some((request, _)) if request != key.request => Recalled::OtherRequest,
            Some((_, sealed)) => Recalled::Done(self.sealer.open(&key.place(), sealed)?),
        })
    }

    pub async fn remember<T: Serialize + Sync>(&mut self, key: &RequestKey, result: &T) -> Result<(), StoreError> {
        sqlx::query("INSERT INTO idempotency_keys (id, request, sealed, created_at) VALUES ($1, $2, $3, $4)")
            .bind(&key.id)
            .bind(&key.request)
            .bind(self.sealer.seal(&key.place(), result)?)
            .bind(Time::now().millis())
            .execute(&mut *self.sql)
            .await?;
        Ok(())
    }

    pub async fn forget_requests(&mut self, before: Time) -> Result<(), StoreError> {
        let delete = sqlx::query("DELETE FROM idempotency_keys WHERE created_at < $1");
        delete.bind(before.millis()).execute(&mut *self.sql).await?;
        Ok(())
    }
}
