//! An OpenCL status code that travels with a sentence.

use gantry_core::ErrorKind;
use opencl_sys::*;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// Boxed, so that a `Result` stays small on the paths that succeed.
#[derive(Debug, Clone)]
pub(crate) struct Error(Box<Details>);

#[derive(Debug, Clone)]
struct Details {
    code: cl_int,
    sentence: String,
    query: Option<cl_uint>,
}

impl Error {
    #[cold]
    pub fn new(code: cl_int, sentence: String) -> Self {
        Self(Box::new(Details {
            code,
            sentence,
            query: None,
        }))
    }

    pub fn code(&self) -> cl_int {
        self.0.code
    }

    pub fn sentence(&self) -> &str {
        &self.0.sentence
    }

    /// The `param_name`, if the error is only that Gantry does not answer it.
    pub fn query(&self) -> Option<cl_uint> {
        self.0.query
    }

    pub fn with_query(mut self, query: cl_uint) -> Self {
        self.0.query = Some(query);
        self
    }

    /// The same sentence under another code, for calls that name a fault differently.
    pub fn with_code(mut self, code: cl_int) -> Self {
        self.0.code = code;
        self
    }

    /// The text that the application and the log see.
    pub fn describe(&self, call: &str) -> String {
        format!("{call}: {} ({})", self.sentence(), code_name(self.code()))
    }
}

impl From<gantry_core::Error> for Error {
    fn from(error: gantry_core::Error) -> Self {
        Self::new(code_of(&error), error.to_string())
    }
}

/// The status of a call or an event that failed in the core.
pub(crate) fn code_of(error: &gantry_core::Error) -> cl_int {
    match error.kind() {
        ErrorKind::InvalidArgument => CL_INVALID_VALUE,
        ErrorKind::OutOfMemory => CL_MEM_OBJECT_ALLOCATION_FAILURE,
        ErrorKind::DeviceUnavailable => CL_DEVICE_NOT_AVAILABLE,
        ErrorKind::DependencyFailed => CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST,
        ErrorKind::Cancelled(code) => code,
        _ => CL_OUT_OF_RESOURCES,
    }
}

/// Makes an [`Error`] from a code and a format string.
macro_rules! error {
    ($code:expr, $($sentence:tt)+) => {
        $crate::error::Error::new($code, format!($($sentence)+))
    };
}

/// Returns an [`Error`].
macro_rules! refuse {
    ($code:expr, $($sentence:tt)+) => {
        return Err($crate::error::error!($code, $($sentence)+))
    };
}

/// Returns an [`Error`] unless the condition holds.
macro_rules! require {
    ($condition:expr, $code:expr, $($sentence:tt)+) => {
        if !$condition {
            $crate::error::refuse!($code, $($sentence)+);
        }
    };
}

pub(crate) use {error, refuse, require};

macro_rules! code_names {
    ($($code:ident),* $(,)?) => {
        fn code_name(code: cl_int) -> &'static str {
            match code {
                $($code => stringify!($code),)*
                _ => "unknown code",
            }
        }
    };
}

code_names![
    CL_DEVICE_NOT_FOUND,
    CL_DEVICE_NOT_AVAILABLE,
    CL_COMPILER_NOT_AVAILABLE,
    CL_MEM_OBJECT_ALLOCATION_FAILURE,
    CL_OUT_OF_RESOURCES,
    CL_OUT_OF_HOST_MEMORY,
    CL_PROFILING_INFO_NOT_AVAILABLE,
    CL_MEM_COPY_OVERLAP,
    CL_IMAGE_FORMAT_MISMATCH,
    CL_IMAGE_FORMAT_NOT_SUPPORTED,
    CL_BUILD_PROGRAM_FAILURE,
    CL_MAP_FAILURE,
    CL_MISALIGNED_SUB_BUFFER_OFFSET,
    CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST,
    CL_COMPILE_PROGRAM_FAILURE,
    CL_LINKER_NOT_AVAILABLE,
    CL_LINK_PROGRAM_FAILURE,
    CL_DEVICE_PARTITION_FAILED,
    CL_KERNEL_ARG_INFO_NOT_AVAILABLE,
    CL_INVALID_VALUE,
    CL_INVALID_DEVICE_TYPE,
    CL_INVALID_PLATFORM,
    CL_INVALID_DEVICE,
    CL_INVALID_CONTEXT,
    CL_INVALID_QUEUE_PROPERTIES,
    CL_INVALID_COMMAND_QUEUE,
    CL_INVALID_HOST_PTR,
    CL_INVALID_MEM_OBJECT,
    CL_INVALID_IMAGE_FORMAT_DESCRIPTOR,
    CL_INVALID_IMAGE_SIZE,
    CL_INVALID_SAMPLER,
    CL_INVALID_BINARY,
    CL_INVALID_BUILD_OPTIONS,
    CL_INVALID_PROGRAM,
    CL_INVALID_PROGRAM_EXECUTABLE,
    CL_INVALID_KERNEL_NAME,
    CL_INVALID_KERNEL_DEFINITION,
    CL_INVALID_KERNEL,
    CL_INVALID_ARG_INDEX,
    CL_INVALID_ARG_VALUE,
    CL_INVALID_ARG_SIZE,
    CL_INVALID_KERNEL_ARGS,
    CL_INVALID_WORK_DIMENSION,
    CL_INVALID_WORK_GROUP_SIZE,
    CL_INVALID_WORK_ITEM_SIZE,
    CL_INVALID_GLOBAL_OFFSET,
    CL_INVALID_EVENT_WAIT_LIST,
    CL_INVALID_EVENT,
    CL_INVALID_OPERATION,
    CL_INVALID_GL_OBJECT,
    CL_INVALID_BUFFER_SIZE,
    CL_INVALID_MIP_LEVEL,
    CL_INVALID_GLOBAL_WORK_SIZE,
    CL_INVALID_PROPERTY,
    CL_INVALID_IMAGE_DESCRIPTOR,
    CL_INVALID_COMPILER_OPTIONS,
    CL_INVALID_LINKER_OPTIONS,
    CL_INVALID_DEVICE_PARTITION_COUNT,
    CL_INVALID_PIPE_SIZE,
    CL_INVALID_DEVICE_QUEUE,
    CL_INVALID_SPEC_ID,
    CL_MAX_SIZE_RESTRICTION_EXCEEDED,
    CL_PLATFORM_NOT_FOUND_KHR,
    CL_INVALID_COMMAND_BUFFER_KHR,
    CL_INVALID_SYNC_POINT_WAIT_LIST_KHR,
    CL_INVALID_MUTABLE_COMMAND_KHR,
];
