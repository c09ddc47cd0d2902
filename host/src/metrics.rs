//! Prometheus metrics. Each tenant has a set of its own, and sees no other. An operator sees all.
//!
//! A label's value is one of pleat's own words, or an adapter's or a tenant's name: never anything from
//! a request.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use pleat_engine::bill::Bill;
use prometheus::core::Collector;
use prometheus::proto::{LabelPair, MetricFamily};
use prometheus::{
    CounterVec, GaugeVec, HistogramOpts, HistogramVec, IntCounterVec, IntGauge, IntGaugeVec, Opts,
    Registry, TextEncoder,
};

use crate::adapters::report::Inventory;
use crate::sync::lock;

pub const MEDIA_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";
const SECONDS: [f64; 12] = [
    0.01, 0.05, 0.25, 1.0, 2.5, 5.0, 10.0, 20.0, 40.0, 80.0, 160.0, 600.0,
];
const NO_ADAPTER: &str = "none";

#[derive(Default)]
pub struct Tenants(Mutex<HashMap<String, Arc<Metrics>>>);

impl Tenants {
    pub fn of(&self, tenant: &str) -> Arc<Metrics> {
        let mut tenants = lock(&self.0);
        let new = || Arc::new(Metrics::new());
        tenants.entry(tenant.into()).or_insert_with(new).clone()
    }

    /// Every tenant's series, each with a `tenant` label.
    pub fn render(&self, adapters: &Inventory) -> String {
        let tenants: BTreeMap<_, _> = lock(&self.0).clone().into_iter().collect();
        let mut merged = BTreeMap::new();
        for (tenant, metrics) in tenants {
            let mut label = LabelPair::default();
            label.set_name("tenant".into());
            label.set_value(tenant);
            for mut family in metrics.registry.gather() {
                let mut series = family.take_metric();
                for one in &mut series {
                    one.set_label([one.get_label(), std::slice::from_ref(&label)].concat());
                }
                let family = merged.entry(family.name().to_owned()).or_insert(family);
                family.mut_metric().extend(series);
            }
        }
        render(merged.into_values().collect(), adapters)
    }
}

/// A request that has ended.
pub struct Ended<'a> {
    pub adapter: Option<&'a str>,
    pub outcome: &'static str,
    pub duration: Duration,
    pub not_folded: Option<&'static str>,
    pub is_fast: Option<bool>,
    pub folds: u32,
    pub bill: Option<&'a Bill>,
}

pub struct Metrics {
    registry: Registry,
    in_flight: IntGauge,
    requests: IntCounterVec,
    not_folded: IntCounterVec,
    parsed: IntCounterVec,
    durations: HistogramVec,
    rounds: IntCounterVec,
    folds: IntCounterVec,
    tokens: IntCounterVec,
    baseline_tokens: IntCounterVec,
    cost: CounterVec,
    baseline_cost: CounterVec,
    dollars_saved: GaugeVec,
    unpriced: IntCounterVec,
}

impl Metrics {
    fn new() -> Self {
        let registry = Registry::new();
        let counter = |name: &str, help: &str, labels: &[&str]| {
            add(&registry, IntCounterVec::new(Opts::new(name, help), labels))
        };
        let cost = |name: &str, help: &str| {
            add(
                &registry,
                CounterVec::new(Opts::new(name, help), &["adapter"]),
            )
        };
        let durations = HistogramOpts::new(
            "pleat_request_duration_seconds",
            "Time to the end of a reply, or to the headers of a relayed response.",
        );
        Self {
            in_flight: add(
                &registry,
                IntGauge::new(
                    "pleat_streams_in_flight",
                    "Requests that pleat is answering now.",
                ),
            ),
            requests: counter(
                "pleat_requests_total",
                "Client requests.",
                &["adapter", "outcome"],
            ),
            not_folded: counter(
                "pleat_not_folded_total",
                "Requests that pleat passed by.",
                &["reason"],
            ),
            parsed: counter(
                "pleat_parsed_total",
                "Requests that were parsed only at their end (fast), or whole (slow).",
                &["adapter", "path"],
            ),
            durations: add(
                &registry,
                HistogramVec::new(durations.buckets(SECONDS.into()), &["adapter"]),
            ),
            rounds: counter(
                "pleat_rounds_total",
                "Upstream responses that ended, hidden ones included.",
                &["adapter"],
            ),
            folds: counter("pleat_folds_total", "Blocks made.", &["adapter"]),
            tokens: counter(
                "pleat_tokens_total",
                "Tokens billed for the responses that ended.",
                &["adapter", "kind"],
            ),
            baseline_tokens: counter(
                "pleat_baseline_tokens_total",
                "Input tokens that would have been sent without pleat (an estimate).",
                &["adapter"],
            ),
            cost: cost("pleat_cost_tokens_total", "Cost, in uncached input tokens."),
            baseline_cost: cost(
                "pleat_baseline_cost_tokens_total",
                "Cost without pleat, in uncached input tokens (an estimate).",
            ),
            dollars_saved: add(
                &registry,
                GaugeVec::new(
                    Opts::new(
                        "pleat_saved_dollars",
                        "Saved where the price is known (an estimate). Negative if pleat cost more.",
                    ),
                    &["adapter"],
                ),
            ),
            unpriced: counter(
                "pleat_unpriced_requests_total",
                "Requests whose model's price is unknown.",
                &["adapter"],
            ),
            registry,
        }
    }

    pub fn begin(&self) {
        self.in_flight.inc();
    }

    pub fn end(&self, ended: Ended) {
        let adapter = ended.adapter.unwrap_or(NO_ADAPTER);

        let count = |counter: &IntCounterVec, labels: &[&str], amount: u32| {
            counter.with_label_values(labels).inc_by(amount.into());
        };
        count(&self.requests, &[adapter, ended.outcome], 1);
        count(&self.folds, &[adapter], ended.folds);
        if let Some(is_fast) = ended.is_fast {
            count(
                &self.parsed,
                &[adapter, if is_fast { "fast" } else { "slow" }],
                1,
            );
        }
        if let Some(reason) = ended.not_folded {
            count(&self.not_folded, &[reason], 1);
        }
        let durations = self.durations.with_label_values(&[adapter]);
        durations.observe(ended.duration.as_secs_f64());
        if let Some(bill) = ended.bill {
            count(&self.rounds, &[adapter], bill.rounds);
            let tokens = |kind, amount| count(&self.tokens, &[adapter, kind], amount);
            tokens("input", bill.usage.input);
            tokens("cache_read", bill.usage.cache_read);
            tokens("cache_write", bill.usage.cache_write);
            tokens("output", bill.usage.output);
            count(&self.baseline_tokens, &[adapter], bill.baseline_tokens);
            self.cost.with_label_values(&[adapter]).inc_by(bill.cost);
            let baseline_cost = self.baseline_cost.with_label_values(&[adapter]);
            baseline_cost.inc_by(bill.baseline_cost);
            match bill.dollars_saved {
                Some(dollars) => self
                    .dollars_saved
                    .with_label_values(&[adapter])
                    .add(dollars),
                None => count(&self.unpriced, &[adapter], 1),
            }
        }
        self.in_flight.dec();
    }

    /// How many requests were passed by, for each reason.
    pub fn not_folded(&self) -> BTreeMap<String, u64> {
        let families = self.not_folded.collect();
        let series = families.iter().flat_map(|family| family.get_metric());
        series
            .map(|one| {
                (
                    one.get_label()[0].value().into(),
                    one.get_counter().get_value() as u64,
                )
            })
            .collect()
    }

    pub fn render(&self, adapters: &Inventory) -> String {
        render(self.registry.gather(), adapters)
    }
}

/// In Prometheus's text format, with the state of the adapters.
fn render(families: Vec<MetricFamily>, adapters: &Inventory) -> String {
    let present = Registry::new();
    let health = Opts::new(
        "pleat_adapter_health",
        "1 for the state that each adapter is in.",
    );
    let health = add(&present, IntGaugeVec::new(health, &["adapter", "health"]));
    let faults = Opts::new(
        "pleat_adapter_faults_total",
        "Calls in which an adapter failed.",
    );
    let faults = add(&present, IntCounterVec::new(faults, &["adapter"]));
    for adapter in &adapters.adapters {
        let state = serde_json::json!(adapter.health);
        let labels = [adapter.name.as_str(), state.as_str().unwrap_or_default()];
        health.with_label_values(&labels).set(1);
        faults
            .with_label_values(&labels[..1])
            .inc_by(adapter.faults);
    }
    TextEncoder::new()
        .encode_to_string(&[families, present.gather()].concat())
        .expect("gathered families are named and not empty")
}

fn add<T: Collector + Clone + 'static>(registry: &Registry, metric: prometheus::Result<T>) -> T {
    let metric = metric.expect("the names are valid");
    registry
        .register(Box::new(metric.clone()))
        .expect("the names are distinct");
    metric
}
