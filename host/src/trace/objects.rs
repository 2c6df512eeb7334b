//! The names that a trace gives to objects, and the references that the program holds to them.

use rustc_hash::FxHashMap;

use super::Record;

#[derive(Default)]
pub struct Objects {
    /// A released object stays until another takes its handle, so that a late use has a name.
    by_handle: FxHashMap<u64, Object>,
    /// How many objects have been named with each noun.
    counts: FxHashMap<&'static str, u64>,
    /// Not yet written.
    pub(super) records: Vec<Record>,
}

struct Object {
    name: String,
    /// `None` for an object that the program does not own.
    references: Option<u32>,
}

impl Objects {
    /// Names a new object, of which the program holds one reference: `buffer1`, or with a label
    /// `kernel1:blur`.
    pub fn add(&mut self, handle: u64, noun: &'static str, label: Option<&str>) -> String {
        let name = match label {
            Some(label) => format!("{}:{label}", self.next_name(noun)),
            None => self.next_name(noun),
        };
        self.records.push(Record::Created(name.clone()));
        let object = Object {
            name: name.clone(),
            references: Some(1),
        };
        self.by_handle.insert(handle, object);
        name
    }

    /// Names an object that cannot leak, such as a device, unless it has a name already.
    pub fn add_unowned(&mut self, handle: u64, noun: &'static str) {
        if !self.by_handle.contains_key(&handle) {
            self.add_pooled(handle, noun);
        }
    }

    /// Names a new object that goes with its pool, and whose handle an earlier one may have had.
    pub fn add_pooled(&mut self, handle: u64, noun: &'static str) {
        let (name, references) = (self.next_name(noun), None);
        self.by_handle.insert(handle, Object { name, references });
    }

    /// The name of the object that has or had this handle.
    pub fn name(&self, handle: u64) -> Option<&str> {
        Some(&self.by_handle.get(&handle)?.name)
    }

    /// The name as the log shows it, which says if the object has been released.
    pub fn describe(&self, handle: u64) -> Option<String> {
        let Object { name, references } = self.by_handle.get(&handle)?;
        Some(match references {
            Some(0) => format!("{name}(released)"),
            _ => name.clone(),
        })
    }

    pub fn retain(&mut self, handle: u64) {
        self.change_references(handle, 1);
    }

    pub fn release(&mut self, handle: u64) {
        self.change_references(handle, -1);
    }

    fn change_references(&mut self, handle: u64, change: i32) {
        if let Some(Object { name, references }) = self.by_handle.get_mut(&handle)
            && let Some(references) = references
        {
            let before = *references;
            *references = before.saturating_add_signed(change);
            match (before, *references) {
                (1.., 0) => self.records.push(Record::Released(name.clone())),
                (0, 1..) => self.records.push(Record::Created(name.clone())),
                _ => {}
            }
        }
    }

    fn next_name(&mut self, noun: &'static str) -> String {
        let number = self.counts.entry(noun).or_default();
        *number += 1;
        format!("{noun}{number}")
    }
}
