//! Short names for C++'s mangled symbols. A name that is not mangled stays as it is.

use std::borrow::Cow;

use cpp_demangle::{DemangleOptions, Symbol};

/// A kernel's name keeps its templates' arguments if it is then no longer than this.
const LONGEST_WITH_ARGUMENTS: usize = 72;
/// SYCL launches the user's kernel under these names, with its own name among their arguments.
const WRAPPERS: [&str; 6] = [
    "RoundedRangeKernel",
    "RoundedRangeKernelWithKH",
    "__pf_kernel_wrapper",
    "MainKrn",
    "AuxKrn",
    "InitMemKrn",
];

/// What people call a kernel, such as `Transpose` or `main::lambda(id<1>)#2`. SYCL names each
/// kernel after a type.
pub fn kernel(symbol: &str) -> Cow<'_, str> {
    let Some(whole) = demangle(symbol) else {
        return symbol.into();
    };
    let own = users_part(&whole, true).unwrap_or(&whole);
    let long = shorten(own, Detail::Arguments);
    match long.len() <= LONGEST_WITH_ARGUMENTS {
        true => long.into(),
        false => shorten(own, Detail::Lambdas).into(),
    }
}

/// What a call stack calls a function, such as `Particle::move` or `main::lambda`.
pub fn function(symbol: &str) -> Cow<'_, str> {
    demangle(symbol).map_or(symbol.into(), |it| shorten(&it, Detail::Names).into())
}

fn demangle(symbol: &str) -> Option<String> {
    // LLVM tells copies of a function apart by a suffix.
    let mangled = symbol.split('.').next().filter(|it| it.starts_with("_Z"))?;
    let options = DemangleOptions::new().no_return_type();
    let text = Symbol::new(mangled).ok()?.demangle_with_options(&options);
    let text = text.ok()?.replace("sycl::_V1::", "sycl::");
    let text = text.strip_prefix("typeinfo name for ").unwrap_or(&text);
    Some(text.replace("(anonymous namespace)::", ""))
}

/// The user's own type within the name of a kernel that SYCL has made around it.
fn users_part(name: &str, is_kernels_name: bool) -> Option<&str> {
    if !name.starts_with("sycl::") && !name.starts_with("std::") {
        let is_type = name.starts_with(|it: char| it.is_alphabetic() || it == '_')
            && !matches!(name, "true" | "false");
        return (is_type && (is_kernels_name || name.contains("{lambda"))).then_some(name);
    }
    split(name, "::").into_iter().find_map(|part| {
        let (stem, arguments) = template(part);
        let mut arguments = split(arguments?, ",").into_iter();
        arguments.find_map(|it| users_part(it.trim(), WRAPPERS.contains(&stem)))
    })
}

#[derive(Clone, Copy, PartialEq)]
enum Detail {
    Names,
    /// The parameters and numbers that tell a function's lambdas apart.
    Lambdas,
    /// Those, and the arguments of templates.
    Arguments,
}

fn shorten(name: &str, detail: Detail) -> String {
    let mut parts: Vec<String> = Vec::new();
    for part in split(name, "::") {
        let lambda = part.strip_prefix("{lambda");
        if let Some((parameters, number)) = lambda.and_then(|it| it.rsplit_once('#')) {
            let parameters = parameters.replace("sycl::", "");
            // The parameters of a generic lambda are numbered, as `auto:1`.
            let parameters =
                (1..10).fold(parameters, |it, n| it.replace(&format!("auto:{n}"), "auto"));
            parts.push(match (detail, number.trim_end_matches('}')) {
                (Detail::Names, _) => "lambda".into(),
                (_, "1") => format!("lambda{parameters}"),
                (_, number) => format!("lambda{parameters}#{number}"),
            });
        } else if part.starts_with("operator()")
            && parts.last().is_some_and(|it| it.starts_with("lambda"))
        {
            continue;
        } else {
            parts.push(match template(part) {
                (stem, Some(arguments)) if detail == Detail::Arguments => {
                    format!("{stem}<{}>", arguments.trim())
                }
                (stem, ..) => stem.into(),
            });
        }
    }
    let is_lambda = |part: &String| part == "lambda" || part.starts_with("lambda(");
    // A type that is declared in a lambda has a name of its own.
    if !parts.last().is_some_and(is_lambda) {
        parts.retain(|it| !is_lambda(it));
    }
    if detail == Detail::Names {
        parts.dedup_by(|inner, outer| inner == "lambda" && outer == "lambda");
    }
    parts.join("::")
}

/// The name and the arguments in `name<arguments>(parameters)`.
fn template(part: &str) -> (&str, Option<&str>) {
    let mut brackets = brackets(part);
    let Some((open, first)) = brackets.next() else {
        return (part, None);
    };
    let mut depth = 1;
    let close = brackets.find(|&(_, bracket)| {
        depth += if "<({".contains(bracket) { 1 } else { -1 };
        depth == 0
    });
    let close = close.filter(|_| first == '<');
    let arguments = close.map(|(close, _)| &part[open + 1..close]);
    (part[..open].trim_end(), arguments)
}

/// Splits a text at each separator that is outside all brackets.
fn split<'a>(text: &'a str, separator: &str) -> Vec<&'a str> {
    let (mut parts, mut start, mut depth) = (Vec::new(), 0, 0);
    let mut brackets = brackets(text).peekable();
    for (at, _) in text.match_indices(separator) {
        while let Some((_, bracket)) = brackets.next_if(|&(position, _)| position < at) {
            depth += if "<({".contains(bracket) { 1 } else { -1 };
        }
        if depth == 0 {
            parts.push(&text[start..at]);
            start = at + separator.len();
        }
    }
    parts.push(&text[start..]);
    parts
}

/// The brackets of a text, without those that spell an operator's name.
fn brackets(text: &str) -> impl Iterator<Item = (usize, char)> {
    const OPERATORS: [&str; 7] = ["()", "<<", ">>", "->", "<=>", "<", ">"];
    let mut skipped = 0;
    text.char_indices().filter(move |&(at, it)| {
        if let Some(rest) = text[at..].strip_prefix("operator") {
            let spelling = OPERATORS.iter().find(|it| rest.starts_with(**it));
            skipped = at + "operator".len() + spelling.map_or(0, |it| it.len());
        }
        at >= skipped && "<>(){}".contains(it)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kernels_go_by_the_users_type() {
        for (symbol, wanted) in [
            ("blur", "blur"),
            ("_Znonsense", "_Znonsense"),
            ("_ZTS9Transpose", "Transpose"),
            (
                "_ZTSZZ4mainENKUlRN4sycl3_V17handlerEE_clES2_E6Mirror",
                "main::Mirror",
            ),
            ("_ZTSZ4mainE4FillIfE", "main::Fill<float>"),
            (
                "_ZTSZ4mainEUlN4sycl3_V12idILi1EEEE0_",
                "main::lambda(id<1>)#2",
            ),
            (
                "_ZTSZZ4mainENKUlRN4sycl3_V17handlerEE_clES2_EUlNS0_7nd_itemILi2EEEE_",
                "main::lambda(handler&)::lambda(nd_item<2>)",
            ),
            (
                "_ZTSN4sycl3_V16detail18RoundedRangeKernelINS0_4itemILi1ELb1EEELi1EZ4mainEUlNS0_2idILi1EEEE_EE",
                "main::lambda(id<1>)",
            ),
            (
                "_ZTSN4sycl3_V16detail19__pf_kernel_wrapperI5ScaleEE",
                "Scale",
            ),
            (
                "_ZTSN4sycl3_V16detail9__usmfillI4NodeEE",
                "sycl::detail::__usmfill<Node>",
            ),
        ] {
            assert_eq!(kernel(symbol), wanted);
        }
    }

    #[test]
    fn functions_lose_their_parameters_and_arguments() {
        for (symbol, wanted) in [
            ("_ZZ4mainENKUlN4sycl3_V12idILi1EEEE_clES2_", "main::lambda"),
            ("_ZN8Particle4moveEf", "Particle::move"),
            ("_Z5scaleIfET_S0_.3", "scale"),
            ("_ZNK4GridIiEclEii", "Grid::operator()"),
            ("_ZltRK4NodeS1_", "operator<"),
        ] {
            assert_eq!(function(symbol), wanted);
        }
    }
}
