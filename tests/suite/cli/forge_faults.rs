//! Forges that limit, fail, refuse or lose things.

use super::ci::{Ci, FIRST, on_both_forges};
use super::forge::{Fault, Forge, Kind, READER};
use super::has;
use crate::harness::*;

const PLAN: &str = "plan -f deploy --comment";

on_both_forges!(
    limits_and_failures_end_in_one_comment,
    a_deleted_comment_is_written_again,
    a_token_that_cannot_write_fails_the_job_unless_it_is_a_forks,
    a_plan_larger_than_the_limit_is_accepted,
);

fn comments_path(kind: Kind) -> &'static str {
    if kind == Kind::Github { "/comments" } else { "/notes" }
}

fn limits_and_failures_end_in_one_comment(kind: Kind) {
    let (ci, comments) = (Ci::start(kind), comments_path(kind));
    ci.set_colour("blue");
    let retry_after = |seconds: &str| vec![("retry-after", seconds.to_owned())];
    let other = match kind {
        Kind::Github => {
            let spent = vec![("x-ratelimit-remaining", "0".into()), ("x-ratelimit-reset", "1".into())];
            Fault::Refuse(403, spent, r#"{"message": "API rate limit exceeded"}"#)
        }
        Kind::Gitlab => Fault::Refuse(409, vec![], r#"{"message": "Another update is in progress"}"#),
    };
    ci.forge.data().faults = vec![
        ("GET", comments, Fault::Refuse(503, vec![], "<html>Unavailable</html>")),
        ("POST", comments, Fault::Refuse(429, retry_after("1"), "Retry later")),
        ("POST", comments, Fault::LoseReply),
        ("POST", "/statuses", other),
    ];
    has(&ci.pushed(FIRST).run(PLAN).expect(0).stderr, &["rate limit is reached; waiting 1s"]);
    assert!(ci.forge.data().faults.is_empty());
    ci.forge.only_comment();
    assert_eq!(ci.forge.last_status()["state"], "pending");

    ci.forge.data().faults = vec![("GET", comments, Fault::Refuse(429, retry_after("3600"), "Retry later"))];
    let output = ci.pushed(FIRST).run(PLAN).expect(1);
    has(&output.stderr, &["rate-limited for another 1h"]);
    has(&output.stdout, &["1 to create"]);

    // The exit code of an execution tells what happened to the cluster.
    ci.server.approve(&ci.latest_plan());
    let output = ci.merged().with(ci.token_variable(), READER).run("execute --pull-request 7 -f deploy").expect(0);
    has(&output.stderr, &["warning: the pull request is not updated", "403"]);
    assert_eq!(ci.colour().unwrap(), "blue");
}

fn a_deleted_comment_is_written_again(kind: Kind) {
    let ci = Ci::start(kind);
    ci.set_colour("blue");
    ci.pushed(FIRST).run(PLAN).expect(0);
    let first = ci.forge.only_comment().id;
    ci.forge.data().comments.clear();
    ci.pushed(FIRST).run("comment --pull-request auto").expect(0);
    let second = ci.forge.only_comment().id;

    // Between being found and being updated.
    let edit = if kind == Kind::Github { "PATCH" } else { "PUT" };
    ci.forge.data().faults = vec![(edit, comments_path(kind), Fault::DeleteComments)];
    ci.set_colour("green");
    ci.pushed(FIRST).run(PLAN).expect(0);
    let third = ci.forge.only_comment();
    assert!(first < second && second < third.id && third.body.contains("green"));
}

fn a_token_that_cannot_write_fails_the_job_unless_it_is_a_forks(kind: Kind) {
    let ci = Ci::start(kind);
    ci.set_colour("blue");
    let with_token = |token| ci.pushed(FIRST).with(ci.token_variable(), token).run(PLAN).expect(1).stderr;
    has(&with_token(READER), &["403", if kind == Kind::Github { "pull-requests: write" } else { "api scope" }]);
    let wrong = with_token("a-wrong-token");
    assert!(wrong.contains("wrong or has expired") && !wrong.contains("a-wrong-token"), "{wrong}");
    has(&with_token(""), &[&format!("Set {}", ci.token_variable())]);
    if kind == Kind::Gitlab {
        has(&with_token("the-jobs-own-token"), &["CI_JOB_TOKEN can write neither"]);
    }

    let token = if kind == Kind::Github { READER } else { "" };
    let forked = ci.pushed_from("visitor/manifests", FIRST).with(ci.token_variable(), token).run(PLAN).expect(0);
    has(&forked.stderr, &["a job for a fork may not comment"]);
    has(&if kind == Kind::Github { ci.runner.read("summary") } else { forked.stdout }, &["1 to create"]);
    assert!(ci.forge.own_comments().is_empty());
}

fn a_plan_larger_than_the_limit_is_accepted(kind: Kind) {
    let ci = Ci::start(kind);
    let value = format!("{}\n", "é".repeat(99)).repeat(1000);
    let manifests: String = (0..12).map(|number| config_map(&format!("large-{number}"), &value)).collect();
    ci.checkout.write("deploy/large.yaml", &manifests);
    ci.pushed(FIRST).run(PLAN).expect(0);
    has(&ci.forge.only_comment().body, &["12 to create", "large-11", "left out to fit the size limit"]);
}

#[test]
fn the_token_does_not_follow_a_link_to_another_host() {
    let (ci, elsewhere) = (Ci::start(Kind::Github), Forge::start(Kind::Github));
    ci.set_colour("blue");
    (0..101).for_each(|_| ci.forge.data().add("colleague", "Looks fine"));
    ci.forge.data().link_host = Some(elsewhere.url.clone());
    has(&ci.pushed(FIRST).run(PLAN).expect(1).stderr, &["its next page is on another host"]);
    assert!(elsewhere.data().calls.is_empty());
}

#[test]
fn a_job_without_an_oidc_token_is_told_which_permission_it_lacks() {
    let ci = Ci::start(Kind::Github);
    ci.set_colour("blue");
    has(&ci.pushed(FIRST).with("ACTIONS_ID_TOKEN_REQUEST_URL", "").run(PLAN).expect(1).stderr, &["id-token: write"]);
}
