//! The typed intermediate representation of kernels, and its passes.
