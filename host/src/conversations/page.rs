//! A window onto one view of a conversation.

use std::collections::BTreeSet;

use pleat_engine::{BlockId, Ref, Target};
use serde::Serialize;

use super::reader::Lengths;
use super::rows::Row;
use super::{Drafts, Entry, Error, Opened, Reader, View};

/// The entry that a window is counted from.
#[derive(Clone, Copy, Debug)]
pub enum Place {
    Start,
    /// The view must have it.
    At(Target),
    /// This entry, for which the folded view opens blocks; or else the closest that the view has.
    Near(Target),
    /// Just past the last entry.
    End,
}

#[derive(Clone, Debug)]
pub struct Window {
    pub place: Place,
    /// It begins `offset` entries after the place, less `before`.
    pub offset: usize,
    pub before: usize,
    pub limit: usize,
    pub opened: Opened,
    /// Shortens each text to this many bytes, and leaves image data out.
    pub most_bytes: Option<usize>,
    /// The steps whose text is not shortened.
    pub whole: Vec<Ref>,
}

/// What there is to say of a window, apart from its entries.
#[derive(Serialize)]
pub struct Page {
    /// The entries in the view, over all pages.
    total: usize,
    offset: usize,
    /// The entry at the window's place.
    found: Option<String>,
    open: Vec<String>,
    latest_block: Option<String>,
    #[serde(flatten)]
    lengths: Lengths,
}

impl Reader<'_> {
    pub fn page(&self, view: View, window: &Window) -> Result<(Page, Drafts), Error> {
        let open = match (view, window.place) {
            (View::Folded(_), Place::Near(it)) => self.open_blocks(&window.opened, Some(it)),
            (View::Folded(_), _) => self.open_blocks(&window.opened, None),
            _ => BTreeSet::new(),
        };
        let rows = self.rows(view, &open)?;
        let place = match window.place {
            Place::Start => 0,
            Place::At(target) => position(&rows, target).ok_or(Error::Missing(target))?,
            Place::Near(target) => self.closest(&rows, target),
            Place::End => rows.len(),
        };
        let offset = place.saturating_add(window.offset);
        let offset = offset.saturating_sub(window.before).min(rows.len());
        let draft = |row: &Row| {
            let is_whole = matches!(row.target(), Target::Step(it) if window.whole.contains(&it));
            let most_bytes = window.most_bytes;
            let most_bytes = most_bytes.map(|most| if is_whole { usize::MAX } else { most });
            self.draft(row, view == View::Live, most_bytes)
        };
        let drafts = rows[offset..].iter().take(window.limit).map(draft);
        let page = Page {
            total: rows.len(),
            offset,
            found: rows.get(place).map(|row| row.target().to_string()),
            open: open.iter().map(BlockId::to_string).collect(),
            latest_block: self.context.blocks.keys().last().map(BlockId::to_string),
            lengths: self.lengths(),
        };
        Ok((page, Drafts::new(self, drafts.collect())?))
    }

    /// Visits a whole view, with only a few entries in memory at a time.
    pub fn each_entry(
        &self,
        view: View,
        mut visit: impl FnMut(Entry) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        for rows in self.rows(view, &BTreeSet::new())?.chunks(1024) {
            let draft = |row| self.draft(row, view == View::Live, None);
            let mut drafts = Drafts::new(self, rows.iter().map(draft).collect())?;
            while !drafts.is_empty() {
                (drafts.load(self.store)?.into_iter()).try_for_each(&mut visit)?;
            }
        }
        Ok(())
    }

    /// The entry itself, the block that stands for it, or the next step that is still there.
    fn closest(&self, rows: &[Row], target: Target) -> usize {
        let top = self.blocks_over(target).last().map(Target::Block);
        let itself = position(rows, target).or_else(|| position(rows, top?));
        itself.unwrap_or_else(|| match target {
            Target::Block(_) => 0,
            Target::Step(name) => {
                let is_later = |row: &Row| matches!(row.target(), Target::Step(it) if it > name);
                let later = rows.iter().position(is_later);
                later.unwrap_or(rows.len().saturating_sub(1))
            }
        })
    }
}

fn position(rows: &[Row], target: Target) -> Option<usize> {
    rows.iter().position(|row| row.target() == target)
}
