//! Calls of functions that the compiler leaves to the device: `assert`, LLVM's intrinsics, and
//! built-ins of OpenCL C for which it knew no instruction.

use clstep_ir::{Binary, Op as IrOp, Ty, Values};

use super::{Body, Sign, Translator, Val};
use crate::error::unsupported;
use crate::{Function, Inst, Result, scalar};

/// Each takes the text of the condition first. SYCL gives them bodies that only set a flag.
const FAILED_ASSERTIONS: [&str; 3] = ["__assert_fail", "__devicelib_assert_fail", "_wassert"];

impl Translator<'_> {
    fn symbol(&self, function: &Function) -> String {
        let linked = self.binary.linkage(function.id).map(|it| it.0);
        linked.unwrap_or_else(|| self.binary.name(function.id).unwrap_or_default().into())
    }

    /// Whether a call of it runs the code that the module has for it.
    pub(super) fn has_own_code(&self, function: &Function) -> bool {
        function.has_body && !FAILED_ASSERTIONS.contains(&&self.symbol(function)[..])
    }
}

/// The name in a mangled symbol such as `_Z3absi`, and the codes of its parameters.
fn demangled(symbol: &str) -> Option<(&str, &str)> {
    let rest = symbol.strip_prefix("_Z")?;
    let (length, rest) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit())?);
    rest.split_at_checked(length.parse().ok()?)
}

/// The sign of each parameter, for numbers and vectors of them.
fn signs(mut codes: &str) -> Vec<Sign> {
    let (mut signs, mut vector) = (Vec::new(), Sign::Signed);
    while let Some(code) = codes.chars().next() {
        if let Some((_, element)) = codes.strip_prefix("Dv").and_then(|it| it.split_once('_')) {
            vector = sign_of(element.chars().next().unwrap_or_default());
            codes = element;
        } else if let Some((_, rest)) = codes.strip_prefix('S').and_then(|it| it.split_once('_')) {
            signs.push(vector);
            codes = rest;
        } else {
            signs.extend(code.is_ascii_lowercase().then(|| sign_of(code)));
            codes = &codes[code.len_utf8()..];
        }
    }
    signs
}

fn sign_of(code: char) -> Sign {
    match code {
        'h' | 't' | 'j' | 'm' | 'y' => Sign::Unsigned,
        _ => Sign::Signed,
    }
}

impl Body<'_, '_> {
    pub(super) fn call_import(&mut self, inst: Inst, callee: &Function) -> Result<()> {
        let symbol = self.t.symbol(callee);
        let args = inst.rest(1).iter().map(|&id| self.get(id));
        let args = args.collect::<Result<Vec<Val>>>()?;
        if FAILED_ASSERTIONS.contains(&&symbol[..]) {
            let condition = args
                .first()
                .and_then(|it| self.known_string(*it.parts.first()?));
            let text = match condition {
                Some(text) => format!("assertion `{}` failed", String::from_utf8_lossy(&text)),
                None => "an assertion failed".into(),
            };
            let never = self.code.constant(Ty::Bool, 0);
            self.code.effect(IrOp::Assert(text.into()), &[never]);
            return self.finish(inst, []);
        }
        let results = match (symbol.strip_prefix("llvm."), demangled(&symbol)) {
            (Some(name), _) => self.intrinsic(name, &args)?,
            (_, Some((name, codes))) if clstep_builtins::is_builtin(name) => {
                let signs = signs(codes)
                    .into_iter()
                    .chain(std::iter::repeat(Sign::Signed));
                let typed = args
                    .iter()
                    .zip(signs)
                    .map(|(arg, sign)| self.argument(arg, sign));
                Some(self.call_builtin(name, &typed.collect::<Result<Vec<_>>>()?)?)
            }
            _ => None,
        };
        match results {
            Some(results) => self.finish(inst, results),
            None => unsupported!(
                "a call of `{}`, which no module of the program defines",
                symbol.escape_debug()
            ),
        }
    }

    /// `name` goes on with the types, as in `usub.sat.i32`.
    fn intrinsic(&mut self, name: &str, args: &[Val]) -> Result<Option<Values>> {
        let (name, sign, count) = match name.rsplit_once('.').map_or(name, |it| it.0) {
            "uadd.sat" => ("add_sat", Sign::Unsigned, 2),
            "sadd.sat" => ("add_sat", Sign::Signed, 2),
            "usub.sat" => ("sub_sat", Sign::Unsigned, 2),
            "ssub.sat" => ("sub_sat", Sign::Signed, 2),
            "umin" => ("min", Sign::Unsigned, 2),
            "smin" => ("min", Sign::Signed, 2),
            "umax" => ("max", Sign::Unsigned, 2),
            "smax" => ("max", Sign::Signed, 2),
            "abs" => ("abs", Sign::Signed, 1),
            "ctlz" => ("clz", Sign::Unsigned, 1),
            "cttz" => ("ctz", Sign::Unsigned, 1),
            "ctpop" => ("popcount", Sign::Unsigned, 1),
            "fmuladd" => ("mad", Sign::Signed, 3),
            "minnum" => ("fmin", Sign::Signed, 2),
            "maxnum" => ("fmax", Sign::Signed, 2),
            "bswap" if let [value] = args => return self.swap_bytes(value).map(Some),
            _ => return Ok(None),
        };
        self.builtin(name, &args[..count.min(args.len())], sign)
            .map(Some)
    }

    fn swap_bytes(&mut self, value: &Val) -> Result<Values> {
        let code = &mut self.code;
        let swapped = value.lanes()?.map(|(number, lane)| {
            let bytes = u64::from(number.bits() / 8);
            (0..bytes).fold(code.constant(number.ty(), 0), |swapped, byte| {
                let lowered = scalar::with(code, Binary::UShr, lane, 8 * byte);
                let alone = scalar::with(code, Binary::And, lowered, 0xff);
                let placed = scalar::with(code, Binary::Shl, alone, 8 * (bytes - 1 - byte));
                code.binary(Binary::Or, swapped, placed)
            })
        });
        Ok(swapped.collect())
    }
}
