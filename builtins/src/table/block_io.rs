//! Intel's block reads and writes, with which a sub-group moves rows of a buffer or of an image.

use clstep_ir::Scalar::{self, Int, UChar, UInt, ULong, UShort};
use clstep_ir::{Cast, Op, Pattern, Team, Texel, Ty, Value};

use super::collective::exchange;
use super::family::Family;
use super::work_item::{sub_group_local_id, sub_group_width};
use crate::lane::{Lane, Lanes};
use crate::signature::{ArgType, number_name, split_lanes};
use crate::site::Site;

/// What the start of a block is a multiple of, in bytes. A read of an image may start anywhere.
const BUFFER_READ_ALIGNMENT: i64 = 4;
const BUFFER_WRITE_ALIGNMENT: i64 = 16;
const IMAGE_WRITE_ALIGNMENT: i64 = 4;

pub(super) fn find(name: &str) -> Option<Family> {
    let (name, rows) = split_lanes(name.strip_prefix("intel_sub_group_block_")?)?;
    let (verb, suffix) = name.split_once('_').unwrap_or((name, "ui"));
    let (scalar, most_rows) = match suffix {
        "uc" => (UChar, 16),
        "us" => (UShort, 16),
        "ui" => (UInt, 8),
        "ul" => (ULong, 8),
        _ => return None,
    };
    let (element, data) = (scalar.name(), number_name(scalar, rows));
    match verb {
        _ if rows == 3 || rows > most_rows => None,
        "read" => {
            let forms = [
                format!("{data}(const global {element}*)"),
                format!("{data}(read_only image2d_t, int2)"),
            ];
            Some(Family::fixed(&forms, move |s| read(s, scalar, rows.into())))
        }
        "write" => {
            let forms = [
                format!("void(global {element}*, {data})"),
                format!("void(write_only image2d_t, int2, {data})"),
            ];
            Some(Family::fixed(&forms, write))
        }
        _ => None,
    }
}

fn is_of_image(site: &Site) -> bool {
    matches!(site.call.params[0], ArgType::Image(..))
}

fn read<'a>(site: &Site<'a>, scalar: Scalar, rows: i64) -> Lanes<'a> {
    if !is_of_image(site) {
        check_start(site, BUFFER_READ_ALIGNMENT);
        let load = |row| site.load(in_buffer(site, scalar, row), scalar, 1, scalar.size())[0];
        return (0..rows).map(load).collect();
    }
    check_start(site, 1);
    let read_row = |row| {
        (0..scalar.size() as i64).fold(site.code.constant(scalar, 0), |value, byte| {
            let [x, y, z] = in_image(site, scalar, row, byte);
            let args = [site.raw(0), site.uint(0), x, y, z];
            let read = (site.code).inst(Op::ReadImage(Texel::Byte), &args, &[Ty::I32; 4]);
            value | (site.code.lane(UInt, read[0]).to(UChar).to(scalar) << (8 * byte))
        })
    };
    (0..rows).map(read_row).collect()
}

fn write<'a>(site: &Site<'a>) -> Lanes<'a> {
    let rows = (0..).zip(site.lanes(site.arg_count() - 1));
    if !is_of_image(site) {
        check_start(site, BUFFER_WRITE_ALIGNMENT);
        for (row, value) in rows {
            let pointer = in_buffer(site, value.scalar, row);
            site.store(pointer, &[value], value.scalar.size());
        }
        return Vec::new();
    }
    check_start(site, IMAGE_WRITE_ALIGNMENT);
    for (row, value) in rows {
        for byte in 0..value.scalar.size() as i64 {
            let [x, y, z] = in_image(site, value.scalar, row, byte);
            let bits = (value >> (8 * byte)).to(UChar).to(UInt).value;
            let args = [site.raw(0), x, y, z, bits, bits, bits, bits];
            site.effect(Op::WriteImage(Texel::Byte), &args);
        }
    }
    Vec::new()
}

fn check_start(site: &Site, alignment: i64) {
    let mut start: Lane = site.code.lane(ULong, site.raw(0)).cast(Cast::Bits, ULong);
    if is_of_image(site) {
        exchange(Team::SubGroup, Pattern::Uniform, start, 0);
        let [x, y] = [0, 1].map(|axis| site.lanes(1)[axis].unsigned().to(ULong));
        start = x | (y << 32);
    }
    exchange(Team::SubGroup, Pattern::Block, start, alignment);
}

fn in_buffer(site: &Site, element: Scalar, row: i64) -> Value {
    let index = sub_group_local_id(site) + sub_group_width(site) * row;
    let mut builder = site.code.0.borrow_mut();
    builder.index(site.raw(0), index.value, element.size())
}

/// The coordinates of one byte of the work-item's element.
fn in_image(site: &Site, element: Scalar, row: i64, byte: i64) -> [Value; 3] {
    let corner = site.lanes(1);
    let offset = sub_group_local_id(site).to(Int) * element.size() as i64 + byte;
    [corner[0] + offset, corner[1] + row, offset.literal(0)].map(|lane| lane.value)
}
