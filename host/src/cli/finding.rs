//! What a check found, and how the findings are printed.

use std::process::ExitCode;

use serde::Serialize;

use crate::conversations::plain::{one_line, utc};
use crate::launcher::Agent;
use crate::lessons::Record;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Ok,
    /// An agent that is not installed, or a proxy that is not running, which is no fault.
    Absent,
    /// A step of a live check that the model did not take, so nothing is known of it.
    Untried,
    /// Something that pleat works round by itself.
    Noted,
    Problem,
}

#[derive(Serialize)]
pub struct Finding {
    /// Whose live check this is part of.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<Agent>,
    check: String,
    status: Status,
    detail: String,
}

impl Finding {
    pub fn new(check: impl ToString, status: Status, detail: impl ToString) -> Self {
        Self {
            agent: None,
            check: check.to_string(),
            status,
            detail: detail.to_string(),
        }
    }

    pub fn of(check: impl ToString, result: anyhow::Result<String>) -> Self {
        match result {
            Ok(detail) => Self::new(check, Status::Ok, detail),
            Err(error) => Self::new(check, Status::Problem, format!("{error:#}")),
        }
    }

    pub fn refusal(record: &Record, status: Status) -> Self {
        let (time, sentence, report) = (utc(record.time), record.sentence(), record.report());
        let detail = format!("at {time} UTC, {sentence}. For a bug report: {report}");
        Self::new("refusal", status, one_line(&detail))
    }

    pub fn is_problem(&self) -> bool {
        self.status == Status::Problem
    }

    fn line(&self) -> String {
        let status = match self.status {
            Status::Ok => "ok",
            Status::Absent => "absent",
            Status::Noted => "noted",
            Status::Untried => "UNTRIED",
            Status::Problem => "PROBLEM",
        };
        let detail = self.detail.replace(char::is_control, " ");
        match self.agent {
            Some(agent) => format!("{status:<8} {agent:<9} {:<11} {detail}", self.check),
            None => format!("{status:<8} {:<9} {detail}", self.check),
        }
    }
}

pub fn report(findings: &[Finding], as_json: bool) -> ExitCode {
    let is_ok = (findings.iter())
        .all(|it| matches!(it.status, Status::Ok | Status::Absent | Status::Noted));
    if as_json {
        println!("{:#}", serde_json::json!({"ok": is_ok, "checks": findings}));
    } else {
        findings.iter().for_each(|it| println!("{}", it.line()));
    }
    ExitCode::from(u8::from(!is_ok))
}
