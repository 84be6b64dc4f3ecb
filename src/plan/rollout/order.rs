//! Whether an approval that was given in one rollout still holds in another.

use std::collections::HashSet;

use super::Stage;
use crate::plan::Target;

/// Whether all that came before the target in `approved` still does in `new`, and with as much care. Another set
/// that the new rollout leaves out altogether does not count.
pub fn is_kept(approved: &[Stage], new: &[Stage], target: &Target) -> bool {
    let has = |stage: &Stage, target: &Target| stage.targets().any(|own| own == *target);
    let (Some(was_at), Some(is_at)) =
        (approved.iter().rposition(|stage| has(stage, target)), new.iter().position(|stage| has(stage, target)))
    else {
        return false;
    };
    let sets: HashSet<_> = new.iter().flat_map(Stage::targets).map(|target| target.set).collect();
    let soak = |stage: &Stage| stage.pace.soak.map(|soak| soak.0);
    approved.iter().take(was_at).all(|old| {
        let mut left: HashSet<_> = old.targets().filter(|other| sets.contains(&other.set)).collect();
        let mut tolerance = 0_usize;
        for stage in new.iter().take(is_at).filter(|stage| soak(stage) >= soak(old)) {
            if stage.targets().filter(|other| left.remove(other)).count() > 0 {
                tolerance = tolerance.saturating_add(stage.pace.tolerance);
            }
        }
        left.is_empty() && tolerance <= old.pace.tolerance
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::rollout::{Entry, Pace, Unplanned};

    fn target(word: &str) -> Target {
        let (set, cluster) = word.split_once('@').unwrap();
        Target { cluster: cluster.into(), namespace: "shop".into(), set: Some(set.into()) }
    }

    /// Stages are divided by `>`. Each lists `SET@CLUSTER`, and perhaps a soak time or a tolerance.
    fn stages(text: &str) -> Vec<Stage> {
        let stage = |text: &str| {
            let (targets, settings): (Vec<_>, Vec<_>) = text.split_whitespace().partition(|word| word.contains('@'));
            let tolerance = settings.iter().find_map(|word| word.parse().ok());
            let soak = settings.iter().filter(|word| word.ends_with('m')).find_map(|word| word.parse().ok());
            let entry = |word| Entry { id: String::new(), target: target(word), digest: String::new(), breakage: None };
            let entries = targets.into_iter().map(entry).collect();
            Stage { name: String::new(), pace: Pace::new(None, tolerance, soak), entries, unplanned: Vec::new() }
        };
        text.split('>').map(stage).collect()
    }

    #[test]
    fn an_approval_holds_only_while_nothing_before_it_is_lost() {
        let approved = stages("web@staging db@staging 10m > web@prod");
        for (new, is_expected) in [
            ("web@staging db@staging 10m > web@prod", true),
            ("web@staging 20m > web@canary > web@prod", true),
            ("web@staging 10m > web@prod db@prod", false),
            ("web@prod > web@staging db@staging 10m", false),
            ("web@staging 10m > web@prod db@staging", false),
            ("db@staging 10m > web@prod", false),
            ("web@staging db@staging 5m > web@prod", false),
            ("web@staging db@staging 10m 1 > web@prod", false),
        ] {
            assert_eq!(is_kept(&approved, &stages(new), &target("web@prod")), is_expected, "{new}");
        }
        assert!(is_kept(&approved, &stages("web@prod > web@staging"), &target("web@staging")));
    }

    #[test]
    fn a_split_stage_tolerates_no_more_and_a_target_without_a_plan_counts() {
        let approved = stages("web@a web@b 1 > web@prod");
        assert!(is_kept(&approved, &stages("web@a 1 > web@b > web@prod"), &target("web@prod")));
        assert!(!is_kept(&approved, &stages("web@a 1 > web@b 1 > web@prod"), &target("web@prod")));

        let mut approved = stages(" > web@prod");
        approved[0].unplanned.push(Unplanned::new(target("web@staging"), String::new(), true));
        assert!(!is_kept(&approved, &stages("web@prod"), &target("web@prod")));
    }
}
