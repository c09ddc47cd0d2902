CREATE TABLE journal_format (version BIGINT NOT NULL);

CREATE TABLE documents (
    id BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    digest TEXT NOT NULL UNIQUE
);

-- A document in overlapping passages. `length` counts the terms of the whole document.
CREATE TABLE terms (
    document BIGINT NOT NULL REFERENCES documents ON DELETE CASCADE,
    length BIGINT NOT NULL,
    passage TSVECTOR NOT NULL
);

-- A search always names its documents, so its cost follows one conversation and not the database.
CREATE INDEX terms_by_document ON terms (document);

-- The dictionary drops words such as "not" and "if", which matter in code.
CREATE FUNCTION stem(term TEXT) RETURNS TEXT LANGUAGE sql IMMUTABLE
    AS $$ SELECT coalesce((ts_lexize('pg_catalog.english_stem', term))[1], term) $$;
