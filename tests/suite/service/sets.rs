//! What a set stands at, and drift from it.

use serde_json::json;

use super::*;

fn set_path(namespace: &Namespace, rest: &str) -> String {
    format!("/api/v1/sets/default/{}/app{rest}", namespace.name)
}

fn drift_is_found_shown_once_and_undone(database: Database) {
    let (namespace, server) = serve(&database, "{}");
    let generated = "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {generateName: run-}\n";
    let (executed, _) = server.carry_out(&format!("{}{generated}", config_map("settings", "blue")), "set=app");
    let check = || server.author().post(&set_path(&namespace, "/drift-checks"), &json!({})).expect(200);
    let clean = check();
    assert_eq!((&clean["drifted"], &clean["planId"]), (&json!(0), &json!(null)));

    namespace.patch("v1/configmaps/settings", &json!({"data": {"value": "red"}}));
    let drift = check();
    assert_eq!((&drift["drifted"], &check()["planId"]), (&json!(1), &drift["planId"]));
    let plan = reread(&server, &json!({"id": drift["planId"]}));
    let change = &plan["objects"][0]["changes"][0];
    assert_eq!(
        (&plan["trigger"], &change["after"], &change["cause"]),
        (&json!("drift"), &json!("blue"), &json!("drift"))
    );
    assert_eq!(server.reviewer().get("/api/v1/sets").expect(200)["items"][0]["drift"]["drifted"], 1);

    server.approve(&plan);
    assert_eq!(server.execute(&plan)["state"], "succeeded");
    let set = server.reviewer().get(&set_path(&namespace, "")).expect(200);
    assert_eq!((&set["planId"], &set["drift"]), (&executed["id"], &json!(null)));
    assert_eq!(check()["drifted"], 0);
}

fn drift_is_checked_on_a_schedule(database: Database) {
    let (namespace, server) = serve(&database, "plans: {driftInterval: 1s}");
    server.carry_out(&config_map("settings", "blue"), "set=app");
    namespace.delete("v1/configmaps/settings");
    let drift = || server.reviewer().get(&set_path(&namespace, "")).expect(200)["drift"].clone();
    let first = eventually("a check", || Some(drift()).filter(|drift| drift["drifted"] == 1));
    let later = eventually("another", || Some(drift()).filter(|drift| drift["checkedAt"] != first["checkedAt"]));
    assert_eq!(later["planId"], first["planId"]);
    let plan = reread(&server, &json!({"id": first["planId"]}));
    assert_eq!((&plan["author"], &plan["state"]), (&json!("kubeplan"), &json!("pending")));
}

/// Reverts a plan, and gives the plan that did so.
fn revert(server: &Server, plan: &Value) -> Value {
    let revert = server.author().post(&plan_path(plan, "/revert"), &json!({})).expect(201);
    server.author().start_execution(&revert).expect(409);
    server.approve(&revert);
    assert_eq!(server.execute(&revert)["state"], "succeeded");
    revert
}

#[test]
fn only_a_revert_of_its_latest_move_takes_a_set_back() {
    let (namespace, server) = serve(&Database::sqlite(), "{}");
    let manifests = [["1", "1"], ["2", "1"], ["2", "2"]].map(|[a, b]| config_map("a", a) + &config_map("b", b));
    let [_, second, third] = manifests.map(|manifests| server.carry_out(&manifests, "set=app").0);
    let stands_at = || server.reviewer().get(&set_path(&namespace, "")).expect(200)["planId"].take();

    revert(&server, &second);
    assert_eq!(stands_at(), third["id"]);
    let undone = revert(&server, &third);
    assert_eq!(stands_at(), second["id"]);
    revert(&server, &undone);
    assert_eq!(stands_at(), third["id"]);
}

fn a_revert_takes_the_set_back(database: Database) {
    let (namespace, server) = serve(&database, "{}");
    let (first, _) = server.carry_out(&format!("{}{}", config_map("a", "blue"), config_map("b", "blue")), "set=app");
    let (second, _) = server.carry_out(&config_map("a", "red"), "set=app&prune=true");
    revert(&server, &second);
    let set = server.reviewer().get(&set_path(&namespace, "")).expect(200);
    assert_eq!((&set["planId"], &set["objects"]), (&first["id"], &json!(2)));
    assert_eq!(server.author().post(&set_path(&namespace, "/drift-checks"), &json!({})).expect(200)["drifted"], 0);
    let history = server.reviewer().get("/api/v1/plans?set=app&state=succeeded").expect(200);
    assert_eq!(history["items"].as_array().unwrap().len(), 3);
    revert(&server, &first);
    server.reviewer().get(&set_path(&namespace, "")).expect(404);
}

on_both_databases!(drift_is_found_shown_once_and_undone, drift_is_checked_on_a_schedule, a_revert_takes_the_set_back);

#[test]
fn whoever_wrote_a_sets_manifests_cannot_approve_its_drift_plan() {
    let namespace = Namespace::fresh();
    let server = Server::start(&namespace);
    let lead = server.user("lead", &["planner", "approver"]);
    let plan = lead.plan(&config_map("settings", "blue"), "set=app").expect(201);
    server.approve(&plan);
    server.execute(&plan);
    namespace.delete("v1/configmaps/settings");
    let drift = server.author().post(&set_path(&namespace, "/drift-checks"), &json!({})).expect(200);
    let drift = reread(&server, &json!({"id": drift["planId"]}));
    lead.approve(&drift).expect(403);
    server.approve(&drift);
}
