//! The commands of clstep.
