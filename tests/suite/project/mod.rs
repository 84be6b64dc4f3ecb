//! Rules about the repository itself.

use std::collections::{BTreeMap, BTreeSet};

use crate::harness::*;

/// What each module may import, as docs/architecture.md describes it.
const LAYERS: &[(&str, &str)] = &[
    ("object", ""),
    ("keyring", ""),
    ("metrics", ""),
    ("cpu", ""),
    ("settings", ""),
    ("manifest", "object"),
    ("diff", "object manifest"),
    ("plan", "object manifest diff"),
    ("predict", "object plan"),
    ("impact", "object diff plan predict"),
    ("wire", "object manifest plan"),
    ("render", "object manifest diff plan"),
    ("auth", "keyring plan"),
    ("notify", "keyring plan render"),
    ("config", "settings forge auth keyring notify plan"),
    ("forge", "object keyring manifest plan render auth"),
    ("cluster", "object manifest cpu plan keyring metrics"),
    ("change", "object manifest cpu diff predict plan impact keyring cluster"),
    ("planner", "object manifest cpu diff predict plan impact keyring cluster change"),
    ("executor", "object manifest cpu diff predict plan impact cluster change"),
    ("store", "manifest plan wire keyring auth"),
    (
        "service",
        "object manifest diff cpu plan wire keyring metrics render auth forge notify config cluster change planner executor store",
    ),
    ("http", "cpu object manifest diff plan wire keyring metrics render auth config store service"),
    ("server", "keyring config cluster store service http"),
    ("cli", "settings object manifest diff plan wire keyring render auth forge cluster change planner server"),
];
const PURE: &[&str] = &["object", "manifest", "predict", "diff", "plan", "impact", "render", "settings"];

fn sources() -> Vec<(String, String, String)> {
    let root = repository("src");
    let files = walkdir::WalkDir::new(&root).into_iter().map(Result::unwrap).filter(|file| file.file_type().is_file());
    let describe = |file: walkdir::DirEntry| {
        let path = file.path().strip_prefix(&root).unwrap().to_str().unwrap().to_owned();
        let module = path.split(['/', '.']).next().unwrap().to_owned();
        let text = std::fs::read_to_string(file.path()).unwrap();
        let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap().to_owned();
        (module, path, code)
    };
    files
        .map(describe)
        .filter(|(module, path, _)| module != "lib" && module != "main" && !path.contains("tests"))
        .collect()
}

#[test]
fn modules_import_only_from_the_layers_below() {
    let import = regex::Regex::new(r"\bcrate::(\{[^}]*\}|\w+)").unwrap();
    let mut wrong = BTreeSet::new();
    for (module, path, code) in sources() {
        let (_, allowed) =
            LAYERS.iter().find(|(name, _)| *name == module).unwrap_or_else(|| panic!("{module} has no layer"));
        for found in import.captures_iter(&code) {
            for used in found[1].trim_matches(['{', '}']).split(',').filter_map(|item| item.trim().split("::").next()) {
                if used != module && !allowed.split(' ').any(|name| name == used) {
                    wrong.insert(format!("{path} uses {used}"));
                }
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn each_kind_of_input_and_output_has_one_home() {
    let mut wrong = Vec::new();
    for (module, path, code) in sources() {
        let mut banned = Vec::new();
        banned.extend((module != "store").then_some("sqlx::"));
        banned.extend((module != "cluster").then_some("hyper_util::client"));
        banned.extend(
            PURE.contains(&module.as_str())
                .then_some(["async fn", "tokio::", "std::fs", "std::env"])
                .into_iter()
                .flatten(),
        );
        wrong.extend(banned.into_iter().filter(|word| code.contains(word)).map(|word| format!("{path} has {word}")));
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn the_committed_openapi_document_is_the_served_one() {
    let served = Server::start(&Namespace::fresh()).anonymous().get("/openapi.json").text;
    let file = repository("openapi/kubeplan.json");
    if std::env::var_os("UPDATE_OPENAPI").is_some() {
        std::fs::write(&file, &served).unwrap();
    }
    let same = std::fs::read_to_string(file).is_ok_and(|committed| committed == served);
    assert!(same, "out of date; run: UPDATE_OPENAPI=1 cargo test --test suite openapi_document");
}

#[test]
fn the_openapi_document_spells_words_as_replies_do() {
    let spec = Server::start(&Namespace::fresh()).anonymous().get("/openapi.json").json();
    let schemas = spec["components"]["schemas"].as_object().unwrap();
    assert_eq!(schemas["Verification"]["enum"], serde_json::json!(["dryRun", "predicted", "reused"]));
    for word in schemas.values().filter_map(|schema| schema["enum"].as_array()).flatten() {
        assert!(word.as_str().unwrap().starts_with(char::is_lowercase), "{word}");
    }
}

#[test]
fn links_in_the_docs_lead_somewhere() {
    let link = regex::Regex::new(r"\]\(([^):#]+)(#[^)]*)?\)").unwrap();
    let pages = std::fs::read_dir(repository("docs")).unwrap().map(|page| page.unwrap().path());
    for page in pages.filter(|page| page.is_file()).chain([repository("README.md")]) {
        for found in link.captures_iter(&std::fs::read_to_string(&page).unwrap()) {
            assert!(page.with_file_name(&found[1]).exists(), "{} links to {}", page.display(), &found[1]);
        }
    }
}

#[test]
fn the_files_of_the_planner_and_of_the_executor_import_each_other_in_no_circle() {
    let import = regex::Regex::new(r"(?m)^use super::(\{[^}]*\}|\w+)").unwrap();
    for folder in ["planner", "executor"] {
        let mut imports = BTreeMap::new();
        for (_, path, code) in sources() {
            let Some(name) = path.strip_prefix(&format!("{folder}/")).and_then(|name| name.strip_suffix(".rs")) else {
                continue;
            };
            let found = import.captures_iter(&code).map(|found| found[1].trim_matches(['{', '}']).to_owned());
            let used: Vec<_> = found.flat_map(|list| list.split(", ").map(str::to_owned).collect::<Vec<_>>()).collect();
            imports.insert(name.to_owned(), used);
        }
        while let Some((leaf, _)) = imports.iter().find(|(_, used)| !used.iter().any(|name| imports.contains_key(name)))
        {
            imports.remove(&leaf.clone());
        }
        assert!(imports.is_empty(), "these files of {folder} are in a circle, or import one: {imports:#?}");
    }
}
