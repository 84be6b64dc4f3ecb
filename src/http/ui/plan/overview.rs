//! The top of a plan's page: what is dangerous, gravest first, and which images change.

use std::collections::BTreeSet;

use super::flags::{self, Facts, Flag};
use crate::http::ui::looks::{Look, Looks};
use crate::plan::{Action, ObjectRef, PlanObject, RiskKind};
use crate::render::clip;

const MOST_EXAMPLES: usize = 3;
const MOST_IMAGES: usize = 5;
const LONGEST_MESSAGE: usize = 160;
const PREDICTED: &str = "No dry run could confirm these diffs. Each object says why.";

pub struct Overview<'a> {
    pub concerns: Vec<Concern<'a>>,
    pub images: Vec<Image>,
    pub image_count: usize,
}

pub struct Concern<'a> {
    pub look: Look,
    /// The filter that lists all its objects.
    pub query: String,
    pub count: usize,
    pub examples: Vec<Example<'a>>,
    /// In place of examples, where all objects share one cause for care.
    pub meaning: Option<&'static str>,
}

pub struct Example<'a> {
    pub index: usize,
    pub object: &'a ObjectRef,
    pub message: String,
}

/// Two references, with the repository that they share taken off.
pub struct Image {
    pub shared: String,
    pub before: String,
    pub after: String,
}

#[derive(Clone, Copy)]
enum Topic {
    Action(Action),
    Flag(Flag),
}

impl<'a> Overview<'a> {
    pub fn new(facts: &Facts<'a>) -> Self {
        let data_loss = Flag::Risk(RiskKind::DataLoss);
        let gravest = [
            Topic::Action(Action::Error),
            Topic::Flag(data_loss),
            Topic::Action(Action::Delete),
            Topic::Action(Action::Replace),
        ];
        // These have a panel of their own.
        let rest = Flag::all().filter(|flag| ![data_loss, Flag::Stale, Flag::Revised, Flag::Image].contains(flag));
        let concerns = gravest.into_iter().chain(rest.map(Topic::Flag)).filter_map(|topic| concern(facts, topic));
        let images: BTreeSet<_> = facts.objects.iter().flat_map(flags::images).collect();
        Self {
            concerns: concerns.collect(),
            image_count: images.len(),
            images: images.into_iter().take(MOST_IMAGES).map(image).collect(),
        }
    }
}

fn concern<'a>(facts: &Facts<'a>, topic: Topic) -> Option<Concern<'a>> {
    let concerned = facts.objects.iter().enumerate().filter(|(index, planned)| match topic {
        Topic::Action(action) => planned.action == action,
        Topic::Flag(flag) => facts.has(*index, flag),
    });
    let (look, query) = match topic {
        Topic::Action(action) => (action.look(), format!("action={action}")),
        Topic::Flag(flag) => (flag.look(), format!("flag={}", flag.word())),
    };
    let count = Some(concerned.clone().count()).filter(|count| *count > 0)?;
    let example = |(index, planned): (usize, &'a PlanObject)| {
        let message = clip(&message(planned, topic), LONGEST_MESSAGE).into_owned();
        Example { index, object: &planned.object, message }
    };
    let meaning = matches!(topic, Topic::Flag(Flag::Predicted)).then_some(PREDICTED);
    let examples = concerned.take(if meaning.is_some() { 0 } else { MOST_EXAMPLES }).map(example).collect();
    Some(Concern { look, query, count, examples, meaning })
}

fn message(planned: &PlanObject, topic: Topic) -> String {
    let messages: Vec<&str> = match topic {
        Topic::Action(_) => planned.error.iter().map(|failure| cause(&failure.message)).collect(),
        // The label says it all.
        Topic::Flag(Flag::Risk(RiskKind::PodsRestart)) => Vec::new(),
        Topic::Flag(Flag::Risk(kind)) => {
            planned.risks.iter().filter(|risk| risk.kind == kind).map(|risk| risk.message.as_str()).collect()
        }
        Topic::Flag(Flag::Drift) => flags::drifted(planned).map(|change| change.path.as_str()).collect(),
        Topic::Flag(_) => planned.warnings.iter().map(String::as_str).collect(),
    };
    messages.join("; ")
}

/// An error without the object and the place that it starts with.
fn cause(message: &str) -> &str {
    message.split_once("): ").map_or(message, |(_, cause)| cause)
}

fn image((before, after): (&str, &str)) -> Image {
    let cuts = before.match_indices([':', '@']).filter_map(|(at, _)| before.get(..=at));
    let shared = cuts.take_while(|start| after.starts_with(start)).last().unwrap_or_default();
    let own = |reference: &str| clip(reference.strip_prefix(shared).unwrap_or(reference), LONGEST_MESSAGE).into_owned();
    Image { shared: clip(shared, LONGEST_MESSAGE).into_owned(), before: own(before), after: own(after) }
}
