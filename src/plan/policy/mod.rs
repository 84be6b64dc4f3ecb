//! Which approvals a plan needs, and when it may run.
//!
//! A rule that demands something applies when any part of a plan falls under it. A rule that allows something applies
//! only when the whole plan does. So adding an object to a plan never makes it easier to approve.

mod freeze;
mod names;
mod promotion;
#[cfg(test)]
mod tests;

use std::num::NonZeroUsize;

use serde::Deserialize;

use super::{Action, CiOrigin, FindingCounts, Hold, Need, RiskCount, RiskKind, Severity, Summary, Time};
use freeze::Freeze;
pub use names::{Names, matches};
use promotion::Promotion;

#[derive(Debug, Clone, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Policy {
    /// How many people must approve any plan that is not approved automatically.
    pub approvals: NonZeroUsize,
    pub allow_self_approval: bool,
    pub require: Vec<Requirement>,
    pub auto_approve: Vec<Exemption>,
    pub execute_on_approval: Vec<Area>,
    pub promotions: Vec<Promotion>,
    pub freezes: Vec<Freeze>,
    /// Members of these may execute in spite of a freeze or missing approvals.
    pub override_groups: Vec<String>,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            approvals: NonZeroUsize::MIN,
            allow_self_approval: false,
            require: Vec::new(),
            auto_approve: Vec::new(),
            execute_on_approval: Vec::new(),
            promotions: Vec::new(),
            freezes: Vec::new(),
            override_groups: Vec::new(),
        }
    }
}

/// Asks for more approvals, or for particular people's.
#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Requirement {
    pub name: String,
    #[serde(default)]
    pub clusters: Names,
    #[serde(default)]
    pub namespaces: Names,
    /// When given, the plan must carry one of these.
    #[serde(default)]
    pub risks: Vec<RiskKind>,
    /// When given, the plan must take one of these.
    #[serde(default)]
    pub actions: Vec<Action>,
    /// When given, the plan must have a finding of one of these severities.
    #[serde(default)]
    pub findings: Vec<Severity>,
    /// When true, the API server must have warned of an object that the plan writes.
    #[serde(default)]
    pub server_warnings: bool,
    pub approvals: NonZeroUsize,
    #[serde(default)]
    pub groups: Vec<String>,
}

/// Approves plans that no [`Requirement`] applies to.
#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Exemption {
    #[serde(default)]
    pub clusters: Names,
    #[serde(default)]
    pub namespaces: Names,
    #[serde(default)]
    pub sets: Names,
    /// Matched against the CI token's claim, never against what the author says.
    #[serde(default)]
    pub repositories: Names,
    #[serde(default = "gentle_actions")]
    pub allow_actions: Vec<Action>,
    #[serde(default)]
    pub allow_risks: Vec<RiskKind>,
    #[serde(default = "cautions")]
    pub allow_findings: Vec<Severity>,
    #[serde(default)]
    pub allow_predicted: bool,
    pub max_changes: Option<usize>,
}

fn cautions() -> Vec<Severity> {
    vec![Severity::Caution]
}

fn gentle_actions() -> Vec<Action> {
    vec![Action::Create, Action::Patch]
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Area {
    #[serde(default)]
    pub clusters: Names,
    #[serde(default)]
    pub namespaces: Names,
}

/// What the policy looks at in a plan.
#[derive(Debug, Clone, Copy)]
pub struct PlanFacts<'a> {
    pub cluster: &'a str,
    pub namespaces: &'a [String],
    pub cluster_scoped: bool,
    pub summary: &'a Summary,
    pub risks: &'a [RiskCount],
    pub findings: FindingCounts,
    pub server_warnings: bool,
    /// Whether any object's change is predicted rather than dry-run.
    pub predicted: bool,
    pub set: Option<&'a str>,
    pub verified: Option<&'a CiOrigin>,
}

/// An approval, as the policy counts it.
#[derive(Debug, Clone, Copy)]
pub struct Vote<'a> {
    pub persons: &'a [String],
    pub groups: &'a [String],
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Assessment {
    /// Empty when the plan is approved.
    pub needs: Vec<Need>,
    /// The plan is approved without anyone's vote.
    pub automatic: bool,
    pub execute_on_approval: bool,
}

impl Policy {
    pub fn assess(&self, plan: &PlanFacts, votes: &[Vote]) -> Assessment {
        let rules: Vec<_> = self.require.iter().filter(|rule| rule.applies_to(plan)).collect();
        let automatic = rules.is_empty() && self.auto_approve.iter().any(|rule| rule.allows(plan));
        let mut lacks: Vec<_> = rules.iter().filter_map(|rule| rule.lack(plan, votes)).collect();
        let missing = self.approvals.get().saturating_sub(people(votes.iter()));
        // Whoever satisfies a rule counts here too, so this is worth saying only when it asks for more.
        if !automatic && lacks.iter().all(|lack| lack.approvals < missing) && missing > 0 {
            lacks.push(Lack { approvals: missing, groups: &[], reason: None });
        }
        let needs = lacks.iter().map(|lack| lack.among(&lacks)).collect();
        let execute_on_approval =
            self.execute_on_approval.iter().any(|area| plan.lies_within(&area.clusters, &area.namespaces));
        Assessment { needs, automatic, execute_on_approval }
    }

    /// Of the freezes in force the one that ends last, or else the next to begin.
    pub fn freeze(&self, plan: &PlanFacts, now: Time) -> Option<Hold> {
        let freezes = self.freezes.iter().filter(|freeze| plan.touches(&freeze.clusters, &freeze.namespaces));
        let holds = freezes.filter_map(|freeze| freeze.hold(now));
        holds.min_by_key(|hold| (hold.from.max(Some(now)), std::cmp::Reverse(hold.until)))
    }
}

impl PlanFacts<'_> {
    /// A cluster-scoped object, such as a Namespace or a ClusterRoleBinding, can affect every namespace.
    pub fn touches(&self, clusters: &Names, namespaces: &Names) -> bool {
        clusters.matches(self.cluster)
            && (namespaces.is_unrestricted()
                || self.cluster_scoped
                || self.namespaces.iter().any(|namespace| namespaces.matches(namespace)))
    }

    fn lies_within(&self, clusters: &Names, namespaces: &Names) -> bool {
        clusters.matches(self.cluster)
            && (namespaces.is_unrestricted() || !self.cluster_scoped)
            && self.namespaces.iter().all(|namespace| namespaces.matches(namespace))
    }

    fn risk_kinds(&self) -> impl Iterator<Item = RiskKind> {
        self.risks.iter().map(|risk| risk.kind)
    }
}

/// Approvals that one rule still asks for.
struct Lack<'a> {
    approvals: usize,
    groups: &'a [String],
    reason: Option<String>,
}

impl Lack<'_> {
    /// One approval counts for every rule, so several needs must not read as a sum.
    fn among(&self, all: &[Self]) -> Need {
        let total = all.iter().filter(|lack| lack.groups.is_empty()).map(|lack| lack.approvals).max();
        let mut message =
            if self.approvals == 1 { "1 approval".to_owned() } else { format!("{} approvals", self.approvals) };
        if !self.groups.is_empty() {
            message += &format!(" from {}", self.groups.join(" or "));
        }
        match total.filter(|total| all.len() > 1 && *total >= self.approvals) {
            Some(total) if self.groups.is_empty() && total == self.approvals => message += " in all",
            Some(total) => message += &format!(", counted among the {total} in all"),
            None => {}
        }
        if let Some(reason) = &self.reason {
            message += &format!(" ({reason})");
        }
        Need { approvals: self.approvals, groups: self.groups.to_vec(), message }
    }
}

impl Requirement {
    fn applies_to(&self, plan: &PlanFacts) -> bool {
        plan.touches(&self.clusters, &self.namespaces)
            && (self.risks.is_empty() || plan.risk_kinds().any(|kind| self.risks.contains(&kind)))
            && (self.actions.is_empty() || self.actions.iter().any(|&action| plan.summary.count(action) > 0))
            && (self.findings.is_empty() || self.findings.iter().any(|&severity| plan.findings.has(severity)))
            && (!self.server_warnings || plan.server_warnings)
    }

    fn lack(&self, plan: &PlanFacts, votes: &[Vote]) -> Option<Lack<'_>> {
        let counts = |vote: &&Vote| self.groups.is_empty() || overlap(vote.groups, &self.groups);
        let missing = self.approvals.get().saturating_sub(people(votes.iter().filter(counts)));
        let risks = plan.risk_kinds().filter(|kind| self.risks.contains(kind)).map(|kind| kind.label().to_owned());
        let findings = self.findings.iter().filter(|&&severity| plan.findings.has(severity));
        let mut causes: Vec<_> = risks.chain(findings.map(|severity| format!("a {severity} finding"))).collect();
        if self.server_warnings {
            causes.push("a warning from the API server".to_owned());
        }
        let reason = if causes.is_empty() {
            format!("rule {}", self.name)
        } else {
            format!("rule {}: {}", self.name, causes.join(", "))
        };
        (missing > 0).then(|| Lack { approvals: missing, groups: &self.groups, reason: Some(reason) })
    }
}

impl Exemption {
    fn allows(&self, plan: &PlanFacts) -> bool {
        let summary = plan.summary;
        let mut taken = Action::ALL.iter().filter(|&&action| action != Action::Unchanged && summary.count(action) > 0);
        plan.lies_within(&self.clusters, &self.namespaces)
            && self.sets.admits(plan.set)
            && self.repositories.admits(plan.verified.map(|origin| origin.repository.as_str()))
            && taken.all(|action| self.allow_actions.contains(action))
            && plan.risk_kinds().all(|kind| self.allow_risks.contains(&kind))
            && Severity::ALL
                .iter()
                .all(|severity| self.allow_findings.contains(severity) || !plan.findings.has(*severity))
            && (self.allow_predicted || !plan.predicted)
            && self.max_changes.is_none_or(|most| summary.writes() <= most)
    }
}

/// Whether two lists of persons, or of groups, share one.
pub fn overlap(a: &[String], b: &[String]) -> bool {
    a.iter().any(|name| b.contains(name))
}

/// How many different people cast these votes. Votes linked by a shared name, even through a third, are one person's.
fn people<'a>(votes: impl Iterator<Item = &'a Vote<'a>>) -> usize {
    let mut people: Vec<Vec<String>> = Vec::new();
    for vote in votes {
        let same = people.extract_if(.., |names| overlap(names, vote.persons));
        let names = same.flatten().chain(vote.persons.iter().cloned()).collect();
        people.push(names);
    }
    people.len()
}
