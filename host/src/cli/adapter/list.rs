//! Shows all adapters, or one.

use std::net::SocketAddr;

use serde_json::json;

use super::{Shelf, say};
use crate::adapters::report::{AdapterReport, Inventory, WithheldRoute};
use crate::adapters::{Adapter, Registry, short};
use crate::launcher;

pub async fn all(shelf: &Shelf<'_>, proxy: SocketAddr, json: bool) -> anyhow::Result<()> {
    let report: Inventory = match launcher::ask(proxy, "/_pleat/api/adapters").await {
        Ok(report) => {
            eprintln!("From the proxy at {proxy}:");
            report
        }
        Err(error) => {
            eprintln!(
                "No report from a proxy at {proxy} ({}). From {}:",
                error.root_cause(),
                shelf.folder.display()
            );
            Registry::survey(shelf.runtime.clone(), shelf.folder).await?
        }
    };
    if json {
        say(serde_json::to_string_pretty(&report)?);
        return Ok(());
    }
    let heading = ["NAME", "VERSION", "DIGEST", "SOURCE", "HEALTH", "ROUTES"].map(str::to_owned);
    let rows: Vec<_> = [heading]
        .into_iter()
        .chain(report.adapters.iter().map(row))
        .collect();
    let width = |column: usize| rows.iter().map(|row| row[column].len()).max().unwrap_or(0);
    for row in &rows {
        let cells = row
            .iter()
            .enumerate()
            .map(|(column, cell)| format!("{cell:0$}  ", width(column)));
        say(cells.collect::<String>().trim_end());
    }
    report.adapters.iter().for_each(print_remarks);
    Ok(())
}

fn row(adapter: &AdapterReport) -> [String; 6] {
    let cell = |text: Option<&str>| text.unwrap_or("-").to_owned();
    [
        adapter.name.escape_debug().to_string(),
        cell(adapter.version.as_deref()),
        cell(adapter.digest.as_deref().map(short)),
        cell(json!(adapter.source).as_str()),
        cell(json!(adapter.health).as_str()),
        adapter.routes.join(" "),
    ]
}

fn print_remarks(adapter: &AdapterReport) {
    let name = adapter.name.escape_debug();
    let remark = |words: &str| say(format_args!("\n{name}: {words}"));
    adapter.last_error.as_deref().map(remark);
    for WithheldRoute { route, owner } in &adapter.withheld_routes {
        remark(&format!("{route} belongs to {owner}"));
    }
    if adapter.is_candidate {
        remark("serves only the requests that name it");
    }
    let others = (adapter.kept.iter()).filter(|digest| Some(*digest) != adapter.digest.as_ref());
    let others: Vec<_> = others.map(|digest| short(digest)).collect();
    if !others.is_empty() {
        remark(&format!("also keeps {}", others.join(" ")));
    }
    if let Some(shadow) = &adapter.shadow {
        remark(&format!(
            "differed from {} in {} of {} exchanges ({} more were skipped)",
            shadow.of, shadow.differed, shadow.compared, shadow.skipped
        ));
        for difference in &shadow.differences {
            say(format_args!("  {difference}"));
        }
        if let Some(folder) = &shadow.fixtures {
            say(format_args!(
                "  those exchanges are saved in {}",
                folder.display()
            ));
        }
    }
}

pub fn one(adapter: &Adapter, bytes: usize, json: bool) {
    let description = adapter.description();
    let facts = [
        ("name", json!(description.name)),
        ("version", json!(description.version)),
        ("protocol", json!(description.protocol)),
        ("digest", json!(adapter.digest())),
        ("bytes", json!(bytes)),
        ("routes", adapter.routes().collect()),
        ("headers", json!(description.headers)),
        ("query_keys", json!(description.query_keys)),
    ];
    if json {
        return say(format_args!("{:#}", serde_json::Value::from_iter(facts)));
    }
    for (label, value) in &facts {
        let values = value
            .as_array()
            .map_or(std::slice::from_ref(value), Vec::as_slice);
        let words: Vec<_> = values
            .iter()
            .map(|it| it.as_str().map_or_else(|| it.to_string(), str::to_owned))
            .collect();
        let words = if words.is_empty() {
            "-".to_owned()
        } else {
            words.join(" ")
        };
        say(format_args!("{label:<11} {words}"));
    }
}
