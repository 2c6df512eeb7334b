//! Why a call failed.

use std::fmt::Display;
use std::panic::{self, AssertUnwindSafe};

use clstep_emulator::{Unfinished, emulator, host_race};
use clstep_findings::FailedCall;
use clstep_host::process;
use clstep_runtime::OutOfMemory;

use crate::abi::*;

pub type Result<T> = std::result::Result<T, Error>;

/// An error code, with the sentence that an `api` finding says of it.
#[derive(Debug)]
pub struct Error {
    pub code: i32,
    /// `None` where programs make the call on purpose, to learn what the platform has.
    pub reason: Option<String>,
    /// A handle that the call returns in spite of the error.
    pub object: usize,
}

impl Error {
    pub fn new(code: i32, reason: impl Into<String>) -> Self {
        Self {
            reason: Some(reason.into()),
            ..Self::silent(code)
        }
    }

    /// An error that gives no finding: an answer of "no", or a failure that was reported already.
    pub fn silent(code: i32) -> Self {
        Self {
            code,
            reason: None,
            object: 0,
        }
    }

    /// Says which argument the reason speaks of.
    pub fn about(self, argument: impl Display) -> Self {
        Self {
            reason: self.reason.map(|reason| format!("{argument}: {reason}")),
            ..self
        }
    }

    /// The answer to a query that the platform does not know.
    pub fn unknown_query() -> Self {
        Self::silent(CL_INVALID_VALUE)
    }
}

/// Does the work of a call or a command. Its error becomes a finding, and no panic gets past.
pub fn guard<T>(call: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let guarded = panic::catch_unwind(AssertUnwindSafe(|| {
        let emulator = emulator();
        host_race::report_deferred();
        let result = work();
        host_race::report_deferred();
        result.inspect_err(|error| {
            if let Some(reason) = &error.reason {
                emulator.report_call(FailedCall {
                    function: call.into(),
                    code: names::error(error.code),
                    reason: reason.clone(),
                });
            }
        })
    }));
    guarded.unwrap_or_else(|_| {
        process().shared.fail(format!("{call} met a bug in clstep"));
        Err(Error::silent(CL_OUT_OF_HOST_MEMORY))
    })
}

/// Returns an error code, with its reason.
macro_rules! fail {
    ($code:expr, $($reason:tt)+) => {
        return Err($crate::core::Error::new($code, format!($($reason)+)))
    };
}

/// Fails unless a condition holds.
macro_rules! require {
    ($condition:expr, $($error:tt)+) => {
        if !$condition {
            $crate::core::fail!($($error)+);
        }
    };
}

pub(crate) use {fail, require};

impl From<Unfinished> for Error {
    fn from(_: Unfinished) -> Self {
        Self::silent(CL_OUT_OF_RESOURCES)
    }
}

impl From<OutOfMemory> for Error {
    fn from(error: OutOfMemory) -> Self {
        Self::new(CL_MEM_OBJECT_ALLOCATION_FAILURE, error.to_string())
    }
}
