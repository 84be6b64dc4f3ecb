//! Clusters that a set reaches only after others.

use serde::Deserialize;

use super::{Names, PlanFacts};
use crate::plan::{Hold, HoldReason};

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Promotion {
    pub name: String,
    pub clusters: Names,
    #[serde(default)]
    pub namespaces: Names,
    #[serde(default)]
    pub sets: Names,
    /// The set must have succeeded on a cluster of each entry.
    pub after: Names,
}

impl Promotion {
    /// `earlier` are the clusters that have the plan's set in earlier stages of its rollout.
    pub fn hold(&self, plan: &PlanFacts, earlier: &[String]) -> Option<Hold> {
        let applies = plan.touches(&self.clusters, &self.namespaces) && self.sets.admits(plan.set);
        let missing = self.after.first_unmatched(earlier.iter().map(String::as_str)).filter(|_| applies)?;
        let cluster = self.after.patterns()?.get(missing)?;
        let name = &self.name;
        let message = format!("it runs only in a rollout in which its set has succeeded on {cluster} (rule {name})");
        Some(Hold::new(HoldReason::Promotion, name, message))
    }
}
