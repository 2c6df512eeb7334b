use crate::{clean_output, run};

#[test]
fn every_kind_of_argument() {
    let rest = "|a|+1.23e+03|0x10000000000|<-1,-1,-1>\n0\n";
    assert_eq!(
        clean_output("printf.cl", "kinds", "--global 2"),
        format!("even {rest}odd  {rest}")
    );
}

#[test]
fn the_order_is_group_then_barrier_interval_then_work_item() {
    for flags in ["--threads 1", "--threads 4", "--checks bounds"] {
        let printed = clean_output(
            "printf.cl",
            "phases",
            &format!("--global 4 --local 2 {flags}"),
        );
        assert_eq!(printed, "a0 a1 b0 b1 a2 a3 b2 b3 ");
    }
}

#[test]
fn a_million_lines_arrive_whole_and_in_order() {
    let printed = clean_output(
        "printf.cl",
        "flood",
        "--global 1000000 --local 100 --threads 4",
    );
    assert!(
        printed
            .lines()
            .map(|line| line.parse::<u32>().unwrap())
            .eq(0..1_000_000)
    );
}

#[test]
fn tags_and_filters() {
    let printed = clean_output("printf.cl", "flood", "--global 64 --tag --only-items 5-6");
    assert_eq!(
        printed,
        "[5,0,0] printf.cl:14: 5\n[6,0,0] printf.cl:14: 6\n"
    );
}

#[test]
fn a_wrong_format_fails_the_build() {
    let stderr = run("printf.cl", "wrong", "--global 1 -DWRONG")
        .expect_status(2)
        .stderr;
    assert!(
        stderr.contains("`%d` cannot print an argument of type float; use `%f`"),
        "{stderr}"
    );
    assert!(stderr.contains("printf.cl:19:20"), "{stderr}");
}
