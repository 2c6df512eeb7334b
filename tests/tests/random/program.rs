//! Whole programs, and the launch that runs some of them one after the other.

use std::collections::BTreeSet;
use std::fs;
use std::ops::Range;
use std::path::Path;
use std::rc::Rc;

use fastrand::Rng;

use crate::generator::{Conduct, Flow, Function, Generator, Place, Size};
use crate::types::{Class, Number, Record, Type};

/// Beyond any regular offset, in a launch of fewer than 800 work-items.
pub const INPUT_LENGTH: u32 = 2048;

/// The buffers that a launch writes.
pub const OUTPUTS: [&str; 4] = ["sums", "own", "shared", "totals"];

/// Local sizes that fill the lanes of a vector, leave some over, and have rows shorter than one.
const GROUPS: &[[u32; 3]] = &[
    [16, 1, 1],
    [32, 1, 1],
    [64, 1, 1],
    [37, 1, 1],
    [4, 1, 1],
    [12, 1, 1],
    [20, 1, 1],
    [3, 1, 1],
    [8, 4, 1],
    [5, 3, 1],
    [18, 2, 1],
    [4, 2, 3],
];

/// Those whose batches span rows or groups. With one of them PoCL 3.1 gives wrong results, or crashes.
const NARROW_GROUPS: &[[u32; 3]] = &[[1, 1, 1], [2, 2, 1], [1, 24, 1], [2, 5, 4]];

const PRELUDE: &str = "\
#pragma OPENCL FP_CONTRACT OFF
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define USED_SIZE(axis) (axis ? get_global_size(axis) : USED_WIDTH)
#define LINEAR(id, size) (id(0) + size(0) * (id(1) + size(1) * id(2)))
void synchronize(void) { barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE); }
";

/// PoCL is far quicker to compile a function that does not ask for these itself.
const IDS: &str = "    uint4 ids = (uint4)(LINEAR(get_global_id, USED_SIZE), LINEAR(get_local_id, get_local_size),
        get_group_id(0), get_global_id(0));
    ids.x -= get_global_offset(0);
";

/// What a launch is like, apart from what its seeds choose.
#[derive(Clone, Copy)]
pub struct Plan {
    pub conduct: Conduct,
    pub size: Size,
    /// It keeps to what PoCL supports.
    pub is_portable: bool,
    /// Idle groups make the launch so large that it gets unrolled loops and the most lanes.
    pub is_padded: bool,
}

impl Plan {
    pub fn of(conduct: Conduct) -> Plan {
        Plan {
            conduct,
            size: Size::Large,
            is_portable: false,
            is_padded: false,
        }
    }
}

/// Writes `launch.toml` and `kernel.cl`, with one program for each seed. A device takes far
/// longer to start a build than to compile one more program.
pub fn write_launch(folder: &Path, seeds: Range<u64>, plan: Plan) {
    let Plan {
        conduct,
        is_portable,
        ..
    } = plan;
    let mut rng = Rng::with_seed(!seeds.start);
    let sizes = [GROUPS, if is_portable { &[] } else { NARROW_GROUPS }].concat();
    let local = sizes[rng.u32(..sizes.len() as u32) as usize];
    // The emulator widens no launch of fewer work-items.
    let groups = 512u32.div_ceil(local.iter().product()) + rng.u32(..2);
    let mut global = [local[0] * groups, local[1], local[2]];
    let offset = [rng.u32(..2) * rng.u32(..50), 0, 0];
    let [group_items, items] = [local, global].map(|size| size.iter().product::<u32>());

    let (mut programs, mut calls) = (String::new(), String::new());
    let mut width = "get_global_size(0)".to_owned();
    if plan.is_padded {
        width = global[0].to_string();
        global[0] = local[0] * (1u32 << 16).div_ceil(group_items);
        calls += &format!("    if (get_group_id(0) >= {groups}) return;\n");
    }
    let version = if is_portable { "" } else { "-cl-std=CL3.0 " };
    let mut folded = BTreeSet::new();
    for (index, seed) in (0..).zip(seeds.clone()) {
        let mut generator = Generator::new(seed, conduct, plan.size);
        generator.has_collectives = !is_portable && seed % 2 == 1;
        generator.has_tile =
            group_items > 4 || seed % 5 == 4 || seed % 4 == 1 || conduct == Conduct::Racy;
        generator.program(seed);
        programs += &generator.text;
        folded.append(&mut generator.folded);
        let (tile, at) = (generator.tile, index * items);
        calls += &format!(
            "    local {tile} tile{seed}[{group_items}];\n    \
             program{seed}(ids, in, n, sums + {at}, own + 3 * {at}, shared + {at}, totals + 3 * {index}, tile{seed});\n"
        );
    }
    let folds: String = folded.into_iter().map(fold_function).collect();
    let source = format!(
        "#define GROUP_ITEMS {group_items}\n#define ALL_ITEMS {items}\n#define USED_WIDTH {width}\n\
         {PRELUDE}{folds}{programs}\n\
         kernel void run(global const uint *in, uint n, global ulong *sums, global int *own,\n\
         \x20               global uint *shared, global uint *totals) {{\n{IDS}{calls}}}\n"
    );

    let count = seeds.count() as u32;
    let input: Vec<_> = (0..INPUT_LENGTH)
        .map(|_| rng.u32(..) >> (rng.u32(..3) * 13))
        .collect();
    let launch = format!(
        "version = 1\nsource = \"kernel.cl\"\noptions = \"{version}-w -cl-opt-disable -cl-fp32-correctly-rounded-divide-sqrt\"\n\
         global = {global:?}\nlocal = {local:?}\noffset = {offset:?}\n\n[args]\nn = {n}\n\
         sums = \"zeros:{all}\"\nown = \"range:{own}\"\nshared = \"zeros:{all}\"\n\
         totals = \"zeros:{totals}\"\nin = {input:?}\n",
        n = rng.u32(..1000),
        all = count * items,
        own = 3 * count * items,
        totals = 3 * count,
    );
    fs::write(folder.join("kernel.cl"), source).unwrap();
    fs::write(folder.join("launch.toml"), launch).unwrap();
}

/// A function that turns a number into a checksum, in which all NaNs are alike.
fn fold_function(ty: Number) -> String {
    let bits = ty.with_lanes(1).with_class(Class::Unsigned);
    let lanes = (0..ty.lanes).map(|lane| {
        let value = if ty.is_vector() {
            format!("v.s{lane:x}")
        } else {
            "v".to_owned()
        };
        let weight = 2 * lane + 1;
        match ty.is_float() {
            true => format!("{weight}UL * ({value} != {value} ? 1 : as_{bits}({value}))"),
            false => format!("{weight}UL * {value}"),
        }
    });
    format!(
        "ulong fold_{ty}({ty} v) {{ return {}; }}\n",
        lanes.collect::<Vec<_>>().join(" + ")
    )
}

impl Generator {
    fn program(&mut self, seed: u64) {
        self.line("");
        for _ in 0..self.rng.u32(self.by_size([..2, ..2, ..3])) {
            self.record();
        }
        if self.chance(40) {
            let (name, ty) = (self.global_name("table"), self.object_type());
            let value = self.initializer(&ty, true);
            self.line(format!("constant {} = {value};", ty.declare(&name)));
            let (space, place) = (Some("constant"), Place::variable(name, ty));
            self.places.push(Place {
                space,
                is_writable: false,
                is_uniform: true,
                ..place
            });
        }
        for _ in 0..self.rng.u32(self.by_size([..1, ..2, ..3])) {
            self.function();
        }
        self.main(seed);
    }

    fn record(&mut self) {
        let (name, is_union) = (self.global_name("T"), self.chance(25));
        let fields = (0..self.rng.u32(2..5)).map(|_| match is_union {
            true => self.sixteen_bytes(),
            false => self.object_type(),
        });
        let fields: Vec<_> = fields.collect();
        let members = fields
            .iter()
            .enumerate()
            .map(|(at, ty)| ty.declare(&format!("f{at}")) + "; ");
        let members: String = members.collect();
        let keyword = if is_union { "union" } else { "struct" };
        self.line(format!("typedef {keyword} {{ {members}}} {name};"));
        self.records.push(Rc::new(Record {
            name,
            is_union,
            fields,
        }));
    }

    fn sixteen_bytes(&mut self) -> Type {
        let integer = self.integer();
        match self.chance(60) {
            true => Type::Array(Type::Number(integer).into(), 128 / integer.bits),
            false => Type::Number(integer.with_lanes(128 / integer.bits)),
        }
    }

    fn function(&mut self) {
        let target = match self.rng.u32(..6) {
            0 | 1 => Some(("private", self.value_type())),
            2 => Some(self.pick(&[
                ("global", Type::Number(Number::INT)),
                ("local", Type::Number(self.tile)),
            ])),
            _ => None,
        };
        let function = Function {
            name: self.global_name("f"),
            result: self.value_type(),
            parameters: (0..self.rng.u32(1..4)).map(|_| self.value_type()).collect(),
            target,
        };
        let outer = self.places.len();
        let mut parameters = Vec::new();
        if let Some((space, ty)) = &function.target {
            parameters.push(format!("{space} {}", ty.declare("*target")));
            self.places.push(Place {
                space: Some(space),
                ..Place::variable("(*target)", ty.clone())
            });
        }
        for ty in &function.parameters {
            let name = self.local_name("a");
            parameters.push(ty.declare(&name));
            self.places.push(Place::variable(name, ty.clone()));
        }
        let head = function.result.declare(&function.name);
        self.line(format!("{head}({}) {{", parameters.join(", ")));
        self.line("ulong sum = 0;");
        let flow = Flow {
            result: Some(function.result.clone()),
            depth: 1,
            ..Flow::default()
        };
        self.statements(2, &flow);
        self.places.push(Place::value(
            "sum",
            Number::scalar(Class::Unsigned, 64),
            false,
        ));
        let value = self.value(&function.result, 2);
        self.line(format!("return {value};"));
        self.line("}");
        self.places.truncate(outer);
        self.functions.push(function);
    }

    fn main(&mut self, seed: u64) {
        let tile = self.tile;
        self.is_in_main = true;
        self.line(format!(
            "void program{seed}(uint4 ids, global const uint *in, uint n, global ulong *sums, global int *own, \
             global uint *shared, global uint *totals, local {tile} *tile) {{"
        ));
        self.line("uint id = ids.x, item = ids.y, size = GROUP_ITEMS, first = ids.z * size;");
        self.line("ulong sum = 0;");
        let uniform = ["n", "first", "ids.z", "in[n % 7]"];
        self.places
            .extend(uniform.map(|text| Place::value(text, Number::UINT, true)));
        let varying = ["id", "item", "ids.w", "in[id]"];
        self.places
            .extend(varying.map(|text| Place::value(text, Number::UINT, false)));

        // Memory that is this work-item's alone.
        let int = Type::Number(Number::INT);
        for text in ["own[id]", "own[ALL_ITEMS + 2 * id]"] {
            self.places.push(Place {
                space: Some("global"),
                ..Place::variable(text, int.clone())
            });
        }
        if self.conduct != Conduct::Faulty {
            let pair = Place::variable("(own + ALL_ITEMS + 2 * id)", Type::Array(int.into(), 2));
            self.places.push(Place {
                space: Some("global"),
                ..pair
            });
        }
        if self.has_tile {
            if !self.commits_fault(30) {
                self.line(format!("tile[item] = ({tile})(item);"));
            }
            self.places.push(Place {
                space: Some("local"),
                ..Place::variable("tile[item]", Type::Number(tile))
            });
        }

        let outer = self.places.len();
        for _ in 0..self.by_size([1, 1, 2]) {
            self.declaration();
        }
        // PoCL's time grows steeply with the barriers in a launch, so few programs have any.
        let has_barriers =
            seed % 5 == 4 || self.has_collectives && seed % 4 == 1 || self.conduct == Conduct::Racy;
        let flow = Flow {
            is_converged: has_barriers,
            has_barriers,
            ..Flow::default()
        };
        // So few statements would seldom have any of these.
        if self.size != Size::Large {
            match self.rng.u32(..3) {
                _ if self.conduct == Conduct::Racy => self.exchange(),
                0 if has_barriers => self.exchange(),
                0 | 1 if self.has_collectives => self.collective(&flow),
                _ => self.talk_to_host(),
            }
        }
        let count = self.rng.u32(self.by_size([1..3, 2..5, 4..9]));
        self.statements(count, &flow);
        self.end_scope(outer - usize::from(self.has_tile));
        self.line("sums[id] = sum;");
        self.line("}");
    }
}
