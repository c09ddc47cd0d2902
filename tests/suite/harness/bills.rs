//! What the simulator billed, against what pleat reported.

use pleat_sim::Usage;
use serde_json::Value;

/// In uncached input tokens.
pub fn cost(usage: Usage, [read, write, output]: [f64; 3]) -> f64 {
    usage.uncached as f64
        + read * usage.cache_read as f64
        + write * usage.cache_write as f64
        + output * usage.output as f64
}

/// The reported saving is within 15% of the measured one, or within 3% of the bill.
#[track_caller]
pub fn assert_true_saving(totals: &Value, with: f64, without: f64) {
    let total = |name: &str| totals[name].as_f64().unwrap();
    let (reported, measured) = (total("baseline_cost") - total("cost"), without - with);
    let figures = format!(
        "{with:.0} with pleat and {without:.0} without: {measured:.0} saved, {reported:.0} reported"
    );
    println!("{figures}");
    assert!(
        (total("cost") - with).abs() < with / 100.0,
        "{totals}: {figures}"
    );
    let allowed = f64::max(0.15 * measured.abs(), 0.03 * with);
    assert!((reported - measured).abs() <= allowed, "{figures}");
}
