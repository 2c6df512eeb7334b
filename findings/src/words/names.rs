//! What the source calls an allocation, or a part of one.

use clstep_ir::address::{Allocation, MAX_OFFSET};
use clstep_ir::{Binding, Space, Type, TypeId};

use super::{Describer, count};
use crate::{Attempt, Location, Related};

impl Describer<'_> {
    /// What an access reaches: an element or a member where it is one, and else bytes.
    pub(crate) fn part(
        &self,
        Attempt {
            allocation,
            offset,
            size,
            ..
        }: Attempt,
    ) -> String {
        let (types, name) = (&self.module.types, self.bare_name(allocation));
        let bytes = |relation: &str| {
            format!(
                "{} {relation} {}",
                count(size, "byte"),
                self.name(allocation)
            )
        };
        if offset.unsigned_abs() >= MAX_OFFSET as u64 {
            return bytes("very far from");
        }
        let stride = |ty| types.size(ty) as i64;
        match (
            self.element(allocation).filter(|&ty| stride(ty) > 0),
            allocation,
        ) {
            _ if name.is_empty() => {}
            _ if let Some(block) = self.element(allocation).filter(|&ty| self.is_block(ty)) => {
                let member = u64::try_from(offset).map(|offset| self.member(block, offset, size));
                if let Some(member) = member.ok().filter(|it| !it.is_empty()) {
                    return format!("`{name}{member}`");
                }
            }
            (Some(ty), _) => {
                let [first, last] =
                    [0, size as i64 - 1].map(|by| (offset + by).div_euclid(stride(ty)));
                let member = self.member(ty, offset.rem_euclid(stride(ty)) as u64, size);
                return match first == last {
                    true => format!("`{name}[{first}]{member}`"),
                    false => format!("`{name}[{first}]` to `{name}[{last}]`"),
                };
            }
            (None, Allocation::Variable(id))
                if offset >= 0 && offset as u64 + size <= self.size(allocation) =>
            {
                let ty = self.module.variables[id].ty;
                let path = format!("{name}{}", self.member(ty, offset as u64, size));
                return format!("`{}`", types.without_closure(ty, &path));
            }
            _ => {}
        }
        bytes(&format!("at byte {offset} of"))
    }

    /// The innermost element or member that holds a byte.
    pub fn element_at(&self, allocation: Allocation, offset: u64) -> String {
        match self.image(allocation) {
            Some(_) => format!("a pixel of {}", self.name(allocation)),
            None => self.part(Attempt {
                allocation,
                offset: offset as i64,
                size: 1,
                is_write: false,
            }),
        }
    }

    /// The subscripts and members, such as `[2].x`, of the smallest part that holds these bytes.
    fn member(&self, ty: TypeId, offset: u64, size: u64) -> String {
        let types = &self.module.types;
        let inner = match *types.resolve(ty) {
            Type::Array {
                element, stride, ..
            } => (offset.checked_div(stride))
                .map(|index| (format!("[{index}]"), element, index * stride)),
            Type::Record(id) if !types.records[id].is_union => {
                let field = types.records[id]
                    .fields
                    .iter()
                    .rfind(|field| field.offset <= offset);
                field.map(|f| {
                    (
                        f.name.iter().map(|name| format!(".{name}")).collect(),
                        f.ty,
                        f.offset,
                    )
                })
            }
            _ => None,
        };
        let inner = inner.filter(|&(_, ty, start)| {
            let is_endless = matches!(types.resolve(ty), Type::Array { length: 0, .. });
            is_endless || offset + size <= start + types.size(ty)
        });
        inner.map_or(String::new(), |(step, ty, start)| {
            step + &self.member(ty, offset - start, size)
        })
    }

    pub(super) fn is_block(&self, ty: TypeId) -> bool {
        let types = &self.module.types;
        matches!(*types.resolve(ty), Type::Record(id) if types.records[id].is_block)
    }

    pub(crate) fn name(&self, allocation: Allocation) -> String {
        let binding = match allocation {
            Allocation::Parameter(index) => self.kernel().params.get(index as usize),
            _ => None,
        };
        match (self.bare_name(allocation), binding.map(|it| it.binding)) {
            ("", Some(Binding::Descriptor { set, binding, .. })) => {
                format!("binding {binding} of set {set}")
            }
            ("", Some(Binding::PushConstants)) => "the block of push constants".into(),
            ("", _) => "a temporary value".into(),
            (name, _) => format!("`{name}`"),
        }
    }

    pub(super) fn bare_name(&self, allocation: Allocation) -> &str {
        match allocation {
            Allocation::Null => "NULL",
            Allocation::Shared(_) => self.shared(allocation).map_or("", |it| &it.name),
            Allocation::Parameter(index) => self
                .kernel()
                .params
                .get(index as usize)
                .map_or("", |param| &param.name),
            Allocation::Variable(id) => self
                .module
                .variables
                .get(id)
                .map_or("", |variable| &variable.name),
        }
    }

    pub(super) fn declaration(&self, allocation: Allocation) -> Option<Related> {
        let Allocation::Variable(id) = allocation else {
            return None;
        };
        let variable = &self.module.variables[id];
        if variable.name.is_empty() || self.module.sources.is_in_library(variable.span) {
            return None;
        }
        let message = format!("`{}` is declared here", variable.name);
        Some(Related {
            location: Location::new(&self.module.sources, variable.span),
            message,
        })
    }

    pub(super) fn element(&self, allocation: Allocation) -> Option<TypeId> {
        let types = &self.module.types;
        match allocation {
            Allocation::Null => None,
            Allocation::Shared(_) => self.shared(allocation)?.element,
            Allocation::Parameter(index) => {
                match types.resolve(self.kernel().params.get(index as usize)?.ty) {
                    Type::Pointer { pointee, .. } => {
                        Some(*pointee).filter(|&ty| *types.resolve(ty) != Type::Void)
                    }
                    _ => None,
                }
            }
            Allocation::Variable(id) => match types.resolve(self.module.variables.get(id)?.ty) {
                // Callers count elements by their size, so a padded array is named by its bytes.
                &Type::Array {
                    element, stride, ..
                } => (stride == types.size(element)).then_some(element),
                _ => None,
            },
        }
    }

    pub(super) fn size(&self, allocation: Allocation) -> u64 {
        match allocation {
            Allocation::Null => 0,
            Allocation::Shared(_) => self.shared(allocation).map_or(0, |it| it.size),
            Allocation::Variable(id) => self.module.types.size(self.module.variables[id].ty),
            Allocation::Parameter(index) => self.arguments[index as usize].size,
        }
    }

    pub(crate) fn space(&self, allocation: Allocation) -> Option<Space> {
        clstep_passes::space_of(self.module, self.kernel, allocation)
    }

    pub(super) fn image(&self, allocation: Allocation) -> Option<&clstep_builtins::image::Image> {
        let Allocation::Parameter(index) = allocation else {
            return None;
        };
        self.arguments.get(index as usize)?.image.as_ref()
    }

    pub(super) fn image_size(&self, allocation: Allocation) -> String {
        let Some(image) = self.image(allocation) else {
            return String::new();
        };
        let sizes = image.size[..clstep_builtins::image::coordinate_count(image.shape)]
            .iter()
            .map(u64::to_string);
        format!(" has the size {}", sizes.collect::<Vec<_>>().join(" by "))
    }
}
