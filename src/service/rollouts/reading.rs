//! Reading rollouts, within the reader's scope.

use std::time::{Duration, Instant};

use super::{Audience, Loaded};
use crate::auth::Actor;
use crate::plan::rollout::{Member, Rollout, RolloutExecution};
use crate::plan::{CiOrigin, PlanState};
use crate::render::summary::fleet::{Collector, Fleet};
use crate::service::access::SHORT_ID;
use crate::service::reading::page_size;
use crate::service::{Service, ServiceError, blocking};
use crate::wire::{Page, RolloutFilter};

const POLL: Duration = Duration::from_millis(200);

impl Service {
    /// The id of the rollout that a short id stands for. Any other id is given back as it is.
    pub async fn full_rollout_id(&self, actor: &Actor, id: &str) -> Result<String, ServiceError> {
        let candidates = if id.len() == SHORT_ID { self.store.rollouts_by_short_id(id).await? } else { Vec::new() };
        let mut found = Vec::new();
        for record in candidates {
            let rollout = self.load_rollout(record).await?;
            found.extend(Audience::Caller(actor).sees_any_of(&rollout).then_some(rollout.record.id));
        }
        match &found[..] {
            [] => Ok(id.to_owned()),
            [only] => Ok(only.clone()),
            _ => Err(ServiceError::Invalid(format!("the ids of several rollouts end in {id}; give the whole id"))),
        }
    }

    pub async fn rollout(&self, actor: &Actor, id: &str) -> Result<Rollout, ServiceError> {
        Ok(self.view(&self.visible_rollout(actor, id).await?, Audience::Caller(actor)))
    }

    /// The rollout once its execution is at rest, or as it stands when `patience` runs out or the service stops.
    pub async fn await_rollout(&self, actor: &Actor, id: &str, patience: Duration) -> Result<Rollout, ServiceError> {
        let since = Instant::now();
        let rollout = self.rollout(actor, id).await?;
        if patience.is_zero() {
            return Ok(rollout);
        }
        while since.elapsed() < patience && !self.stopping.is_cancelled() {
            let run = self.store.rollout(id).await?.and_then(|record| record.run);
            // The record is quick to read, and the plans have the last word.
            if run.is_none_or(|run| run.execution.is_at_rest()) {
                let rollout = self.rollout(actor, id).await?;
                if rollout.execution.as_ref().is_none_or(RolloutExecution::is_at_rest) {
                    return Ok(rollout);
                }
            }
            tokio::time::sleep(POLL).await;
        }
        self.rollout(actor, id).await
    }

    /// Newest first. A page is short where the actor cannot see some.
    pub async fn rollouts(&self, actor: &Actor, filter: RolloutFilter) -> Result<Page<Rollout>, ServiceError> {
        let size = page_size(filter.limit)?;
        // Anyone can name a pull request, so a CI job that asks for its rollouts gets only those of its own project.
        let source = actor.ci.as_ref().filter(|_| filter.pull_request.is_some()).map(CiOrigin::source);
        let audience = Audience::Caller(actor);
        let is_wanted = |rollout: &Loaded| {
            audience.sees_any_of(rollout)
                && (source.is_none() || source == rollout.record.author.ci.as_ref().map(CiOrigin::source))
                && (filter.awaiting_me != Some(true) || rollout.plans().any(|plan| self.awaits(actor, plan)))
        };
        let mut records = self.store.rollouts(&filter, size + 1).await?;
        let has_more = records.len() > size;
        records.truncate(size);
        let mut page = Page { items: Vec::new(), next: records.last().filter(|_| has_more).map(|it| it.id.clone()) };
        for record in records {
            let rollout = self.load_rollout(record).await?;
            page.items.extend(is_wanted(&rollout).then(|| self.view(&rollout, audience)));
        }
        Ok(page)
    }

    /// What the rollout's plans change, fail in and break. Only one of them is in memory at a time.
    pub async fn fleet_summary(&self, actor: &Actor, rollout: &Rollout) -> Result<Fleet, ServiceError> {
        let mut collector = Collector::default();
        let members: Vec<&Member> = rollout.members().collect();
        for (position, member) in members.into_iter().enumerate() {
            let plan = self.read_plan(actor, &member.id).await?;
            let has_failed = matches!(member.state, PlanState::Failed | PlanState::Stale);
            let executions = if has_failed { self.executions(actor, &member.id).await? } else { Vec::new() };
            collector = blocking(move || {
                collector.add(position, &plan, executions.first());
                collector
            })
            .await?;
        }
        let rollout = rollout.clone();
        blocking(move || collector.finish(&rollout)).await
    }
}
