//! OpenCL C as a language: programs that check themselves, and other people's kernels.

mod packaged;
mod semantics;
