//! What an execution was about to write, and what came of it.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::jobs::Held;
use super::{Lease, Store, StoreError, Tx, to_sql};
use crate::plan::Outcome;

const INTENT: &str = "intent";
const OUTCOMES: &str = "outcomes";

fn place(execution_id: &str) -> String {
    format!("journal of execution {execution_id}")
}

impl Store {
    /// The outcomes recorded after a position, and the position to go on from.
    pub async fn outcomes(&self, execution_id: &str, after: i64) -> Result<(Vec<Outcome>, i64), StoreError> {
        let (batches, last) = self.journal::<Vec<Outcome>>(execution_id, OUTCOMES, after).await?;
        Ok((batches.into_iter().flatten().collect(), last))
    }

    /// Each intent with its object's index, oldest first.
    pub async fn intents<T: DeserializeOwned>(&self, execution_id: &str) -> Result<Vec<(usize, T)>, StoreError> {
        Ok(self.journal(execution_id, INTENT, 0).await?.0)
    }

    async fn journal<T: DeserializeOwned>(
        &self,
        execution_id: &str,
        kind: &'static str,
        after: i64,
    ) -> Result<(Vec<T>, i64), StoreError> {
        let query = sqlx::query_as(
            "SELECT position, sealed FROM journal WHERE execution_id = $1 AND kind = $2 AND position > $3 \
             ORDER BY position",
        );
        let rows: Vec<(i64, Vec<u8>)> = query.bind(execution_id).bind(kind).bind(after).fetch_all(&self.pool).await?;
        let last = rows.last().map_or(after, |(position, _)| *position);
        let place = place(execution_id);
        Ok((rows.into_iter().map(|(_, sealed)| self.sealer.open(&place, sealed)).collect::<Result<_, _>>()?, last))
    }
}

/// Each gives `None`, and appends nothing, when the lease has passed to another worker.
impl Tx {
    pub async fn append_intent<T: Serialize + Sync>(
        &mut self,
        lease: &Lease,
        index: usize,
        intent: &T,
    ) -> Result<Option<Held>, StoreError> {
        let sealed = self.sealer.seal(&place(&lease.job_id), &(index, intent))?;
        self.append(lease, INTENT, sealed, 0).await
    }

    pub async fn append_outcomes(&mut self, lease: &Lease, outcomes: &[Outcome]) -> Result<Option<Held>, StoreError> {
        let sealed = self.sealer.seal(&place(&lease.job_id), outcomes)?;
        self.append(lease, OUTCOMES, sealed, outcomes.len()).await
    }

    async fn append(
        &mut self,
        lease: &Lease,
        kind: &'static str,
        sealed: Vec<u8>,
        done: usize,
    ) -> Result<Option<Held>, StoreError> {
        // The job's row stays locked until the commit, so positions become visible in order.
        let fence = sqlx::query_as(
            "UPDATE jobs SET position = position + 1, done = done + $3 WHERE id = $1 AND lease = $2 \
             RETURNING position, cancelled",
        );
        let fence = fence.bind(&lease.job_id).bind(&lease.token).bind(to_sql(done));
        let Some::<(i64, i64)>((position, cancelled)) = fence.fetch_optional(&mut *self.sql).await? else {
            return Ok(None);
        };
        let insert = sqlx::query("INSERT INTO journal (execution_id, position, kind, sealed) VALUES ($1, $2, $3, $4)");
        insert.bind(&lease.job_id).bind(position).bind(kind).bind(sealed).execute(&mut *self.sql).await?;
        Ok(Some(Held { cancelled: cancelled != 0 }))
    }
}
