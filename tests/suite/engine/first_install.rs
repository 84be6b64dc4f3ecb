//! Objects that the server cannot dry-run until the same plan has made what they need.

use super::*;

fn new_namespace(beside: &Namespace) -> (String, Value) {
    let name = format!("{beside}-new");
    (name.clone(), manifest("v1", "Namespace", &name, json!({})))
}

#[test]
fn objects_in_a_new_namespace_get_the_servers_checks_and_defaults() {
    let (namespace, server) = start();
    let (name, created) = new_namespace(&namespace);
    // The stand-in namespace has a Service of this name.
    let objects =
        [created.clone(), inside(&name, service("kubernetes", json!({}))), inside(&name, job("migrate", json!({})))];
    let broken = inside(&name, deployment("broken", json!({"ports": [{"containerPort": 99999}]})));
    let plan = server.plan(&text(&[created, broken]), "");
    assert_error(object(&plan, "Deployment", "broken"), "Invalid", &["containerPort", "65535"]);

    let plan = converge(&server, &objects, "");
    assert_eq!(each(&plan["objects"], "verification"), "dryRun predicted predicted");
    assert_eq!(change(object(&plan, "Job", "migrate"), "spec.backoffLimit")["after"], 6);
    assert_says(&object(&plan, "Service", "kubernetes")["warnings"], &[&name, "does not exist yet"]);
}

#[test]
fn a_pod_can_come_with_its_account_and_class() {
    let (namespace, server) = start();
    let (name, created) = new_namespace(&namespace);
    let class = manifest("scheduling.k8s.io/v1", "PriorityClass", &namespace.name, json!({"value": 7}));
    let account = manifest("v1", "ServiceAccount", "robot", json!({}));
    let needs = json!({"serviceAccountName": "robot", "priorityClassName": namespace.name});
    let pod = |container| manifest("v1", "Pod", "once", json!({"spec": with(pod_spec(container), needs.clone())}));
    let objects = |container: Value| {
        let elsewhere = [account.clone(), pod(container.clone())].map(|object| inside(&name, object));
        [&[created.clone(), class.clone(), account.clone(), pod(container)][..], &elsewhere].concat()
    };
    let plan = server.plan(&text(&objects(json!({"name": "Not_A_Name"}))), "");
    for pod in list(&plan["objects"]).iter().filter(|planned| planned["kind"] == "Pod") {
        assert_error(pod, "Invalid", &[": spec.containers[0].name"]);
    }
    let plan = converge(&server, &objects(json!({})), "");
    for pod in list(&plan["objects"]).iter().filter(|planned| planned["kind"] == "Pod") {
        assert_eq!(
            (&pod["verification"], &change(pod, "spec.dnsPolicy")["after"]),
            (&json!("predicted"), &json!("ClusterFirst"))
        );
        assert_eq!(change(pod, "spec.serviceAccountName")["after"], "robot");
    }
}

#[test]
fn a_binding_can_come_with_its_role_for_a_caller_who_may_not_bind() {
    let rules = json!([
        {"apiGroups": ["rbac.authorization.k8s.io"], "resources": ["roles", "rolebindings"], "verbs": ["get", "create", "patch"]},
        {"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]},
    ]);
    let (_namespace, server) = start_restricted(&rules);
    let role = manifest("rbac.authorization.k8s.io/v1", "Role", "reader", json!({"rules": [rules[1]]}));
    let subjects =
        |kind: &str| with(binding("reader", "reader", ""), json!({"subjects": [{"kind": kind, "name": "auditors"}]}));
    wait_until("the rights to be in force", || server.plan(&role.to_string(), "")["state"] == "pending");
    let plan = server.plan(&text(&[role.clone(), subjects("Team")]), "");
    assert_error(object(&plan, "RoleBinding", "reader"), "Invalid", &["subjects[0].kind"]);
    let plan = converge(&server, &[role, subjects("Group")], "");
    assert_eq!(object(&plan, "RoleBinding", "reader")["verification"], "predicted");
}

#[test]
fn a_resource_follows_its_definition_through_an_upgrade() {
    let (namespace, server) = start();
    let size = json!({"size": {"type": "integer"}});
    let wider =
        with(size.clone(), json!({"colour": {"type": "string"}, "mode": {"type": "string", "default": "auto"}}));
    let old = [gadget(&namespace, "changed", json!({"size": 1})), gadget(&namespace, "same", json!({"size": 1}))];
    converge(&server, &[&[definition(&namespace, json!({"properties": size}))][..], &old].concat(), "");

    let mut upgraded = definition(&namespace, json!({"properties": wider}));
    let second = with(upgraded["spec"]["versions"][0].clone(), json!({"name": "v2", "storage": false}));
    upgraded["spec"]["versions"].as_array_mut().unwrap().push(second);
    let same = with(old[1].clone(), json!({"apiVersion": format!("{namespace}.test/v2")}));
    let plan =
        converge(&server, &[upgraded, gadget(&namespace, "changed", json!({"size": 1, "colour": "red"})), same], "");
    assert_eq!(each(&plan["objects"], "action"), "patch patch unchanged");
    assert_eq!(paths(object(&plan, "Gadget", "changed")), ["spec.colour"]);
}

#[test]
fn a_new_kind_can_be_planned_as_soon_as_the_execution_has_ended() {
    let (namespace, proxy, server) = start_proxied();
    let plan = server.plan(&text(&[definition(&namespace, json!({}))]), "");
    proxy.before(first(3, |call| call.path.ends_with(".test/v1"), || Some(Fault::Status(404))));
    execute_exactly(&server, &plan);
    assert_eq!(server.plan(&text(&[gadget(&namespace, "one", json!({}))]), "")["state"], "pending");
}

#[test]
fn what_needs_a_broken_object_says_so() {
    let (namespace, server) = start();
    let (name, created) = new_namespace(&namespace);
    let objects = [
        with(created, json!({"metadata": {"labels": {"not valid": ""}}})),
        inside(&name, settings("app", json!({}))),
        definition(&namespace, json!({"type": "thing"})),
        gadget(&namespace, "one", json!({})),
        inside("nowhere", settings("lost", json!({}))),
    ];
    let plan = server.plan(&text(&objects), "");
    assert_error(object(&plan, "ConfigMap", "app"), "DependencyFailed", &[&format!("Namespace {name}")]);
    assert_error(object(&plan, "Gadget", "one"), "DependencyFailed", &["CustomResourceDefinition"]);
    assert_error(object(&plan, "ConfigMap", "lost"), "NotFound", &["\"nowhere\" does not exist", "add its Namespace"]);
}
