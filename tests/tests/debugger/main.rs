//! `clstep debug`, driven through the real gdb and lldb.

mod backwards;
mod buffers;
mod cl_commands;
mod launches;
mod listen;
mod programs;
mod shaders;
mod stepping;
mod stops;
mod support;
mod tutorial;
mod values;
mod why;
