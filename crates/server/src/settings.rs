//! The tokens and the limits. A token is a secret, so no message here repeats one.

use std::collections::BTreeMap;
use std::time::Duration;

use itertools::Itertools;
use rowmark::service::Role;

use crate::caller::Caller;
use crate::random_text;

const LIMITS: [&str; 6] = [
    "max-body-bytes",
    "max-rows",
    "max-result-bytes",
    "max-time",
    "max-job-time",
    "max-statements",
];
const ROLES: [Role; 3] = [Role::Read, Role::Write, Role::Admin];
/// In the audit, for the token that has no name of its own.
const UNNAMED: &str = "admin";

pub struct Settings {
    /// The one token, if none was configured.
    pub generated_token: Option<String>,
    pub(crate) limits: Limits,
    /// By their hashes, which compare in constant time.
    tokens: Vec<(blake3::Hash, Caller)>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    pub body_bytes: usize,
    /// Of one query.
    pub rows: usize,
    /// Of a whole script.
    pub result_bytes: usize,
    pub time: Duration,
    pub job_time: Duration,
    pub statements: usize,
}

impl Settings {
    /// `keys` are those of `[server]`, and `token` is an admin's.
    pub fn new(keys: &BTreeMap<String, String>, token: Option<String>) -> Result<Self, String> {
        let mut tokens = named_tokens(keys)?;
        let mut generated_token = None;
        if token.is_none() && tokens.is_empty() {
            generated_token = Some(random_text().map_err(|_| "cannot generate a token")?);
        }
        let admin = Caller { name: UNNAMED.into(), role: Role::Admin };
        tokens.extend(token.or(generated_token.clone()).map(|token| (token, admin)));
        for (token, Caller { name, .. }) in &tokens {
            if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
                return Err(format!(
                    "the token of `{name}` must be printable ASCII without spaces, and not empty"
                ));
            }
        }
        if let Some((_, Caller { name, .. })) =
            tokens.iter().duplicates_by(|(token, _)| token).next()
        {
            return Err(format!("the token of `{name}` is also another's"));
        }
        if tokens.iter().duplicates_by(|(_, caller)| &caller.name).next().is_some() {
            return Err(format!("the name `{UNNAMED}` is that of $ROWMARK_TOKEN"));
        }
        let tokens = tokens
            .into_iter()
            .map(|(token, caller)| (blake3::hash(token.as_bytes()), caller))
            .collect();
        Ok(Self { generated_token, limits: Limits::of(keys)?, tokens })
    }

    pub(crate) fn caller(&self, token: &str) -> Option<&Caller> {
        let hash = blake3::hash(token.as_bytes());
        self.tokens.iter().find(|(known, _)| *known == hash).map(|(_, caller)| caller)
    }
}

impl Limits {
    fn of(keys: &BTreeMap<String, String>) -> Result<Self, String> {
        let number = |key: &str, default: usize| match keys.get(key).map(|text| text.parse::<u32>())
        {
            None => Ok(default),
            Some(Ok(number @ 1..)) => Ok(number as usize),
            Some(_) => Err(format!("`{key}` must be a whole number from 1 to {}", u32::MAX)),
        };
        let time = |key: &str, seconds| match keys.get(key) {
            None => Ok(Duration::from_secs(seconds)),
            Some(text) => humantime::parse_duration(text)
                .map_err(|_| format!("`{key}` must be a time such as \"5m\"")),
        };
        Ok(Self {
            body_bytes: number("max-body-bytes", 4 << 20)?,
            rows: number("max-rows", 100_000)?,
            result_bytes: number("max-result-bytes", 64 << 20)?,
            time: time("max-time", 300)?,
            job_time: time("max-job-time", 6 * 3600)?,
            statements: number("max-statements", 64)?,
        })
    }
}

fn named_tokens(keys: &BTreeMap<String, String>) -> Result<Vec<(String, Caller)>, String> {
    let name_of = |key: &'_ String| match key
        .strip_prefix("tokens.")
        .and_then(|rest| rest.rsplit_once('.'))
    {
        Some((name, "token" | "role")) => Ok(name.to_owned()),
        _ => Err(format!(
            "there is no key `{key}`; the keys are locations, tokens.NAME.token, tokens.NAME.role, {}",
            LIMITS.join(", ")
        )),
    };
    let names: Vec<_> =
        keys.keys().filter(|key| !LIMITS.contains(&key.as_str())).map(name_of).try_collect()?;
    let entry = |name: String| {
        let value = |part| keys.get(&format!("tokens.{name}.{part}"));
        let role = ROLES.into_iter().find(|role| value("role") == Some(&role.to_string()));
        match (value("token"), role) {
            (Some(token), Some(role)) => {
                Ok((token.clone(), Caller { name: name.as_str().into(), role }))
            }
            _ => Err(format!(
                "the token `{name}` needs a `token`, and a `role` that is read, write or admin"
            )),
        }
    };
    names.into_iter().unique().map(entry).collect()
}
