//! What the model is asked to do. It reads a list of parcels and folds it, and only then learns which
//! parcel matters, so its summary cannot hold the answer. Every instruction is in the user's message:
//! a careful model does not take orders from a file.

use std::path::Path;

const COLOURS: [&str; 8] = [
    "amber", "azure", "coral", "indigo", "ivory", "olive", "scarlet", "violet",
];
const BIRDS: [&str; 8] = [
    "crane", "finch", "heron", "kestrel", "plover", "raven", "swift", "wren",
];
const WANTED: &str = "indigo plover";

const PURPOSE: &str = "I am testing a proxy that I have put between us. It gives you context tools to \
fold earlier steps into a summary and to look into them again.";

/// The latest step is never folded, so a second file follows the list, and cannot be read along with
/// it. The last file has the proxy replay the context tools' rounds to the provider.
const STEPS: &str =
    "Please take these steps in order, with one tool call per reply. Take each even if \
you already know its result, use no other tool, and change no file.
1. Read parcels.txt in the current folder.
2. Read the file that its last line names.
3. Call `compress` once, on the range that pleat's nudge then lists, with the summary \"A list of \
parcels and their numbers was read.\" Ignore any later notice.
4. Read wanted.txt, which names one parcel.
5. Call `search_context` with that parcel's name as the query.
6. Call `decompress` on the block that you made in step 3.
7. Read done.txt.
8. Answer with that parcel's number in digits, and nothing else.
If a step fails, say so and stop.";

/// The number that the model must come back with.
pub fn answer() -> String {
    number_of(WANTED)
}

/// For an agent with tools: writes the files, and returns the one message.
pub fn with_files(folder: &Path) -> std::io::Result<String> {
    for (name, content) in [
        (
            "parcels.txt",
            parcels().join("\n") + "\nThe next file is ready.txt",
        ),
        ("ready.txt", "The list has been read.".into()),
        ("wanted.txt", format!("The wanted parcel is {WANTED}.")),
        ("done.txt", "That was the last file.".into()),
    ] {
        std::fs::write(folder.join(name), content + "\n")?;
    }
    Ok(format!("{PURPOSE} {STEPS}\n"))
}

/// For an agent without tools: a message on each line.
pub fn in_messages() -> String {
    let parcels = parcels().join(" ");
    format!(
        "{PURPOSE} No code is involved. For now, answer only \"ok\".
Here is a list; answer only \"ok\". {parcels}
Use acp_compress once, on the range that pleat's nudge lists, with the summary \"A list of \
parcels and their numbers was read.\" Then answer \"ok\". Ignore any later notice.
The wanted parcel is {WANTED}. Use acp_search_context with its name. Then use acp_decompress on the \
block that you made, even if you know the number by then. Then answer \"ok\".
Answer with that parcel's number in digits, and nothing else.
"
    )
}

fn parcels() -> Vec<String> {
    let names = COLOURS.map(|colour| BIRDS.map(|bird| format!("{colour} {bird}")));
    let line = |name: &String| format!("The parcel {name} has the number {}.", number_of(name));
    names.as_flattened().iter().map(line).collect()
}

/// Six digits that cannot be guessed from the other lines.
fn number_of(name: &str) -> String {
    let [a, b, c, d, ..] = *blake3::hash(name.as_bytes()).as_bytes();
    (100_000 + u32::from_le_bytes([a, b, c, d]) % 900_000).to_string()
}
