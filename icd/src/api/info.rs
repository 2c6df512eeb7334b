//! The answers to `clGet…Info` calls.

use crate::abi::*;
use crate::core::{Result, require};

/// A value as C lays it out.
pub struct Info(Vec<u8>);

/// A type with no padding, which C knows by the same layout.
pub trait Plain: Copy {}

impl Plain for u8 {}
impl Plain for i32 {}
impl Plain for u32 {}
impl Plain for u64 {}
impl Plain for usize {}
impl Plain for cl_name_version {}
impl<T> Plain for Id<T> {}

impl Info {
    pub fn of(value: impl Plain) -> Self {
        Self::list(&[value])
    }

    pub fn list(values: &[impl Plain]) -> Self {
        Self(In::to(values).cast().list(size_of_val(values)).to_vec())
    }

    pub fn boolean(value: bool) -> Self {
        Self::of(cl_bool::from(value))
    }

    /// A `size_t`.
    pub fn size(value: u64) -> Self {
        Self::of(usize::try_from(value).unwrap_or(usize::MAX))
    }

    pub fn text(text: impl AsRef<[u8]>) -> Self {
        Self([text.as_ref(), &[0]].concat())
    }

    /// An array of `cl_name_version`.
    pub fn versions<'a>(entries: impl IntoIterator<Item = (&'a str, cl_version)>) -> Self {
        let entry = |(text, version): (&str, _)| {
            let mut name = [0; CL_NAME_VERSION_MAX_NAME_SIZE];
            let length = text.len().min(name.len() - 1);
            name[..length].copy_from_slice(&text.as_bytes()[..length]);
            cl_name_version { version, name }
        };
        Self::list(&entries.into_iter().map(entry).collect::<Vec<_>>())
    }

    /// Gives it as the answer to the query of this name.
    pub fn answer(
        self,
        name: u32,
        size: usize,
        value: Out<u8>,
        size_ret: Out<usize>,
    ) -> Result<()> {
        let needed = self.0.len();
        require!(
            value.is_null() || size >= needed,
            CL_INVALID_VALUE,
            "{} takes {needed} bytes, but param_value_size is {size}",
            names::constant(name)
        );
        value.set_list(&self.0);
        size_ret.set(needed);
        Ok(())
    }
}

/// Answers a call that lists objects or formats, and gives as many as there is room for.
pub fn enumerate<T: Copy>(all: &[T], room: u32, list: Out<T>, count: Out<u32>) -> Result<()> {
    require!(
        list.is_null() || room > 0,
        CL_INVALID_VALUE,
        "num_entries is 0, but a list is given"
    );
    list.set_list(&all[..all.len().min(room as usize)]);
    count.set(all.len() as u32);
    Ok(())
}
