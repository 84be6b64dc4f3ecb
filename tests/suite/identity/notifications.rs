//! Webhooks, to a receiver on loopback.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::http::{HeaderMap, StatusCode, Uri};
use base64::prelude::{BASE64_STANDARD, Engine};
use ring::hmac;
use serde_json::{Value, json};

use super::loopback::Loopback;
use crate::cli::has;
use crate::harness::*;

const SECRET: &str = "the-webhook-secret";

#[derive(Clone, Debug)]
struct Delivery {
    path: String,
    headers: HeaderMap,
    body: String,
    status: u16,
}

impl Delivery {
    fn header(&self, name: &str) -> &str {
        self.headers[name].to_str().unwrap()
    }

    fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }

    /// `event state`, once the signature has been checked.
    fn verified(&self) -> String {
        let signed = format!("{}.{}.{}", self.header("webhook-id"), self.header("webhook-timestamp"), self.body);
        let signature = BASE64_STANDARD.decode(self.header("webhook-signature").strip_prefix("v1,").unwrap()).unwrap();
        hmac::verify(&hmac::Key::new(hmac::HMAC_SHA256, SECRET.as_bytes()), signed.as_bytes(), &signature).unwrap();
        format!("{} {}", self.json()["event"].as_str().unwrap(), self.json()["plan"]["state"].as_str().unwrap())
    }
}

struct Receiver {
    server: Loopback,
    /// The status that it answers with, and what it has been sent.
    state: Arc<Mutex<(u16, Vec<Delivery>)>>,
}

impl Receiver {
    fn start(status: u16) -> Self {
        let state = Arc::new(Mutex::new((status, Vec::new())));
        let shared = state.clone();
        let receive = move |uri: Uri, headers: HeaderMap, body: String| async move {
            let (status, deliveries) = &mut *shared.lock().unwrap();
            deliveries.push(Delivery { path: uri.path().to_owned(), headers, body, status: *status });
            (StatusCode::from_u16(*status).unwrap(), [("location", "/moved")])
        };
        Self { server: Loopback::start(|_| Router::new().fallback(receive)), state }
    }

    /// An entry of `notifications`, whose URL ends in its name.
    fn entry(&self, name: &str, more: &str) -> String {
        format!("{{name: {name}, url: '{}/url-s3cr3t/{name}', secret: {SECRET}, {more}}}", self.server.url)
    }

    fn all(&self) -> Vec<Delivery> {
        self.state.lock().unwrap().1.clone()
    }

    fn accepted(&self, name: &str, count: usize) -> Vec<Delivery> {
        eventually("deliveries", || {
            let mut accepted = self.all();
            accepted.retain(|delivery| delivery.status == 204 && delivery.path.ends_with(name));
            (accepted.len() >= count).then_some(accepted)
        })
    }
}

fn wait_for_empty_outbox(server: &Server) {
    wait_until("the outbox to empty", || server.database().sql("SELECT id FROM outbox").is_empty());
}

#[test]
fn receivers_hear_what_they_asked_for_signed_and_without_values() {
    let namespace = Namespace::fresh();
    let receiver = Receiver::start(204);
    let entries = [
        receiver.entry("all", ""),
        receiver.entry("chat", &format!("format: slack, events: [decided, drifted], namespaces: [{namespace}]")),
        receiver.entry("elsewhere", "namespaces: [other]"),
    ];
    let server = Server::with(&namespace).config(&format!("notifications: [{}]", entries.join(", "))).start();
    let (plan, _) = server.carry_out(&config_map("a", "a private value"), "set=shop&title=%3C!channel%3E+%60now");
    let heard = receiver.accepted("all", 3);
    let events: Vec<_> = heard.iter().map(Delivery::verified).collect();
    assert_eq!(events, ["awaitingApproval pending", "decided approved", "ended succeeded"]);
    assert_eq!(heard[0].json()["plan"]["url"], plan["url"]);
    let url = plan["url"].as_str().unwrap();
    assert_eq!(
        receiver.accepted("chat", 1)[0].json()["text"],
        format!(
            "<{url}|Plan approved>: `&lt;!channel&gt; 'now`\nBy `author` for cluster `default`: 1 to create\n\
             Approved by `reviewer`"
        )
    );

    namespace.patch("v1/configmaps/a", &json!({"data": {"value": "another private value"}}));
    server.author().post(&format!("/api/v1/sets/default/{namespace}/shop/drift-checks"), &Value::Null).expect(200);
    assert!(receiver.accepted("chat", 2)[1].body.contains("|Drift found>"));
    wait_for_empty_outbox(&server);
    assert!(receiver.accepted("all", 4).iter().any(|delivery| delivery.verified() == "drifted pending"));
    assert!(
        receiver.all().iter().all(|sent| !sent.path.ends_with("elsewhere") && !sent.body.contains("private value"))
    );
}

#[test]
fn a_chat_hears_of_a_rollout_once_and_only_of_its_own_part_and_everyone_of_an_override() {
    let receiver = Receiver::start(204);
    let entries = [receiver.entry("all", ""), receiver.entry("chat", "format: slack, clusters: [prod-*]")];
    let config = format!("notifications: [{}]\npolicy: {{overrideGroups: [sre]}}", entries.join(", "));
    let fleet = crate::rollouts::Fleet::start(&["canary", "prod-a", "prod-b"], &config);
    let rollout = fleet.rollout("green");
    let sre = fleet.server.token(&json!({"name": "on-call", "roles": ["executor"], "groups": ["sre"]}));
    sre.post(&crate::rollouts::path(&rollout, "/executions"), &json!({"override": {"reason": "Outage"}})).expect(202);
    fleet.ended(&rollout);
    wait_for_empty_outbox(&fleet.server);
    let chat: Vec<_> = receiver.accepted("chat", 3).iter().map(|sent| sent.json()["text"].to_string()).collect();
    assert_eq!(chat.len(), 3, "{chat:#?}");
    has(&chat[0], &["Rollout awaits approval", "2 plans on 2 clusters"]);
    has(&chat[1], &["as an emergency", "`on-call`: `Outage`"]);
    has(&chat[2], &["Rollout succeeded"]);
    let is_override = |sent: &&Delivery| sent.json()["event"] == "decided" && sent.body.contains("Outage");
    assert_eq!(receiver.accepted("all", 1).iter().filter(is_override).count(), 3);
}

#[test]
fn findings_come_first_and_name_no_object() {
    let receiver = Receiver::start(204);
    let config = format!("notifications: [{}, {}]", receiver.entry("all", ""), receiver.entry("chat", "format: slack"));
    let server = Server::with(&Namespace::fresh()).config(&config).start();
    let container = json!({"name": "web", "image": "web:1", "envFrom": [{"configMapRef": {"name": "forgotten"}}]});
    let labels = json!({"app": "web"});
    let deployment = json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": {
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": {"containers": [container]}},
    }});
    let plan = server.plan(&deployment.to_string(), "");
    assert_eq!(receiver.accepted("all", 1)[0].json()["plan"]["findings"], plan["findings"]);
    let text = receiver.accepted("chat", 1)[0].json()["text"].take();
    assert_eq!(text.as_str().unwrap().lines().nth(1), Some("*1 caution*"));
    assert!(receiver.all().iter().all(|sent| !sent.body.contains("forgotten")));
}

fn what_a_receiver_refused_arrives_in_order_after_a_crash(database: Database) {
    let failing = Receiver::start(307);
    let healthy = Receiver::start(204);
    let config = format!("notifications: [{}, {}]", failing.entry("late", ""), healthy.entry("prompt", ""));
    let server = Server::with(&Namespace::fresh()).database(&database).config(&config).start();
    let plan = server.plan(&config_map("a", "1"), "");
    server.reviewer().post(&plan_path(&plan, "/rejections"), &Value::Null).expect(201);
    healthy.accepted("prompt", 2);
    wait_until("a second attempt", || server.log().matches("307 Temporary Redirect").count() >= 2);
    server.kill();
    failing.state.lock().unwrap().0 = 204;
    server.restart();

    let accepted = failing.accepted("late", 2);
    assert_eq!(accepted[0].verified(), "awaitingApproval pending");
    assert_eq!(accepted[0].header("webhook-id"), failing.all()[0].header("webhook-id"));
    wait_for_empty_outbox(&server);
    assert_eq!(failing.all().last().unwrap().verified(), "decided rejected");
    assert!(failing.all().iter().all(|delivery| delivery.path != "/moved"));
    for secret in ["url-s3cr3t", SECRET] {
        assert!(!server.log().contains(secret) && !database.files_hold(secret));
    }
}

on_both_databases!(what_a_receiver_refused_arrives_in_order_after_a_crash);

#[test]
fn replicas_share_the_outbox() {
    let receiver = Receiver::start(204);
    let config = format!("notifications: [{}]", receiver.entry("all", ""));
    let first = Server::with(&Namespace::fresh()).database(&Database::postgres()).config(&config).start();
    let servers = [first.replica(), first.replica(), first];
    for server in servers.iter().cycle().take(24) {
        server.plan(&config_map("a", "1"), "");
    }
    wait_for_empty_outbox(&servers[0]);
    let ids: BTreeSet<_> = receiver.all().iter().map(|delivery| delivery.header("webhook-id").to_owned()).collect();
    assert_eq!((ids.len(), receiver.all().len()), (24, 24));
}

#[test]
fn the_standard_webhooks_library_accepts_every_form_of_secret() {
    let receiver = Receiver::start(204);
    let secrets = ["whsec_c2VjcmV0IG9mIHRoZSB0ZXN0cyAx", "c2VjcmV0IG9mIHRoZSB0ZXN0cw==", &"0f".repeat(32)];
    let entry = |(index, secret)| receiver.entry(&format!("r{index}"), "").replace(SECRET, secret);
    let entries: Vec<_> = secrets.into_iter().enumerate().map(entry).collect();
    let server = Server::with(&Namespace::fresh()).config(&format!("notifications: [{}]", entries.join(", "))).start();
    server.plan(&config_map("a", "1"), "");
    let script = "const [, secret, body, headers] = process.argv; \
                  console.log(new (require('standardwebhooks').Webhook)(secret).verify(body, JSON.parse(headers)).event)";
    for (index, secret) in secrets.into_iter().enumerate() {
        let delivery = receiver.accepted(&format!("r{index}"), 1).remove(0);
        let headers =
            ["webhook-id", "webhook-timestamp", "webhook-signature"].map(|name| (name, delivery.header(name)));
        let node = Run::new(tool("node")).env("NODE_PATH", tool("node-modules"));
        let event =
            node.args(&["-e", script, secret, &delivery.body, &Value::from_iter(headers).to_string()]).succeed();
        assert_eq!(event.trim(), "awaitingApproval");
    }
}

#[test]
fn what_a_receiver_calls_gone_is_not_sent_again() {
    let receiver = Receiver::start(410);
    let config = format!("notifications: [{}]", receiver.entry("gone", ""));
    let server = Server::with(&Namespace::fresh()).config(&config).start();
    server.plan(&config_map("a", "1"), "");
    wait_for_empty_outbox(&server);
    assert_eq!(receiver.all().len(), 1);
    assert!(server.admin().get("/api/v1/audit").text.contains("to gone, the receiver answered 410 Gone"));
}
