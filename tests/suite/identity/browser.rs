//! As much of a browser as signing in needs: cookies, and the headers that say where a form was sent from.

use std::collections::BTreeMap;
use std::sync::Mutex;

use reqwest::blocking::RequestBuilder;
use serde_json::Value;

use crate::harness::{Client, Reply, Server};

pub struct Browser {
    pub site: Client,
    pub cookies: Mutex<BTreeMap<String, String>>,
}

impl Browser {
    pub fn at(server: &Server) -> Self {
        Self { site: server.anonymous(), cookies: Mutex::default() }
    }

    /// A copy of its cookies, taken to another replica or kept after signing out.
    pub fn copied_to(&self, server: &Server) -> Self {
        Self { site: server.anonymous(), cookies: Mutex::new(self.cookies.lock().unwrap().clone()) }
    }

    pub fn send(&self, request: RequestBuilder) -> Reply {
        let mut cookies = self.cookies.lock().unwrap();
        let header: Vec<_> = cookies.iter().map(|(name, value)| format!("{name}={value}")).collect();
        let reply = Reply::to(request.header("cookie", header.join("; ")));
        for line in reply.headers.get_all("set-cookie") {
            let (name, value) = line.to_str().unwrap().split(';').next().unwrap().split_once('=').unwrap();
            cookies.insert(name.to_owned(), value.to_owned());
        }
        cookies.retain(|_, value| !value.is_empty());
        reply
    }

    pub fn get(&self, path: &str) -> Reply {
        self.send(self.site.request("GET", path))
    }

    fn own_page(&self, path: &str) -> RequestBuilder {
        self.site.request("POST", path).header("sec-fetch-site", "same-origin")
    }

    pub fn submit(&self, path: &str, fields: &[(&str, &str)]) -> Reply {
        self.send(self.own_page(path).form(fields))
    }

    pub fn post(&self, path: &str, body: &Value) -> Reply {
        self.send(self.own_page(path).json(body))
    }

    /// Goes to the provider, and gives the path that it sends the browser back to.
    pub fn visit_provider(&self, next: &str) -> String {
        let away = self.get(&format!("/auth/oidc?next={next}"));
        let back = Client::new(away.header("location"), b"").get("");
        let back = url::Url::parse(back.header("location")).unwrap();
        back[url::Position::BeforePath..].to_owned()
    }

    /// Signs in as whoever the provider says, and gives the page where that ends.
    pub fn sign_in(&self) -> String {
        self.get(&self.visit_provider("/")).header("location").to_owned()
    }

    /// `None` when it is not signed in.
    pub fn name(&self) -> Option<String> {
        let reply = self.get("/api/v1/whoami");
        (reply.status != 401).then(|| reply.expect(200)["name"].as_str().unwrap().to_owned())
    }

    /// Asserts that it is not signed in, and that the sign-in page says this.
    #[track_caller]
    pub fn expect_problem(&self, words: &str) {
        assert_eq!(self.name(), None, "signed in despite: {words}");
        let page = self.get("/login").text;
        assert!(page.contains(words), "{words:?} is not in {page}");
    }
}
