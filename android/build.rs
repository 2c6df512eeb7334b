fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    // Android unloads a layer with its last instance, but our thread and launch numbers go on.
    if std::env::var_os("CARGO_CFG_UNIX").is_some() {
        println!("cargo::rustc-cdylib-link-arg=-znodelete");
    }
}
