//! Keeps comments and commit statuses up to date with the service's own forge credential, from the outbox.
//!
//! An entry only names a plan or a rollout. Each delivery writes what holds by then, so a late or repeated one does no harm.

use std::time::Duration;

use futures::future::join_all;

use super::rollouts::Audience;
use super::{Service, ServiceError, new_id};
use crate::auth::Actor;
use crate::forge::{ForgeError, ForgeSettings};
use crate::plan::{PlanHeader, PlanState, Time, Trigger};
use crate::render::markdown;
use crate::store::{Letter, PlanRecord, RolloutRecord, Tx};
use crate::wire::PlanFilter;

const POLL: Duration = Duration::from_millis(500);
const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(90);
/// Outlasts an attempt, so that only a replica that died loses its claim.
const CLAIM: Duration = ATTEMPT_TIMEOUT.saturating_add(Duration::from_secs(5));
const LONGEST_PAUSE: Duration = Duration::from_secs(900);
/// How many of a pull request's latest plans are searched for those that share a status.
const MOST_PLANS: u32 = 500;
/// The body of an entry that names a rollout. That of a plan's is empty.
const OF_ROLLOUT: &str = "rollout";

#[derive(Debug, thiserror::Error)]
enum UpdateError {
    #[error(transparent)]
    Service(#[from] ServiceError),
    #[error(transparent)]
    Forge(Box<ForgeError>),
    #[error("the forge took too long")]
    TimedOut,
}

impl From<ForgeError> for UpdateError {
    fn from(error: ForgeError) -> Self {
        Self::Forge(Box::new(error))
    }
}

async fn queue(tx: &mut Tx, forge: Option<&ForgeSettings>, id: &str, body: &str) -> Result<(), ServiceError> {
    let Some(forge) = forge else { return Ok(()) };
    let (plan_id, body) = (id.to_owned(), body.to_owned());
    Ok(tx.post_letter(&Letter { id: new_id(), receiver: forge.name(), plan_id, body, attempts: 0 }).await?)
}

impl Service {
    /// The forge on which the service reports this plan.
    pub(super) fn forge_of(&self, record: &PlanRecord) -> Option<&ForgeSettings> {
        let plan = &record.header;
        let is_of_manifests = matches!(plan.trigger, Trigger::Request | Trigger::Replan);
        let repository = plan.repository.as_ref().filter(|_| is_of_manifests && plan.pull_request.is_some())?;
        let covers = |forge: &&ForgeSettings| forge.covers(repository, plan.verified.as_ref(), record.sender());
        self.config.forges.iter().find(covers).filter(|_| !plan.for_rollout)
    }

    pub(super) fn forge_of_rollout(&self, record: &RolloutRecord) -> Option<&ForgeSettings> {
        let repository = record.repository.as_ref().filter(|_| record.pull_request.is_some())?;
        self.config.forges.iter().find(|forge| forge.covers(repository, record.author.ci.as_ref(), &record.author))
    }

    pub(super) async fn queue_forge_update(&self, tx: &mut Tx, record: &PlanRecord) -> Result<(), ServiceError> {
        let plan = &record.header;
        // A rollout that executes says so itself, and is not written anew as each of its plans starts.
        let is_news_of_rollout = !self.config.forges.is_empty() && plan.state != PlanState::Executing;
        if let Some(membership) = plan.rollout.as_ref().filter(|_| is_news_of_rollout)
            && let Some(rollout) = tx.rollout(&membership.id).await?
        {
            self.queue_rollout_update(tx, &rollout).await?;
        }
        queue(tx, self.forge_of(record), &plan.id, "").await
    }

    pub(super) async fn queue_rollout_update(&self, tx: &mut Tx, record: &RolloutRecord) -> Result<(), ServiceError> {
        queue(tx, self.forge_of_rollout(record), &record.id, OF_ROLLOUT).await
    }

    /// Runs until it is dropped.
    pub(super) async fn update_forges(&self) {
        let mut names: Vec<_> = self.config.forges.iter().map(ForgeSettings::name).collect();
        names.sort();
        names.dedup();
        join_all(names.iter().map(|name| self.serve_forge(name))).await;
    }

    /// One update at a time, as the forges ask of their clients.
    async fn serve_forge(&self, name: &str) {
        loop {
            match self.deliver_next_update(name).await {
                Ok(true) => {}
                Ok(false) => tokio::time::sleep(POLL).await,
                Err(error) => {
                    tracing::warn!(forge = name, %error, "cannot use the outbox");
                    tokio::time::sleep(10 * POLL).await;
                }
            }
        }
    }

    /// Whether one was due.
    async fn deliver_next_update(&self, name: &str) -> Result<bool, ServiceError> {
        let Some(letter) = self.store.due_letters(name, 1).await?.pop() else { return Ok(false) };
        let mut tx = self.store.begin().await?;
        if !tx.claim_letter(&letter, Time::now() + CLAIM).await? {
            return Ok(true);
        }
        tx.merge_letters_into(&letter).await?;
        tx.commit().await?;
        let update = async {
            match letter.body.as_str() {
                OF_ROLLOUT => self.report_rollout(&letter.plan_id).await,
                _ => self.update_pull_request(&letter.plan_id).await,
            }
        };
        let updated = tokio::time::timeout(ATTEMPT_TIMEOUT, update).await;
        let mut tx = self.store.begin().await?;
        match updated.unwrap_or(Err(UpdateError::TimedOut)) {
            Ok(()) => tx.delete_letter(&letter).await?,
            Err(error) => {
                let pause = Duration::from_secs(2 << letter.attempts.min(10)).min(LONGEST_PAUSE);
                let plan = &letter.plan_id;
                tracing::warn!(forge = name, plan, %error, retry_in = pause.as_secs(), "cannot update a pull request");
                tx.postpone_letter(&letter, Time::now() + pause).await?;
            }
        }
        tx.commit().await?;
        Ok(true)
    }

    async fn update_pull_request(&self, id: &str) -> Result<(), UpdateError> {
        let system = Actor::system();
        let record = match self.visible(&system, id).await {
            Err(ServiceError::NotFound(_)) => return Ok(()),
            record => record?,
        };
        let (Some(settings), Some(repository), Some(number)) =
            (self.forge_of(&record), &record.header.repository, &record.header.pull_request)
        else {
            return Ok(());
        };
        let forge = settings.connect(repository, &self.config.extra_roots, |news| tracing::info!("{news}")).await?;
        // The status first: it is what holds the merge up.
        let plan = self.header(&record);
        forge.keep_statuses(&plan, None, None, || self.reported_plans(&plan)).await?;
        if plan.superseded_by.is_none() && plan.state != PlanState::Planning {
            let plan = self.read_plan(&system, id).await?;
            let execution = self.executions(&system, id).await?.into_iter().next();
            forge.comment(number, &plan, execution.as_ref(), None).await?;
        }
        Ok(())
    }

    async fn report_rollout(&self, id: &str) -> Result<(), UpdateError> {
        let system = Actor::system();
        let loaded = match self.visible_rollout(&system, id).await {
            Err(ServiceError::NotFound(_)) => return Ok(()),
            loaded => loaded?,
        };
        let rollout = self.view(&loaded, Audience::Caller(&system));
        let (Some(settings), Some(repository), Some(number), None) =
            (self.forge_of_rollout(&loaded.record), &rollout.repository, &rollout.pull_request, &rollout.superseded_by)
        else {
            return Ok(());
        };
        let forge = settings.connect(repository, &self.config.extra_roots, |news| tracing::info!("{news}")).await?;
        forge.set_rollout_status(&rollout, None, None).await?;
        let fleet = self.fleet_summary(&system, &rollout).await?;
        let markdown = markdown::rollout(&rollout, &fleet, markdown::ROLLOUT_LIMIT);
        forge.comment_on_rollout(number, &rollout, &markdown, None).await?;
        Ok(())
    }

    /// The plans of this one's pull request that the service reports.
    async fn reported_plans(&self, plan: &PlanHeader) -> Result<Vec<PlanHeader>, UpdateError> {
        let filter = PlanFilter {
            repository: plan.repository.clone(),
            pull_request: plan.pull_request.clone(),
            limit: Some(MOST_PLANS),
            ..PlanFilter::default()
        };
        let mut all = self.plans(&Actor::system(), filter).await?.items;
        all.retain(|other| other.reported_by_service);
        Ok(all)
    }
}
