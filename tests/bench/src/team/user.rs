//! One tenant's agent, with an upstream of its own that answers at once.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::ensure;
use pleat_sim::{Protocol, Reply, Size};

use super::token;
use crate::speed::conversation::Conversation;
use crate::speed::upstream::{Prepared, Upstream};
use crate::speed::wire::Wire;

const MODE: (Protocol, bool) = (Protocol::Anthropic, true);
const STEPS_PER_FOLD: usize = 15;
const STEPS_PER_CONVERSATION: usize = 40;

pub struct User {
    pub conversation: Conversation,
    tenant: String,
    upstream: Upstream,
    /// To each replica.
    wires: Vec<Wire>,
    turns: usize,
    /// The replies that are ready for its next steps.
    stock: Vec<Prepared>,
}

impl User {
    /// Its turns go round `replicas`.
    pub async fn new(tenant: &str, replicas: &[SocketAddr]) -> anyhow::Result<Self> {
        let mut wires = Vec::new();
        for &address in replicas {
            wires.push(Wire::to(address).await?);
        }
        Ok(Self {
            conversation: conversation(),
            tenant: tenant.into(),
            upstream: Upstream::start()?,
            wires,
            turns: 0,
            stock: Vec::new(),
        })
    }

    /// Making a reply takes as much of the processors as pleat's part of the turn does.
    pub async fn prepare_replies(&mut self, count: u64) -> anyhow::Result<()> {
        for _ in 0..count {
            self.stock.push(self.conversation.next_step().await?);
        }
        Ok(())
    }

    pub fn begin_anew(&mut self) {
        self.conversation = conversation();
    }

    /// The next turn of a working day: mostly a tool step, sometimes a fold or a new conversation.
    pub async fn work(&mut self) -> anyhow::Result<Duration> {
        if self.conversation.client.steps() >= STEPS_PER_CONVERSATION {
            self.begin_anew();
        }
        let steps = self.conversation.client.steps();
        let range = [steps.saturating_sub(10), steps].map(|step| format!("m{step}"));
        let fold = || Reply::new().compress(&range[0], &range[1], "The files were read.");
        self.turn(steps.is_multiple_of(STEPS_PER_FOLD).then(fold))
            .await
    }

    /// Returns how long it took, from the request's first byte to the response's last.
    pub async fn turn(&mut self, fold: Option<Reply>) -> anyhow::Result<Duration> {
        let (is_fold, mut responses) = (fold.is_some(), Vec::new());
        if let Some(fold) = fold {
            responses.push(self.conversation.prepare(fold).await?);
        }
        responses.push(match self.stock.pop() {
            Some(reply) => reply,
            None => self.conversation.next_step().await?,
        });
        self.upstream.play(responses);
        let mut post = self.conversation.post();
        post.path = format!("/http://{}{}", self.upstream.address, post.path);
        post.headers
            .push(("x-pleat-token".into(), token(&self.tenant)));
        self.turns += 1;
        let replica = self.turns % self.wires.len();
        let answer = self.wires[replica].post(&post).await?;
        let text = self.conversation.take(&answer)?;
        ensure!(
            !is_fold || text.contains("[pleat] folded"),
            "the fold was refused"
        );
        Ok(answer.time)
    }

    /// From the API, which first waits until all turns are stored.
    pub async fn read(&mut self, path: &str) -> anyhow::Result<serde_json::Value> {
        let headers = [("x-pleat-token".into(), token(&self.tenant))];
        let path = format!("/_pleat/api/conversations{path}");
        let answer = self.wires[0].get_with(&path, &headers).await?;
        Ok(serde_json::from_slice(&answer.body())?)
    }

    /// The id of the conversation that had the latest turn, once that is stored.
    pub async fn latest(&mut self) -> anyhow::Result<String> {
        let listing = self.read("?limit=1").await?;
        Ok(serde_json::from_value(
            listing["conversations"][0]["id"].clone(),
        )?)
    }
}

fn conversation() -> Conversation {
    Conversation::new(MODE, fastrand::u64(..), Size::Steps(1))
}
