//! How the command line behaves on terminals, in pipes and with bad input.

use std::process::Stdio;

use super::{Checkout, has};
use crate::harness::*;

/// Runs kubeplan on a pseudo-terminal, as this caller, with `typed` as its input.
fn on_a_terminal(client: &Client, args: &[&str], typed: &str) -> Run {
    let terminal = "import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))";
    let run = Run::new("python3").args(&["-c", terminal, env!("CARGO_BIN_EXE_kubeplan")]).args(args).stdin(typed);
    run.env("TERM", "xterm").env("KUBEPLAN_URL", client.url()).env("KUBEPLAN_TOKEN", &client.token)
}

#[test]
fn colour_advice_and_questions_are_for_terminals() {
    let server = Server::start(&Namespace::fresh());
    let plan = server.plan(&config_map("a", "blue \u{1b}[2J \u{9b}2J \u{202e}").replace('\u{9b}', "\\x9b"), "");
    let (reviewer, id) = (server.reviewer(), plan["id"].as_str().unwrap());
    let show = || on_a_terminal(&reviewer, &["show", id], "");
    let shown = show().succeed();
    has(&shown, &["\u{1b}[32m+", "kubeplan approve"]);
    assert!(!shown.contains("\u{1b}[2J"));
    assert!(!show().env("NO_COLOR", "1").succeed().contains('\u{1b}'));
    for format in ["text", "json", "markdown"] {
        let piped = reviewer.cli(&["show", id, "-o", format]).output().expect(0);
        assert!(!piped.stdout.contains(['\u{1b}', '\u{9b}', '\u{202e}']) && piped.stderr.is_empty(), "{piped:?}");
    }
    assert_eq!(reviewer.cli(&["show", id, "-o", "json"]).output().json()["objects"], plan["objects"]);

    let state = || reviewer.get(&plan_path(&plan, "")).expect(200)["state"].take();
    has(&on_a_terminal(&reviewer, &["approve", id], "\n").output().expect(1).stdout, &["blue", "[y/N]"]);
    assert_eq!(state(), "pending");
    on_a_terminal(&reviewer, &["approve", id], "y\n").succeed();
    assert_eq!(state(), "approved");
}

#[test]
fn a_closed_pipe_is_no_error() {
    let checkout = Checkout::new();
    let file = checkout.write("a.yaml", &config_map("a", "1"));
    for args in [&["render", "-f", file.to_str().unwrap()][..], &["completions", "zsh"], &["--help"]] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = kubeplan(args).command().stdout(writer).stderr(Stdio::piped()).output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{args:?}: {output:?}");
    }
}

#[test]
fn completions_know_the_verbs_and_options() {
    for shell in ["bash", "zsh", "fish"] {
        has(&kubeplan(&["completions", shell]).succeed(), &["replan", "force-conflicts"]);
    }
    Run::new("bash").arg("-n").stdin(kubeplan(&["completions", "bash"]).succeed()).succeed();
}

#[test]
fn bad_input_is_named_with_what_to_do() {
    let checkout = Checkout::new();
    checkout.write("nested/deeper/a.yaml", &config_map("a", "1"));
    checkout.write("overlay/kustomization.yaml", "resources: [gone.yaml]\n");
    std::fs::File::create(checkout.path().join("huge.yaml")).unwrap().set_len(1 << 30).unwrap();
    let path = super::path_with(&[tool("kustomize")]);
    for (words, parts) in [
        ("render", &["Pass -f FILE"][..]),
        ("render -f gone\u{1b}.yaml", &[r"cannot read gone\u{1b}.yaml", "No such file"]),
        ("render -f nested", &["nested holds no", "-R"]),
        ("render -f overlay", &["-k overlay"]),
        ("render -k overlay", &["`kustomize build overlay` failed", "gone.yaml"]),
        ("render -f huge.yaml", &["huge.yaml", "64 MiB"]),
        ("show ..", &["a plan's id"]),
        ("list --url kubeplan", &["https://HOST"]),
        ("list --state waiting", &["pending"]),
    ] {
        let run = kubeplan(&words.split(' ').collect::<Vec<_>>()).dir(checkout.path());
        has(&run.env("PATH", &path).output().expect(1).stderr, parts);
    }
    let without_tools = kubeplan(&["render", "-k", "overlay"]).dir(checkout.path()).env("PATH", checkout.path());
    has(&without_tools.output().expect(1).stderr, &["kustomize or kubectl"]);
}
