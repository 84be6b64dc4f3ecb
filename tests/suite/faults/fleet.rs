//! Replicas that each reach the cluster through a proxy of their own, where a test can stop one at a chosen call.

use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};

use serde_json::Value;

use crate::harness::*;

/// Where a call is held.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Side {
    /// The API server has not seen it.
    Request,
    /// The API server has answered, and kubeplan does not know.
    Reply,
}

/// A call that is being held. Dropping it lets the call go on.
pub struct Caught {
    pub replica: usize,
    verdict: Sender<Fault>,
}

impl Caught {
    pub fn lose(self) {
        // The proxy waits for this for as long as it takes.
        self.verdict.send(Fault::LoseRequest).unwrap();
    }
}

type Chooser<T> = Box<dyn FnMut(&Call) -> T + Send>;

#[derive(Default)]
struct Network {
    trap: Mutex<Option<(Side, Chooser<bool>)>>,
    weather: Mutex<Option<Chooser<Option<Fault>>>>,
}

impl Network {
    fn handle(&self, side: Side, call: &Call, replica: usize, catches: &Sender<Caught>) -> Option<Fault> {
        if self.trap.lock().unwrap().take_if(|(wanted, choose)| *wanted == side && choose(call)).is_some() {
            let (verdict, decided) = mpsc::channel();
            catches.send(Caught { replica, verdict }).ok()?;
            return decided.recv().ok();
        }
        self.weather.lock().unwrap().as_mut().filter(|_| side == Side::Request)?(call)
    }
}

pub struct Fleet {
    pub replicas: Vec<Server>,
    pub proxies: Vec<Proxy>,
    network: Arc<Network>,
    catches: Receiver<Caught>,
}

impl Fleet {
    /// Three replicas on Postgres, one on SQLite.
    pub fn start(namespace: &Namespace, database: &Database, lease: &str) -> Self {
        let (network, (sender, catches)) = (Arc::<Network>::default(), mpsc::channel());
        let mut fleet = Self { replicas: Vec::new(), proxies: Vec::new(), network, catches };
        for replica in 0..if database.url().is_some() { 3 } else { 1 } {
            let rule = |side| {
                let (network, sender) = (fleet.network.clone(), sender.clone());
                move |call: &Call| network.handle(side, call, replica, &sender)
            };
            let proxy = Proxy::start(namespace);
            proxy.before(rule(Side::Request));
            proxy.after(rule(Side::Reply));
            let through_proxy = |setup: Setup| setup.env("KUBECONFIG", &proxy.kubeconfig);
            let config = format!("jobs: {{lease: {lease}}}");
            fleet.replicas.push(match fleet.replicas.first() {
                Some(first) => first.replica_with(through_proxy),
                None => through_proxy(Server::with(namespace).database(database).config(&config)).start(),
            });
            fleet.proxies.push(proxy);
        }
        fleet
    }

    /// Counts on from the first replica after the last.
    pub fn replica(&self, number: usize) -> &Server {
        &self.replicas[number % self.replicas.len()]
    }

    pub fn approved_plan(&self, manifests: &str) -> Value {
        let plan = self.replica(0).plan(manifests, "");
        self.replica(1).approve(&plan);
        plan
    }

    /// Holds the next call, of any replica, that `choose` accepts.
    pub fn set_trap(&self, side: Side, choose: impl FnMut(&Call) -> bool + Send + 'static) {
        *self.network.trap.lock().unwrap() = Some((side, Box::new(choose)));
    }

    pub fn caught(&self) -> Option<Caught> {
        self.catches.try_recv().ok()
    }

    pub fn clear_trap(&self) {
        if self.network.trap.lock().unwrap().take().is_none() {
            drop(self.caught());
        }
    }

    /// Lets `choose` spoil any call that is not held.
    pub fn set_weather(&self, choose: impl FnMut(&Call) -> Option<Fault> + Send + 'static) {
        *self.network.weather.lock().unwrap() = Some(Box::new(choose));
    }

    /// The writes, of all replicas, that the API server accepted.
    pub fn accepted_writes(&self) -> Vec<Call> {
        self.proxies.iter().flat_map(Proxy::writes).filter(|call| matches!(call.status, Some(200..300))).collect()
    }
}
