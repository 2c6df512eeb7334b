//! Why a module, or one instruction of it, cannot be read.

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("malformed SPIR-V: {0}")]
    Malformed(String),
    /// What we lack, as a noun. Inside a function it fails only a launch that reaches it.
    #[error("clstep does not support {0}")]
    Unsupported(String),
    #[error("the SPIR-V modules cannot be linked: {0}")]
    Link(String),
}

/// Returns an [`Error::Malformed`].
macro_rules! malformed {
    ($($text:tt)*) => { return Err($crate::Error::Malformed(format!($($text)*))) };
}

/// Returns an [`Error::Unsupported`].
macro_rules! unsupported {
    ($($text:tt)*) => { return Err($crate::Error::Unsupported(format!($($text)*))) };
}

pub(crate) use {malformed, unsupported};
