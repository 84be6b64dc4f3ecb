%YAML 1.1
--- # first
apiVersion: v1
kind: List
items:
- apiVersion: v1
  kind: Secret
  metadata: {name: db, labels: &labels {app: web}}
  stringData: {user: "a\tb\u00e9", 'on': 'it''s'}
- apiVersion: v1
  kind: Pod
  metadata:
    name: a.b[c=d]["e"][0]
    labels: {<<: [*labels], tier: back}
  spec:
    containers:
    - name: app
      envFrom: [{secretRef: {name: db}}]
      args: [0644, 0x1F, 1e3, .5, yes, ~, !!binary aGk=, !!str 1]
      ? script
      : |+2
         one
        two

      note: >-
        folded
        text
...
---
apiVersion: v1
kind: Service
metadata: {name: web, uid: u, annotations: {deployment.kubernetes.io/revision: "1"}}
spec: {clusterIP: 10.0.0.1}
status: {}
