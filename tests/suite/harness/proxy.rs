//! Stands between kubeplan and the real API server, to see its calls and to make some of them fail.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, Weak};
use std::thread;

use serde_json::json;

use super::{Client, Namespace};

/// One request to the API server.
#[derive(Debug, Clone)]
pub struct Call {
    pub method: String,
    /// Without the query.
    pub path: String,
    pub query: String,
    pub body: String,
    /// The API server's answer. `None` before it came, and for a call that was not passed on.
    pub status: Option<u16>,
}

impl Call {
    pub fn is_dry_run(&self) -> bool {
        // A delete carries its options in the body.
        self.query.contains("dryRun=") || (self.method == "DELETE" && self.body.contains("\"dryRun\""))
    }

    /// Whether it asks to change the cluster.
    pub fn is_write(&self) -> bool {
        self.method != "GET" && !self.is_dry_run() && !self.path.contains("authorization.k8s.io/v1/self")
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    /// Answers with this status, and for 429 with `Retry-After: 1`. The API server never sees the call.
    Status(u16),
    /// The same, with this message.
    Refuse(u16, &'static str),
    /// Closes the connection. The API server never sees the call.
    LoseRequest,
    /// Passes the call on, then closes the connection in place of the answer.
    LoseReply,
}

type Rule = Arc<dyn Fn(&Call) -> Option<Fault> + Send + Sync>;

struct Shared {
    api: Client,
    calls: Mutex<Vec<Call>>,
    before: Mutex<Rule>,
    after: Mutex<Rule>,
}

/// Give its kubeconfig to a server: `Server::with(&namespace).env("KUBECONFIG", &proxy.kubeconfig)`.
/// Every call is passed on as the cluster's admin.
pub struct Proxy {
    pub kubeconfig: PathBuf,
    address: SocketAddr,
    shared: Arc<Shared>,
    /// The listener accepts for as long as this lives.
    open: Option<Arc<()>>,
}

impl Proxy {
    pub fn start(namespace: &Namespace) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let pass = || Mutex::new(Arc::new(|_: &Call| None) as Rule);
        let api = namespace.cluster.api().clone();
        let shared = Arc::new(Shared { api, calls: Mutex::default(), before: pass(), after: pass() });
        let open = Arc::new(());
        let (for_listener, is_open) = (shared.clone(), Arc::downgrade(&open));
        thread::spawn(move || accept(&listener, &for_listener, &is_open));
        let kubeconfig = namespace.cluster.write_kubeconfig(&format!("http://{address}"), "unused", &namespace.name);
        Self { kubeconfig, address, shared, open: Some(open) }
    }

    /// Replaces the rule that sees each call before the API server does. It may block, or change the cluster.
    pub fn before(&self, rule: impl Fn(&Call) -> Option<Fault> + Send + Sync + 'static) {
        *self.shared.before.lock().unwrap() = Arc::new(rule);
    }

    /// Replaces the rule that sees each call after the API server has answered, and before kubeplan knows.
    pub fn after(&self, rule: impl Fn(&Call) -> Option<Fault> + Send + Sync + 'static) {
        *self.shared.after.lock().unwrap() = Arc::new(rule);
    }

    /// Every call so far, in the order of arrival.
    pub fn calls(&self) -> Vec<Call> {
        self.shared.calls.lock().unwrap().clone()
    }

    pub fn writes(&self) -> Vec<Call> {
        self.shared.calls.lock().unwrap().iter().filter(|call| call.is_write()).cloned().collect()
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.open = None;
        // Wakes the listener, which then ends.
        let _ = TcpStream::connect(self.address);
    }
}

fn accept(listener: &TcpListener, shared: &Arc<Shared>, open: &Weak<()>) {
    for stream in listener.incoming().flatten().take_while(|_| open.strong_count() > 0) {
        let shared = shared.clone();
        thread::spawn(move || {
            let _ = stream.set_nodelay(true);
            let mut connection = BufReader::new(stream);
            while shared.relay(&mut connection).is_ok() {}
        });
    }
}

impl Shared {
    /// Handles one request. An error closes the connection.
    fn relay(&self, connection: &mut BufReader<TcpStream>) -> io::Result<()> {
        let (mut call, headers) = read_request(connection)?;
        let stream = connection.get_mut();
        let position = {
            let mut calls = self.calls.lock().unwrap();
            calls.push(call.clone());
            calls.len() - 1
        };
        let ask = |rule: &Mutex<Rule>, call: &Call| {
            let rule = rule.lock().unwrap().clone();
            rule(call)
        };
        let early = ask(&self.before, &call);
        if let Some(fault @ (Fault::Status(_) | Fault::Refuse(..) | Fault::LoseRequest)) = early {
            return inflict(fault, stream);
        }

        let mut request = self.api.request(&call.method, &format!("{}?{}", call.path, call.query));
        for (name, value) in headers {
            if matches!(name.as_str(), "accept" | "content-type" | "user-agent") || name.starts_with("impersonate-") {
                request = request.header(name, value);
            }
        }
        let mut response = request.body(call.body.clone()).send().map_err(io::Error::other)?;
        call.status = Some(response.status().as_u16());
        self.calls.lock().unwrap()[position].status = call.status;
        if let Some(fault) = ask(&self.after, &call).or(early) {
            return inflict(fault, stream);
        }

        let mut head = format!("HTTP/1.1 {}\r\ntransfer-encoding: chunked\r\n", response.status());
        for (name, value) in response.headers() {
            if matches!(name.as_str(), "content-type" | "warning" | "retry-after" | "etag") {
                head += &format!("{name}: {}\r\n", String::from_utf8_lossy(value.as_bytes()));
            }
        }
        stream.write_all(format!("{head}\r\n").as_bytes())?;
        // Chunk by chunk, so that watches work. The empty chunk ends the body.
        let mut buffer = vec![0; 1 << 16];
        loop {
            let length = response.read(&mut buffer)?;
            stream.write_all(&[format!("{length:x}\r\n").as_bytes(), &buffer[..length], b"\r\n"].concat())?;
            if length == 0 {
                return Ok(());
            }
        }
    }
}

fn inflict(fault: Fault, stream: &mut TcpStream) -> io::Result<()> {
    let (code, message) = match fault {
        Fault::Status(code) => (code, "a fault injected by the test"),
        Fault::Refuse(code, message) => (code, message),
        Fault::LoseRequest | Fault::LoseReply => return Err(io::ErrorKind::ConnectionAborted.into()),
    };
    let (reason, retry) = if code == 429 { ("TooManyRequests", "retry-after: 1\r\n") } else { ("InternalError", "") };
    let body = json!({
        "apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code, "reason": reason,
        "message": message,
    })
    .to_string();
    let head = format!("HTTP/1.1 {code} Fault\r\ncontent-type: application/json\r\n{retry}");
    stream.write_all(format!("{head}content-length: {}\r\n\r\n{body}", body.len()).as_bytes())
}

fn read_request(connection: &mut BufReader<TcpStream>) -> io::Result<(Call, Vec<(String, String)>)> {
    let mut lines = connection.by_ref().lines();
    let mut next = || lines.next().unwrap_or_else(|| Err(io::ErrorKind::UnexpectedEof.into()));
    let first = next()?;
    let mut headers = Vec::new();
    while let Some((name, value)) = next()?.split_once(':') {
        headers.push((name.to_lowercase(), value.trim().to_owned()));
    }
    let length = headers.iter().find(|(name, _)| name == "content-length").map_or(0, |(_, n)| n.parse().unwrap());
    let mut body = vec![0; length];
    connection.read_exact(&mut body)?;

    let [method, target, _] = first.split(' ').collect::<Vec<_>>()[..] else { panic!("not a request: {first}") };
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let (method, path, query) = (method.to_owned(), path.to_owned(), query.to_owned());
    Ok((Call { method, path, query, body: String::from_utf8(body).unwrap(), status: None }, headers))
}
