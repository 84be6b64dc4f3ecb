//! A rollout's record. Its plans are stored like any others.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use sqlx::Row;

use super::select::Select;
use super::{PlanRecord, Sealer, Store, StoreError, Tx, plans, text};
use crate::auth::Actor;
use crate::plan::Time;
use crate::plan::revision::Revision;
use crate::plan::rollout::soak::Clock;
use crate::plan::rollout::{RolloutExecution, Stage};
use crate::wire::RolloutFilter;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RolloutRecord {
    pub id: String,
    pub title: Option<String>,
    pub name: Option<String>,
    pub digest: String,
    pub stages: Vec<Stage>,
    pub author: Actor,
    pub repository: Option<String>,
    pub pull_request: Option<String>,
    pub commit: Option<String>,
    pub reverts: Option<String>,
    pub superseded_by: Option<String>,
    pub is_cancelled: bool,
    /// The positions of the stages that have passed with no failure, which a retry does not soak again.
    pub passed: BTreeSet<usize>,
    pub run: Option<RolloutRun>,
    pub created_at: Time,
    pub updated_at: Time,
}

/// The latest execution, and how far it has come.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RolloutRun {
    pub execution: RolloutExecution,
    pub by: Actor,
    /// The digest that it was asked for.
    pub digest: String,
    /// The plans that had failed before, and have yet to be tried again.
    pub retries: BTreeSet<String>,
    /// The position of the stage that it is in.
    pub stage: usize,
    pub soak: Clock,
    /// The plan that its `waiting` or its `error` tells of.
    pub subject: Option<String>,
    /// When to look at it next.
    pub due_at: Time,
}

impl RolloutRecord {
    /// Whether it has been cancelled or superseded, after which none of its plans starts.
    pub fn is_closed(&self) -> bool {
        self.is_cancelled || self.superseded_by.is_some()
    }

    /// The execution, unless it has ended.
    pub fn active_run(&self) -> Option<&RolloutRun> {
        self.run.as_ref().filter(|run| !run.execution.state.has_ended())
    }

    pub fn revision(&self) -> Revision<'_> {
        Revision { id: &self.id, origin: &self.id, commit: self.commit.as_deref(), run: self.author.run }
    }
}

fn place(id: &str) -> String {
    format!("rollout {id}")
}

/// It is sealed, since what an execution waits for names objects.
fn decode(sealer: &Sealer, (id, sealed): (String, Vec<u8>)) -> Result<RolloutRecord, StoreError> {
    sealer.open(&place(&id), sealed)
}

const BY_ID: &str = "SELECT id, sealed FROM rollouts WHERE id = $1";
/// With those that a replan has replaced.
const MEMBERS: &str = "SELECT record FROM plans WHERE rollout_id = $1";

impl Store {
    pub async fn rollout(&self, id: &str) -> Result<Option<RolloutRecord>, StoreError> {
        let row = sqlx::query_as(BY_ID).bind(text(id)).fetch_optional(&self.pool).await?;
        row.map(|row| decode(&self.sealer, row)).transpose()
    }

    /// The rollouts whose id ends in these eight characters.
    pub async fn rollouts_by_short_id(&self, short: &str) -> Result<Vec<RolloutRecord>, StoreError> {
        let query =
            sqlx::query_as("SELECT id, sealed FROM rollouts WHERE SUBSTR(id, 29) = LOWER($1)").bind(text(short));
        query.fetch_all(&self.pool).await?.into_iter().map(|row| decode(&self.sealer, row)).collect()
    }

    pub async fn members(&self, rollout_id: &str) -> Result<Vec<PlanRecord>, StoreError> {
        let query = sqlx::query_scalar(MEMBERS).bind(rollout_id);
        query.fetch_all(&self.pool).await?.iter().map(|json: &String| plans::decode(json)).collect()
    }

    /// Newest first. Who may see them, and whom they await, are the caller's to judge.
    pub async fn rollouts(&self, filter: &RolloutFilter, limit: usize) -> Result<Vec<RolloutRecord>, StoreError> {
        let mut select = Select::from("SELECT id, sealed FROM rollouts");
        let awaited = (filter.awaiting_me == Some(true)).then_some("pending");
        for (condition, value) in [
            ("LOWER(repository) = LOWER(?)", filter.repository.as_deref()),
            ("pull_request IN (?, LTRIM(?, '#!'))", filter.pull_request.as_deref()),
            ("id IN (SELECT rollout_id FROM plans WHERE state = ?)", awaited),
            ("id < ?", filter.cursor.as_deref()),
        ] {
            select.and(condition, value.map(text))?;
        }
        let rows = select.newest_first(limit, &self.pool).await?;
        rows.iter().map(|row| decode(&self.sealer, (row.try_get(0)?, row.try_get(1)?))).collect()
    }

    pub async fn due_rollouts(&self, now: Time) -> Result<Vec<String>, StoreError> {
        let query = sqlx::query_scalar("SELECT id FROM rollouts WHERE due_at <= $1 ORDER BY due_at LIMIT 200");
        Ok(query.bind(now.millis()).fetch_all(&self.pool).await?)
    }
}

impl Tx {
    pub async fn rollout(&mut self, id: &str) -> Result<Option<RolloutRecord>, StoreError> {
        let row = sqlx::query_as(BY_ID).bind(id).fetch_optional(&mut *self.sql).await?;
        row.map(|row| decode(&self.sealer, row)).transpose()
    }

    /// Take it after the lock of a pull request, and before that of any plan.
    pub async fn lock_rollout(&mut self, id: &str) -> Result<Option<RolloutRecord>, StoreError> {
        let query = sqlx::query_as("UPDATE rollouts SET updated_at = updated_at WHERE id = $1 RETURNING id, sealed");
        let row = query.bind(text(id)).fetch_optional(&mut *self.sql).await?;
        row.map(|row| decode(&self.sealer, row)).transpose()
    }

    /// They are not locked.
    pub async fn members(&mut self, rollout_id: &str) -> Result<Vec<PlanRecord>, StoreError> {
        let query = sqlx::query_scalar(MEMBERS).bind(rollout_id);
        query.fetch_all(&mut *self.sql).await?.iter().map(|json: &String| plans::decode(json)).collect()
    }

    /// The replans, reverts and drift plans of its plans that have begun to write.
    pub async fn executed_sequels(&mut self, rollout_id: &str) -> Result<Vec<PlanRecord>, StoreError> {
        let query = sqlx::query_scalar(
            "SELECT record FROM plans WHERE based_on IN (SELECT id FROM plans WHERE rollout_id = $1) \
             AND state IN ('executing', 'succeeded', 'failed')",
        );
        let rows = query.bind(rollout_id).fetch_all(&mut *self.sql).await?;
        rows.iter().map(|json: &String| plans::decode(json)).collect()
    }

    /// Stores a new rollout, or one that this transaction has locked.
    pub async fn save_rollout(&mut self, record: &RolloutRecord) -> Result<(), StoreError> {
        sqlx::query(
            "INSERT INTO rollouts (id, repository, pull_request, due_at, updated_at, sealed) \
             VALUES ($1, $2, $3, NULLIF($4, 0), $5, $6) \
             ON CONFLICT (id) DO UPDATE SET due_at = NULLIF($4, 0), updated_at = $5, sealed = $6",
        )
        .bind(&record.id)
        .bind(record.repository.as_deref().map(text))
        .bind(record.pull_request.as_deref().map(text))
        .bind(record.active_run().map_or(0, |run| run.due_at.millis()))
        .bind(record.updated_at.millis())
        .bind(self.sealer.seal(&place(&record.id), record)?)
        .execute(&mut *self.sql)
        .await?;
        Ok(())
    }

    /// The other rollouts for the same repository and pull request, oldest first.
    pub async fn rollouts_of_same_pull_request(
        &mut self,
        of: &RolloutRecord,
    ) -> Result<Vec<RolloutRecord>, StoreError> {
        let Some(number) = &of.pull_request else { return Ok(Vec::new()) };
        let query = sqlx::query_as(
            "SELECT id, sealed FROM rollouts WHERE pull_request = $1 AND LOWER(COALESCE(repository, '')) = LOWER($2) \
             AND id <> $3 ORDER BY id",
        );
        let query = query.bind(text(number)).bind(text(of.repository.as_deref().unwrap_or_default())).bind(&of.id);
        query.fetch_all(&mut *self.sql).await?.into_iter().map(|row| decode(&self.sealer, row)).collect()
    }

    /// Deletes the rollouts that were last changed before then, and whose plans are all gone.
    pub async fn delete_bare_rollouts(&mut self, before: Time) -> Result<(), StoreError> {
        let delete = sqlx::query(
            "DELETE FROM rollouts WHERE updated_at < $1 AND due_at IS NULL \
             AND NOT EXISTS (SELECT 1 FROM plans WHERE rollout_id = rollouts.id)",
        );
        delete.bind(before.millis()).execute(&mut *self.sql).await?;
        Ok(())
    }
}
