-- The format of the pleat that wrote the node.
ALTER TABLE nodes ADD COLUMN format BIGINT NOT NULL DEFAULT 1;
CREATE INDEX nodes_by_conversation ON nodes (conversation);
CREATE INDEX anchors_by_node ON anchors (node);

-- The node that a fork grows from. It belongs to the conversation `forked_from`.
ALTER TABLE conversations ADD COLUMN base TEXT;
UPDATE conversations SET base = (
    SELECT n.parent FROM nodes n WHERE n.conversation = conversations.id
    AND (SELECT p.conversation FROM nodes p WHERE p.id = n.parent) <> n.conversation LIMIT 1
);
UPDATE conversations SET forked_from = (SELECT conversation FROM nodes WHERE id = conversations.base);
CREATE INDEX conversations_by_origin ON conversations (forked_from);

ALTER TABLE conversations ADD COLUMN agent TEXT NOT NULL DEFAULT '';
ALTER TABLE conversations ADD COLUMN project TEXT NOT NULL DEFAULT '';
-- What the user has asked for in it, as a JSON list.
ALTER TABLE conversations ADD COLUMN controls TEXT;

-- The text of a part or a node that is too long for one transaction. Its own row then has none.
CREATE TABLE pieces (
    owner TEXT NOT NULL,
    number BIGINT NOT NULL,
    content TEXT NOT NULL,
    PRIMARY KEY (owner, number)
);

-- A conversation, node or part that is not there, but still has rows. While a node is being written,
-- `since` says when that began. At 0, the rows are to be swept away.
CREATE TABLE litter (
    id TEXT PRIMARY KEY,
    since BIGINT NOT NULL
);
CREATE INDEX litter_by_age ON litter (since);
