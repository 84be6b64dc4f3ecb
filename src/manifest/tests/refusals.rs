//! Input that cannot be read, documents that are no objects, and the limits.

use super::{HEAD, all, gzip, one, try_read};
use crate::manifest::{Input, MAX_BYTES, MAX_OBJECTS, read};

#[test]
fn errors_name_cause_and_place_but_no_value() {
    for (rest, place, cause) in [
        (&b"data:\n  a: otter\n b: otter\n"[..], "document 1, line 6", "check the indentation"),
        (b"data:\n\ta: otter\n", "document 1, line 5", "tab"),
        (b"---\na: otter: b\n", "document 2, line 5", "quote values"),
        (b"a: \"otter\nb: c\n", "document 1, line 4", "unclosed quote"),
        (b"a: *otter\n", "document 1, line 4", "needs quotes"),
        (b"a: @otter\n", "document 1, line 4", "needs quotes"),
        (b"a: &otter [*otter]\n", "document 1, line 4", "inside the value"),
        (b"a: &otter 1\n---\nb: *otter\n", "document 2, line 6", "no earlier anchor"),
        (b"...\na: otter\n", "document 1, line 5", "without a ---"),
        (b"---\na: otter\xE9\n", "document 2, line 5", "not valid UTF-8"),
        (b"a: otter\x1B[0m\n", "document 1, line 4", "U+001B"),
        (b"image: {{ .Values.otter }}\n", "document 1, line 4", "unrendered template"),
        (b"image: {{ .Values.otter }}:{{ .Values.tag }}\n", "document 1, line 4", "unrendered template"),
        (b"labels:\n  {{- include \"otter\" . | nindent 2 }}\n", "document 1, line 5", "unrendered template"),
        (b"{{- if .Values.otter }}\na: b\n{{- end }}\n", "document 1, line 4", "unrendered template"),
        (b"{% if otter %}\na: b\n{% endif %}\n", "document 1, line 4", "unrendered template"),
        (b"alert: '{{ $labels.otter }}'\n  a: b\n", "document 1, line 5", "invalid YAML"),
        (b"<<<<<<< HEAD\na: otter\n=======\na: b\n>>>>>>> topic\n", "document 1, line 4", "merge conflict"),
        (b"---\n{\"a\": \"otter\"\n \"b\": 1}", "document 2, line 6", "invalid JSON: expected `,`"),
        (b"---\n{\"a\": { // otter\n\"b\": 1}}", "document 2, line 5", "comments with //"),
        (b"---\n// otter\n{\n\"a\": 1}", "document 2, line 5", "comments with //"),
        (b"---\n```yaml\na: otter\n```", "document 2, line 5", "Markdown code fence"),
        (b"---\na:\xC2\xA0otter\nb: c\n", "document 2, line 5", "non-breaking space"),
        (b"---\n{}\n{\"a\": \"otter", "document 3, line 6", "invalid JSON: the text ends"),
    ] {
        let error = try_read([HEAD.as_bytes(), rest].concat()).unwrap_err();
        let message = error.to_string();
        assert!(
            message.starts_with(&format!("app.yaml, {place}: ")) && message.contains(cause),
            "{message}, not {place}: {cause}"
        );
        assert!(!message.contains("otter") && !error.is_too_large() && error.place().is_some(), "{message}");
    }
}

#[test]
fn other_kinds_of_file_are_named() {
    let tar = [&[b'a'; 257][..], b"ustar\x0000"].concat();
    let cut = &gzip(HEAD.as_bytes())[..30];
    for (file, cause) in [
        (&b"PK\x03\x04"[..], "zip archive"),
        (&gzip(&tar), "tar archive"),
        (cut, "cut short"),
        (b"\xFF\xFEa\0b", "UTF-16"),
    ] {
        assert!(try_read(file).unwrap_err().to_string().contains(cause), "{cause}");
    }
}

#[test]
fn a_document_that_is_no_object_spares_the_others() {
    let with_metadata = |metadata: &str| format!("apiVersion: v1\nkind: Thing\nmetadata: {metadata}");
    for (document, problem) in [
        ("otter".to_owned(), "not a Kubernetes object"),
        ("replicas: otter".to_owned(), "apiVersion and kind are missing"),
        ("kind: Thing".to_owned(), "apiVersion is missing"),
        ("apiVersion: v1".to_owned(), "kind is missing"),
        ("apiVersion: v1\nkind: List\nitems: otter".to_owned(), "items must be a list"),
        ("apiVersion: ../otter\nkind: K\nmetadata: {name: a}".to_owned(), "apiVersion (line 1) must read like"),
        ("apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization".to_owned(), "kustomize build"),
        ("apiVersion: v1\nkind: list\nitems: []".to_owned(), "its kind must be List"),
        (with_metadata("\n\u{A0}\u{A0}name: otter"), "non-breaking spaces"),
        (with_metadata("otter"), "metadata must be a map"),
        (with_metadata("{labels: {}}"), "metadata.name is missing"),
        (with_metadata("{name: 123}"), "metadata.name (line 3) must be a string; put it in quotes"),
        (with_metadata("{name: ../otter}"), "may not hold /"),
        (with_metadata("{name: \"otter\\0\"}"), "control character"),
        (with_metadata("{name: a, namespace: 'otter?'}"), "metadata.namespace"),
        (with_metadata("{name: '{{ .Release.Name }}'}"), "unrendered template"),
        (with_metadata("{name: a, namespace: '${NAMESPACE}'}"), "unrendered template"),
        (format!("{HEAD}data: {{a: 'ENC[otter]'}}\nsops: {{mac: 'ENC[otter]'}}"), "SOPS"),
        (format!("{HEAD}spec:\n  limit: .inf"), "spec.limit (line 5) is not a finite number"),
        (format!("{HEAD}spec: !!int otter"), "does not fit its YAML tag"),
        (format!("{HEAD}spec: {{~: otter}}"), "spec (line 4) has a key that is"),
        (format!("{HEAD}spec: {{<<: otter}}"), "merges (<<) something that is not a map"),
    ] {
        let found = all(format!("{document}\n---\n{HEAD}"));
        let message = found[0].problem.clone().unwrap_or_default();
        assert!(message.contains(problem) && !message.contains("otter"), "{document}: {message}");
        assert!(
            found[0].value.is_object() && !found[0].name().contains('\0') && found[1].problem.is_none(),
            "{document}"
        );
    }
    assert_eq!(one(with_metadata("{generateName: a-}")).problem, None);
    assert_eq!(one(with_metadata("{name: 'system:a b'}")).problem, None);
}

#[test]
fn nesting_is_bounded_however_it_is_reached() {
    let nested = |levels: usize| "[".repeat(levels) + &"]".repeat(levels);
    let in_json = |levels| {
        format!(r#"{{"apiVersion": "v1", "kind": "K", "metadata": {{"name": "a"}}, "a": {}}}"#, nested(levels))
    };
    assert_eq!(one(format!("{HEAD}a: {}", nested(99))).value["a"], one(in_json(99)).value["a"]);
    let through_alias = format!("{HEAD}a: &a {}\nb: {}*a{}", nested(60), "[".repeat(60), "]".repeat(60));
    for text in
        [format!("{HEAD}a: {}", nested(100)), in_json(100), in_json(100_000), "- ".repeat(100_000), through_alias]
    {
        assert!(try_read(text).unwrap_err().to_string().contains("deeper than the limit of 100"));
    }
}

#[test]
fn sizes_are_bounded() {
    let refusal = |bytes: &[u8]| {
        let error = try_read(bytes).unwrap_err();
        assert!(error.is_too_large(), "{error}");
        error.to_string()
    };
    let level = |n: usize| format!("a{n}: &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(9));
    assert!(
        refusal(format!("a0: &a0 text\n{}", (1..12).map(level).collect::<String>()).as_bytes()).contains("aliases")
    );
    assert!(refusal(&gzip(&[b' '; 1 << 20]).repeat(1000)).contains("limit of 64 MiB"));
    assert!(refusal("---\n".repeat(600_000).as_bytes()).contains("so many values"));
    assert_eq!(all("{}\n".repeat(MAX_OBJECTS)).len(), MAX_OBJECTS);
    assert!(refusal("{}\n".repeat(MAX_OBJECTS + 1).as_bytes()).contains("line 20001: there are more objects"));

    let input = |bytes: Vec<u8>| Input { name: "part".to_owned(), bytes: bytes.into() };
    assert!(read(&[input(HEAD.into()), input(vec![b' '; MAX_BYTES])]).unwrap_err().is_too_large());
}
