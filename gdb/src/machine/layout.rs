//! The machine's addresses, registers and stacks.
//!
//! A kernel's pointers are used as addresses unchanged. The machine's own memory lies within the
//! null allocation, far from zero: code, stacks, tables, and the ELF files of the JIT interface.

use clstep_builtins::image::{Format, Image};
use clstep_runtime::{MAX_GROUP_SIZE, NdRange};
use clstep_stepping::{Phase, private_offset};

use crate::symbols::elf::{Elf, Symbol};
use crate::symbols::{NO_OPS, PROLOGUE, SLOT_SIZE};

/// The executable, which holds three functions of two slots each, and then the JIT's descriptor.
pub const EXECUTABLE: u64 = 0x10_0000;
/// The program counter of work-items that have finished, in the function that calls every kernel.
pub const FINISHED: u64 = EXECUTABLE + SLOT_SIZE;
/// The program counter of threads while no launch runs.
pub const HOST: u64 = EXECUTABLE + 3 * SLOT_SIZE;
/// Debuggers keep a breakpoint here, to hear of new programs.
pub const JIT_HOOK: u64 = EXECUTABLE + 4 * SLOT_SIZE;
pub const JIT_DESCRIPTOR: u64 = EXECUTABLE + 6 * SLOT_SIZE;
pub const JIT_DESCRIPTOR_SIZE: u64 = 24;
/// An [`ImageRecord`] for each allocation number.
pub const IMAGES: u64 = 0x20_0000;
/// A table of [`QUERIES`] for each work-item.
pub const IDS: u64 = 0x1000_0000;
pub const IDS_SIZE: u64 = 0x200;
pub const STACKS: u64 = 0x2000_0000;
pub const STACK_SIZE: u64 = 0x1_0000;
pub const JIT_ENTRIES: u64 = STACKS + MAX_GROUP_SIZE * STACK_SIZE;
pub const JIT_ENTRY_SIZE: u64 = 32;
pub const CODE: u64 = 0x8000_0000;
pub const JIT_FILES: u64 = 0x100_0000_0000;
pub const JIT_FILE_SIZE: u64 = 1 << 28;
pub const END: u64 = 0x800_0000_0000;

/// No group has this work-item. Its private memory stands for that of the thread that asks.
pub const SELECTED_ITEM: u32 = 0x7fff;
/// `r15` holds a work-item's [`private_offset`], and `r14` the address of its ids.
pub const PRIVATE_OFFSET_REGISTER: gimli::Register = gimli::X86_64::R15;

const FRAME_SIZE: u64 = 16;

/// By their offsets in a slot.
const PHASES: [Phase; 3] = [Phase::Arrived, Phase::Started, Phase::Midway];

/// The phase that a program counter stands for. A slot's last address is inside an instruction.
pub fn phase(address: u64) -> Option<Phase> {
    PHASES.get((address % SLOT_SIZE) as usize).copied()
}

pub fn offset_in_slot(phase: Phase) -> u64 {
    PHASES.iter().take_while(|&&other| other != phase).count() as u64
}

pub fn executable_code() -> Vec<u8> {
    [PROLOGUE, NO_OPS, PROLOGUE, NO_OPS, NO_OPS, NO_OPS].concat()
}

/// The file that a debugger is started on.
pub fn executable() -> Vec<u8> {
    let text = executable_code();
    let function = |name, start| Symbol {
        name,
        addresses: start..start + 2 * SLOT_SIZE,
        is_function: true,
    };
    let symbols = vec![
        function("clstep_work_item", EXECUTABLE),
        function("clstep_host_program", HOST - SLOT_SIZE),
        function("__jit_debug_register_code", JIT_HOOK),
        Symbol {
            name: "__jit_debug_descriptor",
            addresses: JIT_DESCRIPTOR..JIT_DESCRIPTOR + JIT_DESCRIPTOR_SIZE,
            is_function: false,
        },
    ];
    // Backtraces end at the entry point.
    Elf {
        address: EXECUTABLE,
        entry: EXECUTABLE,
        text: &text,
        data: &[0; JIT_DESCRIPTOR_SIZE as usize],
        symbols,
        debug: Vec::new(),
    }
    .write()
}

/// The work-item functions, and whether each takes a dimension.
pub const QUERIES: [(&str, bool); 10] = [
    ("global_id", true),
    ("local_id", true),
    ("group_id", true),
    ("global_size", true),
    ("local_size", true),
    ("num_groups", true),
    ("global_offset", true),
    ("work_dim", false),
    ("local_linear_id", false),
    ("global_linear_id", false),
];

/// Three numbers for each of [`QUERIES`].
pub fn ids(range: &NdRange, group: u64, item: u32) -> Vec<u8> {
    let (global_id, group_id) = (range.global_id(group, item), range.group_id(group));
    let linear = |id, axis: usize| id * range.global[axis] + global_id[axis] - range.offset[axis];
    let rows: [[u64; 3]; QUERIES.len()] = [
        global_id,
        range.local_id(group, item),
        group_id,
        range.global,
        range.group_size(group_id),
        range.groups(),
        range.offset,
        [range.dimensions.into(); 3],
        [item.into(); 3],
        [(0..3).rev().fold(0, linear); 3],
    ];
    words(rows.as_flattened())
}

pub fn words(values: &[u64]) -> Vec<u8> {
    values
        .iter()
        .flat_map(|value| value.to_le_bytes())
        .collect()
}

/// What a debugger shows for an image: three sizes, the format, and a pointer to the pixels.
pub struct ImageRecord;

impl ImageRecord {
    pub const FORMAT: u64 = 24;
    pub const PIXELS: u64 = 32;
    pub const SIZE: u64 = 40;

    pub fn format_code(format: Format) -> u32 {
        match format {
            Format::OpenCl { order, ty } => order.code() << 16 | ty.code(),
            Format::Vulkan(format) => format.code(),
        }
    }

    pub fn bytes(image: &Image, pixels: u64) -> Vec<u8> {
        let [x, y, z] = image.size;
        words(&[x, y, z, Self::format_code(image.format).into(), pixels])
    }
}

/// A work-item's stack, made from its program counters, innermost first.
pub struct Stack<'a> {
    pub item: u32,
    pub frames: &'a [u64],
}

impl Stack<'_> {
    /// Where the frame at a depth keeps its caller's frame pointer and its return address.
    fn frame_pointer(&self, depth: usize) -> u64 {
        let top = STACKS + (u64::from(self.item) + 1) * STACK_SIZE;
        top - (depth as u64 + 1) * FRAME_SIZE
    }

    /// `into_prologue` is how far the innermost function's prologue has run, if it is not over.
    pub fn registers(&self, into_prologue: Option<u64>) -> Registers {
        let depth = self.frames.len() - 1;
        let frame = self.frame_pointer(depth);
        let (stack_pointer, frame_pointer) = match into_prologue {
            Some(0) => (frame + 8, frame + FRAME_SIZE),
            Some(_) => (frame, frame + FRAME_SIZE),
            None => (frame, frame),
        };
        let mut registers = Registers::default();
        registers.general[Registers::RBP] = frame_pointer;
        registers.general[Registers::RSP] = stack_pointer;
        registers.general[Registers::R14] = IDS + u64::from(self.item) * IDS_SIZE;
        registers.general[Registers::R15] = private_offset(self.item);
        registers.general[Registers::RIP] = self.frames[0];
        registers
    }

    /// All its memory, lowest address first.
    pub fn bytes(&self) -> Vec<u8> {
        let mut used = Vec::new();
        for (index, &return_address) in self.frames[1..].iter().enumerate() {
            used.extend([
                self.frame_pointer(self.frames.len() - 2 - index),
                return_address,
            ]);
        }
        used.extend([0, 0]);
        let mut bytes = vec![0; (STACK_SIZE as usize).saturating_sub(used.len() * 8)];
        bytes.extend(words(&used));
        bytes
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Registers {
    /// In the order of [`Registers::NAMES`].
    pub general: [u64; 17],
    /// `xmm0` and `xmm1`, in which a function returns floats.
    pub vector: [[u64; 2]; 2],
}

impl Registers {
    /// In gdb's order, which needs no target description.
    pub const NAMES: [&str; 17] = [
        "rax", "rbx", "rcx", "rdx", "rsi", "rdi", "rbp", "rsp", "r8", "r9", "r10", "r11", "r12",
        "r13", "r14", "r15", "rip",
    ];
    pub const RAX: usize = 0;
    pub const RDX: usize = 3;
    pub const RBP: usize = 6;
    pub const RSP: usize = 7;
    pub const R14: usize = 14;
    pub const R15: usize = 15;
    pub const RIP: usize = 16;
    /// Flags, segments and the x87 unit lie before this, and are all zero.
    pub const VECTOR_OFFSET: usize = 276;

    pub fn bytes(&self) -> Vec<u8> {
        let mut bytes = words(&self.general);
        bytes.resize(Self::VECTOR_OFFSET, 0);
        bytes.extend(words(self.vector.as_flattened()));
        bytes
    }
}
