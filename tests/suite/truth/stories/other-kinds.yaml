parts:
  - &service {apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{name: web, port: 80}]}}
  - &map {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {a: a}}
  - &secret {apiVersion: v1, kind: Secret, metadata: {name: keys}}
  - &claim
    apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: data}
    spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
  - &target {apiVersion: apps/v1, kind: Deployment, name: web}
  - &hook {name: a.example.com, admissionReviewVersions: [v1], sideEffects: None, clientConfig: {url: "https://127.0.0.1:1"}}

stories:
  a Service goes through every type:
    - {plan: [*service]}
    - {edit: {spec: {type: LoadBalancer, externalTrafficPolicy: Local}}}
    - {edit: {spec: {type: NodePort, externalTrafficPolicy: null}}}
    - {edit: {spec: {type: null}}, has: {/spec/ports/0/nodePort: null}}
    - {edit: {spec: {type: ExternalName, externalName: example.com}}, has: {/spec/clusterIP: null}}
    - {edit: {spec: {type: ClusterIP, externalName: null}}}
  a Service from Helm goes through them too:
    - {by: helm, create: [{<<: *service, spec: {type: LoadBalancer, externalTrafficPolicy: Local, ports: [{name: web, port: 80}]}}]}
    - {edit: {}, action: unchanged}
    - {edit: {spec: {type: NodePort, externalTrafficPolicy: null, ports: [{name: web, port: 80}, {name: more, port: 81}]}}}
    - {edit: {spec: {type: ClusterIP}}, has: {/spec/ports/0/nodePort: null}}
  a node port's number and name change:
    - {plan: [{<<: *service, spec: {type: NodePort, ports: [{name: web, port: 80}]}}]}
    - {edit: {spec: {ports: [{name: web, port: 8080}]}}}
    - {edit: {spec: {ports: [{name: http, port: 8080}, {name: quic, port: 8080, protocol: UDP}]}}}
    - {edit: {spec: {ports: [{name: other, port: 9090}]}}, options: strategy=update}
  a Service leaves its address and node port blank:
    - {plan: [{<<: *service, spec: {type: NodePort, clusterIP: "", ports: [{port: 80, nodePort: null}, ]}}]}
    - {edit: {spec: {ports: [{port: 80, nodePort: 0}]}}, action: unchanged}
    - {edit: {metadata: {labels: {a: b}}}}
  session affinity ends:
    - {plan: [{<<: *service, spec: {sessionAffinity: ClientIP, clusterIP: None, ports: [{port: 80}]}}]}
    - {edit: {spec: {sessionAffinity: null}}, has: {/spec/sessionAffinityConfig: null}}
  a selector loses a key:
    - {by: kubectl-client-side-apply, create: [{<<: *service, spec: {selector: {app: web, track: old}, ports: [{port: 80}]}}]}
    - {edit: {spec: {selector: {track: null}}}, has: {/spec/selector: {app: web}}}
  a key moves between text and binary data, and the last one goes:
    - {plan: [*map]}
    - {edit: {data: null, binaryData: {a: "YQ=="}}, has: {/data: null}}
    - {edit: {data: {}, binaryData: null}, has: {/binaryData: null}}
  values differ only in what cannot be seen:
    - {plan: [*map]}
    - {edit: {data: {a: "a\n"}}, action: patch}
    - {edit: {data: {a: "a\r\n"}}, action: patch}
    - {edit: {data: {a: "a\u0085\u007f\u2028\ufeff\0\t <&>"}}, has: {/data/a: "a\u0085\u007f\u2028\ufeff\0\t <&>"}}
  a template leaves a value out:
    - {plan: [{<<: *map, metadata: {name: settings, labels: {a: null}}, data: {a: null}}]}
    - {plan: [*map]}
    - {plan: [{<<: *map, data: {a: null}}], action: patch}
  a ConfigMap becomes immutable:
    - {plan: [*map]}
    - {edit: {immutable: true, data: {a: b}}}
    - {edit: {metadata: {labels: {a: b}}}}
    - {edit: {data: {a: null}}, refused: immutable}
  others add finalizers and owners:
    - {plan: [{<<: *map, metadata: {name: settings, finalizers: [example.com/mine]}}]}
    - {patch: {metadata: {finalizers: [example.com/theirs], ownerReferences: [{<<: *target, uid: "1"}]}}}
    - {edit: {}, action: unchanged}
    - {edit: {metadata: {finalizers: null}}, has: {/metadata/finalizers: [example.com/theirs]}}
  a Secret's values are spelt in other ways:
    - {plan: [{<<: *secret, data: {a: "YWJjZGVm", empty: ""}}]}
    - {edit: {data: {a: "YWJj\nZGVm\n"}}, action: unchanged}
    - {edit: {data: null, stringData: {a: abcdef, empty: ""}, type: Opaque}, action: unchanged}
    - {edit: {data: {a: "b3RoZXI="}}, action: unchanged}
  a controller fills a Secret:
    - {plan: [{<<: *secret, data: {}}]}
    - {patch: {data: {token: "YQ=="}}}
    - {edit: {}, action: unchanged}
    - {edit: {metadata: {labels: {a: b}}}, has: {/data/token: "YQ=="}}
  a Secret from Helm loses a key:
    - {by: helm, create: [{<<: *secret, stringData: {a: a, b: b}}]}
    - {edit: {stringData: {b: null}}, has: {/data: {a: "YQ=="}}}
  a claim is bound:
    - {by: kubectl-client-side-apply, create: [*claim]}
    - {by: kube-controller-manager, patch: {metadata: {annotations: {pv.kubernetes.io/bind-completed: "yes"}}, spec: {volumeName: disk}}}
    - {edit: {}, action: unchanged}
    - {edit: {metadata: {labels: {a: b}}}, has: {/spec/volumeName: disk, /metadata/finalizers: [kubernetes.io/pvc-protection]}}
  a volume is claimed:
    - plan:
        - apiVersion: v1
          kind: PersistentVolume
          metadata: {name: HERE}
          spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1024Mi}, hostPath: {path: /data}}
    - {by: kube-controller-manager, patch: {spec: {claimRef: {name: data, namespace: HERE, uid: "1"}}}}
    - {edit: {}, action: unchanged}
  an autoscaler changes its API version:
    - plan: [{apiVersion: autoscaling/v1, kind: HorizontalPodAutoscaler, metadata: {name: web},
              spec: {scaleTargetRef: *target, minReplicas: 2, maxReplicas: 5, targetCPUUtilizationPercentage: 50}}]
    - {edit: {apiVersion: autoscaling/v2, spec: {minReplicas: null, targetCPUUtilizationPercentage: null}}, has: {/spec/minReplicas: 1}}
  an autoscaler from Helm changes its API version:
    - by: helm
      create: [{apiVersion: autoscaling/v1, kind: HorizontalPodAutoscaler, metadata: {name: web},
                spec: {scaleTargetRef: *target, minReplicas: 2, maxReplicas: 5, targetCPUUtilizationPercentage: 50}}]
    - edit:
        apiVersion: autoscaling/v2
        spec:
          minReplicas: null
          targetCPUUtilizationPercentage: null
          metrics: [{type: Resource, resource: {name: memory, target: {type: AverageValue, averageValue: 1024Mi}}}]
      has: {/spec/minReplicas: 1, /spec/metrics/1: null}
    - {edit: {spec: {maxReplicas: 6}}}
  a budget changes sides:
    - {by: helm, create: [{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: web}, spec: {minAvailable: 1, selector: {}}}]}
    - {edit: {spec: {minAvailable: null, maxUnavailable: 10%}}, has: {/spec: {maxUnavailable: 10%, selector: {}}}}
  a policy's empty rule means everything, and its absence nothing:
    - {plan: [{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: web}, spec: {podSelector: {matchLabels: {a: b}}, ingress: []}}]}
    - {edit: {spec: {ingress: [{}]}}, action: patch}
    - {edit: {spec: {ingress: [{from: [{podSelector: {}}]}]}}, action: patch}
    - {edit: {spec: {ingress: [{from: [{namespaceSelector: {}}]}], podSelector: {matchLabels: null}}}, has: {/spec/podSelector: {}}}
  the server sorts endpoints:
    - plan:
        - apiVersion: v1
          kind: Endpoints
          metadata: {name: web}
          subsets: [{addresses: [{ip: 192.0.2.9}, {ip: 192.0.2.1}], ports: [{name: b, port: 2}, {name: a, port: 1}]}]
  a quota and a lease are normalised:
    - plan:
        - {apiVersion: v1, kind: ResourceQuota, metadata: {name: all}, spec: {hard: {pods: 1000, requests.cpu: 0.0005, requests.memory: 0.5Gi}}}
        - {apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: one}, spec: {renewTime: "2024-01-01T02:00:00.000000+02:00"}}
  a certificate authority is injected:
    - {plan: [{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: HERE}, webhooks: [*hook]}]}
    - {by: injector, patch: {webhooks: [{name: a.example.com, clientConfig: {caBundle: "YQ=="}}]}}
    - {edit: {}, action: unchanged}
    - edit: {webhooks: [{<<: *hook, timeoutSeconds: 5, clientConfig: {url: "https://127.0.0.1:1", caBundle: "Cg=="}}]}
      options: ignore=webhooks[*].clientConfig.caBundle
      has: {/webhooks/0/clientConfig/caBundle: "YQ=="}
  a controller gives an account a secret:
    - {plan: [{apiVersion: v1, kind: ServiceAccount, metadata: {name: web}, secrets: []}]}
    - {by: controller, patch: {secrets: [{name: token}]}}
    - {edit: {}, action: unchanged}
  a Namespace from kubectl loses a label:
    - {by: kubectl-client-side-apply, create: [{apiVersion: v1, kind: Namespace, metadata: {name: HERE-more, labels: {a: b}}, spec: {}}]}
    - {edit: {metadata: {labels: null}}, has: {/metadata/labels/a: null, /spec/finalizers: [kubernetes]}}
  an aggregated role is filled:
    - plan:
        - apiVersion: rbac.authorization.k8s.io/v1
          kind: ClusterRole
          metadata: {name: "HERE:all"}
          aggregationRule: {clusterRoleSelectors: [{matchLabels: {part-of: HERE}}]}
          rules: []
    - {by: clusterrole-aggregation-controller, patch: {rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]}}
    - {edit: {}, action: unchanged}
  a claim is updated whole:
    - {plan: [*claim], options: strategy=update}
    - {edit: {metadata: {labels: {a: b}}}, options: strategy=update}
