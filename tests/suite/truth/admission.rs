//! Plans behind real admission webhooks.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use super::definitions::{definition, install};
use super::exact::assert_exact;
use super::webhook::Webhook;
use super::{address, items, yaml};
use crate::harness::*;

fn deployment(image: &str) -> Value {
    yaml(&format!(
        "{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: web}}, spec: {{selector: {{matchLabels: {{app: web}}}},
          template: {{metadata: {{labels: {{app: web}}}}, spec: {{containers: [{{name: web, image: '{image}'}}]}}}}}}}}"
    ))
}

fn message<'a>(plan: &'a Value, kind: &str, name: &str) -> &'a str {
    let planned = object(plan, kind, name);
    planned["error"]["message"].as_str().unwrap_or_else(|| panic!("no error in {planned:#}"))
}

#[test]
fn what_a_webhook_mutates_is_planned_once_and_is_no_change_afterwards() {
    let namespace = Namespace::fresh();
    let webhook = Webhook::start(&namespace, "Mutating", "Fail", |request| {
        let containers = items(&request["object"]["spec"]["template"]["spec"]["containers"]);
        let image = containers[0]["image"].as_str().unwrap().trim_start_matches("mirror/");
        let path = "/spec/template/spec/containers";
        let mut patch =
            vec![json!({"op": "replace", "path": format!("{path}/0/image"), "value": format!("mirror/{image}")})];
        if containers.len() == 1 {
            patch.push(
                json!({"op": "add", "path": format!("{path}/-"), "value": {"name": "proxy", "image": "proxy:1"}}),
            );
        }
        json!({"patch": patch})
    });
    let server = Server::start(&namespace);
    for image in ["shop:1", "shop:2"] {
        let (manifest, before) = (deployment(image).to_string(), namespace.get("apps/v1/deployments/web"));
        let calls = webhook.requests().len();
        let plan = server.plan(&manifest, "");
        assert!(webhook.requests()[calls..].iter().all(|request| request["dryRun"] == true));
        assert!(plan["objects"][0]["diff"].as_str().unwrap().contains(&format!("mirror/{image}")), "{plan:#}");
        server.approve(&plan);
        assert_eq!(server.execute(&plan)["state"], "succeeded");
        assert_exact(&plan["objects"][0], before.as_ref(), &namespace.get("apps/v1/deployments/web").unwrap());
        assert_eq!(server.plan(&manifest, "")["state"], "empty");
    }
}

#[test]
fn a_plan_is_stale_once_a_webhook_mutates_differently() {
    let namespace = Namespace::fresh();
    let edition = Arc::new(AtomicUsize::new(1));
    let stamp = edition.clone();
    let _webhook = Webhook::start(
        &namespace,
        "Mutating",
        "Fail",
        move |_| json!({"patch": [{"op": "add", "path": "/data/edition", "value": stamp.load(Ordering::SeqCst).to_string()}]}),
    );
    let server = Server::start(&namespace);
    let plan = server.plan(&config_map("settings", "blue"), "");
    server.approve(&plan);
    edition.store(2, Ordering::SeqCst);
    assert_eq!(server.execute(&plan)["state"], "stale");
    assert_eq!(namespace.get("v1/configmaps/settings"), None);
}

#[test]
fn a_denial_is_the_error_of_its_object_whatever_code_the_webhook_picks() {
    let namespace = Namespace::fresh();
    let codes = ["400", "403", "404", "409", "422", "429", "500"];
    let manifests = |value| {
        codes.map(|code| config_map(code, value).replace(&format!("name: {code}"), &format!("name: c{code}"))).concat()
    };
    let server = Server::start(&namespace);
    server.carry_out(&manifests("old"), "");
    let _webhook = Webhook::start(&namespace, "Validating", "Fail", |request| {
        match request["name"].as_str().unwrap()[1..].parse::<u16>() {
            Ok(code) if request["operation"] == "UPDATE" => {
                json!({"deny": "this field is immutable on Fridays", "code": code})
            }
            _ => Value::Null,
        }
    });
    let plan = server.plan(&(manifests("new") + &config_map("fine", "new")), "");
    assert_eq!(object(&plan, "ConfigMap", "fine")["action"], "create");
    for code in codes {
        let message = message(&plan, "ConfigMap", &format!("c{code}"));
        assert!(message.contains("judge.example.com") && message.contains("immutable on Fridays"), "{message}");
    }
}

#[test]
fn a_denial_does_not_leak_the_secret_that_it_quotes() {
    let namespace = Namespace::fresh();
    let _webhook = Webhook::start(&namespace, "Validating", "Fail", |request| {
        let quoted = format!("too weak: correct-horse, that is {}", request["object"]["data"]);
        if request["name"] == "denied" { json!({"deny": quoted}) } else { json!({"warnings": [quoted]}) }
    });
    let server = Server::start(&namespace);
    let secret = |name| {
        format!("---\n{{apiVersion: v1, kind: Secret, metadata: {{name: {name}}}, stringData: {{a: correct-horse}}}}\n")
    };
    let plan = server.plan(&(secret("denied") + &secret("warned")), "");
    assert!(message(&plan, "Secret", "denied").contains("judge.example.com"), "{plan:#}");
    let seen = format!("{plan}{}", server.log());
    assert!(!seen.contains("correct-horse") && !seen.contains("Y29ycmVjdC1ob3JzZQ"), "{seen}");
}

#[test]
fn warnings_stay_with_their_object() {
    let namespace = Namespace::fresh();
    let _webhook = Webhook::start(
        &namespace,
        "Validating",
        "Fail",
        |request| json!({"warnings": [format!("{} lacks an owner, a \\ and a café", request["name"])]}),
    );
    let plan = Server::start(&namespace).plan(&(config_map("one", "a") + &config_map("two", "b")), "");
    for name in ["one", "two"] {
        assert_eq!(
            object(&plan, "ConfigMap", name)["warnings"],
            json!([format!("\"{name}\" lacks an owner, a \\ and a café")])
        );
    }
}

#[test]
fn an_unreachable_webhook_is_an_error_unless_it_may_be_ignored() {
    for on_failure in ["Fail", "Ignore"] {
        let namespace = Namespace::fresh();
        let webhook = Webhook::start(&namespace, "Validating", on_failure, |_| Value::Null);
        let server = Server::start(&namespace);
        webhook.set_down(true);
        let plan = server.plan(&config_map("settings", "blue"), "");
        if on_failure == "Fail" {
            assert!(message(&plan, "ConfigMap", "settings").contains("judge.example.com"), "{plan:#}");
            webhook.set_down(false);
            server.carry_out(&config_map("settings", "blue"), "");
        } else {
            assert_eq!(plan["objects"][0]["action"], "create", "{plan:#}");
        }
    }
}

#[test]
fn a_partial_manifest_scales_a_custom_resource_behind_a_validating_webhook() {
    let namespace = Namespace::fresh();
    let spec = yaml(
        "{type: object, properties: {replicas: {type: integer}, engine: {type: string}, zones: {type: array, items: {type: string}}}}",
    );
    install(&namespace, &definition(&namespace, &spec));
    let _webhook = Webhook::start(&namespace, "Validating", "Fail", |request| {
        if request["object"]["spec"]["engine"].is_null() {
            json!({"deny": "spec.engine is needed"})
        } else {
            Value::Null
        }
    });
    let gadget = |spec| json!({"apiVersion": format!("{namespace}.example.com/v1"), "kind": "Gadget", "metadata": {"name": "db"}, "spec": spec});
    let (full, partial) =
        (gadget(json!({"replicas": 1, "engine": "fast", "zones": ["a"]})), gadget(json!({"replicas": 3})));
    let server = Server::start(&namespace);
    server.carry_out(&full.to_string(), "");

    let applied = server.plan(&partial.to_string(), "");
    let refusal = message(&applied, "Gadget", "db");
    assert!(refusal.contains("spec.engine is needed") && refusal.contains("patch"), "{refusal}");

    let before = namespace.get(&address(&full));
    let (plan, _) = server.carry_out(&partial.to_string(), "strategy=patch");
    let after = namespace.get(&address(&full)).unwrap();
    assert_exact(&plan["objects"][0], before.as_ref(), &after);
    assert_eq!(after["spec"], json!({"replicas": 3, "engine": "fast", "zones": ["a"]}));
    assert_eq!(server.plan(&partial.to_string(), "strategy=patch")["state"], "empty");
}
