//! Who sees and approves what of a rollout.

use serde_json::json;

use super::*;
use crate::cli::has;

#[test]
fn an_approval_counts_under_each_plans_policy_and_says_what_is_missing() {
    let policy = "policy: {require: [{name: production, clusters: [prod], approvals: 2}]}";
    let fleet = Fleet::start(&["canary", "prod"], policy);
    let rollout = fleet.rollout("green");
    let own = fleet.server.user("both", &["planner", "approver"]);
    let plan = own.plan(&config_map("own", "1"), "cluster=canary").expect(201);
    let own_rollout = own.post("/api/v1/rollouts", &json!({"stages": [{"name": "a", "plans": [plan["id"]]}]}));
    approve(&own, &own_rollout.expect(201), None).expect(403);

    let reviewer = fleet.server.reviewer();
    approve(&reviewer, &json!({"id": rollout["id"], "digest": "other"}), None).expect(409);
    has(&approve(&reviewer, &rollout, Some("nowhere")).text, &["nowhere"]);
    let once = approve(&reviewer, &rollout, None).expect(201);
    assert_eq!(states(&once), "pending: approved | pending");
    has(&member(&once, 1, 0)["needs"].to_string(), &["production"]);
    approve(&reviewer, &rollout, None);
    assert_eq!(states(&fleet.read(&rollout)), "pending: approved | pending", "one person counts once");
    has(&reviewer.get(&path(&rollout, "?format=markdown")).text, &["Needs: `1 approval (rule production)`"]);
    assert_eq!(reviewer.get("/api/v1/rollouts?awaitingMe=true").expect(200)["items"].as_array().unwrap().len(), 1);
    assert_eq!(approve(&own, &rollout, None).expect(201)["state"], "approved");
}

#[test]
fn nobody_learns_of_a_plan_outside_their_scope() {
    let fleet = Fleet::start(&["canary", "hidden"], "");
    let rollout = fleet.rollout("green");
    let hidden = member(&rollout, 1, 0);
    let local = fleet.server.token(&json!({"name": "local", "roles": ["admin"], "clusters": ["canary"]}));
    let stranger = fleet.server.token(&json!({"name": "stranger", "roles": ["admin"], "namespaces": ["other"]}));
    stranger.get(&path(&rollout, "")).expect(404);
    assert_eq!(stranger.get("/api/v1/rollouts").expect(200)["items"], json!([]));

    let mut replies = vec![approve(&local, &rollout, None), approve(&local, &rollout, Some("canary"))];
    assert_eq!(states(&fleet.read(&rollout)), "pending: approved | pending");
    for route in ["/executions", "/cancel", "/revert"] {
        replies.push(local.post(&path(&rollout, route), &Value::Null));
        assert_eq!(replies.last().unwrap().status, 403, "{route}");
    }
    approve(&fleet.server.reviewer(), &rollout, None).expect(201);
    fleet.spoil("hidden");
    assert_eq!(fleet.execute(&rollout)["state"], "failed");
    for format in ["json", "text", "markdown"] {
        replies.push(local.get(&path(&rollout, &format!("?format={format}"))));
        replies.push(local.get(&format!("/api/v1/rollouts?format={format}")));
    }
    replies.push(local.post(&path(&rollout, "/replan"), &Value::Null));
    replies.push(local.get(&format!("/api/v1/audit?plan={}", member(&rollout, 0, 0)["id"].as_str().unwrap())));
    for reply in replies {
        for secret in ["hidden", hidden["id"].as_str().unwrap(), hidden["namespace"].as_str().unwrap()] {
            assert!(!reply.text.contains(secret), "{secret} in {}", reply.text);
        }
    }
}

#[test]
fn one_rejected_plan_stops_the_whole() {
    let fleet = Fleet::start(&["canary", "prod"], "");
    let rollout = fleet.rollout("green");
    approve(&fleet.server.reviewer(), &rollout, Some("canary")).expect(201);
    fleet.server.reviewer().post(&plan_path(member(&rollout, 1, 0), "/rejections"), &Value::Null).expect(201);
    assert_eq!(fleet.read(&rollout)["state"], "rejected");
    fleet.post(&rollout, "/executions", Value::Null).expect(409);
}

#[test]
fn a_new_push_keeps_approvals_only_for_the_same_plans_in_the_same_order() {
    let fleet = Fleet::start(&["canary", "prod"], "");
    let push = |commit: &str, stages: &[&str]| {
        let origin = format!("set=shop&forRollout=true&repository=acme/shop&pullRequest=7&commit={commit}");
        let stage = |cluster: &&str| {
            let plan = fleet.server.plan(&config_map("settings", "green"), &format!("cluster={cluster}&{origin}"));
            assert_eq!(fleet.server.author().start_execution(&plan).status, 409, "it has no rollout yet");
            json!({"name": cluster, "plans": [plan["id"]]})
        };
        let stages: Value = stages.iter().map(stage).collect();
        let body = json!({"stages": stages, "repository": "acme/shop", "pullRequest": "7", "commit": commit});
        fleet.server.author().post("/api/v1/rollouts", &body).expect(201)
    };
    let first = push("1", &["canary", "prod"]);
    approve(&fleet.server.reviewer(), &first, None).expect(201);
    let second = push("2", &["canary", "prod"]);
    assert_eq!(states(&second), "approved: approved | approved");
    assert_eq!(second["digest"], first["digest"]);
    assert_eq!(fleet.read(&first)["supersededBy"], second["id"]);
    fleet.post(&first, "/executions", Value::Null).expect(409);

    let reversed = push("3", &["prod", "canary"]);
    assert_eq!(states(&reversed), "pending: pending | approved");
    assert_ne!(reversed["digest"], first["digest"]);
}
