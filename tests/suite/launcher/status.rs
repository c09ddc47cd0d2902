//! `pleat status`

use pleat_sim::{Client, Protocol, Provider, Reply};

use super::Machine;
use crate::harness::Pleat;

#[tokio::test]
async fn status_shows_the_proxy_the_store_and_settings_that_are_not_in_force() {
    let machine = Machine(Machine::new().0.config(""));
    let said = machine.says(&["status"]).await;
    assert!(
        said.contains("not running") && said.contains(" MB") && !said.contains("prune"),
        "{said}"
    );

    let run = machine.run(&["claude"]).await;
    let running = format!(
        "running at http://{}/_pleat/; runs that use it: 1",
        run.proxy_address()
    );
    let said = machine.says(&["status"]).await;
    assert!(said.contains(&running), "{said}");

    machine.write("config.toml", "adapters.memory_mb = 64");
    for command in ["status", "doctor"] {
        let complains = async || {
            let output = machine.command(&[command]).output().await.unwrap();
            (!output.status.success()).then(|| String::from_utf8(output.stdout).unwrap())
        };
        let said = crate::harness::eventually("a complaint", complains).await;
        assert!(said.contains("`adapters` applies only after"), "{said}");
    }
}

#[tokio::test]
async fn an_operator_gets_each_tenants_totals() {
    let [ada, operator] = ["token-of-ada-0123456789", "token-of-the-operator"];
    let team = Pleat::launch()
        .env("PLEAT_TOKENS", format!("ada={ada}"))
        .env("PLEAT_OPERATOR_TOKENS", format!("ops={operator}"));
    let (team, provider) = (
        team.start().await,
        Provider::start(|_| Reply::say("Hello.")),
    );
    let mut client =
        Client::new(Protocol::Chat, team.to(&provider.url())).header("x-pleat-token", ada);
    client.ask("Hi.").await.unwrap();
    for (token, sees_totals) in [(operator, true), (ada, false)] {
        let machine = Machine::new().env("PLEAT_TOKEN", token);
        let said = machine.says(&["status", "--team", &team.url]).await;
        assert!(said.contains("is running at"), "{said}");
        assert_eq!(
            said.contains("ada: conversations 1, requests 1, folds 0"),
            sees_totals,
            "{said}"
        );
    }
}
