//! The rules that keep the tree in order.

use std::collections::{BTreeMap, BTreeSet};

use regex::Regex;

use crate::support::files::tree;
use crate::support::repository;

/// The row of each folder of `src/` in the architecture page's table, counted from the top.
fn rows() -> BTreeMap<String, usize> {
    let page = std::fs::read_to_string(repository().join("docs/architecture.md")).unwrap();
    let folder = Regex::new(r"`src/(\w+)/`").unwrap();
    let cells =
        page.lines().filter(|it| it.starts_with("| `src/")).filter_map(|it| it.split('|').nth(1));
    let folders = |(row, cell)| folder.captures_iter(cell).map(move |it| (it[1].to_owned(), row));
    cells.enumerate().flat_map(folders).collect()
}

#[test]
fn imports_point_down_the_table_of_the_architecture_page() {
    let rows = rows();
    // A module of one file, such as git.rs, lies below the table.
    let row = |module: &str| match repository().join("src").join(module).is_dir() {
        true => *rows.get(module).unwrap_or_else(|| panic!("the table lacks src/{module}/")),
        false => usize::MAX,
    };
    let import = Regex::new(r"\bcrate::(\w+|\{[^;]*\};)").unwrap();
    let first_name = Regex::new(r"(?:^|[{,])\s*(\w+)(?:::\{[^}]*\})?").unwrap();

    let (mut imports, mut wrong) = (BTreeSet::new(), Vec::new());
    for (path, bytes) in tree(&repository().join("src")) {
        let (module, text) = (path.split(['/', '.']).next().unwrap(), String::from_utf8(bytes));
        // A unit test may take its data from a higher module.
        if path.ends_with("/tests.rs") || module == "main" {
            continue;
        }
        for found in import.captures_iter(&text.unwrap()) {
            for name in first_name.captures_iter(&found[1]) {
                imports.insert((module.to_owned(), name[1].to_owned()));
                if row(&name[1]) < row(module) {
                    wrong.push(format!("src/{path} imports {}", &name[1]));
                }
            }
        }
    }
    assert!(imports.contains(&("cli".to_owned(), "commands".to_owned())));
    // Within a row, too, imports go one way.
    let mutual = imports.iter().filter(|(a, b)| a < b && imports.contains(&(b.clone(), a.clone())));
    wrong.extend(mutual.map(|(a, b)| format!("{a} and {b} import each other")));
    assert_eq!(wrong, Vec::<String>::new());
}
