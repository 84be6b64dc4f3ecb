//! What is written before what.

use super::*;

#[test]
fn waves_are_shown_as_stages_and_are_part_of_the_digest() {
    let (_namespace, server) = start();
    let plan = |annotations| {
        server.plan(&text(&[settings("a", json!({})), annotated(settings("b", json!({})), annotations)]), "")
    };
    let [plain, early, late] = [json!({}), json!({"kubeplan/wave": "-1"}), json!({"kubeplan/wave": "1"})].map(plan);
    assert_eq!([&plain, &early, &late].map(stages), ["a b", "b | a", "a | b"]);
    assert!(
        plain["digest"] != early["digest"] && plain["digest"] != late["digest"] && early["digest"] != late["digest"]
    );
    assert_eq!(stages(&plan(json!({"argocd.argoproj.io/sync-wave": "-3"}))), "b | a");
    let wrong = plan(json!({"argocd.argoproj.io/sync-wave": "first"}));
    assert_error(object(&wrong, "ConfigMap", "b"), "InvalidOption", &["sync-wave", "not a whole number"]);
}

#[test]
fn a_failed_migration_holds_back_every_workload_also_in_the_next_plan() {
    for (annotations, options) in
        [(json!({"kubeplan/wait": "true"}), "wait=true"), (json!({"kubeplan/wave": "-1"}), "")]
    {
        let (namespace, _node, _proxy, server) = start_with_node();
        let objects = [app("api", "shop:1"), task("migrate", "fails:1", annotations), app("web", "shop:1")];
        // The second plan only waits for the Job, and lists it with the unchanged objects.
        for expected in ["migrate=failed api=skipped web=skipped", "api=skipped migrate=failed web=skipped"] {
            let execution = server.execute(&approved(&server, &objects, options));
            assert_eq!(results(&execution), expected);
        }
        assert_eq!(namespace.get("apps/v1/deployments").unwrap()["items"], json!([]));
    }
}

#[test]
fn a_workload_may_need_what_an_operator_makes_from_a_later_object() {
    let (namespace, _node, _proxy, server) = start_with_node();
    let volumes = json!({"volumes": [{"name": "tls", "secret": {"secretName": "made"}}]});
    let web = with(app("web", "shop:1"), json!({"spec": {"template": {"spec": volumes}}}));
    let plan = started(
        &server,
        &[definition(&namespace, json!({})), web, gadget(&namespace, "order", json!({}))],
        "wait=true",
    );
    eventually("the Gadget", || namespace.get(&format!("{namespace}.test/v1/gadgets/order")));
    namespace.apply("v1/secrets/made", &manifest("v1", "Secret", "made", json!({})).to_string());
    assert_eq!(object(&succeeded(&server, &plan), "Deployment", "web")["readiness"], "ready");
}

#[test]
fn a_custom_resource_is_gone_before_its_operator_goes() {
    let (namespace, _node, _proxy, server) = start_with_node();
    let held = with(gadget(&namespace, "held", json!({})), json!({"metadata": {"finalizers": ["shop.test/empty"]}}));
    server.carry_out(&text(&[definition(&namespace, json!({}))]), "");
    server.carry_out(&text(&[app("operator", "shop:1"), held]), "set=shop&wait=true");
    let plan = started(&server, &[settings("stays", json!({}))], "set=shop&prune=true");
    assert_eq!(stages(&plan), "stays | held | operator");
    waits_for(&server, &plan, "deletion", "held by finalizers shop.test/empty");
    assert!(namespace.get("apps/v1/deployments/operator").is_some());
    namespace.patch(&format!("{namespace}.test/v1/gadgets/held"), &json!({"metadata": {"finalizers": null}}));
    assert_eq!(results(&succeeded(&server, &plan)), "stays=created held=deleted operator=deleted");
}

#[test]
fn a_write_waits_for_a_webhook_whose_operator_the_plan_restarts() {
    let (namespace, proxy, server) = start_proxied();
    let release = |version: u8| {
        let limit = manifest("policy/v1", "PodDisruptionBudget", "limit", json!({"spec": {"minAvailable": version}}));
        [app("operator", &format!("shop:{version}")), limit]
    };
    server.carry_out(&text(&release(1)), "");
    let plan = approved(&server, &release(2), "");
    let down = Fault::Refuse(500, "Internal error occurred: failed calling webhook \"check.shop.test\": no endpoints");
    proxy.before(move |call| (call.is_write() && call.path.contains("poddisruptionbudgets")).then_some(down));
    server.author().start_execution(&plan).expect(202);
    waits_for(&server, &plan, "webhook", "PodDisruptionBudget");
    proxy.before(|_| None);
    succeeded(&server, &plan);
    assert_eq!(namespace.get("policy/v1/poddisruptionbudgets/limit").unwrap()["spec"]["minAvailable"], 2);
}

#[test]
fn a_crd_that_lacks_its_ca_stops_nothing_that_does_not_need_it() {
    let (namespace, server) = start();
    let client = json!({"url": "https://127.0.0.1:1/convert", "caBundle": "Cg=="});
    let conversion =
        json!({"strategy": "Webhook", "webhook": {"conversionReviewVersions": ["v1"], "clientConfig": client}});
    let converting = with(definition(&namespace, json!({})), json!({"spec": {"conversion": conversion}}));
    let plan = started(&server, &[converting, settings("after", json!({}))], "wait=true");
    assert_eq!(object(&succeeded(&server, &plan), "ConfigMap", "after")["result"], "created");
}

#[test]
fn an_object_waits_for_the_controller_that_defines_its_kind() {
    let (namespace, server) = start();
    let awaiting = annotated(gadget(&namespace, "rule", json!({})), json!({"kubeplan/await-kind": "true"}));
    let plan = started(&server, &[awaiting, settings("template", json!({}))], "wait=true");
    assert_eq!(stages(&plan), "template | rule");
    waits_for(&server, &plan, "kind", "rule");
    let definitions = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
    namespace.cluster.api().post(definitions, &definition(&namespace, json!({}))).expect(201);
    succeeded(&server, &plan);
    assert!(namespace.get(&format!("{namespace}.test/v1/gadgets/rule")).is_some());
}

#[test]
fn an_awaited_object_that_was_written_is_neither_stale_in_a_retry_nor_drift() {
    let (namespace, proxy, server) = crate::engine::start_proxied();
    server.carry_out(&text(&[settings("kept", json!({}))]), "set=shop");
    let awaiting = |name| annotated(gadget(&namespace, name, json!({})), json!({"kubeplan/await-kind": "true"}));
    proxy.before(|call| (call.is_write() && call.body.contains("second")).then_some(Fault::Refuse(403, "not now")));
    let objects = [settings("kept", json!({})), awaiting("first"), awaiting("second")];
    let plan = started(&server, &objects, "set=shop&parallelism=1");
    waits_for(&server, &plan, "kind", "first");
    let definitions = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
    namespace.cluster.api().post(definitions, &definition(&namespace, json!({}))).expect(201);
    let failed = server.author().ended_execution(&plan);
    assert_eq!([&failed["state"], &object(&failed, "Gadget", "first")["result"]], ["failed", "created"]);

    let check = format!("/api/v1/sets/default/{namespace}/shop/drift-checks");
    assert_eq!(server.author().post(&check, &Value::Null).expect(200)["planId"], Value::Null);
    proxy.before(|_| None);
    assert_eq!(server.execute(&plan)["state"], "succeeded");
}
