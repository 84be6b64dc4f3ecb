- name: an image changes
  plan: {Deployment/api: {CONTAINER.image: "api:2"}}
  reads: [ResourceQuota]
- name: a ConfigMap is renamed and its user is not
  plan: {ConfigMap/settings: null, ConfigMap/options: {new: {data: {MODE: fast}}}}
  finds: ["breaking missingReference ConfigMap/settings: Deployment shop/api needs ConfigMap shop/settings, which this plan deletes. New pods will not start. Did you mean options"]
- name: a ConfigMap is renamed with its user, whose old pods still run
  given:
    Pod/api-5d-x:
      new:
        metadata: {labels: {pod-template-hash: 5d}, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: api-5d, controller: true}]}
        spec: {containers: [{envFrom: [{configMapRef: {name: settings}}]}]}
  plan:
    ConfigMap/settings: null
    ConfigMap/options: {new: {data: {MODE: fast}}}
    Deployment/api: {"CONTAINER.env[0].valueFrom.configMapKeyRef.name": options}
- name: a Secret loses a key in use
  plan: {Secret/database: {data.password: null, data.passwort: eA==}}
  finds:
    - "breaking missingReference Secret/database: key password of Secret shop/database, which this plan removes. New pods will not start. Did you mean passwort?"
    - "caution staleConfiguration Secret/database: password"
- name: a Secret loses a key that nothing uses
  plan: {Secret/database: {data.user: null}}
- name: a typo in a running workload
  plan: {Deployment/api: {"CONTAINER.env[1].valueFrom.secretKeyRef.name": databse}}
  finds: ["breaking missingReference Deployment/api: Did you mean database?"]
- name: a key that is not there
  plan: {Deployment/api: {"CONTAINER.env[0].valueFrom.configMapKeyRef.key": MOOD}}
  finds: ["breaking missingReference Deployment/api: key MOOD of ConfigMap shop/settings, which does not exist"]
- name: the same in a new workload
  plan: {Deployment/worker: {new: Deployment/api, POD.serviceAccountName: worker}}
  finds: ["caution missingReference Deployment/worker: ServiceAccount shop/worker"]
- name: an optional reference
  plan: {Deployment/api: {CONTAINER.envFrom: [{secretRef: {name: extra, optional: true}}]}}
- name: it was missing already
  given: {ServiceAccount/api: null}
  plan: {Deployment/api: {CONTAINER.image: "api:2"}}
- name: a workload that cannot start today gets another missing reference
  given: {ServiceAccount/api: null}
  plan: {Deployment/api: {POD.priorityClassName: urgent}}
  finds: ["caution missingReference Deployment/api: PriorityClass urgent"]
- name: a workload without pods
  given: {Deployment/api: {spec.replicas: 0}}
  plan: {ServiceAccount/api: null}
  finds: ["caution missingReference ServiceAccount/api: Deployment shop/api"]
- name: a claim in use is deleted
  plan: {PersistentVolumeClaim/uploads: null}
  finds: ["breaking missingReference PersistentVolumeClaim/uploads: Deployment shop/api"]
- name: the victims are a CronJob and a bare Pod, and a finished Job is none
  given:
    Secret/token: {new: {}}
    CronJob/report: {new: {apiVersion: batch/v1, spec: {jobTemplate: {spec: {template: &pod {spec: {volumes: [{projected: {sources: [{secret: {name: token}}]}}]}}}}}}}
    Job/done: {new: {apiVersion: batch/v1, spec: {template: *pod}, status: {conditions: [{type: Complete, status: "True"}]}}}
    Pod/alone: {new: *pod}
  plan: {Secret/token: null}
  finds: ["breaking missingReference Secret/token: CronJob shop/report", "caution missingReference Secret/token: Pod shop/alone"]
- name: a custom resource of the plan names the Secret
  plan:
    Certificate/api: {new: {apiVersion: cert-manager.io/v1, spec: {secretName: api-tls}}}
    Deployment/api: {CONTAINER.envFrom: [{secretRef: {name: api-tls}}]}
- name: an operator may make the Secret
  plan:
    Database/main: {new: {apiVersion: db.test/v1, spec: {size: 1}}}
    Deployment/api: {CONTAINER.envFrom: [{secretRef: {name: main-app}}]}
  finds: ["caution missingReference Deployment/api: unless something makes it at run time"]
- name: a Job of the plan makes the Secret
  plan:
    Job/keys: {new: {apiVersion: batch/v1, spec: {template: {spec: {serviceAccountName: api, containers: [{args: [--secret-name=keys]}]}}}}}
    Deployment/api: {CONTAINER.envFrom: [{secretRef: {name: keys}}]}
- name: a Secret gives way to a custom resource that makes it
  plan: {Secret/database: null, ExternalSecret/database: {new: {apiVersion: external-secrets.io/v1, spec: {}}}}
  finds: ["caution missingReference Secret/database: Deployment shop/api"]
- name: a pull secret may not be needed
  plan: {Deployment/api: {POD.imagePullSecrets: [{name: registry}]}}
  finds: ["caution missingReference Deployment/api: Secret shop/registry"]
- name: an Ingress names another Service
  plan: {Ingress/public: {"spec.rules[0].http.paths[0].backend.service.name": api-svc}}
  finds: ["breaking missingReference Ingress/public: Requests for shop.test/ will fail. Did you mean api?"]
- name: an Ingress gains a path to nowhere
  plan: {Ingress/public: {"spec.rules[0].http.paths[1]": {path: /new, backend: {service: {name: next, port: {name: web}}}}}}
  finds: ["caution missingReference Ingress/public: Service shop/next"]
- name: a Service changes the port of an Ingress
  plan: {Service/api: {"spec.ports[0].port": 8000}}
  finds: ["breaking missingReference Service/api: port 80 of Service shop/api, which this plan removes"]
- name: a Service is deleted under a route and a webhook
  given:
    Ingress/public: null
    HTTPRoute/shop: {new: {apiVersion: gateway.networking.k8s.io/v1, spec: {rules: [{backendRefs: [{name: api, port: 80}]}]}}}
    ValidatingWebhookConfiguration/checks:
      new: {apiVersion: admissionregistration.k8s.io/v1, webhooks: [{name: a.test, clientConfig: {service: {namespace: shop, name: api, port: 80}}}]}
  plan: {Service/api: null}
  finds: ["breaking missingReference Service/api: HTTPRoute shop/shop", "breaking missingReference Service/api: webhook a.test"]
- name: cert-manager makes an Ingress's certificate
  plan: {Ingress/public: {spec.tls: [{secretName: tls}], metadata.annotations: {cert-manager.io/issuer: main}}}
- name: an autoscaler's target is misspelled
  plan: {HorizontalPodAutoscaler/api: {spec.scaleTargetRef.name: apii}}
  finds: ["breaking missingReference HorizontalPodAutoscaler/api: It will scale nothing. Did you mean api?"]
- name: a bound role is deleted
  plan: {Role/reader: null}
  finds: ["breaking missingReference Role/reader: RoleBinding shop/reader"]
- name: what cannot be read is not called missing
  unreadable: [Secret]
  plan: {Deployment/api: {CONTAINER.envFrom: [{secretRef: {name: extra}}]}}
- name: nor does it make a workload count as broken already
  unreadable: [PriorityClass]
  given: {Deployment/api: {POD.priorityClassName: high}}
  plan: {ServiceAccount/api: null}
  finds: ["breaking missingReference ServiceAccount/api: Deployment shop/api"]
- name: the victim silences the check
  given: {Deployment/api: {metadata.annotations: {kubeplan/silence: "quota, missingReference"}}}
  plan: {ServiceAccount/api: null}
  finds: ["silenced missingReference ServiceAccount/api: Deployment shop/api"]
- name: an operator's workload needs a Secret that is deleted
  given: &operated
    Secret/token: {new: {}}
    Database/main: {new: {apiVersion: db.test/v1, spec: {secret: token}}}
    StatefulSet/main:
      new:
        apiVersion: apps/v1
        metadata: {ownerReferences: [{apiVersion: db.test/v1, kind: Database, name: main}]}
        spec: {template: *pod}
  plan: {Secret/token: null}
  finds: ["breaking missingReference Secret/token: StatefulSet shop/main"]
- name: its custom resource changes too
  given: *operated
  plan: {Secret/token: null, Database/main: {spec.secret: other}}
  finds: ["caution missingReference Secret/token: this plan also changes Database shop/main"]
- name: its custom resource is deleted too
  given: *operated
  plan: {Secret/token: null, Database/main: null}
- name: a hook runs before its Secret is deleted
  given: {Secret/token: {new: {}}}
  plan: {Secret/token: null, Job/backup-hook: &hook {new: {apiVersion: batch/v1, spec: {template: *pod}}}}
- name: a hook runs before its Secret is created
  plan: {Secret/token: {new: {}}, Job/backup-hook: *hook}
  finds: ["caution missingReference Job/backup-hook: only after the hook has finished"]
- name: a role of the plan is for making the Secret
  plan:
    Role/reader: {rules: [{resources: [secrets], verbs: [create]}, {resources: [secrets], verbs: [get], resourceNames: [keys]}]}
    Deployment/api: {CONTAINER.envFrom: [{secretRef: {name: keys}}]}
- name: it is only for reading it
  plan:
    Role/reader: {rules: [{resources: [secrets], verbs: [get], resourceNames: [keys]}]}
    Deployment/api: {CONTAINER.envFrom: [{secretRef: {name: keys}}]}
  finds: ["breaking missingReference Deployment/api: Secret shop/keys"]
