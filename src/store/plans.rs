//! A plan's record: the small part of it that changes, and that lists show.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use sqlx::Row;

use super::select::Select;
use super::{Store, StoreError, Tx, text, to_sql};
use crate::auth::Actor;
use crate::plan::{PlanHeader, PlanOptions, Time};
use crate::wire::{PlanFilter, SetKey};

/// A plan's header, with what the service needs to decide who may do what with it.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PlanRecord {
    pub header: PlanHeader,
    pub author: Actor,
    /// Everyone behind the plan's manifests: the author, and the authors of a plan that it repeats.
    pub authors: BTreeSet<String>,
    pub reach: Reach,
    /// Whether any object could not be dry-run.
    pub predicted: bool,
    /// Who gave each of the header's approvals, in the same order.
    pub deciders: Vec<Actor>,
    /// The plans that its set stood at before and after its latest execution. A revert goes back from one to the other.
    pub set_before: Option<String>,
    pub set_after: Option<String>,
}

impl PlanRecord {
    /// The options with the cluster and namespace that they meant when the plan was made, whatever the defaults are now.
    pub fn resolved_options(&self) -> PlanOptions {
        let plan = &self.header;
        PlanOptions {
            cluster: Some(plan.cluster.clone()),
            namespace: Some(plan.namespace.clone()),
            repository: plan.repository.clone(),
            pull_request: plan.pull_request.clone(),
            commit: plan.commit.clone(),
            ..plan.options.clone()
        }
    }

    pub fn set_key(&self) -> Option<SetKey> {
        let plan = &self.header;
        plan.set.clone().map(|name| SetKey { cluster: plan.cluster.clone(), namespace: plan.namespace.clone(), name })
    }
}

/// Where in its cluster a plan's objects are.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Reach {
    pub namespaces: BTreeSet<String>,
    pub cluster_scoped: bool,
}

fn decode(json: &str) -> Result<PlanRecord, StoreError> {
    serde_json::from_str(json).map_err(|error| StoreError::Damaged(format!("plan record ({error})")))
}

impl Store {
    pub async fn plan(&self, id: &str) -> Result<Option<PlanRecord>, StoreError> {
        let query = sqlx::query_scalar("SELECT record FROM plans WHERE id = $1").bind(text(id));
        let json: Option<String> = query.fetch_optional(&self.pool).await?;
        json.as_deref().map(decode).transpose()
    }

    /// Newest first. Who may see them, and `awaiting_me`, are the caller's to judge.
    pub async fn plans(&self, filter: &PlanFilter, limit: usize) -> Result<Vec<PlanRecord>, StoreError> {
        let mut select = Select::from("SELECT record FROM plans");
        let search = filter.search.as_ref().map(|words| {
            format!("%{}%", words.trim().to_lowercase().replace('!', "!!").replace('%', "!%").replace('_', "!_"))
        });
        for (condition, value) in [
            ("state = ?", filter.state.map(|state| state.as_str())),
            ("cluster = ?", filter.cluster.as_deref()),
            ("namespace = ?", filter.namespace.as_deref()),
            ("set_name = ?", filter.set.as_deref()),
            ("title = ?", filter.title.as_deref()),
            ("repository = ?", filter.repository.as_deref()),
            ("pull_request = ?", filter.pull_request.as_deref()),
            ("commit_id = ?", filter.commit.as_deref()),
            ("author = ?", filter.author.as_deref()),
            ("search LIKE ? ESCAPE '!'", search.as_deref()),
            ("id < ?", filter.cursor.as_deref()),
        ] {
            select.and(condition, value.map(text))?;
        }
        select.newest_first(limit, &self.pool).await?.iter().map(|row| decode(row.try_get(0)?)).collect()
    }

    /// Some of the open plans that are past their time.
    pub async fn overdue_plans(&self, now: Time) -> Result<Vec<String>, StoreError> {
        let query = sqlx::query_scalar(
            "SELECT id FROM plans WHERE state IN ('pending', 'approved') AND expires_at <= $1 \
             ORDER BY expires_at LIMIT 200",
        );
        Ok(query.bind(now.millis()).fetch_all(&self.pool).await?)
    }
}

impl Tx {
    /// Reads a plan and keeps other transactions from changing it until this one ends.
    pub async fn lock_plan(&mut self, id: &str) -> Result<Option<PlanRecord>, StoreError> {
        let query = sqlx::query_scalar("UPDATE plans SET search = search WHERE id = $1 RETURNING record");
        let json: Option<String> = query.bind(text(id)).fetch_optional(&mut *self.sql).await?;
        json.as_deref().map(decode).transpose()
    }

    /// Stores a new plan, or one that this transaction has locked.
    pub async fn save_plan(&mut self, record: &PlanRecord) -> Result<(), StoreError> {
        let plan = &record.header;
        let json = serde_json::to_string(record).map_err(|_| StoreError::Encoding(format!("plan {}", plan.id)))?;
        let optional = [&plan.title, &plan.repository, &plan.pull_request, &plan.commit, &plan.set];
        let words: Vec<&str> = optional.into_iter().flatten().chain([&plan.author, &plan.id]).map(|w| &**w).collect();
        sqlx::query(
            "INSERT INTO plans (id, state, cluster, namespace, set_name, title, repository, pull_request, commit_id, \
             author, search, expires_at, updated_at, record, superseded_by) \
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15) \
             ON CONFLICT (id) DO UPDATE SET state = $2, updated_at = $13, record = $14, superseded_by = $15",
        )
        .bind(&plan.id)
        .bind(plan.state.as_str())
        .bind(&plan.cluster)
        .bind(text(&plan.namespace))
        .bind(plan.set.as_deref().map(text))
        .bind(plan.title.as_deref().map(text))
        .bind(plan.repository.as_deref().map(text))
        .bind(plan.pull_request.as_deref().map(text))
        .bind(plan.commit.as_deref().map(text))
        .bind(text(&plan.author))
        .bind(text(&words.join("\n").to_lowercase()))
        .bind(plan.expires_at.millis())
        .bind(plan.updated_at.millis())
        .bind(json)
        .bind(plan.superseded_by.as_deref())
        .execute(&mut *self.sql)
        .await?;
        Ok(())
    }

    /// The other plans for the same pull request, cluster and set, oldest first, leaving out the superseded.
    pub async fn plans_of_same_pull_request(&mut self, plan: &PlanHeader) -> Result<Vec<String>, StoreError> {
        let query = sqlx::query_scalar(
            "SELECT id FROM plans WHERE pull_request = $1 AND COALESCE(repository, '') = $2 AND cluster = $3 \
             AND COALESCE(set_name, '') = $4 AND id <> $5 AND superseded_by IS NULL ORDER BY id",
        );
        let or_empty = |value: &Option<String>| text(value.as_deref().unwrap_or_default());
        let query = query.bind(or_empty(&plan.pull_request)).bind(or_empty(&plan.repository)).bind(&plan.cluster);
        Ok(query.bind(or_empty(&plan.set)).bind(&plan.id).fetch_all(&mut *self.sql).await?)
    }

    /// Deletes up to `limit` plans that ended before `before`, except those that a set stands at.
    pub async fn delete_ended_plans(&mut self, before: Time, limit: usize) -> Result<u64, StoreError> {
        let delete = sqlx::query(
            "DELETE FROM plans WHERE updated_at < $1 AND id IN (SELECT id FROM plans WHERE updated_at < $1 \
             AND state NOT IN ('planning', 'pending', 'approved', 'executing') \
             AND NOT EXISTS (SELECT 1 FROM sets WHERE sets.plan_id = plans.id) LIMIT $2)",
        );
        Ok(delete.bind(before.millis()).bind(to_sql(limit)).execute(&mut *self.sql).await?.rows_affected())
    }
}
