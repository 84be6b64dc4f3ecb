//! The web UI: in real Chromium where a browser matters, and over plain HTTP where only the server does.

mod access;
mod browser;
mod hostile;
mod pages;
mod review;
mod size;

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

    fn post(&self, path: &str, fields: &[(&str, &str)]) -> Reply {
        self.post_from("same-origin", path, fields)
    }

    /// `site` is what the browser says about the page that holds the form.
    fn post_from(&self, site: &str, path: &str, fields: &[(&str, &str)]) -> Reply {
        let request = self.http.request("POST", path).header("cookie", &self.cookie);
        Reply::to(request.header("sec-fetch-site", site).form(fields))
    }
}
