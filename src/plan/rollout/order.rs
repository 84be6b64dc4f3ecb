//! Whether an approval that was given in one rollout still holds in another.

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
    let counts = |other: &Target| other.set == target.set || new.iter().any(|stage| has(stage, other));
    let soak = |stage: &Stage| stage.pace.soak.map(|soak| soak.0);
    approved.iter().take(was_at).all(|old| {
        let is_as_careful = |stage: &&Stage| soak(stage) >= soak(old) && stage.pace.tolerance <= old.pace.tolerance;
        let still_precedes = |other: &Target| new.iter().take(is_at).filter(is_as_careful).any(|it| has(it, other));
        old.entries.iter().map(|entry| &entry.target).filter(|other| counts(other)).all(still_precedes)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::rollout::{Entry, Pace};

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
            ("web@staging 20m > web@canary > web@prod db@prod", true),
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
}
