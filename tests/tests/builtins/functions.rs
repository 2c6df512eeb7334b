use crate::clean_output;

#[track_caller]
fn output(kernel: &str, flags: &str) -> String {
    clean_output(
        "functions.cl",
        kernel,
        &format!("--build-options=-cl-std=CL2.0 {flags}"),
    )
}

#[test]
fn vectors_are_loaded_and_stored() {
    let flags =
        "--global 1 --arg numbers=range:6 --arg halves=zeros:8 --print numbers --print halves";
    let expected = "1.00098,-1 inf\n\
        numbers = [0, 30, 40, 50, 4, 5]\n\
        halves = [65504, 0, 0, 0, 1.001, -1, inf, 0]\n";
    assert_eq!(output("vectors", flags), expected);
}

#[test]
fn strides_of_async_copies_apply_to_global_memory() {
    let flags = "--global 4 --local 4 --arg in=range:8 --arg out=zeros:7 --print out";
    assert_eq!(
        output("copies", flags),
        "out = [100, 0, 0, 102, 0, 0, 104]\n"
    );
}

#[test]
fn atomics_of_both_sizes() {
    let flags =
        "--global 40 --local 4 --arg ints=zeros:4 --arg longs=zeros:2 --print ints --print longs";
    let expected = format!(
        "ints = [40, -39, -1, 7]\nlongs = [{}, {}]\n",
        40u64 << 33,
        (1u64 << 40) - 1
    );
    assert_eq!(output("atomics", flags), expected);
}

#[test]
fn c11_atomics() {
    let flags = "--global 1000 --local 10 --arg out=zeros:2 --print out";
    assert_eq!(output("c11_atomics", flags), "out = [3000, -2000]\n");
}

#[test]
fn work_group_functions() {
    let printed = output(
        "work_groups",
        "--global 2,2 --local 2,2 --arg out=zeros:4 --print out",
    );
    assert_eq!(
        printed,
        "out = [0, -3, 2, 1, 1, -3, 2, 1, 3, -3, 2, 1, 6, -3, 2, 1]\n"
    );
}

#[test]
fn the_last_sub_group_may_be_short() {
    let expected = "0 of 2: 31 16 1\n1 of 2: 7 4 33\n";
    assert_eq!(output("sub_groups", "--global 40 --local 40"), expected);
}

#[test]
fn generic_pointers_know_their_space() {
    assert_eq!(
        output("spaces", "--global 1 --arg buffer=zeros:1"),
        "100 010 001 "
    );
}

#[test]
fn images_are_sampled_and_written() {
    let flags = r#"--global 1 --print out
        --arg in={image=[2,2],format="r:float",data="1,2,3,4"}
        --arg out={image=[2,1],format="rg:float",data="0,0,0,0"}"#;
    assert_eq!(
        output("images", flags),
        "2,2 2.5,0,0,1\nout = [0, 0, 5, 0]\n"
    );
}

#[test]
fn lanes_that_are_not_used_may_be_uninitialised() {
    assert_eq!(
        output("unused_lanes", "--global 1 --arg out=zeros:1 --print out"),
        "out = [5]\n"
    );
}

#[test]
fn math_gives_the_same_bits_with_and_without_checks() {
    let flags = "--global 1024 --arg in=random:1024:-90:90 --arg out=zeros:1024 --print out";
    assert_eq!(
        output("math", flags),
        output("math", &format!("{flags} --checks bounds"))
    );
}
