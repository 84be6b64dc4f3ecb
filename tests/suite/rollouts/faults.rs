//! A rollout over two control planes, with replicas that are killed.

use std::sync::{Arc, Mutex, mpsc};

use serde_json::json;

use super::*;

/// Holds the cluster's next write of this ConfigMap, once the API server has it, until the sender is dropped.
fn hold_reply(fleet: &Fleet, cluster: &str, name: &'static str) -> (mpsc::Receiver<()>, mpsc::Sender<()>) {
    let ((caught, catches), (release, released)) = (mpsc::channel(), mpsc::channel::<()>());
    let trap = Arc::new(Mutex::new(Some(released)));
    fleet.proxy(cluster).after(move |call| {
        let is_it = is_map_write(call) && call.body.contains(name);
        let released = trap.lock().unwrap().take_if(|_| is_it)?;
        caught.send(()).unwrap();
        let _ = released.recv();
        Some(Fault::LoseReply)
    });
    (catches, release)
}

#[test]
fn over_two_control_planes_and_three_replicas_nothing_runs_early_or_twice() {
    let (near, far) = (Cluster::shared(), Cluster::private(&[]));
    let clusters = [("canary", near.namespace()), ("prod-a", far.namespace()), ("prod-b", far.namespace())];
    let lease = "jobs: {lease: 3s}";
    let frozen = format!("{lease}\npolicy: {{{}}}", freeze("prod-*"));
    let mut fleet = Fleet::on(clusters, &Database::postgres(), &frozen);
    let mut others = [fleet.server.replica(), fleet.server.replica()];
    let names = ["first", "middle", "settings"];
    let manifests: String = names.iter().map(|name| config_map(name, "green")).collect();
    let stages = json!([
        {"name": "canary", "clusters": ["canary"]},
        {"name": "prod", "clusters": ["prod-a", "prod-b"], "concurrency": 1},
    ]);
    let rollout = fleet.rollout_of(&manifests, stages);
    approve(&others[0].reviewer(), &rollout, None).expect(201);
    let untouched = |fleet: &Fleet, cluster| fleet.proxy(cluster).writes().is_empty();
    let early =
        |fleet: &Fleet| fleet.server.author().start_execution(member(&rollout, 1, 0)).expect(409)["reason"].take();
    assert_eq!(early(&fleet), "NotItsStage");

    // The first stage fails.
    fleet.spoil("canary");
    let halted = fleet.execute(&rollout);
    assert_eq!(states(&halted), "failed: failed | approved approved");
    assert_eq!(halted["execution"]["error"]["reason"], "StageFailed");
    assert_eq!(early(&fleet), "NotItsStage");

    // Of three retries at once one counts. Then the freeze holds the second stage.
    fleet.mend("canary");
    let retry = |server: &Server| server.author().post(&path(&rollout, "/executions"), &Value::Null).status;
    let mut statuses = std::thread::scope(|scope| {
        [&fleet.server, &others[0], &others[1]].map(|it| scope.spawn(|| retry(it))).map(|it| it.join().unwrap())
    });
    statuses.sort();
    assert_eq!(statuses, [202, 409, 409]);
    assert_eq!(states(&fleet.waiting(&rollout, "freeze")), "executing: succeeded | approved approved");

    // All are killed between the stages, and the freeze still holds.
    [&fleet.server, &others[0], &others[1]].iter().for_each(|server| server.kill());
    [&fleet.server, &others[0], &others[1]].iter().for_each(|server| server.restart());
    std::thread::sleep(std::time::Duration::from_secs(3));
    assert_eq!(states(&fleet.waiting(&rollout, "freeze")), "executing: succeeded | approved approved");
    assert!(untouched(&fleet, "prod-a") && untouched(&fleet, "prod-b"));

    // The freeze is lifted. All are killed within the second stage, with a write made and not yet answered.
    let (caught, release) = hold_reply(&fleet, "prod-a", "middle");
    others.iter().for_each(Server::kill);
    fleet.reconfigure(lease);
    caught.recv_timeout(PATIENCE).unwrap();
    fleet.server.kill();
    drop(release);
    assert!(untouched(&fleet, "prod-b"), "one plan runs at a time");
    fleet.server.restart();
    others = [fleet.server.replica(), fleet.server.replica()];

    let ended = fleet.ended(&rollout);
    assert_eq!(states(&ended), "succeeded: succeeded | succeeded succeeded", "{ended:#}");
    assert_eq!(fleet.colours(), "green green green");
    for cluster in ["canary", "prod-a", "prod-b"] {
        let mut accepted = fleet.proxy(cluster).writes();
        accepted.retain(|call| is_map_write(call) && matches!(call.status, Some(200..300)));
        let times = names.map(|name| accepted.iter().filter(|call| call.body.contains(&format!("\"{name}\""))).count());
        assert_eq!(times, [1, 1, 1], "{cluster}: {accepted:#?}");
    }
    let runs = |stage, position| {
        others[1].author().get(&plan_path(member(&rollout, stage, position), "/executions")).expect(200)["items"].take()
    };
    let [canary, a, b] = [runs(0, 0), runs(1, 0), runs(1, 1)];
    assert_eq!([&canary, &a, &b].map(|runs| runs.as_array().unwrap().len()), [2, 1, 1]);
    let time = |value: &Value| value.as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
    assert!(time(&canary[0]["endedAt"]) <= time(&a[0]["createdAt"]));
    assert!(time(&a[0]["endedAt"]) <= time(&b[0]["createdAt"]));
    assert_eq!(retry(&others[0]), 409);
}

#[test]
fn cancelling_stops_the_running_plan_and_starts_no_other() {
    let fleet = Fleet::start(&["canary", "prod"], "");
    let rollout = fleet.approved("green");
    let (caught, release) = hold_reply(&fleet, "canary", "settings");
    fleet.post(&rollout, "/executions", Value::Null).expect(202);
    caught.recv_timeout(PATIENCE).unwrap();
    fleet.post(&rollout, "/cancel", Value::Null).expect(200);
    drop(release);
    let ended = fleet.ended(&rollout);
    assert_eq!([&ended["state"], &member(&ended, 1, 0)["state"]], ["cancelled", "cancelled"]);
    assert!(fleet.proxy("prod").writes().is_empty());
    fleet.post(&rollout, "/executions", Value::Null).expect(409);
    fleet.post(&rollout, "/cancel", Value::Null).expect(409);
}
