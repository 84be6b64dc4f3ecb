//! The verbs about who the caller is.

use std::io::{self, IsTerminal, Read};
use std::path::PathBuf;

use super::token::access;
use crate::auth::Whoami;
use crate::cli::api::credentials::{Credential, Logins};
use crate::cli::api::{Api, Remote, web_address};
use crate::cli::output::{self, Output};
use crate::cli::{CliError, Exit};
use crate::forge::variable;
use crate::render::printable;

/// No token is this long, so a wrong file on standard input is not read to its end.
const LONGEST_TOKEN: u64 = 16 << 10;

#[derive(Debug, clap::Args)]
pub struct LoginArgs {
    /// The service's address. The token is asked for, or read from standard input
    #[arg(env = "KUBEPLAN_URL", hide_env_values = true)]
    url: String,
    /// Certificates in PEM to trust for the service, in place of the system's
    #[arg(long, env = "KUBEPLAN_CA_FILE", hide_env_values = true, value_name = "FILE")]
    ca_file: Option<PathBuf>,
}

pub async fn login(LoginArgs { url, ca_file }: LoginArgs) -> Result<Exit, CliError> {
    let url = web_address(&url)?;
    let mut logins = Logins::load()?;
    let token = if io::stdin().is_terminal() {
        let terminal = console::Term::stderr();
        let prompt = format!("Paste a token for {url} (it stays hidden): ");
        terminal.write_str(&prompt).and_then(|()| terminal.read_secure_line())
    } else {
        io::read_to_string(io::stdin().take(LONGEST_TOKEN))
    };
    let token = token.map_err(CliError::io("read the token"))?.trim().to_owned();
    let api = Api::new(url.clone(), Credential::from_token(token.clone())?, ca_file)?;
    let caller: Whoami = api.get(&["whoami"]).await?;
    logins.tokens.insert(url.clone(), token);
    logins.current = Some(url.clone());
    let path = logins.save()?;
    output::print(&format!(
        "Signed in to {url} as {}. The token is in {}.\n",
        printable(&caller.name),
        path.display()
    ))?;
    if variable("KUBEPLAN_TOKEN").is_some() {
        output::warn("KUBEPLAN_TOKEN is set, and is used in place of the stored token");
    }
    Ok(Exit::SUCCESS)
}

#[derive(Debug, clap::Args)]
pub struct LogoutArgs {
    /// The service's address [default: that of the last login]
    #[arg(env = "KUBEPLAN_URL", hide_env_values = true)]
    url: Option<String>,
}

pub fn logout(args: &LogoutArgs) -> Result<Exit, CliError> {
    let mut logins = Logins::load()?;
    let url = args.url.as_deref().map(web_address).transpose()?.or(logins.current.clone());
    let Some(url) = url.filter(|url| logins.tokens.remove(url).is_some()) else {
        return output::print("No token is stored for that service.\n").map(|()| Exit::SUCCESS);
    };
    logins.current.take_if(|current| *current == url);
    logins.save()?;
    output::print(&format!("Forgot the token for {url}. It stays valid until `kubeplan token revoke`.\n"))?;
    Ok(Exit::SUCCESS)
}

#[derive(Debug, clap::Args)]
pub struct WhoamiArgs {
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    remote: Remote,
}

pub async fn whoami(WhoamiArgs { output, remote }: WhoamiArgs) -> Result<Exit, CliError> {
    let caller: Whoami = remote.connect()?.get(&["whoami"]).await?;
    let mut lines = vec![format!("Name    {} ({})", caller.name, caller.kind)];
    lines.extend((!caller.groups.is_empty()).then(|| format!("Groups  {}", caller.groups.join(", "))));
    lines.extend(caller.access.iter().map(|each| format!("Roles   {}", access(each))));
    output.either(&caller, &lines.iter().map(|line| printable(line) + "\n").collect::<String>())?;
    Ok(Exit::SUCCESS)
}
