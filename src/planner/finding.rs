//! A decision as users see it.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::decide::{Decision, Upcoming};
use super::digest::Hasher;
use super::object::put;
use super::problem::Problem;
use super::reuse;
use super::step::{Desired, Fingerprint};
use super::survey::Visitor;
use crate::cluster::Live;
use crate::diff::{self, Change, Diff};
use crate::plan::{Action, Risk, Verification, risk};

/// What was found out about one object. It holds no masked value.
#[derive(Clone)]
pub struct Finding {
    pub action: Action,
    pub verification: Verification,
    pub changes: Vec<Change>,
    pub diff: String,
    pub warnings: Vec<String>,
    pub risks: Vec<Risk>,
    pub fingerprint: Fingerprint,
    /// A keyed hash of the manifest.
    pub manifest: String,
}

impl Decision {
    /// The masked difference that the write makes.
    pub fn diff(&self, desired: &Desired) -> Diff {
        if !self.action.writes() {
            return Diff::default();
        }
        diff::compare(self.before.as_ref().map(|before| &before.content), self.after.as_ref(), &desired.mask())
    }
}

/// Turns each decision of a survey into a finding.
pub struct Presenter {
    pub hasher: Hasher,
    /// All that a dry run depends on besides the object.
    pub viewpoint: String,
    pub reuse: bool,
    pub progress: Arc<AtomicUsize>,
}

impl Presenter {
    fn key(&self, desired: &Desired, manifest: &str, live: Option<&Live>) -> Option<String> {
        let state = live.map(|live| (&live.meta.uid, &live.meta.resource_version));
        let is_versioned = state.is_none_or(|(_, version)| !version.is_empty());
        is_versioned.then(|| self.hasher.hash(&(&self.viewpoint, &desired.target, &desired.options, manifest, state)))
    }
}

impl Visitor for Presenter {
    type Output = Result<Finding, Problem>;

    fn recall(&self, _: usize, desired: &Desired, live: Option<&Live>) -> Option<Self::Output> {
        let manifest = self.reuse.then(|| self.hasher.hash_bytes(desired.text().as_bytes()))?;
        let finding = reuse::recall(&self.key(desired, &manifest, live)?)?;
        self.progress.fetch_add(1, Ordering::Relaxed);
        Some(Ok(Finding { verification: Verification::Reused, ..finding }))
    }

    fn visit(
        &self,
        _: usize,
        desired: &Desired,
        live: Option<Live>,
        decision: Result<Decision, Problem>,
    ) -> Self::Output {
        self.progress.fetch_add(1, Ordering::Relaxed);
        let decision = decision?;
        let (Diff { changes, text }, fingerprint) =
            (decision.diff(desired), self.hasher.fingerprint(&decision, live.as_ref()));
        let Decision { action, verification, before, after, warnings, .. } = decision;
        let before = before.map(|mut before| {
            put(&mut before.content, &["metadata", "managedFields"], before.managed_fields);
            before.content
        });
        let risks = if action.writes() {
            risk::assess(action, before.as_ref(), after.as_ref(), &desired.mask())
        } else {
            Vec::new()
        };
        let manifest = self.hasher.hash_bytes(desired.text().as_bytes());
        let finding = Finding { action, verification, changes, diff: text, warnings, risks, fingerprint, manifest };
        // A definition's resources need its new schema, for one, and a finding does not hold that.
        let is_needed = action.writes() && Upcoming::needs_content(&desired.target.resource);
        if verification == Verification::DryRun
            && !is_needed
            && let Some(key) = self.key(desired, &finding.manifest, live.as_ref())
        {
            reuse::remember(key, &finding);
        }
        Ok(finding)
    }
}
