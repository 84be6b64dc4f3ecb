//! Requests for a new plan, from the first check to its record in the database.

use std::collections::BTreeSet;

use super::clusters::default_namespace;
use super::idempotency::IdempotentRequest;
use super::planning::{ComputedPlan, Draft};
use super::pull_request::PullRequest;
use super::{IdempotencyKey, Service, ServiceError, StoredPlan, new_id};
use crate::auth::{Actor, Role};
use crate::manifest::Input;
use crate::plan::{FindingCounts, PlanHeader, PlanOptions, PlanState, Summary, Time, Trigger};
use crate::store::{JobKind, PlanRecord, PlanScope};

/// Manifests to plan.
pub struct Submission {
    pub options: PlanOptions,
    pub inputs: Vec<Input>,
    /// Answer at once, in state `planning`, and leave the work to a job.
    pub background: bool,
    pub for_rollout: bool,
}

enum Work {
    Done(ComputedPlan),
    /// Left to a job.
    Queued {
        objects: usize,
    },
}

impl Service {
    pub async fn create_plan(
        &self,
        actor: &Actor,
        key: &IdempotencyKey,
        submission: Submission,
    ) -> Result<StoredPlan, ServiceError> {
        let Submission { options, inputs, background, for_rollout } = submission;
        let asked = format!("plan {:?}{}", options.to_pairs(), if for_rollout { " for a rollout" } else { "" });
        let files = inputs.iter().flat_map(|file| [file.name.as_bytes(), &file.bytes]);
        let request = self.idempotent(actor, key, &files.chain([asked.as_bytes()]).collect::<Vec<_>>());
        let mut record = self.new_record(actor, options)?;
        record.header.for_rollout = for_rollout;
        self.submit(actor, &request, record, inputs, background).await
    }

    pub(super) async fn submit(
        &self,
        actor: &Actor,
        request: &IdempotentRequest,
        record: PlanRecord,
        inputs: Vec<Input>,
        background: bool,
    ) -> Result<StoredPlan, ServiceError> {
        if request.has_key() {
            let first: Option<String> = request.recall(&mut self.store.begin().await?).await?;
            if let Some(id) = first {
                return self.stored_plan(actor, &id).await;
            }
        }
        let (draft, inputs) = self.draft(record, inputs).await?;
        let (mut record, work) = match draft {
            Draft { record, parsed, .. } if background && !parsed.manifests.is_empty() => {
                (record, Work::Queued { objects: parsed.manifests.len() })
            }
            draft => {
                let (record, computed) = self.compute(draft, Default::default()).await?;
                (record, Work::Done(computed))
            }
        };
        let id = record.header.id.clone();

        let mut tx = self.store.begin().await?;
        if let Some(first) = request.recall::<String>(&mut tx).await? {
            drop(tx);
            return self.stored_plan(actor, &first).await;
        }
        PullRequest::of(&mut tx, &record).await?.attribute(&mut record);
        let place = self.lock_place(&mut tx, &mut record).await?;
        self.insert_plan(&mut tx, &record, inputs).await?;
        match work {
            Work::Done(computed) => self.store_computed(&mut tx, &mut record, computed).await?,
            Work::Queued { objects } => tx.enqueue(JobKind::Plan, &id, &id, objects).await?,
        }
        if let Some(place) = place {
            self.take_place(&mut tx, place, &record).await?;
        }
        request.remember(&mut tx, &id).await?;
        self.publish(tx, &id).await?;
        Ok(self.as_stored(&record))
    }

    /// For asking before a request's body is read.
    pub fn check_may_plan(&self, actor: &Actor) -> Result<(), ServiceError> {
        if actor.has(Role::Planner) {
            return Ok(());
        }
        Err(ServiceError::Forbidden("making a plan needs the planner role".to_owned()))
    }

    /// A plan in state `planning`, if the actor may plan in the cluster that the options name.
    pub(super) fn new_record(&self, author: &Actor, options: PlanOptions) -> Result<PlanRecord, ServiceError> {
        self.check_may_plan(author)?;
        let name = options.cluster.as_deref().unwrap_or(&self.config.default_cluster);
        if !author.may_in_cluster(Role::Planner, name) {
            return Err(ServiceError::Forbidden(format!("you may not plan in cluster {name:?}")));
        }
        let cluster = self.cluster_for(author, name)?;
        let namespace = options.namespace.as_deref().unwrap_or(default_namespace(author, &cluster)).to_owned();
        let now = Time::now();
        let ci = author.ci.as_ref();
        let header = PlanHeader {
            id: new_id(),
            state: PlanState::Planning,
            digest: String::new(),
            summary: Summary::default(),
            risks: Vec::new(),
            findings: FindingCounts::default(),
            server_warnings: 0,
            warnings: Vec::new(),
            error: None,
            cluster: cluster.name().to_owned(),
            namespace,
            set: options.set.clone(),
            title: options.title.clone(),
            // What the CI system signed outranks what its job says.
            repository: ci.map(|ci| ci.repository.clone()).or(options.repository.clone()),
            pull_request: ci.and_then(|ci| ci.pull_request.clone()).or(options.pull_request.clone()),
            commit: ci.and_then(|ci| ci.commit.clone()).or(options.commit.clone()),
            chart: None,
            options,
            author: author.name.clone(),
            authors: vec![author.name.clone()],
            verified: ci.cloned(),
            trigger: Trigger::Request,
            based_on: None,
            supersedes: None,
            superseded_by: None,
            approvals: Vec::new(),
            needs: Vec::new(),
            holds: Vec::new(),
            not_before: None,
            emergency: None,
            for_rollout: false,
            rollout: None,
            created_at: now,
            updated_at: now,
            expires_at: now + self.config.plans.expire_after,
            url: String::new(),
            reported_by_service: false,
        };
        Ok(PlanRecord {
            header,
            author: author.clone(),
            authors: BTreeSet::from_iter(author.persons.iter().cloned()),
            reach: PlanScope::default(),
            predicted: false,
            deciders: Vec::new(),
            set_before: None,
            set_after: None,
            origin: None,
            sender: None,
            run: author.run,
            content: None,
            breakage: None,
            input_bytes: None,
            planning_weight: None,
            live_bytes: None,
            layout: None,
            schedule: None,
            is_unapproved: false,
            was_frozen: false,
            is_in_turn: false,
            earlier_clusters: Vec::new(),
        })
    }
}
