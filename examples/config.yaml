# kubeplan serve --config config.yaml
# Every setting is optional. docs/configuration.md lists them all.

publicUrl: https://kubeplan.example.com
trustedProxies: [10.0.0.0/8]

clusters:
  - name: staging # no kubeconfig: KUBECONFIG's current context, else the in-cluster account
    labels: # kubeplan.yaml selects clusters by these
      env: staging
  - name: production
    labels:
      env: production
    kubeconfig: production.kubeconfig
    impersonate: true # Kubernetes RBAC decides what each author may change

plans:
  expireAfter: 3d
  retention: 180d
  driftInterval: 1h

# People.
oidc:
  issuer: https://id.example.com
  clientId: kubeplan
  clientSecret: {env: OIDC_CLIENT_SECRET}
  scopes: [profile, email, groups]
  rules:
    - groups: [platform]
      roles: [admin]
    - groups: [shop-team]
      roles: [planner, approver]
      namespaces: [shop, preview-*]

# CI jobs: a pull request can plan, and only a push to main can execute. Each rule names its events, because a job
# that is started by hand, by a schedule or by another job can run under a name that is not its author's.
ci:
  - kind: github
    rules:
      - claims: {repository: acme/shop, event_name: [pull_request, merge_group]}
        roles: [planner]
        namespaces: [shop, preview-*]
      - claims: {repository: acme/shop, ref: refs/heads/main, event_name: push}
        roles: [planner, executor] # it plans again if the approved plan no longer holds
        namespaces: [shop]

# One person's names, so that they cannot approve what their own CI job planned.
aliases:
  - [author@example.com, author-on-github]

policy:
  require:
    - name: production
      clusters: [production]
      approvals: 2
    - name: dangerous
      risks: [dataLoss, privileged, widerRbac]
      approvals: 1
      groups: [platform]
  autoApprove:
    - clusters: [staging]
      namespaces: [preview-*]
      repositories: [acme/shop]
      allowRisks: [podsRestart]
  executeOnApproval:
    - clusters: [staging]
      namespaces: [preview-*]
  promotions:
    - name: staging-first
      clusters: [production]
      sets: [shop]
      after: [staging]
  freezes:
    - name: weekend
      clusters: [production]
      from: Fri 16:00
      until: Mon 08:00
      timeZone: Europe/Berlin
  overrideGroups: [on-call]

notifications:
  - name: chat
    format: slack
    url: {env: SLACK_WEBHOOK_URL}
    events: [awaitingApproval, drifted]
    clusters: [production]
  - name: deployments
    url: https://deployments.example.com/kubeplan
    secret: {env: WEBHOOK_SECRET}
    events: [ended]
