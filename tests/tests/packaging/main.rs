//! Each package, installed outside the checkout and used from there.

mod deb;
mod plugin;
mod support;
mod wheel;
