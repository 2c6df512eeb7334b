//! Launches as files and flags describe them, and the flags that every command shares.

pub mod flags;
