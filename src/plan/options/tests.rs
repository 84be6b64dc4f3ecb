use serde_json::{Value, json};

use super::{MergeType, ObjectOptions, OptionError, OptionKind, PlanOptions, Strategy};

const EVERY: &str = "cluster=east&namespace=shop&title=A title&repository=org/app&pullRequest=7&commit=abc&strategy=patch\
    &mergeType=merge&forceConflicts=true&onImmutable=replace&ignore=spec.replicas,a[b=1,c=2]&mask=spec.token&appendHash=true\
    &validation=warn&continueOnError=true&order=alphabetical&set=shop.v2&prune=true&allowEmpty=true&wait=true\
    &waitFor=condition=Ready=Unknown&timeout=1m 30s&wave=-1&parallelism=2&cascade=orphan&awaitKind=true&hooks=skip\
    &generated=data.key&rotate=data.key&adopt=true&undoEdits=true&silence=a,b&destroy=true&pruneKept=true&chart=shop-1.0\
    &reuse=true";

fn pairs(query: &str) -> Vec<(String, String)> {
    query.split('&').filter_map(|pair| pair.split_once('=')).map(|(name, value)| (name.into(), value.into())).collect()
}

fn parse(query: &str) -> Result<PlanOptions, OptionError> {
    PlanOptions::from_pairs(pairs(query))
}

fn annotated(query: &str, annotations: Value) -> Result<ObjectOptions, OptionError> {
    parse(query).unwrap().object.take_annotations(&mut json!({"metadata": {"annotations": annotations}}))
}

#[test]
fn every_option_survives_pairs_and_storage() {
    let options = parse(EVERY).unwrap();
    assert_eq!(options.to_pairs(), pairs(EVERY));
    assert_eq!(json!(options).as_object().unwrap().len(), PlanOptions::DOCS.len());
    assert_eq!(options.to_pairs().len(), PlanOptions::DOCS.len());
    for query in
        [EVERY, "", "waitFor=jsonpath={.a[?(@.b==\"c\")].d}=e=f", "waitFor=jsonpath=.a&wait=false", "strategy=patch"]
    {
        let options = parse(query).unwrap();
        assert_eq!(PlanOptions::from_pairs(options.to_pairs()).unwrap(), options);
        assert_eq!(serde_json::from_str::<PlanOptions>(&json!(options).to_string()).unwrap(), options);
    }
    assert_eq!(serde_json::from_str::<PlanOptions>("{}").unwrap(), parse("").unwrap());
}

#[test]
fn documented_words_are_the_accepted_ones() {
    for doc in PlanOptions::DOCS {
        if let OptionKind::Word(words) = doc.kind {
            let message = parse(&format!("{}=other", doc.name)).unwrap_err().to_string();
            assert!(message.ends_with(&format!("is not one of: {}", words.join(", "))), "{message}");
        }
        assert_eq!(json!(ObjectOptions::default()).get(doc.name).is_some(), doc.per_object, "{}", doc.name);
    }
}

#[test]
fn forgiving_spellings_mean_the_same() {
    for (loose, strict) in [
        ("ignore=a&ignore=b&reuse=True&reuse=True", "ignore=a,b&reuse=true"),
        ("title=two\nlines &commit=", "title=two lines"),
        ("strategy=patch&mergeType=strategic-merge, merge", "strategy=patch"),
        ("waitFor=condition=Ready&timeout=90", "wait=true&waitFor=condition=Ready=true&timeout=1m30s"),
        ("waitFor=jsonpath='{.status.phase}'='Running'", "waitFor=jsonpath=status.phase=Running"),
        ("waitFor=readiness", "wait=1"),
    ] {
        assert_eq!(parse(loose).unwrap(), parse(strict).unwrap(), "{loose}");
    }
}

#[test]
fn mistakes_say_what_is_wrong() {
    for (query, expected) in [
        ("force-conflicts=true", "unknown option \"force-conflicts\"; the nearest known one is forceConflicts"),
        ("force=true", "forceConflicts"),
        ("namspace=a", "nearest known one is namespace"),
        ("prune=", "neither true nor false"),
        ("prune=true", "it needs set"),
        ("namespace=", "it is empty"),
        ("namespace=a.b", "lower-case letters"),
        ("set=Shop", "lower-case letters"),
        ("set=a..b", "lower-case letters"),
        (&format!("set={}", "a".repeat(64)), "at most 63"),
        (&format!("title={}", "a".repeat(251)), "longer than 250"),
        (&format!("mask={}", "a,".repeat(101)), "more than 100 paths"),
        ("title=a\0", "NUL"),
        ("commit=a\x1Bb", "control character"),
        ("cluster=a&cluster=b", "given twice"),
        ("mergeType=merge", "needs strategy patch"),
        ("strategy=patch&mergeType=json", "not one of: strategic, merge"),
        ("ignore=a[", "not a field path"),
        ("ignore=metadata.name", "cannot be ignored"),
        ("waitFor=Ready", "condition=TYPE"),
        ("waitFor=condition=Ready=Maybe", "True, False or Unknown"),
        ("wave=first", "not a whole number"),
        ("parallelism=0", "above zero"),
        ("generated=kind", "cannot be ignored or generated"),
        ("destroy=true", "it needs set"),
        ("set=a&pruneKept=true", "it needs destroy"),
        ("timeout=0s", "above zero"),
        ("timeout=25h", "up to 24h"),
    ] {
        let message = parse(query).unwrap_err().to_string();
        assert!(message.contains(expected), "{query}: {message}");
    }
}

#[test]
fn annotations_win_and_leave_the_manifest() {
    let plan = parse("strategy=patch&mergeType=merge&ignore=a&mask=b").unwrap().object;
    let mut manifest = json!({"metadata": {"annotations": {"kubeplan/force-conflicts": true, "kubeplan/ignore": "c", "kubeplan/mask": "d"}}});
    let own = plan.take_annotations(&mut manifest).unwrap();
    assert_eq!(manifest, json!({"metadata": {}}));
    assert_eq!((own.force_conflicts, own.merge_type), (true, vec![MergeType::Merge]));
    assert_eq!((json!(own.ignore), json!(own.mask)), (json!(["c"]), json!(["b", "d"])));

    let mut manifest = json!({"metadata": {"annotations": {"kubeplan/strategy": "apply", "other": "kept"}}});
    assert_eq!(plan.take_annotations(&mut manifest).unwrap().strategy, Strategy::Apply);
    assert_eq!(manifest["metadata"]["annotations"], json!({"other": "kept"}));

    assert!(annotated("", json!({"kubeplan/wait-for": "condition=Ready"})).unwrap().wait);
    assert!(!annotated("waitFor=condition=Ready", json!({"kubeplan/wait": "false"})).unwrap().wait);
}

#[test]
fn argo_cds_annotations_count_unless_kubeplans_own_say_otherwise() {
    let mut annotations = json!({
        "argocd.argoproj.io/sync-wave": "-2",
        "argocd.argoproj.io/sync-options": "Prune=false, SkipDryRunOnMissingResource=true",
    });
    let options = annotated("", annotations.clone()).unwrap();
    assert_eq!((options.wave, options.await_kind), (-2, true));
    annotations["kubeplan/wave"] = json!("3");
    assert_eq!(annotated("", annotations).unwrap().wave, 3);
}

#[test]
fn wrong_annotations_are_errors() {
    for (annotations, expected) in [
        (
            json!({"kubeplan/stratgy": "patch"}),
            "unknown annotation \"kubeplan/stratgy\"; the nearest known one is kubeplan/strategy",
        ),
        (json!({"kubeplan/onImmutable": "replace"}), "is kubeplan/on-immutable"),
        (json!({"kubeplan/prune": "true"}), "only for the whole plan"),
        (json!({"kubeplan/merge-type": "merge"}), "needs strategy patch"),
        (json!({"kubeplan/ignore": ["a"]}), "annotation kubeplan/ignore: it must be a string"),
    ] {
        let message = annotated("", annotations).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn the_digest_takes_only_what_affects_writes() {
    let digest = |query: &str| parse(query).map(|options| (options.for_digest(), options.object.for_digest())).unwrap();
    assert_eq!(
        digest("title=a&commit=b&repository=c&pullRequest=1&order=alphabetical&reuse=true&mask=a&timeout=1s"),
        digest("")
    );
    assert_eq!(digest("ignore=a,b"), digest("ignore=b,.a"));
    for query in [
        "strategy=update",
        "forceConflicts=true",
        "onImmutable=replace",
        "ignore=a",
        "wait=true",
        "validation=warn",
        "continueOnError=true",
        "set=a",
        "cascade=orphan",
        "adopt=true",
    ] {
        assert_ne!(digest(query), digest(""), "{query}");
    }
    assert_ne!(digest("set=a&prune=true"), digest("set=a"));
}

#[test]
fn what_could_not_be_stored_or_would_overflow_is_refused() {
    let long = format!("condition={}", "a".repeat(990));
    for (name, value) in [("waitFor", long.as_str()), ("timeout", "18446744073709551615s 1000ms")] {
        assert!(PlanOptions::from_pairs([(name.to_owned(), value.to_owned())]).is_err(), "{name}");
    }
}
