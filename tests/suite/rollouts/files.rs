//! `kubeplan rollout` in a checkout.

use serde_json::json;

use super::*;
use crate::cli::{Checkout, has, path_with};

/// Commits everything, and gives the commit.
pub fn commit(checkout: &Checkout) -> String {
    let git = "git -c user.name=test -c user.email=test@example.com";
    let script = format!("git init -q && git add -A && {git} commit -q --allow-empty -m All && git rev-parse HEAD");
    Run::new("sh").args(&["-c", &script]).dir(checkout.path()).succeed().trim().to_owned()
}

fn run(who: &Client, checkout: &Checkout, words: &str) -> Output {
    let run = who.cli(&["rollout"]).args(&words.split(' ').collect::<Vec<_>>());
    run.env("PATH", path_with(&[tool("kustomize"), tool("helm")])).dir(checkout.path()).output()
}

#[test]
fn since_plans_only_the_apps_that_a_change_can_reach() {
    let fleet = Fleet::start(&["prod"], "");
    let checkout = Checkout::new();
    let file = "stages: [{name: all}]
apps:
  - {name: plain, files: plain}
  - {name: built, kustomize: overlays/$CLUSTER}
  - {name: chart, chart: chart, values: ../values/$CLUSTER.yaml}
";
    checkout.write("fleet/kubeplan.yaml", file);
    checkout.write("fleet/plain/a.yaml", &config_map("a", "1"));
    checkout.write("fleet/plain/b.yaml", &config_map("b", "1"));
    checkout.write("shared/c.yaml", &config_map("c", "1"));
    std::os::unix::fs::symlink("../../shared/c.yaml", checkout.path().join("fleet/plain/c.yaml")).unwrap();
    checkout.write("fleet/overlays/prod/kustomization.yaml", "resources: [../../../base]");
    checkout.write("base/kustomization.yaml", "resources: [d.yaml]");
    checkout.write("base/d.yaml", &config_map("d", "1"));
    checkout.write("fleet/chart/Chart.yaml", "apiVersion: v2\nname: chart\nversion: 0.1.0\n");
    checkout.write("fleet/chart/templates/e.yaml", &config_map("e", "{{ .Values.colour }}"));
    checkout.write("values/prod.yaml", "colour: blue");
    let apps_after = |change: &dyn Fn()| {
        let before = commit(&checkout);
        change();
        let output =
            run(&fleet.server.author(), &checkout, &format!("plan -f fleet/kubeplan.yaml -o json --since {before}"));
        let output = output.expect(0);
        let rollout = if output.stdout.is_empty() { json!({"stages": [{"members": []}]}) } else { output.json() };
        crate::engine::each(&rollout["stages"][0]["members"], "set")
    };
    let write = |name: &str, text: &str| drop(checkout.write(name, text));
    assert_eq!(apps_after(&|| write("fleet/plain.md", "Words")), "");
    assert_eq!(apps_after(&|| write("fleet/plain/new é.yaml", &config_map("new", "1"))), "plain");
    assert_eq!(apps_after(&|| std::fs::remove_file(checkout.path().join("fleet/plain/b.yaml")).unwrap()), "plain");
    assert_eq!(apps_after(&|| write("shared/c.yaml", &config_map("c", "2"))), "plain");
    assert_eq!(apps_after(&|| write("base/d.yaml", &config_map("d", "2"))), "built");
    assert_eq!(apps_after(&|| write("values/prod.yaml", "colour: green")), "chart");
    assert_eq!(apps_after(&|| write("fleet/kubeplan.yaml", &format!("{file}# More\n"))), "plain built chart");

    let plain = checkout.path().join("fleet/plain");
    let link_to = |folder: &str| {
        let _ = std::fs::remove_file(&plain);
        std::os::unix::fs::symlink(folder, &plain).unwrap();
    };
    std::fs::rename(&plain, checkout.path().join("fleet/v1")).unwrap();
    link_to("v1");
    write("fleet/v2/a.yaml", &config_map("a", "2"));
    write("fleet/kubeplan.yaml", &file.replace("files: plain", "files: plain/a.yaml"));
    assert_eq!(apps_after(&|| link_to("v2")), "plain");

    commit(&checkout);
    std::fs::remove_dir_all(checkout.path().join("base")).unwrap();
    let broken = run(&fleet.server.author(), &checkout, "plan -f fleet/kubeplan.yaml --since HEAD").expect(1);
    has(&broken.stdout, &["built on prod: Not planned"]);

    let refusal = |words: &str| run(&fleet.server.author(), &checkout, words).expect(1).stderr;
    has(&refusal("plan -f fleet/kubeplan.yaml --since nowhere"), &["git finds no commit \"nowhere\""]);
    has(&refusal("plan -f fleet/kubeplan.yaml --app shop"), &["The apps are built, chart, plain."]);
    has(&refusal("plan"), &["there is no file kubeplan.yaml"]);
    std::fs::remove_file(checkout.path().join("values/prod.yaml")).unwrap();
    has(
        &refusal("plan -f fleet/kubeplan.yaml --since HEAD"),
        &["fleet/kubeplan.yaml:5: there is no file", "prod.yaml"],
    );
}

#[test]
fn an_unreachable_cluster_is_one_line_and_hides_nothing_else() {
    let fleet = Fleet::start(&["canary", "prod-a", "prod-b", "prod-c"], "");
    let checkout = Checkout::new();
    let file = |tolerance: usize| {
        let stages = format!("stages: [{{name: canary, clusters: canary}}, {{name: prod, tolerance: {tolerance}}}]");
        let apps = "apps: [{name: shop, files: shop.yaml}, {name: mail, files: mail/$CLUSTER.yaml}]";
        checkout.write("kubeplan.yaml", &format!("{stages}\n{apps}"));
    };
    checkout.write("shop.yaml", &config_map("settings", "green"));
    for cluster in ["canary", "prod-a", "prod-b"] {
        checkout.write(&format!("mail/{cluster}.yaml"), &config_map("mail", "1"));
    }
    checkout.write("mail/prod-c.yaml", "kind: [");
    fleet.proxy("prod-b").before(|_| Some(Fault::LoseRequest));
    let author = fleet.server.author();

    file(0);
    let comment = run(&author, &checkout, "plan -o markdown").expect(1).stdout;
    println!("{comment}");
    assert_eq!(comment.matches("cannot be reached").count(), 1, "{comment}");
    has(&comment, &["`prod-b` cannot be reached", "mail/prod-c.yaml", "value: green"]);

    file(3);
    let rollout = run(&author, &checkout, "plan -o json").expect(0).json();
    let id = rollout["id"].as_str().unwrap();
    has(
        &run(&fleet.server.reviewer(), &checkout, &format!("approve {id}")).expect(0).stdout,
        &["value: green", "approved"],
    );
    println!("{}", run(&author, &checkout, &format!("execute {id}")).expect(1).stdout);
    assert_eq!(fleet.colours(), "green green - green");

    // An outage while comparing replaces nothing, and once it is over the targets without a plan get one.
    let again = format!("execute {id} -f kubeplan.yaml --replan");
    checkout.write("shop.yaml", "kind: [");
    has(&run(&author, &checkout, &again).expect(1).stderr, &["cannot compare"]);
    checkout.write("shop.yaml", &config_map("settings", "green"));
    checkout.write("mail/prod-c.yaml", &config_map("mail", "1"));
    fleet.mend("prod-b");
    has(&run(&author, &checkout, &again).expect(1).stderr, &["targets without a plan", "(pending) takes its place"]);
}

#[test]
fn every_verb_takes_a_rollouts_short_id_or_page() {
    let fleet = Fleet::start(&["canary", "prod"], "");
    let (author, reviewer, checkout) = (fleet.server.author(), fleet.server.reviewer(), Checkout::new());
    let rollout = fleet.rollout("green");
    let (id, page) = (rollout["id"].as_str().unwrap(), rollout["url"].as_str().unwrap());
    let short = &id[id.len() - 8..];
    let says = |who, words: String, parts: &[&str]| has(&run(who, &checkout, &words).expect(0).stdout, parts);
    says(&reviewer, "list --awaiting-me".into(), &[id, "Paint it"]);
    says(&reviewer, format!("show {page}"), &["value: green", "Stage 2"]);
    run(&reviewer, &checkout, &format!("approve {short} --digest other")).expect(1);
    says(&reviewer, format!("approve {short} --stage canary"), &["canary: approved", "prod: pending"]);
    has(&run(&author, &checkout, &format!("execute {short} --app shop")).expect(1).stderr, &["as a whole"]);
    has(&run(&author, &checkout, &format!("execute {short}")).expect(3).stdout, &["succeeded canary/"]);
    says(&author, format!("replan {short} --cluster prod"), &["prod: pending"]);
    says(&reviewer, format!("reject {short} -m No"), &["prod: rejected", "Rejected by: reviewer: No"]);
    run(&author, &checkout, &format!("wait {short} --until ended")).expect(1);
    let revert = run(&author, &checkout, &format!("revert {short} -o json")).expect(0).json();
    says(&author, format!("cancel {}", revert["id"].as_str().unwrap()), &["cancelled"]);
    assert_eq!(run(&author, &checkout, "schema").expect(0).json()["required"], json!(["stages", "apps"]));
}
