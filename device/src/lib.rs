//! Real OpenCL devices, and comparison with them.
