# Plans the changed apps of kubeplan.yaml on each merge request, and rolls them out after the merge.
# Copy to .gitlab-ci.yml, replace OWNER and the service's address, and add the masked CI/CD variable GITLAB_TOKEN.
include:
  - remote: https://raw.githubusercontent.com/OWNER/kubeplan/v0.1.0/ci/kubeplan.gitlab-ci.yml

variables:
  KUBEPLAN_URL: https://kubeplan.example.com
  KUBEPLAN_ROLLOUT: kubeplan.yaml
  KUBEPLAN_SINCE: auto
  KUBEPLAN_DOWNLOAD_URL: https://github.com/OWNER/kubeplan/releases/download/v0.1.0/kubeplan-x86_64-unknown-linux-gnu.tar.gz

plan:
  extends: .kubeplan-plan

approval:
  extends: .kubeplan-wait

execute:
  extends: .kubeplan-execute
