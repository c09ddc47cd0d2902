CREATE INDEX uses_by_part ON uses (part);

-- The index is filled anew, in shards, as parts are searched for.
DROP TABLE terms;
DROP TABLE documents;

-- Passage number `passage` of the `passages` that a part's terms are cut into.
CREATE TABLE documents (
    id INTEGER PRIMARY KEY,
    digest TEXT NOT NULL,
    passage BIGINT NOT NULL,
    passages BIGINT NOT NULL,
    UNIQUE (digest, passage)
);

-- The shards that still hold terms of deleted documents.
CREATE TABLE unscrubbed (shard INTEGER PRIMARY KEY);
