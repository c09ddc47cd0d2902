//! The live view in bytes and images, which upstreams limit apart from tokens.

use crate::Ref;
use crate::journal::{Event, Item};
use crate::safety_net::Relief;
use crate::survey::{Sized, Survey};

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Load {
    /// Includes `media_bytes`.
    pub bytes: u32,
    /// Images and documents.
    pub media: u32,
    pub media_bytes: u32,
}

impl std::ops::Add for Load {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            bytes: self.bytes.saturating_add(other.bytes),
            media: self.media + other.media,
            media_bytes: self.media_bytes.saturating_add(other.media_bytes),
        }
    }
}

impl Load {
    fn text(bytes: usize) -> Self {
        Self {
            bytes: bytes as u32,
            ..Self::default()
        }
    }

    pub fn text_bytes(self) -> u32 {
        self.bytes - self.media_bytes
    }
}

impl Survey<'_> {
    /// The load of a request with the first `items` of the view, and an envelope of `envelope_bytes`.
    pub fn load(&self, items: usize, envelope_bytes: u32) -> Load {
        let loads = self.items[..items].iter().map(|sized| self.load_of(sized));
        loads.fold(Load::text(envelope_bytes as usize), |sum, load| sum + load)
    }

    fn load_of(&self, sized: &Sized) -> Load {
        // The JSON around a call and its result.
        const WRAPPING: usize = 250;
        let at = match sized.item {
            Item::Recap(id) => {
                let block = &self.context.blocks[&id].block;
                return Load::text(WRAPPING + block.summary.len() + block.index.len());
            }
            Item::Step(at) => at,
        };
        let step = &self.context.slots[at].step;
        let mut load = Load::text(
            self.context
                .notes(step)
                .map(|placed| placed.note.text.len())
                .sum(),
        );
        for (call, result) in self.context.shown_exchanges(step) {
            let media_bytes = result
                .images
                .iter()
                .map(|image| image.data.len() as u32)
                .sum();
            let media = Load {
                bytes: media_bytes,
                media: result.images.len() as u32,
                media_bytes,
            };
            load = load + media + Load::text(WRAPPING + call.arguments.len() + result.text.len());
        }
        let Some(held) = self.history.steps.get(at) else {
            return load;
        };
        load + match step.clip_bytes {
            None => Load {
                bytes: held.bytes(),
                media: held.media.count,
                media_bytes: held.media.bytes,
            },
            Some(keep) => {
                let cut: u32 = held
                    .results
                    .iter()
                    .map(|result| result.bytes.saturating_sub(keep))
                    .sum();
                Load::text(held.bytes().saturating_sub(cut + held.media.bytes) as usize)
            }
        }
    }

    /// Hides images and documents, the oldest first, until `fits` accepts the rest. Those of the last
    /// `spared` steps that have any always stay.
    pub fn set_media_aside(&self, spared: usize, fits: impl Fn(Load) -> bool) -> Option<Relief> {
        let has_media = |sized: &Sized| match sized.item {
            Item::Step(at) => Some((at, self.load_of(sized))).filter(|(_, load)| load.media > 0),
            Item::Recap(_) => None,
        };
        let steps: Vec<(usize, Load)> = self.items.iter().filter_map(has_media).collect();
        let mut left = steps
            .iter()
            .fold(Load::default(), |sum, &(_, load)| sum + load);
        let (mut events, mut count, mut last) = (Vec::new(), 0, Ref(0));
        for &(at, load) in &steps[..steps.len().saturating_sub(spared)] {
            if fits(left) {
                break;
            }
            (left.media, left.media_bytes) =
                (left.media - load.media, left.media_bytes - load.media_bytes);
            (count, last) = (count + load.media, self.context.slots[at].step.name);
            events.push(Event::Clip {
                at: at as u32,
                keep_bytes: u32::MAX,
            });
        }
        (count > 0).then(|| Relief {
            events,
            deed: format!(
                "set aside {count} images or documents, up to {last}, to fit the upstream's limit"
            ),
        })
    }
}
