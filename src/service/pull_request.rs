//! A plan among the others of its pull request: which of them are newer, and who counts as its author.

use std::cmp::Ordering;

use super::ServiceError;
use super::access::covers;
use crate::auth::Role;
use crate::plan::revision;
use crate::plan::{CiOrigin, PlanState, Trigger};
use crate::store::{PlanRecord, Tx};

/// Plans of one pull request are stored one at a time, so that each sees those before it. Take it before any plan's
/// lock.
pub(super) async fn lock_pull_request(tx: &mut Tx, record: &PlanRecord) -> Result<(), ServiceError> {
    lock_numbered(tx, record.header.repository.as_deref(), record.header.pull_request.as_deref()).await
}

pub(super) async fn lock_numbered(
    tx: &mut Tx,
    repository: Option<&str>,
    number: Option<&str>,
) -> Result<(), ServiceError> {
    if let Some(number) = number {
        let repository = repository.map(str::to_lowercase);
        tx.lock(&format!("pull request {number} {repository:?}")).await?;
    }
    Ok(())
}

/// Whether one CI system vouches for both plans, for one repository, or none does for either.
fn equally_verified(one: &PlanRecord, other: &PlanRecord) -> bool {
    one.header.verified.as_ref().map(CiOrigin::source) == other.header.verified.as_ref().map(CiOrigin::source)
}

/// The other plans that name a plan's repository and pull request, for any target.
pub(super) struct PullRequest {
    others: Vec<PlanRecord>,
}

impl PullRequest {
    /// Has no plans when this one names no pull request.
    pub async fn of(tx: &mut Tx, record: &PlanRecord) -> Result<Self, ServiceError> {
        lock_pull_request(tx, record).await?;
        Ok(Self { others: tx.plans_of_same_pull_request(&record.header).await? })
    }

    fn of_same_target<'a>(&'a self, record: &PlanRecord) -> impl Iterator<Item = &'a PlanRecord> + use<'a> {
        let target = record.header.target();
        self.others.iter().filter(move |other| other.header.target() == target)
    }

    /// The plans of its target that are verified as it is, each with how it compares with it. Oldest first.
    fn revisions<'a>(&'a self, record: &PlanRecord) -> Vec<(Ordering, &'a PlanRecord)> {
        let others: Vec<_> = self.of_same_target(record).filter(|other| equally_verified(other, record)).collect();
        let all: Vec<_> = others.iter().map(|other| other.revision()).chain([record.revision()]).collect();
        let compare = |one: &PlanRecord, other: &PlanRecord| revision::compare(one.revision(), other.revision(), &all);
        // Not `sort_by`, which may panic: with runs on only some commits the order need not be total.
        let mut sorted: Vec<(Ordering, &PlanRecord)> = Vec::new();
        for other in others {
            let place = sorted.iter().rposition(|(_, placed)| compare(placed, other).is_lt()).map_or(0, |at| at + 1);
            sorted.insert(place, (compare(other, record), other));
        }
        sorted
    }

    /// The plan that has already taken this one's place: it is for a newer commit, or was finished first.
    pub fn newer(&self, record: &PlanRecord) -> Option<&PlanRecord> {
        let stands = |other: &&PlanRecord| {
            other.header.superseded_by.is_none()
                && !matches!(other.header.state, PlanState::Planning | PlanState::Cancelled)
                && covers(&other.author, Role::Planner, record)
        };
        self.revisions(record).into_iter().filter(|(order, _)| order.is_gt()).map(|(_, other)| other).rfind(stands)
    }

    /// The ids of the plans whose place this one takes, oldest first.
    pub fn older(&self, record: &PlanRecord) -> Vec<String> {
        let unverified = self.of_same_target(record).filter(|other| {
            record.header.verified.is_some() && other.header.verified.is_none() && other.header.id < record.header.id
        });
        let revisions = self.revisions(record).into_iter();
        let passed = revisions.filter(|(order, other)| order.is_lt() || other.header.state == PlanState::Cancelled);
        let open =
            unverified.chain(passed.map(|(_, other)| other)).filter(|other| other.header.superseded_by.is_none());
        open.map(|other| other.header.id.clone()).collect()
    }

    /// Whoever changed the pull request's manifests is an author of its later plans; whoever only sent them again is not.
    pub fn attribute(&self, record: &mut PlanRecord) {
        let previous = self.revisions(record).into_iter().rfind(|(order, _)| order.is_lt());
        // Making an executed change once more is a change of one's own.
        let is_repeat = previous.is_some_and(|(_, previous)| {
            previous.header.state != PlanState::Succeeded && previous.has_content_of(record)
        });
        if is_repeat && record.header.trigger == Trigger::Request {
            record.forget_authors();
        }
        for other in &self.others {
            let is_related = equally_verified(other, record)
                && (record.header.verified.is_some() || covers(&record.author, Role::Viewer, other));
            if is_related || other.header.target() == record.header.target() {
                record.add_authors_of(other);
            }
        }
    }
}
