//! `/_pleat/api/status`: what a proxy tells pleat's own commands about itself.

use serde::{Deserialize, Serialize};

use crate::config::Unapplied;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Status {
    pub version: String,
    /// The token that asked is an operator's.
    pub is_operator: bool,
    /// The ends of the paths that adapters serve.
    pub routes: Vec<String>,
    /// How many `pleat run` commands on its machine hold it open.
    pub runs: usize,
    pub settings: Unapplied,
}
