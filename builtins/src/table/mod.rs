//! Every built-in function: its forms, in the notation of [`crate::signature`], and its code.
//! Each module but `family` is one section of the specification.

mod atomic;
mod common;
mod convert;
mod family;
mod geometric;
mod image;
mod integer;
mod math;
mod media;
mod memory;
mod relational;
mod work_item;

pub(crate) use self::family::Family;

pub(crate) fn find(name: &str) -> Option<Family> {
    let sections = [
        work_item::find,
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
