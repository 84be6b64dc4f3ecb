//! People who sign in with OpenID Connect, and their personal tokens.

use serde_json::json;

use super::browser::Browser;
use super::provider::{CLIENT_SECRET, merged, now};
use super::{Provider, TOKENS, WHOAMI, detail};
use crate::harness::*;

const AUTHOR: &str = "author@example.com";
const RULES: &str = "[{groups: [staff], roles: [viewer]}, {groups: [shop], roles: [planner], namespaces: [shop]}, \
                      {users: [Operator@example.com], roles: [admin]}]";

fn serve(database: &Database) -> (Provider, Server) {
    let provider = Provider::start();
    // One address for all replicas, as behind a load balancer. The test browser decides which replica that is.
    let config = provider.oidc_config(RULES) + "publicUrl: http://localhost";
    let server = Server::with(&Namespace::fresh()).database(database).config(&config).start();
    (provider, server)
}

#[test]
fn a_sign_in_begun_on_one_replica_ends_on_another() {
    let (provider, first) = serve(&Database::postgres());
    let (second, browser) = (first.replica(), Browser::at(&first));
    provider.sign_in_as(AUTHOR, &["shop", "other"]);
    let back = browser.visit_provider("/plans/1");
    let browser = browser.copied_to(&second);
    assert_eq!(browser.get(&back).header("location"), "/plans/1");

    let me = browser.copied_to(&first).get(WHOAMI).expect(200);
    assert_eq!([&me["name"], &me["kind"]], [AUTHOR, "person"]);
    assert_eq!(me["access"], json!([{"roles": ["planner"], "clusters": null, "namespaces": ["shop"]}]));
    assert!(!(first.log() + &second.log()).contains(CLIENT_SECRET));
}

#[test]
fn a_callback_counts_only_in_the_browser_that_asked_and_only_once() {
    let (provider, server) = serve(&Database::sqlite());
    provider.sign_in_as(AUTHOR, &["staff"]);
    let (owner, other) = (Browser::at(&server), Browser::at(&server));
    let back = owner.visit_provider("https://elsewhere.test");
    other.get(&back);
    other.expect_problem("did not start at");
    other.visit_provider("/");
    other.get(&back);
    other.expect_problem("not the sign-in that this browser started");

    // With its own state but another's code, it lacks the PKCE verifier.
    let (own, stolen) = (other.visit_provider("/"), Browser::at(&server).visit_provider("/"));
    other.get(&format!("{}&{}", own.split_once('&').unwrap().0, stolen.split_once('&').unwrap().1));
    other.expect_problem("invalid_grant");

    let replay = owner.copied_to(&server);
    assert_eq!(owner.get(&back).header("location"), "/");
    assert_eq!(owner.name().unwrap(), AUTHOR);
    replay.get(&back);
    replay.expect_problem("invalid_grant");
}

#[test]
fn a_bad_id_token_signs_nobody_in_and_the_page_says_why() {
    let (provider, server) = serve(&Database::sqlite());
    let browser = Browser::at(&server);
    assert_eq!(browser.sign_in(), "/login");
    browser.expect_problem("access_denied");
    for (changes, words) in [
        (json!({"nonce": "another"}), "issued for another sign-in"),
        (json!({"azp": "another"}), "issued for another sign-in"),
        (json!({"aud": "another"}), "audience must be kubeplan"),
        (json!({"iss": "https://elsewhere.test"}), "issuer is not"),
        (json!({"exp": now() - 120}), "has expired"),
        (json!({"email": null}), "did not send the claim email"),
        (json!({"email": "operator@example.com", "email_verified": false}), "not verified your email"),
        (json!({"groups": ["Staff"]}), "author@example.com has no role here"),
    ] {
        provider.behaviour().person = merged(json!({"sub": "1", "email": AUTHOR, "groups": ["staff"]}), &changes);
        assert_eq!(browser.sign_in(), "/login", "{changes}");
        browser.expect_problem(words);
    }
    assert!(!browser.get("/login").text.contains("has no role"), "a problem is shown once");
}

#[test]
fn claims_that_the_id_token_lacks_come_from_user_info() {
    let (provider, server) = serve(&Database::sqlite());
    let browser = Browser::at(&server);
    provider.behaviour().person = json!({"sub": "1"});
    provider.behaviour().user_info = json!({"sub": "2", "email": "operator@example.com"});
    browser.sign_in();
    assert_eq!(browser.name(), None);
    provider.behaviour().user_info = json!({"email": "operator@example.com"});
    browser.sign_in();
    assert_eq!(browser.get(WHOAMI).expect(200)["access"][0]["roles"], json!(["admin"]));
}

fn a_personal_token_has_only_what_its_owner_has_at_the_time(database: Database) {
    let (provider, server) = serve(&database);
    let sign_in = |groups: &[&str]| {
        provider.sign_in_as(AUTHOR, groups);
        let browser = Browser::at(&server);
        browser.sign_in();
        browser
    };
    let browser = sign_in(&["staff", "shop"]);
    let made = browser.post(TOKENS, &json!({"name": "laptop", "roles": ["planner"], "personal": true})).expect(201);
    assert_eq!(made["owner"], AUTHOR);
    assert_eq!(browser.get(TOKENS).expect(200)["items"].as_array().unwrap().len(), 1);
    let secret = made["token"].as_str().unwrap();
    let token = server.anonymous().with_token(secret);
    let plan = || token.plan(&config_map("a", "1"), "namespace=shop");
    assert_eq!(plan().expect(201)["author"], AUTHOR);
    token.plan(&config_map("a", "1"), "").expect(403);

    sign_in(&["staff"]);
    plan().expect(403);
    sign_in(&[]);
    assert!(detail(&plan(), 401).contains("has no role"));
    assert_eq!(browser.name(), None);
    sign_in(&["staff", "shop"]);
    plan().expect(201);

    database.sql("UPDATE tokens SET holder_seen_at = holder_seen_at - 15 * 86400000");
    assert!(detail(&plan(), 401).contains("once its owner signs in"));
    sign_in(&["shop"]);
    plan().expect(201);

    server.stop();
    let other_rules = provider.oidc_config("[{groups: [staff], roles: [admin]}]");
    for config in [other_rules, Provider::start().oidc_config(RULES), String::new()] {
        let changed = server.replica_with(|setup| setup.config(&config));
        changed.anonymous().with_token(secret).get(WHOAMI).expect(401);
        assert_eq!(browser.copied_to(&changed).name(), None);
    }
}

on_both_databases!(a_personal_token_has_only_what_its_owner_has_at_the_time);
