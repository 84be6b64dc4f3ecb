//! What is on disk, and when the service refuses it.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::json;

use super::*;

fn secret(value: &str) -> String {
    format!("---\napiVersion: v1\nkind: Secret\nmetadata: {{name: login}}\nstringData: {{password: {value}}}\n")
}

fn secret_values_are_nowhere_in_the_clear(database: Database) {
    let namespace = Namespace::fresh();
    let server = Server::with(&namespace).database(&database).env("KUBEPLAN_LOG", "trace").start();
    let values = [unique("first"), unique("second")];
    let mut shown = String::new();
    for value in &values {
        let (plan, execution) = server.carry_out(&secret(value), "set=app&wait=true&title=Findable-title");
        let revert = server.author().post(&plan_path(&plan, "/revert"), &json!({})).expect(201);
        shown += &format!("{plan}{execution}{revert}");
        for rest in ["", "?format=text", "?format=markdown", "/executions", "/events"] {
            shown += &server.author().get(&plan_path(&plan, rest)).text;
        }
    }
    shown += &(server.admin().get("/api/v1/audit").text + &server.admin().get("/metrics").text + &server.log());
    assert!(database.files_hold("Findable-title"), "the search itself must work");
    for value in values.iter().flat_map(|value| [value.clone(), BASE64_STANDARD.encode(value)]) {
        assert!(!shown.contains(&value) && !database.files_hold(&value), "{value}");
    }
}

fn a_wrong_key_or_a_newer_schema_stops_the_start(database: Database) {
    let (namespace, server) = serve(&database, "{}");
    let plan = server.plan(&secret("kept"), "");
    server.kill();
    let again = || Server::with(&namespace).database(&database);
    let refusal = again().env("KUBEPLAN_ENCRYPTION_KEY", BASE64_STANDARD.encode([7; 32])).try_start().err().unwrap();
    assert!(refusal.contains("wrong encryption key"), "{refusal}");
    server.restart();
    assert_eq!(reread(&server, &plan)["objects"], plan["objects"]);
    server.kill();

    database.sql(
        "INSERT INTO _sqlx_migrations (version, description, success, checksum, execution_time) \
         SELECT 9999, 'from the future', success, checksum, 0 FROM _sqlx_migrations WHERE version = 1",
    );
    let refusal = again().try_start().err().unwrap();
    assert!(refusal.contains("newer kubeplan"), "{refusal}");
}

fn the_audit_log_cannot_be_rewritten(database: Database) {
    let (_namespace, server) = serve(&database, "{}");
    let plan = server.plan(&config_map("settings", "blue"), "");
    for sql in ["DELETE FROM audit", "UPDATE audit SET action = 'nothing'"] {
        assert!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| database.sql(sql))).is_err(), "{sql}");
    }
    assert_eq!(timeline(&server, &plan), ["plan.created", "plan.planned"]);
}

on_both_databases!(
    secret_values_are_nowhere_in_the_clear,
    a_wrong_key_or_a_newer_schema_stops_the_start,
    the_audit_log_cannot_be_rewritten
);

#[test]
fn a_backup_of_a_running_service_is_restored_with_its_key() {
    let namespace = Namespace::fresh();
    let server = Server::start(&namespace);
    let plan = server.plan(&secret("kept"), "");
    server.approve(&plan);
    let restored = Database::sqlite();
    let backup =
        || kubeplan(&["backup", "--data-dir"]).arg(server.database().data_dir()).arg(restored.data_dir()).output();
    backup().expect(0);
    assert!(backup().stderr.contains("not empty"));
    let author = server.author().token;
    drop(server);

    let server = Server::with(&namespace).database(&restored).start();
    let author = server.anonymous().with_token(&author);
    author.start_execution(&plan).expect(202);
    assert_eq!(author.ended_execution(&plan)["state"], "succeeded");
    assert_eq!(namespace.get("v1/secrets/login").unwrap()["data"]["password"], BASE64_STANDARD.encode("kept"));
}

#[test]
fn readiness_follows_the_database() {
    let postgres = Postgres::private();
    let (_namespace, server) = serve(&postgres.database(), "{}");
    let author = server.author();
    assert_eq!(server.anonymous().get("/readyz").status, 200);
    postgres.stop();
    assert_eq!((server.anonymous().get("/readyz").status, server.anonymous().get("/healthz").status), (503, 200));
    postgres.start();
    wait_until("readiness", || server.anonymous().get("/readyz").status == 200);
    author.plan(&config_map("settings", "blue"), "").expect(201);
}
