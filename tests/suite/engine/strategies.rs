//! The ways to write an object, and the options that go with them.

use super::*;

#[test]
fn patch_touches_only_what_it_names() {
    let (namespace, server) = start();
    let schema =
        json!({"required": ["image"], "properties": {"image": {"type": "string"}, "replicas": {"type": "integer"}}});
    let whole = gadget(&namespace, "pool", json!({"image": "vm:1", "replicas": 1}));
    converge(
        &server,
        &[definition(&namespace, schema), whole.clone(), deployment("web", json!({"args": ["serve"]}))],
        "",
    );
    let image = json!({"spec": {"template": {"spec": pod_spec(json!({"image": "registry.test/shop:2"}))}}});
    let partial = [gadget(&namespace, "pool", json!({"replicas": 4})), manifest("apps/v1", "Deployment", "web", image)];

    for planned in list(&server.plan(&text(&partial), "onImmutable=replace")["objects"]) {
        assert_error(planned, "Invalid", &["strategy=patch"]);
    }
    let strategic = server.plan(&text(&partial), "strategy=patch&mergeType=strategic");
    assert_error(object(&strategic, "Gadget", "pool"), "UnsupportedMergeType", &["merge"]);

    let plan = converge(&server, &partial, "strategy=patch");
    assert_eq!(paths(object(&plan, "Gadget", "pool")), ["spec.replicas"]);
    assert_eq!(paths(object(&plan, "Deployment", "web")), ["spec.template.spec.containers[name=main].image"]);
    // A patch of ours is no conflict for the next apply.
    assert_eq!(paths(&converge(&server, &[whole], "")["objects"][0]), ["spec.replicas"]);
}

#[test]
fn each_object_can_have_its_own_strategy() {
    let (namespace, server) = start();
    let names = ["create", "delete", "patch", "update"];
    for name in names {
        namespace.apply(&format!("v1/configmaps/{name}"), &settings(name, json!({"a": "1", "b": "1"})).to_string());
    }
    let wanted = |suffix: &str| {
        names.map(|name| {
            annotated(settings(&format!("{name}{suffix}"), json!({"a": "2"})), json!({"kubeplan/strategy": name}))
        })
    };
    assert_eq!(each(&converge(&server, &wanted(""), "")["objects"], "action"), "unchanged patch patch delete");
    let data = names.map(|name| namespace.get(&format!("v1/configmaps/{name}")).map(|live| live["data"].clone()));
    assert_eq!(json!(data), json!([{"a": "1", "b": "1"}, null, {"a": "2", "b": "1"}, {"a": "2"}]));
    assert_eq!(each(&converge(&server, &wanted("-absent"), "")["objects"], "action"), "create unchanged create create");
    assert!(!namespace.get("v1/configmaps").unwrap().to_string().contains("kubeplan/"));
}

#[test]
fn a_conflict_is_refused_ignored_or_forced() {
    let (namespace, server) = start();
    let web = |image: &str| [with(deployment("web", json!({"image": image})), json!({"spec": {"replicas": 2}}))];
    let replicas = || namespace.get("apps/v1/deployments/web").unwrap()["spec"]["replicas"].clone();
    converge(&server, &web("shop:1"), "ignore=spec.replicas");
    assert_eq!(replicas(), 2);
    namespace.patch("apps/v1/deployments/web/scale", &json!({"spec": {"replicas": 6}}));
    assert_error(&server.plan(&text(&web("shop:2")), "")["objects"][0], "Conflict", &["spec.replicas", "outsider"]);

    let plan = approved(&server, &web("shop:2"), "ignore=spec.replicas");
    namespace.patch("apps/v1/deployments/web/scale", &json!({"spec": {"replicas": 9}}));
    assert_eq!((server.execute(&plan)["state"].as_str(), replicas()), (Some("succeeded"), json!(9)));

    converge(&server, &web("shop:2"), "forceConflicts=true");
    assert_eq!(replicas(), 2);
}

#[test]
fn an_immutable_field_changes_only_by_a_replacement_that_was_asked_for() {
    let (namespace, server) = start();
    let rule = json!([{"rule": "self == oldSelf", "message": "pick it once"}]);
    let schema = json!({"properties": {"zone": {"type": "string", "x-kubernetes-validations": rule}}});
    let objects = |version: &str| {
        let frozen = with(settings("frozen", json!({"v": version})), json!({"immutable": true}));
        [
            frozen,
            binding("grant", version, "robot"),
            job("migrate", json!({"args": [version]})),
            gadget(&namespace, "disk", json!({"zone": version})),
        ]
    };
    converge(&server, &[&[definition(&namespace, schema)][..], &objects("one")].concat(), "");
    let uid = || namespace.get("batch/v1/jobs/migrate").unwrap()["metadata"]["uid"].clone();
    let old = uid();
    for planned in list(&server.plan(&text(&objects("two")), "")["objects"]) {
        assert_error(planned, "Immutable", &["onImmutable=replace"]);
    }
    let plan = converge(&server, &objects("two"), "onImmutable=replace");
    assert_eq!(each(&plan["objects"], "action"), "replace replace replace replace");
    assert!(
        !paths(object(&plan, "Job", "migrate"))
            .iter()
            .any(|path| path.contains("job-name") || path.contains("restartPolicy"))
    );
    assert_ne!(uid(), old);
}

#[test]
fn a_service_keeps_its_node_port_through_a_replacement() {
    let (namespace, server) = start();
    converge(&server, &[service("web", json!({"type": "NodePort"}))], "");
    let port = namespace.get("v1/services/web").unwrap()["spec"]["ports"][0]["nodePort"].clone();
    let spare =
        namespace.apply("v1/services/spare", &service("spare", json!({})).to_string())["spec"]["clusterIP"].clone();
    namespace.delete("v1/services/spare");
    let moved =
        service("web", json!({"type": "NodePort", "clusterIP": spare, "ports": [{"port": 80, "nodePort": port}]}));
    assert_eq!(converge(&server, &[moved], "onImmutable=replace")["objects"][0]["action"], "replace");
}

#[test]
fn a_typo_never_leads_to_a_replacement() {
    let (_namespace, server) = start();
    converge(&server, &[job("migrate", json!({})), settings("app", json!({}))], "");
    let sly = with(settings("app", json!({})), json!({"metadata": {"labels": {"note": "field is immutable"}}}));
    let plan = server.plan(&text(&[job("migrate", json!({"imagePullPolicy": "Allways"})), sly]), "onImmutable=replace");
    assert_eq!(each(&plan["objects"], "action"), "error error");
    assert_error(object(&plan, "Job", "migrate"), "Invalid", &["imagePullPolicy"]);
}

#[test]
fn unknown_fields_follow_the_validation_option() {
    for strategy in ["apply", "patch", "update"] {
        let (_namespace, server) = start();
        let typos = |tag: &str| {
            [with(
                deployment("web", json!({"image": tag, "comand": ["x"], "arg": ["y"]})),
                json!({"spec": {"replica": 2}}),
            )]
        };
        for (tag, validation) in [("shop:1", "warn"), ("shop:2", "ignore"), ("shop:3", "warn")] {
            let strict = server.plan(&text(&typos(tag)), &format!("strategy={strategy}"));
            assert_error(&strict["objects"][0], "UnknownField", &["comand", ".arg", "spec.replica"]);
            let plan = converge(&server, &typos(tag), &format!("strategy={strategy}&validation={validation}"));
            assert_eq!(
                list(&plan["objects"][0]["warnings"]).len(),
                if validation == "warn" { 3 } else { 0 },
                "{plan:#}"
            );
        }
    }
}
