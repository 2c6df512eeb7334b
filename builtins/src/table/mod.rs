//! Every built-in function: its forms, in the notation of [`crate::signature`], and its code.
//! Each module but `family` is one section of the specification, or one extension.

mod atomic;
mod ballot;
mod block_io;
mod collective;
mod common;
mod convert;
mod family;
pub(crate) mod geometric;
mod image;
mod integer;
mod integer_dot;
mod math;
mod media;
mod memory;
mod relational;
mod shuffle;
mod work_item;

pub(crate) use self::family::{BINARY, Family, TERNARY, UNARY};

pub(crate) fn find(name: &str) -> Option<Family> {
    let sections = [
        work_item::find,
        collective::find,
        ballot::find,
        shuffle::find,
        block_io::find,
        integer_dot::find,
        integer::find,
        common::find,
        math::find,
        geometric::find,
        relational::find,
        convert::find,
        memory::find,
        atomic::find,
        image::find,
        media::find,
    ];
    sections.iter().find_map(|find| find(name))
}
