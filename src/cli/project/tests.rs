use std::path::Path;

use serde_json::json;

use super::*;

fn clusters() -> Vec<ClusterInfo> {
    let cluster = |name: &str, env: &str| {
        let labels = json!({"env": env, "tier": "1"});
        let info = json!({"name": name, "namespace": "default", "default": false, "labels": labels});
        serde_json::from_value(info).unwrap()
    };
    vec![cluster("prod-eu", "production"), cluster("prod-us", "production"), cluster("stage", "staging")]
}

fn instances(text: &str) -> Result<Vec<Instance>, String> {
    let project = Project::parse(Path::new("kubeplan.yaml"), text.to_owned());
    project.and_then(|project| project.instances(&clusters())).map_err(|error| error.to_string())
}

fn lines(text: &str) -> Vec<String> {
    let line = |it: &Instance| {
        let texts: Vec<_> = it.paths().chain(&it.value).map(|path| path.text.as_str()).collect();
        format!("{} {} {}{}", it.stage, it.target, texts.join(" "), if it.options.prune { " prune" } else { "" })
    };
    instances(text).unwrap().iter().map(line).collect()
}

const SHOP: &str = "\
stages:
  - {name: staging, labels: {env: staging, tier: 1}}
  - {name: canary, clusters: prod-us}
  - name: rest
apps:
  - {name: base, files: base/$CLUSTER}
  - name: shop
    chart: chart
    namespace: shop
    values: all.yaml
    options: {prune: true}
    targets:
      - {clusters: 'prod-*', values: [prod.yaml], value: region=$CLUSTER}
      - {clusters: prod-eu, namespace: outlet}
      - {clusters: prod-eu, values: eu.yaml, options: {prune: false}}
      - {clusters: prod-eu, namespace: sale, values: sale.yaml}
";

#[test]
fn a_cluster_is_in_the_first_stage_that_selects_it_and_entries_add_up() {
    let expected = [
        "0 stage/default/base base/stage",
        "1 prod-us/default/base base/prod-us",
        "1 prod-us/shop/shop all.yaml prod.yaml region=prod-us prune",
        "2 prod-eu/default/base base/prod-eu",
        "2 prod-eu/outlet/shop all.yaml prod.yaml eu.yaml region=prod-eu",
        "2 prod-eu/sale/shop all.yaml prod.yaml eu.yaml sale.yaml region=prod-eu",
    ];
    assert_eq!(lines(SHOP), expected);
    for saved in [SHOP.replace('\n', "\r\n"), format!("\u{feff}{SHOP}"), format!("---\n{}", SHOP.trim_end())] {
        assert_eq!(lines(&saved), expected);
    }
}

#[test]
fn a_cluster_of_no_stage_gets_no_app() {
    assert_eq!(lines("stages: [{name: a, clusters: stage}]\napps: [{name: b, files: c}]"), ["0 stage/default/b c"]);
}

#[test]
fn mistakes_name_their_line() {
    let cases = [
        ("stages:", "stage:", "1: unknown setting `stage`; did you mean `stages`?"),
        ("env: staging", "env: stagin", "2: no cluster that you may use has the labels env=stagin, tier=1"),
        ("canary, clusters: prod-us", "canary, clusters: us", "3: there is no cluster \"us\"; you may use prod-eu,"),
        ("canary, clusters: prod-us", "canary, clusters: []", "3: the list is empty"),
        ("canary, clusters: prod-us", "canary, clusters: ", "3: expected a text, or a list of texts"),
        ("canary, clusters: prod-us", "canary, clusters: stage", "3: stage canary has no cluster"),
        ("name: canary", "name: staging", "3: two stages are named staging"),
        ("name: rest", "{name: rest, soak: soon}", "4: "),
        ("name: rest", "{name: rest, concurrency: 0}", "4: expected a whole number above zero"),
        ("  - name: rest\n", "", "12: this selects the cluster prod-eu, which is in no stage"),
        ("name: base", "name: Base", "6: "),
        ("name: base", "name: shop", "7: two apps are named shop"),
        (", files: base/$CLUSTER", "", "6: base has no `files`, `kustomize` or `chart` for the cluster prod-eu"),
        ("chart: chart", "files: chart", "10: this setting is for a chart"),
        ("namespace: shop", "namespace: a_b", "9: "),
        ("{prune: true}", "{prun: true}", "11: unknown option \"prun\"; the nearest known one is prune"),
        ("{prune: true}", "{prune: }", "11: expected a value"),
        ("{prune: true}", "{cluster: stage}", "11: the option cluster cannot be set here"),
        ("{prune: false}", "{prune: maybe}", "15: option prune: "),
        ("region=$CLUSTER", "region.yaml", "13: expected KEY=VALUE"),
        ("    chart: chart", "\tchart: chart", "7: not valid YAML"),
        (SHOP, "", "1: `stages` needs 1 to 50 entries"),
    ];
    for (right, wrong, expected) in cases {
        let message = instances(&SHOP.replacen(right, wrong, 1)).unwrap_err();
        assert!(message.starts_with(&format!("kubeplan.yaml:{expected}")), "{wrong}: {message}");
    }
}

#[test]
fn the_committed_schema_is_the_generated_one() {
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join("openapi/kubeplan.yaml.schema.json");
    let generated = serde_json::to_string_pretty(&schema()).unwrap() + "\n";
    if std::env::var_os("UPDATE_OPENAPI").is_some() {
        fs::write(&file, &generated).unwrap();
    }
    assert!(fs::read_to_string(file).is_ok_and(|it| it == generated), "run: UPDATE_OPENAPI=1 cargo test --lib schema");
}
