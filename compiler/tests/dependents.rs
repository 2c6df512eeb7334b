//! The rule that only this crate names a front end.

use std::process::Command;

#[test]
fn no_other_crate_depends_on_the_front_end() {
    let output = Command::new(env!("CARGO"))
        .args(["metadata", "--no-deps", "--offline", "--format-version=1"])
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    let metadata: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    let packages = metadata["packages"].as_array().unwrap().iter();
    let dependents: Vec<_> = packages
        .filter(|package| {
            let mut dependencies = package["dependencies"].as_array().unwrap().iter();
            dependencies.any(|dependency| dependency["name"] == "clstep-frontend")
        })
        .map(|package| &package["name"])
        .collect();
    assert_eq!(dependents, ["clstep-compiler"]);
}
