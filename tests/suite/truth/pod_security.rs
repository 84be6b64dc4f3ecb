//! The verdict on a Pod in a new namespace is the one that the server gives once the namespace exists.

use serde_json::{Value, json};

use super::{items, seed, stream, yaml};
use crate::harness::*;

/// Meets the restricted level.
const POD: &str = "
apiVersion: v1
kind: Pod
spec:
  serviceAccountName: robot
  securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
  initContainers:
    - {name: first, image: app, securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}}
  containers:
    - {name: main, image: app, securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}}
";

/// Each line sets fields. `C` is a container, and `S` a security context of any kind.
const EDITS: &str = r#"
{spec.hostNetwork: true}
{spec.hostPID: true}
{spec.hostIPC: true}
{spec.hostPID: false}
{spec.volumes: [{name: v, hostPath: {path: /}}]}
{spec.volumes: [{name: v, nfs: {server: files, path: /}}]}
{spec.volumes: [{name: v}, {name: w, secret: {secretName: s}}, {name: x, persistentVolumeClaim: {claimName: c}}]}
{spec.securityContext.sysctls: [{name: kernel.shm_rmid_forced, value: "1"}, {name: net.ipv4.tcp_syncookies, value: "1"}]}
{spec.securityContext.sysctls: [{name: kernel.msgmax, value: "1"}]}
{spec.securityContext.sysctls: [{name: net.ipv4.ip_local_reserved_ports, value: "1"}]}
{spec.securityContext.sysctls: [{name: net.ipv4.tcp_keepalive_time, value: "1"}, {name: net.ipv4.tcp_fin_timeout, value: "1"}]}
{spec.securityContext.sysctls: [{name: net.ipv4.tcp_rmem, value: "1"}]}
{spec.securityContext.runAsNonRoot: null, spec.containers.0.securityContext.runAsNonRoot: true}
{spec.securityContext.runAsNonRoot: null, spec.containers.0.securityContext.runAsNonRoot: true, spec.initContainers: []}
{spec.securityContext.seccompProfile: null, spec.containers.0.securityContext.seccompProfile: {type: RuntimeDefault}, spec.initContainers: []}
{spec.os: {name: windows}, spec.securityContext.seccompProfile: null, spec.containers.0.securityContext: {}, spec.initContainers: []}
{spec.hostNetwork: true, spec.securityContext.windowsOptions: {hostProcess: true}}
{metadata.annotations: {container.apparmor.security.beta.kubernetes.io/main: unconfined}}
{metadata.annotations: {container.apparmor.security.beta.kubernetes.io/main: localhost/own}}
{metadata.annotations: {container.apparmor.security.beta.kubernetes.io/main: runtime/default}}
{C.ports: [{containerPort: 80, hostPort: 80}]}
{C.ports: [{containerPort: 80}]}
{C.securityContext: {privileged: true}}
{C.securityContext.allowPrivilegeEscalation: null}
{C.securityContext.allowPrivilegeEscalation: true}
{C.securityContext.capabilities.drop: [NET_RAW]}
{C.securityContext.capabilities.add: [NET_BIND_SERVICE]}
{C.securityContext.capabilities.add: [CHOWN, SYS_CHROOT]}
{C.securityContext.capabilities.add: [NET_RAW]}
{C.securityContext.procMount: Default}
{C.securityContext.procMount: Unmasked, spec.hostUsers: false}
{spec.containers.0.livenessProbe: {httpGet: {host: elsewhere, port: 80}}}
{spec.containers.0.lifecycle: {preStop: {tcpSocket: {host: elsewhere, port: 80}}}}
{spec.containers.0.readinessProbe: {tcpSocket: {port: 80}}}
{S.runAsNonRoot: false}
{S.runAsNonRoot: null}
{S.runAsUser: 0}
{S.runAsUser: 0, spec.hostUsers: false}
{S.runAsUser: 1000}
{S.seccompProfile: null}
{S.seccompProfile: {type: Unconfined}}
{S.seccompProfile: {type: Localhost, localhostProfile: own}}
{S.appArmorProfile: {type: Unconfined}}
{S.appArmorProfile: {type: RuntimeDefault}}
{S.seLinuxOptions: {type: container_t, level: s0}}
{S.seLinuxOptions: {type: container_engine_t}}
{S.seLinuxOptions: {type: spc_t}}
{S.seLinuxOptions: {user: root}}
{S.seLinuxOptions: {role: admin}}
"#;

fn pod(namespace: &str, index: usize, edit: &str, random: &mut fastrand::Rng) -> Value {
    let mut pod = yaml(POD);
    pod["metadata"] = json!({"name": format!("pod-{index:02}"), "namespace": namespace});
    let container = random.choice(["spec.containers.0", "spec.initContainers.0"]).unwrap();
    let context = format!("{}.securityContext", random.choice(["spec", container]).unwrap());
    for (path, value) in yaml(edit).as_object().unwrap() {
        let path = match path.split_once('.').unwrap() {
            ("C", rest) => format!("{container}.{rest}"),
            ("S", rest) => format!("{context}.{rest}"),
            _ => path.clone(),
        };
        let field = path.split('.').fold(&mut pod, |at, key| if key == "0" { &mut at[0] } else { &mut at[key] });
        *field = value.clone();
    }
    pod
}

fn verdicts(plan: &Value) -> Vec<&Value> {
    items(&plan["objects"]).iter().filter(|planned| planned["kind"] == "Pod").collect()
}

#[test]
fn a_new_namespaces_level_is_enforced_as_the_server_will() {
    let home = Namespace::fresh();
    let server = Server::start(&home);
    let mut random = fastrand::Rng::with_seed(seed());
    let edits: Vec<_> = EDITS.trim().lines().collect();
    let policies = [("baseline", "latest"), ("baseline", "v1.26"), ("restricted", "latest"), ("restricted", "v1.21")];
    for (level, version) in policies {
        let name = unique(level);
        let labels =
            json!({"pod-security.kubernetes.io/enforce": level, "pod-security.kubernetes.io/enforce-version": version});
        let needs = [
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}}),
            json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "robot", "namespace": name}}),
        ];
        let pods: Vec<_> = edits.iter().enumerate().map(|(index, edit)| pod(&name, index, edit, &mut random)).collect();
        // Older servers do not know every field.
        let plan = || server.plan(&stream(needs.iter().chain(&pods)), "validation=ignore");

        let predicted = plan();
        server.carry_out(&stream(&needs), "");
        let real = plan();
        for ((predicted, real), edit) in verdicts(&predicted).into_iter().zip(verdicts(&real)).zip(&edits) {
            let verdict = |planned: &Value| (planned["action"].clone(), planned["error"]["reason"].clone());
            assert_eq!(verdict(predicted), verdict(real), "{level} {version} {edit}: {predicted:#} {real:#}");
            assert_ne!(real["error"]["reason"], "Invalid", "{edit}: {real:#}");
        }
        assert!(real["summary"]["error"].as_u64() > Some(10) && real["summary"]["create"].as_u64() > Some(10));
        let message = verdicts(&predicted)[0]["error"]["message"].as_str().unwrap().to_owned();
        assert!(
            message.contains(&format!("{level:?}")) && message.contains("spec.hostNetwork is not allowed"),
            "{message}"
        );
    }
}
