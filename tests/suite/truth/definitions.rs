//! A custom resource that is planned together with its definition gets the verdict and the defaults that the server
//! gives it afterwards.

use fastrand::Rng;
use serde_json::{Value, json};

use super::exact::assert_exact;
use super::{address, items, seed, stream, yaml};
use crate::harness::*;

/// Of the kind `Gadget`, in a group named after the namespace.
pub fn definition(namespace: &Namespace, spec: &Value) -> Value {
    let status = json!({"type": "object", "properties": {"phase": {"type": "string"}}});
    let schema = json!({"type": "object", "properties": {"spec": spec, "status": status}});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("gadgets.{namespace}.example.com")},
        "spec": {
            "group": format!("{namespace}.example.com"), "scope": "Namespaced",
            "names": {"kind": "Gadget", "plural": "gadgets"},
            "versions": [{"name": "v1", "served": true, "storage": true, "subresources": {"status": {}},
                          "schema": {"openAPIV3Schema": schema}}],
        },
    })
}

pub fn gadget(namespace: &Namespace, name: &str, spec: &Value) -> Value {
    json!({"apiVersion": format!("{namespace}.example.com/v1"), "kind": "Gadget", "metadata": {"name": name}, "spec": spec})
}

/// Creates a definition, and waits until it is served.
pub fn install(namespace: &Namespace, definition: &Value) {
    namespace.cluster.api().post("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", definition).expect(201);
    let discovery = format!("/apis/{namespace}.example.com/v1");
    wait_until("the kind to be served", || namespace.cluster.api().get(&discovery).text.contains("Gadget"));
}

/// The server's own answer to applying a manifest as kubeplan.
fn dry_run(namespace: &Namespace, manifest: &Value) -> Reply {
    let path = namespace.path(&address(manifest)) + "?fieldManager=kubeplan&dryRun=All";
    let request =
        namespace.cluster.api().request("PATCH", &path).header("content-type", "application/apply-patch+yaml");
    Reply::to(request.body(manifest.to_string()))
}

/// Plans the resources with their definition, puts the definition alone in force, and holds each prediction against
/// the server's answer. The server refuses `canary` once the definition is in force. Gives which were accepted.
fn compare(server: &Server, namespace: &Namespace, definition: &Value, gadgets: &[Value], canary: &Value) -> Vec<bool> {
    let plan = server.plan(&stream(gadgets.iter().chain([definition])), "");
    server.carry_out(&definition.to_string(), "");
    wait_until("the schema to be in force", || dry_run(namespace, canary).status == 422);
    let judge = |manifest: &Value| {
        let planned = object(&plan, "Gadget", manifest["metadata"]["name"].as_str().unwrap());
        let real = dry_run(namespace, manifest);
        let accepted = real.status < 300;
        assert_eq!(planned["action"] != "error", accepted, "seed {}: {manifest}\n{planned:#}\n{}", seed(), real.text);
        if accepted {
            assert_eq!(planned["verification"], "predicted");
            assert!(!planned["warnings"].to_string().contains("was not checked"), "{planned:#}");
            assert_exact(planned, namespace.get(&address(manifest)).as_ref(), &real.json());
        }
        accepted
    };
    gadgets.iter().map(judge).collect()
}

#[test]
fn every_keyword_and_function_gets_the_servers_verdict() {
    let namespace = Namespace::fresh();
    let (table, minor) = (yaml(include_str!("keywords.yaml")), namespace.cluster.minor_version());
    let (mut properties, mut gadgets, mut expected) = (json!({}), Vec::new(), Vec::new());
    for (row, case) in items(&table).iter().enumerate().filter(|(_, case)| case["since"].as_u64() <= Some(minor.into()))
    {
        let (field, mut schema) = (format!("row{row}"), case["schema"].clone());
        if case["rule"].is_string() {
            schema["x-kubernetes-validations"] = json!([{"rule": case["rule"]}]);
        }
        properties[&field] = schema;
        for verdict in ["valid", "invalid"] {
            for (column, value) in items(&case[verdict]).iter().enumerate() {
                gadgets.push(gadget(&namespace, &format!("{field}-{verdict}-{column}"), &json!({&field: value})));
                expected.push(verdict == "valid");
            }
        }
    }
    let definition = definition(&namespace, &json!({"type": "object", "properties": properties}));
    let canary = &gadgets[expected.iter().position(|valid| !valid).unwrap()];
    let verdicts = compare(&Server::start(&namespace), &namespace, &definition, &gadgets, canary);
    for ((gadget, expected), verdict) in gadgets.iter().zip(expected).zip(verdicts) {
        assert_eq!(verdict, expected, "{gadget}");
    }
}

/// Up to `most` random slips, of the sorts that people and templates make.
fn mutate(spec: &Value, most: usize, random: &mut Rng) -> Value {
    fn places(value: &Value, pointer: String, found: &mut Vec<String>) {
        let fields = value.as_object().into_iter().flatten().map(|(key, value)| (key.replace('/', "~1"), value));
        let elements = items(value).iter().enumerate().map(|(index, item)| (index.to_string(), item));
        fields.chain(elements).for_each(|(step, value)| places(value, format!("{pointer}/{step}"), found));
        found.push(pointer);
    }
    let words =
        ["", "web", "Web", "HTTP", "TCP", "Exact", "/a//b", "/a", "5s", "2h", "1Gi", "64Gi", "50%", "a.example.com"];
    let mut spec = spec.clone();
    for _ in 0..random.usize(1..=most) {
        let mut found = Vec::new();
        places(&spec, String::new(), &mut found);
        let value = spec.pointer_mut(&random.choice(found).unwrap()).unwrap();
        match (random.u8(..10), &mut *value) {
            (0, Value::Object(map)) => drop(map.insert("surplus".to_owned(), json!(1))),
            (_, Value::Object(map)) => {
                drop(random.choice(map.keys().cloned().collect::<Vec<_>>()).map(|key| map.remove(&key)))
            }
            (0, _) => *value = random.choice([json!(null), json!("text"), json!(1.5), json!(true), json!([])]).unwrap(),
            (1..4, Value::Array(list)) => list.extend(list.first().cloned()),
            (4..7, Value::Array(list)) => list.reverse(),
            (_, Value::Array(list)) => drop(list.pop()),
            (_, Value::Number(_)) => *value = json!(random.choice([-1, 0, 1, 3, 80, 443, 70000])),
            (_, Value::Bool(flag)) => *flag = !*flag,
            _ => *value = json!(random.choice(words)),
        }
    }
    spec
}

fn assert_mixed(verdicts: &[bool]) {
    let accepted = verdicts.iter().filter(|accepted| **accepted).count();
    assert!((10..verdicts.len() - 10).contains(&accepted), "{accepted} of {} were accepted", verdicts.len());
}

#[test]
fn new_resources_of_a_new_definition_get_the_servers_verdict_and_defaults() {
    let (namespace, router, mut random) =
        (Namespace::fresh(), yaml(include_str!("router.yaml")), Rng::with_seed(seed()));
    let mutant = |index| gadget(&namespace, &format!("mutant-{index}"), &mutate(&router["sample"], 2, &mut random));
    let gadgets: Vec<_> = (0..200).map(mutant).collect();
    let (definition, canary) = (definition(&namespace, &router["schema"]), gadget(&namespace, "canary", &json!({})));
    assert_mixed(&compare(&Server::start(&namespace), &namespace, &definition, &gadgets, &canary));
}

/// The schema as an earlier release of its operator might have had it: the same fields, with nothing asked of them.
fn lax(schema: &Value) -> Value {
    let mut lax = schema.clone();
    let strict =
        ["enum", "pattern", "minimum", "maximum", "maxItems", "maxLength", "oneOf", "x-kubernetes-validations"];
    lax.as_object_mut().unwrap().retain(|keyword, _| !strict.contains(&keyword.as_str()));
    for child in ["items", "additionalProperties"] {
        lax.get_mut(child).into_iter().for_each(|child| *child = self::lax(child));
    }
    let properties = lax.get_mut("properties").and_then(Value::as_object_mut).into_iter().flatten();
    properties.for_each(|(_, property)| *property = self::lax(property));
    lax
}

#[test]
fn live_resources_of_a_tightened_definition_get_the_servers_verdict_and_defaults() {
    let (namespace, router, mut random) =
        (Namespace::fresh(), yaml(include_str!("router.yaml")), Rng::with_seed(seed()));
    let server = Server::start(&namespace);
    let mutant = |index| gadget(&namespace, &format!("mutant-{index}"), &mutate(&router["sample"], 1, &mut random));
    let mut gadgets: Vec<_> = (0..150).map(mutant).collect();
    let mut earlier = lax(&router["schema"]);
    earlier["properties"]["logging"].as_object_mut().unwrap().remove("default");
    server.carry_out(&stream(gadgets.iter().chain([&definition(&namespace, &earlier)])), "continueOnError=true");
    for gadget in &mut gadgets[20..] {
        // Where an edit empties an object or list, a plain apply fails and kubeplan writes in another way.
        let empties = |spec: &Value| spec.to_string().matches("{}").count() + spec.to_string().matches("[]").count();
        let edited = mutate(&gadget["spec"], 1, &mut random);
        if empties(&edited) <= empties(&gadget["spec"]) {
            gadget["spec"] = edited;
        }
    }
    let mut canary = gadget(&namespace, "canary", &router["sample"]);
    canary["spec"]["replicas"]["min"] = json!(-1);
    assert_mixed(&compare(&server, &namespace, &definition(&namespace, &router["schema"]), &gadgets, &canary));
}

#[test]
fn a_first_install_executes_as_predicted_and_names_the_line_of_a_broken_rule() {
    let (namespace, router) = (Namespace::fresh(), yaml(include_str!("router.yaml")));
    let server = Server::start(&namespace);
    let (definition, sound) =
        (definition(&namespace, &router["schema"]), gadget(&namespace, "sound", &router["sample"]));
    let broken = format!(
        "apiVersion: {namespace}.example.com/v1\nkind: Gadget\nmetadata:\n  name: broken\nspec:\n  class: web\n  \
         listeners: [{{name: web, port: 80}}]\n  replicas:\n    min: 5\n    max: 2\n"
    );
    let (plan, execution) =
        server.carry_out(&format!("{broken}---\n{sound}\n---\n{definition}\n"), "continueOnError=true");
    let error = &object(&plan, "Gadget", "broken")["error"];
    assert!(
        error["message"].as_str().unwrap().contains("spec.replicas.max: Forbidden: must be at least 5"),
        "{error:#}"
    );
    assert_eq!(error["line"], 10);
    assert_eq!(object(&execution, "Gadget", "sound")["asPlanned"], true);
    assert_exact(object(&plan, "Gadget", "sound"), None, &namespace.get(&address(&sound)).unwrap());
}
