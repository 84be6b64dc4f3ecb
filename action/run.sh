#!/usr/bin/env bash
# Usage: action/run.sh install|run
# The two steps of action.yml, whose inputs arrive as INPUT_* variables.
set -euo pipefail

fail() {
  echo "::error title=kubeplan::$1" >&2
  exit 1
}

install_kubeplan() {
  local root=$RUNNER_TEMP/kubeplan checksum
  mkdir -p "$root/bin"
  if [ -n "${INPUT_DOWNLOAD_URL:-}" ]; then
    curl --fail --silent --show-error --location --retry 3 --output "$root/release.tar.gz" --url "$INPUT_DOWNLOAD_URL" ||
      fail "download-url cannot be downloaded"
    checksum=$({ sha256sum 2>/dev/null || shasum --algorithm 256; } <"$root/release.tar.gz")
    checksum=${checksum%% *}
    [ "${INPUT_SHA256:-$checksum}" = "$checksum" ] || fail "the download's checksum is $checksum, not the sha256 given"
    tar -xzf "$root/release.tar.gz" -C "$root/bin" kubeplan || fail "the download is no .tar.gz with kubeplan in it"
  elif command -v kubeplan >/dev/null; then
    return
  else
    command -v cargo >/dev/null || fail "kubeplan is not on the PATH, nor is cargo to build it: set download-url"
    echo "Building kubeplan, which takes minutes. Set download-url to skip this."
    # From its own folder, so that the repository's toolchain file and cargo settings have no say.
    (cd "$GITHUB_ACTION_PATH" && cargo install --locked --path . --root "$root")
  fi
  echo "$root/bin" >>"$GITHUB_PATH"
}

# add PREFIX LINES: adds one argument for each line that is not blank.
add() {
  local line
  while read -r line; do
    [ -z "$line" ] || arguments+=("$1$line")
  done <<<"$2"
}

add_manifests() {
  arguments+=(--recursive)
  add --filename= "${INPUT_FILES:-}"
  add --kustomize= "${INPUT_KUSTOMIZE:-}"
  add --chart= "${INPUT_CHART:-}"
  add --release= "${INPUT_RELEASE:-}"
  add --values= "${INPUT_VALUES:-}"
  add --value= "${INPUT_VALUE:-}"
  add --chart-repo= "${INPUT_CHART_REPO:-}"
  add --chart-version= "${INPUT_CHART_VERSION:-}"
  [ "${INPUT_CREATE_NAMESPACE:-false}" != true ] || arguments+=(--create-namespace)
}

for_rollout() {
  local input
  for input in FILES KUSTOMIZE CHART RELEASE VALUES VALUE CHART_REPO CHART_VERSION CLUSTER NAMESPACE SET; do
    input=INPUT_$input
    [ -z "${!input:-}" ] || fail "with rollout, manifests and targets go in its file, and not in the inputs"
  done
  [ "${INPUT_PRUNE:-false}" = false ] || fail "with rollout, prune goes in an app's options"
  [ "${INPUT_CREATE_NAMESPACE:-false}" = false ] || fail "with rollout, createNamespace goes in its file"
  arguments=(rollout "${arguments[@]}" "--file=$INPUT_ROLLOUT")
  case $INPUT_COMMAND in
  plan | execute) add --since= "${INPUT_SINCE:-}" ;;
  esac
}

for_plan() {
  [ -z "${INPUT_SINCE:-}" ] || fail "since needs rollout"
  case $INPUT_COMMAND in
  plan)
    arguments+=("--prune=${INPUT_PRUNE:-false}")
    add_manifests
    ;;
  execute)
    [ "${INPUT_PRUNE:-false}" = false ] || arguments+=("--prune=$INPUT_PRUNE")
    add_manifests
    ;;
  esac
  add --cluster= "${INPUT_CLUSTER:-}"
  add --namespace= "${INPUT_NAMESPACE:-}"
  add --set= "${INPUT_SET:-${INPUT_RELEASE:-}}"
}

run_kubeplan() {
  arguments=("$INPUT_COMMAND")
  case $INPUT_COMMAND in
  plan)
    arguments+=(--comment)
    add --pull-request= "${INPUT_PULL_REQUEST:-}"
    ;;
  execute)
    arguments+=("--pull-request=${INPUT_PULL_REQUEST:-auto}" --wait --replan)
    add --not-before= "${INPUT_NOT_BEFORE:-}"
    ;;
  wait) arguments+=("--pull-request=${INPUT_PULL_REQUEST:-auto}" --comment) ;;
  comment) arguments+=("--pull-request=${INPUT_PULL_REQUEST:-auto}") ;;
  *) fail "command must be plan, wait, comment or execute" ;;
  esac
  if [ -n "${INPUT_ROLLOUT:-}" ]; then for_rollout; else for_plan; fi
  add "" "${INPUT_ARGS:-}"
  [ -z "${INPUT_TOKEN:-}" ] || export KUBEPLAN_TOKEN=$INPUT_TOKEN
  exec kubeplan "${arguments[@]}"
}

case ${1:-} in
install) install_kubeplan ;;
run) run_kubeplan ;;
*) fail "usage: action/run.sh install|run" ;;
esac
