//! An HTTP server on loopback, to play an outside service.

use axum::Router;
use tokio::runtime::Runtime;

/// Serves until it is dropped.
pub struct Loopback {
    pub url: String,
    runtime: Option<Runtime>,
}

impl Loopback {
    /// `routes` is given the server's own URL.
    pub fn start(routes: impl FnOnce(&str) -> Router) -> Self {
        let socket = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        socket.set_nonblocking(true).unwrap();
        let url = format!("http://{}", socket.local_addr().unwrap());
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let routes = routes(&url);
        runtime.spawn(async { axum::serve(tokio::net::TcpListener::from_std(socket).unwrap(), routes).await });
        Self { url, runtime: Some(runtime) }
    }
}

impl Drop for Loopback {
    fn drop(&mut self) {
        // A plain drop panics inside another runtime, such as a browser test's.
        self.runtime.take().unwrap().shutdown_background();
    }
}
