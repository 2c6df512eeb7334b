//! Host programs under `exec`, `env`, `trace`, `capture` and `compare`.

mod api;
mod attaching;
mod blameless;
mod capture;
mod harmless;
mod launcher;
mod results;
mod selection;
mod suites;
mod support;
mod trace;
