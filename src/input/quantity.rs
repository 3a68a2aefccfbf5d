//! Sizes and times as people write them: `2GiB`, `30 GB`, `1h30m`.

use std::fmt;
use std::str::FromStr;

use super::serde_as_string;

const SIZE_UNITS: [(&str, u64); 9] = [
    ("TiB", 1 << 40),
    ("TB", 1_000_000_000_000),
    ("GiB", 1 << 30),
    ("GB", 1_000_000_000),
    ("MiB", 1 << 20),
    ("MB", 1_000_000),
    ("KiB", 1 << 10),
    ("kB", 1000),
    ("B", 1),
];

/// A number of bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Size(pub u64);

impl Size {
    /// The whole gigabytes that an environment variable gives.
    pub fn of_variable(name: &str, default: u32) -> anyhow::Result<Self> {
        Ok(Self(u64::from(super::number_variable(name, default)?) * 1_000_000_000))
    }

    /// To one decimal, for a message.
    pub fn rounded(self) -> String {
        let (unit, bytes) = if self.0 >= 1_000_000_000 { ("GB", 1e9) } else { ("MB", 1e6) };
        format!("{:.1}{unit}", self.0 as f64 / bytes)
    }
}

/// The number that `text` starts with, and the rest.
fn leading_number(text: &str) -> Option<(f64, &str)> {
    let end = text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len());
    Some((text[..end].parse().ok()?, text[end..].trim_start()))
}

impl FromStr for Size {
    type Err = String;

    fn from_str(input: &str) -> Result<Self, String> {
        let parse = || {
            let (number, unit) = leading_number(input.trim())?;
            // Docker's `2g` and Kubernetes' `2Gi` are both binary.
            let spellings = [unit.to_owned(), format!("{unit}iB"), format!("{unit}B")];
            let (_, bytes) =
                spellings.iter().filter(|_| !unit.is_empty()).find_map(|spelling| {
                    SIZE_UNITS.iter().find(|(name, _)| name.eq_ignore_ascii_case(spelling))
                })?;
            let total = number * *bytes as f64;
            (1.0..1e18).contains(&total).then_some(Self(total.round() as u64))
        };
        parse().ok_or_else(|| format!("`{input}` is not a size; write \"2GiB\" or \"30GB\""))
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let whole = SIZE_UNITS.iter().find(|(_, bytes)| self.0.is_multiple_of(*bytes));
        let (unit, bytes) = whole.unwrap_or(&("B", 1));
        write!(f, "{}{unit}", self.0 / bytes)
    }
}

/// A length of time, in seconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Seconds(pub u64);

impl FromStr for Seconds {
    type Err = String;

    fn from_str(input: &str) -> Result<Self, String> {
        let parse = || {
            let lower = input.to_ascii_lowercase();
            let (mut rest, mut total) = (lower.trim(), 0.0);
            while !rest.is_empty() {
                let (number, after) = leading_number(rest)?;
                let end = after.find(|c: char| !c.is_ascii_alphabetic()).unwrap_or(after.len());
                total += number
                    * match &after[..end] {
                        "d" | "day" | "days" => 86_400.0,
                        "h" | "hour" | "hours" => 3600.0,
                        "m" | "min" | "minute" | "minutes" => 60.0,
                        "s" | "sec" | "second" | "seconds" => 1.0,
                        _ => return None,
                    };
                rest = after[end..].trim_start();
            }
            (1.0..1e9).contains(&total).then_some(Self(total.round() as u64))
        };
        parse()
            .ok_or_else(|| format!("`{input}` is not a time; write \"2h\", \"90m\" or \"1h30m\""))
    }
}

impl fmt::Display for Seconds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            seconds if seconds.is_multiple_of(3600) => write!(f, "{}h", seconds / 3600),
            seconds if seconds.is_multiple_of(60) => write!(f, "{}m", seconds / 60),
            seconds => write!(f, "{seconds}s"),
        }
    }
}

serde_as_string!(Size, "size");
serde_as_string!(Seconds, "time-limit");

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_tell_decimal_from_binary() {
        let bytes = |text: &str| text.parse::<Size>().map(|size| size.0);
        assert_eq!(bytes("30 gb"), Ok(30_000_000_000));
        for binary in ["1.5GiB", "1.5g", "1536Mi"] {
            assert_eq!(bytes(binary), Ok(3 << 29));
        }
        for bad in ["2", "0GB", "1,5GB", "-1GB", "GB", "2 gigs"] {
            assert!(bytes(bad).is_err(), "{bad}");
        }
        assert_eq!(Size(3 << 29).to_string(), "1536MiB");
    }

    #[test]
    fn times_add_up() {
        assert_eq!("1h 30m".parse(), Ok(Seconds(5400)));
        assert_eq!(Seconds(5400).to_string(), "90m");
        assert!("90".parse::<Seconds>().is_err() && "".parse::<Seconds>().is_err());
    }
}
