-- Digests are 32 hexadecimal digits. Times are milliseconds since 1970.

-- Batches of events. `checksum` covers the id, the parent and the events.
CREATE TABLE nodes (
    id TEXT PRIMARY KEY,
    parent TEXT,
    conversation TEXT NOT NULL,
    time BIGINT NOT NULL,
    events TEXT NOT NULL,
    checksum TEXT NOT NULL,
    bill TEXT
);

-- How a request finds the node of a reply that it holds.
CREATE TABLE anchors (
    key TEXT PRIMARY KEY,
    node TEXT NOT NULL
);

-- Content, once for each digest.
CREATE TABLE parts (
    digest TEXT PRIMARY KEY,
    content TEXT NOT NULL
);

-- A path through the nodes that has no branch, and its running totals.
CREATE TABLE conversations (
    id TEXT PRIMARY KEY,
    tenant TEXT NOT NULL,
    label TEXT NOT NULL,
    upstream TEXT NOT NULL,
    model TEXT NOT NULL,
    adapter TEXT NOT NULL,
    opening TEXT,
    forked_from TEXT,
    head TEXT NOT NULL,
    -- While the head is a request with no reply, its parent: another request may take its place.
    retry_from TEXT,
    started BIGINT NOT NULL,
    updated BIGINT NOT NULL,
    requests BIGINT NOT NULL DEFAULT 0,
    folds BIGINT NOT NULL DEFAULT 0,
    sent_tokens BIGINT NOT NULL DEFAULT 0,
    cache_read_tokens BIGINT NOT NULL DEFAULT 0,
    output_tokens BIGINT NOT NULL DEFAULT 0,
    baseline_tokens BIGINT NOT NULL DEFAULT 0,
    cost DOUBLE PRECISION NOT NULL DEFAULT 0,
    baseline_cost DOUBLE PRECISION NOT NULL DEFAULT 0,
    dollars_saved DOUBLE PRECISION
);

CREATE INDEX conversations_by_recency ON conversations (tenant, updated);
