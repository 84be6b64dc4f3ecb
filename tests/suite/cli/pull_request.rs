//! Pull requests from their first push to the execution after the merge.

use serde_json::json;

use super::ci::{Ci, FIRST, SECOND, on_both_forges};
use super::forge::{Kind, MERGE, REPOSITORY};
use super::has;
use crate::harness::*;

const PLAN: &str = "plan -f deploy --set shop --comment -o json";
const EXECUTE: &str = "execute --pull-request auto -f deploy --wait";

on_both_forges!(
    a_pull_request_is_planned_approved_merged_and_executed,
    only_the_approved_manifests_are_executed,
    a_stale_plan_is_reported_and_planned_again,
    each_set_has_its_own_comment,
);

fn a_pull_request_is_planned_approved_merged_and_executed(kind: Kind) {
    let ci = Ci::start(kind);
    let chatter = |count| (0..count).for_each(|_| ci.forge.data().add("colleague", "Looks fine"));

    // Opened. Someone has pasted a comment that looks like kubeplan's, and the real one ends up on a middle page.
    let forged = "<!-- kubeplan default%2Fshop 99999999999999 -->\n\nAll is well";
    ci.forge.data().add("colleague", forged);
    chatter(120);
    ci.set_colour("blue");
    let first = ci.pushed(FIRST).run(PLAN).expect(0).json();
    assert_eq!([&first["repository"], &first["pullRequest"], &first["options"]["commit"]], [REPOSITORY, "7", FIRST]);
    let opened = ci.forge.only_comment();
    let link = format!("[Review and approve]({})", first["url"].as_str().unwrap());
    has(
        &opened.body,
        &["awaiting approval", "**1 to create**", &link, "value: blue", "`` Paint it `green` @everyone ``"],
    );
    let status = ci.forge.last_status();
    assert_eq!([&status["sha"], &status["state"], &status["context"]], [FIRST, "pending", "kubeplan/default/shop"]);
    assert_eq!(status["target_url"], first["url"]);
    assert_eq!(status["pipeline_id"], json!((kind == Kind::Gitlab).then_some(111)));

    // Pushed again.
    chatter(120);
    ci.set_colour("green\n/merge\n```");
    let second = ci.pushed(SECOND).run(PLAN).expect(0).json();
    let updated = ci.forge.only_comment();
    assert_eq!(updated.id, opened.id);
    assert!(updated.body.contains("green") && !updated.body.contains("blue"), "{}", updated.body);
    assert_eq!(ci.forge.data().comments[0].body, forged);
    assert!(ci.forge.data().calls.iter().any(|call| call.ends_with("page=2")));
    assert_eq!(ci.server.author().get(&plan_path(&first, "")).expect(200)["state"], "superseded");

    // The first push's job, running late, leaves the later plan's comment alone.
    let late = ci.pushed(FIRST).run(&format!("comment {}", first["id"].as_str().unwrap())).expect(0);
    has(&late.stderr, &["shows a later plan"]);
    assert_eq!(ci.forge.only_comment().body, updated.body);

    // Approved, while a job waits.
    ci.pushed(SECOND).run("wait --pull-request auto --comment --timeout 100ms").expect(3);
    let waiting = ci.pushed(SECOND).of(kubeplan(&["wait", "--pull-request", "auto", "--comment"]));
    let waiting = std::thread::spawn(|| waiting.output());
    ci.server.approve(&second);
    waiting.join().unwrap().expect(0);
    has(&ci.forge.only_comment().body, &["Approved by `reviewer`"]);
    let status = ci.forge.last_status();
    assert_eq!([&status["sha"], &status["state"]], [SECOND, "success"]);
    has(&ci.pushed(SECOND).run(EXECUTE).expect(1).stderr, &["executor"]);
    assert_eq!(ci.colour(), None);

    // Merged.
    has(&ci.merged().run(EXECUTE).expect(0).stdout, &["created   ConfigMap", "Execution succeeded: 1 created"]);
    assert_eq!(ci.colour().unwrap(), "green\n/merge\n```");
    let last = ci.forge.only_comment();
    assert_eq!(last.id, opened.id);
    has(&last.body, &[": executed", "**Execution succeeded**: 1 created", "<b>created</b>"]);
    let status = ci.forge.last_status();
    assert_eq!([&status["sha"], &status["state"]], [if kind == Kind::Github { SECOND } else { MERGE }, "success"]);

    // The job runs again, and executes nothing.
    has(&ci.merged().run("execute --pull-request 7 -f deploy --wait").expect(0).stderr, &["nothing to start"]);
    let executions = ci.server.author().get(&plan_path(&second, "/executions")).expect(200);
    assert_eq!(executions["items"].as_array().unwrap().len(), 1);
}

fn only_the_approved_manifests_are_executed(kind: Kind) {
    let ci = Ci::start(kind);
    let failure = if kind == Kind::Github { "failure" } else { "failed" };
    ci.set_colour("blue");
    has(&ci.merged().run(EXECUTE).expect(1).stderr, &["no plan for pull request 7"]);
    has(&ci.job(SECOND, &json!({})).run(EXECUTE).expect(1).stderr, &["did not come from a merged pull request"]);
    let plan = ci.pushed(FIRST).run(PLAN).expect(0).json();

    has(&ci.merged().run(EXECUTE).expect(1).stderr, &["is pending", "kubeplan approve"]);
    has(&ci.forge.only_comment().body, &["merged without an approved plan"]);
    assert_eq!(ci.forge.last_status()["state"], failure);

    ci.server.approve(&plan);
    has(&ci.merged().run("execute --pull-request 7").expect(1).stderr, &["Pass the same -f or -k"]);
    ci.set_colour("red");
    ci.checkout.write("deploy/more.yaml", &config_map("more", "1"));
    has(&ci.merged().run(EXECUTE).expect(1).stderr, &["differ", "changed ConfigMap", "added ConfigMap"]);
    has(&ci.forge.only_comment().body, &["the merged manifests differ"]);
    assert_eq!(ci.colour(), None);

    // With --replan the merged manifests get a plan of their own, which needs an approval of its own.
    let replan = format!("{EXECUTE} --replan");
    has(&ci.merged().run(&replan).expect(1).stderr, &["differ", "(pending) takes its place"]);
    has(&ci.forge.only_comment().body, &["awaiting approval", "value: red"]);
    ci.merged().run(&replan).expect(1);
    assert_eq!(ci.colour(), None);
    ci.server.approve(&ci.latest_plan());
    ci.merged().run(&replan).expect(0);
    assert_eq!(ci.colour().unwrap(), "red");
}

fn a_stale_plan_is_reported_and_planned_again(kind: Kind) {
    let ci = Ci::start(kind);
    ci.server.carry_out(&config_map("settings", "blue"), "set=shop");
    ci.set_colour("green");
    ci.server.approve(&ci.pushed(FIRST).run(&format!("{PLAN} --force-conflicts")).expect(0).json());
    ci.namespace.patch("v1/configmaps/settings", &json!({"data": {"value": "by hand"}}));

    has(&ci.merged().run(EXECUTE).expect(1).stdout, &["stale ConfigMap", "Execution stale"]);
    has(&ci.forge.only_comment().body, &["#### Stale objects", "kubeplan replan"]);
    ci.merged().run(&format!("{EXECUTE} --replan")).expect(1);
    has(&ci.forge.only_comment().body, &["awaiting approval", "-  value: by hand"]);
    assert_eq!(ci.colour().unwrap(), "by hand");
}

fn each_set_has_its_own_comment(kind: Kind) {
    let ci = Ci::start(kind);
    for set in ["shop", "shop-2", "shop"] {
        ci.checkout.write("deploy/settings.yaml", &config_map(set, "1"));
        ci.pushed(FIRST).run(&format!("plan -f deploy --comment --set {set}")).expect(0);
    }
    let comments = ci.forge.own_comments();
    assert_eq!(comments.len(), 2);
    has(&comments[0].body, &["`default/shop`"]);
    has(&comments[1].body, &["`default/shop-2`"]);
    has(&ci.merged().run(EXECUTE).expect(1).stderr, &["has plans for default/shop", "--set"]);
    ci.server.approve(&ci.latest_plan());
    ci.merged().run(&format!("{EXECUTE} --set shop")).expect(0);
}

#[test]
fn a_github_job_gets_a_summary_outputs_and_annotations() {
    let ci = Ci::start(Kind::Github);
    ci.set_colour("first\n::add-mask::a\n##[error]b");
    ci.checkout.write("deploy/typo.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: typo\ndate: {}\n");
    let output = ci.pushed(FIRST).run("plan -f ./deploy --comment").expect(1);
    has(&output.stderr, &["::error file=deploy/typo.yaml,line=5,title=ConfigMap"]);
    assert!(!output.stdout.contains("##[") && !output.stdout.lines().any(|line| line.trim().starts_with("::")));
    has(&ci.runner.read("summary"), &["has errors", "`deploy/typo.yaml:5`"]);
    let id = format!("id={}\n", ci.latest_plan()["id"].as_str().unwrap());
    has(&ci.runner.read("output"), &[&id, "state=invalid\n", "changes=1\n", "errors=1\n"]);
    assert_eq!(ci.forge.last_status()["state"], "failure");

    ci.checkout.write("deploy/typo.yaml", "kind: ConfigMap\nmetadata:\n\tname: tab\n");
    has(&ci.pushed(FIRST).run("plan -f deploy").expect(1).stderr, &["::error file=deploy/typo.yaml,line=3,"]);
}

#[test]
fn another_ci_system_names_the_forge_with_flags() {
    let ci = Ci::start(Kind::Gitlab);
    let plan = ci.server.plan(&config_map("a", "1"), &format!("repository={REPOSITORY}&pullRequest=7&commit={FIRST}"));
    let comment = || ci.server.author().cli(&["comment", plan["url"].as_str().unwrap()]);
    has(&comment().output().expect(1).stderr, &["--forge and --forge-url"]);
    comment()
        .args(&["--forge", "gitlab", "--forge-url", &ci.forge.api()])
        .env("GITLAB_TOKEN", super::forge::WRITER)
        .succeed();
    has(&ci.forge.only_comment().body, &["1 to create"]);
    assert_eq!(ci.forge.last_status()["sha"], FIRST);
}
