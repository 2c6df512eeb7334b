//! Expressions with no side effects, each of exactly the type that is asked for.
//!
//! Signed arithmetic that could overflow is done unsigned. The bits of a float are never looked at
//! here, since devices may differ in those of a NaN. Each text is fit to be a cast's operand.

use crate::generator::{Function, Generator};
use crate::types::{Class, Number, Type};

const COMPARISONS: &[&str] = &["<", ">", "<=", ">=", "==", "!="];

impl Generator {
    pub fn expression(&mut self, ty: Number, depth: u32) -> String {
        let Some(depth) = depth.checked_sub(1).filter(|_| self.chance(85)) else {
            return if self.chance(15) {
                self.constant(ty)
            } else {
                self.read(ty, depth)
            };
        };
        match self.rng.u32(..20) {
            0..7 if ty.is_vector() || self.chance(50) => self.arithmetic(ty, depth),
            0..7 => self.mixed_arithmetic(ty, depth),
            7..10 if ty.is_float() => self.float_builtin(ty, depth),
            7..10 => self.integer_builtin(ty, depth),
            10 | 11 => self.choice(ty, depth),
            12 => self.comparison(ty, depth),
            13 | 14 if ty.is_vector() => self.vector(ty, depth),
            13 => self.reinterpretation(ty, depth),
            15 | 18 if self.is_in_main => self.load(ty, depth),
            16 | 17 => self.pure_call(ty, depth),
            _ => {
                let from = self.number();
                let value = self.expression(from, depth);
                self.convert(value, from, ty)
            }
        }
    }

    pub fn uniform(&mut self, write: impl FnOnce(&mut Self) -> String) -> String {
        let wanted = std::mem::replace(&mut self.wants_uniform, true);
        let text = write(self);
        self.wants_uniform = wanted;
        text
    }

    pub fn constant(&mut self, ty: Number) -> String {
        if ty.is_vector() {
            let count = self.pick(&[1, ty.lanes]);
            let lanes: Vec<_> = (0..count)
                .map(|_| self.constant(ty.with_lanes(1)))
                .collect();
            return format!("(({ty})({}))", lanes.join(", "));
        }
        if ty.is_float() {
            let value = f64::from(self.rng.i32(-999..999)) / self.pick(&[1.0, 8.0, 10.0, 1000.0]);
            return format!("({value:?}{})", if ty.bits == 32 { "f" } else { "" });
        }
        let top = 1u64 << (ty.bits - 1);
        match self.rng.u32(..4) {
            0 => format!("({ty}){:#x}", self.rng.u64(..) >> (64 - ty.bits)),
            1 => format!(
                "({ty}){:#x}",
                self.pick(&[top, top - 1, top | (top - 1), top >> 3])
            ),
            _ => format!("({ty}){}", self.rng.i32(-3..12)),
        }
    }

    fn read(&mut self, ty: Number, depth: u32) -> String {
        let exact = self
            .object(|place| place.ty == Type::Number(ty))
            .filter(|_| self.chance(50));
        let Some(object) = exact.or_else(|| self.object(|_| true)) else {
            return self.constant(ty);
        };
        let index_depth = depth.max(self.chance(30).into());
        let leaf = self.leaf(object, index_depth);
        match leaf.ty {
            Type::Number(from) => self.convert(leaf.text, from, ty),
            _ => self.convert(format!("(+{})", leaf.text), Number::INT, ty),
        }
    }

    pub fn convert(&mut self, mut value: String, mut from: Number, to: Number) -> String {
        if from.is_vector() && from.lanes != to.lanes {
            value = format!("({value}){}", self.swizzle(from, to.lanes, false));
            from = from.with_lanes(to.lanes);
        }
        let lanewise = to.with_lanes(from.lanes);
        value = if from == lanewise {
            value
        } else if from.is_float() && !to.is_float() {
            // What is out of range becomes a bound of the range, and so does a NaN.
            let (low, high) = match to.class {
                Class::Signed => (-120, 120),
                _ => (0, 250),
            };
            let rounding = self.pick(&["", "", "_rte", "_rtp", "_rtn", "_sat"]);
            let bounded = format!("fmin(fmax({value} * 1, ({from})({low})), ({from})({high}))");
            format!("convert_{lanewise}{rounding}({bounded})")
        } else if !to.is_float() && self.chance(15) {
            format!("convert_{lanewise}_sat({value})")
        } else if from.is_vector() {
            format!("convert_{lanewise}({value})")
        } else {
            format!("({lanewise}){value}")
        };
        if lanewise == to {
            value
        } else {
            format!("(({to})({value}))")
        }
    }

    /// The right side of `/` or `%`: neither 0 nor -1.
    pub fn divisor(&mut self, ty: Number, depth: u32) -> String {
        let (value, lane) = (self.expression(ty, depth), ty.with_lanes(1));
        if self.commits_fault(20) {
            format!("({value} & ({lane})3)")
        } else if self.chance(40) {
            format!("({lane}){}", self.pick(&[2, 3, 7, 8, 10, 64, 100]))
        } else {
            format!("(({value} | ({lane})1) & ({lane})~2)")
        }
    }

    /// An operator on two values of one type, or on a vector and its scalar.
    fn arithmetic(&mut self, ty: Number, depth: u32) -> String {
        let operator = match ty.class {
            Class::Float => self.pick(&["+", "-", "*", "/"]),
            _ => self.pick(&["+", "+", "-", "*", "/", "%", "&", "|", "^", "^", "<<", ">>"]),
        };
        let within = match operator {
            "+" | "-" | "*" | "<<" if ty.is_float() => ty,
            "+" | "-" | "*" | "<<" if ty.is_vector() => ty.with_class(Class::Unsigned),
            "+" | "-" | "*" | "<<" => Number::scalar(Class::Unsigned, ty.bits.max(32)),
            _ => ty,
        };
        let left = self.expression(within, depth);
        let right_type = if self.chance(25) {
            within.with_lanes(1)
        } else {
            within
        };
        let right = match operator {
            "/" | "%" if !ty.is_float() => self.divisor(within, depth),
            _ => self.expression(right_type, depth),
        };
        let sign = match self.chance(10) {
            true if within.class == Class::Signed => "~",
            true => "-",
            false => "",
        };
        match ty.is_vector() {
            true => format!("as_{ty}({sign}({left} {operator} {right}))"),
            false => format!("({ty}){sign}({left} {operator} {right})"),
        }
    }

    /// An operator on scalars of any two types, under C's usual conversions.
    fn mixed_arithmetic(&mut self, ty: Number, depth: u32) -> String {
        let (a, b) = (self.scalar(), self.scalar());
        let common = a.common(b);
        let operator = match common.class {
            Class::Float => self.pick(&["+", "-", "*"]),
            Class::Signed if a.bits + b.bits < 32 => self.pick(&["+", "-", "*"]),
            Class::Signed if a.bits.max(b.bits) < 32 => self.pick(&["+", "-"]),
            Class::Signed => self.pick(&["&", "|", "^"]),
            Class::Unsigned => self.pick(&["+", "-", "*", "^"]),
        };
        let (a, b) = (self.expression(a, depth), self.expression(b, depth));
        self.convert(format!("({a} {operator} {b})"), common, ty)
    }

    fn call(&mut self, name: &str, ty: Number, count: usize, depth: u32) -> String {
        let arguments: Vec<_> = (0..count).map(|_| self.expression(ty, depth)).collect();
        format!("{name}({})", arguments.join(", "))
    }

    fn integer_builtin(&mut self, ty: Number, depth: u32) -> String {
        match self.rng.u32(..12) {
            0 | 1 => {
                let name = self.pick(&["clz", "popcount"]);
                self.call(name, ty, 1, depth)
            }
            2 => {
                let (name, count) = self.pick(&[("abs", 1), ("abs_diff", 2)]);
                // PoCL 3.1 overflows in these where the result does not fit the signed type.
                let halve = if ty.class == Class::Signed && ty.bits >= 32 {
                    " >> 1"
                } else {
                    ""
                };
                let arguments: Vec<_> = (0..count)
                    .map(|_| self.expression(ty, depth) + halve)
                    .collect();
                format!("as_{ty}({name}({}))", arguments.join(", "))
            }
            3 => {
                let name = self.pick(&["mad_hi", "mad_sat", "bitselect"]);
                // The sum of a signed `mad_hi` may overflow.
                let within = if name == "mad_hi" {
                    ty.with_class(Class::Unsigned)
                } else {
                    ty
                };
                format!("as_{ty}({})", self.call(name, within, 3, depth))
            }
            4 => format!(
                "clamp({}, ({ty})(3), ({ty})(100))",
                self.expression(ty, depth)
            ),
            5 if ty.bits > 8 => {
                let half = Number {
                    bits: ty.bits / 2,
                    ..ty
                };
                let low = self.expression(half.with_class(Class::Unsigned), depth);
                format!("upsample({}, {low})", self.expression(half, depth))
            }
            6 if ty.bits == 32 => {
                let [a, b] = [(); 2].map(|()| self.expression(ty, depth));
                format!("mad24({a} >> 18, {b} >> 18, ({ty})(7))")
            }
            _ => {
                let name = self.pick(&[
                    "add_sat", "sub_sat", "hadd", "rhadd", "min", "max", "mul_hi", "rotate",
                ]);
                self.call(name, ty, 2, depth)
            }
        }
    }

    /// Only those whose results the specification fixes, and `sqrt`, which CPUs round correctly.
    fn float_builtin(&mut self, ty: Number, depth: u32) -> String {
        let name = self.pick(&["fabs", "floor", "ceil", "trunc", "rint", "sqrt", "fma"]);
        self.call(name, ty, if name == "fma" { 3 } else { 1 }, depth)
    }

    pub fn condition(&mut self, depth: u32) -> String {
        match self.rng.u32(..10) {
            0 | 1 if depth > 0 => {
                let operator = self.pick(&["&&", "||"]);
                format!(
                    "({} {operator} {})",
                    self.condition(depth - 1),
                    self.condition(depth - 1)
                )
            }
            2 if depth > 0 => format!("!{}", self.condition(depth - 1)),
            3 => {
                let mask = self
                    .integer()
                    .with_class(Class::Signed)
                    .with_lanes(self.pick(&[2, 3, 4]));
                let name = self.pick(&["any", "all"]);
                self.call(name, mask, 1, depth)
            }
            4..7 => {
                let integer = self.integer();
                format!(
                    "({} & {})",
                    self.expression(integer, depth),
                    self.pick(&[1, 2, 4, 5])
                )
            }
            _ => {
                let (a, b) = (self.scalar(), self.scalar());
                let operator = self.pick(COMPARISONS);
                format!(
                    "({} {operator} {})",
                    self.expression(a, depth),
                    self.expression(b, depth)
                )
            }
        }
    }

    fn comparison(&mut self, ty: Number, depth: u32) -> String {
        if !ty.is_vector() {
            let condition = self.condition(depth);
            return format!("({ty})!{condition}");
        }
        let compared = self.scalar().with_lanes(ty.lanes);
        let operator = match self.chance(20) && !compared.is_float() {
            true => self.pick(&["&&", "||"]),
            false => self.pick(COMPARISONS),
        };
        let [a, b] = [(); 2].map(|()| self.expression(compared, depth));
        self.convert(
            format!("({a} {operator} {b})"),
            compared.with_class(Class::Signed),
            ty,
        )
    }

    fn choice(&mut self, ty: Number, depth: u32) -> String {
        let [a, b] = [(); 2].map(|()| self.expression(ty, depth));
        let mask = ty.with_class(Class::Signed);
        match self.rng.u32(..4) {
            0 => format!("select({a}, {b}, {})", self.expression(mask, depth)),
            1 if ty.is_vector() => format!("({} ? {a} : {b})", self.expression(mask, depth)),
            _ => format!("(({ty})({} ? {a} : {b}))", self.condition(depth)),
        }
    }

    /// A literal made of scalars and shorter vectors, or a shuffle.
    fn vector(&mut self, ty: Number, depth: u32) -> String {
        if ty.lanes != 3 && self.chance(20) {
            let source = ty.with_lanes(self.pick(&[2, 4]));
            let mask = self.expression(ty.with_class(Class::Unsigned), depth);
            return format!("shuffle({}, {mask})", self.expression(source, depth));
        }
        let mut parts = Vec::new();
        let mut left = ty.lanes;
        while left > 0 {
            let lanes = self.pick(&[1, 1, 2, 3, 4, 8]);
            if lanes <= left && lanes < ty.lanes {
                parts.push(self.expression(ty.with_lanes(lanes), depth.min(1)));
                left -= lanes;
            }
        }
        format!("(({ty})({}))", parts.join(", "))
    }

    /// A scalar with the bits of an integer or of a vector of them.
    fn reinterpretation(&mut self, ty: Number, depth: u32) -> String {
        let bits = self.pick(&[8, 16, 32, 64]).min(ty.bits);
        let from = Number::scalar(Class::Unsigned, bits).with_lanes(ty.bits / bits);
        format!("as_{ty}({})", self.expression(from, depth))
    }

    fn pure_call(&mut self, ty: Number, depth: u32) -> String {
        let mut pure = self.functions.clone();
        pure.retain(|function| function.target.is_none() && !self.wants_uniform);
        match self.pick_any(&pure) {
            Some(
                function @ Function {
                    result: Type::Number(from),
                    ..
                },
            ) => {
                let arguments = self.arguments(&function, depth.min(1)).join(", ");
                self.convert(format!("{}({arguments})", function.name), from, ty)
            }
            _ => self.read(ty, depth),
        }
    }

    pub fn arguments(&mut self, function: &Function, depth: u32) -> Vec<String> {
        function
            .parameters
            .iter()
            .map(|ty| self.value(ty, depth))
            .collect()
    }

    /// An expression that can be assigned to a type, which is no array.
    pub fn value(&mut self, ty: &Type, depth: u32) -> String {
        match ty {
            Type::Bool if self.chance(50) => self.condition(depth),
            // Through an implicit conversion.
            Type::Bool | Type::Number(Number { lanes: 1, .. })
                if *ty == Type::Bool || self.chance(25) =>
            {
                let from = self.integer();
                self.expression(from, depth)
            }
            Type::Number(number) => self.expression(*number, depth),
            _ => match [(); 2].map(|()| self.find(|place| place.ty == *ty)) {
                [Some(a), Some(b)] if a.text != b.text && a.space == b.space => {
                    format!("({} ? {} : {})", self.condition(0), a.text, b.text)
                }
                [Some(only), _] => only.text,
                _ => format!("({}){}", ty.declare("").trim(), self.initializer(ty, false)),
            },
        }
    }

    /// A list in braces may leave out its last members, which are then zero.
    pub fn initializer(&mut self, ty: &Type, is_constant: bool) -> String {
        let mut members: Vec<_> = match ty {
            Type::Number(number) if is_constant => return self.constant(*number),
            Type::Bool if is_constant => return self.pick(&["true", "false"]).to_owned(),
            Type::Number(_) | Type::Bool => return self.value(ty, 1),
            Type::Array(element, length) => (0..*length)
                .map(|at| (format!("[{at}]"), &**element))
                .collect(),
            Type::Record(record) => {
                let fields =
                    record
                        .fields
                        .iter()
                        .take(if record.is_union { 1 } else { usize::MAX });
                fields
                    .enumerate()
                    .map(|(at, field)| (format!(".f{at}"), field))
                    .collect()
            }
        };
        let is_designated = self.chance(20);
        if is_designated {
            members.reverse();
        }
        members.truncate(self.pick(&[1, 2, 3, 5]));
        let items = members.into_iter().map(|(designator, ty)| {
            let is_constant = is_constant || self.chance(40);
            match self.initializer(ty, is_constant) {
                value if is_designated => format!("{designator} = {value}"),
                value => value,
            }
        });
        format!("{{ {} }}", items.collect::<Vec<_>>().join(", "))
    }
}
