//! The stub that gdb and lldb talk to, and the DWARF that it serves.
