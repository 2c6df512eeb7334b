//! What a build of the library exports and imports.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use clstep_tests::finish;

pub fn readelf(flag: &str, library: &Path) -> String {
    let listed = finish(Command::new("readelf").args(["--wide", flag]).arg(library));
    listed.expect_status(0).stdout
}

/// What it defines and what it needs, apart from weak symbols.
pub fn symbols(library: &Path) -> [BTreeSet<String>; 2] {
    let mut symbols = [BTreeSet::new(), BTreeSet::new()];
    for line in readelf("--dyn-syms", library).lines() {
        if let [_, _, _, _, "GLOBAL", _, section, name, ..] =
            Vec::from_iter(line.split_whitespace())[..]
        {
            symbols[usize::from(section == "UND")].insert(name.into());
        }
    }
    symbols
}

pub fn check_exports(library: &Path) {
    let expected = [
        "vkEnumerateDeviceExtensionProperties",
        "vkEnumerateDeviceLayerProperties",
        "vkEnumerateInstanceExtensionProperties",
        "vkEnumerateInstanceLayerProperties",
        "vkGetDeviceProcAddr",
        "vkGetInstanceProcAddr",
    ];
    let [exports, imports] = symbols(library);
    assert_eq!(Vec::from_iter(exports), expected);
    assert!(!imports.iter().any(|name| name.starts_with("vk")));
    assert!(readelf("--dynamic", library).contains("NODELETE"));
}
