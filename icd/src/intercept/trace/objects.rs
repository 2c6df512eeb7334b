//! OpenCL's objects as a trace names them.

use clstep_host::trace::Objects;

use crate::abi::*;
use crate::core::{Kernel, Memory};
use crate::intercept::query;

impl<T: Object> Id<T> {
    /// Names an object that a call has just given to the program.
    pub(super) fn name_new(self, objects: &mut Objects) -> String {
        if self.is_null() || !is_owned(T::KIND) {
            return self.name(objects);
        }
        let memory_type = || query::value(Id::<Memory>::new(self.0), CL_MEM_TYPE);
        let noun = match T::KIND {
            ObjectKind::Memory if memory_type() == Some(CL_MEM_OBJECT_BUFFER) => "buffer",
            ObjectKind::Memory => "image",
            kind => kind.noun(),
        };
        let function = (T::KIND == ObjectKind::Kernel)
            .then(|| query::text(Id::<Kernel>::new(self.0), CL_KERNEL_FUNCTION_NAME));
        let title = function.as_deref().map(clstep_ir::demangle::kernel);
        objects.add(self.0 as u64, noun, title.as_deref())
    }

    pub(super) fn name(self, objects: &mut Objects) -> String {
        if self.is_null() {
            return "NULL".into();
        }
        let handle = self.0 as u64;
        if !is_owned(T::KIND) {
            objects.add_unowned(handle, T::KIND.noun());
        }
        objects
            .describe(handle)
            .unwrap_or_else(|| format!("{handle:#x}"))
    }
}

/// Whether the program has to release objects of this kind.
fn is_owned(kind: ObjectKind) -> bool {
    !matches!(kind, ObjectKind::Platform | ObjectKind::Device)
}
