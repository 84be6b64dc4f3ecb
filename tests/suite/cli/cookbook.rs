//! `docs/cookbook.md`: its `sh` blocks are run, and each `text` block is what the block before it prints.

use super::Checkout;
use crate::harness::*;

#[test]
fn the_recipes_print_what_the_page_says() {
    let page = std::fs::read_to_string(repository("docs/cookbook.md")).unwrap();
    let (mut script, mut expected) = (String::new(), Vec::new());
    for (language, block) in page.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap()) {
        if language == "sh" {
            script += &format!("{block}printf '\\0'\n");
            expected.push(None);
        } else {
            *expected.last_mut().unwrap() = Some(block);
        }
    }
    assert!(expected.iter().flatten().count() >= 10);

    let (server, folder) = (Server::start(&Namespace::fresh()), Checkout::new());
    let shell = Run::new("bash").args(&["-euo", "pipefail", "-c", &script]).dir(folder.path());
    let shell = shell.env("PATH", super::path_with(&[tool("jq")]));
    let printed = shell.env("KUBEPLAN_URL", server.url()).env("KUBEPLAN_TOKEN", server.admin().token).succeed();
    for (printed, expected) in printed.split('\0').zip(expected) {
        assert_eq!(expected.unwrap_or(printed), printed);
    }
}
