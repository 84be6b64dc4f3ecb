//! How stages follow each other, and what can be done when one does not pass.

use serde_json::json;

use super::*;
use crate::cli::has;
use crate::engine::{deployment, text};

fn stages_run_in_order_and_are_reverted_in_reverse(database: Database) {
    let fleet = Fleet::on(["canary", "prod-a", "prod-b"].map(|name| (name, Namespace::fresh())), &database, "");
    fleet.execute(&fleet.approved("blue"));
    let rollout = fleet.rollout("green");
    assert_eq!(states(&rollout), "pending: pending | pending pending");
    has(&fleet.post(&rollout, "/executions", Value::Null).text, &["stage canary has to be approved first"]);

    approve(&fleet.server.reviewer(), &rollout, Some("canary")).expect(201);
    let waiting = fleet.execute(&rollout);
    assert_eq!(waiting["execution"]["waiting"]["reason"], "approval");
    assert_eq!(fleet.colours(), "green blue blue");
    approve(&fleet.server.reviewer(), &rollout, None).expect(201);
    assert_eq!(states(&fleet.ended(&rollout)), "succeeded: succeeded | succeeded succeeded");
    assert_eq!(fleet.colours(), "green green green");

    let revert = fleet.post(&rollout, "/revert", Value::Null).expect(201);
    assert_eq!(states(&revert), "pending: pending pending | pending");
    assert_eq!(revert["reverts"], rollout["id"]);
    approve(&fleet.server.reviewer(), &revert, None).expect(201);
    assert_eq!(fleet.execute(&revert)["state"], "succeeded");
    assert_eq!(fleet.colours(), "blue blue blue");

    let again = fleet.rollout("blue");
    assert_eq!(states(&again), "empty: empty | empty empty");
    assert_eq!(fleet.execute(&again)["execution"]["state"], "succeeded");
}
on_both_databases!(stages_run_in_order_and_are_reverted_in_reverse);

#[test]
fn a_stale_plan_halts_it_and_a_replan_keeps_the_approvals_that_still_fit() {
    let fleet = Fleet::start(&["canary", "prod-a", "prod-b", "rest"], "");
    fleet.execute(&fleet.approved("blue"));
    let rollout = fleet.approved("green");
    fleet.namespace("prod-a").delete("v1/configmaps/settings");
    let halted = fleet.execute(&rollout);
    assert_eq!(states(&halted), "failed: succeeded | stale succeeded | approved");
    has(&fleet.post(&rollout, "/executions", Value::Null).text, &["cannot pass", "prod-a", "plan it again"]);

    let fresh = fleet.post(&rollout, "/replan", Value::Null).expect(200);
    assert_eq!(states(&fresh), "pending: succeeded | pending succeeded | approved");
    assert_ne!(fresh["digest"], rollout["digest"]);
    assert_ne!(member(&fresh, 2, 0)["id"], member(&rollout, 2, 0)["id"]);
    approve(&fleet.server.reviewer(), &rollout, None).expect(409);
    fleet.server.author().start_execution(member(&rollout, 2, 0)).expect(409);
    fleet.server.author().start_execution(member(&fresh, 2, 0)).expect(409);
    approve(&fleet.server.reviewer(), &fresh, None).expect(201);
    assert_eq!(fleet.execute(&fresh)["state"], "succeeded");
    assert_eq!(fleet.colours(), "green green green green");
}

#[test]
fn a_tolerated_failure_lets_it_go_on_and_is_retried_alone() {
    let fleet = Fleet::start(&["canary-a", "canary-b", "prod"], "");
    let mut stages = fleet.by_env();
    stages[0]["tolerance"] = 1.into();
    let rollout = fleet.rollout_of(&config_map("settings", "green"), stages);
    approve(&fleet.server.reviewer(), &rollout, None).expect(201);
    fleet.spoil("canary-a");
    let ended = fleet.execute(&rollout);
    assert_eq!(states(&ended), "failed: failed succeeded | succeeded");
    assert_eq!(ended["execution"]["error"]["reason"], "Tolerated");
    fleet.mend("canary-a");
    let writes = fleet.proxy("prod").writes().len();
    assert_eq!(fleet.execute(&rollout)["state"], "succeeded");
    assert_eq!(fleet.proxy("prod").writes().len(), writes);
}

#[test]
fn a_revert_of_a_halted_rollout_undoes_what_ran_and_ends_the_rest() {
    let fleet = Fleet::start(&["canary", "prod", "rest"], "");
    let rollout = fleet.approved("green");
    fleet.spoil("prod");
    fleet.execute(&rollout);
    fleet.mend("prod");
    let revert = fleet.post(&rollout, "/revert", Value::Null).expect(201);
    approve(&fleet.server.reviewer(), &revert, None).expect(201);
    assert_eq!(fleet.execute(&revert)["state"], "succeeded");
    assert_eq!(fleet.colours(), "- - -");
    fleet.post(&rollout, "/executions", Value::Null).expect(409);
}

#[test]
fn a_revert_that_the_rollout_has_outrun_is_refused() {
    let fleet = Fleet::start(&["canary", "prod"], "");
    let rollout = fleet.approved("green");
    fleet.spoil("prod");
    fleet.execute(&rollout);
    fleet.mend("prod");
    let revert = fleet.post(&rollout, "/revert", Value::Null).expect(201);
    approve(&fleet.server.reviewer(), &revert, None).expect(201);
    assert_eq!(fleet.execute(&rollout)["state"], "succeeded");
    has(&fleet.post(&revert, "/executions", Value::Null).expect(409).to_string(), &["has gone on"]);
}

#[test]
fn reverting_the_canarys_plan_halts_the_rollout() {
    let fleet = Fleet::start(&["canary", "prod"], "");
    let mut stages = fleet.by_env();
    stages[0]["soak"] = "1h".into();
    let rollout = fleet.rollout_of(&config_map("settings", "green"), stages);
    approve(&fleet.server.reviewer(), &rollout, None).expect(201);
    fleet.post(&rollout, "/executions", Value::Null).expect(202);
    fleet.waiting(&rollout, "soak");
    let revert = fleet.server.author().post(&plan_path(member(&rollout, 0, 0), "/revert"), &Value::Null).expect(201);
    fleet.server.approve(&revert);
    fleet.server.execute(&revert);
    assert_eq!(fleet.ended(&rollout)["execution"]["error"]["reason"], "Reverted");
    assert_eq!(fleet.execute(&rollout)["execution"]["error"]["reason"], "Reverted");
    assert_eq!(fleet.colours(), "- -");
}

#[test]
fn after_a_halt_the_rest_of_the_stage_does_not_run_by_itself() {
    let fleet = Fleet::start(&["prod-a", "prod-b"], "");
    let mut stages = fleet.by_env();
    stages[0]["concurrency"] = 1.into();
    let rollout = fleet.rollout_of(&config_map("settings", "green"), stages);
    approve(&fleet.server.reviewer(), &rollout, None).expect(201);
    fleet.spoil("prod-a");
    assert_eq!(states(&fleet.execute(&rollout)), "failed: failed approved");
    assert_eq!(fleet.server.author().start_execution(member(&rollout, 0, 1)).expect(409)["reason"], "NotItsStage");

    let unjoined = fleet.member("prod-b", &config_map("other", "1"));
    let replan = fleet.server.author().post(&plan_path(&unjoined, "/replan"), &Value::Null).expect(201);
    assert_eq!(replan["holds"][0]["reason"], "stage");
}

#[test]
fn the_soak_counts_only_while_the_workloads_are_ready() {
    let canary = Cluster::with_controllers().namespace();
    let _node = Node::start(&canary);
    let fleet = Fleet::on([("canary", canary), ("prod", Namespace::fresh())], &Database::sqlite(), "");
    let start = |image: &str, timeout: &str| {
        let manifests = text(&[deployment("web", json!({"image": image}))]);
        let first = fleet.server.plan(&manifests, &format!("cluster=canary&set=shop&timeout={timeout}"));
        let second = fleet.member("prod", &config_map("settings", image));
        let stages =
            json!([{"name": "a", "plans": [first["id"]], "soak": "3s"}, {"name": "b", "plans": [second["id"]]}]);
        let rollout = fleet.server.author().post("/api/v1/rollouts", &json!({"stages": stages})).expect(201);
        approve(&fleet.server.reviewer(), &rollout, None).expect(201);
        fleet.post(&rollout, "/executions", Value::Null).expect(202)
    };
    let good = fleet.ended(&start("web:1", "3m"));
    assert_eq!(good["state"], "succeeded", "{good:#}");
    let time = |stage, field: &str| {
        let execution = fleet.server.author().ended_execution(member(&good, stage, 0));
        execution[field].as_str().unwrap().parse::<jiff::Timestamp>().unwrap()
    };
    assert!(time(1, "createdAt").duration_since(time(0, "endedAt")).as_secs() >= 3);

    let bad = fleet.ended(&start("web:fails", "5s"));
    assert_eq!(states(&bad), "failed: succeeded | approved");
    assert_eq!(bad["execution"]["error"]["reason"], "NotReady");
    has(bad["execution"]["error"]["message"].as_str().unwrap(), &["Deployment", "web"]);
    // A retry does not pass by the workloads.
    assert_eq!(fleet.execute(&bad)["execution"]["error"]["reason"], "NotReady");
    assert_eq!(fleet.colours(), "- web:1");
}

#[test]
fn a_promotion_lets_a_set_reach_production_only_after_the_canary() {
    let policy = "policy: {promotions: [{name: tried, clusters: [prod], after: [canary]}]}";
    let fleet = Fleet::start(&["canary", "prod"], policy);
    let manifests = config_map("settings", "green");
    let alone = fleet.server.plan(&manifests, "cluster=prod&set=shop");
    assert_eq!(alone["holds"][0]["reason"], "promotion");
    fleet.server.approve(&alone);
    assert_eq!(fleet.server.author().start_execution(&alone).expect(409)["reason"], "NotPromoted");

    let refused = [
        json!([{"name": "a", "clusters": ["prod"]}, {"name": "b", "clusters": ["canary"]}]),
        json!([{"name": "a", "clusters": ["canary", "prod"]}]),
    ];
    for stages in refused {
        let rollout = fleet.rollout_of(&manifests, stages);
        approve(&fleet.server.reviewer(), &rollout, None).expect(201);
        has(&fleet.post(&rollout, "/executions", Value::Null).expect(409).to_string(), &["cannot pass", "canary"]);
    }
    // A failure that the stage tolerates is no success.
    let mut stages = fleet.by_env();
    stages[0]["tolerance"] = 1.into();
    let rollout = fleet.rollout_of(&manifests, stages);
    approve(&fleet.server.reviewer(), &rollout, None).expect(201);
    fleet.spoil("canary");
    assert_eq!(fleet.execute(&rollout)["state"], "failed");
    assert_eq!(fleet.colours(), "- -");
    fleet.mend("canary");
    assert_eq!(fleet.execute(&rollout)["state"], "succeeded");
}

#[test]
fn a_plan_that_executes_on_approval_still_waits_for_its_stage() {
    let fleet = Fleet::start(&["canary", "prod"], "policy: {executeOnApproval: [{clusters: [prod]}]}");
    let rollout = fleet.approved("green");
    assert_eq!(states(&rollout), "approved: approved | approved");
    fleet.spoil("canary");
    assert_eq!(states(&fleet.execute(&rollout)), "failed: failed | approved");
}

#[test]
fn what_cannot_be_a_rollout_is_refused_with_the_cause() {
    let fleet = Fleet::start(&["canary"], "");
    let taken = member(&fleet.rollout("green"), 0, 0)["id"].clone();
    let done = fleet.server.carry_out(&config_map("done", "1"), "").0["id"].take();
    let free = fleet.server.plan(&config_map("free", "1"), "")["id"].take();
    let cases = [
        (json!([]), 400, "at least one stage"),
        (json!([{"name": "a", "plans": []}]), 400, "stage a has no plans"),
        (json!([{"name": "", "plans": [free]}]), 400, "stage 1: a name is"),
        (json!([{"name": "a", "plans": [free]}, {"name": "b", "plans": [free]}]), 400, "listed twice"),
        (json!([{"name": "a", "plans": [free], "concurrency": 0}]), 400, "nonzero"),
        (json!([{"name": "a", "plans": vec![&free; 1001]}]), 400, "at most"),
        (json!([{"name": "a", "plans": [free, "none\u{0}"]}]), 404, "there is no plan"),
        (json!([{"name": "a", "plans": [free, taken]}]), 409, "belongs to rollout"),
        (json!([{"name": "a", "plans": [free, done]}]), 409, "is succeeded"),
    ];
    for (stages, status, words) in cases {
        let problem = fleet.server.author().post("/api/v1/rollouts", &json!({"stages": stages})).expect(status);
        has(problem["detail"].as_str().unwrap(), &[words]);
    }
    assert!(fleet.server.author().get(&plan_path(&json!({"id": free}), "")).expect(200)["rollout"].is_null());
}
