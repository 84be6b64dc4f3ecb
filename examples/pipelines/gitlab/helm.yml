# Plans a Helm chart on each merge request, and executes the approved plan after the merge.
# Copy to .gitlab-ci.yml, replace OWNER and the service's address, and add the masked CI/CD variable GITLAB_TOKEN.
include:
  - remote: https://raw.githubusercontent.com/OWNER/kubeplan/v0.1.0/ci/kubeplan.gitlab-ci.yml

variables:
  KUBEPLAN_URL: https://kubeplan.example.com
  KUBEPLAN_MANIFESTS: -f rendered.yaml
  KUBEPLAN_TARGET: --set shop
  KUBEPLAN_OPTIONS: --prune --namespace shop
  KUBEPLAN_DOWNLOAD_URL: https://github.com/OWNER/kubeplan/releases/download/v0.1.0/kubeplan-x86_64-unknown-linux-gnu.tar.gz

render:
  stage: build
  image: alpine/k8s:1.34.1
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event" || $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  script:
    # The chart must render the same twice: no random values and no timestamps.
    - helm template shop chart --namespace shop --include-crds --no-hooks >rendered.yaml
  artifacts:
    paths: [rendered.yaml]
    access: none # it may hold Secrets
    expire_in: 1 week

plan:
  extends: .kubeplan-plan

approval:
  extends: .kubeplan-wait

execute:
  extends: .kubeplan-execute
