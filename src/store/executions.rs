//! Executions, without their outcomes, which are in the journal.

use super::{Sealer, Store, StoreError, Tx, text};
use crate::plan::Execution;

fn place(id: &str) -> String {
    format!("execution {id}")
}

fn decode(sealer: &Sealer, (id, sealed): (String, Vec<u8>)) -> Result<Execution, StoreError> {
    sealer.open(&place(&id), sealed)
}

const BY_ID: &str = "SELECT id, sealed FROM executions WHERE id = $1";

impl Store {
    pub async fn execution(&self, id: &str) -> Result<Option<Execution>, StoreError> {
        let row = sqlx::query_as(BY_ID).bind(text(id)).fetch_optional(&self.pool).await?;
        row.map(|row| decode(&self.sealer, row)).transpose()
    }

    /// Newest first.
    pub async fn executions(&self, plan_id: &str) -> Result<Vec<Execution>, StoreError> {
        let query = sqlx::query_as("SELECT id, sealed FROM executions WHERE plan_id = $1 ORDER BY attempt DESC");
        query.bind(plan_id).fetch_all(&self.pool).await?.into_iter().map(|row| decode(&self.sealer, row)).collect()
    }
}

impl Tx {
    pub async fn execution(&mut self, id: &str) -> Result<Option<Execution>, StoreError> {
        let row = sqlx::query_as(BY_ID).bind(id).fetch_optional(&mut *self.sql).await?;
        row.map(|row| decode(&self.sealer, row)).transpose()
    }

    /// Stores an execution of a plan that this transaction has locked.
    pub async fn save_execution(&mut self, execution: &Execution) -> Result<(), StoreError> {
        sqlx::query(
            "INSERT INTO executions (id, plan_id, attempt, sealed) \
             VALUES ($1, $2, (SELECT COUNT(*) + 1 FROM executions WHERE plan_id = $2), $3) \
             ON CONFLICT (id) DO UPDATE SET sealed = $3",
        )
        .bind(&execution.id)
        .bind(&execution.plan_id)
        .bind(self.sealer.seal(&place(&execution.id), execution)?)
        .execute(&mut *self.sql)
        .await?;
        Ok(())
    }
}
