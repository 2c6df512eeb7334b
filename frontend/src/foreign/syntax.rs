//! Rewrites what users of SYCL, GLSL and HLSL write in an expression into OpenCL C.
//!
//! SYCL's classes go by their types' names: `id<1>` is a number and `id<2>` an array, and an accessor
//! of several dimensions is a struct with its `data` and its `extent`.

use clstep_ir::{Module, Type, TypeId, VarId};
use rustc_hash::FxHashMap;

use crate::limits::MAX_BRACKET_DEPTH;
use crate::options::Standard;
use crate::parser::is_keyword;
use crate::sema::is_builtin_type;

/// Follows the name of a variable that is a keyword or a type in OpenCL C, such as `local`.
pub const ESCAPE: &str = "__variable";

/// The methods of `nd_item`, with the work-item function for each.
const QUERIES: [(&str, &str); 8] = [
    ("get_global_id", "get_global_id"),
    ("get_local_id", "get_local_id"),
    ("get_group", "get_group_id"),
    ("get_global_range", "get_global_size"),
    ("get_local_range", "get_local_size"),
    ("get_group_range", "get_num_groups"),
    ("get_global_linear_id", "get_global_linear_id"),
    ("get_local_linear_id", "get_local_linear_id"),
];

/// What a variable is called in the rewritten text.
pub fn spelling(name: &str) -> String {
    match is_keyword(name) || is_builtin_type(name, Standard::Cl3_0) {
        true => format!("{name}{ESCAPE}"),
        false => name.into(),
    }
}

pub fn rewrite(
    text: &str,
    module: &Module,
    variables: &FxHashMap<&str, VarId>,
) -> Result<String, String> {
    let mut rewriter = Rewriter {
        module,
        variables,
        rest: text,
        depth: 0,
    };
    rewriter.until(None)
}

struct Rewriter<'a> {
    module: &'a Module,
    variables: &'a FxHashMap<&'a str, VarId>,
    rest: &'a str,
    depth: usize,
}

fn is_in_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// OpenCL C's name for a type of another language, or for one of its own.
fn type_name(word: &str) -> Option<String> {
    let stem = word.trim_end_matches(['2', '3', '4']);
    let lane = match (stem, word) {
        ("vec", _) => "float",
        ("ivec", _) => "int",
        ("uvec", _) => "uint",
        ("dvec", _) => "double",
        (_, "int8_t") => "char",
        (_, "uint8_t") => "uchar",
        (_, "int16_t") => "short",
        (_, "uint16_t") => "ushort",
        (_, "int32_t") => "int",
        (_, "uint32_t" | "unsigned") => "uint",
        (_, "int64_t") => "long",
        (_, "uint64_t") => "ulong",
        (_, "float16_t") => "half",
        (_, "bool") => "bool",
        _ => return is_builtin_type(word, Standard::Cl3_0).then(|| word.into()),
    };
    Some(format!("{lane}{}", &word[stem.len()..]))
}

impl<'a> Rewriter<'a> {
    /// Rewrites up to a closing bracket, which it takes, or to the end.
    fn until(&mut self, close: Option<char>) -> Result<String, String> {
        self.depth += 1;
        if self.depth > MAX_BRACKET_DEPTH {
            return Err(format!("brackets nest more than {MAX_BRACKET_DEPTH} deep"));
        }
        let mut out = String::new();
        while let Some(next) = self.rest.chars().next() {
            if is_in_word(next) {
                let is_member = out.trim_end().ends_with('.') || out.trim_end().ends_with("->");
                let word = self.word();
                out += &match is_member || next.is_ascii_digit() {
                    true => self.member(word),
                    false => self.name(word)?,
                };
                continue;
            }
            self.rest = &self.rest[next.len_utf8()..];
            match next {
                _ if Some(next) == close => break,
                '(' => out += &format!("({})", self.until(Some(')'))?),
                '[' => out += &format!("[{}]", self.until(Some(']'))?),
                '\'' | '"' => out += &format!("{next}{}", self.quoted(next)),
                _ => out.push(next),
            }
        }
        self.depth -= 1;
        Ok(out)
    }

    fn word(&mut self) -> &'a str {
        let end = self.rest.find(|it| !is_in_word(it));
        let (word, rest) = self.rest.split_at(end.unwrap_or(self.rest.len()));
        self.rest = rest;
        word
    }

    /// The rest of a literal, with its closing quote.
    fn quoted(&mut self, quote: char) -> &'a str {
        let mut is_escaped = false;
        let end = self.rest.find(|it| {
            let ends = it == quote && !is_escaped;
            is_escaped = it == '\\' && !is_escaped;
            ends
        });
        let (text, rest) = self.rest.split_at(end.map_or(self.rest.len(), |it| it + 1));
        self.rest = rest;
        text
    }

    fn accept(&mut self, token: &str) -> bool {
        let rest = self.rest.trim_start().strip_prefix(token);
        rest.inspect(|rest| self.rest = rest).is_some()
    }

    /// What lies in the brackets that come next, if these do.
    fn bracketed(&mut self, open: &str, close: char) -> Result<Option<String>, String> {
        self.accept(open)
            .then(|| self.until(Some(close)))
            .transpose()
    }

    /// The argument of a call of one of these methods, if that comes next.
    fn method(&mut self, names: &[&str]) -> Result<Option<String>, String> {
        let start = self.rest;
        if self.accept(".") && names.contains(&self.word()) && self.accept("(") {
            return self.until(Some(')')).map(Some);
        }
        self.rest = start;
        Ok(None)
    }

    /// SYCL's vectors give their lanes by methods.
    fn member(&mut self, word: &str) -> String {
        if matches!(word, "x" | "y" | "z" | "w") {
            self.accept("()");
        }
        word.into()
    }

    fn name(&mut self, word: &str) -> Result<String, String> {
        if self.accept("::") {
            return Ok(String::new());
        }
        if let Some(&id) = self.variables.get(word) {
            return self.variable(spelling(word), self.module.variables[id].ty);
        }
        let cast = match word {
            "nullptr" => return Ok("NULL".into()),
            "static_cast" | "reinterpret_cast" => self.bracketed("<", '>')?,
            // OpenCL C's takes no floats.
            "abs" if let Some(it) = self.bracketed("(", ')')? => {
                return Ok(format!("(({it}) < 0 ? -({it}) : ({it}))"));
            }
            _ => type_name(word),
        };
        let Some(ty) = cast else {
            return Ok(word.into());
        };
        Ok(match self.bracketed("(", ')')? {
            Some(operand) => format!("(({ty})({operand}))"),
            None if word == "unsigned" => word.into(),
            None => ty,
        })
    }

    fn variable(&mut self, name: String, ty: TypeId) -> Result<String, String> {
        let types = &self.module.types;
        // Launch files and findings take a block of one array for that array.
        if let &Type::Record(id) = types.resolve(ty)
            && let (true, [only]) = (types.records[id].is_block, &types.records[id].fields[..])
            && let (Some(member), true) = (&only.name, self.rest.starts_with('['))
        {
            return Ok(format!("{name}.{member}"));
        }
        let Type::Named { name: class, .. } = &types[ty] else {
            return Ok(name);
        };
        match (class.split('<').next(), types.resolve(ty)) {
            (Some("id" | "range" | "item"), shape) => {
                let axis = match self.method(&["get", "get_id", "get_linear_id"])? {
                    None => self.bracketed("[", ']')?,
                    given => given,
                };
                Ok(match (shape, axis.filter(|it| !it.trim().is_empty())) {
                    (Type::Array { .. }, Some(axis)) => format!("{name}[{axis}]"),
                    _ => name,
                })
            }
            (Some("nd_item"), _) => {
                for (method, function) in QUERIES {
                    // SYCL's last dimension is OpenCL's first.
                    return Ok(match self.method(&[method])?.as_deref().map(str::trim) {
                        None => continue,
                        Some(_) if method.contains("linear") => format!("{function}()"),
                        Some("") if class.contains("<1") => format!("{function}(0)"),
                        Some("") => return Err(format!("give `{method}` a dimension")),
                        Some(axis) => format!("{function}(get_work_dim() - 1 - ({axis}))"),
                    });
                }
                Ok(name)
            }
            (Some("accessor" | "local_accessor"), &Type::Record(id)) => {
                let mut fields = types.records[id].fields.iter();
                let extent = fields.find(|it| it.name.as_deref() == Some("extent"));
                let dimensions = extent.map_or(0, |it| types.size(it.ty) / 8);
                self.element(name, dimensions)
            }
            _ => Ok(name),
        }
    }

    /// An accessor's element, by an index for each dimension or by one `id`.
    fn element(&mut self, name: String, dimensions: u64) -> Result<String, String> {
        let mut indices = Vec::new();
        while (indices.len() as u64) < dimensions
            && let Some(index) = self.bracketed("[", ']')?
        {
            indices.push(format!("({index})"));
        }
        let is_id = |index: &str| {
            let id = self.variables.get(index.trim_matches(['(', ')', ' ']));
            let ty = id.map(|&id| self.module.types.resolve(self.module.variables[id].ty));
            matches!(ty, Some(Type::Array { .. }))
        };
        let indices = match &indices[..] {
            [] => return Ok(name),
            [id] if is_id(id) => (0..dimensions).map(|it| format!("{id}[{it}]")).collect(),
            all if all.len() as u64 == dimensions => indices,
            _ => {
                return Err(format!(
                    "`{name}` takes {dimensions} subscripts, or an `id`"
                ));
            }
        };
        let further = indices[1..].iter().zip(1..);
        let linear = further.fold(indices[0].clone(), |outer, (index, axis)| {
            format!("({outer} * {name}.extent[{axis}] + {index})")
        });
        Ok(format!("{name}.data[{linear}]"))
    }
}
