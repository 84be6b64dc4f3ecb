//! The web UI: in real Chromium where a browser matters, and over plain HTTP where only the server does.

mod access;
mod browser;
mod finding;
mod highlights;
mod hostile;
mod next_steps;
mod pages;
mod review;
mod rollouts;
mod size;
mod typing;

use serde_json::Value;

use crate::harness::{Client, Reply};

/// The path of a plan's page, followed by `rest`.
fn page_of(plan: &Value, rest: &str) -> String {
    format!("/plans/{}{rest}", plan["id"].as_str().unwrap())
}

fn deployment(image: &str, replicas: u32) -> String {
    format!(
        "---
apiVersion: apps/v1
kind: Deployment
metadata: {{name: web}}
spec:
  replicas: {replicas}
  selector: {{matchLabels: {{app: web}}}}
  template:
    metadata: {{labels: {{app: web}}}}
    spec:
      containers: [{{name: web, image: '{image}'}}]
"
    )
}

/// A signed-in reader without a browser, and so without script.
struct Reader {
    http: Client,
    cookie: String,
}

impl Reader {
    fn sign_in(user: &Client) -> Self {
        let anonymous = Self { http: user.with_token(""), cookie: String::new() };
        let reply = anonymous.post("/auth/token", &[("token", &user.token)]);
        let cookie = reply.header("set-cookie").split(';').next().unwrap().to_owned();
        assert!(cookie.starts_with("kubeplan-session="), "{reply:?}");
        Self { cookie, ..anonymous }
    }

    fn get(&self, path: &str) -> Reply {
        Reply::to(self.http.request("GET", path).header("cookie", &self.cookie))
    }

    #[track_caller]
    fn page(&self, path: &str) -> String {
        let reply = self.get(path);
        assert_eq!(reply.status, 200, "{path}: {}", reply.text);
        reply.text
    }

    /// The page as a reader sees it: without markup, and with white space collapsed.
    #[track_caller]
    fn text(&self, path: &str) -> String {
        let page = self.page(path);
        let inline = regex::Regex::new(r"</?(a|bdi|code|mark|q|strong|span|time)\b[^>]*>").unwrap();
        let text = regex::Regex::new("<[^>]*>").unwrap().replace_all(&inline.replace_all(&page, ""), " ").into_owned();
        text.split_whitespace().collect::<Vec<_>>().join(" ").replace("&#39;", "'").replace("&#34;", "\"")
    }

    /// Asserts that the page's text has each of these, in this order.
    #[track_caller]
    fn reads(&self, path: &str, passages: &[&str]) {
        let text = self.text(path);
        let mut rest = text.as_str();
        for passage in passages {
            rest =
                rest.split_once(passage).unwrap_or_else(|| panic!("{path} lacks {passage:?} at its place: {text}")).1;
        }
    }

    fn post(&self, path: &str, fields: &[(&str, &str)]) -> Reply {
        self.post_from("same-origin", path, fields)
    }

    /// `site` is what the browser says about the page that holds the form.
    fn post_from(&self, site: &str, path: &str, fields: &[(&str, &str)]) -> Reply {
        let request = self.http.request("POST", path).header("cookie", &self.cookie);
        Reply::to(request.header("sec-fetch-site", site).form(fields))
    }
}
