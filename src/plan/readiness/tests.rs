use super::{Readiness, check};
use crate::diff::Mask;
use crate::manifest::tests::yaml;

/// `kind` reads like `apps/v1 Deployment`. Each case is the object's fields and how its verdict starts.
#[track_caller]
fn expect(kind: &str, wait_for: Option<&str>, cases: &[(&str, &str)]) {
    let (api_version, kind) = kind.split_once(' ').unwrap();
    let wait_for = wait_for.map(|text| text.parse().unwrap());
    let mask = Mask::new(api_version, kind, &["status.token".parse().unwrap()]);
    for (fields, expected) in cases {
        let object = yaml(&format!("{{apiVersion: {api_version}, kind: {kind}, {fields}}}"));
        let verdict = match check(&object, wait_for.as_ref(), &mask) {
            Readiness::Ready => "ready".to_owned(),
            Readiness::Waiting(why) => format!("waiting: {why}"),
            Readiness::Failed(why) => format!("failed: {why}"),
        };
        assert!(verdict.starts_with(expected), "{fields}: {verdict}");
    }
}

fn condition(name: &str, status: &str, rest: &str) -> String {
    format!("metadata: {{generation: 2}}, status: {{conditions: [{{type: {name}, status: '{status}', {rest}}}]}}")
}

#[test]
fn a_deployment_is_ready_when_its_rollout_is_over() {
    let done = "metadata: {generation: 2}, spec: {replicas: 2, progressDeadlineSeconds: 600}, status: {observedGeneration: 2, replicas: 2, \
                updatedReplicas: 2, readyReplicas: 2, availableReplicas: 2, conditions: [{type: Available, status: 'True'}, \
                {type: Progressing, status: 'True', reason: NewReplicaSetAvailable}]}";
    let overdue = done.replace("NewReplicaSetAvailable", "ProgressDeadlineExceeded");
    expect(
        "apps/v1 Deployment",
        None,
        &[
            (done, "ready"),
            ("spec: {}", "waiting: 0 of 1 pods are created"),
            (&done.replace("readyReplicas: 2", "readyReplicas: 1"), "waiting: 1 of 2 pods are ready"),
            (&done.replace(", replicas: 2", ", replicas: 3"), "waiting: there are still 3 pods"),
            (&done.replace("NewReplicaSetAvailable", "ReplicaSetUpdated"), "waiting: the rollout is not complete"),
            (&overdue, "failed: Progressing is True: ProgressDeadlineExceeded"),
            (
                &overdue.replace("observedGeneration: 2", "observedGeneration: 1"),
                "waiting: its controller has not yet seen",
            ),
        ],
    );
}

#[test]
fn other_workloads_count_their_pods() {
    let set = |strategy, status| {
        format!(
            "spec: {{replicas: 3, updateStrategy: {{{strategy}}}}}, status: {{replicas: 3, readyReplicas: 3, {status}}}"
        )
    };
    expect(
        "apps/v1 StatefulSet",
        None,
        &[
            (&set("", "currentReplicas: 3, currentRevision: a, updateRevision: a"), "ready"),
            (&set("", "currentReplicas: 3, currentRevision: a, updateRevision: b"), "waiting: the rollout"),
            (&set("rollingUpdate: {partition: 2}", "updatedReplicas: 1"), "ready"),
            (&set("rollingUpdate: {partition: 0}", "updatedReplicas: 1"), "waiting: 1 of 3 pods are updated"),
            ("spec: {updateStrategy: {type: OnDelete}}", "ready"),
        ],
    );
    let scheduled = "status: {observedGeneration: 1, desiredNumberScheduled: 2, currentNumberScheduled: 2, updatedNumberScheduled: 2}";
    let fresh = ("status: {}", "waiting: its controller");
    expect(
        "apps/v1 DaemonSet",
        None,
        &[fresh, ("status: {observedGeneration: 1}", "ready"), (scheduled, "waiting: 0 of 2 pods are ready")],
    );
    expect(
        "apps/v1 ReplicaSet",
        None,
        &[
            ("spec: {replicas: 0}", "ready"),
            (&condition("ReplicaFailure", "True", "message: quota"), "waiting: ReplicaFailure is True: quota"),
        ],
    );
}

#[test]
fn a_job_must_complete_and_a_failed_pod_fails() {
    let failed = condition("Failed", "True", "reason: BackoffLimitExceeded");
    let started = ("status: {startTime: now, active: 1}", "waiting: it is not complete");
    expect(
        "batch/v1 Job",
        None,
        &[started, (&condition("Complete", "True", ""), "ready"), (&failed, "failed: Failed is True: Backoff")],
    );
    expect("batch/v1 Job", Some("condition=Complete"), &[(&failed, "failed")]);
    expect("batch/v1 Job", Some("condition=Failed"), &[(&failed, "ready")]);
    let waiting =
        |reason| format!("status: {{containerStatuses: [{{name: web, state: {{waiting: {{reason: {reason}}}}}}}]}}");
    expect(
        "v1 Pod",
        None,
        &[
            ("status: {phase: Succeeded}", "ready"),
            ("status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}", "ready"),
            ("status: {phase: Running}", "waiting: the pod is Running and not ready"),
            ("status: {phase: Failed, reason: Evicted}", "failed: the pod failed: Evicted"),
            (&waiting("CrashLoopBackOff"), "failed: container web"),
            (&waiting("ImagePullBackOff"), "waiting: container web is waiting: ImagePullBackOff"),
            (&condition("PodScheduled", "False", "reason: Unschedulable"), "waiting: PodScheduled is False"),
        ],
    );
}

#[test]
fn claims_services_definitions_and_custom_resources() {
    expect(
        "v1 PersistentVolumeClaim",
        None,
        &[("status: {phase: Bound}", "ready"), ("status: {phase: Pending}", "waiting")],
    );
    expect(
        "v1 Service",
        None,
        &[("spec: {type: LoadBalancer, clusterIP: 10.0.0.1}", "ready"), ("spec: {type: LoadBalancer}", "waiting")],
    );
    expect(
        "apiextensions.k8s.io/v1 CustomResourceDefinition",
        None,
        &[
            (&condition("Established", "True", ""), "ready"),
            (&condition("Established", "False", "reason: Installing"), "waiting"),
            (&condition("NamesAccepted", "False", ""), "failed"),
        ],
    );
    expect(
        "example.com/v1 Job",
        None,
        &[
            ("spec: {}", "ready"),
            ("metadata: {deletionTimestamp: now}", "waiting: it is being deleted"),
            (&condition("Ready", "True", ""), "ready"),
            (&condition("Ready", "True", "observedGeneration: 1"), "waiting: condition Ready is from before"),
            (&condition("Ready", "Unknown", ""), "waiting: Ready is Unknown"),
            (&condition("Reconciling", "True", ""), "waiting"),
            (&condition("Stalled", "True", ""), "failed"),
        ],
    );
}

#[test]
fn wait_for_replaces_the_rule() {
    let kind = "apps/v1 Deployment";
    let cases = [
        (&*condition("Synced", "Unknown", ""), "ready"),
        (&condition("Synced", "True", ""), "waiting"),
        ("a: 1", "waiting: it has no condition"),
    ];
    expect(kind, Some("condition=synced=Unknown"), &cases);
    expect(
        kind,
        Some("jsonpath={.status.ready}=2"),
        &[("status: {ready: 2}", "ready"), ("status: {ready: 1}", "waiting: status.ready is 1, not 2")],
    );
    expect(
        kind,
        Some("jsonpath={.status.ingress}"),
        &[("status: {ingress: [a]}", "ready"), ("status: {ingress: []}", "waiting")],
    );
    expect(
        kind,
        Some("jsonpath={.status.conditions[?(@.type==\"A\")].status}=True"),
        &[(&condition("A", "True", ""), "ready")],
    );
}

#[test]
fn masked_values_decide_but_are_not_told() {
    let kind = "example.com/v1 Pool";
    expect(
        kind,
        Some("jsonpath=status.token=a"),
        &[("status: {token: a}", "ready"), ("status: {token: otter}", "waiting: status.token is (hidden), not a")],
    );
    let quoted = "status: {token: otter, conditions: [{type: Ready, status: 'False', message: otter is refused}]}";
    expect(kind, None, &[(quoted, "waiting: Ready is False: (hidden) is refused")]);
}
