parts:
  - &main {name: main, image: "shop:1"}
  - &selector {matchLabels: {app: web}}
  - &labelled {labels: {app: web}}
  - &template {metadata: *labelled, spec: {containers: [*main]}}
  - &deployment {apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {selector: *selector, template: *template}}
  - &pod {apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [*main]}}
  - &job {apiVersion: batch/v1, kind: Job, metadata: {name: once}, spec: {template: {spec: {restartPolicy: Never, containers: [*main]}}}}
  - &literal
    containers: [{<<: *main, env: [{name: A, value: a}], livenessProbe: {httpGet: {port: 80}}}]
    volumes: [{name: data, emptyDir: {}}]
  - &referenced
    containers: [{<<: *main, env: [{name: A, valueFrom: {fieldRef: {fieldPath: metadata.name}}}], livenessProbe: {exec: {command: [up]}}}]
    volumes: [{name: data, secret: {secretName: data}}]
  - &twice {containers: [{<<: *main, env: [{name: A, value: first}, {name: B, value: b}, {name: A, value: second}]}]}

stories:
  a variable, a probe and a volume change their kind, and change back:
    - {plan: [*deployment]}
    - {edit: {spec: {template: {spec: *literal}}}}
    - {edit: {spec: {template: {spec: *referenced}}}, has: {/spec/template/spec/volumes/0/emptyDir: null}}
    - {edit: {spec: {template: {spec: *literal}}}, has: {/spec/template/spec/volumes/0/secret: null}}
  the same on an object from Helm:
    - {by: helm, create: [{<<: *deployment, spec: {selector: *selector, template: {metadata: *labelled, spec: *literal}}}]}
    - {edit: {spec: {template: {spec: *referenced}}}, has: {/spec/template/spec/containers/0/livenessProbe/httpGet: null}}
  an object from kubectl repeats a variable:
    - {by: kubectl-client-side-apply, create: [{<<: *deployment, spec: {selector: *selector, template: {metadata: *labelled, spec: *twice}}}]}
    - edit: {spec: {template: {spec: {containers: [{<<: *main, env: [{name: A, value: second}]}]}}}}
      has: {/spec/template/spec/containers/0/env: [{name: A, value: second}]}
  a manifest repeats a variable:
    - {plan: [*deployment]}
    - {edit: {spec: {template: {spec: *twice}}}, refused: env}
    - {edit: {}, options: strategy=update}
  variables and init containers change places:
    - {plan: [*deployment]}
    - {edit: {spec: {template: {spec: {initContainers: [{name: a, image: a, env: [{name: A}, {name: B}]}, {name: b, image: b}]}}}}}
    - {edit: {spec: {template: {spec: {initContainers: [{name: a, image: a, env: [{name: B}, {name: A}]}, {name: b, image: b}]}}}}, action: patch}
    - {edit: {spec: {template: {spec: {initContainers: [{name: b, image: b}, {name: a, image: a, env: [{name: B}, {name: A}]}]}}}}, action: patch}
  a container is renamed, and a port serves two protocols:
    - {by: kubectl-client-side-apply, create: [*deployment]}
    - edit: {spec: {template: {spec: {containers: [{name: dns, image: dns, ports: [{containerPort: 53}, {containerPort: 53, protocol: UDP}]}]}}}}
      has: {/spec/template/spec/containers/1: null}
    - edit: {spec: {template: {spec: {containers: [{name: dns, image: dns, ports: [{containerPort: 53, protocol: UDP}]}]}}}}
      has: {/spec/template/spec/containers/0/ports: [{containerPort: 53, protocol: UDP}]}
  a service account is dropped:
    - {plan: [*deployment]}
    - {edit: {spec: {template: {spec: {serviceAccountName: powerful}}}}}
    - {edit: {spec: {template: {spec: {serviceAccountName: modest}}}}, has: {/spec/template/spec/serviceAccount: modest}}
    - {edit: {spec: {template: {spec: {serviceAccountName: null}}}}, has: {/spec/template/spec/serviceAccountName: null}}
  a restart and an autoscaler leave their marks:
    - {plan: [{<<: *deployment, spec: {replicas: 1, selector: *selector, template: *template}}]}
    - {by: kubectl-rollout, patch: {spec: {template: {metadata: {annotations: {kubectl.kubernetes.io/restartedAt: "2024-01-01T00:00:00Z"}}}}}}
    - {by: autoscaler, subresource: scale, patch: {spec: {replicas: 7}}}
    - {edit: {spec: {replicas: null}}, action: unchanged}
    - {edit: {spec: {minReadySeconds: 5}}, has: {/spec/replicas: 7}}
    - {edit: {spec: {replicas: 2}}, refused: autoscaler}
    - {edit: {}, options: ignore=spec.replicas, action: unchanged}
    - {edit: {}, options: forceConflicts=true, has: {/spec/replicas: 2}}
  someone edits a field by hand that the manifest then drops:
    - {plan: [*deployment]}
    - {edit: {spec: {minReadySeconds: 5}}}
    - {by: kubectl-edit, patch: {spec: {minReadySeconds: 9}}}
    - {edit: {spec: {minReadySeconds: null}}, action: unchanged}
  someone removes a field by hand:
    - {plan: [*deployment]}
    - {edit: {spec: {template: {spec: *literal}}}}
    - {by: kubectl-edit, patch: {spec: {template: {spec: {volumes: null}}}}}
    - {edit: {}, action: patch}
  templates leave empty values everywhere:
    - plan:
        - <<: *deployment
          metadata: {name: web, labels: null, annotations: {}, creationTimestamp: null}
          spec:
            replicas: null
            strategy: {}
            selector: *selector
            template:
              metadata: {<<: *labelled, annotations: null, creationTimestamp: null}
              spec:
                containers: [{<<: *main, env: null, args: [], resources: null, securityContext: {}, workingDir: "", tty: false}]
                affinity: {}
                nodeSelector: {}
                tolerations: []
                volumes: null
                priorityClassName: ""
    - {edit: {spec: {template: {spec: {affinity: null}}}}}
  resources become empty:
    - {plan: [*deployment]}
    - {edit: {spec: {template: {spec: {containers: [{<<: *main, resources: {limits: {cpu: 0.1, memory: 1.5Gi}}}]}}}}}
    - {edit: {spec: {template: {spec: {containers: [{<<: *main, resources: {}}]}}}}, has: {/spec/template/spec/containers/0/resources: {}}}
  strategies switch to and fro:
    - {plan: [*deployment]}
    - {edit: {spec: {strategy: {type: Recreate}}}}
    - {edit: {spec: {strategy: null}}, has: {/spec/strategy/type: RollingUpdate}}
    - {edit: {spec: {strategy: {type: Recreate}}}, options: strategy=update}
  a StatefulSet stops rolling:
    - {plan: [{<<: *deployment, kind: StatefulSet}]}
    - {edit: {spec: {updateStrategy: {type: OnDelete}}}, has: {/spec/updateStrategy: {type: OnDelete}}}
  a DaemonSet starts to surge:
    - {plan: [{<<: *deployment, kind: DaemonSet}]}
    - {edit: {spec: {updateStrategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}}}}
    - {edit: {spec: {updateStrategy: {type: OnDelete, rollingUpdate: null}}}}
  ways of writing alternate:
    - {plan: [*deployment], options: strategy=create}
    - {edit: {spec: {minReadySeconds: 1, paused: true}}, options: strategy=update}
    - {edit: {spec: {minReadySeconds: 2, paused: null}}, has: {/spec/paused: null}}
    - {edit: {spec: {minReadySeconds: 3, replicas: 4}}, options: strategy=patch}
    - {edit: {spec: {minReadySeconds: null}}, has: {/spec/minReadySeconds: null}}
  a Job is applied again, relabelled and replaced:
    - {plan: [*job]}
    - {edit: {metadata: {labels: {run: "2"}}, spec: {ttlSecondsAfterFinished: 60}}}
    - {edit: {spec: {template: {spec: {restartPolicy: OnFailure}}}}, refused: immutable}
  a Job from Helm is relabelled:
    - {by: helm, create: [*job]}
    - {edit: {metadata: {labels: {run: "2"}}}}
  a Pod gets what admission adds:
    - {plan: [{<<: *pod, spec: {tolerations: [{key: spot, operator: Exists}], containers: [{<<: *main, resources: {limits: {cpu: 1}}}]}}]}
    - {edit: {spec: {containers: [{name: main, image: "shop:2", resources: {limits: {cpu: 1}}}]}}}
  a Pod that is updated whole keeps what admission added:
    - options: strategy=update
      plan: [{<<: *pod, spec: {tolerations: [{key: spot, operator: Exists}], volumes: [{name: a, emptyDir: {}}], containers: [{<<: *main, volumeMounts: [{name: a, mountPath: /a}]}]}}]
    - {options: strategy=update, edit: {spec: {containers: [{name: main, image: "shop:2", volumeMounts: [{name: a, mountPath: /a}]}]}}, action: patch}
    - {options: strategy=update, edit: {spec: {containers: [{name: main, image: "shop:2"}]}}, refused: onImmutable=replace}
  a Pod from kubectl gets another image:
    - {by: kubectl-client-side-apply, create: [*pod]}
    - {edit: {}, action: unchanged}
    - {edit: {spec: {containers: [{name: main, image: "shop:2"}]}}}
  a host's network brings host ports:
    - {plan: [*deployment]}
    - {edit: {spec: {template: {spec: {hostNetwork: true, containers: [{<<: *main, ports: [{containerPort: 80}]}]}}}}}
    - {edit: {spec: {template: {spec: {hostNetwork: null, containers: [{<<: *main, ports: [{containerPort: 81}]}]}}}}}
  a volume whose source was a default gets a source:
    - {plan: [*deployment]}
    - {edit: {spec: {template: {spec: {volumes: [{name: data}]}}}}}
    - {edit: {spec: {template: {spec: {volumes: [{name: data, configMap: {name: data}}]}}}}}
  a Job is updated whole:
    - {plan: [*job], options: strategy=update}
  a Pod from kubectl with volumes and an untagged image gets a tag:
    - by: kubectl-client-side-apply
      create: [{<<: *pod, spec: {volumes: [{name: a, emptyDir: {}}], containers: [{name: main, image: shop, volumeMounts: [{name: a, mountPath: /a}]}]}}]
    - {edit: {spec: {containers: [{<<: *main, volumeMounts: [{name: a, mountPath: /a}]}]}}}
