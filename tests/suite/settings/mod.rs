//! The settings file: as people save it, and with the mistakes that they make.

mod saving;
mod wording;

use std::process::Output;

use crate::harness::{Launch, Pleat};

fn run(launch: &Launch, arguments: &[&str]) -> (Output, String) {
    let output = launch.command().args(arguments).output().unwrap();
    let text = [&output.stdout[..], &output.stderr].concat();
    (output, String::from_utf8(text).unwrap())
}

#[test]
fn a_mistake_is_reported_with_its_line_and_fix() {
    for (settings, report) in [
        (
            "\nlisen = 1",
            "2:1: unknown key `lisen`; did you mean `listen`?",
        ),
        (
            "Data-Dir = 'x'",
            "1:1: unknown key `Data-Dir`; did you mean `data_dir`?",
        ),
        (
            "context_window = 1",
            "did you mean `window` under [context]?",
        ),
        (
            "[context]\nlisten = 1",
            "2:1: unknown key `listen`; it belongs at the top",
        ),
        (
            "[contxt]",
            "1:2: unknown key `contxt`; did you mean `context`?",
        ),
        (
            "[models.m]\nwindwo = 1",
            "2:1: unknown key `windwo`; did you mean `window`?",
        ),
        (
            "api_key = 'hunter2'",
            "unknown key `api_key`; the keys here are listen, upstream",
        ),
        ("sk-hunter2 = 1", "1:1: unknown key; the keys here"),
        (
            "\u{feff}[context]\r\n\r\ntext_protocol = 'true'",
            "3:17: `text_protocol`: expected true or false, without quotes",
        ),
        ("context.window = 200", "for 200,000 write \"200k\""),
        ("context.client_limit = 250", "at least 1000; for 200,000"),
        ("min_fold_tokens = 1", "it belongs under [context]"),
        ("[context]\nmin_fold_tokens = 100k # a", "needs quotes"),
        ("retention = 30d", "needs quotes"),
        ("context.urgent_percent = 0.75", "from 10 to 100"),
        ("[models.gpt-5.4]", "put the name in quotes"),
        ("[models]\ngpt-4.1-mini.window = 9000", "name in quotes"),
        ("[models.qwen3-*]", "put the name in quotes"),
        ("[upstreams.https://hunter2.example]", "name in quotes"),
        ("[models.'gpt-5.4']\nwindwo = 1", "did you mean `window`?"),
        ("context.recent_tokens = '200.000'", "such as 200000 or"),
        ("context.min_fold_tokens = '0k'", "expected more than 0"),
        (
            "context.window = 'hunter2, expected hunter2'",
            "expected a whole number",
        ),
        ("context.window = 200k", "1:18: `context.window`: "),
        ("context.recap = 'Txt'", "did you mean \"text\"?"),
        ("context.recap = 'hunter2'", "expected `call` or `text`"),
        ("context.urgent_percent = 120", "from 10 to 100"),
        (
            "context.protected_tools = 'hunter2'",
            "a list in square brackets",
        ),
        ("listen =\u{a0}1", "1:9: this line has a no-break space"),
        ("data_dir = “hunter2”", "curly quote"),
        ("listen = 70000", "1:10: `listen`: expected a port"),
        ("upstream = hunter2", "must be quoted"),
        (
            "upstream = 'https://me:hunter2@a.example'",
            "`upstream`: a user name or password",
        ),
        (
            "[upstreams.'https://me:hunter2@a.example']",
            "1:12: a user name or password",
        ),
        (r#"data_dir = "C:\Users\hunter2""#, "single quotes"),
    ] {
        let (output, text) = run(
            &Pleat::launch().config(settings),
            &["adapter", "remove", "none"],
        );
        assert!(!output.status.success());
        assert!(
            text.contains("config.toml:") && text.contains(report),
            "{settings}: {text}"
        );
        assert!(!text.contains("hunter2"), "{text}");
    }
}

#[test]
fn a_file_as_people_save_it_reads_like_a_clean_one() {
    let launch = Pleat::launch().on_sqlite();
    let folder = launch.home().join("elsewhere");
    std::fs::create_dir(&folder).unwrap();
    std::fs::write(
        folder.join("pleat.toml"),
        "\u{feff}listen = 0\r\ndata_dir = '~/kept'\r\n",
    )
    .unwrap();
    let mut command = launch.command();
    command
        .env_remove("PLEAT_DATA_DIR")
        .args(["doctor", "--config=~/elsewhere/pleat.toml"]);
    let text = String::from_utf8(command.output().unwrap().stdout).unwrap();
    assert!(text.contains("127.0.0.1:0 is free"), "{text}");
    assert!(launch.home().join("kept/journal.sqlite").is_file());
}

#[test]
fn flags_stand_over_the_environment_and_that_over_the_file() {
    let launch = Pleat::launch()
        .on_sqlite()
        .config("listen = '127.0.0.1:0'\ndata_dir = 'file'");
    run(&launch, &["doctor", "--data-dir", "flag"]);
    let has_journal = |folder| launch.home().join(folder).join("journal.sqlite").exists();
    assert_eq!(
        ["flag", "data", "file"].map(has_journal),
        [true, false, false]
    );
    run(&launch, &["doctor"]);
    assert_eq!(["data", "file"].map(has_journal), [true, false]);
}

#[test]
fn completions_name_the_agents() {
    for shell in ["bash", "zsh"] {
        assert!(
            run(&Pleat::launch(), &["completions", shell])
                .1
                .contains("opencode")
        );
    }
}
