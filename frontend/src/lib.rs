//! OpenCL C source text to IR.
