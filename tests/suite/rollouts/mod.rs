//! Rollouts, freezes, schedules and overrides. docs/rollouts.md states the promises.

mod ci;
mod faults;
mod files;
mod review;
mod stages;
mod timing;

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::harness::*;

/// A service with several clusters, each of which is a namespace behind a proxy. A name's first word is its `env` label.
pub struct Fleet {
    pub server: Server,
    clusters: BTreeMap<String, (Namespace, Proxy)>,
}

impl Fleet {
    pub fn start(names: &[&str], config: &str) -> Self {
        Self::on(names.iter().map(|name| (*name, Namespace::fresh())), &Database::sqlite(), config)
    }

    pub fn on<'a>(all: impl IntoIterator<Item = (&'a str, Namespace)>, database: &Database, config: &str) -> Self {
        let proxied =
            |(name, namespace): (&str, Namespace)| (name.to_owned(), (namespace.clone(), Proxy::start(&namespace)));
        let clusters: BTreeMap<_, _> = all.into_iter().map(proxied).collect();
        let (first, _) = clusters.values().next().unwrap();
        let server = Server::with(first).database(database).config(&settings(&clusters, config)).start();
        Self { server, clusters }
    }

    /// The same clusters with other settings, for `Setup::config`.
    pub fn config(&self, more: &str) -> String {
        settings(&self.clusters, more)
    }

    pub fn reconfigure(&mut self, more: &str) {
        self.server.kill();
        self.server = self.server.replica_with(|setup| setup.config(&self.config(more)));
    }

    pub fn namespace(&self, cluster: &str) -> &Namespace {
        &self.clusters[cluster].0
    }

    pub fn proxy(&self, cluster: &str) -> &Proxy {
        &self.clusters[cluster].1
    }

    /// The value of the ConfigMap `settings` in each cluster, by the clusters' names, with `-` for none.
    pub fn colours(&self) -> String {
        let colour = |(namespace, _): &(Namespace, Proxy)| match namespace.get("v1/configmaps/settings") {
            Some(live) => live["data"]["value"].as_str().unwrap().to_owned(),
            None => "-".to_owned(),
        };
        self.clusters.values().map(colour).collect::<Vec<_>>().join(" ")
    }

    /// Makes the cluster refuse the writes of ConfigMaps, until `mend`.
    pub fn spoil(&self, cluster: &str) {
        self.proxy(cluster).before(|call| is_map_write(call).then_some(Fault::Refuse(403, "not today")));
    }

    pub fn mend(&self, cluster: &str) {
        self.proxy(cluster).before(|_| None);
    }

    pub fn member(&self, cluster: &str, manifests: &str) -> Value {
        self.server.plan(manifests, &format!("cluster={cluster}&set=shop&forRollout=true"))
    }

    /// Each stage is an object with `clusters` in place of `plans`.
    pub fn stages(&self, manifests: &str, mut stages: Value) -> Value {
        for stage in stages.as_array_mut().unwrap() {
            let clusters = stage.as_object_mut().unwrap().remove("clusters").unwrap();
            let plan = |cluster: &Value| self.member(cluster.as_str().unwrap(), manifests)["id"].take();
            stage["plans"] = clusters.as_array().unwrap().iter().map(plan).collect();
        }
        stages
    }

    pub fn rollout_of(&self, manifests: &str, stages: Value) -> Value {
        let body = json!({"title": "Paint it", "stages": self.stages(manifests, stages)});
        self.server.author().post("/api/v1/rollouts", &body).expect(201)
    }

    /// Of `settings` in this colour, with a stage for each first word of the clusters' names.
    pub fn rollout(&self, colour: &str) -> Value {
        self.rollout_of(&config_map("settings", colour), self.by_env())
    }

    pub fn by_env(&self) -> Value {
        let names: Vec<_> = self.clusters.keys().collect();
        let stages = names.chunk_by(|one, other| env(one) == env(other));
        stages.map(|clusters| json!({"name": env(clusters[0]), "clusters": clusters})).collect()
    }

    pub fn approved(&self, colour: &str) -> Value {
        approve(&self.server.reviewer(), &self.rollout(colour), None).expect(201)
    }

    pub fn read(&self, rollout: &Value) -> Value {
        self.server.author().get(&path(rollout, "")).expect(200)
    }

    pub fn post(&self, rollout: &Value, route: &str, body: Value) -> Reply {
        self.server.author().post(&path(rollout, route), &body)
    }

    /// Gives the rollout once the execution has ended, or awaits an approval.
    #[track_caller]
    pub fn execute(&self, rollout: &Value) -> Value {
        let request = self.server.author().request("POST", &path(rollout, "/executions"));
        Reply::to(request.header("prefer", "wait=170")).expect(202)
    }

    #[track_caller]
    pub fn ended(&self, rollout: &Value) -> Value {
        self.when(rollout, "end", |rollout| rollout["execution"]["endedAt"].is_string())
    }

    #[track_caller]
    pub fn waiting(&self, rollout: &Value, reason: &str) -> Value {
        self.when(rollout, reason, |rollout| rollout["execution"]["waiting"]["reason"] == reason)
    }

    #[track_caller]
    fn when(&self, rollout: &Value, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
        eventually(&format!("the rollout's {what}"), || {
            let rollout = self.read(rollout);
            assert!(holds(&rollout) || rollout["execution"]["endedAt"].is_null(), "no {what}: {rollout:#}");
            holds(&rollout).then_some(rollout)
        })
    }
}

fn env(cluster: &str) -> &str {
    cluster.split('-').next().unwrap()
}

fn settings(clusters: &BTreeMap<String, (Namespace, Proxy)>, more: &str) -> String {
    let entry = |(name, (_, proxy)): (&String, &(Namespace, Proxy))| json!({"name": name, "kubeconfig": proxy.kubeconfig, "labels": {"env": env(name)}});
    format!("clusters: {}\n{more}", clusters.iter().map(entry).collect::<Value>())
}

fn is_map_write(call: &Call) -> bool {
    call.is_write()
        && call.path.contains("/configmaps")
        && !call.path.contains("kubeplan")
        && !call.body.contains("kubeplan.set")
}

pub fn path(rollout: &Value, rest: &str) -> String {
    format!("/api/v1/rollouts/{}{rest}", rollout["id"].as_str().unwrap())
}

pub fn approve(who: &Client, rollout: &Value, stage: Option<&str>) -> Reply {
    who.post(&path(rollout, "/approvals"), &json!({"digest": rollout["digest"], "stage": stage}))
}

pub fn member(rollout: &Value, stage: usize, position: usize) -> &Value {
    &rollout["stages"][stage]["members"][position]
}

/// Such as `failed: succeeded | failed approved`.
pub fn states(rollout: &Value) -> String {
    let list = |value: &Value| value.as_array().unwrap().clone();
    let of_stage = |stage: Value| {
        list(&stage["members"]).iter().map(|member| member["state"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
    };
    let stages: Vec<_> = list(&rollout["stages"]).into_iter().map(of_stage).collect();
    format!("{}: {}", rollout["state"].as_str().unwrap(), stages.join(" | "))
}

/// A policy with a freeze on these clusters that ends in two days, before plans expire.
pub fn freeze(clusters: &str) -> String {
    let until = in_seconds(2 * 86_400);
    format!("freezes: [{{name: holidays, clusters: [{clusters}], from: 2020-01-01T00:00:00Z, until: {until}}}]")
}

pub fn in_seconds(seconds: i64) -> String {
    (jiff::Timestamp::now() + jiff::SignedDuration::from_secs(seconds)).to_string()
}
