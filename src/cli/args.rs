//! The verbs, with their help. Each verb's flags are declared beside its code.

use std::path::PathBuf;

use clap::{Parser, Subcommand};

use super::commands::{comment, diff, execute, history, list, login, plan, render, review, rollout, sets, token, wait};
use crate::server::{ServeArgs, StorageArgs};

#[derive(Debug, Parser)]
#[command(name = "kubeplan", version, about, max_term_width = 110)]
#[command(after_help = "\
Examples:
  kubeplan diff -f deploy/           see what would change, with no service
  kubeplan serve                     run the service for your kubeconfig's cluster
  kubeplan plan -f deploy/           make a plan that can be approved
  kubeplan approve PLAN              approve it, as someone else
  kubeplan execute PLAN              write exactly what was approved
  kubeplan rollout plan              plan all apps of kubeplan.yaml, on all their clusters

KUBEPLAN_URL and KUBEPLAN_TOKEN name the service and the caller; `kubeplan login` stores both.")]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Work out what manifests would change, and store that for approval
    #[command(after_help = "\
Examples:
  kubeplan plan -f deploy/ -R --title 'Scale the shop'
  kubeplan plan -k overlays/production --set shop --prune --comment
  kubeplan plan --chart chart/ --release shop --values production.yaml -n shop --prune
  kubeplan plan -f - --summary < all.yaml

Exits with 0, or with 1 if there are errors. With --detailed-exitcode, 2 means that there are changes.")]
    Plan(plan::PlanArgs),
    /// List plans, newest first
    #[command(after_help = "\
Examples:
  kubeplan list --awaiting-me
  kubeplan list --set shop --state succeeded --limit 5")]
    List(list::ListArgs),
    /// Show a plan with its diffs and outcomes
    #[command(after_help = "\
Examples:
  kubeplan show PLAN --summary
  kubeplan show PLAN --kind Deployment --action patch,replace
  kubeplan show PLAN -o json | jq '.objects[] | select(.action == \"delete\") | .name'")]
    Show(review::ShowArgs),
    /// Approve a plan
    #[command(after_help = "\
Examples:
  kubeplan approve PLAN                               shows the plan, and on a terminal asks first
  kubeplan approve PLAN --digest DIGEST -m 'Checked'  approves only if the plan has this digest")]
    Approve(review::DecideArgs),
    /// Reject a plan
    #[command(after_help = "Example:\n  kubeplan reject PLAN -m 'This deletes the database'")]
    Reject(review::DecideArgs),
    /// Execute an approved plan, or retry a failed one
    #[command(after_help = "\
Examples:
  kubeplan execute PLAN
  kubeplan execute PLAN --not-before 2030-01-07T06:00:00Z
  kubeplan execute --pull-request 42 -f deploy/ --wait
  kubeplan execute --pull-request auto -k overlays/production --set shop --replan

Exits with 0 if the execution succeeds, and with 1 otherwise.")]
    Execute(execute::ExecuteArgs),
    /// Wait until a plan is decided, or has ended
    #[command(after_help = "\
Examples:
  kubeplan wait PLAN --timeout 1h && kubeplan execute PLAN
  kubeplan wait --pull-request 42 --comment

Exits with 0 if the plan is approved, executed or empty, with 3 after the timeout, and with 1 otherwise.")]
    Wait(wait::WaitArgs),
    /// Cancel a plan. An execution starts no further write
    #[command(after_help = "Example:\n  kubeplan cancel PLAN")]
    Cancel(review::PlanIdArgs),
    /// Plan the manifests of an earlier plan again
    #[command(after_help = "\
Examples:
  kubeplan replan PLAN --comment
  kubeplan replan PLAN --force-conflicts        takes over the fields that someone else has changed
  kubeplan replan PLAN --ignore spec.replicas   keeps the live value")]
    Replan(plan::ReplanArgs),
    /// Make a plan that undoes an execution
    #[command(after_help = "Example:\n  kubeplan revert PLAN\n\nThe result is an ordinary plan, which needs approval.")]
    Revert(plan::DeriveArgs),
    /// Make a plan that removes a set, with its delete hooks
    #[command(after_help = "\
Examples:
  kubeplan destroy shop -n shop
  kubeplan destroy shop -n shop --prune-kept   also CRDs, and objects that are marked to be kept

The result is an ordinary plan, which needs approval.")]
    Destroy(plan::DestroyArgs),
    /// Bring a plan's pull request comment and commit status up to date
    #[command(after_help = "\
Examples:
  kubeplan comment PLAN
  GITHUB_TOKEN=... kubeplan comment PLAN --forge github --forge-url https://api.github.com")]
    Comment(comment::CommentArgs),
    /// Plan, approve and execute one change on many clusters, in stages
    #[command(subcommand)]
    #[command(after_help = "\
Examples:
  kubeplan rollout plan --comment     plans what kubeplan.yaml lists
  kubeplan rollout approve ROLLOUT
  kubeplan rollout execute ROLLOUT")]
    Rollout(rollout::RolloutCommand),
    /// List the sets that have been executed, with their drift
    #[command(after_help = "Examples:\n  kubeplan sets\n  kubeplan list --set shop    the history of one set")]
    Sets(sets::SetsArgs),
    /// Check whether sets still match their last executed manifests
    #[command(after_help = "\
Examples:
  kubeplan drift shop
  kubeplan drift --cluster production --detailed-exitcode

Exits with 0, or with 1 if there are errors. With --detailed-exitcode, 2 means that there is drift.")]
    Drift(sets::DriftArgs),
    /// Show who changed an object, and when
    #[command(
        after_help = "Examples:\n  kubeplan history deployment/web -n shop\n  kubeplan history ClusterRole reader --all"
    )]
    History(history::HistoryArgs),
    /// Show who did what, newest first
    #[command(
        after_help = "Examples:\n  kubeplan audit --plan PLAN\n  kubeplan audit --action plan.approved --limit 200"
    )]
    Audit(list::AuditArgs),
    /// Show what manifests would change, straight from your kubeconfig and with no service
    #[command(after_help = "\
Examples:
  kubeplan diff -f deploy/ -R
  kubeplan diff -k overlays/production --context production --server-side
  kubeplan diff --chart chart/ --release shop -n shop --summary
  kubeplan diff -f - -l 'tier in (web,api)' < all.yaml

Exits as kubectl diff does: 0 for no change, 1 for changes, 2 for an error.")]
    Diff(diff::DiffArgs),
    /// Print manifests as kubeplan reads them: one sorted YAML stream, Secrets not masked
    #[command(after_help = "\
Examples:
  kubeplan render -f deploy/ -R --order alphabetical
  kubeplan render --chart chart/ --release shop -n shop")]
    Render(render::RenderArgs),
    /// Check a token and remember it, with the service's address
    #[command(after_help = "\
Examples:
  kubeplan login https://kubeplan.example.com
  kubeplan login https://kubeplan.example.com < token.txt")]
    Login(login::LoginArgs),
    /// Forget the token that login stored
    #[command(after_help = "Example:\n  kubeplan logout")]
    Logout(login::LogoutArgs),
    /// Show who the service takes you for, and your roles
    #[command(after_help = "Example:\n  kubeplan whoami")]
    Whoami(login::WhoamiArgs),
    /// Create, list and revoke API tokens
    #[command(subcommand)]
    #[command(after_help = "\
Examples:
  kubeplan token create shop-ci --role planner,executor --namespace 'shop-*'
  kubeplan token list
  kubeplan token revoke ID")]
    Token(token::TokenCommand),
    /// Run the service
    #[command(after_help = "\
Examples:
  kubeplan serve
  kubeplan serve --listen 0.0.0.0:8080 --config config.yaml --database-url postgres://db/kubeplan")]
    Serve(ServeArgs),
    /// Copy the SQLite database and the encryption key into a folder, also while the service runs
    #[command(after_help = "Example:\n  kubeplan backup --data-dir /var/lib/kubeplan backups/monday")]
    Backup {
        /// A folder that is empty or does not exist
        #[arg(value_name = "DIR")]
        to: PathBuf,
        #[command(flatten)]
        storage: StorageArgs,
    },
    /// Print a shell's completion script
    #[command(after_help = "Examples:\n  source <(kubeplan completions bash)\n  kubeplan completions fish | source")]
    Completions { shell: clap_complete::Shell },
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn the_flags_are_consistent_and_every_verb_has_an_example() {
        Cli::command().debug_assert();
        for verb in Cli::command().get_subcommands() {
            let help = verb.get_after_help().map(ToString::to_string).unwrap_or_default();
            assert!(help.contains(&format!("kubeplan {}", verb.get_name())), "{}", verb.get_name());
        }
    }
}
