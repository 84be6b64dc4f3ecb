//! A plan's record: the small part of it that changes, and that lists show.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Layout, Store, StoreError, Tx, text, to_sql};
use crate::auth::Actor;
use crate::plan::revision::Revision;
use crate::plan::{Approval, PlanHeader, PlanOptions, Target, Time};
use crate::wire::SetKey;

/// A plan's header, with what the service needs to decide who may do what with it.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PlanRecord {
    pub header: PlanHeader,
    pub author: Actor,
    /// Every name of those who wrote the plan's changes, as `Actor::persons` has them.
    pub authors: BTreeSet<String>,
    pub reach: PlanScope,
    /// Whether any object could not be dry-run.
    pub predicted: bool,
    /// Who gave each of the header's approvals, in the same order.
    pub deciders: Vec<Actor>,
    /// The plans that its set stood at before and after its latest execution. A revert goes back from one to the other.
    pub set_before: Option<String>,
    pub set_after: Option<String>,
    /// Of a replan: the plan that its manifests were sent for.
    pub origin: Option<String>,
    /// Of a replan: who sent its manifests.
    pub sender: Option<Actor>,
    /// The number of the CI run that sent the manifests.
    pub run: Option<u64>,
    /// Of a pull request's plan: a keyed hash of the manifests and of the options that say what is done with them.
    pub content: Option<String>,
    /// A keyed hash of its breaking findings, if it has any. The digest leaves them out.
    pub breakage: Option<String>,
    /// The size of its inputs, and the memory that planning them takes. An earlier release noted neither.
    pub input_bytes: Option<usize>,
    pub planning_weight: Option<usize>,
    /// How much the cluster sent for it to be planned, and so will send again when it is executed.
    pub live_bytes: Option<usize>,
    /// How its objects and steps are stored. `None` until it is worked out, and for an earlier release's plan.
    pub layout: Option<Layout>,
    pub schedule: Option<Schedule>,
    /// It was executed as an emergency while it lacked approvals, so a retry is one too.
    #[serde(default)]
    pub is_unapproved: bool,
    /// Its latest execution never started, because a freeze began while it was queued.
    #[serde(default)]
    pub was_frozen: bool,
    /// Of a rollout's plan: the rollout has come to its stage, and has not stopped since.
    #[serde(default)]
    pub is_in_turn: bool,
    /// The clusters that have its set in earlier stages. Once it is in turn, only those where that has succeeded.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub earlier_clusters: Vec<String>,
}

/// An execution that waits for its time. Until then the plan keeps its state, and can expire or be superseded.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Schedule {
    pub execution_id: String,
    pub by: Actor,
    /// When to look at it next.
    pub due_at: Time,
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

    /// Who sent the manifests.
    pub fn sender(&self) -> &Actor {
        self.sender.as_ref().unwrap_or(&self.author)
    }

    pub fn set_key(&self) -> Option<SetKey> {
        let Target { cluster, namespace, set } = self.header.target();
        set.map(|name| SetKey { cluster, namespace, name })
    }

    pub fn revision(&self) -> Revision<'_> {
        let plan = &self.header;
        // A CI job's token names the trial merge, which changes with the base branch.
        let commit = plan.options.commit.as_deref().or(plan.commit.as_deref());
        Revision { id: &plan.id, origin: self.origin.as_ref().unwrap_or(&plan.id), commit, run: self.run }
    }

    /// Whether both plans ask for the same. Of an earlier release's plan only the digest can tell.
    pub fn has_content_of(&self, other: &Self) -> bool {
        match (&self.content, &other.content) {
            (Some(ours), Some(theirs)) => ours == theirs,
            _ => !self.header.digest.is_empty() && self.header.digest == other.header.digest,
        }
    }

    /// Whether someone who approved this plan has seen all that the other would do and break.
    pub fn shows_all_of(&self, other: &Self) -> bool {
        self.header.digest == other.header.digest && (other.breakage.is_none() || other.breakage == self.breakage)
    }

    /// The authors as people know them. An earlier release kept only one such name.
    pub fn author_names(&self) -> &[String] {
        if self.header.authors.is_empty() { std::slice::from_ref(&self.header.author) } else { &self.header.authors }
    }

    pub fn add_authors_of(&mut self, other: &Self) {
        self.authors.extend(other.authors.iter().cloned());
        for name in other.author_names() {
            if !self.header.authors.contains(name) {
                self.header.authors.push(name.clone());
            }
        }
    }

    /// Removes the approvals that `is_void` picks, and gives the names of those who gave them.
    pub fn drop_approvals(&mut self, is_void: impl Fn(&Approval, &Actor) -> bool) -> Vec<String> {
        let all = self.header.approvals.drain(..).zip(self.deciders.drain(..));
        let (void, kept): (Vec<_>, Vec<_>) = all.partition(|(approval, by)| is_void(approval, by));
        (self.header.approvals, self.deciders) = kept.into_iter().unzip();
        void.into_iter().map(|(_, by)| by.name).collect()
    }

    pub fn forget_authors(&mut self) {
        self.authors.clear();
        self.header.authors.clear();
    }
}

/// Where in its cluster a plan's objects are.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PlanScope {
    pub namespaces: BTreeSet<String>,
    pub cluster_scoped: bool,
}

pub(super) fn decode(json: &str) -> Result<PlanRecord, StoreError> {
    serde_json::from_str(json).map_err(|error| StoreError::Damaged(format!("plan record ({error})")))
}

impl Store {
    pub async fn plan(&self, id: &str) -> Result<Option<PlanRecord>, StoreError> {
        let query = sqlx::query_scalar("SELECT record FROM plans WHERE id = $1").bind(text(id));
        let json: Option<String> = query.fetch_optional(&self.pool).await?;
        json.as_deref().map(decode).transpose()
    }

    /// A number for each plan that has a job or has changed since then, which differs when there is news of the plan.
    pub async fn activity(&self, since: Time) -> Result<Vec<(String, i64)>, StoreError> {
        let query = sqlx::query_as(
            "SELECT id, updated_at FROM plans WHERE updated_at > $1 \
             UNION ALL SELECT plan_id, lease_until + position + done + cancelled FROM jobs",
        );
        Ok(query.bind(since.millis()).fetch_all(&self.pool).await?)
    }

    /// The pending plans, in batches: those after the id `after`.
    pub async fn pending_plans(&self, after: &str) -> Result<Vec<PlanRecord>, StoreError> {
        let sql = "SELECT record FROM plans WHERE state = 'pending' AND id > $1 ORDER BY id LIMIT 200";
        sqlx::query_scalar(sql)
            .bind(after)
            .fetch_all(&self.pool)
            .await?
            .iter()
            .map(|json: &String| decode(json))
            .collect()
    }

    /// Some of the plans whose scheduled execution is due.
    pub async fn due_plans(&self, now: Time) -> Result<Vec<PlanRecord>, StoreError> {
        let query = sqlx::query_scalar("SELECT record FROM plans WHERE due_at <= $1 ORDER BY due_at LIMIT 200");
        query.bind(now.millis()).fetch_all(&self.pool).await?.iter().map(|json: &String| decode(json)).collect()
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
             author, search, expires_at, updated_at, record, superseded_by, based_on, rollout_id, due_at) \
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, NULLIF($18, 0)) \
             ON CONFLICT (id) DO UPDATE SET state = $2, updated_at = $13, record = $14, superseded_by = $15, \
             expires_at = $12, rollout_id = $17, due_at = NULLIF($18, 0)",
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
        .bind(plan.based_on.as_deref())
        .bind(plan.rollout.as_ref().map(|rollout| rollout.id.as_str()).or(plan.for_rollout.then_some("")))
        .bind(record.schedule.as_ref().map_or(0, |schedule| schedule.due_at.millis().max(1)))
        .execute(&mut *self.sql)
        .await?;
        Ok(())
    }

    /// The other plans for the same repository and pull request, oldest first. Of rollouts, each of which has many, it
    /// leaves out other targets' superseded plans, whose authors their successors have.
    pub async fn plans_of_same_pull_request(&mut self, plan: &PlanHeader) -> Result<Vec<PlanRecord>, StoreError> {
        let Some(number) = &plan.pull_request else { return Ok(Vec::new()) };
        let query = sqlx::query_scalar(
            "SELECT record FROM plans WHERE pull_request = $1 AND LOWER(COALESCE(repository, '')) = LOWER($2) \
             AND id <> $3 AND (rollout_id IS NULL OR superseded_by IS NULL \
             OR cluster = $4 AND namespace = $5 AND COALESCE(set_name, '') = $6) ORDER BY id",
        );
        let query = query.bind(text(number)).bind(text(plan.repository.as_deref().unwrap_or_default())).bind(&plan.id);
        let query = query.bind(&plan.cluster).bind(text(&plan.namespace)).bind(plan.set.as_deref().unwrap_or_default());
        query.fetch_all(&mut *self.sql).await?.iter().map(|json: &String| decode(json)).collect()
    }

    /// Deletes up to `limit` plans that ended before `before`, except those that a set stands at or would be
    /// reverted to, and those of a rollout that is executing or has plans still to run.
    pub async fn delete_ended_plans(&mut self, before: Time, limit: usize) -> Result<u64, StoreError> {
        let delete = sqlx::query(
            "DELETE FROM plans WHERE updated_at < $1 AND id IN (SELECT id FROM plans WHERE updated_at < $1 \
             AND state NOT IN ('planning', 'pending', 'approved', 'executing') AND due_at IS NULL \
             AND NOT EXISTS (SELECT 1 FROM plans AS other WHERE other.rollout_id = NULLIF(plans.rollout_id, '') \
             AND other.state IN ('pending', 'approved', 'executing')) \
             AND NOT EXISTS (SELECT 1 FROM rollouts WHERE rollouts.id = plans.rollout_id \
             AND rollouts.due_at IS NOT NULL) \
             AND NOT EXISTS (SELECT 1 FROM sets WHERE sets.plan_id = plans.id) \
             AND NOT EXISTS (SELECT 1 FROM sets WHERE sets.previous_plan_id = plans.id) LIMIT $2)",
        );
        Ok(delete.bind(before.millis()).bind(to_sql(limit)).execute(&mut *self.sql).await?.rows_affected())
    }
}
