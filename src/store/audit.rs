//! Who did what. The database itself refuses to change or delete an entry.

use sqlx::Row;

use super::select::Select;
use super::{Store, StoreError, Tx, text};
use crate::plan::{ExecutionState, Time, string_enum};
use crate::wire::{AuditEntry, AuditFilter};

string_enum! {
    /// What an entry of the audit log records.
    pub enum AuditAction {
        PlanCreated = "plan.created",
        PlanPlanned = "plan.planned",
        PlanApproved = "plan.approved",
        PlanApprovalCarried = "plan.approvalCarried",
        PlanApprovalVoided = "plan.approvalVoided",
        PlanRejected = "plan.rejected",
        PlanCancelled = "plan.cancelled",
        PlanExpired = "plan.expired",
        PlanSuperseded = "plan.superseded",
        PlansDeleted = "plans.deleted",
        ExecutionRequested = "execution.requested",
        ExecutionScheduled = "execution.scheduled",
        ExecutionOverridden = "execution.overridden",
        ExecutionCancelRequested = "execution.cancelRequested",
        ExecutionResumed = "execution.resumed",
        ExecutionSucceeded = "execution.succeeded",
        ExecutionFailed = "execution.failed",
        ExecutionStale = "execution.stale",
        ExecutionCancelled = "execution.cancelled",
        RolloutJoined = "rollout.joined",
        RolloutCreated = "rollout.created",
        RolloutExecutionRequested = "rollout.executionRequested",
        RolloutExecutionEnded = "rollout.executionEnded",
        RolloutCancelled = "rollout.cancelled",
        RolloutSuperseded = "rollout.superseded",
        TokenCreated = "token.created",
        TokenRevoked = "token.revoked",
        SessionStarted = "session.started",
        NotificationAbandoned = "notification.abandoned",
    }
}

impl AuditAction {
    /// What brought an execution to this state.
    pub fn of_execution(state: ExecutionState) -> Self {
        match state {
            ExecutionState::Queued => Self::ExecutionRequested,
            ExecutionState::Running => Self::ExecutionResumed,
            ExecutionState::Succeeded => Self::ExecutionSucceeded,
            ExecutionState::Failed => Self::ExecutionFailed,
            ExecutionState::Stale => Self::ExecutionStale,
            ExecutionState::Cancelled => Self::ExecutionCancelled,
        }
    }
}

impl Store {
    /// Newest first, from just before the entry `before`.
    pub async fn audit(
        &self,
        filter: &AuditFilter,
        before: Option<i64>,
        limit: usize,
    ) -> Result<Vec<AuditEntry>, StoreError> {
        let mut select = Select::from("SELECT id, at, actor, action, plan_id, detail FROM audit");
        // The short id of a deleted plan can be looked up nowhere else.
        let is_short = filter.plan.as_ref().is_some_and(|id| id.len() == 8);
        let of_plan = if is_short { "SUBSTR(plan_id, 29) = LOWER(?)" } else { "plan_id = ?" };
        select.and(of_plan, filter.plan.as_deref().map(text))?;
        select.and("LOWER(actor) = LOWER(?)", filter.actor.as_deref().map(text))?;
        select.and("LOWER(action) = LOWER(?)", filter.action.as_deref().map(text))?;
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
        action: AuditAction,
        plan_id: Option<&str>,
        detail: &str,
    ) -> Result<(), StoreError> {
        let insert = sqlx::query("INSERT INTO audit (at, actor, action, plan_id, detail) VALUES ($1, $2, $3, $4, $5)");
        let insert =
            insert.bind(Time::now().millis()).bind(text(actor)).bind(action.as_str()).bind(plan_id).bind(text(detail));
        insert.execute(&mut *self.sql).await?;
        Ok(())
    }
}
