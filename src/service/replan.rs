//! A fresh plan from another plan's manifests.

use super::access::Verb;
use super::comparison::asks_the_same;
use super::{IdempotencyKey, Service, ServiceError, StoredPlan};
use crate::auth::Actor;
use crate::plan::{PlanHeader, PlanOptions, PlanState, Trigger};
use crate::store::PlanRecord;

/// The options that say where a plan writes, and where its manifests are from.
pub const FIXED_ON_REPLAN: &[&str] =
    &["cluster", "namespace", "set", "repository", "pullRequest", "commit", "chart", "destroy"];

impl Service {
    /// Plans the same manifests against the cluster as it is now, with the same options but for `changes`.
    pub async fn replan_with(
        &self,
        actor: &Actor,
        key: &IdempotencyKey,
        id: &str,
        changes: Vec<(String, String)>,
    ) -> Result<StoredPlan, ServiceError> {
        self.replan_plan(actor, key, id, changes, false).await
    }

    /// With `for_rollout`, the replan does not run by itself even if its rollout is closed meanwhile.
    pub(super) async fn replan_plan(
        &self,
        actor: &Actor,
        key: &IdempotencyKey,
        id: &str,
        changes: Vec<(String, String)>,
        for_rollout: bool,
    ) -> Result<StoredPlan, ServiceError> {
        let earlier = self.visible(actor, id).await?;
        self.allow(actor, Verb::Replan, &earlier)?;
        let changed = changes.iter().flat_map(|(name, value)| [name.as_bytes(), value.as_bytes()]);
        let asked: Vec<_> = [b"replan".as_slice(), id.as_bytes()].into_iter().chain(changed).collect();
        let request = self.idempotent(actor, key, &asked);
        let options = changed_options(earlier.resolved_options(), changes)?;
        // Taking up a plan that is over and done with is an act of one's own, as is changing what it does.
        let is_repeat = !is_over(&earlier.header) && asks_the_same(&options, &earlier.resolved_options());

        let mut record = self.new_record(actor, options)?;
        if is_repeat {
            record.forget_authors();
        }
        repeat(&mut record, &earlier);
        record.header.for_rollout = for_rollout || earlier.header.for_rollout && earlier.header.rollout.is_none();
        let inputs = match record.header.trigger {
            Trigger::Revert => self.revert_again(actor, &mut record).await?,
            _ => self.reserved_inputs(&earlier).await?,
        };
        self.submit(actor, &request, record, inputs, false).await
    }
}

/// A pull request goes on until it is executed, and there a newer plan keeps an older one's repeat from running.
fn is_over(plan: &PlanHeader) -> bool {
    match plan.state {
        PlanState::Succeeded => true,
        _ if plan.pull_request.is_some() => false,
        state => matches!(state, PlanState::Rejected | PlanState::Cancelled) || plan.superseded_by.is_some(),
    }
}

/// Makes a new record the repeat of an earlier plan. Where the manifests came from does not depend on who asks.
fn repeat(record: &mut PlanRecord, earlier: &PlanRecord) {
    record.add_authors_of(earlier);
    record.origin = Some(earlier.revision().origin.to_owned());
    record.sender = Some(earlier.sender().clone());
    record.run = earlier.run;
    let plan = &mut record.header;
    let earlier = &earlier.header;
    plan.verified = earlier.verified.clone();
    plan.repository = earlier.repository.clone();
    plan.pull_request = earlier.pull_request.clone();
    plan.commit = earlier.commit.clone();
    plan.options.commit = earlier.options.commit.clone();
    plan.rollout = earlier.rollout.clone();
    plan.supersedes = Some(earlier.id.clone());
    // A revert or a drift plan stays one: what its execution means for the set depends on it.
    (plan.trigger, plan.based_on) = match earlier.trigger {
        Trigger::Request | Trigger::Replan => (Trigger::Replan, Some(earlier.id.clone())),
        trigger => (trigger, earlier.based_on.clone()),
    };
}

/// Each change takes the place of its option, but paths to `ignore` and to `mask` are added to those that there are.
fn changed_options(options: PlanOptions, changes: Vec<(String, String)>) -> Result<PlanOptions, ServiceError> {
    if changes.is_empty() {
        return Ok(options);
    }
    let mut pairs = options.to_pairs();
    for (name, value) in &changes {
        let refuse = |why: &str| Err(ServiceError::Invalid(format!("option {name} {why}; make a new plan")));
        match (name.as_str(), value.is_empty()) {
            (name, _) if FIXED_ON_REPLAN.contains(&name) => return refuse("cannot change in a replan"),
            // Whoever replans may never have seen what the masks hide.
            ("mask", true) => return refuse("can only be added to in a replan"),
            ("mask" | "ignore", false) => {}
            _ => pairs.retain(|(other, _)| other != name),
        }
    }
    pairs.extend(changes.into_iter().filter(|(name, value)| name != "ignore" || !value.is_empty()));
    PlanOptions::from_pairs(pairs).map_err(|error| ServiceError::Invalid(error.to_string()))
}
