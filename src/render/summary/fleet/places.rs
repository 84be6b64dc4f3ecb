//! Says in a few words where something applies.

use std::collections::{BTreeMap, BTreeSet};

use super::Remark;
use crate::plan::Target;
use crate::plan::rollout::{Member, Rollout};
use crate::render::summary::grouped;
use crate::render::wording;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Place {
    /// `web on all 30 targets`, `web on 29 targets, all but prod-7` or `web on prod-1, prod-2`.
    pub text: String,
    /// The id and the page of the first plan there.
    pub plan: Option<(String, String)>,
}

pub(super) struct Places<'a> {
    members: Vec<&'a Member>,
    by_set: BTreeMap<Option<String>, Vec<Target>>,
    /// Those on which one set has several namespaces.
    shared_clusters: BTreeSet<String>,
}

impl<'a> Places<'a> {
    pub fn of(rollout: &'a Rollout) -> Self {
        let mut by_set = BTreeMap::<_, Vec<Target>>::new();
        let mut shared_clusters = BTreeSet::new();
        for target in rollout.targets() {
            let targets = by_set.entry(target.set.clone()).or_default();
            if targets.iter().any(|other| other.cluster == target.cluster && other.namespace != target.namespace) {
                shared_clusters.insert(target.cluster.clone());
            }
            targets.push(target);
        }
        Self { members: rollout.members().collect(), by_set, shared_clusters }
    }

    pub fn targets(&self, positions: &[usize]) -> Vec<Target> {
        let mut positions = positions.to_vec();
        positions.dedup();
        positions.iter().filter_map(|position| Some(self.members.get(*position)?.target())).collect()
    }

    /// The cluster, and the namespace where the cluster alone would not tell.
    pub fn name(&self, Target { cluster, namespace, .. }: &Target) -> String {
        if self.shared_clusters.contains(cluster) { format!("{cluster}/{namespace}") } else { cluster.clone() }
    }

    /// The targets of each set that are not in the namespace which most of them share.
    pub fn odd_namespaces(&self) -> Vec<Remark> {
        let mut remarks = Vec::new();
        for targets in self.by_set.values() {
            let mut groups = grouped(targets.iter().enumerate().map(|(at, target)| (&target.namespace, at)));
            let usual = groups.iter().position(|(_, positions)| 2 * positions.len() > targets.len());
            let Some((usual, _)) = usual.map(|at| groups.remove(at)) else { continue };
            for (namespace, positions) in groups {
                let odd: Vec<_> = positions.iter().filter_map(|at| targets.get(*at).cloned()).collect();
                let text = format!("The namespace is {namespace} (elsewhere: {usual})");
                remarks.push(Remark { text, place: self.of_targets(&odd) });
            }
        }
        remarks
    }

    /// For plans of one set.
    pub fn of_plans(&self, positions: &[usize]) -> Place {
        let first = positions.first().and_then(|position| self.members.get(*position));
        let plan = first.map(|member| (member.id.clone(), member.url.clone()));
        Place { plan, ..self.of_targets(&self.targets(positions)) }
    }

    pub fn of_targets(&self, targets: &[Target]) -> Place {
        let set = targets.first().and_then(|target| target.set.clone());
        let all = self.by_set.get(&set).map_or(&[][..], Vec::as_slice);
        let others: Vec<_> = all.iter().filter(|it| !targets.contains(it)).map(|it| self.name(it)).collect();
        let names: Vec<_> = targets.iter().map(|target| self.name(target)).collect();
        let on = match (names.len(), others.len()) {
            (count @ 3.., 0) if count == all.len() => format!("all {count} targets"),
            (count @ 4.., 1..=3) => format!("{count} targets, all but {}", others.join(", ")),
            _ => wording::some_of(&names),
        };
        let text = set.map_or_else(|| format!("on {on}"), |set| format!("{set} on {on}"));
        Place { text, plan: None }
    }
}
