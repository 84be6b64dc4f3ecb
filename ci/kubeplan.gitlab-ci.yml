# Job templates for GitLab CI 16.1 or later: extend .kubeplan-plan, .kubeplan-wait and .kubeplan-execute.
# The jobs sign in to kubeplan by OIDC. docs/pull-requests.md explains them, and examples/pipelines/gitlab uses them.
#
#   KUBEPLAN_URL            the service's address
#   KUBEPLAN_MANIFESTS      such as "-f deploy", "-k overlays/production" or "--chart chart --values production.yaml".
#                           Folders are read recursively. For a chart the jobs' image needs helm
#   KUBEPLAN_TARGET         optional, such as "--cluster production --namespace shop --set shop"
#   KUBEPLAN_OPTIONS        optional, for plan, such as "--prune"
#   KUBEPLAN_ROLLOUT        a kubeplan.yaml, in place of the three above, to roll its apps out in stages
#   KUBEPLAN_SINCE          optional, for a rollout: "auto" plans only the apps that have changed. The jobs' image needs git
#   KUBEPLAN_NOT_BEFORE     optional, such as "now": the execution is only scheduled, and waits out a freeze
#   KUBEPLAN_WAIT           optional, how long .kubeplan-wait waits for a decision (30m)
#   KUBEPLAN_DOWNLOAD_URL   a release's .tar.gz, unless the job's image has kubeplan on its PATH
#   KUBEPLAN_SHA256         optional, the checksum of that download
#   GITLAB_TOKEN            a masked project access token, as docs/pull-requests.md describes. It must not be allowed to merge or
#                           push to a protected branch. The job's own token cannot write notes

.kubeplan-install: &install |
  if ! command -v kubeplan >/dev/null; then
    kubeplan_dir=$(mktemp -d)
    curl --fail --silent --show-error --location --retry 3 --output "$kubeplan_dir/release.tar.gz" \
      --url "${KUBEPLAN_DOWNLOAD_URL:?kubeplan is not on the PATH, so set this to the .tar.gz of a release}"
    if [ -n "${KUBEPLAN_SHA256:-}" ]; then
      echo "$KUBEPLAN_SHA256  $kubeplan_dir/release.tar.gz" | sha256sum -c -
    fi
    tar -xzf "$kubeplan_dir/release.tar.gz" -C "$kubeplan_dir" kubeplan
    PATH=$kubeplan_dir:$PATH
  fi

.kubeplan:
  image: buildpack-deps:bookworm-scm
  id_tokens:
    KUBEPLAN_TOKEN:
      aud: $KUBEPLAN_URL

.kubeplan-plan:
  extends: .kubeplan
  stage: test
  interruptible: false # kubeplan learns from each push's job who wrote the manifests
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  script:
    - *install
    - |
      if [ -n "${KUBEPLAN_ROLLOUT:-}" ]; then
        kubeplan rollout plan --comment -f "$KUBEPLAN_ROLLOUT" ${KUBEPLAN_SINCE:+--since "$KUBEPLAN_SINCE"}
      else
        kubeplan plan --comment --recursive $KUBEPLAN_MANIFESTS ${KUBEPLAN_TARGET:-} ${KUBEPLAN_OPTIONS:-}
      fi

# The plan's commit status keeps the pipeline running until this job has seen a decision. After a timeout, retry it.
.kubeplan-wait:
  extends: .kubeplan
  stage: deploy
  interruptible: true
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  script:
    - *install
    - |
      if [ -n "${KUBEPLAN_ROLLOUT:-}" ]; then
        kubeplan rollout wait --comment --pull-request auto --timeout "${KUBEPLAN_WAIT:-30m}" -f "$KUBEPLAN_ROLLOUT"
      else
        kubeplan wait --comment --pull-request auto --timeout "${KUBEPLAN_WAIT:-30m}" ${KUBEPLAN_TARGET:-}
      fi

.kubeplan-execute:
  extends: .kubeplan
  stage: deploy
  resource_group: $CI_JOB_NAME
  allow_failure:
    exit_codes: 3 # a later stage of the rollout waits, and goes on by itself
  rules:
    - if: $CI_PIPELINE_SOURCE == "push" && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  script:
    - *install
    - |
      if [ -n "${KUBEPLAN_ROLLOUT:-}" ]; then
        kubeplan rollout execute --pull-request auto --wait --replan -f "$KUBEPLAN_ROLLOUT" ${KUBEPLAN_SINCE:+--since "$KUBEPLAN_SINCE"} \
          ${KUBEPLAN_NOT_BEFORE:+--not-before "$KUBEPLAN_NOT_BEFORE"}
      else
        kubeplan execute --pull-request auto --wait --replan --recursive $KUBEPLAN_MANIFESTS ${KUBEPLAN_TARGET:-} \
          ${KUBEPLAN_NOT_BEFORE:+--not-before "$KUBEPLAN_NOT_BEFORE"}
      fi
