//! The OpenCL C API inside a host program.
