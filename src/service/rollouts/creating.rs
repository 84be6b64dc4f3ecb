//! Makes a rollout of plans that have not run.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::standing::earlier_clusters;
use super::{Loaded, audit, entry_of, lock_plans, wrong_state};
use crate::auth::{Actor, Role};
use crate::notify::Occasion;
use crate::plan::rollout::{self, MOST_PLANS, MOST_STAGES, Membership, Pace, Rollout, Stage, Unplanned, order};
use crate::plan::{PlanEvent, PlanOptions, PlanState, Time};
use crate::render::clip;
use crate::service::access::{Verb, covers};
use crate::service::idempotency::IdempotentRequest;
use crate::service::pull_request::lock_numbered;
use crate::service::transition::state_of;
use crate::service::{IdempotencyKey, Service, ServiceError, new_id};
use crate::store::{AuditAction, PlanRecord, RolloutRecord, Tx};
use crate::wire::{NewRollout, NewStage};

const LONGEST_MESSAGE: usize = 500;
const LONGEST_QUOTE: usize = 80;

impl Service {
    pub async fn create_rollout(
        &self,
        actor: &Actor,
        key: &IdempotencyKey,
        asked: NewRollout,
    ) -> Result<Rollout, ServiceError> {
        let request = self.idempotent(actor, key, &[b"rollout", &serde_json::to_vec(&asked).unwrap_or_default()]);
        let id = self.store_rollout(actor, &request, asked, None).await?;
        self.rollout(actor, &id).await
    }

    /// Gives its id. `reverts` is the rollout that it undoes.
    pub(super) async fn store_rollout(
        &self,
        actor: &Actor,
        request: &IdempotentRequest,
        asked: NewRollout,
        reverts: Option<&str>,
    ) -> Result<String, ServiceError> {
        self.check_may_plan(actor)?;
        let mut record = new_record(actor, &asked, reverts)?;
        check_stages(&asked.stages, record.pull_request.is_some())?;
        let mut tx = self.store.begin().await?;
        if let Some(first) = request.recall(&mut tx).await? {
            return Ok(first);
        }
        lock_numbered(&mut tx, record.repository.as_deref(), record.pull_request.as_deref()).await?;
        let rivals = self.lock_rivals(&mut tx, &record).await?;
        let plans = lock_plans(&mut tx, asked.stages.iter().flat_map(|stage| &stage.plans)).await?;
        let mut plans: HashMap<_, _> = plans.into_iter().map(|plan| (plan.header.id.clone(), plan)).collect();
        record.stages =
            asked.stages.into_iter().map(|it| self.checked_stage(actor, it, &plans)).collect::<Result<_, _>>()?;
        record.digest = self.digest_of(&record.stages);

        let detail = format!("has {} plans in {} stages", plans.len(), record.stages.len());
        audit(&mut tx, &actor.name, AuditAction::RolloutCreated, &record.id, &detail).await?;
        let mut earlier_orders = HashMap::new();
        for (position, stage) in record.stages.iter().enumerate() {
            for entry in &stage.entries {
                let Some(plan) = plans.get_mut(&entry.id) else { continue };
                plan.header.rollout = Some(Membership { id: record.id.clone(), stage: stage.name.clone() });
                plan.earlier_clusters = earlier_clusters(&record.stages, position, &entry.target, |_| true);
                let detail = format!("rollout {}, in stage {}", record.id, stage.name);
                tx.audit(&actor.name, AuditAction::RolloutJoined, Some(&entry.id), &detail).await?;
                self.void_approvals_of_other_orders(&mut tx, plan, &record.stages, &mut earlier_orders).await?;
                self.save(&mut tx, plan).await?;
            }
        }
        self.save_rollout(&mut tx, &mut record).await?;
        let mut rollout = Loaded { record, plans };
        self.settle_with_rivals(&mut tx, &mut rollout, rivals).await?;
        if !rollout.record.is_closed() {
            self.notify_of_rollout(&mut tx, Occasion::AwaitingApproval, &rollout).await?;
        }
        request.remember(&mut tx, &rollout.record.id).await?;
        self.publish(tx, &rollout.record.id).await?;
        Ok(rollout.record.id)
    }

    fn checked_stage(
        &self,
        actor: &Actor,
        asked: NewStage,
        plans: &HashMap<String, PlanRecord>,
    ) -> Result<Stage, ServiceError> {
        let entry = |id: &String| {
            let plan = plans.get(id).filter(|plan| covers(actor, Role::Viewer, plan)).ok_or_else(|| {
                ServiceError::NotFound(format!("there is no plan {:?} that you can see", clip(id, LONGEST_QUOTE)))
            })?;
            self.check_may_join(actor, plan).map(|()| entry_of(plan))
        };
        let unplanned = asked.unplanned.into_iter().map(|target| self.checked_unplanned(actor, target));
        Ok(Stage {
            entries: asked.plans.iter().map(entry).collect::<Result<_, _>>()?,
            unplanned: unplanned.collect::<Result<_, _>>()?,
            pace: Pace::new(asked.concurrency, asked.tolerance, asked.soak),
            name: asked.name,
        })
    }

    /// A rollout keeps its plans from running by themselves, so it takes the right to cancel them.
    fn check_may_join(&self, actor: &Actor, record: &PlanRecord) -> Result<(), ServiceError> {
        let plan = &record.header;
        let id = &plan.id;
        if !covers(actor, Role::Planner, record) || self.authorize(actor, Verb::Cancel, record).is_err() {
            let who = "a planner who is also its author, an approver or an executor";
            return Err(ServiceError::Forbidden(format!("plan {id} can be put into a rollout only by {who}")));
        }
        let obstacle = match (state_of(plan), &plan.rollout) {
            (_, Some(other)) => format!("belongs to rollout {}", other.id),
            _ if record.schedule.is_some() => "is scheduled".to_owned(),
            (PlanState::Pending | PlanState::Approved | PlanState::Empty | PlanState::Invalid, _) => return Ok(()),
            // A newer commit's job was quicker, and its rollout will supersede this one.
            (PlanState::Superseded, _) if plan.for_rollout => return Ok(()),
            (state, _) => format!("is {state}"),
        };
        Err(wrong_state(format!("plan {id} {obstacle}, so it cannot join a rollout")))
    }

    fn checked_unplanned(&self, actor: &Actor, target: Unplanned) -> Result<Unplanned, ServiceError> {
        let Unplanned { cluster, namespace, set, message, .. } = &target;
        text_options([("cluster", Some(cluster)), ("namespace", Some(namespace)), ("set", set.as_ref())])?;
        if !actor.may(Role::Planner, cluster, Some(namespace)) {
            return Err(ServiceError::Forbidden(format!(
                "you may not plan in namespace {namespace} of cluster {cluster:?}"
            )));
        }
        self.cluster_for(actor, cluster)?;
        Ok(Unplanned { message: clip(message, LONGEST_MESSAGE).into_owned(), ..target })
    }

    /// Approvals that were carried over from another rollout were given for its order.
    async fn void_approvals_of_other_orders(
        &self,
        tx: &mut Tx,
        plan: &mut PlanRecord,
        stages: &[Stage],
        earlier_orders: &mut HashMap<String, Vec<Stage>>,
    ) -> Result<(), ServiceError> {
        let given_in: BTreeSet<_> = plan.header.approvals.iter().filter_map(|it| it.rollout.clone()).collect();
        for id in given_in {
            if !earlier_orders.contains_key(&id) {
                let stages = tx.rollout(&id).await?.map(|earlier| earlier.stages);
                earlier_orders.insert(id.clone(), stages.unwrap_or_default());
            }
            if earlier_orders.get(&id).is_some_and(|approved| order::is_kept(approved, stages, &plan.header.target())) {
                continue;
            }
            for name in plan.drop_approvals(|approval, _| approval.rollout.as_ref() == Some(&id)) {
                let detail = format!("{name} approved it in rollout {id}, which had other stages before it");
                tx.audit(&Actor::system().name, AuditAction::PlanApprovalVoided, Some(&plan.header.id), &detail)
                    .await?;
            }
            if state_of(&plan.header) == PlanState::Approved && !self.assess(plan).needs.is_empty() {
                self.advance(tx, plan, PlanEvent::VoidApproval).await?;
                self.notify(tx, Occasion::AwaitingApproval, plan).await?;
            }
        }
        Ok(())
    }
}

/// Checks texts that a plan has too, by the same rules.
fn text_options<const N: usize>(given: [(&str, Option<&String>); N]) -> Result<PlanOptions, ServiceError> {
    let pairs = given.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?.clone())));
    PlanOptions::from_pairs(pairs).map_err(|error| ServiceError::Invalid(error.to_string()))
}

fn new_record(author: &Actor, asked: &NewRollout, reverts: Option<&str>) -> Result<RolloutRecord, ServiceError> {
    let PlanOptions { title, repository, pull_request, commit, .. } = text_options([
        ("title", asked.title.as_ref()),
        ("repository", asked.repository.as_ref()),
        ("pullRequest", asked.pull_request.as_ref()),
        ("commit", asked.commit.as_ref()),
    ])?;
    if let Some(name) = &asked.name {
        rollout::check_name(name).map_err(|why| ServiceError::Invalid(format!("name: {why}")))?;
    }
    let ci = author.ci.as_ref();
    let now = Time::now();
    Ok(RolloutRecord {
        id: new_id(),
        title,
        name: asked.name.clone(),
        digest: String::new(),
        stages: Vec::new(),
        author: author.clone(),
        // What the CI system signed outranks what its job says, but for the commit: the token names a trial merge.
        repository: ci.map(|ci| ci.repository.clone()).or(repository),
        pull_request: ci.and_then(|ci| ci.pull_request.clone()).or(pull_request).filter(|_| reverts.is_none()),
        commit: commit.or_else(|| ci?.commit.clone()),
        reverts: reverts.map(str::to_owned),
        superseded_by: None,
        is_cancelled: false,
        passed: BTreeSet::new(),
        run: None,
        created_at: now,
        updated_at: now,
    })
}

/// A pull request that touches no app still needs its status, and so a rollout of nothing.
fn check_stages(stages: &[NewStage], may_be_empty: bool) -> Result<(), ServiceError> {
    let refuse = |message: String| Err(ServiceError::Invalid(message));
    let size: usize = stages.iter().map(|stage| stage.plans.len() + stage.unplanned.len()).sum();
    if stages.is_empty() && !may_be_empty {
        return refuse("a rollout needs at least one stage".to_owned());
    } else if stages.len() > MOST_STAGES || size > MOST_PLANS {
        return refuse(format!("a rollout can have at most {MOST_STAGES} stages and {MOST_PLANS} plans"));
    }
    let mut names = HashSet::new();
    let mut ids = HashSet::new();
    for (number, NewStage { name, plans, unplanned, .. }) in (1..).zip(stages) {
        if let Err(why) = rollout::check_name(name) {
            return refuse(format!("stage {number}: {why}"));
        } else if !names.insert(name) {
            return refuse(format!("two stages are named {name}"));
        } else if plans.is_empty() && unplanned.is_empty() {
            return refuse(format!("stage {name} has no plans"));
        } else if let Some(id) = plans.iter().find(|id| !ids.insert(*id)) {
            return refuse(format!("plan {:?} is listed twice", clip(id, LONGEST_QUOTE)));
        }
    }
    Ok(())
}
