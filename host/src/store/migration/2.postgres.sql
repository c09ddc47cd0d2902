CREATE INDEX uses_by_part ON uses (part);

-- Passage number `passage` of the `passages` that a part's terms are cut into.
ALTER TABLE documents
    ADD COLUMN passage BIGINT NOT NULL DEFAULT 0,
    ADD COLUMN passages BIGINT NOT NULL DEFAULT 1,
    DROP CONSTRAINT documents_digest_key,
    ADD UNIQUE (digest, passage);

ALTER TABLE journal_format ADD COLUMN deletions BIGINT NOT NULL DEFAULT 0;

-- Turns take no lock against deletion. If the two cross, one of these fails the later, which tries again.
ALTER TABLE uses ADD FOREIGN KEY (part) REFERENCES parts DEFERRABLE INITIALLY DEFERRED NOT VALID;
ALTER TABLE documents ADD FOREIGN KEY (digest) REFERENCES parts ON DELETE CASCADE NOT VALID;
ALTER TABLE conversations ADD FOREIGN KEY (forked_from) REFERENCES conversations DEFERRABLE INITIALLY DEFERRED NOT VALID;

CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE '%', TG_ARGV[0]; END $$;
