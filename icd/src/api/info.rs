//! The answers to `clGet…Info` calls.

use bytemuck::Pod;

use crate::abi::*;
use crate::core::{Result, require};

/// A value as C lays it out.
pub struct Info(Vec<u8>);

impl Info {
    pub fn of(value: impl Pod) -> Self {
        Self::list(&[value])
    }

    pub fn list(values: &[impl Pod]) -> Self {
        Self(bytemuck::cast_slice(values).to_vec())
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
        let entry = |(text, version): (&str, cl_version)| {
            let mut name = [0; CL_NAME_VERSION_MAX_NAME_SIZE];
            let length = text.len().min(name.len() - 1);
            name[..length].copy_from_slice(&text.as_bytes()[..length]);
            version.to_ne_bytes().into_iter().chain(name)
        };
        Self(entries.into_iter().flat_map(entry).collect())
    }

    /// Gives it as the answer to the query of this name.
    pub fn answer(self, name: u32, value: Room<u8>, size_ret: Out<usize>) -> Result<()> {
        let (needed, size) = (self.0.len(), value.capacity());
        require!(
            value.is_null() || size >= needed,
            CL_INVALID_VALUE,
            "{} takes {needed} bytes, but param_value_size is {size}",
            names::constant(name)
        );
        value.fill(&self.0);
        size_ret.set(needed);
        Ok(())
    }
}

/// Answers a call that lists objects or formats, and gives as many as there is room for.
pub fn enumerate<T: Copy>(all: &[T], list: Room<T>, count: Out<u32>) -> Result<()> {
    require!(
        list.is_null() || list.capacity() > 0,
        CL_INVALID_VALUE,
        "num_entries is 0, but a list is given"
    );
    list.fill(all);
    count.set(all.len() as u32);
    Ok(())
}
