//! `decompress`: a block one tier down, or one step, in pages that fit the room left.

use std::collections::HashSet;

use super::{Archive, ArchiveError, ToolOutput, arguments, known_blocks};
use crate::journal::{Context, Kind, Page, Step};
use crate::survey::Survey;
use crate::{BlockId, Image, Part, Target, prompt, tokens};

const PAGE_TOKENS: std::ops::RangeInclusive<u32> = 300..=40_000;

pub(super) fn run(
    survey: &Survey,
    archive: &dyn Archive,
    arguments: &str,
) -> Result<ToolOutput, ArchiveError> {
    let (context, whole) = (survey.context, survey.context.with_past());
    let arguments = arguments::read(arguments, "blockId");
    let target = arguments::target(&arguments);
    let Some((target, sections)) =
        target.and_then(|target| Some((target, sections(&whole, target)?)))
    else {
        let name = target.map_or("That".into(), |target| target.to_string());
        let text = format!(
            "{name} is not a block or ref in this conversation. {} {}",
            known_blocks(context),
            survey.what_would_work()
        );
        return Ok(ToolOutput::refusal(text, "asked for an unknown block"));
    };
    let document = Document::read(&sections, archive)?;

    let room = (survey.budget.safety.saturating_sub(survey.total) / 2)
        .clamp(*PAGE_TOKENS.start(), *PAGE_TOKENS.end());
    let room = (u64::from(room) * 1000 / u64::from(context.gauge.scale(1000))) as u32;
    let number = arguments::number(&arguments, "page").unwrap_or(1).max(1);
    // The room changes between calls, so a page starts where the one before it really ended.
    let (known, mut start) =
        last_page_before(context, target, number).map_or((0, 0), |page| (page.number, page.end));
    for _ in (known + 1..number).take(document.text.len()) {
        start = document.page_end(start, room);
    }
    if start >= document.text.len() && number > 1 {
        return Ok(ToolOutput::refusal(
            format!("{target} has no page {number}."),
            "asked for a page past the end",
        ));
    }
    let start = document.text.floor_char_boundary(start);
    let end = document.page_end(start, room);

    let mut text = document.text[start..end].to_owned();
    if end < document.text.len() {
        let percent = end * 100 / document.text.len();
        text += &format!(
            "\n[Page {number} ends {percent}% into {target}. More follows: ask for page {}.]",
            number + 1
        );
    }
    let images = document
        .images
        .into_iter()
        .filter(|(at, _)| (start..end).contains(at))
        .map(|(_, image)| image)
        .collect();
    let deed = if number == 1 {
        format!("opened {target}")
    } else {
        format!("opened {target}, page {number}")
    };
    Ok(ToolOutput {
        images,
        page: Some(Page {
            target,
            number,
            end,
        }),
        ..ToolOutput::new(text, deed)
    })
}

fn last_page_before(context: &Context, target: Target, number: u32) -> Option<Page> {
    let rounds = context.slots.iter().flat_map(|slot| &slot.step.rounds);
    let pages = rounds
        .flat_map(|round| &round.exchanges)
        .filter_map(|exchange| exchange.answer.as_ref()?.page);
    pages
        .filter(|page| page.target == target && page.number < number)
        .max_by_key(|page| page.number)
}

enum Section<'a> {
    Step(&'a Step),
    Summary(String),
}

fn sections(context: &Context, target: Target) -> Option<Vec<Section<'_>>> {
    let id = match target {
        Target::Step(name) => {
            return Some(vec![Section::Step(
                &context.slots[context.position(name)?].step,
            )]);
        }
        Target::Block(id) => context.blocks.get(&id)?.block.id,
    };
    let child_over = |block: BlockId| {
        let mut upwards = std::iter::successors(context.blocks.get(&block), |live| {
            context.blocks.get(&live.parent?)
        });
        upwards.find(|live| live.parent == Some(id))
    };
    let mut shown = HashSet::new();
    let sections = context
        .slots
        .iter()
        .filter_map(|slot| match slot.summarised_in()? {
            block if block == id => Some(Section::Step(&slot.step)),
            block => child_over(block)
                .filter(|child| shown.insert(child.block.id))
                .map(|child| Section::Summary(prompt::recap(&child.block))),
        });
    Some(sections.collect())
}

#[derive(Default)]
struct Document {
    text: String,
    /// Each image, and where in the text it is named.
    images: Vec<(usize, Image)>,
}

impl Document {
    fn read(sections: &[Section], archive: &dyn Archive) -> Result<Self, ArchiveError> {
        let digests = |section: &Section| match section {
            Section::Step(step) => step.parts(),
            Section::Summary(_) => Vec::new(),
        };
        let mut parts = archive
            .parts(&sections.iter().flat_map(digests).collect::<Vec<_>>())?
            .into_iter();
        let mut document = Self::default();
        for section in sections {
            match section {
                Section::Summary(summary) => document.text.extend([summary, "\n\n"]),
                Section::Step(step) => {
                    let speaker = match step.kind() {
                        Kind::System => "system",
                        Kind::User => "user",
                        Kind::Assistant => "assistant",
                    };
                    document.text += &format!("## {} {speaker}\n", step.name);
                    parts
                        .by_ref()
                        .take(digests(section).len())
                        .for_each(|part| document.push(&part));
                }
            }
        }
        Ok(document)
    }

    fn push(&mut self, part: &Part) {
        match part {
            Part::Text(text) | Part::Reminder(text) | Part::Other(text) => {
                self.text.extend([text, "\n"])
            }
            Part::Reasoning(text) => {
                self.text
                    .extend(["[reasoning]\n", text, "\n[end of reasoning]\n"])
            }
            Part::Call(call) => self.text.extend([
                "[call ",
                &call.name,
                " ",
                &call.id,
                "]\n",
                &call.arguments,
                "\n",
            ]),
            Part::Result(result) => {
                let label = if result.is_error {
                    "[error "
                } else {
                    "[result "
                };
                self.text
                    .extend([label, &result.call_id, "]\n", &result.text, "\n"]);
            }
            Part::Image(_) => {}
        }
        for image in part.images() {
            self.images.push((self.text.len(), image.clone()));
            self.text += if image.is_document() {
                "[document]\n"
            } else {
                "[image]\n"
            };
        }
    }

    /// Where a page of `room` estimated tokens ends: after a whole line, unless one line is too long.
    fn page_end(&self, start: usize, room: u32) -> usize {
        const LONGEST_PIECE: usize = 256;
        let start = self.text.floor_char_boundary(start);
        let mut images = self
            .images
            .iter()
            .skip_while(|(at, _)| *at < start)
            .peekable();
        let (mut end, mut line_end, mut spent) = (start, start, 0);
        while end < self.text.len() {
            let piece = &self.text[end..self.text.floor_char_boundary(end + LONGEST_PIECE)];
            let piece = piece.split_inclusive('\n').next().unwrap_or(piece);
            spent += tokens::in_text(piece)
                + images
                    .next_if(|(at, _)| *at == end)
                    .map_or(0, |(_, image)| tokens::in_image(image));
            if spent > room && end > start {
                return if line_end > start + (end - start) / 2 {
                    line_end
                } else {
                    end
                };
            }
            end += piece.len();
            if piece.ends_with('\n') {
                line_end = end;
            }
        }
        end
    }
}
