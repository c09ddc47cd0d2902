//! A round's pieces as they arrive: which reach the client, and when.

use super::{Action, Piece, RoundOutput, Turn};
use crate::journal::Mode;
use crate::marker::Stamp;
use crate::tokens::Usage;
use crate::tools::Tool;
use crate::{Class, Part, ShowMarkers, TextFilter, marker};

/// How many tags in a round's last text are checked for a command. Each check calls the adapter.
const MOST_MENTIONS: u32 = 16;

/// The round that the upstream has accepted.
#[derive(Default)]
pub(super) struct OpenRound {
    filter: TextFilter,
    /// Pieces that wait, with their frames, until it is known whether they go out as they came.
    held: Vec<Piece>,
    /// What the filter has made of their text.
    filtered: String,
    /// Text waits for the round's end: the client may parse it, so it must get only the last round's.
    withholds_text: bool,
    /// The round can no longer be tried again.
    pub has_shown_content: bool,
    /// The text that the client was sent.
    pub shown: String,
    noted_bytes: usize,
    pub usage: Usage,
    pub output: RoundOutput,
    /// The commands that ended the text, in the text protocol.
    pub commands: Vec<(Tool, String)>,
    /// The text that they were read from.
    closing_text: String,
    tags_passed: u32,
    /// What pleat says in place of a reply that would be empty.
    pub stand_in: Option<&'static str>,
}

impl OpenRound {
    pub fn has_reasoning(&self) -> bool {
        (self.output.parts.iter()).any(|part| matches!(part, Part::Reasoning(_)))
    }
}

impl Turn {
    pub(super) fn open_round(&mut self) {
        (self.is_reading, self.has_begun) = (true, true);
        self.round = OpenRound {
            filter: TextFilter::new(self.mode() == Some(Mode::Text)),
            withholds_text: self.request.class == Class::Constrained
                && self.mode() == Some(Mode::Tools),
            ..OpenRound::default()
        };
    }

    pub(super) fn may_pass(&self) -> bool {
        let may_announce = !self.untold.is_empty() && self.shows_markers();
        self.round.filter.is_clear()
            && !self.round.withholds_text
            && !may_announce
            && !self.needs_gap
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
        let takes_commands = self.mode() == Some(Mode::Text);
        self.round.commands = commands.filter(|_| takes_commands).unwrap_or_default();
        if self.round.commands.is_empty() {
            // The text may have only mentioned a tag, and still end in a command.
            let round = &mut self.round;
            let next = round
                .closing_text
                .match_indices("<acp_")
                .nth(1)
                .filter(|_| round.tags_passed < MOST_MENTIONS);
            let end = next.map_or(round.closing_text.len(), |(at, _)| at);
            round.filtered.extend(round.closing_text.drain(..end));
            round.tags_passed += 1;
            if !round.closing_text.is_empty() {
                return self
                    .actions
                    .push_back(Action::ReadCommands(round.closing_text.clone()));
            }
        }
        if self.round.withholds_text && self.is_followed() {
            self.round.filtered.clear();
        }
        self.release();
        if self.policy.markers == ShowMarkers::Always {
            self.announce();
        }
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
    fn say(&mut self, text: String) {
        if !text.is_empty() {
            let frame = Vec::new();
            self.emit(Piece::Text { text, frame });
        }
    }

    fn emit(&mut self, piece: Piece) {
        match &piece {
            Piece::Text { text, .. } if !text.is_empty() => {
                if self.policy.markers == ShowMarkers::Always {
                    self.announce();
                }
                if std::mem::take(&mut self.needs_gap) {
                    let (text, frame) = ("\n\n".into(), Vec::new());
                    self.actions
                        .push_back(Action::Emit(Piece::Text { text, frame }));
                }
                self.round.has_shown_content = true;
                self.round.shown += text;
            }
            Piece::Call { .. } => {
                self.announce();
                self.round.has_shown_content = true;
            }
            // A marker waits: it would split the reasoning from its signature.
            Piece::Reasoning { .. } => self.round.has_shown_content = true,
            _ => {}
        }
        self.actions.push_back(Action::Emit(piece));
    }

    /// Sends a marker for what pleat has done. It never follows the reply's last text, which is the
    /// answer.
    fn announce(&mut self) {
        if let Some(line) = self.marker() {
            self.store();
            self.actions.push_back(Action::Emit(Piece::Marker(line)));
        }
    }

    /// A marker would spoil forced output, and a side request's answer is not read by the user.
    fn shows_markers(&self) -> bool {
        self.policy.markers != ShowMarkers::Never
            && self.writes()
            && self.request.class != Class::Constrained
    }

    /// Brings the reply's digests up to date with the round's text.
    pub(super) fn note_said(&mut self) {
        let text = &self.round.shown[self.round.noted_bytes..];
        self.said.push(text);
        self.said_unmarked.push(&marker::strip(text));
        self.round.noted_bytes = self.round.shown.len();
    }

    /// Makes a marker of `untold`. Its stamp becomes a key, so a reply that is cut after it is still
    /// found.
    pub(super) fn marker(&mut self) -> Option<String> {
        if self.untold.is_empty() || !self.shows_markers() {
            return None;
        }
        let stamp = Stamp::new(self.request.seed, self.markers_sent);
        let line = marker::line(&std::mem::take(&mut self.untold), stamp);
        self.note_said();
        self.said.push(&line);
        self.batch.keys = vec![self.chain().key_of_marker(stamp)];
        (self.markers_sent, self.needs_gap) = (self.markers_sent + 1, false);
        Some(line)
    }
}
