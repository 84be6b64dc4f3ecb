//! Waiting for written objects, and deletes that take their dependents along. The controllers are real.

use super::*;

fn start_with_controllers() -> (Namespace, Server) {
    let namespace = Cluster::with_controllers().namespace();
    let server = Server::start(&namespace);
    (namespace, server)
}

fn pods(namespace: &Namespace) -> Vec<Value> {
    list(&namespace.get("v1/pods").unwrap()["items"]).to_vec()
}

/// Does for the namespace's first Pod what a kubelet would.
fn report(namespace: &Namespace, status: Value) {
    let pod = eventually("a Pod", || pods(namespace).pop());
    namespace
        .patch(&format!("v1/pods/{}/status", pod["metadata"]["name"].as_str().unwrap()), &json!({"status": status}));
}

fn started(server: &Server, objects: &[Value], options: &str) -> Value {
    let plan = approved(server, objects, options);
    server.author().start_execution(&plan).expect(202);
    plan
}

#[test]
fn a_deployment_is_waited_for_until_its_pods_are_ready() {
    let (namespace, server) = start_with_controllers();
    let plan = started(
        &server,
        &[deployment("web", json!({"args": ["pale-ibis-7"]}))],
        "wait=true&mask=spec.template.spec.containers[*].args",
    );
    report(&namespace, json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}));
    let execution = server.author().ended_execution(&plan);
    assert_eq!(
        (results(&execution).as_str(), &execution["outcomes"][0]["object"]["status"]["readyReplicas"]),
        ("web=created", &json!(1))
    );
    assert!(!execution.to_string().contains("pale-ibis-7"));
}

#[test]
fn a_time_out_tells_what_is_missing_and_a_retry_waits_again_without_writing() {
    let (namespace, server) = start_with_controllers();
    let about = json!({"kind": "Pod", "name": "web-1-x", "namespace": namespace.name});
    let event =
        json!({"type": "Warning", "reason": "FailedScheduling", "message": "no nodes", "involvedObject": about});
    namespace.apply("v1/events/pending", &manifest("v1", "Event", "pending", event).to_string());
    let plan = approved(&server, &[deployment("web", json!({}))], "wait=true&timeout=1s");
    let execution = server.execute(&plan);
    assert_error(&execution["outcomes"][0], "Timeout", &["timed out after 1s", "FailedScheduling", "no nodes"]);
    assert_eq!(execution["outcomes"][0]["object"]["kind"], "Deployment");

    report(&namespace, json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}));
    wait_until("the rollout", || {
        namespace.get("apps/v1/deployments/web").unwrap()["status"].to_string().contains("NewReplicaSetAvailable")
    });
    assert_eq!(results(&server.execute(&plan)), "web=created");
}

#[test]
fn a_job_that_asks_for_a_wait_is_a_gate_for_what_follows() {
    for (phase, outcomes) in [("Succeeded", "migrate=created web=created"), ("Failed", "migrate=failed web=skipped")] {
        let (namespace, server) = start_with_controllers();
        let migrate = annotated(
            with(job("migrate", json!({})), json!({"spec": {"backoffLimit": 0}})),
            json!({"kubeplan/wait": "true"}),
        );
        let plan = started(&server, &[migrate, deployment("web", json!({}))], "");
        eventually("a Pod", || pods(&namespace).pop());
        assert!(namespace.get("apps/v1/deployments/web").is_none());
        report(&namespace, json!({"phase": phase}));
        assert_eq!(results(&server.author().ended_execution(&plan)), outcomes);
    }
}

#[test]
fn a_condition_or_a_field_can_be_waited_for_and_a_cancel_ends_the_wait() {
    let (namespace, server) = start();
    converge(&server, &[definition(&namespace, json!({}))], "");
    let status = json!({"status": {"phase": "Done", "conditions": [{"type": "Synced", "status": "Unknown"}]}});
    for (name, wait_for) in
        [("one", "condition=Synced=Unknown"), ("two", "jsonpath={.status.phase}=Done"), ("never", "condition=Synced")]
    {
        let plan = started(
            &server,
            &[annotated(gadget(&namespace, name, json!({})), json!({"kubeplan/wait-for": wait_for}))],
            "",
        );
        let path = format!("{namespace}.test/v1/gadgets/{name}");
        eventually("the Gadget", || namespace.get(&path));
        namespace.patch(&format!("{path}/status"), &status);
        if name == "never" {
            server.author().post(&plan_path(&plan, "/cancel"), &Value::Null).expect(200);
        }
        let execution = server.author().ended_execution(&plan);
        assert_eq!(execution["state"], if name == "never" { "cancelled" } else { "succeeded" });
        assert_eq!(execution["outcomes"][0]["result"], "created");
    }
}

#[test]
fn a_delete_takes_the_dependents_along() {
    let (namespace, server) = start_with_controllers();
    let objects = [deployment("web", json!({})), job("migrate", json!({}))];
    server.carry_out(&text(&objects), "");
    wait_until("both Pods and the revision", || {
        pods(&namespace).len() == 2
            && namespace.get("apps/v1/deployments/web").unwrap()["metadata"]["annotations"].is_object()
    });
    converge(&server, &objects, "strategy=delete&wait=true");
    wait_until("the Pods to go", || pods(&namespace).is_empty());
    wait_until("the ReplicaSet to go", || namespace.get("apps/v1/replicasets").unwrap()["items"] == json!([]));
}

#[test]
fn a_delete_is_waited_for_until_its_finalizers_are_done() {
    let (namespace, server) = start();
    let held = [with(settings("held", json!({})), json!({"metadata": {"finalizers": ["shop.test/archive"]}}))];
    converge(&server, &held, "");
    let plan = approved(&server, &held, "strategy=delete&wait=true&timeout=1s");
    assert_error(&server.execute(&plan)["outcomes"][0], "Timeout", &["shop.test/archive"]);
    namespace.patch("v1/configmaps/held", &json!({"metadata": {"finalizers": null}}));
    assert_eq!(results(&server.execute(&plan)), "held=deleted");
}
