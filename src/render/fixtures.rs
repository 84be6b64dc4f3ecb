//! Plans for the renderers' tests.

use serde_json::{Value, json};

use crate::plan::{Action, Execution, FindingCounts, OutcomeResult, Plan, PlanState, RiskKind, Summary};

/// Marks every piece of generated text, so that a test can tell where it ended up.
pub const TAINT: &str = "TAINT";
const EPOCH: &str = "1970-01-01T00:00:00Z";

pub fn object(action: Action, kind: &str, name: &str, diff: &str) -> Value {
    json!({
        "apiVersion": "v1", "kind": kind, "namespace": "shop", "name": name, "action": action,
        "verification": "dryRun", "source": {"file": "deploy/web.yaml", "document": 1, "line": 3},
        "changes": [], "diff": diff, "warnings": [], "risks": [],
    })
}

/// A plan of these objects, with `fields` in place of the usual ones.
pub fn plan(objects: Vec<Value>, fields: Value) -> Plan {
    let mut plan = json!({
        "id": "plan-1", "state": "pending", "digest": "d1gest", "summary": Summary::default(), "risks": [],
        "warnings": [], "cluster": "production", "namespace": "shop", "set": "web", "title": "Scale up",
        "options": {}, "author": "author", "trigger": "request", "approvals": [], "needs": [], "createdAt": EPOCH,
        "updatedAt": EPOCH, "expiresAt": EPOCH, "url": "https://kubeplan.example/plans/plan-1", "objects": objects,
    });
    plan.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    let mut plan: Plan = serde_json::from_value(plan).unwrap();
    plan.header.summary = Summary::of(plan.objects.iter().map(|object| object.action));
    plan.header.findings = FindingCounts::of(&plan.objects);
    plan
}

pub fn small() -> Plan {
    let mut broken = object(Action::Error, "Service", "web", "");
    broken["error"] = json!({
        "reason": "Invalid", "message": "spec.ports is required", "line": 9,
        "excerpt": {"firstLine": 8, "lines": ["kind: Service", "spec: {}"]},
    });
    let diff = "--- live\n+++ planned\n@@ -1,2 +1,2 @@\n spec:\n-  replicas: 2\n+  replicas: 3\n";
    let mut patched = object(Action::Patch, "Deployment", "web", diff);
    patched["risks"] = json!([{"kind": "podsRestart", "message": "the pod template changes"}]);
    let objects = vec![broken, patched, object(Action::Unchanged, "ConfigMap", "settings", "")];
    plan(objects, json!({"state": "invalid", "risks": [{"kind": "podsRestart", "count": 1}]}))
}

pub fn hostile_text(random: &mut fastrand::Rng) -> String {
    let pieces = "`¦``¦```¦\n```\n¦\n   ```\n¦~~~¦\n¦\r¦\r\n¦\n\n¦\t¦ ¦    ¦\\¦|¦</code>¦</details>¦</summary>¦<!--¦-->¦<img src=x>¦\
        &lt;¦@everyone¦#1¦\n/merge\n¦/close¦\n>>>\n¦[a](https://a.example)¦https://a.example¦**¦# ¦$¦\u{1b}[2J¦\u{9b}¦\0¦\
        \u{202e}¦\u{2028}¦\u{85}¦é¦🙂";
    let pieces: Vec<_> = pieces.split('¦').collect();
    let piece = |_| match random.u8(..40) {
        0 => "`".repeat(random.usize(3..300)),
        1..10 => TAINT.to_owned(),
        _ => pieces[random.usize(..pieces.len())].to_owned(),
    };
    (0..10).map(piece).collect()
}

/// A plan and an execution with markup and escapes in every field that a user or a cluster can fill.
pub fn hostile(random: &mut fastrand::Rng) -> (Plan, Execution) {
    let mut source = random.fork();
    let mut text = move || hostile_text(&mut source);
    let (mut objects, mut outcomes, mut stale) = (Vec::new(), Vec::new(), Vec::new());
    for index in 0..random.usize(..40) {
        let action = *random.choice(Action::ALL).unwrap();
        let error = json!({"reason": text(), "message": text(), "excerpt": {"firstLine": 1, "lines": [text()]}});
        let mut object = json!({
            "apiVersion": text(), "kind": text(), "namespace": text(), "name": text(), "action": action,
            "verification": "predicted", "source": {"file": text(), "document": 1, "line": 1},
            "changes": [{"path": text(), "op": "add", "before": null, "after": text(), "cause": "drift"}],
            "diff": text(), "warnings": [text()], "error": (action == Action::Error).then_some(&error),
            "risks": [{"kind": random.choice(RiskKind::ALL), "message": text()}], "stage": random.u8(1..4),
            "findings": [{"check": text(), "severity": "breaking", "message": text(), "related": []}],
            "hook": random.bool().then(|| json!({"phase": text(), "runs": false, "reason": text()})),
        });
        let stamp = json!({"path": "metadata.labels.chart", "op": "change", "before": text(), "after": text()});
        let image = json!({"path": "spec.image", "op": "change", "before": text(), "after": text()});
        if random.u8(..4) == 0 {
            object["changes"] = json!([stamp]);
            object["risks"] = json!([]);
            object["findings"] = json!([]);
        } else {
            object["changes"].as_array_mut().unwrap().push(image);
        }
        objects.push(object.clone());
        let more = json!({
            "index": index, "result": random.choice(OutcomeResult::ALL), "asPlanned": random.bool(), "error": error,
            "at": EPOCH, "message": text(), "approvedAction": action, "logs": [text()],
        });
        object.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        outcomes.push(object.clone());
        stale.extend(random.bool().then_some(object));
    }
    let error = json!({"reason": text(), "message": text()});
    let risks: Vec<_> = RiskKind::ALL.iter().map(|kind| json!({"kind": kind, "count": 5})).collect();
    let fields = json!({
        "id": text(), "state": random.choice(PlanState::ALL), "digest": text(), "warnings": [text()], "error": error,
        "cluster": text(), "namespace": text(), "set": text(), "title": text(), "repository": text(), "risks": risks,
        "pullRequest": text(), "commit": text(), "author": text(), "supersededBy": text(),
        "chart": {"before": text(), "after": text()},
        "approvals": [{"decision": "approved", "by": text(), "digest": text(), "comment": text(), "at": EPOCH}],
        "needs": [{"approvals": 1, "groups": [text()], "message": text()}],
        "url": format!("https://kubeplan.example/{}", text()),
    });
    let execution = json!({
        "id": text(), "planId": text(), "state": "failed", "requestedBy": text(), "createdAt": EPOCH,
        "outcomes": outcomes, "stale": stale, "error": error,
    });
    (plan(objects, fields), serde_json::from_value(execution).unwrap())
}

/// A patch with its real changes and diff. A null `before` makes it a create.
pub fn changed(kind: &str, name: &str, before: &Value, after: &Value) -> Value {
    let before = Some(before).filter(|before| !before.is_null());
    let diff = crate::diff::compare(before, Some(after), &crate::diff::Mask::new("v1", kind, &[]));
    let mut object = object(if before.is_some() { Action::Patch } else { Action::Create }, kind, name, &diff.text);
    object["changes"] = json!(diff.changes);
    object
}

/// A chart's upgrade, with a little of everything that a summary tells.
pub fn upgrade() -> Plan {
    let stamped = |version: u8, mut object: Value| {
        object["metadata"] = json!({"labels": {"helm.sh/chart": format!("shop-{version}.0")}});
        object
    };
    let staged = |stage: u8, mut object: Value| {
        object["stage"] = json!(stage);
        object
    };
    let patch = |kind, name, before, after| staged(2, changed(kind, name, &stamped(1, before), &stamped(2, after)));
    let pods = |image: &str| json!({"spec": {"containers": [{"name": "web", "image": image}]}});
    let member = json!({"metadata": {"labels": {super::summary::SET_LABEL: "applyset-x-v1"}}, "data": {"a": "1"}});
    let mut migrate = staged(1, changed("Job", "migrate", &Value::Null, &pods("shop/migrate:2")));
    migrate["hook"] = json!({"phase": "pre-upgrade", "runs": true, "when": "before"});
    let mut uninstall = object(Action::Unchanged, "Job", "uninstall", "");
    uninstall["hook"] = json!({"phase": "pre-delete", "runs": false, "reason": "this is an upgrade"});
    let mut secret = staged(3, object(Action::Delete, "Secret", "database", "@@ -1,1 +0,0 @@\n-kind: Secret\n"));
    let message = "Deployment shop/web needs Secret shop/database, which this plan deletes.";
    secret["findings"] =
        json!([{"check": "missingReference", "severity": "breaking", "message": message, "related": []}]);
    let mut objects =
        vec![migrate, uninstall, secret, patch("Deployment", "web", pods("shop/web:1"), pods("shop/web:2"))];
    objects.push(staged(2, changed("ConfigMap", "new", &Value::Null, &member)));
    objects.extend(["a", "b", "c"].map(|name| patch("Queue", name, json!({"size": 1}), json!({"size": 2}))));
    objects.extend(["web", "admin"].map(|name| patch("Service", name, json!({}), json!({}))));
    let mut key = patch("Secret", "key", json!({}), json!({"data": {"key": "a2V5"}}));
    key["changes"][0]["generated"] = json!(true);
    key["warnings"] = json!(["Generated, with values from this render: data.key."]);
    objects.push(key);
    plan(objects, json!({"chart": {"before": "shop 1.0", "after": "shop 2.0"}}))
}
