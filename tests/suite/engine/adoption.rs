//! Taking objects over from client-side `kubectl apply` and from Helm.

use super::*;

fn write_as(namespace: &Namespace, manager: &str, operation: &str, collection: &str, object: &Value) {
    let (api, path) = (namespace.cluster.api(), namespace.path(collection));
    if operation == "Update" {
        api.post(&format!("{path}?fieldManager={manager}"), object).expect(201);
    } else {
        let url = format!("{path}/{}?fieldManager={manager}", object["metadata"]["name"].as_str().unwrap());
        Reply::to(
            api.request("PATCH", &url).header("content-type", "application/apply-patch+yaml").body(object.to_string()),
        )
        .expect(201);
    }
}

fn old_web() -> Value {
    let env = json!([{"name": "KEPT", "value": "1"}, {"name": "DROPPED", "value": "2"}]);
    let ports = json!([{"containerPort": 53}, {"containerPort": 53, "protocol": "UDP"}]);
    deployment("web", json!({"env": env, "ports": ports, "livenessProbe": {"httpGet": {"port": 80}}}))
}

fn new_web(probe: Value) -> Value {
    let env = json!([{"name": "ADDED", "value": "0"}, {"name": "KEPT", "value": "changed"}]);
    deployment("web", json!({"env": env, "ports": [{"containerPort": 53}], "livenessProbe": probe}))
}

fn assert_taken_over(namespace: &Namespace, server: &Server, probe: Value, warning: &[&str]) {
    namespace.patch("apps/v1/deployments/web", &json!({"metadata": {"labels": {"team": "blue"}}}));
    let before = namespace.get("apps/v1/deployments/web");
    let wanted = [new_web(probe)];
    let plan = server.plan(&text(&wanted), "");
    assert_eq!(namespace.get("apps/v1/deployments/web"), before, "planning wrote");
    assert_says(&plan["objects"][0]["warnings"], warning);
    assert_says(&json!(paths(&plan["objects"][0])), &["env[name=DROPPED]"]);
    execute_exactly(server, &plan);
    assert_settled(server, &wanted, "");

    let live = namespace.get("apps/v1/deployments/web").unwrap();
    let container = &live["spec"]["template"]["spec"]["containers"][0];
    assert_eq!(
        (each(&container["env"], "name").as_str(), each(&container["ports"], "protocol").as_str()),
        ("ADDED KEPT", "TCP")
    );
    assert_eq!(live["metadata"]["labels"], json!({"team": "blue"}));
    assert_eq!(each(&live["metadata"]["managedFields"], "manager"), "kubeplan outsider");
    // From here on it is an ordinary apply.
    converge(server, &[deployment("web", json!({}))], "");
    assert!(!namespace.get("apps/v1/deployments/web").unwrap()["spec"].to_string().contains("KEPT"));
}

#[test]
fn from_kubectl_dropped_fields_go_and_others_stay() {
    for probe in [json!({"httpGet": {"port": 80}}), json!({"tcpSocket": {"port": 80}})] {
        let (namespace, server) = start();
        namespace.kubectl(&["apply", "-f", "-"]).stdin(old_web().to_string()).succeed();
        assert_taken_over(&namespace, &server, probe, &["kubectl apply"]);
    }
}

#[test]
fn from_helm_whichever_way_it_wrote() {
    for (operation, probe) in
        [("Update", json!({"httpGet": {"port": 80}})), ("Apply", json!({"tcpSocket": {"port": 80}}))]
    {
        let (namespace, server) = start();
        let marks = json!({"labels": {"app.kubernetes.io/managed-by": "Helm"}, "annotations": {"meta.helm.sh/release-name": "shop"}});
        write_as(&namespace, "helm", operation, "apps/v1/deployments", &with(old_web(), json!({"metadata": marks})));
        assert_taken_over(&namespace, &server, probe, &["Helm release", "shop", "helm uninstall"]);
    }
}

#[test]
fn allocated_values_and_immutable_parts_survive_it() {
    let (namespace, server) = start();
    let objects = [service("web", json!({"type": "NodePort"})), job("migrate", json!({}))];
    namespace.kubectl(&["apply", "-f", "-"]).stdin(text(&objects)).succeed();
    let spec = namespace.get("v1/services/web").unwrap()["spec"].clone();
    let plan = converge(&server, &objects, "");
    for planned in list(&plan["objects"]) {
        assert!(paths(planned).iter().all(|path| path.starts_with("metadata.annotations")), "{planned:#}");
    }
    assert_eq!(namespace.get("v1/services/web").unwrap()["spec"], spec);
}

#[test]
fn a_key_that_helm_wrote_through_string_data_goes() {
    let (namespace, server) = start();
    let secret = |keys| manifest("v1", "Secret", "login", json!({"stringData": keys}));
    write_as(&namespace, "helm", "Apply", "v1/secrets", &secret(json!({"user": "shop", "legacy": "tin-walrus-5"})));
    converge(&server, &[secret(json!({"user": "shop"}))], "");
    assert_eq!(namespace.get("v1/secrets/login").unwrap()["data"], json!({"user": "c2hvcA=="}));
}

#[test]
fn a_third_managers_field_is_still_a_conflict() {
    let (namespace, server) = start();
    write_as(&namespace, "helm", "Update", "v1/configmaps", &settings("app", json!({"a": "1", "b": "1"})));
    namespace.patch("v1/configmaps/app", &json!({"data": {"b": "2"}}));
    let plan = server.plan(&text(&[settings("app", json!({"a": "3", "b": "3"}))]), "");
    assert_error(&plan["objects"][0], "Conflict", &["data.b is managed by \"outsider\"", "forceConflicts"]);
    assert!(!plan["objects"][0]["error"]["message"].to_string().contains("helm"));
}

#[test]
fn what_others_add_to_a_bare_object_stays() {
    // The server tracks no managers for an object that was applied with nothing but a name.
    let (namespace, server) = start();
    let account = manifest("v1", "ServiceAccount", "robot", json!({}));
    converge(&server, std::slice::from_ref(&account), "");
    namespace.patch("v1/serviceaccounts/robot", &json!({"metadata": {"labels": {"team": "blue"}}}));
    assert_settled(&server, std::slice::from_ref(&account), "");
    converge(&server, &[with(account, json!({"automountServiceAccountToken": false}))], "");
    assert_eq!(namespace.get("v1/serviceaccounts/robot").unwrap()["metadata"]["labels"]["team"], "blue");
}
