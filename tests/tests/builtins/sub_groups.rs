use crate::{clean_output, run};

#[track_caller]
fn output(kernel: &str, flags: &str) -> String {
    let flags = format!("--build-options=-cl-std=CL3.0 {flags}");
    clean_output("sub_groups.cl", kernel, &flags)
}

#[track_caller]
fn passes(kernel: &str) {
    for flags in [
        "--checks bounds",
        "--schedule forward",
        "--schedule reverse",
        "--schedule lockstep:4",
    ] {
        let flags = format!("--global 512 --local 256 --arg ended=zeros:1 --print ended {flags}");
        assert_eq!(output(kernel, &flags), "ended = [512]\n", "{flags}");
    }
}

#[test]
fn shuffles_and_rotations() {
    passes("shuffles");
}

#[test]
fn arithmetic_and_votes_of_the_active() {
    passes("arithmetic");
}

#[test]
fn ballots() {
    passes("ballots");
}

#[test]
fn the_active_work_items_are_those_of_a_lockstep_device() {
    passes("reconvergence");
}

#[test]
fn sub_groups_make_progress_independently() {
    passes("forward_progress");
}

#[test]
fn integer_dot_products() {
    passes("dot_products");
}

#[test]
fn blocks_of_buffers_are_strided() {
    let flags = "--global 4 --local 4 --arg in=range:9 --arg out=zeros:8 --print out";
    let expected = "out = [5, 6, 7, 8, 1, 2, 3, 4]\n";
    assert_eq!(output("buffer_blocks", flags), expected);
}

#[test]
fn blocks_of_images_count_bytes_and_stop_at_the_edge() {
    let image = r#"image=[4,2],format="r:unsigned_int32""#;
    let flags = format!(
        "--global 4 --local 4 --arg in={{{image},data=\"range:8\"}} --arg out={{{image}}} --print out"
    );
    let expected = "1,5 500\n2,6 0\n3,7 600\n3,7 0\nout = [0, 0, 0, 0, 0, 1, 2, 3]\n";
    assert_eq!(output("image_blocks", &flags), expected);
}

#[test]
fn a_required_size_wins_over_the_devices() {
    for (kernel, items, expected) in [
        ("any_size", 128, "4 4\n"),
        ("intel_size", 128, "16 16\n"),
        ("intel_size", 3, "16 3\n"),
        ("adreno_size", 128, "64 64\n"),
    ] {
        let flags = format!("--global {items} --local {items} --sub-group-size 4");
        assert_eq!(output(kernel, &flags), expected);
    }
}

#[test]
fn a_ballot_of_more_work_items_than_it_has_bits_is_refused() {
    let flags = "--build-options=-cl-std=CL3.0 --global 256 --local 256 --sub-group-size 256 \
                 --arg out=zeros:256";
    let finished = run("sub_groups.cl", "too_wide", flags).expect_status(2);
    assert!(finished.stderr.contains("a ballot has 128 bits"));
}
