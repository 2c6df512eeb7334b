//! The one shared library that holds all of clstep.
