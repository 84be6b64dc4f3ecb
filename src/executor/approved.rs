//! The approved plan, with what is known about earlier attempts at it.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use serde_json::Value;

use super::journal::{Entry, Intent};
use crate::change::awaited;
use crate::change::decide::Context;
use crate::change::digest::Hasher;
use crate::change::secrets;
use crate::change::step::{Desired, Fingerprint, Step};
use crate::cluster::Cluster;
use crate::object::GroupKind;
use crate::plan::hook::HookRun;
use crate::plan::schedule::{self, Relations, Turn};
use crate::plan::{Action, MANAGER, PlanObject, PlanOptions};

/// One execution of a plan.
pub struct Run {
    pub cluster: Cluster,
    pub options: PlanOptions,
    pub digest_key: [u8; 32],
    pub objects: Vec<PlanObject>,
    pub steps: Vec<Step>,
    /// What this execution did before a crash.
    pub past: Vec<Entry>,
    /// What earlier, failed executions of the same plan did, oldest first.
    pub earlier: Vec<Entry>,
}

pub(super) struct Approved {
    pub context: Context,
    pub options: PlanOptions,
    pub hasher: Hasher,
    pub objects: Vec<PlanObject>,
    pub steps: Vec<Step>,
    /// False for a plan made by 0.1, which was approved without them.
    pub has_findings: bool,
    /// An earlier execution of the plan has failed.
    pub is_retry: bool,
    /// The latest stage in which this execution had begun a write before a crash.
    pub resumed_stage: u32,
    /// The objects whose kind was not served when the plan was made, once it is.
    resolved: HashMap<usize, OnceLock<Desired>>,
    /// Writes that were begun, and may or may not have happened.
    unconfirmed: HashMap<usize, Intent>,
    /// Objects that an earlier execution is done with.
    completed: HashSet<usize>,
    /// Whether the plan's own writes may have had their effects on other objects.
    has_begun: AtomicBool,
}

/// One object of the approved plan.
#[derive(Clone, Copy)]
pub(super) struct Task<'a> {
    pub index: usize,
    pub planned: &'a PlanObject,
    pub desired: &'a Desired,
    pub approved: &'a Fingerprint,
    pub turn: Turn,
    pub hook: Option<HookRun>,
}

impl Approved {
    pub async fn new(run: Run, past: &[Entry]) -> Self {
        let Run { cluster, options, digest_key, objects, mut steps, earlier, .. } = run;
        let is_from_0_1 = steps.iter().all(|step| step.turn.is_none());
        if is_from_0_1 {
            schedule_by_kind(&objects, &mut steps, &options);
        }
        let wanted: Vec<_> = steps.iter().filter_map(|step| step.desired.clone()).collect();
        secrets::share(&cluster, &options, &wanted, former_secrets(&steps, earlier.iter().chain(past))).await;
        let completed = completed(&steps, &earlier);
        // What an earlier execution has written is checked where it is, though its kind was unknown to the plan.
        for (_, step) in steps.iter_mut().enumerate().filter(|(index, _)| completed.contains(index)) {
            if let Some(desired) = &mut step.desired {
                awaited::resolve_in_place(&cluster, desired).await;
            }
        }
        let is_hook = |entry: &&Entry| steps.get(entry.index).is_some_and(|step| step.hook.is_some());
        let recorded: HashSet<_> =
            past.iter().filter(|entry| entry.outcome.is_some()).map(|entry| entry.index).collect();
        // A retry runs a hook afresh, where it would take up any other write.
        let attempts = earlier.iter().filter(|entry| !is_hook(entry)).chain(past);
        let open = attempts.filter(|entry| !completed.contains(&entry.index) && !recorded.contains(&entry.index));
        let unconfirmed = open.filter_map(|entry| Some((entry.index, entry.possible_write()?.clone()))).collect();
        let has_begun = earlier.iter().chain(past).any(|entry| entry.possible_write().is_some());
        let begun = past.iter().filter(|entry| entry.intent.is_some());
        let resumed_stage = begun.filter_map(|entry| Some(steps.get(entry.index)?.turn?.stage)).max().unwrap_or(0);
        let awaits_kind = |step: &Step| step.desired.as_ref().is_some_and(|desired| desired.options.await_kind);
        let awaited = steps.iter().enumerate().filter(|(_, step)| awaits_kind(step));
        Self {
            context: Context {
                cluster: cluster.patient(),
                manager: MANAGER.to_owned(),
                validation: options.validation,
            },
            hasher: Hasher::new(&digest_key),
            has_findings: !is_from_0_1,
            is_retry: !earlier.is_empty(),
            resumed_stage,
            resolved: awaited.map(|(index, _)| (index, OnceLock::new())).collect(),
            unconfirmed,
            completed,
            has_begun: AtomicBool::new(has_begun),
            options,
            objects,
            steps,
        }
    }

    pub fn cluster(&self) -> &Cluster {
        &self.context.cluster
    }

    /// `None` for an object that has an error.
    pub fn task(&self, index: usize) -> Option<Task<'_>> {
        let Step { desired, approved, turn, hook, .. } = self.steps.get(index)?;
        let desired = self.resolved.get(&index).and_then(OnceLock::get).or(desired.as_deref())?;
        Some(Task {
            index,
            planned: self.objects.get(index)?,
            desired,
            approved,
            turn: turn.unwrap_or_default(),
            hook: *hook,
        })
    }

    pub fn tasks(&self) -> impl Iterator<Item = Task<'_>> {
        (0..self.objects.len()).filter_map(|index| self.task(index))
    }

    pub fn desired(&self, index: usize) -> Option<Arc<Desired>> {
        self.steps.get(index)?.desired.clone()
    }

    /// The task with the address under which the server has come to serve its kind.
    pub fn resolve<'a>(&'a self, task: Task<'a>, served: Desired) -> Task<'a> {
        let desired = self.resolved.get(&task.index).map_or(task.desired, |cell| cell.get_or_init(|| served));
        Task { desired, ..task }
    }

    pub fn unconfirmed_write(&self, index: usize) -> Option<&Intent> {
        self.unconfirmed.get(&index)
    }

    pub fn was_completed(&self, index: usize) -> bool {
        self.completed.contains(&index)
    }

    /// Whether the object is not written, but later stages wait for it.
    pub fn is_only_awaited(&self, index: usize) -> bool {
        self.task(index).is_some_and(|task| task.planned.action == Action::Unchanged && task.turn.wait.is_some())
    }

    pub fn begin(&self) {
        self.has_begun.store(true, Ordering::Relaxed);
    }

    pub fn has_begun(&self) -> bool {
        self.has_begun.load(Ordering::Relaxed)
    }
}

/// What the plan's Secrets held before they were written. Other objects may still repeat it.
fn former_secrets<'a>(steps: &[Step], entries: impl Iterator<Item = &'a Entry>) -> Vec<Value> {
    let former = |entry: &Entry| {
        let resource = &steps.get(entry.index)?.desired.as_ref()?.target.resource;
        let intent = entry.intent.as_ref().filter(|_| resource.is(GroupKind::SECRET))?;
        intent.live()?.value(resource).ok()
    };
    entries.filter_map(former).collect()
}

/// The hooks of a phase count only all together: a Job may need another hook, which was deleted when the Job failed.
fn completed(steps: &[Step], earlier: &[Entry]) -> HashSet<usize> {
    let mut completed: HashSet<_> =
        earlier.iter().filter(|entry| entry.is_complete()).map(|entry| entry.index).collect();
    let phase = |index: usize| Some(steps.get(index)?.hook?.when);
    let unfinished: HashSet<_> =
        (0..steps.len()).filter(|index| !completed.contains(index)).filter_map(phase).collect();
    completed.retain(|index| phase(*index).is_none_or(|phase| !unfinished.contains(&phase)));
    completed
}

/// Gives a plan made by 0.1 the order that it was approved with.
fn schedule_by_kind(objects: &[PlanObject], steps: &mut [Step], options: &PlanOptions) {
    let relations = Relations::default();
    let inputs = objects.iter().zip(&*steps).map(|(planned, step)| schedule::Input {
        object: &planned.object,
        action: planned.action,
        options: step.desired.as_ref().map_or(&options.object, |desired| &desired.options),
        hook: None,
        relations: &relations,
    });
    let turns = schedule::by_kind(&inputs.collect::<Vec<_>>(), options.object.wait);
    for (step, turn) in steps.iter_mut().zip(turns) {
        step.turn = turn;
    }
}
