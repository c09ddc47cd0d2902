//! One live conversation with Codex, over the JSON-RPC interface that its own terminal UI uses.

use std::process::Stdio;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt as _, AsyncWriteExt as _, BufReader, Lines};
use tokio::process::{Child, ChildStdout};

use super::bench::{Bench, PATIENCE, Way};

pub struct CodexServer {
    child: Child,
    output: Lines<BufReader<ChildStdout>>,
    thread: Value,
    messages: Vec<String>,
}

impl CodexServer {
    pub async fn start(bench: &Bench, way: Way) -> Self {
        let mut command = bench.agent_command(way);
        command.arg("app-server").stdin(Stdio::piped());
        let mut child = command
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let mut server = Self {
            output: BufReader::new(child.stdout.take().unwrap()).lines(),
            child,
            thread: Value::Null,
            messages: Vec::new(),
        };
        let client = json!({"clientInfo": {"name": "editor", "version": "1"}});
        server.call("initialize", client).await;
        server.thread = server.call("thread/start", json!({})).await["thread"]["id"].take();
        server
    }

    pub async fn say(&mut self, text: &str, effort: &str) {
        let input = json!([{"type": "text", "text": text}]);
        let turn = json!({"threadId": self.thread, "effort": effort, "input": input});
        self.take_turn("turn/start", turn).await;
    }

    /// What `/compact` does.
    pub async fn compact(&mut self) {
        self.take_turn("thread/compact/start", json!({"threadId": self.thread}))
            .await;
    }

    /// Returns all that the agent said.
    pub async fn end(self) -> Vec<String> {
        assert!(
            self.child
                .wait_with_output()
                .await
                .unwrap()
                .status
                .success()
        );
        self.messages
    }

    async fn take_turn(&mut self, method: &str, parameters: Value) {
        self.call(method, parameters).await;
        let end = self.read_until(|it| it["method"] == "turn/completed").await;
        assert_eq!(end["params"]["turn"]["status"], "completed", "{end}");
    }

    async fn call(&mut self, method: &str, parameters: Value) -> Value {
        let line = format!(
            "{}\n",
            json!({"id": 1, "method": method, "params": parameters})
        );
        let input = self.child.stdin.as_mut().unwrap();
        input.write_all(line.as_bytes()).await.unwrap();
        let mut response = self.read_until(|it| it["id"] == 1).await;
        assert!(response["error"].is_null(), "{response}");
        response["result"].take()
    }

    async fn read_until(&mut self, is_wanted: impl Fn(&Value) -> bool) -> Value {
        loop {
            let line = tokio::time::timeout(PATIENCE, self.output.next_line()).await;
            let message: Value = line
                .unwrap()
                .unwrap()
                .expect("Codex ended")
                .parse()
                .unwrap();
            let item = &message["params"]["item"];
            if message["method"] == "item/completed" && item["type"] == "agentMessage" {
                self.messages.push(item["text"].as_str().unwrap().into());
            }
            if is_wanted(&message) {
                return message;
            }
        }
    }
}
