//! Who did what. The database itself refuses to change or delete an entry.

use sqlx::Row;

use super::select::Select;
use super::{Store, StoreError, Tx, text};
use crate::plan::Time;
use crate::wire::{AuditEntry, AuditFilter};

impl Store {
    /// Newest first, from just before the entry `before`.
    pub async fn audit(
        &self,
        filter: &AuditFilter,
        before: Option<i64>,
        limit: usize,
    ) -> Result<Vec<AuditEntry>, StoreError> {
        let mut select = Select::from("SELECT id, at, actor, action, plan_id, detail FROM audit");
        select.and("plan_id = ?", filter.plan.as_deref().map(text))?;
        select.and("actor = ?", filter.actor.as_deref().map(text))?;
        select.and("action = ?", filter.action.as_deref().map(text))?;
        select.and("id < ?", before)?;
        let entry = |row: sqlx::any::AnyRow| {
            Ok(AuditEntry {
                id: row.try_get("id")?,
                at: Time::from_millis(row.try_get("at")?),
                actor: row.try_get("actor")?,
                action: row.try_get("action")?,
                plan_id: row.try_get("plan_id")?,
                detail: row.try_get("detail")?,
            })
        };
        select.newest_first(limit, &self.pool).await?.into_iter().map(entry).collect()
    }
}

impl Tx {
    /// Records an act in the transaction that does it.
    pub async fn audit(
        &mut self,
        actor: &str,
        action: &str,
        plan_id: Option<&str>,
        detail: &str,
    ) -> Result<(), StoreError> {
        let insert = sqlx::query("INSERT INTO audit (at, actor, action, plan_id, detail) VALUES ($1, $2, $3, $4, $5)");
        let insert = insert.bind(Time::now().millis()).bind(text(actor)).bind(action).bind(plan_id).bind(text(detail));
        insert.execute(&mut *self.sql).await?;
        Ok(())
    }
}
