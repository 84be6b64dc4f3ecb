# Plans a Helm chart on each pull request, and executes the approved plan after the merge.
# Copy to .github/workflows/, and replace OWNER and the service's address.
name: kubeplan

on:
  pull_request:
    paths: ["chart/**"]
  push:
    branches: [main]
    paths: ["chart/**"]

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
      # The chart must render the same twice: no random values and no timestamps.
      - run: helm template shop chart --namespace shop --include-crds --no-hooks >rendered.yaml
      - uses: OWNER/kubeplan@v0.1.0
        with:
          url: https://kubeplan.example.com
          command: ${{ github.event_name == 'push' && 'execute' || 'plan' }}
          files: rendered.yaml
          namespace: shop
          set: shop
          prune: true
          download-url: https://github.com/OWNER/kubeplan/releases/download/v0.1.0/kubeplan-x86_64-unknown-linux-gnu.tar.gz
