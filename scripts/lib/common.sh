# shellcheck shell=bash
# What the scripts share. Sourced, not run. Works with the bash 3.2 of macOS.

scripts=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

fail() {
  echo "${0##*/}: $*" >&2
  exit 1
}

# Prints the comment at the top of the running script.
usage() {
  sed -n '/^# shellcheck/q; /^[^#]/q; 2,$s/^# \{0,1\}//p' "$scripts/${0##*/}"
}

# Makes the folder $work. However the script ends, it calls `stop_all` and deletes the folder.
make_work_folder() {
  work=$(mktemp -d "${TMPDIR:-/tmp}/kubeplan-${0##*/}.XXXXXX")
  trap 'trap "" HUP INT TERM PIPE; stop_all; rm -rf "$work"' EXIT
  trap 'exit 130' HUP INT TERM PIPE
}

# end_process SIGNAL PID: signals a child and waits for it. An empty PID is a child that is not running.
end_process() {
  [ -n "$2" ] || return 0
  { kill "-$1" "$2" && wait "$2"; } 2>/dev/null || true
}

# wait_for PID COMMAND...: polls until the command succeeds. Fails if the process ends first, or after five minutes.
wait_for() {
  local pid=$1 deadline=$((SECONDS + 300))
  shift
  until "$@" >/dev/null 2>&1 </dev/null; do
    if ! kill -0 "$pid" 2>/dev/null || [ $SECONDS -ge $deadline ]; then return 1; fi
    sleep 0.1
  done
}

# Sets $port and calls `start_server`, again with another port as long as the log says that the port is taken.
# The ports lie below those that the kernel hands out, so a stopped server finds its own still free.
start_on_free_port() {
  local log=$1
  for _ in 1 2 3 4 5 6 7 8 9 10; do
    # shellcheck disable=SC2034 # start_server reads it
    port=$((12000 + RANDOM % 20000))
    if start_server; then return; fi
    grep -qi 'address already in use' "$log" || break
  done
  fail "the server did not start: $(tail -n 5 "$log")"
}

# Answers the lines `stop` and `start` with `ok` once they are done, until standard input closes.
obey_standard_input() {
  local log=$1 line
  while read -r line; do
    case $line in
      stop) stop_server ;;
      start) start_server || fail "the server did not start again: $(tail -n 5 "$log")" ;;
      *)
        echo "Type stop or start, or end the input to finish." >&2
        continue
        ;;
    esac
    echo ok
  done
}

# build PROFILE CARGO_ARGUMENT...: builds a crate's one binary, and prints its path.
build() {
  command -v cargo >/dev/null || fail "cargo is missing: install Rust"
  (cd "$scripts/.." && cargo build --locked --message-format json-render-diagnostics --profile "$@") |
    sed -n 's/.*"executable":"\([^"]*\)".*/\1/p'
}

# find_kubeplan PROFILE: makes $KUBEPLAN_BIN a full path, and builds the binary unless the variable names one.
find_kubeplan() {
  [ -n "${KUBEPLAN_BIN:-}" ] || KUBEPLAN_BIN=$(build "$1")
  [ -x "$KUBEPLAN_BIN" ] || fail "$KUBEPLAN_BIN is not a program"
  KUBEPLAN_BIN=$(cd "$(dirname "$KUBEPLAN_BIN")" && pwd)/${KUBEPLAN_BIN##*/}
  export KUBEPLAN_BIN
}
