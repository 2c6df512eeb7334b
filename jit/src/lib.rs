//! Verified IR to machine code.
