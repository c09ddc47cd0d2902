//! Tables for the rules, and seeded properties for the reader, the splicer and the framer.

mod framing;
mod json;
mod text;
