//! `pleat adapter`, run to its end.

use serde_json::Value;

use super::Launch;

pub struct Ran {
    pub succeeded: bool,
    pub out: String,
    error: String,
}

impl Ran {
    pub fn succeeds(self) -> String {
        assert!(self.succeeded, "{}{}", self.out, self.error);
        self.out
    }

    pub fn json(self) -> Value {
        serde_json::from_str(&self.succeeds()).unwrap()
    }

    /// Returns all that it said.
    pub fn fails_with(self, needle: &str) -> String {
        let said = self.out + &self.error;
        assert!(
            !self.succeeded && said.contains(needle),
            "expected {needle:?} in:\n{said}"
        );
        said
    }
}

/// Runs `pleat adapter`. Nothing can listen on port 0, so it reaches no proxy by its address.
pub fn adapter(launch: &Launch, arguments: &[&str]) -> Ran {
    let output = launch
        .command()
        .args(["--listen", "127.0.0.1:0", "adapter"])
        .args(arguments)
        .output()
        .unwrap();
    let [out, error] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Ran {
        succeeded: output.status.success(),
        out,
        error,
    }
}
