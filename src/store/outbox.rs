//! Notifications that wait to be delivered.

use sqlx::Row;

use super::{Store, StoreError, Tx, from_sql, to_sql};
use crate::plan::Time;

#[derive(Debug, Clone)]
pub struct Letter {
    pub id: String,
    pub receiver: String,
    pub plan_id: String,
    pub body: String,
    /// How many attempts had started when this was read.
    pub attempts: usize,
}

fn letter(row: sqlx::any::AnyRow) -> Result<Letter, StoreError> {
    Ok(Letter {
        id: row.try_get("id")?,
        receiver: row.try_get("receiver")?,
        plan_id: row.try_get("plan_id")?,
        body: row.try_get("body")?,
        attempts: from_sql(row.try_get("attempts")?),
    })
}

impl Store {
    /// Of each plan only the oldest, so that a receiver hears of a plan's life in order.
    pub async fn due_letters(&self, receiver: &str, limit: usize) -> Result<Vec<Letter>, StoreError> {
        let select = sqlx::query(
            "SELECT id, receiver, plan_id, body, attempts FROM outbox AS o WHERE receiver = $1 AND due_at <= $2 \
             AND NOT EXISTS (SELECT 1 FROM outbox WHERE receiver = o.receiver AND plan_id = o.plan_id AND id < o.id) \
             ORDER BY due_at, id LIMIT $3",
        );
        let select = select.bind(receiver).bind(Time::now().millis()).bind(to_sql(limit));
        select.fetch_all(&self.pool).await?.into_iter().map(letter).collect()
    }
}

impl Tx {
    pub async fn post_letter(&mut self, letter: &Letter) -> Result<(), StoreError> {
        sqlx::query(
            "INSERT INTO outbox (id, receiver, plan_id, body, attempts, created_at, due_at) \
             VALUES ($1, $2, $3, $4, 0, $5, $5)",
        )
        .bind(&letter.id)
        .bind(&letter.receiver)
        .bind(&letter.plan_id)
        .bind(&letter.body)
        .bind(Time::now().millis())
        .execute(&mut *self.sql)
        .await?;
        Ok(())
    }

    /// False when another replica has claimed it since it was read.
    pub async fn claim_letter(&mut self, letter: &Letter, until: Time) -> Result<bool, StoreError> {
        let update = sqlx::query("UPDATE outbox SET attempts = $2 + 1, due_at = $3 WHERE id = $1 AND attempts = $2");
        let update = update.bind(&letter.id).bind(to_sql(letter.attempts)).bind(until.millis());
        Ok(update.execute(&mut *self.sql).await?.rows_affected() == 1)
    }

    /// Drops the later letters about the same plan, for a receiver that is always sent what holds by then.
    pub async fn merge_letters_into(&mut self, letter: &Letter) -> Result<(), StoreError> {
        let delete = sqlx::query("DELETE FROM outbox WHERE receiver = $1 AND plan_id = $2 AND id > $3");
        delete.bind(&letter.receiver).bind(&letter.plan_id).bind(&letter.id).execute(&mut *self.sql).await?;
        Ok(())
    }

    /// After a failed attempt under a claim.
    pub async fn postpone_letter(&mut self, letter: &Letter, until: Time) -> Result<(), StoreError> {
        let update = sqlx::query("UPDATE outbox SET due_at = $3 WHERE id = $1 AND attempts = $2 + 1");
        update.bind(&letter.id).bind(to_sql(letter.attempts)).bind(until.millis()).execute(&mut *self.sql).await?;
        Ok(())
    }

    pub async fn delete_letter(&mut self, letter: &Letter) -> Result<(), StoreError> {
        sqlx::query("DELETE FROM outbox WHERE id = $1").bind(&letter.id).execute(&mut *self.sql).await?;
        Ok(())
    }

    /// Gives up on the letters posted before then.
    pub async fn abandon_letters(&mut self, before: Time) -> Result<Vec<Letter>, StoreError> {
        let delete = "DELETE FROM outbox WHERE created_at < $1 RETURNING id, receiver, plan_id, body, attempts";
        sqlx::query(delete).bind(before.millis()).fetch_all(&mut *self.sql).await?.into_iter().map(letter).collect()
    }
}
