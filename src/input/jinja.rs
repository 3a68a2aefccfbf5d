//! A limit on how deep a template's expressions go. Jinja compiles them by recursion, and a stack
//! that overflows ends the process.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::regex;

/// Operators, filters and calls in one tag, or `elif` branches in one template.
pub const MOST_OPERATIONS: usize = 1000;

/// The start of the first tag that goes beyond the limit.
pub fn too_deep(template: &str) -> Option<Range<usize>> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        let source = r#"(?s)"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|\}\}|%\}|[-+*/%~|.(\[{}]|\b(?:and|or|not|if|is|in|elif)\b"#;
        regex(source)
    });
    let (mut at, mut branches) = (0, 0);
    while let Some(start) = template[at..].find('{').map(|offset| at + offset) {
        at = start + 1;
        if !template[at..].starts_with(['{', '%']) {
            continue;
        }
        let (mut operations, mut braces) = (0, 0);
        let inside = at + 1;
        at = template.len();
        for token in TOKEN.find_iter(&template[inside..]) {
            match token.as_str() {
                "}}" | "%}" if braces <= 0 => {
                    at = inside + token.end();
                    break;
                }
                "{" => braces += 1,
                "}" | "}}" => braces -= token.len() as isize,
                "elif" => branches += 1,
                text => operations += usize::from(!text.starts_with(['"', '\''])),
            }
        }
        if operations.max(branches) > MOST_OPERATIONS {
            return Some(start..inside);
        }
    }
    None
}
