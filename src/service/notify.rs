//! Notifications, queued with the act that causes them and delivered from the outbox, at least once.

use std::time::Duration;

use futures::future::join_all;
use serde_json::Value;

use super::rollouts::{Audience, Loaded};
use super::{Service, ServiceError, new_id};
use crate::auth::Actor;
pub use crate::notify::Occasion;
use crate::notify::{ATTEMPT_TIMEOUT, Format, Receiver, WebhookClient, body, rollout_body};
use crate::plan::Time;
use crate::store::{AuditAction, Letter, PlanRecord, Tx};

const POLL: Duration = Duration::from_millis(500);
/// How many deliveries to one receiver are under way at once.
const BATCH: usize = 8;
/// Outlasts an attempt, so that only a replica that died loses its claim.
const CLAIM: Duration = ATTEMPT_TIMEOUT.saturating_add(Duration::from_secs(5));
const GIVE_UP_AFTER: Duration = Duration::from_secs(3 * 24 * 3600);
const SWEEP: Duration = Duration::from_secs(3600);

/// Whether the plan has an object where the receiver listens.
pub(super) fn selects(receiver: &Receiver, record: &PlanRecord) -> bool {
    receiver.clusters.matches(&record.header.cluster)
        && (receiver.namespaces.is_unrestricted()
            || record.reach.namespaces.iter().any(|namespace| receiver.namespaces.matches(namespace)))
}

async fn post(tx: &mut Tx, receiver: &Receiver, subject_id: &str, body: &Value) -> Result<(), ServiceError> {
    let (receiver, plan_id) = (receiver.name.clone(), subject_id.to_owned());
    Ok(tx.post_letter(&Letter { id: new_id(), receiver, plan_id, body: body.to_string(), attempts: 0 }).await?)
}

impl Service {
    /// Programs hear of every plan. A chat hears of a rollout, in place of its plans.
    pub(super) async fn notify(&self, tx: &mut Tx, on: Occasion, record: &PlanRecord) -> Result<(), ServiceError> {
        let formats = if record.header.is_of_rollout() { &[Format::Json] } else { Format::ALL };
        self.notify_in(formats, tx, on, record).await
    }

    /// For what is done to one plan, apart from any rollout that it is in.
    pub(super) async fn notify_all(&self, tx: &mut Tx, on: Occasion, record: &PlanRecord) -> Result<(), ServiceError> {
        self.notify_in(Format::ALL, tx, on, record).await
    }

    async fn notify_in(
        &self,
        formats: &[Format],
        tx: &mut Tx,
        on: Occasion,
        record: &PlanRecord,
    ) -> Result<(), ServiceError> {
        for receiver in self.receivers(formats, on).filter(|receiver| selects(receiver, record)) {
            post(tx, receiver, &record.header.id, &body(receiver.format, on, &self.header(record))).await?;
        }
        Ok(())
    }

    pub(super) async fn notify_of_rollout(
        &self,
        tx: &mut Tx,
        on: Occasion,
        rollout: &Loaded,
    ) -> Result<(), ServiceError> {
        for receiver in self.receivers(&[Format::Slack], on) {
            if let Some(body) = rollout_body(on, &self.view(rollout, Audience::Receiver(receiver))) {
                post(tx, receiver, &rollout.record.id, &body).await?;
            }
        }
        Ok(())
    }

    fn receivers(&self, formats: &[Format], on: Occasion) -> impl Iterator<Item = &Receiver> {
        self.config.notifications.iter().filter(move |it| formats.contains(&it.format) && it.events.contains(&on))
    }

    /// Runs until it is dropped. Each receiver has its own loop, so that a slow one holds up no other.
    pub(super) async fn deliver_notifications(&self) {
        let deliveries = join_all(self.config.notifications.iter().map(|receiver| self.serve_receiver(receiver)));
        let sweeps = async {
            loop {
                // Not at start-up: after a long stop, what waited gets its chance first.
                tokio::time::sleep(SWEEP).await;
                if let Err(error) = self.abandon_old_letters().await {
                    tracing::warn!(%error, "cannot clear old notifications");
                }
            }
        };
        tokio::join!(deliveries, sweeps);
    }

    async fn serve_receiver(&self, receiver: &Receiver) {
        let client = match WebhookClient::new(&self.config.extra_roots) {
            Ok(client) => client,
            Err(error) => return tracing::error!(receiver = receiver.name, %error, "cannot deliver notifications"),
        };
        loop {
            match self.deliver_due(&client, receiver).await {
                Ok(0) => tokio::time::sleep(POLL).await,
                Ok(_) => {}
                Err(error) => {
                    tracing::warn!(receiver = receiver.name, %error, "cannot use the outbox");
                    tokio::time::sleep(10 * POLL).await;
                }
            }
        }
    }

    /// How many it tried.
    async fn deliver_due(&self, client: &WebhookClient, receiver: &Receiver) -> Result<usize, ServiceError> {
        let due = self.store.due_letters(&receiver.name, BATCH).await?;
        let tried = due.len();
        let attempts = join_all(due.into_iter().map(|letter| self.attempt(client, receiver, letter))).await;
        attempts.into_iter().collect::<Result<(), _>>().map(|()| tried)
    }

    async fn attempt(&self, client: &WebhookClient, receiver: &Receiver, letter: Letter) -> Result<(), ServiceError> {
        let mut tx = self.store.begin().await?;
        if !tx.claim_letter(&letter, Time::now() + CLAIM).await? {
            return Ok(());
        }
        tx.commit().await?;
        let delivered = client.deliver(receiver, &letter.id, &letter.body).await;
        let mut tx = self.store.begin().await?;
        match delivered {
            Ok(()) => tx.delete_letter(&letter).await?,
            Err(error) if error.is_final => {
                tracing::warn!(receiver = receiver.name, plan = letter.plan_id, %error, "a notification was dropped");
                tx.delete_letter(&letter).await?;
                audit_abandoned(&mut tx, &letter, &error.to_string()).await?;
            }
            Err(error) => {
                let plan = &letter.plan_id;
                let pause = error.pause(letter.attempts);
                tracing::warn!(receiver = receiver.name, plan, %error, retry_in = pause.as_secs(), "a notification failed");
                tx.postpone_letter(&letter, Time::now() + pause).await?;
            }
        }
        Ok(tx.commit().await?)
    }

    async fn abandon_old_letters(&self) -> Result<(), ServiceError> {
        let mut tx = self.store.begin().await?;
        for letter in tx.abandon_letters(Time::now() - GIVE_UP_AFTER).await? {
            audit_abandoned(&mut tx, &letter, &format!("after {} attempts", letter.attempts)).await?;
        }
        Ok(tx.commit().await?)
    }
}

async fn audit_abandoned(tx: &mut Tx, letter: &Letter, why: &str) -> Result<(), ServiceError> {
    let detail = format!("to {}, {why}", letter.receiver);
    Ok(tx.audit(&Actor::system().name, AuditAction::NotificationAbandoned, Some(&letter.plan_id), &detail).await?)
}
