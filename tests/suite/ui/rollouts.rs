//! A rollout's page, and the forms that say when something runs.

use serde_json::json;

use super::browser::Browser;
use super::page_of;
use crate::harness::*;
use crate::rollouts::{Fleet, freeze, in_seconds, member, states};

#[test]
fn a_rollout_is_listed_once_approved_once_and_followed_in_its_grid() {
    let fleet = Fleet::start(&["canary", "prod-a", "prod-b", "prod-c"], "");
    fleet.execute(&fleet.approved("blue"));
    fleet.namespace("prod-b").delete("v1/configmaps/settings");
    let hostile = "<img src=x onerror=alert(1)>";
    let mut stages = fleet.stages(&config_map("settings", "green"), fleet.by_env());
    stages[1]["name"] = hostile.into();
    stages[0]["soak"] = "2s".into();
    let mail = fleet.server.plan(&config_map("mail", hostile), "cluster=prod-a&set=mail");
    stages[1]["plans"].as_array_mut().unwrap().push(mail["id"].clone());
    let rollout =
        fleet.server.author().post("/api/v1/rollouts", &json!({"title": "Release 2", "stages": stages})).expect(201);
    let page = format!("/rollouts/{}", rollout["id"].as_str().unwrap());
    let browser = Browser::start(&fleet.server);

    browser.open_as(&fleet.server.user("lead", &["approver", "executor"]), "/");
    assert_eq!(browser.run(&format!("return document.querySelectorAll('main a[href=\"{page}\"]').length")), 1);
    assert_eq!(browser.run("return document.querySelectorAll('main a[href^=\"/plans/0\"]').length"), 0);
    browser.is_accessible();
    browser.follow(&format!("main a[href=\"{page}\"]"));
    browser.sees("#unlike", "prod-b");
    browser.sees("#grid", hostile);
    assert_eq!(browser.texts(".fleet thead th"), ["Cluster", "shop", "mail"]);
    assert_eq!(browser.texts(".fleet th[scope=row]"), ["canary", "prod-a", "prod-b", "prod-c"]);
    browser.is_accessible();

    browser.follow("a.cell");
    assert_eq!(browser.path(), page_of(member(&rollout, 0, 0), ""));
    browser.is_accessible();
    browser.follow(&format!("main a[href=\"{page}\"]"));
    let chosen = || browser.value("[name=stage]");
    browser.run("review.stage.value = 'canary'; review.digest.value = 'other'");
    browser.follow("#approve");
    assert_eq!(chosen(), "canary", "a refusal does not widen the next try");
    browser.run("review.stage.value = ''");
    browser.follow("#approve");
    assert_eq!(browser.texts("#state"), ["Approved"]);
    browser.follow("#execute");
    browser.sees("#state", "Executed");
    assert_eq!(browser.texts("a.cell.good").len(), 5);
    browser.is_accessible();
    browser.open("/rollouts");
    browser.sees("main", "Release 2");
    browser.is_accessible();
    browser.is_untroubled();
}

#[test]
fn a_frozen_plan_says_so_and_can_be_scheduled_or_overridden() {
    let fleet = Fleet::start(&["prod"], &format!("policy: {{overrideGroups: [sre], {}}}", freeze("prod")));
    let plan = fleet.server.plan(&config_map("a", "1"), "");
    fleet.server.approve(&plan);
    let sre = fleet.server.token(&json!({"name": "on-call", "roles": ["executor"], "groups": ["sre"]}));
    let browser = Browser::start(&fleet.server);
    browser.open_as(&sre, &page_of(&plan, ""));
    browser.sees("main", "holidays");
    browser.run("document.querySelectorAll('details').forEach(it => it.open = true)");
    browser.is_accessible();
    browser.run(&format!("document.querySelector('[name=notBefore]').value = '{}'", &in_seconds(86_400)[..16]));
    browser.follow("#schedule");
    browser.sees("main", "is scheduled for");
    browser.is_accessible();

    let rollout = fleet.rollout("green");
    browser.open(&format!("/rollouts/{}", rollout["id"].as_str().unwrap()));
    browser.run("document.querySelectorAll('details').forEach(it => it.open = true)");
    browser.fill("[name=reason]", "The shop is down");
    browser.follow("#override");
    browser.sees("#state", "Executed");
    browser.sees("main", "The shop is down");
    assert_eq!(states(&fleet.read(&rollout)), "succeeded: succeeded");
    browser.is_accessible();
    browser.is_untroubled();
}
