//! One object, with its diff and all there is to say about it.

use super::flags::{self, Facts, Flag};
use crate::http::ui::diff::{Stretch, Window};
use crate::http::ui::looks::{Look, Looks, look};
use crate::http::ui::phrases::Text;
use crate::plan::{Action, Excerpt, Outcome, OutcomeResult, PlanHeader, PlanObject, StaleObject, Verification};
use crate::render::wording;

pub struct Card<'a> {
    pub index: usize,
    pub planned: &'a PlanObject,
    /// The object's own page.
    pub link: String,
    pub diff: Window<'a>,
    pub outcome: Option<&'a Outcome>,
    pub stale: Option<&'a StaleObject>,
    flags: Vec<Flag>,
}

pub fn path(plan: &PlanHeader, index: usize) -> String {
    format!("/plans/{}/objects/{index}", plan.id)
}

/// What a stale object's change would be in a fresh plan.
pub fn diff_now<'a>(plan: &PlanHeader, stale: &'a StaleObject, stretch: Stretch) -> Window<'a> {
    Window::new(&stale.diff, &stale.changes, stretch, &format!("{}?now=true&", path(plan, stale.index)))
}

impl<'a> Card<'a> {
    pub fn new(facts: &Facts<'a>, index: usize, planned: &'a PlanObject, stretch: Stretch) -> Self {
        let link = path(facts.plan, index);
        Self {
            index,
            planned,
            diff: Window::new(&planned.diff, &planned.changes, stretch, &format!("{link}?")),
            link,
            outcome: facts.outcomes.get(&index).copied(),
            stale: facts.stale.get(&index).copied(),
            flags: Flag::all().filter(|flag| facts.has(index, *flag)).collect(),
        }
    }

    /// What stays in sight when the card is folded.
    pub fn badges(&self) -> Vec<Look> {
        let flags = self.flags.iter().filter(|flag| !matches!(flag, Flag::Image | Flag::Warning)).map(Flag::look);
        let reused = (self.planned.verification == Verification::Reused).then_some(look("plain", "undo", "Reused"));
        let result = self.outcome.map(|outcome| outcome.result).filter(|result| *result != OutcomeResult::Unchanged);
        flags.chain(reused).chain(result.as_ref().map(OutcomeResult::look)).collect()
    }

    pub fn notes(&self) -> Vec<(Look, String)> {
        let (planned, mut notes) = (self.planned, Vec::new());
        let mut note = |look: Look, message: &str| notes.push((look, message.sentence()));
        if let Some(failure) = &planned.error {
            note(Action::Error.look(), &failure.message);
        }
        if let Some(stale) = self.stale {
            note(Flag::Stale.look(), &stale.message);
        }
        if let Some(outcome) = self.outcome {
            if let Some(failure) = &outcome.error {
                note(outcome.result.look(), &failure.message);
            }
            if outcome.as_planned == Some(false) {
                note(look("warn", "alert", "Not as planned"), "the object as written differs from this diff");
            }
            outcome.warnings.iter().for_each(|warning| note(look("plain", "info", "When executed"), warning));
        }
        planned.risks.iter().for_each(|risk| note(risk.kind.look(), &risk.message));
        let drifted: Vec<_> = flags::drifted(planned).map(|change| change.path.as_str()).collect();
        if !drifted.is_empty() {
            note(Flag::Drift.look(), &format!("changed in the cluster, not in the manifests: {}", drifted.join(", ")));
        }
        // A predicted object's warnings say why it had no dry run.
        let kind = if self.flags.contains(&Flag::Predicted) { Flag::Predicted } else { Flag::Warning };
        if !planned.warnings.is_empty() {
            let warnings: Vec<_> = planned.warnings.iter().map(|warning| warning.sentence()).collect();
            note(kind.look(), &warnings.join("\n"));
        }
        // An object that was skipped for being stale or in error has the same message twice.
        notes.dedup_by(|later, earlier| later.1 == earlier.1);
        notes
    }

    pub fn place(&self) -> Option<String> {
        wording::place(self.planned)
    }

    /// Each line with its number, and whether the error is on it.
    pub fn source_lines<'e>(&self, excerpt: &'e Excerpt) -> Vec<(usize, &'e str, bool)> {
        let at_fault = self.planned.error.as_ref().and_then(|failure| failure.line);
        let numbered = (excerpt.first_line..).zip(&excerpt.lines);
        numbered.map(|(number, line)| (number, line.as_str(), Some(number) == at_fault)).collect()
    }
}
