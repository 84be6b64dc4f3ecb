//! A page stays small, and nothing becomes unreachable, however large the plan.

use std::collections::BTreeSet;

use super::browser::Browser;
use super::{Reader, page_of};
use crate::harness::*;

#[test]
fn five_thousand_objects_come_in_small_pages_that_leave_none_out() {
    let namespace = Namespace::fresh();
    let server = Server::start(&namespace);
    let manifests: String = (0..5000).map(|number| config_map(&format!("map-{number:04}"), "x")).collect();
    let plan = server.plan(&manifests, "");
    let reader = Reader::sign_in(&server.reviewer());

    let mut seen = BTreeSet::new();
    for number in 1..=50 {
        let page = reader.page(&page_of(&plan, &format!("?page={number}")));
        assert!(page.len() < 500_000 && page.contains(&format!("Page {number} of 50")), "{} bytes", page.len());
        seen.extend(page.split("id=\"object-").skip(1).map(|rest| rest.split('"').next().unwrap().to_owned()));
    }
    assert_eq!(seen.len(), 5000);
    let found = reader.page(&page_of(&plan, "?name=MAP-4999"));
    assert!(found.contains("Showing 1 of 5,000 objects") && found.contains("map-4999"));
}

#[test]
fn diffs_of_megabytes_open_short_and_go_on_in_place() {
    let namespace = Namespace::fresh();
    let server = Server::start(&namespace);
    let lines: String =
        (0..20_000).map(|number| format!("line {number} of a very long text, and then some\n")).collect();
    let one_line = |word: &str| config_map("wide", &format!("{0}{word} {0}", "filler ".repeat(50_000)));
    server.carry_out(&one_line("needle"), "");
    let long: String = ["a", "b", "c"].map(|name| config_map(name, &lines)).concat();
    let plan = server.plan(&(long + &one_line("thread")), "");

    let reader = Reader::sign_in(&server.reviewer());
    for view in ["unified", "split", "fields"] {
        let page = reader.page(&page_of(&plan, &format!("?view={view}")));
        assert!(page.len() < 200_000 && page.contains("<mark>thread</mark>"), "{view}: {} bytes", page.len());
    }
    assert_eq!(reader.page(&page_of(&plan, "/objects/0/diff")), plan["objects"][0]["diff"].as_str().unwrap());
    assert!(reader.page(&page_of(&plan, "/objects/0?from=19500")).contains("line 19999 of"));

    let browser = Browser::start(&server);
    browser.open_as(&server.reviewer(), &page_of(&plan, ""));
    browser.click("#object-0 .more");
    browser.sees("#object-0 .more", "18,8");
    let numbers = browser.texts("#object-0 td.line:nth-child(2)");
    assert_eq!(numbers, (1..1120).map(|number| number.to_string()).collect::<Vec<_>>());
    assert_eq!(browser.path(), page_of(&plan, ""));
    browser.click("#fold");
    assert!(browser.texts(".diff").is_empty());
    browser.is_untroubled();
}
