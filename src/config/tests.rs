use super::*;

fn parse(text: &str) -> Result<Config, String> {
    Config::parse(text, Path::new("/etc/kubeplan/config.yaml")).map_err(|error| error.to_string())
}

#[test]
fn an_empty_file_gives_the_defaults() {
    for text in ["", "# nothing yet\n", "---\n", "{}"] {
        let config = parse(text).unwrap();
        assert_eq!(format!("{config:?}"), format!("{:?}", Config::load(None).unwrap()));
        assert_eq!((config.default_cluster.as_str(), config.clusters.len()), ("default", 1));
    }
}

#[test]
fn paths_are_relative_to_the_file() {
    let config = parse("clusters: [{name: a, kubeconfig: a.yaml}, {name: b, kubeconfig: /b.yaml}]").unwrap();
    let paths: Vec<_> = config.clusters.iter().filter_map(|cluster| cluster.kubeconfig.as_deref()).collect();
    assert_eq!(paths, [Path::new("/etc/kubeplan/a.yaml"), Path::new("/b.yaml")]);
    assert_eq!(config.default_cluster, "a");
}

/// The line with the mistake ends in `#` and a part of the message.
#[test]
fn every_mistake_is_reported_with_its_line() {
    let oidc = "oidc:\n  issuer: https://id.test\n  clientId: a\n  rules:\n";
    let ci = "ci:\n- kind: github\n  rules:\n  - roles: [planner]\n";
    let hook = "notifications:\n- name: a\n  url: https://hooks.test\n";
    let rule = "policy:\n  require:\n  - name: a\n    approvals: 1\n";
    let mut wrong = Vec::new();
    for text in [
        "policy:\n  freezes:\n  - {name: a, from: Fri 16:00, until: Mon 08:00, timeZone: Europe/Bonn} #time zone",
        "policy:\n  freezes:\n  - {name: a, from: Fri 16:00, until: Mon 08:00} #timeZone",
        "policy:\n  freezes:\n  - {name: a, from: 2030-02-01, until: 2030-01-01, timeZone: UTC} #must end after",
        "policy:\n  promotions:\n  - name: a\n    clusters: [default]\n    after: [staging] #no cluster has this name",
        "jobs: {}\nplan: {} #unknown setting `plan`; did you mean `plans`?",
        "jobs: {}\nstorage: {} #expected one of: publicUrl, clusters",
        "jobs: {}\nplans: #key: value",
        "jobs: {}\n\tplans: {} #not valid YAML",
        "policy:\n  approvals: two #whole number",
        "plans:\n  retention: 7d\n  expireafter: 1d #expireAfter",
        "plans:\n  retention: 7d\n  expireAfter: soon #such as 30s",
        "plans:\n  retention: 7d\n  expireAfter: 0s #above zero",
        "plans:\n  retention: 7d\n  retention: 8d #given twice",
        "metrics: {}\njobs:\n  lease: 5ms #at least 1s",
        "jobs: {}\npublicUrl: https://a.test/kubeplan #without a path",
        "jobs: {}\npublicUrl: https://me:pw@a.test #without a path",
        "jobs: {}\nmetrics:\n  public: maybe #true or false",
        "jobs: {}\nlimits:\n  requestsPerSecond: 0 #above zero",
        "jobs: {}\nlimits:\n  memory: 640 #at least 16Mi",
        "jobs: {}\nlimits:\n  memory: 1GB #such as 640Mi",
        "jobs: {}\nextraCaFile: no-such-file #cannot read",
        "jobs: {}\nextraCaFile: /dev/null #not valid PEM",
        "jobs: {}\nforges:\n- {kind: github, repositories: [acme/shop]} #needs a token",
        "jobs: {}\nforges:\n- {kind: gitea, token: t, repositories: [acme/shop]} #the url of its API",
        "trustedProxies:\n- 10.0.0.1\n- 10.0.0.0/33 #a network",
        "clusters:\n- name: a\n- name: a #used twice",
        "clusters:\n- name: a\n- name: a b #letters, digits",
        "clusters:\n- name: a\n- context: b #`name` is missing",
        "clusters: [{name: a}, {name: b}]\ndefaultCluster: c #the clusters are: a, b",
        "oidc:\n  clientId: a\n  issuer: http://id.test #https://",
        &format!("{oidc}  - {{groups: [a], roles: [viewer]}}\n  - roles: [admin] #groups or users"),
        &format!("{oidc}  - groups: [a]\n    roles: [aprover] #approver"),
        &format!("{oidc}  - groups: [a]\n    roles: [] #at least one role"),
        &format!("{oidc}  - groups: [a]\n    roles: [admin]\n    namespaces: [] #select nothing"),
        &format!("{oidc}  - groups: [a]\n    roles: [admin]\n    namespaces: #expected a list"),
        &format!("{ci}    claims: {{ref: refs/heads/main}} #anyone's job"),
        &format!("{ci}    claims: {{repository: 'acme*'}} #anyone's job"),
        &format!("{ci}    claims: {{repository: [acme/shop, '*']}} #anyone's job"),
        &format!("{ci}    claims: {{repository: '*/shop'}} #can only end"),
        &format!("{ci}    claims: {{repository_id: 4}}\n- {{kind: github, rules: []}} #listed twice"),
        &format!("{rule}    clusters:\n    - default\n    - prod #no cluster has this name"),
        &format!("{rule}    risks: [dataloss] #dataLoss"),
        &format!("{rule}    namespaces: [a, '*-prod'] #entry 2"),
        "policy:\n  allowSelfApproval: true\n  approvals: 0 #above zero",
        "jobs: {}\nnotifications:\n- name: a #needs a secret\n  url: https://hooks.test",
        "notifications:\n- name: a\n  url: hooks.test #https:// URL",
        &format!("{hook}  secret: {{env: KUBEPLAN_NO_SUCH_VARIABLE}} #is not set"),
        &format!("{hook}  secret: {{file: /no/such/file}} #cannot read"),
        &format!("{hook}  secret: 1234 #a quoted string"),
        &format!("{hook}  format: slack\n  events: [approved] #decided"),
    ] {
        let marked = text.lines().zip(1..).find_map(|(line, number)| Some((number, line.split_once(" #")?.1)));
        let (line, part) = marked.unwrap();
        let error = parse(text).err().unwrap_or_default();
        if !error.starts_with(&format!("/etc/kubeplan/config.yaml, line {line}: ")) || !error.contains(part) {
            wrong.push(format!("{text}\n=> {error}\n"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn a_secret_in_the_wrong_place_is_not_repeated() {
    let example = include_str!("../../examples/config.yaml");
    let lines: Vec<_> = example.lines().filter(|line| !line.trim_start().starts_with('#')).collect();
    let text = lines.join("\n").replace("{env: ", "https://hooks.test/{");
    assert_eq!(parse(&text).err(), None);
    let lines: Vec<_> = text.lines().collect();
    for (at, line) in lines.iter().enumerate() {
        let indent = &line[..line.len() - line.trim_start().len()];
        let key = line.split_once(':').map_or(*line, |(key, _)| key);
        for secret in ["s3cr3t/S3CR3T", "s3cr3t`s3cr3t\"s3cr3t"] {
            let values = ["S", "[S]", "{S}", "{env: S}", "{file: /S}", "\"S", "*S", "!S x", "!!int S", "S: S"];
            let keys = [format!("{indent}{secret}: 1"), format!("{indent}{secret}: 1\n{indent}{secret}: 1")];
            for changed in values.map(|value| format!("{key}: {}", value.replace('S', secret))).into_iter().chain(keys)
            {
                let text = [&lines[..at], &[&changed], &lines[at + 1..]].concat().join("\n");
                let error = parse(&text).err().unwrap_or_default();
                assert!(!error.contains("s3cr3t"), "{changed}\n=> {error}");
            }
        }
    }
}

#[test]
fn secrets_are_read_from_files_and_never_printed() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "s3cr3t\n").unwrap();
    let text = format!("notifications: [{{name: a, url: 'https://s3cr3t.test', secret: {{file: {:?}}}}}]", file.path());
    let config = parse(&text).unwrap();
    assert_eq!(config.notifications[0].secret.as_ref().unwrap().expose(), "s3cr3t");
    assert!(!format!("{config:?}").contains("s3cr3t"));
}
