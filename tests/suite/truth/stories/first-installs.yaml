parts:
  - &main {name: main, image: "shop:1"}
  - &namespace {apiVersion: v1, kind: Namespace, metadata: {name: HERE-new}}
  - &there {name: web, namespace: HERE-new}

stories:
  a namespace comes with what names it:
    - plan:
        - *namespace
        - {apiVersion: v1, kind: Service, metadata: *there, spec: {type: NodePort, ports: [{port: 80}]}}
        - {apiVersion: v1, kind: ConfigMap, metadata: *there, data: {own: HERE-new, other: default, here: HERE}}
        - {apiVersion: batch/v1, kind: Job, metadata: *there, spec: {template: {spec: {restartPolicy: Never, containers: [*main]}}}}
        - {apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: *there}
        - apiVersion: rbac.authorization.k8s.io/v1
          kind: RoleBinding
          metadata: *there
          roleRef: {kind: Role, name: web}
          subjects: [{kind: ServiceAccount, name: web, namespace: HERE-new}, {kind: ServiceAccount, name: default, namespace: default}]
        - {apiVersion: v1, kind: ServiceAccount, metadata: {name: default, namespace: HERE-new}}
  a node port moves from one Service to another:
    - {plan: [&first {apiVersion: v1, kind: Service, metadata: {name: a}, spec: {type: NodePort, ports: [{port: 80, nodePort: 30080}]}}]}
    - {plan: [{<<: *first, metadata: {name: b}}], refused: already allocated}
  a claim comes with the default storage class:
    - plan:
        - {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
        - apiVersion: storage.k8s.io/v1
          kind: StorageClass
          metadata: {name: HERE, annotations: {storageclass.kubernetes.io/is-default-class: "true"}}
          provisioner: example.com/disks
  an Ingress comes with the default ingress class:
    - plan:
        - {apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: web}, spec: {rules: [{host: example.com}]}}
        - apiVersion: networking.k8s.io/v1
          kind: IngressClass
          metadata: {name: HERE, annotations: {ingressclass.kubernetes.io/is-default-class: "true"}}
          spec: {controller: example.com/proxy}
