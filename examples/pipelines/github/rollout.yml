# Plans the changed apps of kubeplan.yaml on each pull request, and rolls them out after the merge.
# Copy to .github/workflows/, and replace OWNER and the service's address.
name: kubeplan

# No paths filter: a required status must come for every pull request.
on:
  pull_request:
  merge_group:
  push:
    branches: [main]

# A pull request's jobs run in turn, and none is cut short: kubeplan learns from them who wrote the manifests.
# Jobs on main never wait here, where GitHub would drop all but the last. Each has a rollout to execute.
concurrency:
  group: kubeplan-${{ github.event.pull_request.number || github.sha }}
  cancel-in-progress: false

permissions:
  contents: read
  id-token: write # to sign in to kubeplan
  pull-requests: write
  statuses: write

jobs:
  kubeplan:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: OWNER/kubeplan@v0.1.0
        with:
          url: https://kubeplan.example.com
          command: ${{ github.event_name == 'push' && 'execute' || 'plan' }}
          rollout: kubeplan.yaml
          since: auto
          download-url: https://github.com/OWNER/kubeplan/releases/download/v0.1.0/kubeplan-x86_64-unknown-linux-gnu.tar.gz
