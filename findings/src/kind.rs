//! The kinds of finding, and the set of them that is looked for.

use std::fmt;
use std::str::FromStr;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    OutOfBounds,
    InvalidAccess,
    Misaligned,
    DataRace,
    Uninitialized,
    BarrierDivergence,
    Deadlock,
    AsyncCopy,
    DivisionByZero,
    Api,
    HostRace,
    Overflow,
    Conversion,
    Nan,
    Timeout,
    Assertion,
}

impl Kind {
    pub const ALL: [Kind; 16] = [
        Kind::OutOfBounds,
        Kind::InvalidAccess,
        Kind::Misaligned,
        Kind::DataRace,
        Kind::Uninitialized,
        Kind::BarrierDivergence,
        Kind::Deadlock,
        Kind::AsyncCopy,
        Kind::DivisionByZero,
        Kind::Api,
        Kind::HostRace,
        Kind::Overflow,
        Kind::Conversion,
        Kind::Nan,
        Kind::Timeout,
        Kind::Assertion,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Kind::OutOfBounds => "out-of-bounds",
            Kind::InvalidAccess => "invalid-access",
            Kind::Misaligned => "misaligned",
            Kind::DataRace => "data-race",
            Kind::Uninitialized => "uninitialized",
            Kind::BarrierDivergence => "barrier-divergence",
            Kind::Deadlock => "deadlock",
            Kind::AsyncCopy => "async-copy",
            Kind::DivisionByZero => "division-by-zero",
            Kind::Api => "api",
            Kind::HostRace => "host-race",
            Kind::Overflow => "overflow",
            Kind::Conversion => "conversion",
            Kind::Nan => "nan",
            Kind::Timeout => "timeout",
            Kind::Assertion => "assertion",
        }
    }
}

/// The kinds of finding that are looked for. Bounds always are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Checks(u32);

/// Beside the kinds' bits: the overruns that Vulkan's robust access makes legal are reported too.
const ROBUST_ACCESS: u32 = 1 << 31;

impl Checks {
    pub const BOUNDS: Checks = Checks(0).with(Kind::OutOfBounds);
    pub const DEFAULT: Checks = Checks::BOUNDS
        .with(Kind::InvalidAccess)
        .with(Kind::Misaligned)
        .with(Kind::DataRace)
        .with(Kind::Uninitialized)
        .with(Kind::BarrierDivergence)
        .with(Kind::Deadlock)
        .with(Kind::AsyncCopy)
        .with(Kind::DivisionByZero)
        .with(Kind::Assertion)
        .with(Kind::Api)
        .with(Kind::HostRace);
    pub const ALL: Checks = Checks(Checks::DEFAULT.0 | ROBUST_ACCESS)
        .with(Kind::Overflow)
        .with(Kind::Conversion)
        .with(Kind::Nan);

    pub const fn with(self, kind: Kind) -> Checks {
        Checks(self.0 | 1 << kind as u32)
    }

    pub fn without(self, kind: Kind) -> Checks {
        Checks(self.0 & !(1 << kind as u32)).with(Kind::OutOfBounds)
    }

    pub fn has(self, kind: Kind) -> bool {
        self.with(kind) == self
    }

    pub fn has_robust_access(self) -> bool {
        self.0 & ROBUST_ACCESS != 0
    }

    fn kinds(self) -> impl Iterator<Item = Kind> {
        Kind::ALL.into_iter().filter(move |&kind| self.has(kind))
    }
}

impl FromStr for Checks {
    type Err = String;

    fn from_str(list: &str) -> Result<Checks, String> {
        list.split(',')
            .try_fold(Checks::BOUNDS, |checks, word| match word.trim() {
                "bounds" => Ok(checks),
                "default" => Ok(Checks(checks.0 | Checks::DEFAULT.0)),
                "all" => Ok(Checks::ALL),
                "robust-access" => Ok(Checks(checks.0 | ROBUST_ACCESS)),
                "no-robust-access" => Ok(Checks(checks.0 & !ROBUST_ACCESS)),
                word => match Checks::ALL
                    .kinds()
                    .find(|it| it.name() == word.strip_prefix("no-").unwrap_or(word))
                {
                    Some(kind) if word.starts_with("no-") => Ok(checks.without(kind)),
                    Some(kind) => Ok(checks.with(kind)),
                    None => {
                        let kinds = Checks::ALL.to_string().replace(',', ", ");
                        Err(format!(
                            "`{word}` is no check; use default, bounds, all, or {kinds}"
                        ))
                    }
                },
            })
    }
}

impl fmt::Display for Checks {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let mut words: Vec<_> = self.kinds().map(Kind::name).collect();
        words.extend(self.has_robust_access().then_some("robust-access"));
        formatter.write_str(&words.join(","))
    }
}
