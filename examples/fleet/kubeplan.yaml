# yaml-language-server: $schema=../../openapi/kubeplan.yaml.schema.json
# `scripts/demo --rollout` rolls this out. docs/rollouts.md explains it.
stages:
  - name: staging
    labels: {env: staging}
  - name: canary
    clusters: prod-eu
  - name: production # the clusters that are left
    concurrency: 2

apps:
  - name: web
    files: web.yaml
    options: {prune: true, forceConflicts: true} # takes back fields that were edited by hand
  - name: settings
    files: settings.yaml
    targets:
      - labels: {env: production}
