//! Predictions, where the server refuses a dry run.

use super::*;

fn start_refusing() -> (Arc<Namespace>, Proxy, Server) {
    let (namespace, proxy, server) = start_proxied();
    let refusal = "admission webhook \"audit.test\" does not support dry run";
    proxy.before(move |call| {
        (call.is_dry_run() && call.path.contains("/namespaces/")).then_some(Fault::Refuse(400, refusal))
    });
    (namespace, proxy, server)
}

#[test]
fn a_prediction_reports_every_change_and_no_other() {
    let (namespace, _proxy, server) = start_refusing();
    let objects = |image: &str, extra: Value| {
        let container = json!({"image": image, "args": [], "resources": {"limits": {"cpu": "1000m", "memory": "1024Mi"}}, "ports": [{"containerPort": 80}]});
        let ingress = json!({"podSelector": {}, "ingress": [{"ports": [{"port": 80}]}]});
        [
            settings("app", with(json!({"kept": ""}), extra.clone())),
            with(deployment("web", container), json!({"metadata": {"labels": extra}, "spec": {"paused": false}})),
            manifest("networking.k8s.io/v1", "NetworkPolicy", "web", json!({"spec": ingress})),
            service("web", json!({})),
        ]
    };
    let plan = converge(&server, &objects("shop:1", json!({"dropped": "soon"})), "");
    assert_eq!(each(&plan["objects"], "verification"), "predicted predicted predicted predicted");
    assert_says(&plan["objects"][0]["warnings"], &["audit.test", "refuses dry runs"]);

    let plan = converge(&server, &objects("shop:2", json!({})), "");
    assert_eq!((&plan["summary"]["patch"], &plan["summary"]["unchanged"]), (&json!(2), &json!(2)), "{plan:#}");
    assert_eq!(paths(object(&plan, "ConfigMap", "app")), ["data.dropped"]);
    assert_eq!(paths(object(&plan, "Deployment", "web")).len(), 2);

    namespace.patch("v1/configmaps/app", &json!({"data": {"kept": "edited"}}));
    assert_error(
        &server.plan(&text(&objects("shop:2", json!({}))), "")["objects"][0],
        "Conflict",
        &["data.kept", "outsider"],
    );
    converge(&server, &objects("shop:3", json!({})), "strategy=patch");
    converge(&server, &objects("shop:3", json!({})), "strategy=delete");
}

#[test]
fn a_custom_resource_is_predicted_by_its_schema() {
    let (namespace, _proxy, server) = start_refusing();
    let properties = json!({"size": {"type": "integer", "maximum": 9}, "mode": {"type": "string", "default": "auto"}});
    converge(&server, &[definition(&namespace, json!({"properties": properties}))], "");
    let plan = converge(&server, &[gadget(&namespace, "one", json!({"size": 1, "mode": "auto"}))], "");
    assert_eq!(plan["objects"][0]["verification"], "predicted");
    assert_settled(&server, &[gadget(&namespace, "one", json!({"size": 1}))], "");
    assert_error(
        &server.plan(&text(&[gadget(&namespace, "one", json!({"size": 10}))]), "")["objects"][0],
        "Invalid",
        &["spec.size"],
    );
}

#[test]
fn an_api_without_apply_is_written_by_create_and_patch() {
    let (namespace, proxy, server) = start_proxied();
    proxy.before(|call| (call.method == "PATCH" && call.body.contains("\"kind\"")).then_some(Fault::Status(415)));
    converge(&server, &[settings("app", json!({"a": "1", "b": "1"}))], "");
    converge(&server, &[settings("app", json!({"a": "2"}))], "");
    assert_eq!(namespace.get("v1/configmaps/app").unwrap()["data"], json!({"a": "2"}));
}
