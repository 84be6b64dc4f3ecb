//! How many calls a plan costs the API server, and how they are spread.

use super::*;

fn many(count: usize, value: &str) -> Vec<Value> {
    (0..count).map(|number| settings(&format!("app-{number:03}"), json!({"value": value}))).collect()
}

fn calls_during(proxy: &Proxy, work: impl FnOnce()) -> Vec<Call> {
    let before = proxy.calls().len();
    work();
    proxy.calls().split_off(before)
}

fn count(calls: &[Call], matches: impl Fn(&Call) -> bool) -> usize {
    calls.iter().filter(|call| matches(call)).count()
}

#[test]
fn objects_are_listed_only_where_that_is_cheaper_and_allowed() {
    let (_namespace, proxy, server) = start_proxied();
    let objects = many(100, "x");
    server.carry_out(&text(&objects), "");
    let is_get = |call: &Call| call.method == "GET" && call.path.contains("/configmaps/");
    let is_page = |call: &Call| call.path.ends_with("/configmaps") && call.query != "limit=1";
    for (wanted, gets, pages) in [(100, 0, 1), (15, 15, 0), (3, 3, 0)] {
        let calls = calls_during(&proxy, || assert_settled(&server, &objects[..wanted], ""));
        assert_eq!(
            (count(&calls, is_get), count(&calls, is_page), count(&calls, Call::is_dry_run)),
            (gets, pages, wanted)
        );
        assert_eq!(count(&calls, Call::is_write), 0);
    }
    proxy.before(|call| call.path.ends_with("/configmaps").then_some(Fault::Status(403)));
    assert_settled(&server, &objects, "");
}

#[test]
fn reuse_skips_only_the_dry_runs_of_what_has_not_moved_and_execution_never_those_it_writes() {
    let (namespace, proxy, server) = start_proxied();
    let mut objects = many(4, "x");
    converge(&server, &objects, "");
    objects[0]["data"]["value"] = json!("y");
    namespace.patch("v1/configmaps/app-001", &json!({"metadata": {"labels": {"team": "blue"}}}));
    let verifications = |options| each(&server.plan(&text(&objects), options)["objects"], "verification");
    assert_eq!(verifications("reuse=true"), "dryRun dryRun reused reused");
    assert_eq!(verifications(""), "dryRun dryRun dryRun dryRun");

    let plan = server.plan(&text(&objects), "reuse=true");
    assert_eq!(each(&plan["objects"], "verification"), "reused reused reused reused");
    assert_eq!(plan["digest"], server.plan(&text(&objects), "")["digest"]);
    let calls = calls_during(&proxy, || drop(execute_exactly(&server, &plan)));
    let sent: Vec<_> = calls
        .iter()
        .filter(|call| call.method == "PATCH")
        .map(|call| (call.is_dry_run(), call.path.ends_with("app-000")))
        .collect();
    assert_eq!(sent, [(true, true), (false, true)]);
}

#[test]
fn all_plans_share_one_budget() {
    let namespace = Namespace::fresh();
    let proxy = Proxy::start(&namespace);
    let config = format!("clusters: [{{name: default, kubeconfig: {}, concurrency: 3}}]", proxy.kubeconfig.display());
    let server = Server::with(&namespace).config(&config).start();
    let counts = Arc::new([AtomicUsize::new(0), AtomicUsize::new(0)]);
    let seen = counts.clone();
    proxy.before(move |_| {
        let [now, most] = &*seen;
        most.fetch_max(now.fetch_add(1, Ordering::SeqCst) + 1, Ordering::SeqCst);
        std::thread::sleep(std::time::Duration::from_millis(10));
        now.fetch_sub(1, Ordering::SeqCst);
        None
    });
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| assert_eq!(server.plan(&text(&many(10, "x")), "")["summary"]["create"], 10));
        }
    });
    assert!(counts[1].load(Ordering::SeqCst) <= 3);
}

#[test]
fn a_plan_rides_out_throttling_and_errors() {
    for fault in [Fault::Status(429), Fault::Status(500), Fault::LoseReply] {
        let (_namespace, proxy, server) = start_proxied();
        proxy.before(first(1, Call::is_dry_run, move || Some(fault)));
        assert_eq!(server.plan(&text(&many(2, "x")), "")["summary"]["create"], 2);
    }
}

#[test]
fn an_edit_between_the_read_and_the_dry_run_does_not_show_as_a_change() {
    let (namespace, proxy, server) = start_proxied();
    converge(&server, &many(1, "x"), "");
    proxy.before(first(1, Call::is_dry_run, move || {
        namespace.patch("v1/configmaps/app-000", &json!({"data": {"theirs": "1"}}));
        None
    }));
    assert_eq!(paths(&server.plan(&text(&many(1, "y")), "")["objects"][0]), ["data.value"]);
}
