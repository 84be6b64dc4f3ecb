//! The only code with SQL. One set of queries serves SQLite and Postgres, so columns are TEXT, BIGINT or bytes.
//!
//! Reads are methods of [`Store`] and writes are methods of [`Tx`]. Code that holds a `Tx` must not use the `Store`:
//! it would wait for a second connection while others wait for its first.

mod audit;
mod chunks;
mod executions;
mod idempotency;
mod jobs;
mod journal;
mod objects;
mod open;
mod outbox;
mod parts;
mod plans;
mod rollouts;
mod sealed;
mod search;
mod select;
mod sessions;
mod sets;
mod tokens;

use std::sync::Arc;

use sqlx::{Any, AnyPool, Transaction};
use tokio::sync::{Mutex, OwnedMutexGuard};

pub use audit::AuditAction;
pub use chunks::{Chunk, Layout, Weight, seal_in_chunks};
pub use idempotency::{Recalled, RequestKey};
pub use jobs::{Held, Job, JobKind, Lease};
pub use objects::ObjectIndex;
pub use open::{Location, OpenError};
pub use outbox::Letter;
pub use parts::{Part, SealedPart};
pub use plans::{PlanRecord, PlanScope, Schedule};
pub use rollouts::{RolloutRecord, RolloutRun};
pub use sealed::Sealer;
pub use sessions::SignedIn;
pub use tokens::{TokenKind, TokenRecord, TokenTerms};

use crate::plan::Time;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("the database failed: {0}")]
    Database(#[from] sqlx::Error),
    #[error("stored {0} cannot be read: it is damaged")]
    Damaged(String),
    #[error("cannot encode {0} for storage")]
    Encoding(String),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Backend {
    Sqlite,
    Postgres,
}

#[derive(Clone)]
pub struct Store {
    pool: AnyPool,
    backend: Backend,
    /// SQLite has one writer at a time. Queueing here is fair, which its own sleep-and-retry is not.
    writer: Arc<Mutex<()>>,
    sealer: Sealer,
    digest_key: [u8; 32],
}

/// A write transaction. Dropping it undoes its writes.
pub struct Tx {
    sql: Transaction<'static, Any>,
    backend: Backend,
    sealer: Sealer,
    _turn: Option<OwnedMutexGuard<()>>,
}

impl Store {
    pub async fn begin(&self) -> Result<Tx, StoreError> {
        let (turn, sql) = match self.backend {
            Backend::Sqlite => {
                let turn = self.writer.clone().lock_owned().await;
                (Some(turn), self.pool.begin_with("BEGIN IMMEDIATE").await?)
            }
            Backend::Postgres => (None, self.pool.begin().await?),
        };
        Ok(Tx { sql, backend: self.backend, sealer: self.sealer.clone(), _turn: turn })
    }

    /// Keys the digests of plans. It stays the same when the encryption key is rotated.
    pub fn digest_key(&self) -> [u8; 32] {
        self.digest_key
    }

    pub fn sealer(&self) -> &Sealer {
        &self.sealer
    }

    pub async fn close(&self) {
        self.pool.close().await;
    }
}

impl Tx {
    pub async fn commit(self) -> Result<(), StoreError> {
        Ok(self.sql.commit().await?)
    }

    /// Waits for other transactions that took this name. SQLite's writers take turns anyway.
    pub async fn lock(&mut self, name: &str) -> Result<(), StoreError> {
        if self.backend == Backend::Postgres {
            let lock = sqlx::query("SELECT 1 FROM pg_advisory_xact_lock($1)").bind(lock_id(name));
            lock.fetch_one(&mut *self.sql).await?;
        }
        Ok(())
    }

    /// The one clock that all replicas share, so that a skewed one cannot take a lease or start an execution early.
    pub async fn now(&mut self) -> Result<Time, StoreError> {
        if self.backend == Backend::Sqlite {
            return Ok(Time::now());
        }
        let clock = sqlx::query_scalar("SELECT CAST(EXTRACT(EPOCH FROM clock_timestamp()) * 1000 AS BIGINT)");
        Ok(Time::from_millis(clock.fetch_one(&mut *self.sql).await?))
    }
}

fn lock_id(name: &str) -> i64 {
    crate::plan::locks::hash(name).cast_signed()
}

fn to_sql(count: usize) -> i64 {
    i64::try_from(count).unwrap_or(i64::MAX)
}

fn from_sql(count: i64) -> usize {
    usize::try_from(count).unwrap_or(0)
}

/// Postgres text cannot hold NUL.
fn text(value: &str) -> String {
    value.replace('\0', "\u{fffd}")
}
