//! Tries every route of the served OpenAPI document as every kind of caller, so that none can go unguarded.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::id_of;
use crate::harness::*;

const ROLES: [&str; 5] = ["viewer", "planner", "approver", "executor", "admin"];

#[derive(Clone, Copy)]
enum Open {
    ToAll,
    /// To these roles and to admins.
    To(&'static [&'static str]),
}

/// What a route's `{id}` must name for the call to succeed.
#[derive(Clone, Copy)]
enum Needs {
    Nothing,
    Pending,
    Approved,
    Executed,
    Token,
    /// A rollout of a plan that has come this far.
    Rollout(&'static Needs),
}

/// Who gets through, what the route needs, and the status for an admin of another namespace or cluster.
fn expectation(route: &str) -> Option<(Open, Needs, u16)> {
    use Needs::*;
    let any = Open::To(&ROLES);
    let admins = Open::To(&[]);
    let planners = Open::To(&["planner"]);
    let approvers = Open::To(&["approver"]);
    Some(match route.replace("/api/v1", "").as_str() {
        "GET /healthz" | "GET /readyz" => (Open::ToAll, Nothing, 200),
        "GET /metrics" | "GET /whoami" | "GET /clusters" | "GET /plans" | "GET /sets" | "GET /tokens"
        | "GET /rollouts" => (any, Nothing, 200),
        "POST /sign-in-links" => (any, Nothing, 201),
        "GET /audit" | "POST /tokens" => (admins, Nothing, 403),
        "DELETE /tokens/{id}" => (admins, Token, 404),
        "POST /plans" => (planners, Nothing, 403),
        "GET /clusters/{cluster}/capabilities" => (Open::To(&["planner", "executor"]), Nothing, 403),
        "GET /plans/{id}"
        | "GET /plans/{id}/objects"
        | "GET /plans/{id}/objects/{index}"
        | "GET /plans/{id}/events"
        | "GET /plans/{id}/executions"
        | "GET /plans/{id}/executions/{execution}"
        | "GET /sets/{cluster}/{namespace}/{name}" => (any, Executed, 404),
        "POST /plans/{id}/approvals" | "POST /plans/{id}/rejections" => (approvers, Pending, 404),
        "POST /plans/{id}/executions" => (Open::To(&["executor"]), Approved, 404),
        "POST /plans/{id}/cancel" => (Open::To(&["approver", "executor"]), Pending, 404),
        "POST /plans/{id}/comparisons" => (Open::To(&["planner", "executor"]), Executed, 404),
        "POST /plans/{id}/replan" => (planners, Pending, 404),
        "POST /plans/{id}/revert" | "POST /sets/{cluster}/{namespace}/{name}/drift-checks" => (planners, Executed, 404),
        "POST /rollouts" => (planners, Pending, 404),
        "GET /rollouts/{id}" => (any, Rollout(&Pending), 404),
        "POST /rollouts/{id}/approvals" | "POST /rollouts/{id}/rejections" => (approvers, Rollout(&Pending), 404),
        "POST /rollouts/{id}/executions" => (Open::To(&["executor"]), Rollout(&Approved), 404),
        "POST /rollouts/{id}/cancel" => (Open::To(&["approver", "executor"]), Rollout(&Pending), 404),
        "POST /rollouts/{id}/replan" => (planners, Rollout(&Pending), 404),
        "POST /rollouts/{id}/revert" => (planners, Rollout(&Executed), 404),
        _ => return None,
    })
}

fn rollout_of(plan: &Value) -> Value {
    json!({"stages": [{"name": "all", "plans": [plan["id"]]}]})
}

struct Stage {
    namespace: Namespace,
    server: Server,
    executed: (Value, Value),
}

impl Stage {
    fn prepare(&self, needs: Needs) -> Value {
        let pending = || self.server.plan(&config_map(&unique("map"), "1"), "");
        match needs {
            Needs::Nothing | Needs::Executed => self.executed.0.clone(),
            Needs::Pending => pending(),
            Needs::Approved => Some(pending()).inspect(|plan| drop(self.server.approve(plan))).unwrap(),
            Needs::Token => json!({"id": id_of(&self.server.user("doomed", &["viewer"]))}),
            Needs::Rollout(state) => {
                let plan = self.prepare(if let Needs::Pending = state { *state } else { Needs::Approved });
                let rollout = self.server.author().post("/api/v1/rollouts", &rollout_of(&plan)).expect(201);
                if let Needs::Executed = state {
                    let request = self.server.author().request("POST", &crate::rollouts::path(&rollout, "/executions"));
                    Reply::to(request.header("prefer", "wait=170")).expect(202);
                }
                rollout
            }
        }
    }

    fn call(&self, caller: &Client, route: &str, target: &Value) -> Reply {
        let (method, template) = route.split_once(' ').unwrap();
        let path = template
            .replace("{id}", target["id"].as_str().unwrap())
            .replace("{index}", "0")
            .replace("{execution}", self.executed.1["id"].as_str().unwrap())
            .replace("{cluster}/{namespace}/{name}", &format!("default/{}/shop", self.namespace))
            .replace("{cluster}/capabilities", &format!("default/capabilities?namespace={}", self.namespace));
        // Whoever may plan only elsewhere would have that namespace as their default.
        let path = if route == "POST /api/v1/plans" { format!("{path}?namespace={}", self.namespace) } else { path };
        let body = match (method, template.rsplit('/').next().unwrap()) {
            ("POST", "plans" | "comparisons") => config_map("a", "2"),
            ("POST", "approvals" | "rejections") => json!({"digest": target["digest"]}).to_string(),
            // A mere planner may put only their own plan into a rollout.
            ("POST", "rollouts") => {
                let own =
                    caller.plan(&config_map("own", "1"), &format!("cluster=default&namespace={}", self.namespace));
                rollout_of(&if own.status == 201 { own.json() } else { target.clone() }).to_string()
            }
            ("POST", "tokens") => json!({"name": "made", "roles": ["viewer"]}).to_string(),
            _ => String::new(),
        };
        Reply::to(caller.request(method, &path).body(body))
    }
}

#[test]
fn every_route_is_guarded() {
    let namespace = Namespace::fresh();
    let config = "clusters: [{name: default}, {name: other}]\nlimits: {failedSignInsPerMinute: 1000}";
    let server = Server::with(&namespace).config(config).start();
    let stage = Stage { executed: server.carry_out(&config_map("a", "1"), "set=shop"), namespace, server };
    let server = &stage.server;
    let holders = ROLES.map(|role| (role, server.user(&format!("only-{role}"), &[role])));
    let outsiders = [
        server.token(&json!({"name": "next-door", "roles": ["admin"], "namespaces": ["next-door"]})),
        server.token(&json!({"name": "abroad", "roles": ["admin"], "clusters": ["other"]})),
    ];
    let revoked = server.user("revoked", &["admin"]);
    server.admin().delete(&format!("/api/v1/tokens/{}", id_of(&revoked))).expect(204);
    let nobodies = [server.anonymous(), server.anonymous().with_token("kp_unknown"), revoked];

    let spec = server.anonymous().get("/openapi.json").expect(200);
    let paths = spec["paths"].as_object().unwrap().iter();
    let operations = paths.flat_map(|(path, methods)| methods.as_object().unwrap().iter().map(move |it| (path, it)));
    let mut tried = BTreeSet::new();
    for (path, (method, operation)) in operations {
        let route = format!("{} {path}", method.to_uppercase());
        let (open, needs, for_outsiders) = expectation(&route).unwrap_or_else(|| panic!("say who may call {route}"));
        assert_eq!(operation.get("security").is_some(), matches!(open, Open::ToAll), "the document on {route}");
        let mut target = stage.prepare(needs);
        for nobody in &nobodies {
            let expected = if let Open::ToAll = open { 200 } else { 401 };
            assert_eq!(stage.call(nobody, &route, &target).status, expected, "{route} as nobody");
        }
        for outsider in &outsiders {
            let reply = stage.call(outsider, &route, &target);
            assert_eq!(reply.status, for_outsiders, "{route} out of scope: {}", reply.text);
            let secrets = [stage.executed.0["id"].as_str().unwrap(), "only-planner", "\"shop\""];
            assert!(
                reply.status >= 400 || !secrets.iter().any(|it| reply.text.contains(it)),
                "{route}: {}",
                reply.text
            );
        }
        for (role, holder) in &holders {
            let reply = stage.call(holder, &route, &target);
            if matches!(open, Open::To(roles) if !roles.contains(role) && *role != "admin") {
                let hidden = matches!(needs, Needs::Token);
                assert_eq!(reply.status, if hidden { 404 } else { 403 }, "{route} as {role}: {}", reply.text);
            } else {
                assert!(reply.status < 300, "{route} as {role}: {} {}", reply.status, reply.text);
                target = stage.prepare(needs);
            }
        }
        tried.insert(route);
    }
    assert!(tried.contains("POST /api/v1/plans/{id}/approvals"), "{tried:?}");
}
