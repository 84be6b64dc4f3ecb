use serde_json::{Value, json};

use super::*;

const ONE_PATCH: Summary = Summary { create: 0, patch: 1, replace: 0, delete: 0, unchanged: 3, error: 0 };
const DATA_LOSS: &[RiskCount] = &[RiskCount { kind: RiskKind::DataLoss, count: 1 }];

fn policy(written: Value) -> Policy {
    serde_json::from_value(written).unwrap()
}

fn list(names: &str) -> Vec<String> {
    names.split_whitespace().map(str::to_owned).collect()
}

fn subject(namespaces: &[String]) -> Subject<'_> {
    Subject {
        cluster: "prod",
        namespaces,
        cluster_scoped: false,
        summary: &ONE_PATCH,
        risks: &[],
        predicted: false,
        set: None,
        verified: None,
    }
}

/// Each vote is its persons and its groups.
fn needs(policy: &Policy, subject: &Subject, votes: &[(&str, &str)]) -> Vec<String> {
    let lists: Vec<_> = votes.iter().map(|(persons, groups)| (list(persons), list(groups))).collect();
    let votes: Vec<_> = lists.iter().map(|(persons, groups)| Vote { persons, groups }).collect();
    policy.assess(subject, &votes).needs.into_iter().map(|need| need.message).collect()
}

#[test]
fn one_approval_is_the_default() {
    assert_eq!(needs(&Policy::default(), &subject(&[]), &[]), ["1 approval"]);
    assert!(needs(&Policy::default(), &subject(&[]), &[("a", "")]).is_empty());
}

#[test]
fn a_person_counts_once_under_all_their_names() {
    let two = policy(json!({"approvals": 2}));
    assert_eq!(needs(&two, &subject(&[]), &[("a", ""), ("b", ""), ("a b", "")]), ["1 approval"]);
    assert!(needs(&two, &subject(&[]), &[("a", ""), ("b", "")]).is_empty());
}

#[test]
fn every_rule_that_applies_must_be_met() {
    let policy = policy(json!({"require": [
        {"name": "shop", "clusters": ["prod"], "namespaces": ["shop"], "approvals": 2},
        {"name": "storage", "risks": ["dataLoss"], "approvals": 1, "groups": ["dba", "sre"]},
        {"name": "deletes", "actions": ["delete"], "approvals": 3},
    ]}));
    let (both, other) = (list("blog shop"), list("blog"));
    let risky = Subject { risks: DATA_LOSS, ..subject(&both) };
    let storage = "1 approval from dba or sre (rule storage: Data loss)";
    assert_eq!(needs(&policy, &risky, &[]), ["2 approvals (rule shop)", storage]);
    assert_eq!(needs(&policy, &risky, &[("a", "dev"), ("b", "")]), [storage]);
    assert!(needs(&policy, &risky, &[("a", "dev"), ("b", "sre")]).is_empty());
    assert_eq!(needs(&policy, &subject(&other), &[]), ["1 approval"]);
    assert_eq!(needs(&policy, &Subject { cluster: "test", ..subject(&both) }, &[]), ["1 approval"]);
    assert_eq!(needs(&policy, &Subject { cluster_scoped: true, ..subject(&other) }, &[]), ["2 approvals (rule shop)"]);
    let deletes = Subject { summary: &Summary { delete: 1, ..ONE_PATCH }, ..subject(&other) };
    assert_eq!(needs(&policy, &deletes, &[]), ["3 approvals (rule deletes)"]);
}

#[test]
fn automatic_approval_needs_every_condition_and_yields_to_a_requirement() {
    let policy = policy(json!({
        "autoApprove": [{"namespaces": ["preview-*"], "repositories": ["acme/*"], "sets": ["web"], "maxChanges": 2}],
        "require": [{"name": "demo", "namespaces": ["preview-demo"], "approvals": 1}],
    }));
    let origin = |repository: &str| CiOrigin {
        issuer: String::new(),
        repository: repository.to_owned(),
        commit: None,
        pull_request: None,
        actor: None,
    };
    let (ours, theirs) = (origin("acme/shop"), origin("acme-fork/shop"));
    let (preview, mixed, demo) = (list("preview-1"), list("preview-1 shop"), list("preview-demo"));
    let good = Subject { verified: Some(&ours), set: Some("web"), ..subject(&preview) };
    assert_eq!(policy.assess(&good, &[]), Assessment { needs: vec![], automatic: true, execute_on_approval: false });
    for bad in [
        Subject { namespaces: &mixed, ..good },
        Subject { namespaces: &demo, ..good },
        Subject { cluster_scoped: true, ..good },
        Subject { verified: None, ..good },
        Subject { verified: Some(&theirs), ..good },
        Subject { set: None, ..good },
        Subject { risks: DATA_LOSS, ..good },
        Subject { predicted: true, ..good },
        Subject { summary: &Summary { delete: 1, ..ONE_PATCH }, ..good },
        Subject { summary: &Summary { error: 1, ..ONE_PATCH }, ..good },
        Subject { summary: &Summary { create: 2, ..ONE_PATCH }, ..good },
    ] {
        let assessment = policy.assess(&bad, &[]);
        assert!(!assessment.automatic && !assessment.needs.is_empty(), "{bad:?}");
    }
}

#[test]
fn execution_on_approval_needs_the_whole_plan_in_its_area() {
    let policy = policy(json!({"executeOnApproval": [{"namespaces": ["blog"]}]}));
    let executes = |subject: Subject| policy.assess(&subject, &[]).execute_on_approval;
    assert!(executes(subject(&list("blog"))));
    assert!(!executes(subject(&list("blog shop"))));
    assert!(!executes(Subject { cluster_scoped: true, ..subject(&list("blog")) }));
}
