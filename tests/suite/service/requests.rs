//! The forms that requests and replies take, and what bad ones get.

use std::io::Write;

use reqwest::blocking::multipart::{Form, Part};
use serde_json::json;

use super::*;

fn gzip(text: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn manifests_come_in_any_wrapping() {
    let server = Server::start(&Namespace::fresh());
    let (a, b) = (config_map("a", "blue"), config_map("b", "blue"));
    let (both, post) = (format!("{a}{b}"), || server.author().request("POST", "/api/v1/plans"));
    let digest = server.plan(&both, "")["digest"].clone();
    for request in [
        post().header("Content-Type", "application/x-www-form-urlencoded").body(both.clone()),
        post().header("Content-Type", "application/json").body(both.clone()),
        post().header("Content-Encoding", "gzip").body(gzip(both.as_bytes())),
        post().body(gzip(both.as_bytes())),
    ] {
        assert_eq!(Reply::to(request).expect(201)["digest"], digest);
    }
    let form = Form::new()
        .part("file", Part::bytes(gzip(b.as_bytes())).file_name("b.yaml.gz"))
        .part("file", Part::text(format!("# a comment\n{a}")).file_name("base/ä.yaml"));
    let reply = Reply::to(post().multipart(form));
    let plan = reply.expect(201);
    assert_eq!((&plan["digest"], reply.header("location")), (&digest, plan_path(&plan, "").as_str()));
    assert_eq!(plan["objects"][0]["source"], json!({"file": "base/ä.yaml", "document": 1, "line": 3}));
}

#[test]
fn a_plan_comes_in_three_formats() {
    let server = Server::start(&Namespace::fresh());
    let (plan, _) = server.carry_out(&config_map("settings", "blue"), "");
    for (path, accept, kind) in [
        (plan_path(&plan, "?format=text"), "application/json", "text/plain"),
        (plan_path(&plan, ""), "text/markdown", "text/markdown"),
        (plan_path(&plan, ""), "*/*", "application/json"),
    ] {
        let reply = Reply::to(server.author().request("GET", &path).header("Accept", accept));
        assert!(reply.header("content-type").starts_with(kind) && reply.text.contains("settings"), "{reply:?}");
    }
    let brief = server.author().get(&plan_path(&plan, "?objects=false")).expect(200);
    assert_eq!((&brief["objects"], &brief["summary"]["create"]), (&json!([]), &json!(1)));
}

#[test]
fn every_refusal_is_a_problem_that_names_its_cause() {
    let server = Server::start(&Namespace::fresh());
    let (author, manifest) = (server.author(), config_map("settings", "blue"));
    let post = || author.request("POST", "/api/v1/plans");
    let huge = vec![b'#'; 80 << 20];
    for (reply, status, words) in [
        (author.plan(&format!("{manifest}---\nkind: [\n"), ""), 400, "line"),
        (author.plan(&manifest, "forceConflict=true"), 400, "forceConflicts"),
        (author.plan(&manifest, "cluster=https://example.invalid"), 400, "use default"),
        (author.plan(&manifest, "format=html"), 400, "markdown"),
        (author.plan("", "set=app&prune=true"), 400, "allowEmpty"),
        (Reply::to(post().header("Content-Encoding", "br").body("x")), 400, "gzip"),
        (Reply::to(post().header("Content-Encoding", "gzip").body("x")), 400, "not valid gzip"),
        (Reply::to(post().header("Content-Type", "multipart/form-data; boundary=x").body("--y")), 400, "multipart"),
        (Reply::to(post().header("Content-Encoding", "gzip").body(gzip(&huge))), 413, "64 MiB"),
        (Reply::to(post().body(huge.clone())), 413, "64 MiB"),
        (author.get("/api/v1/plans/missing"), 404, "missing"),
        (author.get("/api/v1/plans/%ff"), 400, "UTF-8"),
        (author.get("/api/v1/nothing"), 404, "route"),
        (author.delete("/api/v1/plans"), 405, "Allow"),
        (server.anonymous().get("/metrics"), 401, "token"),
    ] {
        let problem = reply.expect(status);
        assert_eq!((reply.header("content-type"), &problem["status"]), ("application/problem+json", &json!(status)));
        assert!(problem["detail"].as_str().unwrap().contains(words), "{problem}");
        assert!(!reply.header("x-request-id").is_empty());
    }
    assert_eq!(server.database().sql("SELECT COUNT(*) FROM plans"), ["0"]);
}

#[test]
fn requests_are_logged_and_counted() {
    let server = Server::start(&Namespace::fresh());
    server.carry_out(&config_map("settings", "blue"), "");
    let reply = Reply::to(server.author().request("GET", "/api/v1/plans").header("X-Request-Id", "job-17"));
    assert_eq!(reply.header("x-request-id"), "job-17");
    let line =
        eventually("the log line", || server.log().lines().find(|line| line.contains("job-17")).map(str::to_owned));
    let line: Value = serde_json::from_str(&line).unwrap();
    assert_eq!((&line["route"], &line["status"]), (&json!("/api/v1/plans"), &json!(200)));
    for sample in [
        r#"kubeplan_planned_objects_total{cluster="default",action="create"} 1"#,
        r#"kubeplan_executions_total{cluster="default",state="succeeded"} 1"#,
        r#"kubeplan_not_as_planned_total{cluster="default"} 0"#,
        r#"kubeplan_jobs{state="waiting"} 0"#,
        r#"route="/api/v1/plans/{id}/approvals",status="201""#,
        "kubeplan_cluster_call_duration_seconds_count{",
    ] {
        wait_until(sample, || server.reviewer().get("/metrics").text.contains(sample));
    }
}
