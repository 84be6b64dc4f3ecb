//! Markup, script, terminal escapes and direction marks stay text on every page.

use serde_json::json;
use url::form_urlencoded::{Serializer, byte_serialize};

use super::browser::Browser;
use super::page_of;
use crate::harness::*;

const MARKUP: &str = r#""'></textarea></title><img id=planted src=x><script>planted=1</script>"#;

#[test]
fn hostile_text_stays_text_on_every_page() {
    let namespace = Namespace::fresh();
    let server = Server::start(&namespace);
    let hostile = format!("{MARKUP}\u{1b}[2J\u{202e}evil\u{200b}");
    let encoded = byte_serialize(hostile.as_bytes()).collect::<String>().replace('+', "%20");
    let author = server.token(&json!({"name": MARKUP, "roles": ["planner", "executor"], "groups": [MARKUP]}));
    let options = |rest: &str| {
        let names = ["title", "repository", "pullRequest", "commit"];
        Serializer::new(String::new()).extend_pairs(names.map(|name| (name, MARKUP))).finish() + "&set=shop" + rest
    };
    // A Role's name can be almost anything. The last object is an error, which quotes its source.
    let name = hostile.replace('/', "");
    let manifests = |value: &str| {
        let role = json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "metadata": {"name": name}});
        let broken = json!({"apiVersion": "v1", "kind": hostile, "metadata": {"name": hostile}});
        let pod = super::deployment("IMAGE", 1).replace("'IMAGE'", &json!(format!("{hostile}{value}")).to_string());
        config_map("settings", &format!("{hostile} {value}")) + &pod + &format!("---\n{role}\n---\n{broken}\n")
    };
    let carry_out = |value: &str| {
        let file =
            reqwest::blocking::multipart::Part::text(manifests(value)).file_name("<img id=planted>\u{202e}.yaml");
        let request = author.request("POST", &format!("/api/v1/plans?{}", options("&continueOnError=true")));
        let plan =
            Reply::to(request.multipart(reqwest::blocking::multipart::Form::new().part("file", file))).expect(201);
        let approval = json!({"digest": plan["digest"], "comment": hostile});
        server.reviewer().post(&plan_path(&plan, "/approvals"), &approval).expect(201);
        assert_eq!(server.execute(&plan)["state"], "succeeded");
        plan
    };
    let (first, plan) = (carry_out("before"), carry_out("after"));

    let browser = Browser::start(&server);
    browser.open_as(&server.admin(), "/");
    let views = ["", "?view=split", "?view=fields", "?group=kind", "?tab=outcomes", "?tab=timeline"];
    let mut paths = Vec::from(views.map(|view| page_of(&plan, view)));
    paths.extend((0..4).map(|index| page_of(&first, &format!("/objects/{index}"))));
    paths.extend(["/", "/tokens", "/audit"].map(str::to_owned));
    paths.extend([
        format!("/sets/default/{namespace}/shop"),
        format!("/?search={encoded}&author={encoded}"),
        format!("/?state={encoded}"),
        format!("/plans/{encoded}"),
        format!("/audit?actor={encoded}"),
        page_of(&plan, &format!("?name={encoded}&kind={encoded}")),
    ]);
    for path in paths {
        browser.open(&path);
        assert_eq!(browser.run("return ['planted' in window, document.scripts.length]"), json!([false, 1]), "{path}");
        let shown = browser.run("return document.title + document.body.textContent + [...document.querySelectorAll('input')].map((e) => e.value)");
        let shown = shown.as_str().unwrap();
        assert!(shown.contains("<img id=planted src=x>"), "{path} lacks the text: {shown}");
        assert!(!shown.contains(['\u{1b}', '\u{202e}', '\u{200b}']), "{path} has a hidden character: {shown:?}");
        browser.is_untroubled();
    }

    browser.open(&page_of(&plan, ""));
    assert_eq!(browser.texts("h1"), [MARKUP]);
    assert_eq!(browser.texts("blockquote"), [format!(r"{MARKUP}\u{{1b}}[2J\u{{202e}}evil\u{{200b}}")]);
    browser.is_accessible();
    let index = plan["objects"].as_array().unwrap().iter().position(|object| object["name"] == "settings").unwrap();
    browser.open(&page_of(&plan, &format!("/objects/{index}/diff")));
    assert_eq!(browser.run("return [document.contentType, 'planted' in window]"), json!(["text/plain", false]));
}
