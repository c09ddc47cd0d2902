//! The host's top-level modules stand in floors, and each imports only from those below it.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// The modules on each line of the architecture page's picture, from the top floor down.
fn floors() -> Vec<Vec<String>> {
    let page = fs::read_to_string(Path::new(ROOT).join("docs/architecture.md")).unwrap();
    let picture = page.split_once("## Floors").unwrap().1.split("```").nth(1);
    let modules = |line: &str| {
        let names = line.split_once('|')?.0.split_whitespace();
        Some(names.map(str::to_owned).collect())
    };
    picture.unwrap().lines().filter_map(modules).collect()
}

fn source(path: &Path) -> String {
    match fs::read_dir(path) {
        Ok(entries) => entries
            .map(|entry| source(&entry.unwrap().path()))
            .collect(),
        Err(_) if path.extension().is_some_and(|it| it == "rs") => {
            fs::read_to_string(path).unwrap()
        }
        Err(_) => String::new(),
    }
}

/// The first name after each `crate::`, or each name if a group follows it.
fn imports(code: &str) -> BTreeSet<&str> {
    let words = |text| str::split(text, |c: char| !c.is_alphanumeric() && c != '_');
    let mut names = BTreeSet::new();
    for path in code.split("crate::").skip(1) {
        match path.strip_prefix('{') {
            Some(group) => names.extend(words(group.split(';').next().unwrap())),
            None => names.extend(words(path).next()),
        }
    }
    names
}

#[test]
fn each_module_imports_only_from_the_floors_below() {
    let floors = floors();
    let floor_of = |name: &str| {
        floors
            .iter()
            .position(|floor| floor.iter().any(|it| it == name))
    };
    let mut checked = 0;
    for entry in fs::read_dir(Path::new(ROOT).join("host/src")).unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_stem().unwrap().to_str().unwrap();
        let floor = floor_of(name).unwrap_or_else(|| panic!("the picture lacks {name}"));
        let code = source(&path);
        assert!(
            !code.contains("super::super"),
            "{name} must import through `crate`"
        );
        for import in imports(&code).into_iter().filter(|&import| import != name) {
            if let Some(imported) = floor_of(import) {
                assert!(
                    imported > floor,
                    "{name} imports {import}, which is not below it"
                );
                assert!(
                    import != "server" || name == "cli",
                    "{name} imports the server"
                );
                checked += 1;
            }
        }
    }
    assert!(checked > 30, "only {checked} imports were found");
}
