//! `pleat run` against a team's proxy.

use pleat_sim::{Client, Protocol, Provider, Reply};

use super::Machine;
use crate::harness::{Pleat, raw};

const ADA: &str = "token-of-ada-0123456789";
const OPERATOR: &str = "token-of-the-operator";

fn guarded() -> crate::harness::Launch {
    Pleat::launch()
        .env("PLEAT_TOKENS", format!("ada={ADA}"))
        .env("PLEAT_OPERATOR_TOKENS", format!("ops={OPERATOR}"))
}

fn member(team_url: &str) -> Machine {
    Machine::new()
        .env("PLEAT_TEAM", team_url)
        .env("PLEAT_TOKEN", ADA)
}

#[tokio::test]
async fn every_agent_reaches_the_team_over_tls_and_never_holds_the_token() {
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    let launch = guarded().config("tls = { certificate = 'chain.pem', key = 'key.pem' }");
    let chain = launch.write("chain.pem", &made.cert.pem());
    launch.write("key.pem", &made.signing_key.serialize_pem());
    let (team, provider) = (
        launch.start().await,
        Provider::start(|_| Reply::say("Hello.")),
    );
    let machine = member(&team.url)
        .env("PLEAT_EXTRA_CA_CERTS", chain.to_str().unwrap())
        .env("LOGIN", "Logged in using an API key");

    for agent in ["claude", "codex", "opencode", "pi", "gemini", "aider"] {
        let run = machine.run(&[agent]).await;
        assert!(!format!("{:?}{:?}", run.arguments, run.variables).contains(ADA));
        let mut client = Client::new(
            Protocol::Chat,
            format!("{}/{}", run.entrance(), provider.url()),
        )
        .header("x-app", "cli");
        assert_eq!(client.ask("Hi.").await.unwrap().text, "Hello.");
        let line = format!(
            "pleat: requests through your team's proxy: 1. What they saved is at {}/_pleat/\n",
            team.url
        );
        assert_eq!(run.end().await, (Some(0), line));
    }
    for prompt in provider.prompts() {
        assert!(prompt.system_text().contains("compress"));
        assert!(!format!("{:?}", prompt.headers).contains("x-pleat"));
    }
    team.wait_for_log("tenant=ada").await;
    assert!(!team.log().contains(ADA));
    assert_eq!(machine.proxy_log(), "");
}

#[tokio::test]
async fn a_runs_own_terms_hold_on_the_teams_proxy() {
    let team = guarded().start().await;
    let machine = Machine::new();
    let settings = format!("[team]\nurl = '{}'\ntoken = '{ADA}'", team.url);
    let machine = Machine(machine.0.config(&settings));
    for (markers, expected) in [("always", [true, true]), ("auto", [false, false])] {
        let run = machine.run(&["--markers", markers, "pi"]).await;
        assert_eq!(super::markers::marked(run.entrance()).await, expected);
    }
}

#[tokio::test]
async fn the_launchers_port_serves_only_its_run_and_only_models() {
    let (team, provider) = (
        guarded().start().await,
        Provider::start(|_| Reply::say("Hello.")),
    );
    // As a member who had set the base URL by hand.
    let machine = member(&team.url).env("ANTHROPIC_BASE_URL", &team.to(&provider.url()));
    let run = machine.run(&["claude"]).await;
    let ask = async |url: String| Client::new(Protocol::Anthropic, url).ask("Hi.").await;
    ask(run.base_url().into()).await.unwrap();
    ask(format!("{}/{}", run.entrance(), team.to(&provider.url())))
        .await
        .unwrap();
    let (address, upstream) = (run.proxy_address(), provider.url());
    for (url, status) in [
        (format!("http://{address}/{upstream}"), 404),
        (
            format!("http://{address}/run-{}/{upstream}", "0".repeat(32)),
            404,
        ),
        (format!("{}/_pleat/api/conversations", run.entrance()), 403),
    ] {
        assert_eq!(ask(url).await.unwrap_err().status(), Some(status));
    }
    assert_eq!(provider.requests(), 2);
}

#[tokio::test]
async fn a_model_on_this_machine_is_not_looked_for_on_the_teams() {
    let (team, provider) = (
        guarded().start().await,
        Provider::start(|_| Reply::say("Hello.")),
    );
    // The outbound proxy stands in for the network: the name is never looked up.
    let address = team.socket_address();
    let network = raw::serve(move |stream| raw::pipe(stream, address, b"")).await;
    let machine = member("http://pleat.test")
        .env("HTTP_PROXY", &format!("http://{network}"))
        .env("ANTHROPIC_BASE_URL", &provider.url());
    let run = machine.run(&["claude"]).await;
    let mut client = Client::new(Protocol::Anthropic, run.base_url()).header("x-pleat-token", ADA);
    client.ask("Hi.").await.unwrap();
    let prompt = provider.last_prompt();
    assert!(
        !prompt.system_text().contains("compress") && !prompt.headers.contains_key("x-pleat-token")
    );
    assert!(
        run.end()
            .await
            .1
            .ends_with("sent directly and not folded: 1\n")
    );
}

#[tokio::test]
async fn what_keeps_a_member_out_is_named_before_the_agent_starts() {
    let (mut team, stranger) = (
        guarded().start().await,
        Provider::start(|_| Reply::error(500)),
    );
    let refusal = async |machine: Machine| {
        let output = machine.command(&["run", "claude"]).output().await.unwrap();
        assert_eq!((output.status.code(), output.stdout.len()), (Some(1), 0));
        String::from_utf8(output.stderr).unwrap()
    };
    for (token, why) in [
        ("", "needs a token; put yours in PLEAT_TOKEN"),
        ("token-of-nobody-012345", "does not know your token"),
        ("token of nobody", "has a space"),
        (OPERATOR, "an operator's token"),
    ] {
        let said = refusal(member(&team.url).env("PLEAT_TOKEN", token)).await;
        assert!(said.contains(why) && !said.contains("nobody"), "{said}");
    }
    assert!(
        refusal(member(&stranger.url()))
            .await
            .contains("is not pleat")
    );
    assert!(!stranger.echoes()[0].headers.contains_key("x-pleat-token"));
    team.kill();
    assert!(refusal(member(&team.url)).await.contains("cannot reach"));
}
