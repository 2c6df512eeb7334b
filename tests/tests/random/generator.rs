//! The state of one program while it is written, and the choices that all its parts make.

use std::collections::BTreeSet;
use std::rc::Rc;

use fastrand::Rng;

use crate::types::{Class, Number, Record, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Conduct {
    WellDefined,
    /// It may overrun arrays, read what it never wrote and divide by zero.
    Faulty,
    /// It lacks some barriers. What it reads in a race decides no branch and no address.
    Racy,
}

/// Compiling takes nearly all of a program's time, so a long run has many that are small.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Size {
    Small,
    Medium,
    Large,
}

/// An object, by the text that designates it.
#[derive(Clone)]
pub struct Place {
    pub text: String,
    pub ty: Type,
    /// `None` where its address cannot be taken.
    pub space: Option<&'static str>,
    pub is_writable: bool,
    /// The same in all work-items of a group.
    pub is_uniform: bool,
}

impl Place {
    pub fn variable(text: impl Into<String>, ty: Type) -> Place {
        Place {
            text: text.into(),
            ty,
            space: Some("private"),
            is_writable: true,
            is_uniform: false,
        }
    }

    pub fn value(text: impl Into<String>, number: Number, is_uniform: bool) -> Place {
        Place {
            space: None,
            is_writable: false,
            is_uniform,
            ..Place::variable(text, Type::Number(number))
        }
    }
}

#[derive(Clone)]
pub struct Function {
    pub name: String,
    pub result: Type,
    pub parameters: Vec<Type>,
    /// The address space and the type behind its first parameter, if it writes through one.
    pub target: Option<(&'static str, Type)>,
}

/// Where control may go from the statement that is being written.
#[derive(Clone, Default)]
pub struct Flow {
    /// All work-items of the group come here together, so a barrier may stand here.
    pub is_converged: bool,
    /// Somewhere in the function.
    pub has_barriers: bool,
    pub may_break: bool,
    pub may_continue: bool,
    pub labels: Vec<String>,
    pub result: Option<Type>,
    pub depth: u32,
}

pub struct Generator {
    pub rng: Rng,
    pub conduct: Conduct,
    pub size: Size,
    pub text: String,
    pub records: Vec<Rc<Record>>,
    pub functions: Vec<Function>,
    /// What is in scope, innermost last.
    pub places: Vec<Place>,
    /// The types whose `fold_` function is called.
    pub folded: BTreeSet<Number>,
    /// The type of the elements of `tile`, in local memory.
    pub tile: Number,
    /// While set, expressions have the same value in all work-items of a group.
    pub wants_uniform: bool,
    /// Whether the code is in the program's main function, which has the kernel's arguments.
    pub is_in_main: bool,
    /// Whether it may call work-group and sub-group functions, which PoCL lacks.
    pub has_collectives: bool,
    /// If not, it uses no local memory, so that tiny groups may share a batch.
    pub has_tile: bool,
    /// A program keeps to a few types, so that its values flow into each other.
    favourites: Vec<Number>,
    seed: u64,
    names: u32,
    indent: usize,
}

impl Generator {
    pub fn new(seed: u64, conduct: Conduct, size: Size) -> Generator {
        let mut generator = Generator {
            rng: Rng::with_seed(seed),
            conduct,
            size,
            text: String::new(),
            records: Vec::new(),
            functions: Vec::new(),
            places: Vec::new(),
            folded: BTreeSet::new(),
            tile: Number::UINT,
            wants_uniform: false,
            is_in_main: false,
            has_collectives: false,
            has_tile: true,
            favourites: Vec::new(),
            seed,
            names: 0,
            indent: 0,
        };
        generator.favourites = (0..4).map(|_| generator.any_number()).collect();
        generator.tile = generator.scalar().with_lanes(generator.pick(&[1, 1, 2]));
        generator
    }

    pub fn chance(&mut self, percent: u32) -> bool {
        self.rng.u32(..100) < percent
    }

    /// The choice for a small, a medium or a large program.
    pub fn by_size<T: Clone>(&self, choices: [T; 3]) -> T {
        choices[self.size as usize].clone()
    }

    pub fn commits_fault(&mut self, percent: u32) -> bool {
        let percent = percent * self.by_size([2, 2, 1]);
        self.conduct == Conduct::Faulty && !self.wants_uniform && self.chance(percent)
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.u32(..choices.len() as u32) as usize].clone()
    }

    pub fn pick_any<T: Clone>(&mut self, choices: &[T]) -> Option<T> {
        (!choices.is_empty()).then(|| self.pick(choices))
    }

    pub fn local_name(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    /// A name that no other program in the same source has.
    pub fn global_name(&mut self, prefix: &str) -> String {
        format!("{}_{}", self.local_name(prefix), self.seed)
    }

    pub fn line(&mut self, line: impl AsRef<str>) {
        let line = line.as_ref();
        self.indent -= usize::from(line.starts_with('}'));
        self.text += &format!("{}{line}\n", "    ".repeat(self.indent));
        self.indent += usize::from(line.ends_with('{'));
    }

    fn any_number(&mut self) -> Number {
        let class = self.pick(&[
            Class::Signed,
            Class::Unsigned,
            Class::Signed,
            Class::Unsigned,
            Class::Float,
        ]);
        let bits = match class {
            Class::Float => self.pick(&[32, 32, 64]),
            _ => self.pick(&[8, 16, 32, 32, 64]),
        };
        let lanes = if self.chance(60) {
            1
        } else {
            self.pick(&[2, 2, 2, 3, 3, 4, 4, 4, 8, 16])
        };
        Number { class, bits, lanes }
    }

    pub fn number(&mut self) -> Number {
        match self.rng.u32(..8) {
            index @ 0..4 => self.favourites[index as usize],
            4 | 5 => self.pick(&[Number::INT, Number::UINT]),
            _ => self.any_number(),
        }
    }

    pub fn scalar(&mut self) -> Number {
        self.number().with_lanes(1)
    }

    pub fn integer(&mut self) -> Number {
        let number = self.scalar();
        if number.is_float() {
            number.with_class(Class::Signed)
        } else {
            number
        }
    }

    /// A type that can be assigned, passed and returned.
    pub fn value_type(&mut self) -> Type {
        match self.pick_any(&self.records.clone()) {
            Some(record) if self.chance(20) => Type::Record(record),
            _ if self.chance(5) => Type::Bool,
            _ => Type::Number(self.number()),
        }
    }

    pub fn object_type(&mut self) -> Type {
        let mut ty = self.value_type();
        for percent in [25, 4] {
            if self.chance(percent) {
                ty = Type::Array(ty.into(), self.rng.u32(1..6));
            }
        }
        ty
    }
}
