//! `kubeplan serve`, as a process of its own.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::process::ExitStatus;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use serde_json::{Value, json};
use tempfile::NamedTempFile;

use super::{Client, Database, Namespace, Process, eventually, kubeplan};

const ADMIN_TOKEN: &str = "the-admin-token-of-the-test-suite-0123456789";
const REPLICAS_KEY: &str = "dGhlIGtleSB0aGF0IHRlc3QgcmVwbGljYXMgc2hhcmU=";

/// How to start a server.
#[derive(Clone)]
pub struct Setup {
    /// Keeps a private control plane running.
    _namespace: Namespace,
    database: Database,
    config: Option<Arc<NamedTempFile>>,
    env: BTreeMap<String, OsString>,
}

impl Setup {
    /// In place of a fresh SQLite database. With Postgres this sets `KUBEPLAN_ENCRYPTION_KEY` too.
    pub fn database(mut self, database: &Database) -> Self {
        self.database = database.clone();
        match database.url() {
            Some(url) => self.env("KUBEPLAN_DATABASE_URL", url).env("KUBEPLAN_ENCRYPTION_KEY", REPLICAS_KEY),
            None => self,
        }
    }

    /// The text of the configuration file.
    pub fn config(mut self, yaml: &str) -> Self {
        let mut file = NamedTempFile::with_suffix(".yaml").unwrap();
        file.write_all(yaml.as_bytes()).unwrap();
        self.config = Some(Arc::new(file));
        self
    }

    /// `KUBECONFIG`, `KUBEPLAN_LISTEN` and `KUBEPLAN_ADMIN_TOKEN` are set already, and can be replaced.
    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.env.insert(name.to_owned(), value.as_ref().to_owned());
        self
    }

    pub fn without_env(mut self, name: &str) -> Self {
        self.env.remove(name);
        self
    }

    #[track_caller]
    pub fn start(self) -> Server {
        self.try_start().unwrap_or_else(|log| panic!("the server did not start:\n{log}"))
    }

    /// The error is the output of a server that refused to start.
    pub fn try_start(self) -> Result<Server, String> {
        let (process, url) = self.spawn()?;
        let anonymous = Client::new(&url, b"");
        Ok(Server { processes: Mutex::new(vec![process]), anonymous, tokens: Arc::default(), setup: self })
    }

    fn spawn(&self) -> Result<(Process, String), String> {
        let mut command = kubeplan(&["serve", "--data-dir"]).arg(self.database.data_dir()).command();
        if let Some(config) = &self.config {
            command.arg("--config").arg(config.path());
        }
        command.envs(&self.env);
        let mut process = Process::spawn(command);
        let url = eventually("the server to listen", || {
            let ended = process.status().is_some();
            let stdout = process.stdout();
            let url = stdout.split_once("kubeplan is listening on ").and_then(|(_, rest)| rest.split_once('\n'));
            url.map(|(url, _)| Ok(url.to_owned())).or_else(|| ended.then(|| Err(process.stdout() + &process.stderr())))
        })?;
        Ok((process, url))
    }
}

/// A running service. Dropping it kills it, and prints the end of its log if the test failed.
pub struct Server {
    /// One for each start. Only the last can be running.
    processes: Mutex<Vec<Process>>,
    anonymous: Client,
    /// The author's and the reviewer's, made on first use and shared with replicas.
    tokens: Arc<[OnceLock<String>; 2]>,
    setup: Setup,
}

impl Server {
    /// On a fresh SQLite database, with the namespace's cluster as its default cluster.
    #[track_caller]
    pub fn start(namespace: &Namespace) -> Self {
        Self::with(namespace).start()
    }

    /// The same, to be adjusted before it starts.
    pub fn with(namespace: &Namespace) -> Setup {
        Setup { _namespace: namespace.clone(), database: Database::sqlite(), config: None, env: BTreeMap::new() }
            .env("KUBECONFIG", &namespace.kubeconfig)
            .env("KUBEPLAN_LISTEN", "127.0.0.1:0")
            .env("KUBEPLAN_ADMIN_TOKEN", ADMIN_TOKEN)
    }

    /// Another process with the same settings, database and tokens.
    #[track_caller]
    pub fn replica(&self) -> Self {
        self.replica_with(|setup| setup)
    }

    /// The same with other settings. After `kill` or `stop`, it is a restart with those settings.
    #[track_caller]
    pub fn replica_with(&self, adjust: impl FnOnce(Setup) -> Setup) -> Self {
        let mut replica = adjust(self.setup.clone()).start();
        replica.tokens = self.tokens.clone();
        replica
    }

    pub fn url(&self) -> String {
        self.anonymous.url()
    }

    pub fn database(&self) -> &Database {
        &self.setup.database
    }

    /// Standard output and standard error, of every start.
    pub fn log(&self) -> String {
        self.processes().iter().map(|process| process.stdout() + &process.stderr()).collect()
    }

    /// `kill -9`.
    pub fn kill(&self) {
        self.processes().last_mut().unwrap().kill();
    }

    /// Asks the server to shut down, and waits until it has.
    pub fn stop(&self) -> ExitStatus {
        self.signal("TERM");
        self.processes().last_mut().unwrap().wait()
    }

    /// Sends a signal such as `STOP` or `CONT`.
    pub fn signal(&self, name: &str) {
        self.processes().last_mut().unwrap().signal(name);
    }

    /// Kills the server if it runs, and starts it again on another port. Its clients follow it there.
    #[track_caller]
    pub fn restart(&self) {
        self.kill();
        let (process, url) = self.setup.spawn().unwrap_or_else(|log| panic!("the server did not restart:\n{log}"));
        self.processes().push(process);
        self.anonymous.move_to(&url);
    }

    pub fn anonymous(&self) -> Client {
        self.anonymous.clone()
    }

    pub fn admin(&self) -> Client {
        self.anonymous.with_token(ADMIN_TOKEN)
    }

    /// The token `author`, which plans and executes.
    pub fn author(&self) -> Client {
        self.anonymous.with_token(self.tokens[0].get_or_init(|| self.user("author", &["planner", "executor"]).token))
    }

    /// The token `reviewer`, which approves.
    pub fn reviewer(&self) -> Client {
        self.anonymous.with_token(self.tokens[1].get_or_init(|| self.user("reviewer", &["approver"]).token))
    }

    /// Makes a token.
    #[track_caller]
    pub fn user(&self, name: &str, roles: &[&str]) -> Client {
        self.token(&json!({"name": name, "roles": roles}))
    }

    /// Makes a token from a whole body for `POST /tokens`.
    #[track_caller]
    pub fn token(&self, body: &Value) -> Client {
        self.anonymous.with_token(self.admin().post("/api/v1/tokens", body).expect(201)["token"].as_str().unwrap())
    }

    /// Plans as the author. `options` is a query string, such as `set=shop&prune=true`.
    #[track_caller]
    pub fn plan(&self, manifests: &str, options: &str) -> Value {
        self.author().plan(manifests, options).expect(201)
    }

    /// Approves as the reviewer.
    #[track_caller]
    pub fn approve(&self, plan: &Value) -> Value {
        let reply = self.reviewer().approve(plan);
        assert_eq!(reply.status, 201, "cannot approve: {}\n{plan:#}", reply.text);
        reply.json()
    }

    /// Executes as the author, and gives the execution once it has ended, however it ended.
    #[track_caller]
    pub fn execute(&self, plan: &Value) -> Value {
        self.author().start_execution(plan).expect(202);
        self.author().ended_execution(plan)
    }

    /// Plans, approves and executes, asserts success, and gives the plan as it was planned and the execution.
    #[track_caller]
    pub fn carry_out(&self, manifests: &str, options: &str) -> (Value, Value) {
        let plan = self.plan(manifests, options);
        self.approve(&plan);
        let execution = self.execute(&plan);
        assert_eq!(execution["state"], "succeeded", "{execution:#}");
        (plan, execution)
    }

    fn processes(&self) -> MutexGuard<'_, Vec<Process>> {
        self.processes.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let log = self.log();
            let lines: Vec<_> = log.lines().collect();
            eprintln!("--- the log of {} ends:\n{}", self.url(), lines[lines.len().saturating_sub(30)..].join("\n"));
        }
    }
}
