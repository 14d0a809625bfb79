//! One record, and its form in the file: fields separated by tabs, ended by a NUL. The name comes
//! last, so it may hold anything else.

use std::borrow::Cow;

/// What a record is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// A kernel on a device.
    Kernel,
    /// A copy or a fill.
    Transfer,
    /// Compiling or loading device code.
    Build,
    /// A call from the application into a front end.
    Call,
    /// The moment at which a launch goes to a queue's device. A [`Self::Kernel`] follows its end.
    Submission,
    /// The moment at which the cpu device starts on a launch.
    Start,
}

impl Kind {
    /// Every kind.
    pub const ALL: [Self; 6] = [
        Self::Kernel,
        Self::Transfer,
        Self::Build,
        Self::Call,
        Self::Submission,
        Self::Start,
    ];

    /// Its name in lower case.
    pub fn label(self) -> &'static str {
        match self {
            Self::Kernel => "kernel",
            Self::Transfer => "transfer",
            Self::Build => "build",
            Self::Call => "call",
            Self::Submission => "submission",
            Self::Start => "start",
        }
    }

    /// Whether it takes no time, and only tells after a crash what was running.
    pub fn is_moment(self) -> bool {
        matches!(self, Self::Submission | Self::Start)
    }
}

/// Where something happened.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Track {
    /// On the host thread with this id.
    Thread(u32),
    /// On a device.
    Queue {
        /// The queue's number within its process.
        number: u32,
        /// As `plugin:index`.
        device: String,
    },
}

/// Something that took time. Times are on the clock of `CLOCK_MONOTONIC`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record<'a> {
    pub kind: Kind,
    pub process: u32,
    pub track: Track,
    pub start_ns: u64,
    pub end_ns: u64,
    /// How much a transfer moved; otherwise zero.
    pub bytes: u64,
    /// What tells the launches of one kernel apart. Otherwise it is empty.
    pub detail: Cow<'a, str>,
    pub name: Cow<'a, str>,
}

impl<'a> Record<'a> {
    pub(crate) fn encode(&self) -> String {
        let (number, device) = match &self.track {
            Track::Thread(thread) => (*thread, String::new()),
            Track::Queue { number, device } => (*number, device.replace('\t', " ")),
        };
        let (kind, process, name) = (self.kind.label(), self.process, &self.name);
        let (start, end, bytes) = (self.start_ns, self.end_ns, self.bytes);
        let detail = self.detail.replace('\t', " ");
        format!(
            "{kind}\t{process}\t{number}\t{device}\t{start}\t{end}\t{bytes}\t{detail}\t{name}\0"
        )
    }

    /// Reads one record, without its NUL.
    pub fn decode(bytes: &'a [u8]) -> Option<Self> {
        let fields: Vec<&str> = str::from_utf8(bytes).ok()?.splitn(9, '\t').collect();
        let [
            kind,
            process,
            number,
            device,
            start,
            end,
            bytes,
            detail,
            name,
        ] = fields[..]
        else {
            return None;
        };
        let number = number.parse().ok()?;
        Some(Self {
            kind: Kind::ALL.into_iter().find(|known| known.label() == kind)?,
            process: process.parse().ok()?,
            track: match device {
                "" => Track::Thread(number),
                _ => Track::Queue {
                    number,
                    device: device.to_owned(),
                },
            },
            start_ns: start.parse().ok()?,
            end_ns: end.parse().ok()?,
            bytes: bytes.parse().ok()?,
            detail: Cow::Borrowed(detail),
            name: Cow::Borrowed(name),
        })
    }

    /// How long it took.
    pub fn duration_ns(&self) -> u64 {
        self.end_ns.saturating_sub(self.start_ns)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_name_survives(name in "[\t\n\"a-z0-9é]*", start_ns: u64, number: u32) {
            let record = Record {
                kind: Kind::Kernel,
                process: 7,
                track: Track::Queue { number, device: "cpu:0".into() },
                start_ns,
                end_ns: u64::MAX,
                bytes: 3,
                detail: "8 in groups of 4".into(),
                name: name.into(),
            };
            let text = record.encode();
            let body = text.strip_suffix('\0').unwrap();
            prop_assert_eq!(Record::decode(body.as_bytes()), Some(record));
        }
    }
}
