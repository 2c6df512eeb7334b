//! The buffer in which a rewritten kernel records its values, and the function that writes it.
//!
//! The buffer is 64-bit words:
//!
//! - a header of 8 with the fields of [`Trace`];
//! - 64 cache lines that the work-items which do not record write zeros to. A branch would spare
//!   them that, but PoCL 3.1 then crashes on kernels with barriers;
//! - a part for each work-item that records: a count, and then pairs of a point and its value.

const FIRST_PART: usize = 8 + 64 * 8;

/// The function `clstep_note(trace, point, bits)`, to be put before the source.
pub(super) fn recorder() -> String {
    format!(
        "\
void clstep_note(global ulong *clstep_t, uint clstep_point, ulong clstep_bits) {{
    ulong clstep_x = get_global_id(0) - clstep_t[0], clstep_y = get_global_id(1) - clstep_t[1];
    ulong clstep_z = get_global_id(2) - clstep_t[2];
    ulong clstep_on = (clstep_x < clstep_t[3]) & (clstep_y < clstep_t[4]) & (clstep_z < clstep_t[5]);
    ulong clstep_item = (clstep_z * clstep_t[4] + clstep_y) * clstep_t[3] + clstep_x;
    ulong clstep_waste = 8 + (get_group_id(0) + 5 * get_group_id(1)) % 64 * 8;
    ulong clstep_own = {FIRST_PART} + clstep_item * (1 + 2 * clstep_t[6]) - clstep_waste;
    ulong clstep_count = clstep_t[clstep_waste + clstep_on * clstep_own];
    clstep_on &= clstep_count < clstep_t[6];
    global ulong *clstep_at = clstep_t + clstep_waste + clstep_on * clstep_own;
    clstep_at[0] = clstep_on * (clstep_count + 1);
    clstep_at += clstep_on * 2 * clstep_count;
    clstep_at[1] = clstep_on * clstep_point;
    clstep_at[2] = clstep_on * clstep_bits;
}}
#line 1
"
    )
}

/// The work-items that record: a box of global ids.
#[derive(Clone, Copy, Debug)]
pub struct Trace {
    pub first: [u64; 3],
    pub size: [u64; 3],
    /// How many records each of them has room for.
    pub capacity: u64,
}

#[derive(Clone, Copy, Debug)]
pub struct Record {
    /// An index into [`Recorder::points`](super::Recorder::points).
    pub point: usize,
    pub bits: u64,
}

impl Trace {
    /// The kernel's last argument, before the launch.
    pub fn buffer(&self) -> Vec<u8> {
        let header = self
            .first
            .into_iter()
            .chain(self.size)
            .chain([self.capacity]);
        let mut bytes: Vec<u8> = header.flat_map(u64::to_le_bytes).collect();
        let items = self.size.iter().product::<u64>() as usize;
        bytes.resize(8 * (FIRST_PART + items * self.part_words()), 0);
        bytes
    }

    /// The records of each work-item, with x counting fastest.
    pub fn read(&self, buffer: &[u8]) -> Vec<Vec<Record>> {
        let record = |&[point, bits]: &[[u8; 8]; 2]| Record {
            point: u64::from_le_bytes(point) as usize,
            bits: u64::from_le_bytes(bits),
        };
        let records = |part: &[[u8; 8]]| {
            let count = u64::from_le_bytes(part[0]) as usize;
            part[1..]
                .as_chunks()
                .0
                .iter()
                .take(count)
                .map(record)
                .collect()
        };
        let words = &buffer.as_chunks().0[FIRST_PART..];
        words.chunks(self.part_words()).map(records).collect()
    }

    fn part_words(&self) -> usize {
        1 + 2 * self.capacity as usize
    }
}
