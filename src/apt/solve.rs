//! Chooses what `apt-get install --no-install-recommends` would add to a base image.
//!
//! Like apt it is greedy. Each name has one candidate version. A dependency takes the first
//! alternative that can be installed, and a package of the base that is in the way is upgraded.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::{Index, Package, Relation};
use crate::input::{did_you_mean, some_of};

const PRIORITIES: [&str; 5] = ["required", "important", "standard", "optional", "extra"];
/// Packages that one list may try. The largest real lists take a few thousand.
const MOST_STEPS: usize = 100_000;

type ByName<'a> = BTreeMap<&'a str, &'a Package<'a>>;

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Unsolvable {
    message: String,
    /// The packages whose versions had a part in it.
    pub involved: BTreeSet<String>,
}

impl Unsolvable {
    fn new<'a>(message: String, involved: impl IntoIterator<Item = &'a str>) -> Self {
        Self { message, involved: involved.into_iter().map(str::to_owned).collect() }
    }
}

pub struct Solver<'a> {
    index: &'a Index<'a>,
    installed: ByName<'a>,
    /// Versions to take in place of the archive's, which may no longer list them.
    held: ByName<'a>,
    /// The providers among those two.
    providers: BTreeMap<&'a str, Vec<&'a str>>,
}

impl<'a> Solver<'a> {
    pub fn new(
        index: &'a Index<'a>,
        installed: &'a [Package<'a>],
        held: impl IntoIterator<Item = &'a Package<'a>>,
    ) -> Self {
        let installed: ByName = installed.iter().map(|it| (it.name, it)).collect();
        let held: ByName = held.into_iter().map(|it| (it.name, it)).collect();
        let mut providers: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
        for package in installed.values().chain(held.values()) {
            for provided in Relation::all(package.provides) {
                providers.entry(provided.name).or_default().push(package.name);
            }
        }
        Self { index, installed, held, providers }
    }

    /// The packages to install or upgrade. Each of `wanted` is `NAME` or `NAME=VERSION`.
    pub fn solve(&self, wanted: &[&str]) -> Result<Vec<&'a Package<'a>>, Unsolvable> {
        let asked = wanted.iter().map(|it| self.find(it)).collect::<Result<Vec<_>, _>>()?;
        let mut attempt = Attempt {
            solver: self,
            changes: BTreeMap::new(),
            avoided: BTreeSet::new(),
            alternatives: BTreeSet::new(),
            regret: None,
            steps: 0,
        };
        // An early choice among alternatives may stand in the way of a later need.
        while let Err(error) = attempt.run(&asked) {
            if !attempt.regret.take().is_some_and(|name| attempt.avoided.insert(name)) {
                return Err(error);
            }
        }
        Ok(attempt.changes.into_values().flatten().filter(|it| !self.is_installed(it)).collect())
    }

    fn is_installed(&self, package: &Package) -> bool {
        self.installed.get(package.name).is_some_and(|own| own.version == package.version)
    }

    fn candidate(&self, name: &str) -> Option<&'a Package<'a>> {
        let installed = self.installed.get(name).copied();
        let is_later = |it: &&Package| installed.is_none_or(|own| it.compare(own).is_gt());
        let held = self.held.get(name).copied().filter(is_later);
        let later = held.or_else(|| self.index.newest(name).filter(is_later));
        installed.filter(|own| own.is_on_hold()).or(later).or(installed)
    }

    /// The names that could meet a relation to `name`.
    fn bearers(&self, name: &'a str) -> impl Iterator<Item = &'a str> {
        let own = self.providers.get(name).into_iter().flatten();
        [name].into_iter().chain(own.chain(self.index.providers(name)).copied())
    }

    /// The candidates that meet `relation`, in apt's order of preference.
    fn solutions(&self, relation: &Relation<'a>) -> Vec<&'a Package<'a>> {
        let names = BTreeSet::from_iter(self.bearers(relation.name));
        let candidates = names.into_iter().filter_map(|name| self.candidate(name));
        let mut found = Vec::from_iter(candidates.filter(|it| it.meets(relation)));
        let rank = |it: &Package| {
            let priority = PRIORITIES.iter().position(|known| *known == it.priority);
            (it.name != relation.name, !it.is_essential, priority.unwrap_or(PRIORITIES.len()))
        };
        let number = |it: &Package| Reverse(self.index.first_mention(it.name));
        found.sort_by(|a, b| rank(a).cmp(&rank(b)).then_with(|| number(a).cmp(&number(b))));
        found
    }

    fn find(&self, wanted: &str) -> Result<&'a Package<'a>, Unsolvable> {
        let refuse = |message: String| Unsolvable::new(message, []);
        if let Some((name, version)) = wanted.split_once('=') {
            let known = [&self.installed, &self.held].map(|known| known.get(name).copied());
            let all = Vec::from_iter(known.into_iter().flatten().chain(self.index.versions(name)));
            let versions = BTreeSet::from_iter(all.iter().map(|it| it.version));
            return all.into_iter().find(|it| it.version == version).ok_or_else(|| {
                let others = if versions.is_empty() { "none".into() } else { some_of(versions, 4) };
                refuse(format!("no archive has version {version} of `{name}`; they have {others}"))
            });
        }
        let providers = || {
            let names = BTreeSet::from_iter(self.index.providers(wanted));
            let relation = Relation { name: wanted, limit: None };
            let candidates = names.into_iter().filter_map(|name| self.candidate(name));
            candidates.filter(|it| it.meets(&relation)).collect()
        };
        match self.candidate(wanted).map_or_else(providers, |found| vec![found])[..] {
            [found] => Ok(found),
            [] => {
                let known = BTreeSet::from_iter(self.index.names());
                Err(refuse(match crate::input::nearest(wanted, known) {
                    Some(near) => {
                        format!("no archive has `{wanted}`; {}", did_you_mean(wanted, [near]))
                    }
                    None => format!("no archive of the base image has `{wanted}`"),
                }))
            }
            ref several => Err(refuse(format!(
                "`{wanted}` stands for several packages; name one of {}",
                some_of(several.iter().map(|it| it.name), 6)
            ))),
        }
    }
}

struct Attempt<'s, 'a> {
    solver: &'s Solver<'a>,
    /// What differs from the base, or was asked for. `None` is a package that is removed.
    changes: BTreeMap<&'a str, Option<&'a Package<'a>>>,
    /// Alternatives that stood in the way of an earlier attempt.
    avoided: BTreeSet<&'a str>,
    /// The packages that were taken where another would have done.
    alternatives: BTreeSet<&'a str>,
    /// The last of those that stood in the way.
    regret: Option<&'a str>,
    steps: usize,
}

impl<'a> Attempt<'_, 'a> {
    fn run(&mut self, asked: &[&'a Package<'a>]) -> Result<(), Unsolvable> {
        self.changes = asked.iter().map(|it| (it.name, Some(*it))).collect();
        asked.iter().try_for_each(|package| self.install(package))?;
        // Only now is it known whether something has replaced a package that was removed.
        let removed = self.changes.iter().filter(|(_, package)| package.is_none());
        for gone in removed.filter_map(|(name, _)| self.solver.installed.get(name)) {
            if let Some(user) = self.present().find(|user| self.misses(user, gone)) {
                let message = format!("it would remove {gone}, which {user} needs");
                return Err(Unsolvable::new(message, [gone.name, user.name]));
            }
        }
        Ok(())
    }

    fn current(&self, name: &str) -> Option<&'a Package<'a>> {
        self.changes.get(name).copied().unwrap_or_else(|| self.solver.installed.get(name).copied())
    }

    fn present(&self) -> impl Iterator<Item = &'a Package<'a>> {
        let kept = self.solver.installed.values().filter(|it| !self.changes.contains_key(it.name));
        kept.chain(self.changes.values().flatten()).copied()
    }

    fn is_met(&self, need: &'a str) -> bool {
        Relation::all(need).any(|relation| {
            let mut present = self.solver.bearers(relation.name).filter_map(|it| self.current(it));
            present.any(|package| package.meets(&relation))
        })
    }

    /// Whether `user` has a need that `old` met, and that nothing meets now.
    fn misses(&self, user: &Package<'a>, old: &Package) -> bool {
        user.needs().any(|need| Relation::all(need).any(|it| old.meets(&it)) && !self.is_met(need))
    }

    fn install(&mut self, package: &'a Package<'a>) -> Result<(), Unsolvable> {
        self.steps += 1;
        if self.steps > MOST_STEPS {
            return Err(Unsolvable::new(format!("no choice was found in {MOST_STEPS} steps"), []));
        }
        if self.solver.is_installed(package) {
            return Ok(());
        }
        self.changes.insert(package.name, Some(package));
        let clashes =
            |other: &&Package| package.conflicts_with(other) || other.conflicts_with(package);
        for other in Vec::from_iter(self.present().filter(clashes)) {
            if self.current(other.name).is_some_and(|now| clashes(&now)) {
                self.make_way(other, package)?;
            }
        }
        if let Some(old) = self.solver.installed.get(package.name) {
            let stranded =
                |user: &&Package<'a>| self.solver.is_installed(user) && self.misses(user, old);
            for user in Vec::from_iter(self.present().filter(stranded)) {
                if self.current(user.name).is_some_and(|now| self.solver.is_installed(now)) {
                    self.make_way(user, package)?;
                }
            }
        }
        package.needs().try_for_each(|need| self.meet(need, package))
    }

    /// Upgrades `other`, or else removes it, for the sake of `package`.
    fn make_way(&mut self, other: &'a Package<'a>, package: &Package) -> Result<(), Unsolvable> {
        if !self.changes.contains_key(other.name) {
            let upgrade =
                self.solver.candidate(other.name).filter(|it| it.version != other.version);
            if upgrade.is_some_and(|upgrade| self.try_install(upgrade).is_ok()) {
                return Ok(());
            }
            // Remove it only if one of the two declares a conflict with the other.
            let is_rival = package.conflicts_with(other) || other.conflicts_with(package);
            let is_held_back = self.solver.held.contains_key(other.name);
            if is_rival && !is_held_back && !other.is_essential && !other.is_on_hold() {
                self.changes.insert(other.name, None);
                return Ok(());
            }
        }
        self.regret = self.alternatives.get(other.name).copied().or(self.regret);
        let message = format!("{package} cannot be installed beside {other}");
        Err(Unsolvable::new(message, [package.name, other.name]))
    }

    fn try_install(&mut self, package: &'a Package<'a>) -> Result<(), Unsolvable> {
        let before = self.changes.clone();
        self.install(package).inspect_err(|_| self.changes = before)
    }

    fn meet(&mut self, need: &'a str, user: &Package) -> Result<(), Unsolvable> {
        if self.is_met(need) {
            return Ok(());
        }
        let solver = self.solver;
        let mut options = Vec::from_iter(Relation::all(need).flat_map(|it| solver.solutions(&it)));
        options.retain(|it| !self.changes.contains_key(it.name));
        // An upgrade comes before a new package.
        options.sort_by_key(|it| {
            (self.avoided.contains(it.name), !solver.installed.contains_key(it.name))
        });
        let mut first_error = None;
        for option in &options {
            let result =
                if options.len() == 1 { self.install(option) } else { self.try_install(option) };
            match result {
                Ok(()) => {
                    self.alternatives.extend((options.len() > 1).then_some(option.name));
                    return Ok(());
                }
                Err(error) => first_error = first_error.or(Some(error)),
            }
        }
        Err(first_error.unwrap_or_else(|| {
            let message = format!("{user} needs {need}, which cannot be installed");
            Unsolvable::new(message, Relation::all(need).map(|it| it.name).chain([user.name]))
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::apt::archive::PackageList;
    use crate::apt::control::stanzas;

    /// Each package is `NAME VERSION`, and then its fields, with semicolons between.
    fn text(packages: &[&str]) -> String {
        let stanza = |package: &&str| {
            let (name, rest) = package.split_once(' ').unwrap();
            format!("Package: {name}\nArchitecture: all\nVersion: {}\n\n", rest.replace("; ", "\n"))
        };
        packages.iter().map(stanza).collect()
    }

    fn solve(base: &[&str], archive: &[&str], wanted: &[&str]) -> String {
        let lists = [PackageList { text: text(archive), is_automatic: true, is_flat: false }];
        let (index, status) = (Index::new(&lists, "amd64"), text(base));
        let installed = Vec::from_iter(stanzas(&status).map(Package::new));
        match Solver::new(&index, &installed, []).solve(wanted) {
            Ok(found) => Vec::from_iter(found.iter().map(ToString::to_string)).join(", "),
            Err(error) => error.to_string(),
        }
    }

    #[test]
    fn an_upgrade_takes_along_what_it_would_break() {
        let base = ["lib 1", "tool 1; Depends: lib (= 1)", "old 1", "idle 1"];
        let archive = [
            "dev 2; Depends: lib (= 2)",
            "lib 2; Breaks: old (<< 2)",
            "tool 2; Depends: lib (= 2)",
            "old 2",
            "idle 2",
        ];
        assert_eq!(solve(&base, &archive, &["dev"]), "dev 2, lib 2, old 2, tool 2");
    }

    #[test]
    fn an_alternative_gives_way_to_a_later_need() {
        let archive = ["a 1; Depends: x | y", "b 1; Depends: z", "x 1", "y 1", "z 1; Conflicts: x"];
        assert_eq!(solve(&[], &archive, &["a"]), "a 1, x 1");
        assert_eq!(solve(&[], &archive, &["a", "b"]), "a 1, b 1, y 1, z 1");
        assert_eq!(solve(&[], &archive, &["b", "x"]), "z 1 cannot be installed beside x 1");
    }

    #[test]
    fn a_package_of_the_base_is_removed_only_if_nothing_misses_it() {
        let archive = ["new 1; Conflicts: old; Provides: old", "rival 1; Conflicts: old"];
        let base = ["old 1", "user 1; Depends: old"];
        assert_eq!(solve(&base, &archive, &["new"]), "new 1");
        assert_eq!(solve(&base, &archive, &["rival"]), "it would remove old 1, which user 1 needs");
    }

    #[test]
    fn a_name_must_mean_one_package() {
        let archive = ["gawk 1; Provides: awk, gnu-awk", "mawk 1; Provides: awk", "mawk 2"];
        assert_eq!(solve(&[], &archive, &["gnu-awk", "mawk=1"]), "gawk 1, mawk 1");
        assert!(solve(&[], &archive, &["gawkk"]).contains("did you mean `gawk`"));
        assert!(solve(&[], &archive, &["mawk=3"]).ends_with("they have 1, 2"));
        assert!(solve(&[], &archive[..2], &["awk"]).ends_with("name one of gawk, mawk"));
    }
}
