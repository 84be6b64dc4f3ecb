apiVersion: v2
name: kubeplan
description: Plan, approve and execute Kubernetes changes, with diffs from the API server's own dry run
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.29.0-0"
