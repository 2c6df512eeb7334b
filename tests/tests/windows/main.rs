//! `clstep.exe` under Wine. `scripts/test-windows` builds it and installs what it runs.

mod attaching;
mod debugging;
mod devices;
mod habits;
mod support;
