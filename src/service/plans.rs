//! Requests for a new plan: from manifests, again from another plan's, or to undo one.

use std::collections::BTreeSet;

use super::access::Verb;
use super::once::Once;
use super::planning::{Draft, Worked};
use super::{IdempotencyKey, Service, ServiceError, blocking, new_id};
use crate::auth::{Actor, Role};
use crate::executor;
use crate::manifest::Input;
use crate::plan::{Plan, PlanHeader, PlanOptions, PlanState, Summary, Time, Trigger};
use crate::store::{JobKind, Part, PlanRecord, Reach};

/// Manifests to plan.
pub struct Submission {
    pub options: PlanOptions,
    pub inputs: Vec<Input>,
    /// Answer at once, in state `planning`, and leave the work to a job.
    pub background: bool,
}

enum Work {
    Done(Worked),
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
    ) -> Result<Plan, ServiceError> {
        let Submission { options, inputs, background } = submission;
        let asked = format!("plan {:?}", options.to_pairs());
        let files = inputs.iter().flat_map(|file| [file.name.as_bytes(), &file.bytes]);
        let once = self.once(actor, key, &files.chain([asked.as_bytes()]).collect::<Vec<_>>());
        self.submit(actor, &once, self.new_record(actor, options)?, inputs, background).await
    }

    /// Plans the same manifests with the same options against the cluster as it is now.
    pub async fn replan(&self, actor: &Actor, key: &IdempotencyKey, id: &str) -> Result<Plan, ServiceError> {
        let earlier = self.visible(actor, id).await?;
        self.allow(actor, Verb::Replan, &earlier)?;
        let mut record = self.new_record(actor, earlier.resolved_options())?;
        // A revert or a drift plan stays one: what its execution means for the set depends on it.
        (record.header.trigger, record.header.based_on) = match earlier.header.trigger {
            Trigger::Request | Trigger::Replan => (Trigger::Replan, Some(id.to_owned())),
            trigger => (trigger, earlier.header.based_on),
        };

        record.header.supersedes = Some(id.to_owned());
        record.authors.extend(earlier.authors);
        let once = self.once(actor, key, &[b"replan", id.as_bytes()]);
        self.submit(actor, &once, record, self.inputs(id).await?, false).await
    }

    /// Makes an ordinary plan that restores what the plan's executions changed.
    pub async fn revert(&self, actor: &Actor, key: &IdempotencyKey, id: &str) -> Result<Plan, ServiceError> {
        let earlier = self.visible(actor, id).await?;
        self.allow(actor, Verb::Revert, &earlier)?;
        let entries = self.entries_of_plan(id, None).await?;
        let (objects, steps) = (self.part(id, Part::Objects).await?, self.part(id, Part::Steps).await?);
        let options = earlier.resolved_options();
        let (inputs, options) = blocking(move || executor::revert(&options, &objects, &steps, &entries))
            .await?
            .map_err(|error| ServiceError::Conflict { reason: "NothingToRevert", message: error.to_string() })?;
        let options = PlanOptions { repository: earlier.header.repository, ..options };
        let mut record = self.new_record(actor, options)?;
        let plan = &mut record.header;
        (plan.trigger, plan.based_on, plan.pull_request) = (Trigger::Revert, Some(id.to_owned()), None);
        self.submit(actor, &self.once(actor, key, &[b"revert", id.as_bytes()]), record, inputs, false).await
    }

    async fn submit(
        &self,
        actor: &Actor,
        once: &Once,
        record: PlanRecord,
        inputs: Vec<Input>,
        background: bool,
    ) -> Result<Plan, ServiceError> {
        if once.has_key() {
            let first: Option<String> = once.recall(&mut self.store.begin().await?).await?;
            if let Some(id) = first {
                return self.plan(actor, &id).await;
            }
        }
        let _room = self.room_for(&inputs).await;
        let (draft, inputs) = self.draft(record, inputs).await?;
        let (mut record, work) = match draft {
            Draft { record, manifests } if background && !manifests.is_empty() => {
                (record, Work::Queued { objects: manifests.len() })
            }
            draft => {
                self.work_out(draft, Default::default()).await.map(|(record, worked)| (record, Work::Done(worked)))?
            }
        };
        let id = record.header.id.clone();

        let mut tx = self.store.begin().await?;
        if let Some(first) = once.recall::<String>(&mut tx).await? {
            drop(tx);
            return self.plan(actor, &first).await;
        }
        self.insert_plan(&mut tx, &record, inputs).await?;
        let objects = match work {
            Work::Done(worked) => self.settle(&mut tx, &mut record, worked).await?,
            Work::Queued { objects } => {
                tx.enqueue(JobKind::Plan, &id, &id, objects).await?;
                Vec::new()
            }
        };
        once.remember(&mut tx, &id).await?;
        self.publish(tx, &id).await?;
        Ok(Plan { header: self.header(&record), objects })
    }

    /// A plan in state `planning`, if the actor may plan in the cluster that the options name.
    pub(super) fn new_record(&self, author: &Actor, options: PlanOptions) -> Result<PlanRecord, ServiceError> {
        if !author.has(Role::Planner) {
            return Err(ServiceError::Forbidden("making a plan needs the planner role".to_owned()));
        }
        let name = options.cluster.as_deref().unwrap_or(&self.config.default_cluster);
        if !author.may_in_cluster(Role::Planner, name) {
            return Err(ServiceError::Forbidden(format!("you may not plan in cluster {name:?}")));
        }
        let cluster = self.cluster_for(author, name)?;
        let (now, ci) = (Time::now(), author.ci.as_ref());
        let header = PlanHeader {
            id: new_id(),
            state: PlanState::Planning,
            digest: String::new(),
            summary: Summary::default(),
            risks: Vec::new(),
            warnings: Vec::new(),
            error: None,
            cluster: cluster.name().to_owned(),
            namespace: options.namespace.clone().unwrap_or_else(|| cluster.default_namespace().to_owned()),
            set: options.set.clone(),
            title: options.title.clone(),
            // What the CI system signed outranks what its job says.
            repository: ci.map(|ci| ci.repository.clone()).or(options.repository.clone()),
            pull_request: ci.and_then(|ci| ci.pull_request.clone()).or(options.pull_request.clone()),
            commit: ci.and_then(|ci| ci.commit.clone()).or(options.commit.clone()),
            options,
            author: author.name.clone(),
            verified: ci.cloned(),
            trigger: Trigger::Request,
            based_on: None,
            supersedes: None,
            superseded_by: None,
            approvals: Vec::new(),
            needs: Vec::new(),
            created_at: now,
            updated_at: now,
            expires_at: now + self.config.plans.expire_after,
            url: String::new(),
        };
        Ok(PlanRecord {
            header,
            author: author.clone(),
            authors: BTreeSet::from_iter(author.persons.iter().cloned()),
            reach: Reach::default(),
            predicted: false,
            deciders: Vec::new(),
            set_before: None,
            set_after: None,
        })
    }
}
