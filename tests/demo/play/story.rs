//! An afternoon's work on a made-up billing service.

#[derive(Clone, Copy)]
pub struct Summary {
    pub topic: &'static str,
    pub text: &'static str,
}

/// One task: a failing test, some reading, and a fix in the first of the files.
pub struct Chapter {
    pub prompt: &'static str,
    pub module: &'static str,
    pub failure: &'static str,
    pub files: &'static [&'static str],
    pub finding: &'static str,
    pub edit: (&'static str, &'static str),
    pub closing: &'static str,
    pub summary: Summary,
}

pub const QUESTION: &str =
    "For the release notes: which invoice showed the rounding bug, and by how much?";
pub const FACT: &str = "INV-20417";
pub const ANSWER: &str = "INV-20417: it came to 1,284.06 instead of 1,284.03, three cents over.";

pub const MERGED: Summary = Summary {
    topic: "Money, webhooks and the monthly report",
    text: "Three fixes, all tested. Tax is rounded once per invoice (invoice/total.rs). Webhook retries keep their idempotency key (webhook/retry.rs). The monthly report loads customers in one query (report/monthly.rs).",
};

pub const CHAPTERS: [Chapter; 7] = [
    Chapter {
        prompt: "Get the billing service ready for release. Start with the invoices that are a few cents off.",
        module: "invoice",
        failure: "FAILED sums_many_lines: invoice total mismatch for INV-20417: expected 1284.03, got 1284.06",
        files: &[
            "total", "line", "tax", "discount", "currency", "render", "tests",
        ],
        finding: "Tax is rounded on every line, so the error adds up.",
        edit: (
            "lines.map(|line| round(line.tax())).sum()",
            "round(lines.map(Line::tax).sum())",
        ),
        closing: "Fixed: tax is now rounded once, on the invoice's total.",
        summary: Summary {
            topic: "Invoice rounding",
            text: "Totals drifted by cents because tax was rounded on each line. invoice/total.rs now rounds once, on the sum. `cargo test invoice` passes. Invoices that were already issued are unchanged.",
        },
    },
    Chapter {
        prompt: "Some customers were charged twice when a webhook timed out. Find out why.",
        module: "webhook",
        failure: "FAILED retry_is_idempotent: expected 1 charge, found 2",
        files: &[
            "retry",
            "queue",
            "deliver",
            "signature",
            "backoff",
            "store",
            "events",
            "tests",
        ],
        finding: "Each attempt makes a new idempotency key, so a retry looks like a new charge.",
        edit: ("let key = Key::random();", "let key = Key::of(event.id);"),
        closing: "Retries now reuse the event's key, and the gateway drops the duplicate.",
        summary: Summary {
            topic: "Double charges on retry",
            text: "webhook/retry.rs made a new idempotency key for each attempt. The key now comes from the event's id. Back-off and signing were read and are fine. Open: refunds for those who were charged twice.",
        },
    },
    Chapter {
        prompt: "The monthly report takes four minutes. Speed it up.",
        module: "report",
        failure: "FAILED stays_within_query_budget: 18,204 queries, budget 20",
        files: &["monthly", "query", "rows", "group", "cache", "tests"],
        finding: "It looks each customer up inside the loop.",
        edit: (
            "db.customer(row.customer_id)?",
            "&customers[&row.customer_id]",
        ),
        closing: "Customers are loaded once. The report now makes 3 queries.",
        summary: Summary {
            topic: "Slow monthly report",
            text: "report/monthly.rs ran one query for each customer. They are now loaded up front: 18,204 queries became 3, with the same output.",
        },
    },
    Chapter {
        prompt: "Subscriptions that start on the 31st skip February. Fix the renewal dates.",
        module: "renewal",
        failure: "FAILED renews_at_month_end: expected Feb 28, got Mar 3",
        files: &[
            "schedule", "calendar", "plan", "trial", "prorate", "notify", "clock", "jobs", "tests",
        ],
        finding: "The date overflows into March, and stays on the 3rd from then on.",
        edit: (
            "last_renewal.add_months(1)",
            "started.add_months_clamped(period)",
        ),
        closing: "Renewals count from the start date, clamped to each month's last day.",
        summary: Summary {
            topic: "Renewals at month end",
            text: "Adding a month to Jan 31 overflowed. renewal/schedule.rs now counts from the start date and clamps to the month's end. Proration uses the same dates. Leap years are tested.",
        },
    },
    Chapter {
        prompt: "The CSV export breaks on names with commas.",
        module: "export",
        failure: "FAILED round_trips_names: row 12 has 9 fields, expected 8",
        files: &[
            "csv", "columns", "stream", "locale", "filter", "upload", "tests",
        ],
        finding: "Fields are joined by hand, with no quoting.",
        edit: (
            "out.write_all(fields.join(\",\").as_bytes())?",
            "writer.write_record(&fields)?",
        ),
        closing: "The export goes through the csv crate now, which quotes what needs it.",
        summary: Summary {
            topic: "CSV quoting",
            text: "export/csv.rs joined fields by hand. It now uses csv::Writer, so commas, quotes and newlines survive. The column order is unchanged.",
        },
    },
    Chapter {
        prompt: "A revoked API key keeps working for a while. It should stop at once.",
        module: "auth",
        failure: "FAILED revoked_key_is_refused: expected 401, got 200",
        files: &[
            "revoke",
            "cache",
            "keys",
            "scopes",
            "middleware",
            "audit",
            "limits",
            "tests",
        ],
        finding: "Keys are cached for an hour, and revoking one leaves the cache alone.",
        edit: ("db.revoke(id)?;", "db.revoke(id)?;\ncache.evict(id);"),
        closing: "Revoking a key now evicts it from the cache.",
        summary: Summary {
            topic: "Revoked keys",
            text: "The key cache outlived revocation by up to an hour. auth/revoke.rs now evicts the key. The audit log already recorded revocations.",
        },
    },
    Chapter {
        prompt: "The refunds migration locks the payments table. Make it safe to run live.",
        module: "migrate",
        failure: "FAILED takes_no_long_lock: payments was locked for 41 s",
        files: &["refunds", "runner", "locks", "schema", "backfill", "tests"],
        finding: "The index is built while the table is locked.",
        edit: (
            "CREATE INDEX refunds_by_payment",
            "CREATE INDEX CONCURRENTLY refunds_by_payment",
        ),
        closing: "The index is built concurrently, so writes carry on.",
        summary: Summary {
            topic: "Refunds migration",
            text: "migrate/refunds.rs now builds its index concurrently, and no longer blocks writes.",
        },
    },
];
