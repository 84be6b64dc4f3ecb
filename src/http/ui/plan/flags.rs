//! What sets an object apart for a reviewer, besides its action.

use std::collections::{HashMap, HashSet};

use super::revision::Revision;
use crate::diff::{Cause, Change};
use crate::http::ui::looks::{Look, Looks, look};
use crate::plan::{Execution, Outcome, PlanHeader, PlanObject, RiskKind, StaleObject, Verification};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Flag {
    Stale,
    Risk(RiskKind),
    Predicted,
    Drift,
    Warning,
    Revised,
    Image,
}

impl Flag {
    pub fn all() -> impl Iterator<Item = Self> {
        let risks = RiskKind::ALL.iter().copied().map(Self::Risk);
        [Self::Stale].into_iter().chain(risks).chain([
            Self::Predicted,
            Self::Drift,
            Self::Warning,
            Self::Revised,
            Self::Image,
        ])
    }

    /// In an address.
    pub fn word(self) -> &'static str {
        match self {
            Self::Stale => "stale",
            Self::Risk(kind) => kind.as_str(),
            Self::Predicted => "predicted",
            Self::Drift => "drift",
            Self::Warning => "warning",
            Self::Revised => "revised",
            Self::Image => "image",
        }
    }
}

impl Looks for Flag {
    fn look(&self) -> Look {
        match self {
            Self::Stale => look("warn", "alert", "Stale"),
            Self::Risk(kind) => kind.look(),
            Self::Predicted => look("special", "guess", "Predicted"),
            Self::Drift => look("warn", "undo", "Undoes drift"),
            Self::Warning => look("plain", "info", "Warning"),
            Self::Revised => look("change", "next", "Differs from the earlier plan"),
            Self::Image => look("plain", "box", "Image changes"),
        }
    }
}

pub fn drifted(planned: &PlanObject) -> impl Iterator<Item = &Change> {
    planned.changes.iter().filter(|change| change.cause == Some(Cause::Drift))
}

/// Each image that the object swaps, before and after.
pub fn images(planned: &PlanObject) -> impl Iterator<Item = (&str, &str)> {
    let swaps = planned.changes.iter().filter(|change| change.path.ends_with(".image"));
    swaps.filter_map(|change| change.before.as_str().zip(change.after.as_str()))
}

/// All that is known about a plan's objects, by their index.
pub struct Facts<'a> {
    pub plan: &'a PlanHeader,
    pub objects: &'a [PlanObject],
    /// Of the latest execution, as `stale` is.
    pub outcomes: HashMap<usize, &'a Outcome>,
    pub stale: HashMap<usize, &'a StaleObject>,
    revised: HashSet<usize>,
}

impl<'a> Facts<'a> {
    pub fn new(
        plan: &'a PlanHeader,
        objects: &'a [PlanObject],
        latest: Option<&'a Execution>,
        revision: Option<&Revision>,
    ) -> Self {
        Self {
            plan,
            objects,
            outcomes: latest.iter().flat_map(|run| &run.outcomes).map(|outcome| (outcome.index, outcome)).collect(),
            stale: latest.iter().flat_map(|run| &run.stale).map(|object| (object.index, object)).collect(),
            revised: revision.iter().flat_map(|all| &all.differences).filter_map(|one| one.index).collect(),
        }
    }

    pub fn has(&self, index: usize, flag: Flag) -> bool {
        self.objects.get(index).is_some_and(|planned| match flag {
            Flag::Stale => self.stale.contains_key(&index),
            Flag::Risk(kind) => planned.risks.iter().any(|risk| risk.kind == kind),
            Flag::Predicted => planned.verification == Verification::Predicted && planned.error.is_none(),
            Flag::Drift => drifted(planned).next().is_some(),
            Flag::Warning => !planned.warnings.is_empty() && !self.has(index, Flag::Predicted),
            Flag::Revised => self.revised.contains(&index),
            Flag::Image => images(planned).next().is_some(),
        })
    }
}
