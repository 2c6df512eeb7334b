//! Statements that compute. Each variable ends up in the checksum `sum` when its scope ends.

use crate::generator::{Flow, Generator, Place};
use crate::types::{Class, Type};

impl Generator {
    /// Some statements in a scope of their own, whose braces the caller writes.
    pub fn statements(&mut self, count: u32, flow: &Flow) {
        let outer = self.places.len();
        for _ in 0..count {
            self.statement(flow);
        }
        self.end_scope(outer);
    }

    pub fn end_scope(&mut self, outer: usize) {
        for index in outer..self.places.len() {
            if self.places[index].is_writable {
                self.observe(self.places[index].clone());
            }
        }
        self.places.truncate(outer);
    }

    fn statement(&mut self, flow: &Flow) {
        match self.rng.u32(..32) {
            0..4 => self.declaration(),
            4 | 5 => self.pointer(),
            6 | 7 => self.call_with_effect(),
            8 => self.side_effects(),
            9 => self.copy(),
            26..31 if self.has_collectives => self.collective(flow),
            10 | 31 if self.is_in_main => self.talk_to_host(),
            11..17 if flow.is_converged => self.exchange(),
            11..17 if self.jump(flow) => {}
            17..26 if flow.depth < self.by_size([1, 2, 3]) => self.control(flow),
            _ => self.assignment(),
        }
    }

    /// Mixes every part of an object into the checksum.
    pub fn observe(&mut self, place: Place) {
        let text = &place.text;
        match &place.ty {
            Type::Array(element, length) => {
                let index = self.local_name("i");
                self.line(format!(
                    "for (int {index} = 0; {index} < {length}; {index}++) {{"
                ));
                self.observe(Place::variable(
                    format!("{text}[{index}]"),
                    Type::clone(element),
                ));
                self.line("}");
            }
            Type::Record(record) => {
                for (index, field) in record.fields.iter().enumerate() {
                    self.observe(Place::variable(format!("{text}.f{index}"), field.clone()));
                }
            }
            Type::Number(number) if number.is_float() || number.is_vector() => {
                self.line(format!("sum = sum * 31 + fold_{number}({text});"));
                self.folded.insert(*number);
            }
            _ => self.line(format!("sum = sum * 31 + {text};")),
        }
    }

    pub fn declaration(&mut self) {
        let (name, ty) = (self.local_name("v"), self.object_type());
        if self.commits_fault(15) {
            self.line(format!("{};", ty.declare(&name)));
        } else {
            let value = match ty {
                // A value that starts out uniform tests the analysis of what makes it vary.
                Type::Number(_) if self.chance(30) => self.uniform(|it| it.value(&ty, 1)),
                Type::Array(..) => self.initializer(&ty, false),
                _ => self.value(&ty, 2),
            };
            self.line(format!("{} = {value};", ty.declare(&name)));
        }
        self.places.push(Place::variable(name, ty));
    }

    /// A pointer lives no longer than what it points to, which was declared before it.
    fn pointer(&mut self) {
        let Some(first) = self.find(|place| place.space.is_some() && !place.ty.is_array()) else {
            return;
        };
        let is_alike = |it: &Place| {
            (&it.ty, it.space, it.is_writable) == (&first.ty, first.space, first.is_writable)
        };
        let address = match self.find(is_alike) {
            Some(second) => format!("{} ? &{} : &{}", self.condition(1), first.text, second.text),
            None => format!("&{}", first.text),
        };
        let (name, space) = (self.local_name("p"), first.space.unwrap());
        let text = if self.chance(75) {
            self.line(format!(
                "{space} {} = {address};",
                first.ty.declare(&format!("*{name}"))
            ));
            format!("(*{name})")
        } else {
            let member = first.ty.declare("*to");
            self.line(format!(
                "struct {{ char tag; {space} {member}; }} {name} = {{ 1, {address} }};"
            ));
            format!("{name}.to[0]")
        };
        self.places.push(Place {
            text,
            is_uniform: false,
            ..first
        });
    }

    pub fn assignment(&mut self) {
        let Some(Place { text, ty, .. }) = self.target() else {
            return self.declaration();
        };
        let line = match ty {
            Type::Number(number) if self.chance(45) => {
                let operator = match number.class {
                    Class::Float => self.pick(&["+", "-", "*"]),
                    Class::Signed => self.pick(&["^", "|", ">>", "/", "%"]),
                    Class::Unsigned => self.pick(&["+", "+", "-", "^", "&", "<<", "/"]),
                };
                let value = match operator {
                    "/" | "%" => self.divisor(number, 2),
                    _ => self.expression(number, 2),
                };
                format!("{text} {operator}= {value};")
            }
            _ => format!("{text} = {};", self.value(&ty, 3)),
        };
        self.line(line);
    }

    fn copy(&mut self) {
        if let Some(to) =
            self.find(|place| place.is_writable && matches!(place.ty, Type::Record(_)))
        {
            let value = self.value(&to.ty, 1);
            self.line(format!("{} = {value};", to.text));
        }
    }

    /// Side effects inside an expression, on a variable that nothing else in it can reach.
    fn side_effects(&mut self) {
        let (name, ty) = (
            self.local_name("v"),
            self.integer().with_class(Class::Unsigned),
        );
        let [start, other] = [(); 2].map(|()| self.expression(ty, 1));
        let condition = self.condition(1);
        self.line(format!("{ty} {name} = {start};"));
        let effect = match self.rng.u32(..5) {
            0 => format!("{condition} && {name}++"),
            1 => format!("{condition} || ({name} ^= {other})"),
            2 => format!("{condition} ? --{name} : ({name} += {other})"),
            3 => format!("{name}--, {name} + (ulong){other}"),
            _ => format!("{{ if ({condition}) {name} = {other}; {name}; }}"),
        };
        self.line(format!("sum += ({effect});"));
        self.places.push(Place::variable(name, Type::Number(ty)));
    }

    fn call_with_effect(&mut self) {
        let Some(function) = self.pick_any(&self.functions.clone()) else {
            return self.assignment();
        };
        let mut arguments = self.arguments(&function, 1);
        if let Some((space, ty)) = &function.target {
            let target = self.find(|it| it.is_writable && it.space == Some(space) && it.ty == *ty);
            let text = match target {
                Some(target) => target.text,
                None if *space == "private" => self.bind(ty, |it| it.value(ty, 1)),
                None => return,
            };
            arguments.insert(0, format!("&{text}"));
        }
        self.bind(&function.result, |_| {
            format!("{}({})", function.name, arguments.join(", "))
        });
    }

    /// Declares a variable with a value, and returns its name.
    pub fn bind(&mut self, ty: &Type, value: impl FnOnce(&mut Self) -> String) -> String {
        let (name, value) = (self.local_name("v"), value(self));
        self.line(format!("{} = {value};", ty.declare(&name)));
        self.places.push(Place::variable(&name, ty.clone()));
        name
    }
}
