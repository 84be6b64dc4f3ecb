//! Works out what writing a set of manifests would do, without writing anything.

mod assemble;
mod baseline;
mod capabilities;
mod cause;
mod clean;
mod evaluation;
mod findings;
mod generated;
mod hooks;
mod irreversible;
mod kinds;
mod membership;
mod objects;
mod prepare;
mod presenter;
mod prune;
mod release;
mod request;
mod reuse;
mod row;
mod schedule;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use assemble::Parts;
use baseline::Baseline;
pub use capabilities::{Capabilities, capabilities};
use hooks::Hooks;
pub use objects::Objects;
use prepare::Item;
use presenter::Presenter;
use prune::{Pruning, Sources};
use release::Release;
pub use request::{Executed, History, PlanError, Planned, Purpose, Request, Scope};

use crate::change::awaited;
use crate::change::decide::Context;
use crate::change::digest::Hasher;
use crate::change::evaluate::evaluate_all;
use crate::change::secrets::Collector;
use crate::change::set::{Amendments, Extent, Set};
use crate::change::step::Desired;
use crate::cpu::{block_if_large, offload};
use crate::diff::Secrets;
use crate::manifest::{self, Manifest};
use crate::plan::options::Hooks as HookMode;
use crate::plan::{MANAGER, PlanOptions};

/// About how many bytes the work on one manifest goes through, for telling small sets from large ones.
const TYPICAL_SIZE: usize = 2 << 10;

/// Dropping the future cancels the work.
pub async fn plan(request: Request) -> Result<Planned, PlanError> {
    let Request { cluster, mut options, manifests, digest_key, field_manager, scope, history, progress } = request;
    check_input(&options, &manifests)?;
    let namespace = options.namespace.get_or_insert_with(|| cluster.default_namespace().to_owned()).clone();
    // What was deployed as ordinary objects is removed as such.
    if options.destroy && history.last.as_ref().is_some_and(|last| last.options.hooks == HookMode::Ordinary) {
        options.hooks = HookMode::Ordinary;
    }
    let manager = field_manager.unwrap_or_else(|| MANAGER.to_owned());
    let planner = Planner {
        context: Context { cluster: cluster.keeping_lists(), manager, validation: options.validation },
        hasher: Hasher::new(&digest_key),
        set: Set::of(&options, &namespace),
        options,
        namespace,
        scope,
        history,
        progress,
    };
    planner.plan(manifests).await
}

/// What the steps of one plan share.
struct Planner {
    context: Context,
    hasher: Hasher,
    set: Option<Set>,
    options: PlanOptions,
    namespace: String,
    scope: Scope,
    history: History,
    progress: Arc<AtomicUsize>,
}

impl Planner {
    async fn plan(&self, manifests: Vec<Manifest>) -> Result<Planned, PlanError> {
        let Self { context, options, scope, .. } = self;
        let cluster = &context.cluster;

        // What is wanted of each object, and what the set had before.
        let (mut items, mut warnings) = self.wanted(manifests).await?;
        let (baseline, earlier) = self.earlier(&items).await;
        let record = self.record(&items).await?;
        let is_recorded = record.is_some() && self.history.last.is_some();
        let former = baseline.values().chain(earlier.iter().flat_map(|item| &item.desired));
        let former: Vec<_> = former.filter(|desired| desired.is_sensitive()).cloned().collect();
        let mut extent = self.with_masks(record.unwrap_or_default(), &former);
        baseline::widen(&mut extent, &baseline, options);

        // What else the plan has: deletes, and the hooks of a removal or a revert.
        let needs_releases = options.prune || options.chart.is_some();
        let mut releases = Vec::new();
        if needs_releases {
            releases = release::find(cluster, &self.namespace, &items).await;
        }
        let Pruning { deletes, failures, kept } = self.prune(&items, &extent, &releases).await?;
        warnings.extend(kept.iter().map(|(target, why)| format!("{} is not pruned: {why}.", target.object_ref())));
        let hooks = Hooks::among(&mut items, earlier, options, self.history.purpose);
        check_scope(&items, scope)?;

        // What a write would do to each.
        let wanted = items.iter().map(|item| item.desired.as_ref().ok()).chain(deletes.iter().map(Some));
        let wanted = wanted.enumerate().filter(|(index, _)| hooks.is_evaluated(*index));
        let wanted: Vec<_> = wanted.filter_map(|(index, desired)| Some((index, desired?.clone()))).collect();
        let secrets = self.hide_secrets(&wanted, &items, &former, &extent).await;
        self.progress.fetch_add(items.len() + deletes.len() - wanted.len(), Ordering::Relaxed);
        let presenter = self.presenter(&secrets, &extent);
        let mut found: HashMap<_, _> = evaluate_all(context, wanted, presenter).await.into_iter().collect();
        if !needs_releases && found.values().flatten().any(|evaluation| evaluation.is_helms) {
            releases = release::find(cluster, &self.namespace, &items).await;
        }
        for release in &releases {
            warnings.extend(membership::release_warnings(cluster, release, options.prune, scope).await);
        }

        // The plan as a whole: its hooks, its order, and what it breaks.
        let roles = hooks.decide(&items, &mut found, is_recorded || !releases.is_empty());
        let server_warnings = found.values().flatten().filter(|it| it.action.writes() && it.has_server_warning).count();
        let transitions = found.values_mut().flatten().filter_map(|evaluation| evaluation.transition.take()).collect();
        let size = found.len() * TYPICAL_SIZE;
        let parts = Parts { items, deletes, failures, found, roles, baseline: self.set.as_ref().map(|_| &baseline) };
        let (rows, digest) = block_if_large(size, || assemble::rows(parts, options, &self.hasher, cluster.name()));
        let (mut outlines, changes, mut steps): (Vec<_>, Vec<_>, Vec<_>) =
            rows.into_iter().map(|row| (row.object, row.changes, row.step)).collect();
        for step in &mut steps {
            step.set_masks = step.desired.iter().flat_map(|desired| extent.masks.of(&desired.target)).collect();
        }
        warnings.extend(findings::add(cluster, scope, &mut outlines, &steps, transitions).await);

        let release_chart = releases.into_iter().next().map(|release| release.chart);
        let objects = Objects { outlines, changes };
        let mut planned = Planned { objects, steps, digest, warnings, server_warnings, release_chart };
        assemble::hide_in_texts(&mut planned, &secrets);
        Ok(planned)
    }

    /// The objects of the manifests, and a warning for each thing that a revert leaves out.
    async fn wanted(&self, manifests: Vec<Manifest>) -> Result<(Vec<Item>, Vec<String>), PlanError> {
        let History { purpose, amendments, .. } = &self.history;
        let mut items = self.prepare(manifests, &self.options).await;
        if *purpose == Purpose::Drift {
            items = baseline::to_check(items, amendments, self.set.as_ref(), &self.options);
            for desired in items.iter_mut().filter_map(|item| item.desired.as_mut().ok()) {
                awaited::resolve_in_place(&self.context.cluster, desired).await;
            }
        }
        check_scope(&items, &self.scope)?;
        let mut left_out = Vec::new();
        if *purpose == Purpose::Revert {
            (items, left_out) = irreversible::leave_out(&self.context, self.set.as_ref(), items).await;
        }
        block_if_large(items.len() * TYPICAL_SIZE, || assemble::keep_heads(&mut items));
        Ok((generated::reconcile(&self.context.cluster, items).await, left_out))
    }

    async fn prepare(&self, manifests: Vec<Manifest>, options: &PlanOptions) -> Vec<Item> {
        let kinds = kinds::resolve(&self.context.cluster, &manifests).await;
        block_if_large(manifests.len() * TYPICAL_SIZE, || prepare::prepare(manifests, &kinds, options, &self.namespace))
    }

    /// What is expected of the set's members, and the objects of the release whose hooks count.
    async fn earlier(&self, items: &[Item]) -> (Baseline, Vec<Item>) {
        let History { purpose, last, amendments, restored } = &self.history;
        if *purpose == Purpose::Drift {
            return (baseline::of(items, &Amendments::default()), Vec::new());
        }
        let last = self.objects_of(last.as_ref()).await;
        let baseline = baseline::of(&last, amendments);
        if *purpose == Purpose::Deploy {
            return (baseline, last);
        }
        drop(last);
        let mut restored = self.objects_of(restored.as_ref()).await;
        // 0.1 wrote hooks as ordinary objects, so the revert of one of its plans lists them itself.
        let listed: HashSet<_> = items.iter().map(|item| item.object.identity()).collect();
        restored.retain(|item| !listed.contains(&item.object.identity()));
        (baseline, restored)
    }

    /// Read only now, so that two sets of manifests are never held parsed at once.
    async fn objects_of(&self, executed: Option<&Executed>) -> Vec<Item> {
        let Some(Executed { inputs, options }) = executed else { return Vec::new() };
        let inputs = inputs.clone();
        let manifests = offload(move || manifest::read(&inputs).unwrap_or_default()).await.unwrap_or_default();
        let mut items = self.prepare(manifests, options).await;
        block_if_large(items.len() * TYPICAL_SIZE, || assemble::keep_heads(&mut items));
        items
    }

    /// What the set's record in the cluster says, if there is one.
    async fn record(&self, items: &[Item]) -> Result<Option<Extent>, PlanError> {
        let Self { context, options, namespace, scope, .. } = self;
        let Some((set, name)) = self.set.as_ref().zip(options.set.as_ref()) else { return Ok(None) };
        let record = membership::read_record(context, set, items, options, scope).await?;
        if options.destroy && record.is_none() && self.history.last.is_none() {
            return Err(PlanError::Refused(format!("there is no set {name:?} in namespace {namespace:?} to destroy")));
        }
        Ok(record)
    }

    /// The record lacks the masks of a set that 0.1 made.
    fn with_masks(&self, mut extent: Extent, former: &[Arc<Desired>]) -> Extent {
        let options = self.history.last.as_ref().map_or(&self.options, |last| &last.options);
        for desired in former {
            extent.masks.include(desired, &options.object.mask);
        }
        extent
    }

    async fn prune(&self, items: &[Item], extent: &Extent, releases: &[Release]) -> Result<Pruning, PlanError> {
        let Some(set) = self.set.as_ref().filter(|_| self.options.prune) else { return Ok(Pruning::default()) };
        let sources = Sources { set, extent, releases };
        membership::prune(&self.context.cluster, sources, items, &self.options, &self.scope).await
    }

    /// Makes each wanted object hide the secret values of all, and those of the `former` manifests.
    async fn hide_secrets(
        &self,
        wanted: &[(usize, Arc<Desired>)],
        items: &[Item],
        former: &[Arc<Desired>],
        extent: &Extent,
    ) -> Arc<Secrets> {
        let objects: Vec<_> = wanted.iter().map(|(_, desired)| desired.clone()).collect();
        let mut collector = Collector::new(&objects);
        collector.add_all(&self.context.cluster, &objects).await;
        let evaluated: HashSet<_> = wanted.iter().map(|(index, _)| *index).collect();
        for (_, item) in items.iter().enumerate().filter(|(index, _)| !evaluated.contains(index)) {
            match &item.desired {
                Ok(idle_hook) => collector.add_manifest(idle_hook),
                Err(_) => collector.add_object(&item.manifest.value),
            }
        }
        for desired in former {
            collector.add_manifest(desired);
        }
        collector.share(&objects, &extent.masks)
    }

    fn presenter(&self, secrets: &Secrets, extent: &Extent) -> Presenter {
        let Self { context, hasher, .. } = self;
        Presenter {
            hasher: hasher.clone(),
            viewpoint: format!("{} {} {}", context.cluster.viewpoint(), context.manager, context.validation),
            hidden: hasher.hash(&(hasher.hash_bytes(&secrets.for_hash()), &extent.masks)),
            reuse: self.options.reuse,
            progress: self.progress.clone(),
        }
    }
}

fn check_input(options: &PlanOptions, manifests: &[Manifest]) -> Result<(), PlanError> {
    let text = if options.destroy && !manifests.is_empty() {
        "destroy removes the whole set, so it takes no manifests. To remove part of it, plan the rest with prune"
    } else if options.prune && manifests.is_empty() && !options.allow_empty {
        "there are no manifests, so prune would delete every member of the set. If that is meant, add allowEmpty"
    } else {
        return Ok(());
    };
    Err(PlanError::Refused(text.to_owned()))
}

fn check_scope(items: &[Item], scope: &Scope) -> Result<(), PlanError> {
    match items.iter().find(|item| !scope(item.object.namespace.as_deref())) {
        Some(item) => Err(PlanError::OutOfScope { object: format!("{} ({})", item.object, item.manifest.source) }),
        None => Ok(()),
    }
}
