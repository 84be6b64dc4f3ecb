//! The reader against the real kubectl: both must take the same text for the same objects.

use fastrand::Rng;
use serde_json::{Deserializer, Value, json};

use crate::harness::{Run, kubeplan, tool};

const AWKWARD: &str = include_str!("awkward.yaml");

/// The objects that kubectl reads from `text`, by name. Labelling is the one command that does no more without a cluster.
fn as_kubectl_reads(text: impl AsRef<[u8]>) -> Vec<Value> {
    let json = Run::new(tool("kubectl"))
        .args(&["label", "--local", "-f", "-", "-o", "json", "read=yes"])
        .stdin(text)
        .succeed();
    let mut objects: Vec<Value> = Deserializer::from_str(&json).into_iter().map(Result::unwrap).collect();
    objects.sort_by_key(|object| object["metadata"]["name"].to_string());
    objects
}

fn render(text: impl AsRef<[u8]>) -> String {
    kubeplan(&["render", "-f", "-"]).stdin(text).succeed()
}

/// What is rendered quotes whatever is in doubt, so kubectl's reading of it shows how kubeplan read the original.
#[track_caller]
fn assert_read_alike(text: &[u8], count: usize) {
    let (original, rendered) = (as_kubectl_reads(text), as_kubectl_reads(render(text)));
    assert_eq!((original.len(), rendered.len()), (count, count));
    original.iter().zip(&rendered).for_each(|(original, rendered)| assert_eq!(rendered, original));
}

fn random_text(rng: &mut Rng, pieces: &[&str], most: usize) -> String {
    (0..rng.usize(1..=most)).map(|_| *rng.choice(pieces).unwrap()).collect()
}

fn object(name: usize, spec: Value) -> Value {
    json!({"apiVersion": "example.com/v1", "kind": "Sample", "metadata": {"name": name.to_string()}, "spec": spec})
}

#[test]
fn awkward_yaml_is_read_as_kubectl_reads_it() {
    let windows = format!("\u{FEFF}{}", AWKWARD.replace('\n', "\r\n"));
    let utf16: Vec<_> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for text in [AWKWARD.as_bytes(), windows.as_bytes(), &utf16] {
        assert_read_alike(text, 8);
    }
}

#[test]
fn whatever_looks_like_a_number_is_read_as_kubectl_reads_it() {
    let pieces =
        ["0", "0", "1", "7", "9", "12", "4294967296", "_", ".", "e", "E", "+", "-", "x", "o", "b", "F", "0x", "0b"];
    let mut rng = Rng::with_seed(1);
    let scalars = std::iter::repeat_with(|| random_text(&mut rng, &pieces, 5)).filter(|text| text != "-");
    let items: String = scalars.take(5000).map(|scalar| format!("- {scalar}: {scalar}\n")).collect();
    assert_read_alike(format!("apiVersion: v1\nkind: Sample\nmetadata: {{name: a}}\nspec:\n{items}").as_bytes(), 1);
}

#[test]
fn kubectl_reads_rendered_text_as_it_was_given() {
    #[rustfmt::skip]
    let pieces = [
        "a", "on", "null", "1", "0x1", "1e3", "2024-01-02", " ", " ", "\n", "\n", "\t", "\r", "-", "---", "...", ":", "#", "<<", "=",
        "'", "\"", "\\", "[", "{", "|", ">", "&", "*", "!", "%", "?", "é", "😀", "\x1B", "\x7F", "\u{85}", "\u{2028}", "\u{FEFF}",
    ];
    let mut rng = Rng::with_seed(2);
    let mut sample = |name| {
        let [key, value, item] = [(); 3].map(|()| random_text(&mut rng, &pieces, 6));
        object(name, json!({key: value, "list": [item]})).to_string()
    };
    assert_read_alike((0..1000).map(&mut sample).collect::<String>().as_bytes(), 1000);
}
