//! The race check watches no launch that is proved to have no race, and such a proof is never wrong.

use clstep_compiler::Source;
use clstep_runtime::{
    Argument, Buffer, Control, Engine, Kind, Launch, NdRange, Outcome, Output, Program, Settings,
    View,
};
use fastrand::Rng;

/// `zero` holds zeros. `HIDDEN` is 0, and where each work-item loads its own, nothing can be proved.
const PRELUDE: &str = "
#define G(index) out[(index) + HIDDEN]
#define L(index) tile[(index) + HIDDEN]
#define SYNC barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
kernel void test(global const int *zero, global int *out, local int *tile, local int *spare, int n) {
    int i = get_global_id(0), y = get_global_id(1), me = get_local_id(0), group = get_group_id(0);
    int size = get_local_size(0), all = get_global_size(0), sum = 0, k = 0;
    int data = zero[me] + (i * 7 + y) % 3;
";

struct Silence;

impl Output for Silence {
    fn text(&self, _: &[u8]) {}
}

fn range(global: [u64; 2], local: [u64; 2]) -> NdRange {
    NdRange {
        dimensions: 2,
        global: [global[0], global[1], 1],
        local: [local[0], local[1], 1],
        offset: [0; 3],
        is_local_open: false,
    }
}

fn launch(body: &str, hidden: &str, range: NdRange, n: i32) -> Launch {
    let text = format!("#define HIDDEN {hidden}{PRELUDE}{body}\nif (sum == 12345) printf(\"\");}}");
    let mut source = Source::new("test.cl", text);
    source.options = clstep_compiler::Options::parse("-cl-std=CL2.0").unwrap();
    let built = clstep_compiler::build(&source, &[]);
    let buffer = |size| Argument::Buffer(View::whole(Buffer::from_bytes(&vec![0; size]).unwrap()));
    Launch {
        shared: Default::default(),
        program: Program::new(built.product.expect(&built.log.plain).module).unwrap(),
        kernel: 0,
        args: vec![
            buffer(128),
            buffer(1 << 20),
            Argument::Local(2048),
            Argument::Local(2048),
            Argument::Value(n.to_le_bytes().into()),
        ],
        range,
    }
}

fn run_once(launch: &Launch) -> Outcome {
    let settings = Settings {
        checks: clstep_runtime::Checks::BOUNDS.with(Kind::DataRace),
        uniform_writes: true,
        ..Settings::default()
    };
    let outcome = Engine::new(Some(1)).run(launch, &settings, &Silence, &Control::new());
    outcome.unwrap()
}

/// Repeats a launch that is watched, since a repeated one is worth a longer proof.
fn run(body: &str, hidden: &str, range: NdRange, n: i32, launches: usize) -> Outcome {
    let launch = launch(body, hidden, range, n);
    let mut earlier = (1..launches).map(|_| run_once(&launch));
    earlier
        .find(|it| !it.is_watched)
        .unwrap_or_else(|| run_once(&launch))
}

fn has_race(outcome: &Outcome) -> bool {
    let findings = outcome.findings.distinct();
    findings
        .iter()
        .any(|finding| finding.kind == Kind::DataRace)
}

/// In each, `[[valid|faulty]]` gives a kernel without a race, and its twin with one.
const IDIOMS: [&str; 18] = [
    "L(me) = i; for (int s = size / 2; s > 0; s /= 2) { [[SYNC|]]; if (me < s) L(me) += L(me + s); }",
    "for (int s = 1; s < size; s *= 2) { SYNC; int a = me >= s ? L(me - s) : 0; [[SYNC|]]; L(me) += a; }",
    "for (int s = 1; s < size; s *= 2) { SYNC; if ([[me % (2 * s)|0]] == 0) L(me) += L(me + s); }",
    "for (int s = 1; s < size; s *= 2) { SYNC; int other = me ^ s;
         if (other [[>|!=]] me && L(me) + data > L(other)) { L(me) = 1; L(other) = 0; } }",
    "for (int s = 1; s [[<|<=]] size; s *= 2) { SYNC; if (!(i & s)) { G(i) += G(i + s); G(i + s) = 0; } }",
    "local int *from = tile, *to = spare;
     for (int s = 1; s < size; s *= 2) { SYNC; to[me + HIDDEN] = from[(me + s) % size + HIDDEN];
         local int *old = from; from = to; to = [[old|to]]; }",
    "for (k = i; k < 3 * all + n; k += all[[| - 1]]) G(k) += 1;",
    "for (k = 0; k [[<|<=]] 5; k++) G(i * 5 + k) *= 2;",
    "for (k = 0; k < 3; k++) if (i < n) G(k * (n[[| - 1]]) + i) += 1;",
    "if (data) return; for (k = 0; k < 3; k++) G(3 * i + k[[| * 9]]) += 1;",
    "if (zero[group % 2]) return; L(me) = 1; for (k = 0; k < 2; k++) { SYNC; sum += L(0); [[SYNC|]]; L(me) = 2; }",
    "for (k = 0; k < data; k++) G(i [[^|&]] 1) += 1;",
    "G(i / 100 * [[100|99]] + i % 100) = 1;",
    "k = i & 63; G(2 * (i - k) + k) += G(2 * (i - k) + k + [[64|63]]);",
    "for (k = 0; k <= zero[3]; k++) G(i [[+|*]] zero[2]) += 1;",
    "for (int a = 0;; a++) { int r = 0;
         do { L(a * size + me) = r; SYNC; sum += L(a * size + (me ^ 1)); [[SYNC|]]; if (a == 3) return; } while (++r < 2); }",
    "G(i % 1024 * [[16|15]] + i / 1024) = 1;",
    "if (i > 0 && i < all - 1) G(2 * i) = G(2 * i - 1) + G(2 * i + [[1|2]]);",
];

#[test]
fn common_idioms_are_proved_and_their_faulty_twins_are_not() {
    for idiom in IDIOMS {
        for is_faulty in [false, true] {
            let (before, rest) = idiom.split_once("[[").unwrap();
            let (choices, after) = rest.split_once("]]").unwrap();
            let (valid, faulty) = choices.split_once('|').unwrap();
            let body = [before, if is_faulty { faulty } else { valid }, after].concat();
            let outcome = run(&body, "0", range([16_384, 1], [32, 1]), 16_001, 1);
            assert_eq!(
                [outcome.is_watched, has_race(&outcome)],
                [is_faulty; 2],
                "{body}"
            );
        }
    }
}

#[test]
fn no_barrier_proves_anything_of_global_memory_where_the_local_size_is_open() {
    let body = "G(i) = 1; SYNC; for (k = 0; k < n; k++) sum += G(i ^ 1);";
    for is_local_open in [false, true] {
        let range = NdRange {
            is_local_open,
            ..range([4096, 1], [16, 1])
        };
        let outcome = run(body, "0", range, 2, 1);
        assert_eq!([outcome.is_watched, has_race(&outcome)], [is_local_open; 2]);
    }
}

#[test]
fn a_proof_does_not_outlive_the_parameters_that_it_read() {
    let launch = launch(
        "for (k = 0; k < 2; k++) G(i * zero[k]) += 1;",
        "0",
        range([4096, 1], [16, 1]),
        0,
    );
    for (factors, is_faulty) in [
        ([1, 1], false),
        ([1, 2], true),
        ([2, 2], false),
        ([1, 1], false),
        ([1, 0], true),
    ] {
        let zero = &launch.args[0].view().unwrap().buffer;
        zero.write(0, &factors.map(i32::to_le_bytes).concat());
        let outcome = run_once(&launch);
        assert_eq!(
            [outcome.is_watched, has_race(&outcome)],
            [is_faulty; 2],
            "{factors:?}"
        );
    }
}

#[test]
fn a_loop_whose_end_a_proof_cannot_work_out_hides_no_race() {
    let body = "for (int a = 0;; a++) { int r = 0;
        do { L(a * size + me) = r; SYNC; sum += L(a * size + (me ^ 1)); if (a == 3) return; }
        while (++r < 2 + popcount(group)); }";
    assert!(has_race(&run(body, "0", range([16_384, 1], [32, 1]), 0, 1)));
}

#[test]
fn stores_of_one_constant_need_no_watching() {
    let twins = [
        ("G(data) = 1; G(data + me) = 1;", false),
        ("G(data) = 1; G(data + me) = 2;", true),
        ("G(data) = 1; ((global char *)out)[data + 1] = 1;", true),
        ("G(data) = 1; sum = G(data + 1);", true),
    ];
    for (body, is_faulty) in twins {
        let launch = launch(body, "0", range([1024, 1], [16, 1]), 0);
        let outcome =
            Engine::new(Some(1)).run(&launch, &Settings::default(), &Silence, &Control::new());
        let outcome = outcome.unwrap();
        assert_eq!(
            [outcome.is_watched, has_race(&outcome)],
            [is_faulty; 2],
            "{body}"
        );
        assert!(
            has_race(&run_once(&launch)),
            "equal writes race on request: {body}"
        );
    }
}

fn pick<'a>(random: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices[random.usize(..choices.len())]
}

fn random_index(random: &mut Rng, id: &str) -> String {
    let forms = [
        "#",
        "#",
        "#",
        "# ^ 1",
        "# ^ k",
        "# + k",
        "# + k * all",
        "2 * #",
        "2 * # + 1",
        "# / 2",
        "# % 6",
        "4 * # + k",
        "# - 1",
        "n - #",
        "min(#, n)",
        "# + y * n",
        "# * 3 + y",
        "(# & ~3) + 1",
        "0",
        "group",
        "(uchar)(# * 2)",
        "# << 1 | (k & 1)",
        "(k ? # : # + all)",
        "(# + 1) % size",
    ];
    pick(random, &forms).replace('#', id)
}

fn random_statement(random: &mut Rng, depth: u32) -> String {
    let conditions = [
        "me == 0",
        "me < k",
        "i < n",
        "me % 2 == 0",
        "data",
        "!data",
        "zero[1]",
        "!zero[1]",
        "data && me < 3",
        "y == 0",
        "group == 1",
        "(uint)(i - 2) < 5",
        "me + y < 4 || data",
        "i * group % 3 == 1",
        "k != 1",
        "k < popcount(group)",
    ];
    let loops = [
        "for (k = 0; k < 3; k++)",
        "for (k = size / 2; k > 0; k /= 2)",
        "for (k = 0; k < data; k++)",
        "for (k = 0; k <= popcount(group); k++)",
        "for (k = i; k < n; k += all)",
        "for (k = 0; k < me % 3; k++)",
    ];
    let block = |random: &mut Rng| {
        let count = random.usize(1..4);
        let statements: String = (0..count)
            .map(|_| random_statement(random, depth + 1))
            .collect();
        statements
    };
    let (memory, id) = [("G", "i"), ("L", "me")][random.usize(..2)];
    match random.u32(..if depth < 2 { 14 } else { 9 }) {
        0..3 => format!("{memory}({}) += 1;", random_index(random, id)),
        3..5 => format!("sum += {memory}({});", random_index(random, id)),
        5..7 => "SYNC;".into(),
        7 => format!(
            "barrier(CLK_{}_MEM_FENCE);",
            pick(random, &["LOCAL", "GLOBAL"])
        ),
        8 => format!("if ({}) return;", pick(random, &conditions)),
        9..11 => format!("if ({}) {{ {} }}", pick(random, &conditions), block(random)),
        11 => format!(
            "if ({}) {{ {} }} else {{ k++; {} }}",
            pick(random, &conditions),
            block(random),
            block(random)
        )
        .replace("k++; ", if depth == 0 { "k++; " } else { "" }),
        _ if depth > 0 => format!("for (int r = 0; r < 2; r++) {{ {} }}", block(random)),
        _ => {
            let (head, first, exit) = (
                pick(random, &loops),
                block(random),
                pick(random, &conditions),
            );
            let leap = pick(random, &["", "", "break", "continue"]);
            format!("{head} {{ {first} if ({exit}) {leap}; {} }}", block(random))
        }
    }
}

/// `CLSTEP_TEST_PROGRAMS` says how many.
#[test]
fn no_random_kernel_with_a_race_is_proved() {
    let count = std::env::var("CLSTEP_TEST_PROGRAMS").map_or(300, |text| text.parse().unwrap());
    let (mut proved, mut racy) = (0, 0);
    for seed in 0..count {
        let random = &mut Rng::with_seed(seed);
        let body: String = (0..random.usize(1..5))
            .map(|_| random_statement(random, 0))
            .collect();
        let shapes = [
            ([64, 1], [8, 1]),
            ([64, 1], [8, 1]),
            ([30, 1], [8, 1]),
            ([12, 3], [4, 2]),
            ([512, 1], [16, 1]),
        ];
        let (global, local) = shapes[random.usize(..shapes.len())];
        let (range, n) = (range(global, local), random.i32(1..80));
        let outcome = run(&body, "0", range, n, 4);
        if outcome.is_watched {
            racy += u64::from(has_race(&outcome));
        } else {
            let watched = run(&body, "zero[me]", range, n, 1);
            assert!(
                !has_race(&watched),
                "seed {seed}, {range:?}, n = {n}: {body}"
            );
            proved += u64::from(watched.is_watched);
        }
    }
    assert!(
        proved >= count / 8 && racy >= count / 8,
        "{proved} proved, {racy} with races"
    );
}
