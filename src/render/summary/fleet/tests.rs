use serde_json::{Value, json};

use super::*;
use crate::plan::rollout::Member;
use crate::render::fixtures;

/// One stage of these plans, and of a target that could not be planned for each message.
pub fn summarise(plans: &[Plan], unplanned: &[(&str, bool)], fields: Value) -> (Rollout, Fleet) {
    let members: Vec<_> = plans.iter().map(|plan| Member::from(plan.header.clone())).collect();
    let target = |(message, unreachable): &(&str, bool)| json!({"cluster": "far", "namespace": "shop", "set": "web", "message": message, "unreachable": unreachable});
    let stage = json!({
        "name": fields["title"].as_str().unwrap_or("all"), "state": "pending", "plans": [], "members": members,
        "unplanned": unplanned.iter().map(target).collect::<Value>(), "concurrency": 10, "tolerance": 0,
    });
    let mut rollout = json!({
        "id": "rollout-1", "state": "pending", "digest": "d1gest", "stages": [stage], "author": "author",
        "createdAt": "1970-01-01T00:00:00Z", "url": "https://kubeplan.example/rollouts/1", "reportedByService": false,
    });
    rollout.as_object_mut().unwrap().extend(fields.as_object().cloned().unwrap_or_default());
    let rollout: Rollout = serde_json::from_value(rollout).unwrap();
    let mut collector = Collector::default();
    plans.iter().enumerate().for_each(|(position, plan)| collector.add(position, plan, None));
    let fleet = collector.finish(&rollout);
    (rollout, fleet)
}

/// A word for each cluster, such as `1>2`: its value before and after. `!` marks a hand's edit.
fn fleet_of(words: &str) -> Fleet {
    let plan = |(number, word): (usize, &str)| {
        let (before, after) = word.trim_end_matches('!').split_once('>').unwrap();
        let side = |value: &str| json!({"data": {"size": value}});
        let mut object = fixtures::changed("ConfigMap", "settings", &side(before), &side(after));
        object["namespace"] = json!(format!("shop-{number}"));
        if word.ends_with('!') {
            object["changes"][0]["cause"] = json!("drift");
        }
        let objects = if before == after { Vec::new() } else { vec![object] };
        fixtures::plan(objects, json!({"cluster": format!("c{number}"), "namespace": format!("shop-{number}")}))
    };
    summarise(&words.split(' ').enumerate().map(plan).collect::<Vec<_>>(), &[], Value::Null).1
}

#[test]
fn each_change_is_there_once_and_the_odd_targets_come_first() {
    let cases = [
        ("1>2 1>2 1>2", "", "web on all 3 targets"),
        ("1>2 1>2 1>3 1>2 1>2", "c2", "web on c2; web on 4 targets, all but c2"),
        ("1>2 2>2 1>2", "c1", "web on c0, c2"),
        ("9>2! 1>2", "c0", "web on c0; web on c1"),
        ("1>2 1>3 1>2 9>2! 9>2! 1>2", "c3 c4 c1", "web on c3, c4; web on c1; web on c0, c2, c5"),
        // Where each has a value of its own, there is no rule to differ from.
        ("1>2 1>3 1>4", "", "web on c0; web on c1; web on c2"),
        ("1>2 1>3 9>4!", "c2", "web on c2; web on c0; web on c1"),
    ];
    for (words, odd, places) in cases {
        let fleet = fleet_of(words);
        let found: Vec<_> = fleet.places.iter().map(|(place, _)| place.text.as_str()).collect();
        assert_eq!([fleet.odd_targets().join(" "), found.join("; ")], [odd, places], "{words}");
    }
}

#[test]
fn a_difference_gives_both_values() {
    let fleet = fleet_of("1>2 1>2 9>2! 2>2");
    let lines: Vec<_> = fleet.differences.iter().map(|it| (it.is_edited_by_hand, it.lines.join("\n"))).collect();
    let expected = [
        (true, "ConfigMap settings: data.size: 9 → 2 (elsewhere: 1 → 2)".to_owned()),
        (false, "ConfigMap settings: no change (elsewhere: patch)".to_owned()),
    ];
    assert_eq!(lines, expected);
}

#[test]
fn an_unreachable_cluster_is_there_once_and_is_no_difference() {
    let (_, fleet) = summarise(&[fixtures::small()], &[("no route", true), ("no route", true)], Value::Null);
    assert_eq!(Vec::from_iter(fleet.unreachable), [("far".to_owned(), "no route".to_owned())]);
    assert_eq!((fleet.errors.len(), fleet.differences.len(), fleet.objects.len()), (1, 0, 1));
}

#[test]
fn long_values_are_shown_from_where_they_differ() {
    let image = |tag: &str| format!("{}/web:{tag}", "registry/".repeat(10));
    let words = ["2", "2", "3"].map(|tag| format!("{}>{}", image("1"), image(tag))).join(" ");
    assert_eq!(fleet_of(&words).differences[0].lines, ["ConfigMap settings: data.size: …web:3 (elsewhere: …web:2)"]);
}

#[test]
fn what_only_one_plan_warns_of_is_not_lost_among_equal_changes() {
    let plan = |cluster: &str, namespace: &str, warnings: Value| {
        let mut deleted = fixtures::object(Action::Delete, "PersistentVolumeClaim", "data", "");
        deleted["namespace"] = json!(namespace);
        deleted["risks"] = json!([{"kind": "dataLoss", "message": "it goes"}]);
        deleted["warnings"] = warnings.clone();
        let own = if cluster == "b" { json!(["Not checked for findings"]) } else { json!([]) };
        fixtures::plan(vec![deleted], json!({"cluster": cluster, "namespace": namespace, "warnings": own}))
    };
    let plans =
        [plan("a", "shop", json!([])), plan("b", "shop", json!([])), plan("c", "other", json!(["Silenced on x"]))];
    let (_, fleet) = summarise(&plans, &[], Value::Null);
    let lines = |remarks: &[Remark]| Vec::from_iter(remarks.iter().map(|it| format!("{}: {}", it.place.text, it.text)));
    let risks = ["Deletes", "Data loss"].map(|it| format!("web on all 3 targets: {it}: PersistentVolumeClaim data"));
    assert_eq!(lines(&fleet.risks), risks);
    let warnings = [
        "web on b: Not checked for findings",
        "web on c: Silenced on x",
        "web on c: The namespace is other (elsewhere: shop)",
    ];
    assert_eq!(lines(&fleet.warnings), warnings);
}
