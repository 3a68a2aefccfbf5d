//! Sets of versions: `12.4`, `>=8.0, <11`, `5.1 || 6`, `*`.

use std::cmp::Ordering::{self, Equal, Greater, Less};
use std::fmt;
use std::str::FromStr;

use super::Version;
use crate::input::serde_as_string;

const OPERATORS: [(&str, &[Ordering]); 7] = [
    (">=", &[Greater, Equal]),
    ("<=", &[Less, Equal]),
    ("!=", &[Less, Greater]),
    ("==", &[Equal]),
    (">", &[Greater]),
    ("<", &[Less]),
    ("=", &[Equal]),
];

/// A bound compares only the parts written, so `<=7.5` holds 7.5.18.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Range {
    alternatives: Vec<Vec<Bound>>,
    text: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Bound {
    accepted: &'static [Ordering],
    version: Version,
}

impl Range {
    pub fn contains(&self, version: &Version) -> bool {
        let holds = |bound: &Bound| bound.accepted.contains(&version.cmp_written(&bound.version));
        self.alternatives.iter().any(|bounds| bounds.iter().all(holds))
    }

    /// Whether some version that starts with `prefix` may be in the range: `7` may be `>=7.4`.
    pub fn admits_prefix(&self, prefix: &Version) -> bool {
        // `>7.4` does not hold the version that it names, but it holds the next one.
        let and_next = |bound: &Bound| {
            let mut parts = bound.version.parts().to_vec();
            if let Some(last) = parts.last_mut() {
                *last = last.saturating_add(1);
            }
            [bound.version.clone(), Version::from_parts(&parts)]
        };
        let mut candidates = self.alternatives.iter().flatten().flat_map(and_next);
        self.contains(prefix) || candidates.any(|it| it.starts_with(prefix) && self.contains(&it))
    }

    /// The lowest version that a bound names and the range holds.
    pub fn lowest(&self) -> Option<&Version> {
        let named = self.alternatives.iter().flatten().map(|bound| &bound.version);
        named.filter(|version| self.contains(version)).min()
    }
}

impl FromStr for Range {
    type Err = String;

    fn from_str(input: &str) -> Result<Self, String> {
        let bound = |term: &str| {
            let term = term.trim();
            let (accepted, version) = OPERATORS
                .iter()
                .find_map(|(sign, accepted)| Some((*accepted, term.strip_prefix(sign)?)))
                .unwrap_or((&[Equal], term));
            let version = version.trim_end_matches(".*").trim_end_matches(".x").parse().ok()?;
            Some(Bound { accepted, version })
        };
        let alternative = |text: &str| match text.trim() {
            "*" => Some(Vec::new()),
            // "7,5" is a decimal comma far more often than two versions at once.
            text if text.contains(',') && !text.contains(['<', '>', '!']) => None,
            text => text.split(',').map(bound).collect(),
        };
        let alternatives = input.split("||").map(alternative).collect::<Option<_>>();
        let bad =
            || format!("`{input}` is not a version or range; write \"12.4\" or \">=8.0, <11\"");
        Ok(Self { alternatives: alternatives.ok_or_else(bad)?, text: input.trim().to_owned() })
    }
}

impl fmt::Display for Range {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.text)
    }
}

serde_as_string!(Range, "range");

#[cfg(test)]
mod tests {
    use super::*;

    fn holds(range: &str, version: &str) -> bool {
        range.parse::<Range>().unwrap().contains(&version.parse().unwrap())
    }

    #[test]
    fn a_bound_compares_only_what_it_writes() {
        assert!(holds("<=7.5", "7.5.18"));
        assert!(!holds(">7.5", "7.5.18"));
        assert!(holds(">=8.0, <11", "10.2.89"));
        assert!(!holds(">=8.0, <11", "11.0.3"));
        assert!(holds("12.4", "12.4.1") && !holds("12.4", "12.9.0"));
        assert!(holds("5.1 || 6", "6.0") && !holds("5.1 || 6", "5.0"));
        assert!(holds("*", "1"));
    }

    #[test]
    fn a_prefix_is_admitted_if_any_of_its_versions_fits() {
        let admits =
            |range: &&str| range.parse::<Range>().unwrap().admits_prefix(&"7".parse().unwrap());
        assert!([">=7.4", ">7.4", ">7.4.1, <8", "7.6"].iter().all(admits));
        assert!(![">7", "<7", "<=6", ">7.4, <7.5", "8"].iter().any(admits));
    }

    #[test]
    fn refuses_what_is_no_range() {
        for text in ["", ">=", "7,5", "~1", ">=8.0 <11"] {
            assert!(text.parse::<Range>().is_err(), "{text}");
        }
    }
}
