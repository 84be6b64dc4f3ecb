//! Random objects and edits, planned and executed round after round.

use fastrand::Rng;
use serde_json::{Value, json};

use super::exact::assert_exact;
use super::kinds::{KINDS, Recipe};
use super::{address, items, seed, stream};
use crate::harness::*;

const ROUNDS: usize = 5;

/// `made_by` is the manager that creates the objects, if kubeplan is to find them there.
fn plans_are_true(options: &str, made_by: Option<&str>) {
    let namespace = Namespace::fresh();
    let server = Server::start(&namespace);
    let mut random = Rng::with_seed(seed() + options.len() as u64);
    let names = KINDS.iter().flat_map(|kind| ["a", "b"].map(|name| (*kind, name.to_owned())));
    let mut recipes: Vec<_> = names.map(|(kind, name)| Recipe::new(kind, name, &mut random)).collect();
    if let Some(manager) = made_by {
        for recipe in &mut recipes {
            let manifest = recipe.manifest();
            let collection = namespace.path(address(&manifest).rsplit_once('/').unwrap().0);
            namespace.cluster.api().post(&format!("{collection}?fieldManager={manager}"), &manifest).expect(201);
            recipe.edit(&mut random);
        }
    }
    let mut patched = 0;
    for round in 0..ROUNDS {
        println!("seed {}, round {round}", seed());
        let mut manifests: Vec<_> = recipes.iter_mut().map(Recipe::manifest).collect();
        let live = |manifests: &[Value]| manifests.iter().map(|one| namespace.get(&address(one))).collect::<Vec<_>>();
        let (before, ordered) = (live(&manifests), manifests.clone());

        let plan = server.plan(&stream(&manifests), options);
        random.shuffle(&mut manifests);
        let shuffled = server.plan(&stream(&manifests), options);
        assert_eq!(live(&ordered), before, "planning wrote to the cluster");
        assert_eq!(listing(&shuffled), listing(&plan));
        assert_eq!(shuffled["digest"], plan["digest"]);
        assert_eq!(plan["summary"]["error"], 0, "{:#?}", having(&plan, |action| action == "error"));

        server.approve(&shuffled);
        let execution = server.execute(&shuffled);
        assert_eq!(execution["state"], "succeeded", "{execution:#}");
        for ((manifest, before), after) in ordered.iter().zip(&before).zip(live(&ordered)) {
            let (kind, name) = (manifest["kind"].as_str().unwrap(), manifest["metadata"]["name"].as_str().unwrap());
            println!("{manifest}");
            assert_exact(object(&plan, kind, name), before.as_ref(), &after.unwrap());
            assert_ne!(object(&execution, kind, name)["asPlanned"], false, "{kind} {name}");
        }
        let next = server.plan(&stream(&manifests), options);
        assert_eq!(having(&next, |action| action != "unchanged"), [&Value::Null; 0], "the next plan is not empty");

        patched += plan["summary"]["patch"].as_u64().unwrap();
        recipes.iter_mut().for_each(|recipe| recipe.edit(&mut random));
        for manifest in &manifests[..4] {
            namespace.patch(&address(manifest), &json!({"metadata": {"labels": {"seen": round.to_string()}}}));
        }
    }
    assert!(patched >= 40, "only {patched} edits changed anything");
}

fn listing(plan: &Value) -> Vec<[&Value; 2]> {
    items(&plan["objects"]).iter().map(|object| [&object["kind"], &object["name"]]).collect()
}

fn having(plan: &Value, action: impl Fn(&Value) -> bool) -> Vec<&Value> {
    items(&plan["objects"]).iter().filter(|object| action(&object["action"])).collect()
}

#[test]
fn applied_objects_change_as_planned() {
    plans_are_true("", None);
}

#[test]
fn adopted_objects_change_as_planned() {
    plans_are_true("title=Adoption", Some("kubectl-client-side-apply"));
}

#[test]
fn patched_objects_change_as_planned() {
    plans_are_true("strategy=patch", None);
}

#[test]
fn updated_objects_change_as_planned() {
    plans_are_true("strategy=update", None);
}
