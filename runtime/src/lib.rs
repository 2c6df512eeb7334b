//! Memory, launches, scheduling, printf and findings.
