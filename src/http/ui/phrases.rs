//! Numbers, times and messages in the words of a page, as methods that templates can call.

use std::borrow::Cow;

use crate::plan::rollout::Rollout;
use crate::plan::{Action, Decision, PlanHeader, Time};
use crate::render::clip;

pub trait Count {
    /// `5,000`.
    fn grouped(&self) -> String;
    /// `1 object`, `5,000 objects`.
    fn of(&self, noun: &str) -> String;
}

impl Count for usize {
    fn grouped(&self) -> String {
        if *self < 1000 { self.to_string() } else { format!("{},{:03}", (self / 1000).grouped(), self % 1000) }
    }

    fn of(&self, noun: &str) -> String {
        format!("{} {noun}{}", self.grouped(), if *self == 1 { "" } else { "s" })
    }
}

pub trait Text {
    /// One of the service's messages, standing by itself.
    fn sentence(&self) -> String;
    /// For a place where a valid value is always short.
    fn brief(&self) -> Cow<'_, str>;
    /// The random end of an id. Its start is the time, which neighbours share.
    fn short_id(&self) -> &str;
}

impl Text for str {
    fn sentence(&self) -> String {
        // A field path or a file name at the start must keep its spelling.
        let starts_with_word = self.split(' ').next().is_some_and(|word| word.chars().all(|c| c.is_ascii_lowercase()));
        let mut sentence = clip(self.trim_end(), 10_000).into_owned();
        if let Some(first) = sentence.get_mut(..1).filter(|_| starts_with_word) {
            first.make_ascii_uppercase();
        }
        if sentence.ends_with(|last: char| last.is_alphanumeric() || last == ')') {
            sentence.push('.');
        }
        sentence
    }

    fn brief(&self) -> Cow<'_, str> {
        clip(self, 320)
    }

    fn short_id(&self) -> &str {
        self.get(self.len().saturating_sub(8)..).unwrap_or(self)
    }
}

pub trait Moment {
    /// RFC 3339.
    fn exact(&self) -> String;
    /// `3 minutes ago`, `in 7 days`.
    fn relative(&self) -> String;
}

impl Moment for Time {
    fn exact(&self) -> String {
        jiff::Timestamp::from(*self).to_string()
    }

    fn relative(&self) -> String {
        from_now((self.millis() - Time::now().millis()) / 1000)
    }
}

fn from_now(seconds: i64) -> String {
    let distance = usize::try_from(seconds.unsigned_abs()).unwrap_or(usize::MAX);
    let units = [(86_400, "day"), (3_600, "hour"), (60, "minute")];
    let span = units.into_iter().find(|(unit, _)| distance >= *unit);
    match (span.map(|(unit, name)| (distance.saturating_add(unit / 2) / unit).of(name)), seconds > 0) {
        (Some(span), true) => format!("in {span}"),
        (Some(span), false) => format!("{span} ago"),
        (None, true) => "in under a minute".to_owned(),
        (None, false) => "just now".to_owned(),
    }
}

pub trait Titled {
    fn heading(&self) -> String;
}

impl Titled for PlanHeader {
    fn heading(&self) -> String {
        self.title.clone().unwrap_or_else(|| format!("Plan {}", self.id.short_id()))
    }
}

impl Titled for Rollout {
    fn heading(&self) -> String {
        self.title.clone().unwrap_or_else(|| format!("Rollout {}", self.id.short_id()))
    }
}

pub trait Headline {
    fn approvers(&self) -> Option<String>;
    /// Whether anyone wrote its changes besides the one who asked for it.
    fn has_other_authors(&self) -> bool;
    /// The actions that occur, each with its count and what to say after that.
    fn counts(&self) -> Vec<(Action, usize, &'static str)>;
}

impl Headline for PlanHeader {
    fn has_other_authors(&self) -> bool {
        self.authors.iter().any(|name| *name != self.author)
    }

    fn approvers(&self) -> Option<String> {
        let approvals = self.approvals.iter().filter(|approval| approval.decision == Decision::Approved);
        let names: Vec<_> = approvals.map(|approval| approval.by.as_str()).collect();
        (!names.is_empty()).then(|| names.join(", "))
    }

    fn counts(&self) -> Vec<(Action, usize, &'static str)> {
        let counts = Action::ALL.iter().map(|&action| (action, self.summary.count(action)));
        let words = |action, count| match action {
            Action::Create => "to create",
            Action::Patch => "to patch",
            Action::Replace => "to replace",
            Action::Delete => "to delete",
            Action::Unchanged => "unchanged",
            Action::Error if count == 1 => "error",
            Action::Error => "errors",
        };
        counts.filter(|(_, count)| *count > 0).map(|(action, count)| (action, count, words(action, count))).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_and_spans_read_naturally() {
        assert_eq!([1.of("line"), 999.of("line"), 1_002_030.of("line")], ["1 line", "999 lines", "1,002,030 lines"]);
        let spans = [0, -59, -60, -7_300, 30, 604_790].map(from_now);
        assert_eq!(spans, ["just now", "just now", "1 minute ago", "2 hours ago", "in under a minute", "in 7 days"]);
    }

    #[test]
    fn a_sentence_keeps_the_spelling_of_names() {
        let sentences = ["the plan is stale", "spec.replicas is owned", "é?", ""].map(Text::sentence);
        assert_eq!(sentences, ["The plan is stale.", "spec.replicas is owned.", "é?", ""]);
    }
}
