//! Finding plans.

use serde_json::json;

use super::*;

fn titles(client: &Client, query: &str) -> Vec<String> {
    let (mut titles, mut cursor) = (Vec::new(), String::new());
    loop {
        let page = client.get(&format!("/api/v1/plans?{query}{cursor}")).expect(200);
        titles.extend(page["items"].as_array().unwrap().iter().map(|plan| plan["title"].as_str().unwrap().to_owned()));
        match page["next"].as_str() {
            Some(next) => cursor = format!("&cursor={next}"),
            None => return titles,
        }
    }
}

fn plans_are_filtered_searched_and_paged(database: Database) {
    let (_namespace, server) = serve(&database, "{}");
    let elsewhere = Namespace::fresh();
    let manifest = config_map("settings", "blue");
    server.approve(&server.plan(&manifest, "title=%C3%9Cber+100%25&repository=shop/web&commit=abc"));
    server.plan(&manifest, &format!("title=Theirs&namespace={}", elsewhere.name));
    server.plan(&manifest, "title=Under_score&repository=shop/web&pullRequest=4&set=app");
    server.admin().plan(&manifest, "title=Last").expect(201);

    let reviewer = server.reviewer();
    for (query, expected) in [
        ("limit=1", vec!["Last", "Under_score", "Theirs", "Über 100%"]),
        ("repository=shop/web", vec!["Under_score", "Über 100%"]),
        ("repository=shop/web&state=approved", vec!["Über 100%"]),
        ("pullRequest=4&set=app&cluster=default&author=author", vec!["Under_score"]),
        ("commit=abc", vec!["Über 100%"]),
        ("title=Last", vec!["Last"]),
        ("search=%C3%BCBER", vec!["Über 100%"]),
        ("search=%25", vec!["Über 100%"]),
        ("search=_", vec!["Under_score"]),
        ("search=%00'%20OR%201=1--", vec![]),
        ("awaitingMe=true&limit=2", vec!["Last", "Under_score", "Theirs"]),
    ] {
        assert_eq!(titles(&reviewer, query), expected, "{query}");
    }
    assert_eq!(titles(&server.admin(), "awaitingMe=true"), ["Under_score", "Theirs"]);
    let outsider = server.token(&json!({"name": "outsider", "roles": ["viewer"], "namespaces": [elsewhere.name]}));
    assert_eq!(titles(&outsider, "limit=1"), ["Theirs"]);
    for query in ["state=done", "limit=0", "limit=many", "repo=shop/web"] {
        reviewer.get(&format!("/api/v1/plans?{query}")).expect(400);
    }
    reviewer.get("/api/v1/plans/%00").expect(404);

    let first = server.admin().get("/api/v1/audit?action=plan.created&limit=3").expect(200);
    let cursor = first["next"].as_str().unwrap();
    let rest = server.admin().get(&format!("/api/v1/audit?action=plan.created&cursor={cursor}")).expect(200);
    assert_eq!((rest["items"].as_array().unwrap().len(), &rest["next"]), (1, &json!(null)));
}

on_both_databases!(plans_are_filtered_searched_and_paged);
