fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var_os("CARGO_CFG_UNIX").is_some() {
        // A loader defines the same symbols; our own calls must not go to it.
        println!("cargo::rustc-cdylib-link-arg=-Wl,-Bsymbolic");
        // Handles, threads and exit handlers outlive a loader's `dlclose`.
        println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    }
}
