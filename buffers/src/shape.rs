//! The rows and columns of a buffer, which OpenCL does not record.

use clstep_ir::Space;
use clstep_runtime::NdRange;

/// The most elements side by side that one work-item is taken to handle.
const MOST_PER_WORK_ITEM: u64 = 16;
/// No more elements than this stay in one row.
const SHORT: u64 = 16;

/// The shape that a launch suggests, with x first.
pub fn guess(length: u64, space: Space, range: &NdRange) -> Vec<u64> {
    let sizes = match space {
        Space::Local => range.local,
        Space::Private => [1; 3],
        _ => range.global,
    };
    let axes = Vec::from_iter((0..3).filter(|&axis| sizes[axis] > 1));
    let mut shape = Vec::from_iter(axes.iter().map(|&axis| sizes[axis]));
    let items: u64 = shape.iter().product();
    if shape.len() < 2 || length == 0 {
        return vec![length];
    }
    if length.is_multiple_of(items) && length / items <= MOST_PER_WORK_ITEM {
        shape[0] *= length / items;
        return shape;
    }
    if let ([x, y], &[width, height]) = (&axes[..], &shape[..]) {
        // Hosts round a global size up to whole groups.
        let unrounded =
            |size: u64, axis: &usize| size.saturating_sub(range.local[*axis]) + 1..=size;
        let fits = |width: &u64| {
            length.is_multiple_of(*width) && unrounded(height, y).contains(&(length / width))
        };
        let found = unrounded(width, x).rev().find(fits);
        let found = found.filter(|_| space != Space::Local && 2 * length > items);
        let whole_rows = (length > width && length.is_multiple_of(width)).then_some(width);
        if let Some(width) = found.or(whole_rows) {
            return vec![width, length / width];
        }
    }
    vec![length]
}

/// Rows for what has one dimension. A cell of a picture of this size then holds neighbours only,
/// unless the length is a square, which most likely it is for a reason.
pub fn wrap(length: u64, [columns, rows]: [u32; 2]) -> Vec<u64> {
    let (side, columns, rows) = (length.isqrt(), u64::from(columns), u64::from(rows));
    let width = match length {
        ..=SHORT => length.max(1),
        _ if side * side == length => side,
        _ if length <= columns * rows => (side.max(length.div_ceil(rows)))
            .next_power_of_two()
            .min(columns),
        _ => columns * length.div_ceil(columns * rows),
    };
    vec![width, length.div_ceil(width)]
}

/// `640x480`.
pub fn text(shape: &[u64]) -> String {
    Vec::from_iter(shape.iter().map(u64::to_string)).join("x")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_buffer_takes_the_shape_of_its_launch_where_that_fits() {
        let range = NdRange {
            dimensions: 2,
            global: [112, 64, 1],
            local: [16, 16, 1],
            offset: [0; 3],
            is_local_open: false,
        };
        let global = |length| guess(length, Space::Global, &range);
        assert_eq!(global(112 * 64), [112, 64]);
        assert_eq!(global(4 * 112 * 64), [448, 64]);
        assert_eq!(global(101 * 53), [101, 53]);
        assert_eq!(global(112 * 5), [112, 5]);
        assert_eq!(global(9), [9]);
        assert_eq!(guess(256, Space::Local, &range), [16, 16]);
    }

    #[test]
    fn one_dimension_is_wrapped_into_rows() {
        let wrapped = [5, 100, 2048, 5000].map(|length| wrap(length, [64, 32]));
        assert_eq!(wrapped, [[5, 1], [10, 10], [64, 32], [192, 27]]);
    }
}
