//! The messages between the client and the compiler process. Both come from one release, so
//! nothing here is a stable format.
//!
//! The client sends two frames, a [`Setting`] and a [`Request`]. The compiler answers with an
//! empty frame once it has taken the job, then with a [`Reply`].

use std::ffi::OsString;
use std::io::{self, Read};
use std::os::unix::net::UnixStream;

use rustix::io::retry_on_intr;
use rustix::net::{SendFlags, send};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::cache::Key;
use crate::dependency::Dependency;
use crate::{
    Error, Executable, Generated, KernelInfo, Options, ProgramBinary, Specialisation, Target,
};

/// Opens each frame. Change the digits when the messages change.
pub(crate) const FRAME_MAGIC: [u8; 4] = *b"GC04";
const MAX_FRAME_BYTES: u64 = 4 << 30;

/// The circumstances of a request, which are no part of its cache key.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Setting {
    /// The application's current directory; empty if it has none.
    pub directory: Vec<u8>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Request {
    pub job: Job,
    pub options: Options,
    pub target: Target,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Job {
    Build {
        #[serde(with = "serde_bytes")]
        source: Vec<u8>,
    },
    Compile {
        #[serde(with = "serde_bytes")]
        source: Vec<u8>,
        headers: Vec<Header>,
    },
    Link {
        inputs: Vec<ProgramBinary>,
    },
    Translate {
        #[serde(with = "serde_bytes")]
        module: Vec<u8>,
        constants: Vec<SpecConstant>,
    },
    Generate {
        #[serde(with = "serde_bytes")]
        intermediate: Vec<u8>,
        kernel: Box<KernelInfo>,
        specialisation: Specialisation,
    },
    LowerForeign {
        #[serde(with = "serde_bytes")]
        bitcode: Vec<u8>,
    },
}

/// A header held in memory.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Header {
    /// What `#include` calls it.
    pub name: OsString,
    #[serde(with = "serde_bytes")]
    pub text: Vec<u8>,
}

/// A value for one of a SPIR-V module's specialisation constants.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SpecConstant {
    pub id: u32,
    /// The value's bytes, zero-extended.
    pub bits: u64,
}

/// What a successful job gives.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Product {
    Program(Box<Output>),
    /// From [`Job::Generate`] and [`Job::LowerForeign`].
    Code(Generated),
}

impl Product {
    pub fn into_program(self) -> Output {
        match self {
            Self::Program(output) => *output,
            Self::Code(_) => unreachable!("this job gives a program"),
        }
    }

    pub fn into_code(self) -> Generated {
        match self {
            Self::Code(code) => code,
            Self::Program(_) => unreachable!("this job gives code"),
        }
    }
}

/// What a step from source towards an executable gives.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Output {
    /// Warnings; often empty.
    pub log: String,
    pub binary: ProgramBinary,
    /// Present exactly when `binary` is of the executable kind.
    pub executable: Option<Executable>,
    /// Its key in the cache, which the client fills in.
    #[serde(skip)]
    pub origin: Option<Key>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reply {
    pub result: Result<Product, Error>,
    /// `None` if the result must not be cached, as when the source uses `__TIME__`.
    pub dependencies: Option<Vec<Dependency>>,
}

pub fn encode(message: &impl Serialize) -> Vec<u8> {
    postcard::to_stdvec(message).expect("messages hold only sequences of known length")
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> io::Result<T> {
    postcard::from_bytes(bytes).map_err(|error| io::Error::new(io::ErrorKind::InvalidData, error))
}

/// Sends one frame. A closed peer is an error and never a `SIGPIPE`.
pub fn send_frame(socket: &UnixStream, payload: &[u8]) -> io::Result<()> {
    let length = (payload.len() as u64).to_le_bytes();
    send_all(socket, &[&FRAME_MAGIC[..], &length].concat())?;
    send_all(socket, payload)
}

fn send_all(socket: &UnixStream, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        let sent = retry_on_intr(|| send(socket, bytes, SendFlags::NOSIGNAL))?;
        bytes = &bytes[sent..];
    }
    Ok(())
}

/// Receives one frame. Memory grows with the bytes that arrive, not with the length claimed.
pub fn receive_frame(mut source: impl Read) -> io::Result<Vec<u8>> {
    let invalid = |reason| io::Error::new(io::ErrorKind::InvalidData, reason);
    let (mut magic, mut length) = ([0; 4], [0; 8]);
    source.read_exact(&mut magic)?;
    if magic != FRAME_MAGIC {
        return Err(invalid("the message is from another release of Gantry"));
    }
    source.read_exact(&mut length)?;
    let length = u64::from_le_bytes(length);
    if length > MAX_FRAME_BYTES {
        return Err(invalid("the message is too long"));
    }
    let mut payload = Vec::with_capacity(length.min(1 << 20) as usize);
    source.take(length).read_to_end(&mut payload)?;
    if (payload.len() as u64) < length {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    Ok(payload)
}
