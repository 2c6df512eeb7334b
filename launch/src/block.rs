//! The blocks of a shader, which hold named members and may end in an array of any length.

use clstep_ir::{Type, TypeId, Types};

use crate::Layout;
use crate::contents::{Element, named_fields};

#[derive(Clone, Debug)]
pub(crate) struct Member {
    /// From the block, as in `light.colour`.
    pub path: String,
    pub offset: u64,
    pub ty: TypeId,
}

impl Member {
    /// A block as its own member.
    pub fn whole(ty: TypeId) -> Member {
        Member {
            path: String::new(),
            offset: 0,
            ty,
        }
    }

    /// Empty unless it is a struct.
    pub fn members(&self, types: &Types) -> Vec<Member> {
        let Type::Record(id) = types.resolve(self.ty) else {
            return Vec::new();
        };
        let fields = named_fields(types, &types.records[*id], self.offset, true).into_iter();
        Vec::from_iter(fields.map(|field| Member {
            path: joined(&self.path, field.name),
            offset: field.offset,
            ty: field.ty,
        }))
    }

    pub fn find(&self, types: &Types, path: &str) -> Option<Member> {
        path.split('.').try_fold(self.clone(), |outer, name| {
            let path = joined(&outer.path, name);
            outer.members(types).into_iter().find(|it| it.path == path)
        })
    }

    /// The members, however deep, that have none of their own.
    pub fn leaves(&self, types: &Types) -> Vec<Member> {
        match &self.members(types)[..] {
            [] => vec![self.clone()],
            members => members.iter().flat_map(|it| it.leaves(types)).collect(),
        }
    }

    /// Whether it is this member, or lies within it.
    pub fn is_in(&self, outer: &Member) -> bool {
        let rest = self.path.strip_prefix(&outer.path);
        rest.is_some_and(|rest| outer.path.is_empty() || rest.is_empty() || rest.starts_with('.'))
    }

    pub fn is_unsized(&self, types: &Types) -> bool {
        matches!(types.resolve(self.ty), Type::Array { length: 0, .. })
    }

    /// The array of any length that follows its other members.
    pub fn tail(&self, types: &Types) -> Option<Member> {
        let last = self.leaves(types).pop();
        last.filter(|last| last.offset > self.offset && last.is_unsized(types))
    }

    /// What a buffer of its type is counted in: the elements, if it is just an array.
    pub fn element(&self, types: &Types) -> Element {
        let mut inner = self.ty;
        while let Type::Record(id) = types.resolve(inner)
            && let [only] = &types.records[*id].fields[..]
            && only.offset == 0
        {
            inner = only.ty;
        }
        match *types.resolve(inner) {
            Type::Array {
                element, stride, ..
            } => Element::with_stride(types, element, stride),
            _ => Element::with_stride(types, self.ty, types.size(self.ty)),
        }
    }
}

/// The array of any length in which a shader's block ends.
pub struct OpenArray {
    /// From the block.
    pub path: String,
    pub offset: u64,
    pub element: TypeId,
    pub stride: u64,
}

impl OpenArray {
    pub fn of(types: &Types, block: TypeId) -> Option<OpenArray> {
        let is_block =
            matches!(*types.resolve(block), Type::Record(id) if types.records[id].is_block);
        let Member { path, offset, ty } =
            is_block.then(|| Member::whole(block).leaves(types).pop())??;
        match *types.resolve(ty) {
            Type::Array {
                element,
                length: 0,
                stride: stride @ 1..,
            } => Some(OpenArray {
                path,
                offset,
                element,
                stride,
            }),
            _ => None,
        }
    }
}

impl Element {
    pub fn with_stride(types: &Types, ty: TypeId, stride: u64) -> Element {
        let mut layout = Layout::of(types, ty);
        if layout.size as u64 == types.size(ty) {
            layout.size = layout.size.max(stride as usize);
        }
        Element {
            layout,
            ty: Some(ty),
        }
    }
}

pub(crate) fn joined(outer: &str, name: &str) -> String {
    match (outer, name) {
        ("", name) | (name, "") => name.into(),
        _ => format!("{outer}.{name}"),
    }
}
