//! What keeps an agent from running any hook. It is the user's to change, so we only report it.

use serde::de::IgnoredAny;

use crate::{
    draft::Draft,
    plan::{Hooks, Spoiler},
};

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{cause}; {remedy}")]
pub struct Obstacle {
    pub cause: String,
    pub remedy: String,
}

impl Draft<'_> {
    pub fn obstacle(&self) -> Option<Obstacle> {
        let Hooks::Entries(entries) = &self.plan.hooks else { return None };
        let agent = self.folder.agent.title();
        let switched_off = entries.off_switch.as_ref().and_then(|switch| {
            let file = self.path(switch.file);
            (self.settings(&file).ok()?.get(switch.path)? == switch.off).then(|| Obstacle {
                cause: format!("{agent} is set to run no hooks"),
                remedy: format!("remove `{}` from {}", switch.path.join("."), file.display()),
            })
        });
        switched_off.or_else(|| {
            let file = self.path(entries.file);
            let text = self.read(&file).ok()??;
            // A file that we cannot parse either has its own message.
            let has_hooks = !entries.handlers(&self.settings(&file).ok()?).is_empty();
            let remedy = entries.spoilers.iter().find_map(|spoiler| spoiler.remedy(&text))?;
            let cause = format!("{agent} ignores all of {}", file.display());
            has_hooks.then_some(Obstacle { cause, remedy })
        })
    }
}

impl Spoiler {
    /// `None` if `text` is free of it.
    fn remedy(self, text: &str) -> Option<String> {
        let unmarked = text.strip_prefix('\u{feff}');
        match self {
            Self::LooseJson => {
                let line =
                    serde_json::from_str::<IgnoredAny>(unmarked.unwrap_or(text)).err()?.line();
                Some(format!("take out the comment or trailing comma near line {line}"))
            }
            Self::ByteOrderMark => unmarked.map(|_| "save it without a byte order mark".into()),
            Self::DoubleSlash => {
                let in_string =
                    |line: &str| line.split('"').skip(1).step_by(2).any(|s| s.contains("//"));
                Some(format!("take `//` out of line {}", text.lines().position(in_string)? + 1))
            }
        }
    }
}
