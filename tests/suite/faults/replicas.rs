//! Who may execute what, when several try.

use std::sync::Barrier;

use serde_json::{Value, json};

use super::fleet::{Fleet, Side};
use crate::harness::*;

/// Outlasts every test, so that no job changes hands.
const LONG_LEASE: &str = "10m";
const SHORT_LEASE: &str = "3s";

fn value_of(namespace: &Namespace, name: &str) -> Option<Value> {
    namespace.get(&format!("v1/configmaps/{name}")).map(|mut object| object["data"]["value"].take())
}

fn twenty_requests_at_once_execute_a_plan_once(database: Database) {
    let fleet = Fleet::start(&Namespace::fresh(), &database, LONG_LEASE);
    let plan = fleet.approved_plan(&(config_map("one", "new") + &config_map("two", "new")));
    let barrier = Barrier::new(20);
    let mut statuses: Vec<u16> = std::thread::scope(|scope| {
        let ask = |number| {
            let (author, barrier, plan) = (fleet.replica(number).author(), &barrier, &plan);
            scope.spawn(move || {
                barrier.wait();
                author.start_execution(plan).status
            })
        };
        (0..20).map(ask).collect::<Vec<_>>().into_iter().map(|thread| thread.join().unwrap()).collect()
    });

    statuses.sort_unstable();
    assert_eq!(statuses, [[202].as_slice(), &[409; 19]].concat());
    let author = fleet.replica(0).author();
    assert_eq!(author.ended_execution(&plan)["state"], "succeeded");
    assert_eq!(author.get(&plan_path(&plan, "/executions")).expect(200)["items"].as_array().unwrap().len(), 1);
    assert_eq!(fleet.proxies.iter().flat_map(Proxy::writes).count(), 2);
}

fn plans_that_share_an_object_take_turns_and_others_do_not(database: Database) {
    let namespace = Namespace::fresh();
    let fleet = Fleet::start(&namespace, &database, LONG_LEASE);
    let first = fleet.approved_plan(&config_map("shared", "first"));
    let second = fleet.approved_plan(&(config_map("own", "second") + &config_map("shared", "second")));
    let unrelated = fleet.approved_plan(&config_map("unrelated", "third"));
    let author = fleet.replica(0).author();

    fleet.set_trap(Side::Request, Call::is_write);
    author.start_execution(&first).expect(202);
    let held = eventually("the first plan's write", || fleet.caught());
    fleet.replica(1).author().start_execution(&second).expect(202);
    assert_eq!(fleet.replica(2).execute(&unrelated)["state"], "succeeded");
    assert_eq!(author.get(&plan_path(&second, "/executions")).expect(200)["items"][0]["state"], "queued");

    drop(held);
    assert_eq!(author.ended_execution(&first)["state"], "succeeded");
    // Had it been checked before the first one's write, it would have written `own`.
    assert_eq!(author.ended_execution(&second)["state"], "stale");
    assert_eq!((value_of(&namespace, "shared"), value_of(&namespace, "own")), (Some(json!("first")), None));
}

fn planning_in_the_background_resumes_after_a_kill(database: Database) {
    let fleet = Fleet::start(&Namespace::fresh(), &database, SHORT_LEASE);
    let author = fleet.replica(0).author();
    fleet.set_trap(Side::Request, Call::is_dry_run);
    let request = author.request("POST", "/api/v1/plans").header("prefer", "respond-async");
    let plan = Reply::to(request.body(config_map("one", "new"))).expect(202);
    let held = eventually("the dry run", || fleet.caught());
    fleet.replica(held.replica).restart();
    held.lose();

    let read = || author.get(&plan_path(&plan, "")).expect(200);
    let plan = eventually("the plan", || Some(read()).filter(|plan| plan["state"] != "planning"));
    assert_eq!((&plan["state"], &plan["summary"]["create"]), (&json!("pending"), &json!(1)));
}

on_both_databases!(
    twenty_requests_at_once_execute_a_plan_once,
    plans_that_share_an_object_take_turns_and_others_do_not,
    planning_in_the_background_resumes_after_a_kill,
);

#[test]
fn a_paused_replica_that_lost_its_lease_writes_no_more() {
    let namespace = Namespace::fresh();
    let fleet = Fleet::start(&namespace, &Database::postgres(), SHORT_LEASE);
    // Accounts are written before configuration, so the ConfigMap is still to come when the replica stops.
    let account = "apiVersion: v1\nkind: ServiceAccount\nmetadata: {name: early}\n";
    let plan = fleet.approved_plan(&(account.to_owned() + &config_map("late", "new")));
    fleet.set_trap(Side::Reply, Call::is_write);
    fleet.replica(0).author().start_execution(&plan).expect(202);
    let held = eventually("the first write", || fleet.caught());
    let number = held.replica;
    let (paused, other) = (fleet.replica(number), fleet.replica(number + 1).author());
    paused.signal("STOP");
    drop(held);

    let execution = other.ended_execution(&plan);
    assert_eq!(execution["state"], "succeeded", "{execution:#}");
    assert_eq!(object(&execution, "ServiceAccount", "early")["result"], "created");
    // Now the paused replica's create would meet its precondition, and only the lease stands in its way.
    namespace.delete("v1/configmaps/late");
    let interruptions = || paused.log().matches("job interrupted").count();
    let before = interruptions();
    paused.signal("CONT");
    wait_until("the replica to give the job up", || interruptions() > before);

    assert_eq!(fleet.proxies[number].writes().len(), 1);
    assert_eq!(value_of(&namespace, "late"), None);
    assert_eq!(other.ended_execution(&plan), execution);
}

#[test]
fn a_dead_replicas_write_that_arrives_late_is_refused() {
    let namespace = Namespace::fresh();
    let fleet = Fleet::start(&namespace, &Database::postgres(), SHORT_LEASE);
    // First a create, then a patch.
    for value in ["created", "patched"] {
        let plan = fleet.replica(0).plan(&config_map("target", value), "forceConflicts=true");
        fleet.replica(0).approve(&plan);
        fleet.set_trap(Side::Request, Call::is_write);
        fleet.replica(0).author().start_execution(&plan).expect(202);
        let held = eventually("the write", || fleet.caught());
        let proxy = &fleet.proxies[held.replica];
        let position = proxy.writes().len() - 1;
        fleet.replica(held.replica).restart();
        assert_eq!(fleet.replica(0).author().ended_execution(&plan)["state"], "succeeded");

        namespace.patch("v1/configmaps/target", &json!({"data": {"value": "edited since"}}));
        drop(held);
        assert_eq!(eventually("the late write", || proxy.writes()[position].status), 409);
        assert_eq!(value_of(&namespace, "target").unwrap(), "edited since");
    }
}
