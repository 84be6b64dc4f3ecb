//! From manifests to a worked-out plan. Nothing here writes to the database.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::time::Instant;

use tokio::sync::SemaphorePermit;

use super::{Service, ServiceError, blocking};
use crate::auth::Role;
use crate::manifest::{self, Input, Manifest};
use crate::metrics;
use crate::plan::locks::Locks;
use crate::plan::{Action, PlanObject, RiskCount, RiskKind, Summary, Trigger, Verification};
use crate::planner::{self, Planned};
use crate::render::printable;
use crate::store::{Part, PlanRecord, Reach, SealedPart};

/// How much input is planned at once. Parsed, and with live objects beside it, input takes many times its size.
pub(super) const LARGE_INPUT_BUDGET_MIB: usize = 64;

/// A plan whose input has been read.
pub(super) struct Draft {
    pub record: PlanRecord,
    pub manifests: Vec<Manifest>,
}

/// What planning adds to a plan's record, ready to be stored.
pub(super) struct Worked {
    pub objects: Vec<PlanObject>,
    pub parts: [SealedPart; 2],
    pub locks: Locks,
}

impl Service {
    /// Waits while other large inputs fill the budget. Inputs under 1 MiB never wait.
    pub(super) async fn room_for(&self, inputs: &[Input]) -> Option<SemaphorePermit<'_>> {
        let mebibytes = inputs.iter().map(Input::plain_size).sum::<usize>() >> 20;
        let share = u32::try_from(mebibytes.min(LARGE_INPUT_BUDGET_MIB)).ok().filter(|share| *share > 0)?;
        self.large_inputs.acquire_many(share).await.ok()
    }

    /// Reads and seals the inputs, and refuses namespaces that the author may not plan in.
    pub(super) async fn draft(
        &self,
        mut record: PlanRecord,
        inputs: Vec<Input>,
    ) -> Result<(Draft, SealedPart), ServiceError> {
        let (sealer, id, copy) = (self.store.sealer().clone(), record.header.id.clone(), inputs.clone());
        let (manifests, sealed) = tokio::try_join!(
            blocking(move || manifest::read(&inputs)),
            blocking(move || SealedPart::from_inputs(&sealer, &id, &copy)),
        )?;
        let manifests = manifests?;
        record.reach = declared_reach(&record, &manifests)?;
        Ok((Draft { record, manifests }, sealed?))
    }

    pub(super) async fn work_out(
        &self,
        Draft { mut record, mut manifests }: Draft,
        progress: Arc<AtomicUsize>,
    ) -> Result<(PlanRecord, Worked), ServiceError> {
        let started = Instant::now();
        if record.header.trigger == Trigger::Drift {
            // An object with `generateName` is a create every time, which is no drift.
            manifests.retain(|manifest| !manifest.name().is_empty() || manifest.problem.is_some());
        }
        let (author, cluster) = (record.author.clone(), record.header.cluster.clone());
        let request = planner::Request {
            cluster: self.cluster_for(&author, &cluster)?,
            options: record.resolved_options(),
            manifests,
            digest_key: self.store.digest_key(),
            field_manager: None,
            scope: Arc::new(move |namespace| author.may(Role::Planner, &cluster, namespace)),
            baseline: self.baseline(&record).await?,
            progress,
        };
        let Planned { objects, steps, digest, warnings } = planner::plan(request).await?;

        record.reach = planned_reach(&record, &objects);
        record.predicted = objects.iter().any(|o| o.action.writes() && o.verification == Verification::Predicted);
        let plan = &mut record.header;
        (plan.digest, plan.warnings, plan.risks) = (digest, warnings, count_risks(&objects));
        plan.summary = Summary::of(objects.iter().map(|object| object.action));
        let actions = Action::ALL.iter().map(|action| (action.as_str(), plan.summary.count(*action)));
        metrics::planned(&plan.cluster, actions, started.elapsed());

        let sealer = self.store.sealer().clone();
        blocking(move || {
            let plan = &record.header;
            let parts = [
                SealedPart::new(&sealer, &plan.id, Part::Objects, &objects)?,
                SealedPart::new(&sealer, &plan.id, Part::Steps, &steps)?,
            ];
            let locks = Locks::of(&plan.cluster, plan.set.as_deref().map(|set| (&*plan.namespace, set)), &objects);
            Ok((record, Worked { objects, parts, locks }))
        })
        .await?
    }

    /// The manifests that the plan's set was last brought to.
    async fn baseline(&self, record: &PlanRecord) -> Result<Option<Vec<Manifest>>, ServiceError> {
        let Some(key) = record.set_key() else { return Ok(None) };
        let Some(set) = self.store.set(&key).await? else { return Ok(None) };
        let inputs = self.inputs(&set.plan_id).await?;
        blocking(move || manifest::read(&inputs).ok()).await
    }
}

/// The namespaces that the manifests name. Which kinds are cluster-scoped only the cluster can say, so the planner
/// checks the scope again once it knows.
fn declared_reach(record: &PlanRecord, manifests: &[Manifest]) -> Result<Reach, ServiceError> {
    let plan = &record.header;
    let may = |namespace: Option<&str>| record.author.may(Role::Planner, &plan.cluster, namespace);
    let refuse = |namespace: &str, what: &str| {
        let cluster = &plan.cluster;
        ServiceError::Forbidden(format!("{what}: you may not plan in namespace {namespace:?} of cluster {cluster:?}"))
    };
    let mut reach = Reach::default();
    for manifest in manifests {
        let named = manifest.namespace();
        let namespace = named.unwrap_or(&plan.namespace);
        if reach.namespaces.contains(namespace) {
            continue;
        } else if may(Some(namespace)) {
            reach.namespaces.insert(namespace.to_owned());
        } else if named.is_none() && may(None) {
            reach.cluster_scoped = true;
        } else {
            let object = format!("{} {} ({})", manifest.kind(), manifest.name(), manifest.source);
            return Err(refuse(namespace, &printable(&object)));
        }
    }
    // A set's list of members is kept in the plan's own namespace.
    if plan.set.is_some() || manifests.is_empty() {
        if !may(Some(&plan.namespace)) {
            return Err(refuse(&plan.namespace, "the plan's own namespace"));
        }
        reach.namespaces.insert(plan.namespace.clone());
    }
    Ok(reach)
}

fn planned_reach(record: &PlanRecord, objects: &[PlanObject]) -> Reach {
    let plan = &record.header;
    let may = |namespace: Option<&str>| record.author.may(Role::Planner, &plan.cluster, namespace);
    let mut reach = Reach::default();
    for PlanObject { object, action, .. } in objects {
        match &object.namespace {
            Some(namespace) => drop(reach.namespaces.insert(namespace.clone())),
            // An unknown kind has no namespace either, which must not hide the plan from its own author.
            None if *action == Action::Error && !may(None) => {}
            None => reach.cluster_scoped = true,
        }
    }
    if plan.set.is_some() {
        reach.namespaces.insert(plan.namespace.clone());
    }
    if reach.namespaces.is_empty() && !reach.cluster_scoped { record.reach.clone() } else { reach }
}

fn count_risks(objects: &[PlanObject]) -> Vec<RiskCount> {
    let mut counts = BTreeMap::<RiskKind, usize>::new();
    for object in objects {
        for kind in object.risks.iter().map(|risk| risk.kind).collect::<BTreeSet<_>>() {
            *counts.entry(kind).or_default() += 1;
        }
    }
    counts.into_iter().map(|(kind, count)| RiskCount { kind, count }).collect()
}
