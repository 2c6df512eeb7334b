//! The names that a trace gives to objects, and the references that the program holds to them.

use rustc_hash::FxHashMap;

use super::Record;
use crate::abi::*;
use crate::intercept::query;

#[derive(Default)]
pub struct Objects {
    /// A released object stays until another takes its address, so that a late use has a name.
    by_address: FxHashMap<usize, Known>,
    made: FxHashMap<&'static str, u64>,
    /// Not yet in the journal.
    pub records: Vec<Record>,
}

struct Known {
    name: String,
    /// `None` if we did not see it being made.
    references: Option<u32>,
}

impl Objects {
    /// Names a new object, of which the program holds one reference.
    pub fn add<T: Object>(&mut self, id: Id<T>) -> String {
        if id.is_null() || matches!(T::KIND, Kind::Platform | Kind::Device) {
            return self.name(id);
        }
        let is_buffer = || {
            query::value(Id::<crate::core::Memory>::new(id.0), CL_MEM_TYPE)
                == Some(CL_MEM_OBJECT_BUFFER)
        };
        let mut name = self.next_name(match T::KIND {
            Kind::Memory if is_buffer() => "buffer",
            Kind::Memory => "image",
            kind => kind.noun(),
        });
        if T::KIND == Kind::Kernel {
            let kernel = Id::<crate::core::Kernel>::new(id.0);
            name = format!("{name}:{}", query::text(kernel, CL_KERNEL_FUNCTION_NAME));
        }
        self.records.push(Record::Made(name.clone()));
        self.by_address.insert(
            id.0,
            Known {
                name: name.clone(),
                references: Some(1),
            },
        );
        name
    }

    pub fn name<T: Object>(&mut self, id: Id<T>) -> String {
        if id.is_null() {
            return "NULL".into();
        }
        if matches!(T::KIND, Kind::Platform | Kind::Device) && !self.by_address.contains_key(&id.0)
        {
            let name = self.next_name(T::KIND.noun());
            self.by_address.insert(
                id.0,
                Known {
                    name,
                    references: None,
                },
            );
        }
        self.known(id.0).unwrap_or_else(|| format!("{:#x}", id.0))
    }

    /// The name of the object at an address, if there is or was one.
    pub fn known(&self, address: usize) -> Option<String> {
        let Known { name, references } = self.by_address.get(&address)?;
        Some(if *references == Some(0) {
            format!("{name}(released)")
        } else {
            name.clone()
        })
    }

    /// Counts a retain as 1, a release as -1.
    pub fn count(&mut self, address: usize, change: i32) {
        if let Some(Known {
            name,
            references: Some(references),
        }) = self.by_address.get_mut(&address)
        {
            let before = *references;
            *references = before.saturating_add_signed(change);
            match (before, *references) {
                (1.., 0) => self.records.push(Record::Released(name.clone())),
                (0, 1..) => self.records.push(Record::Made(name.clone())),
                _ => {}
            }
        }
    }

    fn next_name(&mut self, noun: &'static str) -> String {
        let number = self.made.entry(noun).or_default();
        *number += 1;
        format!("{noun}{number}")
    }
}
