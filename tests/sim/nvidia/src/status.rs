//! `CUresult`.

use std::ffi::{CStr, c_int};

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub struct Status(pub c_int);

pub type Result<T = ()> = std::result::Result<T, Status>;

macro_rules! statuses {
    ($($name:ident = $code:literal, $text:literal;)*) => {
        impl Status {
            $(pub const $name: Self = Self($code);)*

            pub fn text(self) -> Option<&'static CStr> {
                match self {
                    $(Self::$name => Some($text),)*
                    _ => None,
                }
            }
        }
    };
}

statuses! {
    SUCCESS = 0, c"success";
    INVALID_VALUE = 1, c"an argument is invalid";
    OUT_OF_MEMORY = 2, c"out of memory";
    NOT_INITIALISED = 3, c"the driver was started by the parent process";
    NO_DEVICE = 100, c"there is no GPU";
    NO_BINARY = 209, c"the image has no code for this GPU";
    PEER_ACCESS_UNSUPPORTED = 217, c"these GPUs cannot reach each other";
    INVALID_PTX = 218, c"the text is no PTX";
    NOT_FOUND = 500, c"there is no such symbol";
    NOT_READY = 600, c"the work has not ended";
    ILLEGAL_ADDRESS = 700, c"a kernel used an illegal address";
    PEER_ACCESS_ALREADY_ENABLED = 704, c"peer access is on already";
    ALREADY_REGISTERED = 712, c"part of the range is pinned already";
    STACK_OVERFLOW = 714, c"a kernel ran out of stack";
    MISALIGNED_ADDRESS = 716, c"a kernel used a misaligned address";
    LAUNCH_FAILED = 719, c"a kernel trapped";
}

impl Status {
    pub fn into_result(self) -> Result {
        if self == Self::SUCCESS {
            Ok(())
        } else {
            Err(self)
        }
    }
}

impl From<Result> for Status {
    fn from(result: Result) -> Self {
        result.err().unwrap_or(Self::SUCCESS)
    }
}
