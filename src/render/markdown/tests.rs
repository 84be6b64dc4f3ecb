use comrak::nodes::NodeValue;
use regex::Regex;
use serde_json::json;

use super::*;
use crate::plan::Action;
use crate::render::fixtures::{self, TAINT, object};
use crate::render::summary::fleet::tests::summarise;

/// What a GitHub-flavoured parser finds outside code: the text, and the raw HTML without its `<code>` elements.
fn outside_code(comment: &str) -> (String, String) {
    let mut options = comrak::Options::default();
    options.extension.table = true;
    options.extension.autolink = true;
    options.extension.strikethrough = true;
    options.extension.multiline_block_quotes = true;
    let arena = comrak::Arena::new();
    let (mut text, mut html) = (String::new(), String::new());
    for node in comrak::parse_document(&arena, comment, &options).descendants() {
        match &node.data.borrow().value {
            NodeValue::Text(piece) => text += piece,
            NodeValue::HtmlInline(piece) => html += piece,
            NodeValue::HtmlBlock(block) => html += &block.literal,
            NodeValue::Link(link) => assert!(link.url.starts_with("https://kubeplan.example/"), "{}", link.url),
            NodeValue::CodeBlock(block) => assert!(block.fenced && !block.literal.contains("\nkubeplan `")),
            _ => {}
        }
    }
    (text, html.split("<code>").map(|part| part.split_once("</code>").map_or(part, |(_, rest)| rest)).collect())
}

fn assert_only_text(comment: &str, round: usize) {
    let own_tags = Regex::new("</?(details|summary|blockquote|ul|li|b)>").unwrap();
    let (text, html) = outside_code(comment);
    let visible = text + &own_tags.replace_all(&html, "");
    assert!(!visible.contains(TAINT) && !visible.contains(['@', '#', '<', '`', '$']), "round {round}:\n{comment}");
    assert_eq!(html.matches("<details>").count(), html.matches("</details>").count(), "round {round}");
    assert!(!comment.lines().any(|line| line.starts_with('/') || line.starts_with(">>>")), "round {round}");
    assert!(!comment.contains(['\r', '\u{1b}', '\u{202e}']), "round {round}");
}

#[test]
fn no_value_escapes_a_rollouts_comment_and_every_limit_holds() {
    let mut random = fastrand::Rng::with_seed(16);
    for round in 0..40 {
        let mut plans: Vec<_> = (0..4).map(|_| fixtures::hostile(&mut random).0).collect();
        for plan in &mut plans {
            (plan.header.set, plan.header.error) = (Some(format!("{TAINT} `@set")), None);
        }
        let mut text = || fixtures::hostile_text(&mut random);
        let execution = json!({
            "state": "failed", "requestedBy": text(), "createdAt": "1970-01-01T00:00:00Z",
            "override": {"by": text(), "reason": text(), "at": "1970-01-01T00:00:00Z"},
            "error": {"reason": text(), "message": text()}, "waiting": {"reason": "freeze", "message": text()},
        });
        let fields = json!({"title": text(), "name": text(), "commit": text(), "execution": execution});
        let (hostile, fleet) = summarise(&plans, &[(&text(), true), (&text(), false)], fields);
        let limit = [ROLLOUT_LIMIT, random.usize(..20_000), random.usize(..1500)][round % 3];
        let comment = rollout(&hostile, &fleet, limit);
        assert!(comment.len() <= limit, "round {round}: {} > {limit}", comment.len());
        assert_only_text(&(comment + "\n" + &rollouts(&[hostile])), round);
    }
}

#[test]
fn no_value_escapes_its_block_and_every_limit_holds() {
    let mut random = fastrand::Rng::with_seed(6);
    for round in 0..150 {
        let (hostile, execution) = fixtures::hostile(&mut random);
        let limit = [GITHUB_LIMIT, random.usize(..20_000), random.usize(..1500)][round % 3];
        let comment = plan(&hostile, random.bool().then_some(&execution), limit);
        assert!(comment.len() <= limit, "round {round}: {} > {limit}", comment.len());
        assert_only_text(&(comment + "\n" + &list(&[hostile.header])), round);
    }
}

#[test]
fn a_comment_leads_with_counts_and_risks() {
    let expected = "\
### ❌ Plan for `production/web`: has errors

**1 to patch, 1 unchanged, 1 error** · [Open the plan](https://kubeplan.example/plans/plan-1)

- ⚠️ **Pods will restart**: `Deployment shop/web`

#### Errors

❌ `Service shop/web` at `deploy/web.yaml:9`

```text
spec.ports is required
```

#### 1 to patch

<details><summary><code>Deployment shop/web</code> +1 −1 · ⚠️ Pods will restart</summary>

- From `deploy/web.yaml:3`
- Pods will restart: `the pod template changes`

```diff
@@ -1,2 +1,2 @@
 spec:
-  replicas: 2
+  replicas: 3
```

</details>

kubeplan `plan-1` · `Scale up` · digest `d1gest`
";
    assert_eq!(plan(&fixtures::small(), None, GITHUB_LIMIT), expected);
}

#[test]
fn five_thousand_changes_fit_and_the_gravest_keeps_its_diff() {
    let diff = "@@ -1 +1 @@\n-a: 1\n+a: 2\n";
    let mut objects: Vec<_> = (0..4999).map(|n| object(Action::Patch, "ConfigMap", &format!("c{n}"), diff)).collect();
    objects.push(object(Action::Delete, "PersistentVolumeClaim", "data", "@@ -1 +0,0 @@\n-storage: 1Ti\n"));
    let comment = plan(&fixtures::plan(objects, json!({})), None, GITHUB_LIMIT);
    assert!((GITHUB_LIMIT - 1000..=GITHUB_LIMIT).contains(&comment.len()), "{}", comment.len());
    assert!(comment.contains("-storage: 1Ti") && comment.contains("left out to fit the size limit"));
    let unlisted = Regex::new(r"(\d+) more not listed").unwrap().captures(&comment).unwrap()[1].parse::<usize>();
    assert_eq!(comment.matches("<code>ConfigMap").count() + unlisted.unwrap(), 4999);
}

#[test]
fn a_huge_diff_is_left_out_whole_and_hides_nothing_else() {
    let huge = object(Action::Patch, "ConfigMap", "dashboards", &"+panel\n".repeat(20_000));
    let objects = vec![huge, object(Action::Create, "Service", "web", "+port: 80\n")];
    let comment = plan(&fixtures::plan(objects, json!({})), None, GITHUB_LIMIT);
    assert!(comment.contains("<code>ConfigMap shop/dashboards</code> +20000") && !comment.contains("+panel"));
    assert!(comment.contains("+port: 80") && comment.contains("left out to fit the size limit"));
}
