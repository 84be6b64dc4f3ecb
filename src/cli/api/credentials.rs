//! Who the caller is: `KUBEPLAN_TOKEN`, else a GitHub job's OIDC token, else what `login` stored.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fs::{self, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use url::Url;

use super::{CliError, web_address};
use crate::forge::{actions, cause, client_for, variable};

/// GitHub's tokens last a few minutes, and a command may wait for hours.
const REUSE: Duration = Duration::from_secs(60);

pub enum Credential {
    Token(String),
    GithubJob { request: Url, key: String, latest: RefCell<Option<(Instant, String)>> },
}

impl Credential {
    pub fn find(service: &Url) -> Result<Self, CliError> {
        if let Some(token) = variable("KUBEPLAN_TOKEN") {
            return Self::from_token(token);
        }
        if let Some((request, key)) =
            variable("ACTIONS_ID_TOKEN_REQUEST_URL").zip(variable("ACTIONS_ID_TOKEN_REQUEST_TOKEN"))
        {
            let audience = variable("KUBEPLAN_AUDIENCE").unwrap_or(service.as_str().trim_end_matches('/').into());
            let mut request = web_address(&request)?;
            request.query_pairs_mut().append_pair("audience", &audience);
            return Ok(Self::GithubJob { request, key, latest: RefCell::default() });
        }
        let advice = match actions::is_running() {
            true => "Give the job the permission `id-token: write`, or set KUBEPLAN_TOKEN. A fork's job gets neither.",
            false => "Set KUBEPLAN_TOKEN, or run `kubeplan login`.",
        };
        let stored = Logins::load()?.tokens.remove(service);
        Self::from_token(stored.ok_or_else(|| CliError::refused(format!("there is no token for {service}"), advice))?)
    }

    pub fn from_token(token: String) -> Result<Self, CliError> {
        if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(CliError::refused(
                "the token is empty, or holds spaces or other stray characters",
                "Copy it again.",
            ));
        }
        Ok(Self::Token(token))
    }

    pub async fn token(&self) -> Result<String, CliError> {
        let (request, key, latest) = match self {
            Self::Token(token) => return Ok(token.clone()),
            Self::GithubJob { request, key, latest } => (request, key, latest),
        };
        if let Some((_, token)) = latest.borrow().as_ref().filter(|(at, _)| at.elapsed() < REUSE) {
            return Ok(token.clone());
        }
        let mut pauses = [1, 3].map(Duration::from_secs).into_iter();
        loop {
            match (ask_github(request, key).await, pauses.next()) {
                (Ok(token), _) => return Ok(latest.borrow_mut().insert((Instant::now(), token)).1.clone()),
                (Err(_), Some(pause)) => tokio::time::sleep(pause).await,
                (Err(error), None) => {
                    let cause = format!("GitHub gave the job no OIDC token: {}", cause(error));
                    return Err(CliError::refused(cause, "Run the job again, or set KUBEPLAN_TOKEN."));
                }
            }
        }
    }
}

async fn ask_github(request: &Url, key: &str) -> reqwest::Result<String> {
    #[derive(Deserialize)]
    struct Reply {
        value: String,
    }
    let client = client_for(request).timeout(Duration::from_secs(30)).build()?;
    let reply = client.get(request.clone()).bearer_auth(key).send().await?.error_for_status()?;
    Ok(reply.json::<Reply>().await?.value)
}

/// What `login` stores. A token goes only to the address that it was stored for.
#[derive(Default, Serialize, Deserialize)]
pub struct Logins {
    pub current: Option<Url>,
    pub tokens: BTreeMap<Url, String>,
}

impl Logins {
    fn path() -> Option<PathBuf> {
        let home = || Some(std::env::home_dir()?.join(".config"));
        Some(variable("XDG_CONFIG_HOME").map(PathBuf::from).or_else(home)?.join("kubeplan/logins.json"))
    }

    pub fn load() -> Result<Self, CliError> {
        let Some(path) = Self::path() else { return Ok(Self::default()) };
        match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Self::default()),
            Err(error) => Err(CliError::io(format!("read {}", path.display()))(error)),
            // The parser's message could quote a token.
            Ok(json) => serde_json::from_slice(&json).map_err(|_| {
                CliError::refused(format!("{} is damaged", path.display()), "Delete it, and run `kubeplan login`.")
            }),
        }
    }

    /// Gives the file's path. Only its owner can read it.
    pub fn save(&self) -> Result<PathBuf, CliError> {
        let path = Self::path().ok_or_else(|| CliError::refused("there is no home folder", "Set XDG_CONFIG_HOME."))?;
        let draft = path.with_extension(std::process::id().to_string());
        let write = || -> io::Result<()> {
            path.parent().map(fs::create_dir_all).transpose()?;
            let mut file = OpenOptions::new().write(true).create_new(true).mode(0o600).open(&draft)?;
            file.write_all(&serde_json::to_vec_pretty(self)?)?;
            fs::rename(&draft, &path)
        };
        write().map_err(CliError::io(format!("write {}", path.display())))?;
        Ok(path)
    }
}
