CREATE TABLE documents (id INTEGER PRIMARY KEY, digest TEXT NOT NULL UNIQUE);
CREATE VIRTUAL TABLE terms USING fts5(text, content='', contentless_delete=1, tokenize='porter unicode61');
