//! What the server normalises, defaults or allocates is no change, and makes no plan stale.

use super::*;

#[test]
fn what_the_server_rewrites_or_drops_is_unchanged() {
    let (_namespace, server) = start();
    let sloppy =
        json!({"env": [], "args": null, "resources": {"limits": {"cpu": "2000m", "memory": "0.5Gi"}, "requests": {}}});
    let claim = json!({"metadata": {"name": "disk"}, "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "2048Mi"}}}});
    let stateful = with(
        deployment("db", json!({})),
        json!({"kind": "StatefulSet", "spec": {"serviceName": "db", "volumeClaimTemplates": [claim]}}),
    );
    converge(
        &server,
        &[annotated(deployment("web", sloppy), json!({})), stateful, service("web", json!({"selector": null}))],
        "",
    );
}

#[test]
fn unusual_characters_reach_the_cluster_intact() {
    let (namespace, server) = start();
    let manifests = config_map("text", "a\u{1f600}b").replace('b', "\\u0085 \\u007f \\u2028 \\ufeff");
    execute_exactly(&server, &server.plan(&manifests, ""));
    assert_eq!(
        namespace.get("v1/configmaps/text").unwrap()["data"]["value"],
        "a\u{1f600}\u{85} \u{7f} \u{2028} \u{feff}"
    );
}

#[test]
fn allocated_values_are_known_after_execution() {
    let (_namespace, server) = start();
    let pod = manifest("v1", "Pod", "once", json!({"spec": pod_spec(json!({}))}));
    let objects =
        [service("web", json!({"type": "NodePort"})), job("migrate", json!({})), pod, service("inner", json!({}))];
    let earlier = server.plan(&text(&objects), "");
    let plan = converge(&server, &objects, "");
    assert_eq!(plan["digest"], earlier["digest"]);
    assert_eq!(change(object(&plan, "Service", "web"), "spec.clusterIP")["after"], UNKNOWN);
    assert_eq!(change(object(&plan, "Service", "web"), "spec.ports[name=http]")["after"]["nodePort"], UNKNOWN);
    assert_says(&object(&plan, "Job", "migrate")["diff"], &[&format!("controller-uid: {UNKNOWN}")]);
    assert_says(&object(&plan, "Pod", "once")["diff"], &[&format!("kube-api-access-{UNKNOWN}")]);

    let exposed = converge(&server, &[service("inner", json!({"type": "NodePort"}))], "");
    assert_eq!(change(&exposed["objects"][0], "spec.ports[name=http].nodePort")["after"], UNKNOWN);
    assert!(!paths(&exposed["objects"][0]).contains(&"spec.clusterIP"));
}

#[test]
fn a_generated_name_is_chosen_once_and_stays_out_of_the_digest() {
    let (namespace, server) = start();
    let mut generated = job("", json!({}));
    generated["metadata"] = json!({"generateName": "backup-"});
    let manifests = text(&[generated.clone(), generated]);
    let (plan, other) = (server.plan(&manifests, ""), server.plan(&manifests, ""));
    assert_eq!((each(&plan["objects"], "action").as_str(), &plan["digest"]), ("create create", &other["digest"]));
    execute_exactly(&server, &plan);
    for planned in list(&plan["objects"]) {
        assert!(namespace.get(&format!("batch/v1/jobs/{}", planned["name"].as_str().unwrap())).is_some());
    }
    assert_eq!(list(&namespace.get("batch/v1/jobs").unwrap()["items"]).len(), 2);
}

#[test]
fn a_key_dropped_from_string_data_goes() {
    let (namespace, server) = start();
    let secret = |keys| manifest("v1", "Secret", "login", json!({"stringData": keys}));
    converge(&server, &[secret(json!({"user": "shop", "legacy": "tin-walrus-5"}))], "");
    let plan = converge(&server, &[secret(json!({"user": "shop"}))], "");
    assert_eq!(paths(&plan["objects"][0]), ["data.legacy"]);
    assert_eq!(namespace.get("v1/secrets/login").unwrap()["data"], json!({"user": "c2hvcA=="}));
}

#[test]
fn defaults_that_nobody_wrote_give_way() {
    let (namespace, server) = start();
    let web = |spec| with(deployment("web", json!({})), json!({"spec": spec}));
    let db = |spec| {
        with(
            deployment("db", json!({})),
            json!({"kind": "StatefulSet", "spec": with(json!({"serviceName": "db"}), spec)}),
        )
    };
    converge(&server, &[web(json!({"minReadySeconds": 5})), db(json!({}))], "");
    let switched =
        [web(json!({"strategy": {"type": "Recreate"}})), db(json!({"updateStrategy": {"type": "OnDelete"}}))];
    let plan = converge(&server, &switched, "onImmutable=replace");
    assert_eq!(each(&plan["objects"], "action"), "patch patch");
    let live = namespace.get("apps/v1/deployments/web").unwrap();
    assert_eq!(
        (&live["spec"]["strategy"], &live["spec"]["minReadySeconds"]),
        (&json!({"type": "Recreate"}), &Value::Null)
    );
    assert_eq!(each(&live["metadata"]["managedFields"], "operation"), "Apply");
    converge(&server, &[web(json!({"strategy": {"type": "RollingUpdate"}}))], "");
}

#[test]
fn a_dropped_service_account_goes_with_its_older_twin() {
    let (namespace, server) = start();
    let account = json!({"spec": {"template": {"spec": {"serviceAccountName": "robot"}}}});
    converge(&server, &[with(deployment("web", json!({})), account)], "");
    converge(&server, &[deployment("web", json!({}))], "");
    assert!(!namespace.get("apps/v1/deployments/web").unwrap()["spec"].to_string().contains("robot"));
}

#[test]
fn an_aggregated_role_leaves_its_rules_to_the_controller() {
    let namespace = Cluster::with_controllers().namespace();
    let server = Server::start(&namespace);
    let role = |name: &str, rest| {
        manifest("rbac.authorization.k8s.io/v1", "ClusterRole", &format!("{namespace}-{name}"), rest)
    };
    let labels = json!({"part": namespace.name});
    let roles = [
        role("all", json!({"rules": [], "aggregationRule": {"clusterRoleSelectors": [{"matchLabels": labels}]}})),
        role(
            "part",
            json!({"metadata": {"labels": labels}, "rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]}),
        ),
    ];
    converge(&server, &roles, "");
    let path = format!("/apis/rbac.authorization.k8s.io/v1/clusterroles/{namespace}-all");
    wait_until("the rules to be filled in", || namespace.cluster.api().get(&path).text.contains("pods"));
    assert_settled(&server, &roles, "");
}

#[test]
fn the_digest_follows_content_and_not_form() {
    let (_namespace, server) = start();
    let digest = |objects: &[Value], options: &str| server.plan(&text(objects), options)["digest"].clone();
    let (one, other) = (settings("one", json!({"a": "1"})), deployment("other", json!({})));
    let plain = digest(&[one.clone(), other.clone()], "");
    assert_eq!(digest(&[other.clone(), one.clone(), one.clone()], "title=Other&order=alphabetical"), plain);
    assert_ne!(digest(&[one, other.clone()], "forceConflicts=true"), plain);
    assert_ne!(digest(&[settings("one", json!({"a": "2"})), other], ""), plain);
}
