//! Host programs under `exec`, `env`, `trace`, `capture` and `compare`.

mod api;
mod attaching;
mod capture;
mod harmless;
mod launcher;
mod selection;
mod suites;
mod support;
mod trace;
