//! NumPy's `.npy` files.

mod header;

use anyhow::{Context, Result, bail, ensure};
use clstep_ir::Scalar;
use npyz::{DType, Endianness, TypeChar, WriterBuilder};

use self::header::Header;
use crate::contents::{Element, pack};
use crate::{Contents, Layout};

pub(super) fn decode(mut file: Vec<u8>, element: &Element) -> Result<Vec<u8>> {
    let Header {
        dtype,
        shape,
        is_fortran_order,
        size,
    } = Header::read(&file).context("it is not a NumPy array")?;
    file.drain(..size);
    let item_size = dtype.num_bytes().filter(|&size| size > 0);
    let item_size = item_size.context("it holds Python objects, not numbers")?;
    let size = shape
        .iter()
        .try_fold(item_size as u64, |size, &n| size.checked_mul(n));
    ensure!(
        size == Some(file.len() as u64),
        "it is cut short, or longer than its shape says"
    );

    let mut numbers = Vec::new();
    list_numbers(&dtype, 0, false, &mut numbers)?;
    // pyopencl names the padding of its vectors and structs, as if it were data.
    let fields = numbers.iter().filter(|number| !number.is_padding);
    if fields
        .map(|number| number.scalar)
        .eq(element.layout.slots.iter().map(|slot| slot.scalar))
    {
        numbers.retain(|number| !number.is_padding);
    }
    for number in numbers.iter().filter(|number| number.is_big_endian) {
        for item in file.chunks_exact_mut(item_size) {
            item[number.offset..][..number.scalar.size() as usize].reverse();
        }
    }
    if is_fortran_order {
        file = to_row_major(&file, &shape, item_size);
    }

    let layout = &element.layout;
    let is_untyped = element.ty.is_none() && layout.size == 1;
    let scalars = || numbers.iter().map(|number| number.scalar);
    let (wanted, lanes) = (layout.uniform_scalar(), layout.slots.len());
    let is_record = matches!(dtype, DType::Record(_));
    // The numbers of the items in order, without the gaps between a record's fields.
    let take = |per_item: usize| {
        pack(layout, file.len() / item_size * per_item, |at, scalar| {
            let start = at / per_item * item_size + numbers[at % per_item].offset;
            Ok(Layout::scalar(scalar).slots[0].read(&file[start..]))
        })
    };
    if is_record && scalars().eq(layout.slots.iter().map(|slot| slot.scalar)) {
        return take(lanes);
    }
    let Some(scalar) = wanted.filter(|&wanted| is_untyped || scalars().all(|s| s == wanted)) else {
        let found = dtype_name(&dtype, &numbers);
        match wanted {
            Some(wanted) => bail!(
                "its dtype is {found}, but the parameter holds {}: save it with .astype('{}')",
                wanted.name(),
                numpy_name(wanted)
            ),
            None => bail!("its dtype, {found}, does not have the fields of the parameter's struct"),
        }
    };
    let scalar_size = scalar.size() as usize;
    let has_gaps = numbers.len() * scalar_size < item_size;
    let has_padding = lanes * scalar_size < layout.size;
    let is_raw = is_untyped || numbers.is_empty();
    if is_raw || !has_gaps && !has_padding {
        return super::whole_elements(file, layout.size);
    }
    // Three lanes may come with their padding, as a fourth field or a fourth column.
    if is_record && lanes == 3 && numbers.len() * scalar_size == layout.size {
        return take(lanes);
    }
    let row_size = match &shape[..] {
        [_, .., columns] => columns.saturating_mul(item_size as u64),
        _ => 0,
    };
    if !has_gaps && row_size == layout.size as u64 {
        return super::whole_elements(file, layout.size);
    }
    take(numbers.len())
}

/// A number inside an item of the array.
struct Number {
    offset: usize,
    scalar: Scalar,
    is_big_endian: bool,
    is_padding: bool,
}

/// Gives the offset after the dtype.
fn list_numbers(
    dtype: &DType,
    offset: usize,
    is_padding: bool,
    numbers: &mut Vec<Number>,
) -> Result<usize> {
    const MAX_NUMBERS: usize = 1 << 20;
    ensure!(
        numbers.len() <= MAX_NUMBERS,
        "its items hold more than {MAX_NUMBERS} numbers each"
    );
    match dtype {
        DType::Plain(plain) => {
            let (scalar, count) = match (plain.type_char(), plain.size_field()) {
                // Padding between fields.
                (TypeChar::RawData, size) => return Ok(offset + size as usize),
                (TypeChar::Bool | TypeChar::Uint, 1) => (Scalar::UChar, 1),
                (TypeChar::Uint, 2) => (Scalar::UShort, 1),
                (TypeChar::Uint, 4) => (Scalar::UInt, 1),
                (TypeChar::Uint, 8) => (Scalar::ULong, 1),
                (TypeChar::Int, 1) => (Scalar::Char, 1),
                (TypeChar::Int, 2) => (Scalar::Short, 1),
                (TypeChar::Int, 4) => (Scalar::Int, 1),
                (TypeChar::Int, 8) => (Scalar::Long, 1),
                (TypeChar::Float, 2) => (Scalar::Half, 1),
                (TypeChar::Float, 4) => (Scalar::Float, 1),
                (TypeChar::Float, 8) => (Scalar::Double, 1),
                (TypeChar::Complex, 8) => (Scalar::Float, 2),
                (TypeChar::Complex, 16) => (Scalar::Double, 2),
                _ => bail!("its dtype, {plain}, has no counterpart in OpenCL C"),
            };
            numbers.extend((0..count).map(|part| Number {
                offset: offset + part * scalar.size() as usize,
                scalar,
                is_big_endian: plain.endianness() == Endianness::Big,
                is_padding,
            }));
            Ok(offset + count * scalar.size() as usize)
        }
        DType::Array(length, inner) => {
            let (mut end, before) = (offset, numbers.len());
            for _ in 0..*length {
                end = list_numbers(inner, end, is_padding, numbers)?;
                if numbers.len() == before {
                    return Ok(offset + (end - offset) * *length as usize);
                }
            }
            Ok(end)
        }
        DType::Record(fields) => fields.iter().try_fold(offset, |offset, field| {
            let is_padding = is_padding || field.name.starts_with("padding");
            list_numbers(&field.dtype, offset, is_padding, numbers)
        }),
    }
}

fn to_row_major(bytes: &[u8], shape: &[u64], item_size: usize) -> Vec<u8> {
    let mut reordered = Vec::with_capacity(bytes.len());
    for position in 0..(bytes.len() / item_size) as u64 {
        let (_, stored) = shape
            .iter()
            .rev()
            .fold((position, 0), |(rest, stored), &length| {
                (rest / length, stored * length + rest % length)
            });
        reordered.extend_from_slice(&bytes[stored as usize * item_size..][..item_size]);
    }
    reordered
}

fn numpy_name(scalar: Scalar) -> String {
    let kind = match scalar {
        _ if scalar.is_float() => "float",
        _ if scalar.is_signed() => "int",
        _ => "uint",
    };
    format!("{kind}{}", scalar.size() * 8)
}

fn dtype_name(dtype: &DType, numbers: &[Number]) -> String {
    match (dtype, numbers) {
        (DType::Plain(_), [number]) => numpy_name(number.scalar),
        _ => dtype.descr(),
    }
}

/// An array with one axis for the elements or each dimension of an image, and one for lanes.
pub(super) fn encode(contents: &Contents) -> Result<Vec<u8>> {
    let layout = &contents.layout;
    let plain = |scalar: Scalar| -> Result<DType> {
        let order = if scalar.size() == 1 { '|' } else { '<' };
        let kind = &numpy_name(scalar)[..1];
        Ok(DType::Plain(
            format!("{order}{kind}{}", scalar.size()).parse()?,
        ))
    };
    let mut shape: Vec<u64> = contents.extent().into_iter().rev().collect();
    let dtype = match layout.uniform_scalar() {
        Some(scalar) => {
            shape.extend(Some(layout.slots.len() as u64).filter(|&lanes| lanes > 1));
            plain(scalar)?
        }
        None => {
            let fields = layout.slots.iter().map(|slot| {
                let name = slot.member.trim_start_matches('.').to_owned();
                Ok(npyz::Field {
                    name,
                    dtype: plain(slot.scalar)?,
                })
            });
            DType::Record(fields.collect::<Result<_>>()?)
        }
    };
    let mut file = Vec::new();
    let options = npyz::WriteOptions::new_header_only()
        .dtype(dtype)
        .shape(&shape);
    options.writer(&mut file).write_header_only()?;
    for (scalar, bits) in layout.numbers(&contents.bytes) {
        file.extend_from_slice(&bits.to_le_bytes()[..scalar.size() as usize]);
    }
    Ok(file)
}
