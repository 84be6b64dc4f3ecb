//! When a plan or a rollout may run: freezes, schedules, and the override for emergencies.

use serde_json::json;

use super::*;
use crate::cli::has;

fn ask(who: &Client, plan: &Value, body: Value) -> Reply {
    who.post(&plan_path(plan, "/executions"), &body)
}

fn approved_plan(fleet: &Fleet, cluster: &str, name: &str) -> Value {
    let plan = fleet.server.plan(&config_map(name, "green"), &format!("cluster={cluster}"));
    fleet.server.approve(&plan);
    plan
}

fn id(value: &Value) -> &str {
    value["id"].as_str().unwrap()
}

#[test]
fn a_freeze_holds_a_plan_that_was_approved_before_it() {
    let mut fleet = Fleet::start(&["canary", "prod"], "");
    let [free, held] = ["canary", "prod"].map(|cluster| approved_plan(&fleet, cluster, "settings"));
    let retried = approved_plan(&fleet, "prod", "retried");
    fleet.spoil("prod");
    assert_eq!(fleet.server.execute(&retried)["state"], "failed");
    fleet.mend("prod");
    fleet.reconfigure(&format!("policy: {{{}}}", freeze("prod")));
    let author = fleet.server.author();
    for format in ["json", "text", "markdown"] {
        has(&author.get(&plan_path(&held, &format!("?format={format}"))).text, &["holidays holds it until"]);
    }
    for plan in [&held, &retried] {
        assert_eq!(author.start_execution(plan).expect(409)["reason"], "Frozen");
    }
    has(&author.cli(&["execute", id(&held)]).output().expect(1).stderr, &["holidays", "--not-before now"]);
    assert_eq!(fleet.server.execute(&free)["state"], "succeeded");

    has(&author.cli(&["execute", id(&held), "--not-before", "now"]).succeed(), &["is scheduled for"]);
    wait_until("it to wait", || author.get(&plan_path(&held, "/executions")).text.contains("\"freeze\""));
    assert_eq!(fleet.colours(), "green -");
    fleet.reconfigure("");
    assert_eq!(fleet.server.author().ended_execution(&held)["state"], "succeeded");
}

#[test]
fn a_freeze_of_a_namespace_holds_a_plan_that_reaches_into_it() {
    let frozen = Namespace::fresh();
    let window =
        format!("{{name: books, namespaces: [{frozen}], from: 2020-01-01, until: 2999-01-01, timeZone: Asia/Tokyo}}");
    let fleet = Fleet::start(&["prod"], &format!("policy: {{freezes: [{window}]}}"));
    let plan =
        fleet.server.plan(&config_map("a", "1").replace("  name:", &format!("  namespace: {frozen}\n  name:")), "");
    fleet.server.approve(&plan);
    assert_eq!(fleet.server.author().start_execution(&plan).expect(409)["reason"], "Frozen");
    has(
        &ask(&fleet.server.author(), &plan, json!({"notBefore": in_seconds(1)})).text,
        &["books holds it", "expires at"],
    );
    assert_eq!(fleet.server.execute(&approved_plan(&fleet, "prod", "b"))["state"], "succeeded");
}

fn a_schedule_survives_a_restart_and_is_checked_when_it_starts(database: Database) {
    let fleet = Fleet::on([("prod", Namespace::fresh())], &database, "");
    let author = fleet.server.author();
    let [kept, cancelled, stale, revoked] =
        ["settings", "cancelled", "stale", "revoked"].map(|name| approved_plan(&fleet, "prod", name));
    let leaver = fleet.server.user("leaver", &["executor"]);
    let tomorrow = json!({"notBefore": in_seconds(86_400)});
    for plan in [&kept, &cancelled, &stale] {
        assert_eq!(ask(&author, plan, tomorrow.clone()).expect(202)["state"], "queued");
    }
    assert_eq!(author.start_execution(&kept).expect(409)["reason"], "AlreadyScheduled");
    has(&ask(&author, &kept, json!({"notBefore": "2999-01-01T00:00:00Z"})).text, &["expire"]);
    author.post(&plan_path(&cancelled, "/cancel"), &Value::Null).expect(200);
    assert_eq!(author.ended_execution(&cancelled)["state"], "cancelled");
    fleet.namespace("prod").apply("v1/configmaps/stale", &config_map("stale", "by hand"));

    let soon = in_seconds(5);
    ask(&leaver, &revoked, json!({"notBefore": soon})).expect(202);
    let token = crate::identity::id_of(&leaver);
    fleet.server.admin().delete(&format!("/api/v1/tokens/{token}")).expect(204);
    for plan in [&kept, &stale] {
        ask(&author, plan, json!({"notBefore": soon})).expect(202);
    }
    fleet.server.restart();
    let ended = author.ended_execution(&kept);
    assert_eq!(ended["state"], "succeeded");
    let time = |text: &str| text.parse::<jiff::Timestamp>().unwrap().as_millisecond();
    assert!(time(ended["startedAt"].as_str().unwrap()) >= time(&soon), "{ended:#}");
    assert_eq!(author.ended_execution(&stale)["state"], "stale");
    assert_ne!(author.ended_execution(&revoked)["state"], "succeeded");
    assert!(
        ["cancelled", "revoked"].iter().all(|it| fleet.namespace("prod").get(&format!("v1/configmaps/{it}")).is_none())
    );
}
on_both_databases!(a_schedule_survives_a_restart_and_is_checked_when_it_starts);

#[test]
fn a_scheduled_rollout_can_be_moved_and_outlasts_a_restart() {
    let fleet = Fleet::start(&["canary", "prod"], "");
    let rollout = fleet.approved("green");
    let author = fleet.server.author();
    author.cli(&["rollout", "execute", id(&rollout), "--not-before", "1d"]).succeed();
    assert_eq!(fleet.waiting(&rollout, "schedule")["execution"]["state"], "queued");
    assert_eq!(fleet.post(&rollout, "/executions", Value::Null).expect(409)["reason"], "AlreadyScheduled");
    assert_eq!(fleet.colours(), "- -");
    fleet.post(&rollout, "/executions", json!({"notBefore": in_seconds(3)})).expect(202);
    fleet.server.restart();
    assert_eq!(fleet.ended(&rollout)["state"], "succeeded");

    let dropped = fleet.approved("red");
    fleet.post(&dropped, "/executions", json!({"notBefore": in_seconds(86_400)})).expect(202);
    fleet.post(&dropped, "/cancel", Value::Null).expect(200);
    assert_eq!(states(&fleet.ended(&dropped)), "cancelled: cancelled | cancelled");
}

#[test]
fn an_override_passes_a_freeze_and_missing_approvals_and_never_staleness() {
    let mut fleet = Fleet::start(&["canary", "prod"], "");
    let on_call = |fleet: &Fleet| {
        fleet.server.token(&json!({"name": unique("on-call"), "roles": ["executor"], "groups": ["sre"]}))
    };
    let emergency = || json!({"override": {"reason": "The shop is down"}});
    let [plan, stale] = ["settings", "stale"].map(|name| fleet.server.plan(&config_map(name, "green"), "cluster=prod"));
    ask(&on_call(&fleet), &plan, emergency()).expect(403);

    fleet.reconfigure(&format!("policy: {{overrideGroups: [sre], {}}}", freeze("prod")));
    let sre = on_call(&fleet);
    ask(&fleet.server.author(), &plan, emergency()).expect(403);
    ask(&fleet.server.admin(), &plan, emergency()).expect(403);
    ask(&sre, &plan, json!({"override": {"reason": " "}})).expect(400);
    sre.cli(&["execute", id(&plan), "--override", "The shop is down"]).succeed();
    assert_eq!(fleet.colours(), "- green");
    for format in ["json", "text", "markdown"] {
        has(&sre.get(&plan_path(&plan, &format!("?format={format}"))).text, &["The shop is down"]);
    }
    has(&sre.get(&format!("/api/v1/audit?plan={}", id(&plan))).text, &["The shop is down"]);

    fleet.namespace("prod").apply("v1/configmaps/stale", &config_map("stale", "by hand"));
    ask(&sre, &stale, emergency()).expect(202);
    assert_eq!(sre.ended_execution(&stale)["state"], "stale");
    ask(&sre, &stale, emergency()).expect(409);

    // In a rollout it passes them too, but not the order of the stages.
    let rollout = fleet.rollout_of(&config_map("other", "1"), fleet.by_env());
    assert_eq!(ask(&sre, member(&rollout, 1, 0), emergency()).expect(409)["reason"], "NotItsStage");
    has(&sre.cli(&["rollout", "execute", id(&rollout), "--override", "Still down"]).succeed(), &["Still down"]);
    assert_eq!(states(&fleet.read(&rollout)), "succeeded: succeeded | succeeded");
}

#[test]
fn a_freeze_that_begins_while_a_rollouts_plan_is_queued_holds_it_and_fails_nothing() {
    let lease = "jobs: {lease: 2s}";
    let mut fleet = Fleet::start(&["prod"], lease);
    let rollout = fleet.approved("green");
    let ahead = fleet.server.plan(&(config_map("ahead", "1") + &config_map("settings", "green")), "validation=warn");
    fleet.server.approve(&ahead);
    fleet.proxy("prod").before(|call| call.is_write().then_some(Fault::Status(429)));
    fleet.server.author().start_execution(&ahead).expect(202);
    wait_until("the first plan to write", || !fleet.proxy("prod").writes().is_empty());
    fleet.post(&rollout, "/executions", Value::Null).expect(202);
    wait_until("the second to be queued", || member(&fleet.read(&rollout), 0, 0)["state"] == "executing");

    fleet.reconfigure(&format!("{lease}\npolicy: {{{}}}", freeze("prod")));
    fleet.server.author().post(&plan_path(&ahead, "/cancel"), &Value::Null);
    fleet.waiting(&rollout, "freeze");
    fleet.mend("prod");
    fleet.reconfigure(lease);
    assert_eq!(fleet.ended(&rollout)["state"], "succeeded");
}
