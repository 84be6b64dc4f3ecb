//! A pull request's way with `kubeplan.yaml`: one command, one comment, one approval and one execution.

use serde_json::json;

use super::*;
use crate::cli::ci::{Ci, FIRST, Job, SECOND, on_both_forges};
use crate::cli::forge::{Kind, WRITER};
use crate::cli::{has, path_with};
use crate::engine::{deployment, text};

on_both_forges!(what_is_merged_must_be_what_was_approved);

const STAGES: &str = "stages: [{name: canary, labels: {env: canary}}, {name: prod}]\n";

/// `config` gives more settings, from the forge's API and the CI system's issuer.
fn start(kind: Kind, names: &[String], config: impl FnOnce(&str, &str) -> String) -> (Ci, Vec<Namespace>) {
    let namespaces: Vec<_> = names.iter().map(|_| Namespace::fresh()).collect();
    let entry = |(name, namespace): (&String, &Namespace)| json!({"name": name, "kubeconfig": namespace.kubeconfig, "labels": {"env": env(name)}});
    let clusters: Value = names.iter().zip(&namespaces).map(entry).collect();
    (Ci::start_with(kind, |api, issuer| format!("clusters: {clusters}\n{}", config(api, issuer))), namespaces)
}

fn start_small(kind: Kind, config: impl FnOnce(&str, &str) -> String) -> (Ci, Vec<Namespace>) {
    let started = start(kind, &["canary".into(), "prod".into()], config);
    started.0.checkout.write("kubeplan.yaml", &format!("{STAGES}apps: [{{name: shop, files: deploy}}]"));
    started
}

fn latest(ci: &Ci) -> Value {
    ci.server.author().get("/api/v1/rollouts").expect(200)["items"][0].take()
}

fn approve_latest(ci: &Ci) {
    approve(&ci.server.reviewer(), &latest(ci), None).expect(201);
}

#[test]
fn five_apps_on_thirty_targets_take_one_of_each_and_the_edited_target_is_read_first() {
    let names: Vec<_> = (1..=30).map(|n| format!("{}-{n:02}", if n <= 3 { "canary" } else { "prod" })).collect();
    let (ci, namespaces) = start(Kind::Github, &names, |_, _| String::new());
    let apps = "apps:
  - {name: web, files: apps/web, options: {prune: true}}
  - {name: api, files: apps/api}
  - {name: cart, files: apps/cart, options: {forceConflicts: true}}
  - {name: search, kustomize: apps/search}
  - {name: mail, chart: apps/mail, value: region=$CLUSTER}";
    ci.checkout.write("kubeplan.yaml", &format!("{STAGES}{apps}"));
    ci.checkout.write("apps/search/kustomization.yaml", "resources: [all.yaml]");
    ci.checkout.write("apps/mail/Chart.yaml", "apiVersion: v2\nname: mail\nversion: 0.1.0\n");
    ci.checkout.write("apps/mail/templates/region.yaml", &config_map("region", "{{ .Values.region }}"));
    let release = |version: &str| {
        for app in ["web", "api", "cart", "search", "mail"] {
            let manifests = text(&[deployment(app, json!({"image": format!("{app}:{version}")}))]);
            let folder = if app == "mail" { "mail/templates" } else { app };
            ci.checkout.write(&format!("apps/{folder}/all.yaml"), &(manifests + "\n" + &config_map(app, "blue")));
        }
    };
    let equipped = |job: Job| job.with("PATH", path_with(&[tool("kustomize"), tool("helm")]).to_str().unwrap());
    release("1");
    let installed = equipped(ci.pushed(FIRST)).run("rollout plan -o json").expect(0).json();
    approve_latest(&ci);
    ci.server.author().cli(&["rollout", "execute", installed["id"].as_str().unwrap()]).succeed();

    namespaces[16].patch("v1/configmaps/cart", &json!({"data": {"value": "red"}}));
    release("2");
    let printed = equipped(ci.pushed(SECOND)).run("rollout plan --comment").expect(0).stdout;
    let comment = ci.forge.only_comment().body;
    println!("{printed}\n{comment}");
    assert!(comment.len() < 65_536 && !comment.contains("shortened"), "{comment}");
    for text in [&printed, &comment] {
        let first_named = names.iter().filter_map(|name| Some((text.find(name)?, name))).min().unwrap().1;
        assert_eq!(first_named, "prod-17", "{text}");
        has(text, &["edited by hand", "data.value: red → blue (elsewhere: no change)"]);
        for app in ["web", "api", "cart", "search", "mail"] {
            let is_diff = |line: &&str| line.starts_with('+') && line.ends_with(&format!("image: {app}:2"));
            assert_eq!(text.lines().map(str::trim_start).filter(is_diff).count(), 1, "{app} is shown once:\n{text}");
        }
    }
    let statuses = ci.forge.data().statuses.clone();
    assert_eq!(statuses.iter().map(|it| [&it["context"], &it["state"]]).collect::<Vec<_>>(), [["kubeplan", "pending"]]);

    approve_latest(&ci);
    equipped(ci.merged()).run("rollout execute --pull-request auto --replan").expect(0);
    has(&ci.forge.only_comment().body, &["Rollout: executed"]);
    assert_eq!(ci.forge.last_status()["state"], "success");
    for (name, namespace) in names.iter().zip(&namespaces) {
        assert_eq!(namespace.get("apps/v1/deployments").unwrap().to_string().matches(":2\"").count(), 5, "{name}");
        assert_eq!(namespace.get("v1/configmaps/region").unwrap()["data"]["value"], **name);
    }
}

fn what_is_merged_must_be_what_was_approved(kind: Kind) {
    let (ci, namespaces) = start_small(kind, |_, _| String::new());
    let colour = |at: usize| namespaces[at].get("v1/configmaps/settings").map(|live| live["data"]["value"].clone());
    let execute = |more: &str| ci.merged().run(format!("rollout execute --pull-request auto {more}").trim());
    ci.set_colour("blue");
    ci.pushed(FIRST).run("rollout plan --comment").expect(0);
    has(&execute("").expect(1).stderr, &["has to be approved first"]);
    has(&ci.forge.only_comment().body, &["merged without an approved rollout"]);
    ci.pushed(FIRST).run("rollout wait --pull-request auto --timeout 1s").expect(3);
    approve_latest(&ci);
    ci.pushed(FIRST).run("rollout wait --pull-request auto --comment").expect(0);
    assert_eq!(ci.forge.last_status()["state"], "success");

    // Someone who only claims the pull request is passed over.
    let claim = ["rollout", "plan", "--repository", crate::cli::forge::REPOSITORY, "--pull-request", "7"];
    ci.server.author().cli(&claim).dir(ci.checkout.path()).succeed();

    let file =
        |stages: &str| ci.checkout.write("kubeplan.yaml", &format!("{stages}apps: [{{name: shop, files: deploy}}]"));
    file("stages: [{name: prod}]\n");
    has(&execute("").expect(1).stderr, &["moved canary/", "to stage prod"]);
    file(&STAGES.replace("{name: prod}", "{name: prod, tolerance: 1}"));
    has(&execute("").expect(1).stderr, &["settings of the stages"]);
    file(STAGES);
    ci.set_colour("green");
    has(&execute("").expect(1).stderr, &["changed canary/", "changed prod/", "--replan"]);
    has(&execute("--replan").expect(1).stderr, &["takes its place", "Once it is approved"]);
    has(&ci.forge.only_comment().body, &["no longer held", "value: green"]);
    assert_eq!([colour(0), colour(1)], [None, None]);

    approve(&ci.server.reviewer(), &latest(&ci), Some("canary")).expect(201);
    has(&execute("--replan").expect(3).stderr, &["goes on by itself"]);
    namespaces[1].apply("v1/configmaps/settings", &config_map("settings", "green").replace("value", "other"));
    approve_latest(&ci);
    has(&execute("--replan").expect(1).stderr, &["is stale", "planned again"]);
    approve_latest(&ci);
    execute("--replan").expect(0);
    has(&execute("--replan").expect(0).stderr, &["nothing to start"]);
    assert_eq!([colour(0), colour(1)], [Some("green".into()), Some("green".into())]);
}

#[test]
fn the_service_keeps_the_one_comment_up_to_date() {
    let (ci, _namespaces) = start_small(Kind::Github, |api, issuer| {
        format!("forges: [{{kind: github, url: '{api}', issuer: '{issuer}', repositories: [shop/*], token: {WRITER}}}]")
    });
    ci.forge.data().tokens_are_personal = true;
    let shows = |state: &str, words: &str| {
        wait_until(words, || {
            let status = ci.forge.data().statuses.last().cloned();
            status.is_some_and(|it| it["state"] == state)
                && ci.forge.own_comments().iter().any(|it| it.body.contains(words))
        });
    };
    ci.set_colour("blue");
    has(&ci.pushed(FIRST).run("rollout plan --comment").expect(0).stderr, &["The service keeps"]);
    shows("pending", "value: blue");
    approve_latest(&ci);
    shows("success", "Rollout: approved");
    ci.server.author().post(&path(&latest(&ci), "/executions"), &Value::Null).expect(202);
    shows("success", "Rollout: executed");
    ci.forge.only_comment();
    assert!(ci.forge.data().statuses.iter().all(|status| status["context"] == "kubeplan"));
}

#[test]
fn a_merge_queue_checks_the_approved_rollout_and_plans_nothing() {
    let (ci, _namespaces) = start_small(Kind::Github, |_, _| String::new());
    let event = json!({"merge_group": {"head_ref": "refs/heads/gh-readonly-queue/main/pr-7-0a1b"}});
    let queued = || ci.job(SECOND, &event).run("rollout plan --comment");
    ci.set_colour("blue");
    let planned = ci.pushed(FIRST).run("rollout plan --comment -o json").expect(0).json();
    has(&queued().expect(1).stderr, &["is pending"]);
    approve_latest(&ci);
    queued().expect(0);
    assert_eq!([&ci.forge.last_status()["sha"], &ci.forge.last_status()["state"]], [SECOND, "success"]);
    ci.set_colour("green");
    has(&queued().expect(1).stderr, &["changed prod/"]);
    assert_eq!(ci.forge.last_status()["state"], "failure");
    assert_eq!(latest(&ci)["id"], planned["id"]);
}

#[test]
fn a_pull_request_that_touches_no_app_gets_a_green_status_and_merges() {
    let (ci, _namespaces) = start_small(Kind::Github, |_, _| String::new());
    ci.set_colour("blue");
    let base = super::files::commit(&ci.checkout);
    ci.checkout.write("README.md", "Words");
    let side = json!({"sha": base, "repo": {"full_name": crate::cli::forge::REPOSITORY}});
    let job = ci.job(FIRST, &json!({"pull_request": {"number": 7, "head": side, "base": side}}));
    job.run("rollout plan --comment --since auto").expect(0);
    assert_eq!(states(&latest(&ci)), "empty: ");
    assert_eq!(ci.forge.last_status()["state"], "success");
    let merged = ci.job(crate::cli::forge::MERGE, &json!({"ref": "refs/heads/main", "before": base}));
    merged.run("rollout execute --pull-request auto --since auto --replan").expect(0);
}
