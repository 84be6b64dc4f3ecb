//! Reading plans and the audit log, within the reader's scope.

use super::access::{Verb, covers};
use super::transition::state_of;
use super::{Service, ServiceError};
use crate::auth::{Actor, Role};
use crate::plan::{CiOrigin, Need, PlanHeader, PlanState};
use crate::store::PlanRecord;
use crate::wire::{AuditEntry, AuditFilter, Page, PlanFilter};

const DEFAULT_PAGE: u32 = 50;
const LARGEST_PAGE: u32 = 500;
/// A reader who can see few of many plans gets a short page with a cursor, not a slow one.
const MOST_PLANS_SCANNED: usize = 10_000;

pub(super) fn page_size(limit: Option<u32>) -> Result<usize, ServiceError> {
    match limit.unwrap_or(DEFAULT_PAGE) {
        0 => Err(ServiceError::Invalid("limit must be at least 1".to_owned())),
        limit => Ok(limit.min(LARGEST_PAGE) as usize),
    }
}

impl Service {
    pub async fn plan_header(&self, actor: &Actor, id: &str) -> Result<PlanHeader, ServiceError> {
        Ok(self.header(&self.visible(actor, id).await?))
    }

    pub async fn plans(&self, actor: &Actor, mut filter: PlanFilter) -> Result<Page<PlanHeader>, ServiceError> {
        let size = page_size(filter.limit)?;
        let awaiting_me = filter.awaiting_me == Some(true);
        if awaiting_me {
            filter.state.get_or_insert(PlanState::Pending);
        }
        let state = filter.state;
        // Anyone can name a pull request, so a CI job that asks for its plans gets only those of its own project.
        let source = actor.ci.as_ref().filter(|_| filter.pull_request.is_some()).map(CiOrigin::source);
        let wanted = |record: &PlanRecord| {
            covers(actor, Role::Viewer, record)
                && (source.is_none() || source == record.header.verified.as_ref().map(CiOrigin::source))
                && state.is_none_or(|state| state == state_of(&record.header))
                && (!awaiting_me || self.awaits(actor, record))
        };
        let mut items = Vec::<PlanHeader>::new();
        let mut scanned = 0;
        while scanned < MOST_PLANS_SCANNED {
            let batch = if scanned == 0 { size + 1 } else { LARGEST_PAGE as usize };
            let records = self.store.plans(&filter, batch).await?;
            for record in records.iter().filter(|record| wanted(record)) {
                if items.len() == size {
                    return Ok(Page { next: items.last().map(|plan| plan.id.clone()), items });
                }
                items.push(self.header(record));
            }
            if records.len() < batch {
                return Ok(Page { items, next: None });
            }
            scanned += batch;
            filter.cursor = records.last().map(|record| record.header.id.clone());
        }
        Ok(Page { items, next: filter.cursor })
    }

    /// The other open plans that write one of this plan's objects, newest first.
    pub async fn overlapping_plans(&self, actor: &Actor, id: &str) -> Result<Vec<PlanHeader>, ServiceError> {
        let record = self.visible(actor, id).await?;
        let others = self.store.overlapping_plans(&record.header, DEFAULT_PAGE as usize).await?;
        let visible = others.iter().filter(|other| covers(actor, Role::Viewer, other));
        Ok(visible.map(|other| self.header(other)).filter(|other| !other.state.has_ended()).collect())
    }

    /// Whether the actor's approval would bring the plan closer to being approved.
    pub(super) fn awaits(&self, actor: &Actor, record: &PlanRecord) -> bool {
        let helps =
            |need: &Need| need.groups.is_empty() || need.groups.iter().any(|group| actor.groups.contains(group));
        self.allow(actor, Verb::Approve, record).is_ok() && {
            let needs = self.assess(record).needs;
            needs.is_empty() || needs.iter().any(helps)
        }
    }

    pub async fn audit(&self, actor: &Actor, mut filter: AuditFilter) -> Result<Page<AuditEntry>, ServiceError> {
        if let Some(id) = &mut filter.plan {
            *id = self.full_id(actor, id.trim()).await?;
        }
        match &filter.plan {
            _ if actor.has_everywhere(Role::Admin) => {}
            Some(id) => drop(self.visible(actor, id).await?),
            None => {
                let message =
                    "the whole audit log needs the admin role without a scope; name a plan to read its entries";
                return Err(ServiceError::Forbidden(message.to_owned()));
            }
        }
        let before = filter.cursor.as_deref().map(str::parse).transpose();
        let before = before.map_err(|_| ServiceError::Invalid("cursor is not the `next` of a page".to_owned()))?;
        let size = page_size(filter.limit)?;
        let mut items = self.store.audit(&filter, before, size + 1).await?;
        let more = items.len() > size;
        items.truncate(size);
        Ok(Page { next: items.last().filter(|_| more).map(|entry| entry.id.to_string()), items })
    }
}
