//! Files as people save them, and the places of what is in them.

use serde_json::json;

use super::{HEAD, all, gzip, one, values, yaml};

const TWO: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: one\ndata:\n  text: |\n    é😀\n    ---\n\
                   ---\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: two\n";

fn places(bytes: impl AsRef<[u8]>) -> Vec<(String, usize, usize)> {
    all(bytes).iter().map(|found| (found.name().to_owned(), found.source.document, found.source.line)).collect()
}

fn at(name: &str, document: usize, line: usize) -> (String, usize, usize) {
    (name.to_owned(), document, line)
}

#[test]
fn encodings_and_line_ends_change_nothing() {
    let marked = format!("\u{FEFF}{TWO}");
    let utf16 = |text: &str, bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect::<Vec<_>>();
    let (start, end) = TWO.as_bytes().split_at(30);
    let files = [
        marked.clone().into_bytes(),
        TWO.replace('\n', "\r\n").into_bytes(),
        TWO.replace('\n', "\r").into_bytes(),
        TWO.replace("\n---\n", "\n\u{FEFF}---\n\u{FEFF}").into_bytes(),
        utf16(&marked.replace('\n', "\r\n"), u16::to_le_bytes),
        utf16(&marked, u16::to_be_bytes),
        utf16(TWO, u16::to_le_bytes),
        utf16(TWO, u16::to_be_bytes),
        marked.chars().flat_map(|c| u32::from(c).to_le_bytes()).collect(),
        gzip(TWO.as_bytes()),
        [gzip(start), gzip(end)].concat(),
    ];
    assert_eq!(all(TWO)[0].value["data"]["text"], "é😀\n---\n");
    for (index, file) in files.iter().enumerate() {
        assert_eq!(values(&all(file)), values(&all(TWO)), "file {index}");
        assert_eq!(places(file), [at("one", 1, 1), at("two", 2, 10)], "file {index}");
    }
}

#[test]
fn empty_documents_are_counted_and_skipped() {
    let text = format!(
        "# header\n%YAML 1.1\n---\n--- # Source: off.yaml\n# nothing\n---\n\n{HEAD}...\n---\nnull\n--- {{apiVersion: v1, kind: K, metadata: {{name: b}}}}\n---"
    );
    assert_eq!(places(text), [at("a", 3, 8), at("b", 5, 14)]);
    for empty in ["", "\n", "# nothing", "---", "---\n...\n", "[]", "\u{FEFF}"] {
        assert!(all(empty).is_empty(), "{empty:?}");
    }
}

#[test]
fn json_comes_as_streams_arrays_and_lists() {
    let object = |name: &str| json!({"apiVersion": "v1", "kind": "Thing", "metadata": {"name": name}});
    let (a, b) = (object("a"), object("b"));
    assert_eq!(places(format!("{a}{b}\n{a}")), [at("a", 1, 1), at("b", 2, 1), at("a", 3, 2)]);
    assert_eq!(places(format!("[\n{a},\n\n{b}]")), [at("a", 1, 2), at("b", 1, 4)]);
    assert_eq!(places(format!("{{\"items\": [\n{a},\n{b}], \"kind\": \"List\"}}")), [at("a", 1, 2), at("b", 1, 3)]);
    assert_eq!(places(format!("{a} # first\n---\n{b}\n...\n")), [at("a", 1, 1), at("b", 2, 3)]);
}

#[test]
fn lists_are_unwrapped_at_any_depth() {
    let text = "apiVersion: v1\nkind: List\nitems:\n- apiVersion: apps/v1\n  kind: DeploymentList\n  items:\n\
                \x20 - metadata: {name: bare}\n  - metadata: {name: x, name: twice}\n- {apiVersion: v1, kind: List, items: null}\n- 7\n";
    let found = all(text);
    assert_eq!(places(text), [at("bare", 1, 7), at("twice", 1, 8), at("", 1, 10)]);
    assert_eq!((found[0].api_version(), found[0].kind()), ("apps/v1", "Deployment"));
    assert_eq!(
        found.iter().map(|item| (item.warnings.len(), item.problem.is_some())).collect::<Vec<_>>(),
        [(0, false), (1, false), (0, true)]
    );
    assert_eq!(one("apiVersion: a.io/v1\nkind: AllowList\nmetadata: {name: own}\nitems: [{cidr: x}]").name(), "own");
}

const LISTED: &str = "kind: List
items:
- apiVersion: v1
  kind: Secret
  metadata: {name: before, labels: &labels {app: web}}
  stringData:
    password: otter
- apiVersion: v1
  kind: Pod
  metadata:
    name: web
    labels: *labels
    annotations:
      example.com/note: é
  spec:
    containers:
    - name: sidecar
    - image: web
      name: web
      ports:
      - containerPort: 80
- {apiVersion: v1, kind: Secret, metadata: {name: after}, stringData: {password: otter}}
";

#[test]
fn fields_are_found_in_every_spelling() {
    let found = all(LISTED);
    for (field, line) in [
        ("spec.containers[1].name", Some(19)),
        (".spec.containers[name=\"web\"].ports[containerPort=80,protocol=\"TCP\"]", Some(21)),
        ("spec.containers[name=sidecar].image", Some(17)),
        ("metadata.annotations[example.com/note]", Some(14)),
        ("metadata.annotations.example.com/note", Some(14)),
        ("metadata.labels.app", Some(12)),
        ("absent", None),
        ("[", None),
    ] {
        assert_eq!(found[1].line_of(field), line, "{field}");
    }
    assert_eq!(found[0].line_of("data[password]"), Some(7));
    let json = serde_json::to_string_pretty(&json!([yaml(HEAD), yaml(HEAD)])).unwrap().replace("  ", "\t");
    assert_eq!(all(json)[1].line_of("metadata.name"), Some(13));
}

#[test]
fn an_excerpt_never_reaches_into_a_neighbour() {
    let pod = &all(LISTED)[1];
    let lines = |lines: &[&str]| lines.iter().map(ToString::to_string).collect();
    assert_eq!(pod.excerpt(8), Some((8, lines(&["  apiVersion: v1", "  kind: Pod", "  metadata:"]))));
    assert_eq!(pod.excerpt(21), Some((19, lines(&["      name: web", "      ports:", "      - containerPort: 80"]))));
    assert_eq!((pod.excerpt(7), pod.excerpt(22)), (None, None));
    let on_one_line = all(json!(values(&all(LISTED))).to_string());
    assert!(!on_one_line[1].excerpt(1).unwrap().1.concat().contains("otter"));
    assert_eq!(one("data: {password: otter}").excerpt(1), None);
}

#[test]
fn exports_lose_what_the_server_added() {
    let exported = |kind: &str, annotations: &str, rest: &str| {
        one(format!(
            "{kind}\nmetadata: {{name: a, uid: u, resourceVersion: '7', generation: 2, managedFields: [{{}}], annotations: {{{annotations}}}}}\n\
             status: {{phase: Old}}\n{rest}"
        ))
    };
    let job = exported(
        "apiVersion: batch/v1\nkind: Job",
        "kubectl.kubernetes.io/last-applied-configuration: '{}'",
        "spec: {selector: {}, template: {metadata: {labels: {controller-uid: u, app: x}}}}",
    );
    assert_eq!(
        job.value,
        yaml(
            "{apiVersion: batch/v1, kind: Job, metadata: {name: a}, spec: {template: {metadata: {labels: {app: x}}}}}"
        )
    );

    let service = |annotations, ip| {
        exported("apiVersion: v1\nkind: Service", annotations, &format!("spec: {{clusterIP: {ip}, type: ClusterIP}}"))
    };
    let allocated = service("", "10.0.0.9");
    assert_eq!((&allocated.value["spec"], allocated.warnings.len()), (&json!({"type": "ClusterIP"}), 1));
    assert_eq!(service("", "None").value["spec"]["clusterIP"], "None");
    let chosen = r#"kubectl.kubernetes.io/last-applied-configuration: '{"spec": {"clusterIP": "10.0.0.9"}}'"#;
    assert_eq!(service(chosen, "10.0.0.9").value["spec"]["clusterIP"], "10.0.0.9");

    let written = one(
        "apiVersion: v1\nkind: K\nmetadata: {name: a, creationTimestamp: null, labels: {gone: null}}\nstatus: {a: 1}",
    );
    assert_eq!(
        written.value,
        yaml("{apiVersion: v1, kind: K, metadata: {name: a, labels: {gone: null}}, status: {a: 1}}")
    );
}

#[test]
fn a_gzipped_file_weighs_what_it_holds() {
    let size = |bytes: Vec<u8>| crate::manifest::Input { name: String::new(), bytes: bytes.into() }.plain_size();
    let text = TWO.repeat(100);
    assert_eq!([size(gzip(text.as_bytes())), size(text.clone().into()), size(Vec::new())], [text.len(), text.len(), 0]);
}
