//! A round's pieces as they arrive: which reach the client, and when.

use super::{Action, Piece, RoundOutput, Turn};
use crate::journal::Mode;
use crate::tokens::Usage;
use crate::tools::Tool;
use crate::{Class, Part, TextFilter};

/// The round that the upstream has accepted.
#[derive(Default)]
pub(super) struct OpenRound {
    filter: TextFilter,
    /// Pieces that wait, with their frames, until it is known whether they go out as they came.
    held: Vec<Piece>,
    /// What the filter has made of their text.
    filtered: String,
    /// The client may parse the reply's text, so it must be that of the last round alone.
    withholds_text: bool,
    /// The round can no longer be tried again.
    pub has_shown_content: bool,
    /// The text that the client was sent.
    pub shown: String,
    pub usage: Usage,
    pub output: RoundOutput,
    /// The commands that ended the text, in the text protocol.
    pub commands: Vec<(Tool, String)>,
    /// The text that they were read from.
    closing_text: String,
}

impl OpenRound {
    pub fn has_reasoning(&self) -> bool {
        (self.output.parts.iter()).any(|part| matches!(part, Part::Reasoning(_)))
    }
}

impl Turn {
    pub(super) fn open_round(&mut self) {
        self.is_reading = true;
        self.round = OpenRound {
            filter: TextFilter::new(self.mode() == Some(Mode::Text)),
            withholds_text: self.request.class == Class::Constrained
                && self.mode() == Some(Mode::Tools),
            ..OpenRound::default()
        };
    }

    pub(super) fn may_pass(&self) -> bool {
        self.round.filter.is_clear() && !self.round.withholds_text && self.untold.is_empty()
    }

    pub(super) fn note_passed(&mut self, text: String, has_content: bool) {
        self.round.has_shown_content |= has_content;
        self.round.shown += &self.round.filter.push(text);
    }

    pub(super) fn take_piece(&mut self, piece: Piece) {
        if matches!(&piece, Piece::Call { name, .. } if self.own_tool(name).is_some()) {
            return;
        }
        let round = &mut self.round;
        match &piece {
            Piece::Keepalive => return self.emit(piece),
            Piece::Text { text, .. } => round.filtered += &round.filter.push(text.clone()),
            _ => round.filtered += &round.filter.pause(),
        }
        // After a call to one of the client's tools, no other round follows.
        round.withholds_text &= !matches!(piece, Piece::Call { .. });
        round.held.push(piece);
        let is_withheld = round.withholds_text && !round.filtered.is_empty();
        if !is_withheld && !round.filter.is_undecided() {
            self.release();
        }
    }

    pub(super) fn close_round(&mut self, output: RoundOutput) {
        self.is_reading = false;
        let round = &mut self.round;
        round.output = output;
        round.filtered += &round.filter.pause();
        round.closing_text = round.filter.finish();
        if round.closing_text.is_empty() {
            return self.take_commands(Vec::new());
        }
        let text = round.closing_text.clone();
        self.actions.push_back(Action::ReadCommands(text));
    }

    pub(super) fn take_commands(&mut self, commands: Vec<(String, String)>) {
        let known = |(name, arguments): (String, _)| Some((Tool::of_tag(&name)?, arguments));
        let commands: Option<Vec<_>> = commands.into_iter().map(known).collect();
        self.round.commands = commands.unwrap_or_default();
        if self.round.commands.is_empty() {
            self.round.filtered += &self.round.closing_text;
        }
        if self.round.withholds_text && self.is_followed() {
            self.round.filtered.clear();
        }
        self.release();
        self.announce();
        self.run_tools();
    }

    /// Sends the held pieces. If their text has changed, the first carries all of it.
    fn release(&mut self) {
        let mut pieces = std::mem::take(&mut self.round.held);
        let mut filtered = std::mem::take(&mut self.round.filtered);
        let mut texts: Vec<_> = (pieces.iter_mut())
            .filter_map(|piece| match piece {
                Piece::Text { text, .. } => Some(text),
                _ => None,
            })
            .collect();
        let rest = (texts.iter()).try_fold(&*filtered, |rest, text| rest.strip_prefix(&**text));
        if rest != Some("") {
            (texts.iter_mut()).for_each(|text| **text = std::mem::take(&mut filtered));
            self.say(filtered);
        }
        pieces.into_iter().for_each(|piece| self.emit(piece));
    }

    /// Sends text that no frame carried.
    pub(super) fn say(&mut self, text: String) {
        if !text.is_empty() {
            let frame = Vec::new();
            self.emit(Piece::Text { text, frame });
        }
    }

    fn emit(&mut self, piece: Piece) {
        match &piece {
            Piece::Text { text, .. } if !text.is_empty() => {
                self.begin_content();
                self.round.shown += text;
            }
            Piece::Call { .. } => self.begin_content(),
            // A marker waits: it would split the reasoning from its signature.
            Piece::Reasoning { .. } => self.round.has_shown_content = true,
            _ => {}
        }
        self.actions.push_back(Action::Emit(piece));
    }

    fn begin_content(&mut self) {
        self.round.has_shown_content = true;
        self.announce();
    }

    /// What pleat did by itself is told before any text or call, so that the reply ends in the
    /// model's own words.
    fn announce(&mut self) {
        let deeds = std::mem::take(&mut self.untold);
        if let Some(line) = self.marker(&deeds) {
            self.store();
            self.actions.push_back(Action::Emit(Piece::Marker(line)));
        }
    }
}
