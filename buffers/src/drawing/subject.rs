//! What the user wants drawn.

use std::str::FromStr;

use clstep_ir::Scalar;

/// Written `NAME[.MEMBER]`, and then any of `:WIDTH`, `:WIDTHxHEIGHT`, `:TYPE` and `:LOW..HIGH`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Subject {
    /// A parameter; in a debugger, any expression.
    pub name: String,
    /// Empty for all members.
    pub member: String,
    pub(super) shape: Vec<u64>,
    pub(super) ty: Option<(Scalar, u8)>,
    pub(super) range: Option<[f64; 2]>,
}

impl FromStr for Subject {
    type Err = String;

    fn from_str(text: &str) -> Result<Subject, String> {
        let (mut subject, mut rest) = (Subject::default(), text.trim());
        // A colon after a question mark is an expression's own.
        while let Some((before, option)) = rest.rsplit_once(':')
            && before.matches(':').count() >= before.matches('?').count()
        {
            subject.set(option.trim())?;
            rest = before.trim();
        }
        let is_word = |c: char| c.is_alphanumeric() || c == '_';
        let (name, member) = match rest.split_once('.') {
            Some((name, _)) if name.chars().all(is_word) => rest.split_at(name.len()),
            _ => (rest, ""),
        };
        if name.is_empty() {
            return Err(format!("'{text}' names no buffer"));
        }
        Ok(Subject {
            name: name.into(),
            member: member.into(),
            ..subject
        })
    }
}

impl Subject {
    fn set(&mut self, option: &str) -> Result<(), String> {
        let sizes = option
            .split('x')
            .map(|size| size.parse::<u32>().ok().filter(|&it| it > 0));
        let sizes: Option<Vec<u64>> = sizes.map(|size| size.map(u64::from)).collect();
        let range = option.split_once("..");
        let range = range.and_then(|(low, high)| Some([low.parse().ok()?, high.parse().ok()?]));
        match (sizes, parse_type(option), range) {
            (Some(sizes), ..) if sizes.len() <= 2 => self.shape = sizes,
            (_, Some(ty), _) => self.ty = Some(ty),
            (.., Some(range @ [low, high]))
                if low < high && range.map(f64::is_finite) == [true; 2] =>
            {
                self.range = Some(range)
            }
            _ => {
                return Err(format!(
                    "':{option}' is no width, type or range, such as :640, :float4 or :-1..1"
                ));
            }
        }
        Ok(())
    }
}

fn parse_type(text: &str) -> Option<(Scalar, u8)> {
    let name = text.trim_end_matches(|c: char| c.is_ascii_digit());
    let scalar = Scalar::ALL.into_iter().find(|it| it.name() == name)?;
    match &text[name.len()..] {
        "" => Some((scalar, 1)),
        lanes @ ("2" | "3" | "4" | "8" | "16") => Some((scalar, lanes.parse().ok()?)),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn options_follow_in_any_order() {
        let expected = Subject {
            name: "ps".into(),
            member: ".pos.x".into(),
            shape: vec![8, 4],
            ty: Some((Scalar::Half, 3)),
            range: Some([-0.5, 1.0]),
        };
        assert_eq!("ps.pos.x:-0.5..1:8x4:half3".parse(), Ok(expected));
        let chosen: Subject = "i ? a : b:64".parse().unwrap();
        assert_eq!(
            (chosen.name.as_str(), chosen.shape),
            ("i ? a : b", vec![64])
        );
        for wrong in ["a:0", "a:1..1", "a:float5", "a:0..inf", ":4", "a:"] {
            assert!(wrong.parse::<Subject>().is_err(), "{wrong}");
        }
    }
}
