//! Says which command was meant by a word that belongs after another.

use clap::error::{ContextKind, ContextValue};
use clap::{Command, ValueEnum as _};

use crate::launcher::Agent;

pub fn add(mut error: clap::Error, pleat: &Command) -> clap::Error {
    let Some(ContextValue::String(word)) = error.get(ContextKind::InvalidSubcommand) else {
        return error;
    };
    let mut earlier = std::env::args_os().skip(1).take_while(|it| it != &**word);
    if earlier.any(|it| pleat.find_subcommand(it).is_some()) {
        return error;
    }
    let agent = Agent::from_str(word, true).ok();
    let run = agent.map(|agent| format!("to run {agent} through pleat: pleat run {agent}"));
    let groups = (pleat.get_subcommands()).filter(|group| group.find_subcommand(word).is_some());
    let nested = groups.map(|group| format!("did you mean `pleat {} {word}`?", group.get_name()));
    let tips = Vec::from_iter(run.into_iter().chain(nested).map(Into::into));
    if !tips.is_empty() {
        error.remove(ContextKind::SuggestedSubcommand);
        error.insert(ContextKind::Suggested, ContextValue::StyledStrs(tips));
    }
    error
}
