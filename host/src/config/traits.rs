//! The rules that give models their traits. `models.toml` says what each key means.

use std::collections::BTreeMap;

use serde::Deserialize;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TraitRule {
    r#trait: String,
    any_of: Vec<String>,
    none_of: Vec<String>,
    since: BTreeMap<String, (u8, u8)>,
}

pub fn of(rules: &[TraitRule], model: &str) -> Vec<String> {
    let name = format!("^{}", model.to_ascii_lowercase());
    let holds = |pieces: &[String]| pieces.iter().any(|piece| name.contains(piece));
    let fits = |rule: &&TraitRule| {
        (holds(&rule.any_of) || rule.is_new_enough(&name)) && !holds(&rule.none_of)
    };
    let fitting = rules.iter().filter(fits);
    fitting.map(|rule| rule.r#trait.clone()).collect()
}

impl TraitRule {
    fn is_new_enough(&self, name: &str) -> bool {
        let words = name.split(|letter: char| !letter.is_ascii_alphanumeric());
        let words = words.skip_while(|&word| !self.since.contains_key(word));
        let Some(&least) = words.clone().filter_map(|word| self.since.get(word)).min() else {
            return false;
        };
        // A date is too long to pass for part of a version.
        let numbers = words.map(|word| word.parse::<u8>().ok());
        let mut numbers = numbers
            .skip_while(Option::is_none)
            .map_while(|number| number);
        (numbers.next()).is_none_or(|major| (major, numbers.next().unwrap_or(0)) >= least)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn models_have_their_traits_in_each_gateways_spelling() {
        let rules = crate::config::models::bundled().trait_rules;
        let (old_claude, new_claude) = (
            "signs-reasoning takes-rich-results",
            "binds-reasoning takes-system-entries signs-reasoning takes-rich-results",
        );
        let between = "takes-system-entries signs-reasoning takes-rich-results";
        for (model, traits) in [
            ("claude-opus-5-6", new_claude),
            ("anthropic/claude-sonnet-5.5", new_claude),
            ("us.anthropic.claude-fable-5-1-v1:0", new_claude),
            ("claude-haiku-6", new_claude),
            ("claude-5.10-opus", new_claude),
            ("claude-latest", new_claude),
            ("opus", "binds-reasoning takes-system-entries"),
            ("claude-sonnet-4-6", old_claude),
            ("claude-sonnet-5-20260601", old_claude),
            ("claude-opus-4-8", between),
            ("claude-3-5-sonnet-20241022", old_claude),
            ("claude-fable-5", between),
            ("deepseek-chat", "needs-reasoning no-inserted-chat-calls"),
            ("deepseek-r1:8b", "needs-reasoning"),
            ("vendor/DeepSeek-V4", "needs-reasoning"),
            ("moonshotai/kimi-k2-instruct", ""),
            (
                "google/gemini-3-pro",
                "needs-signature needs-signed-details",
            ),
            ("gpt-6.3", "takes-developer-messages"),
            ("gpt-4o", ""),
        ] {
            assert_eq!(super::of(&rules, model).join(" "), traits, "{model}");
        }
    }
}
