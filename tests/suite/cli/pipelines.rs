//! The Action, the GitLab template and the example pipelines, run step by step as their runners would.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::ci::{Ci, FIRST, Job};
use super::forge::{Kind, WRITER};
use super::{Checkout, has, path_with};
use crate::harness::*;

const EXAMPLES: [&str; 3] = ["plain", "kustomize", "helm"];

fn yaml(path: &str) -> Value {
    serde_saphyr::from_str(&std::fs::read_to_string(repository(path)).unwrap()).unwrap()
}

fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| if value.is_null() { String::new() } else { value.to_string() }, str::to_owned)
}

/// The repository that the examples expect. Each one's ConfigMap is named after it.
fn fill(checkout: &Checkout) {
    checkout.write("deploy/nested folder/a.yaml", &config_map("plain", "1"));
    checkout.write("overlays/production/kustomization.yaml", "resources: [../../base]\n");
    checkout.write("base/kustomization.yaml", "resources: [a.yaml]\n");
    checkout.write("base/a.yaml", &config_map("kustomize", "1"));
    checkout.write("chart/Chart.yaml", "apiVersion: v2\nname: shop\nversion: 0.1.0\n");
    checkout.write("chart/templates/a.yaml", &config_map("helm", "{{ .Release.Name }}"));
}

fn binary() -> PathBuf {
    env!("CARGO_BIN_EXE_kubeplan").into()
}

fn shell(job: &Job, script: &str) -> Output {
    job.of(Run::new("bash").args(&["-eo", "pipefail", "-c", script])).output()
}

/// A job on a runner that has kubeplan, kustomize and helm.
fn equipped(job: Job) -> Job {
    job.with("PATH", path_with(&[binary(), tool("kustomize"), tool("helm")]).to_str().unwrap())
}

/// Runs the steps of `action.yml` with these inputs, up to the first that fails.
fn action(ci: &Ci, job: &Job, with: &Value) -> Output {
    let action = yaml("action.yml");
    let mut job = job
        .clone()
        .with("GITHUB_ACTION_PATH", repository("").to_str().unwrap())
        .with("GITHUB_PATH", ci.runner.write("path", "").to_str().unwrap())
        .with("RUNNER_TEMP", ci.runner.path().to_str().unwrap());
    job.env.retain(|name, _| name != "GITHUB_TOKEN" && name != "KUBEPLAN_URL");
    let mut last = None;
    for step in action["runs"]["steps"].as_array().unwrap() {
        let path = ci.runner.read("path").replace('\n', ":") + &job.env["PATH"];
        let mut job = job.clone().with("PATH", &path);
        for (name, expression) in step["env"].as_object().unwrap() {
            let input = expression.as_str().unwrap().trim_start_matches("${{ inputs.").trim_end_matches(" }}");
            let value = text(with.get(input).unwrap_or(&action["inputs"].get(input).unwrap()["default"]));
            job = job.with(name, &value.replace("${{ github.token }}", WRITER));
        }
        let output = last.insert(shell(&job, step["run"].as_str().unwrap()));
        if output.code != 0 {
            break;
        }
    }
    last.unwrap()
}

#[test]
fn the_workflows_pass_actionlint_against_the_actions_real_inputs() {
    let checkout = Checkout::new();
    checkout.write(".git/HEAD", "");
    checkout.write("action.yml", &std::fs::read_to_string(repository("action.yml")).unwrap());
    for example in EXAMPLES.into_iter().chain(["rollout"]) {
        let workflow =
            std::fs::read_to_string(repository(&format!("examples/pipelines/github/{example}.yml"))).unwrap();
        checkout.write(&format!(".github/workflows/{example}.yml"), &workflow);
        checkout
            .write(&format!(".github/workflows/local-{example}.yml"), &workflow.replace("OWNER/kubeplan@v0.1.0", "./"));
    }
    let lint = || Run::new(tool("actionlint")).arg("-shellcheck").arg(tool("shellcheck")).dir(checkout.path()).output();
    lint().expect(0);
    let mistyped = checkout.read(".github/workflows/local-plain.yml").replace("prune:", "prunes:");
    checkout.write(".github/workflows/local-plain.yml", &mistyped);
    has(&lint().expect(1).stdout, &["prunes"]);
}

#[test]
fn the_github_examples_plan_and_execute() {
    let ci = Ci::start(Kind::Github);
    fill(&ci.checkout);
    for example in EXAMPLES {
        let workflow = yaml(&format!("examples/pipelines/github/{example}.yml"));
        let run = |job: Job, command: &str| {
            let job = equipped(job);
            for step in workflow["jobs"]["kubeplan"]["steps"].as_array().unwrap().iter().skip(1) {
                let mut with = step["with"].clone();
                let own = [("url", ci.server.url()), ("command", command.into()), ("download-url", String::new())];
                own.into_iter().for_each(|(name, value)| with[name] = value.into());
                with["namespace"] = ci.namespace.name.clone().into();
                step["run"].as_str().map_or_else(|| action(&ci, &job, &with), |script| shell(&job, script)).expect(0);
            }
        };
        run(ci.pushed(FIRST), "plan");
        has(&ci.runner.read("output"), &["state=pending"]);
        ci.server.approve(&ci.latest_plan());
        run(ci.pushed(FIRST), "wait");
        run(ci.merged(), "execute");
        run(ci.merged(), "comment");
        has(&ci.forge.only_comment().body, &["Execution succeeded", &format!("/{example}</code>")]);
        assert_only(&ci, example);
    }
}

/// Each example prunes the one before.
fn assert_only(ci: &Ci, example: &str) {
    for name in EXAMPLES {
        assert_eq!(ci.namespace.get(&format!("v1/configmaps/{name}")).is_some(), name == example, "{name}");
    }
}

#[test]
fn the_gitlab_examples_plan_and_execute() {
    let ci = Ci::start(Kind::Gitlab);
    fill(&ci.checkout);
    for example in EXAMPLES {
        let pipeline = yaml(&format!("examples/pipelines/gitlab/{example}.yml"));
        let run = |job: Job, name: &str| {
            let mut job = equipped(job);
            for (name, value) in pipeline["variables"].as_object().unwrap() {
                job = job.with(name, &text(value).replace("--namespace shop", ""));
            }
            let job = job.with("KUBEPLAN_URL", &ci.server.url()).with("KUBEPLAN_DOWNLOAD_URL", "");
            let extends = &pipeline[name]["extends"];
            let template = &yaml("ci/kubeplan.gitlab-ci.yml")[extends.get(0).unwrap_or(extends).as_str().unwrap()];
            shell(&job, &format!("{}\n{}", script(&pipeline["render"]), script(template))).expect(0);
        };
        run(ci.pushed(FIRST), "plan");
        ci.server.approve(&ci.latest_plan());
        run(ci.pushed(FIRST), "approval");
        run(ci.merged(), "execute");
        has(&ci.forge.only_comment().body, &["Execution succeeded", &format!("/{example}</code>")]);
        assert_only(&ci, example);
    }
}

#[test]
fn the_rollout_examples_plan_and_execute() {
    for kind in [Kind::Github, Kind::Gitlab] {
        let ci = Ci::start(kind);
        fill(&ci.checkout);
        ci.checkout.write("kubeplan.yaml", "stages: [{name: all}]\napps: [{name: shop, files: deploy}]");
        let run = |job: Job, command: &str| {
            let mut job = equipped(job);
            if kind == Kind::Github {
                let mut with =
                    yaml("examples/pipelines/github/rollout.yml")["jobs"]["kubeplan"]["steps"][1]["with"].take();
                let own = [("url", ci.server.url()), ("command", command.into()), ("download-url", String::new())];
                own.into_iter().for_each(|(name, value)| with[name] = value.into());
                return action(&ci, &job, &with).expect(0);
            }
            for (name, value) in yaml("examples/pipelines/gitlab/rollout.yml")["variables"].as_object().unwrap() {
                job = job.with(name, &text(value));
            }
            let template = &yaml("ci/kubeplan.gitlab-ci.yml")[format!(".kubeplan-{command}")];
            shell(&job.with("KUBEPLAN_URL", &ci.server.url()), &script(template)).expect(0)
        };
        has(&run(ci.pushed(FIRST), "plan").stderr, &["all apps count as changed"]);
        assert_eq!(ci.runner.read("output").contains("state=pending"), kind == Kind::Github);
        let rollout = &ci.server.author().get("/api/v1/rollouts").expect(200)["items"][0];
        crate::rollouts::approve(&ci.server.reviewer(), rollout, None).expect(201);
        run(ci.pushed(FIRST), "wait");
        run(ci.merged(), "execute");
        has(&ci.forge.only_comment().body, &["Rollout: executed"]);
        assert_only(&ci, "plain");
    }
}

fn script(job: &Value) -> String {
    job["script"].as_array().into_iter().flatten().map(|line| text(line) + "\n").collect()
}

/// Serves a release whose kubeplan prints its arguments, and gives its address and checksum.
fn release(ci: &Ci) -> (String, String) {
    let folder = Checkout::new();
    folder.write("kubeplan", "#!/bin/sh\nprintf '[%s]' \"$@\"\n");
    let pack = "chmod +x kubeplan && tar -czf release kubeplan";
    Run::new("sh").args(&["-c", pack]).dir(folder.path()).succeed();
    let bytes = std::fs::read(folder.path().join("release")).unwrap();
    let checksum = ring::digest::digest(&ring::digest::SHA256, &bytes);
    ci.forge.data().release = bytes;
    (format!("{}/release.tar.gz", ci.forge.url), checksum.as_ref().iter().map(|byte| format!("{byte:02x}")).collect())
}

/// A `PATH` of a folder of our own and the system's programs.
fn bare_path(ci: &Ci) -> String {
    format!("{}/bin:/usr/bin:/bin", ci.runner.path().display())
}

#[test]
fn the_action_downloads_or_builds_the_binary_and_passes_inputs_as_they_are() {
    let ci = Ci::start(Kind::Github);
    let ((url, checksum), job) = (release(&ci), ci.pushed(FIRST).with("PATH", &bare_path(&ci)));
    let mut with =
        json!({"download-url": url, "sha256": checksum, "files": "a b\n\n $(touch x) *", "args": "--title=a; b"});
    let passed = "[plan][--comment][--prune=false][--recursive][--filename=a b][--filename=$(touch x) *][--title=a; b]";
    assert_eq!(action(&ci, &job, &with).expect(0).stdout, passed);
    with["command"] = "serve".into();
    has(&action(&ci, &job, &with).expect(1).stderr, &["command must be"]);
    with["sha256"] = "0".repeat(64).into();
    has(&action(&ci, &job, &with).expect(1).stderr, &["checksum is", &checksum]);

    // A real build takes minutes, so this cargo only says how it was called.
    let cargo = ci.runner.write("bin/cargo", "#!/bin/sh\necho \"$(ls Cargo.toml) $*\" >\"$RUNNER_TEMP/built\"\n");
    Run::new("chmod").arg("+x").arg(cargo).succeed();
    action(&ci, &job, &json!({})).expect(0);
    has(&ci.runner.read("built"), &["Cargo.toml install --locked --path . --root"]);
}

#[test]
fn the_gitlab_template_downloads_and_checks_the_binary() {
    let ci = Ci::start(Kind::Gitlab);
    let (url, checksum) = release(&ci);
    let job = ci.pushed(FIRST).with("PATH", &bare_path(&ci)).with("TMPDIR", ci.runner.path().to_str().unwrap());
    let plan = |job: &Job| shell(job, &script(&yaml("ci/kubeplan.gitlab-ci.yml")[".kubeplan-plan"]));
    let missing = plan(&job);
    assert!(missing.code != 0 && missing.stderr.contains("KUBEPLAN_DOWNLOAD_URL"), "{missing:?}");
    let job = job.with("KUBEPLAN_DOWNLOAD_URL", &url).with("KUBEPLAN_MANIFESTS", "-f deploy");
    has(
        &plan(&job.clone().with("KUBEPLAN_SHA256", &checksum)).expect(0).stdout,
        &["[plan][--comment]", "[-f][deploy]"],
    );
    assert!(!plan(&job.with("KUBEPLAN_SHA256", &"0".repeat(64))).expect(1).stdout.contains("[plan]"));
}
