//! Why a request failed: what to do about it, and how to say it without a secret.

use std::error::Error as StdError;

use object_store::client::{HttpError, HttpErrorKind};
use rowmark_table::Error;

use crate::transport::Refusal;

/// A shorter value is more likely a word of the message than a secret.
const MIN_SECRET_BYTES: usize = 6;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cause {
    Missing,
    /// The condition of a put did not hold.
    Taken,
    /// The range starts past the end of the file.
    OutOfRange,
    /// New credentials may help.
    Denied,
    /// No connection was made.
    Unreached,
    /// Nothing was done, and it may work later.
    Busy,
    /// It may have been done, and may work later.
    Interrupted,
    NotImplemented,
    /// Nothing was done, and nothing will be.
    Refused,
    /// The reply made no sense.
    Garbled,
}

#[derive(Debug)]
pub(crate) struct Failure {
    pub cause: Cause,
    /// Whether this try or an earlier one may have had its effect, or may still have it.
    pub is_in_doubt: bool,
    pub error: Error,
}

impl Cause {
    pub fn of(error: &object_store::Error) -> Self {
        if let Some(refusal) = find::<Refusal>(error) {
            return Self::of_refusal(refusal);
        }
        match (error, find::<HttpError>(error).map(HttpError::kind)) {
            (object_store::Error::NotFound { .. }, _) => Self::Missing,
            (_, Some(HttpErrorKind::Connect)) => Self::Unreached,
            (_, Some(_)) => Self::Interrupted,
            // Bulk deletes and the last step of an upload report these within a success.
            _ if ["InternalError", "SlowDown", "code: 50"]
                .iter()
                .any(|it| innermost(error).contains(it)) =>
            {
                Self::Interrupted
            }
            _ => Self::Garbled,
        }
    }

    fn of_refusal(refusal: &Refusal) -> Self {
        match (refusal.status, refusal.code.as_str()) {
            (304 | 412, "" | "PreconditionFailed" | "ConditionNotMet") => Self::Taken,
            (409, "BlobAlreadyExists") => Self::Taken,
            (409, "ConditionalRequestConflict" | "OperationAborted") | (429, _) => Self::Busy,
            (416, _) => Self::OutOfRange,
            (401 | 403, _) => Self::Denied,
            (400, "" | "ExpiredToken" | "InvalidToken" | "TokenRefreshRequired") => Self::Denied,
            (501, _) => Self::NotImplemented,
            (400, "RequestTimeout") | (408 | 499.., _) => Self::Interrupted,
            _ => Self::Refused,
        }
    }

    pub fn may_pass(self) -> bool {
        matches!(self, Self::Unreached | Self::Busy | Self::Interrupted)
    }

    pub fn leaves_doubt(self) -> bool {
        matches!(self, Self::Interrupted | Self::Garbled)
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        failure.error
    }
}

pub(crate) fn describe(
    error: &object_store::Error,
    verb: &str,
    location: &str,
    secrets: &[String],
) -> Error {
    let cause = Cause::of(error);
    let text = match find::<Refusal>(error) {
        Some(refusal) => refusal.to_string(),
        None if cause == Cause::Unreached => format!("no connection: {}", innermost(error)),
        None => innermost(error),
    };
    let message = format!("cannot {verb} {location}: {}", without_secrets(&text, secrets));
    match (cause, find::<Refusal>(error)) {
        (Cause::Missing, _) => Error::not_found(format!("the file {location} is missing")),
        (Cause::OutOfRange, _) => Error::corrupt(location, "it is truncated"),
        (Cause::NotImplemented, _) => Error::unsupported(message),
        (_, Some(refusal)) if refusal.lacks_bucket() => Error::invalid(message),
        (_, Some(Refusal { status: 301 | 400, region: Some(region), .. })) => {
            Error::unavailable(message).with_hint(format!("set aws_region to {region}"))
        }
        (Cause::Denied, _) => Error::unavailable(message)
            .with_hint("check the credentials, and what they are allowed to do"),
        _ => Error::unavailable(message),
    }
}

/// Also drops the query of any URL, which is where a SAS token goes.
pub(crate) fn without_secrets(text: &str, secrets: &[String]) -> String {
    let secrets = secrets.iter().filter(|secret| secret.len() >= MIN_SECRET_BYTES);
    let text = secrets.fold(text.to_owned(), |text, secret| text.replace(secret, "***"));
    let words = text.split_whitespace().map(|word| match word.split_once('?') {
        Some((url, query)) if query.contains('=') => url,
        _ => word,
    });
    words.collect::<Vec<_>>().join(" ")
}

pub(crate) fn innermost(error: &(dyn StdError + 'static)) -> String {
    chain(error).last().map(ToString::to_string).unwrap_or_default()
}

fn find<'a, T: StdError + 'static>(error: &'a (dyn StdError + 'static)) -> Option<&'a T> {
    chain(error).find_map(|it| it.downcast_ref())
}

fn chain<'a>(
    error: &'a (dyn StdError + 'static),
) -> impl Iterator<Item = &'a (dyn StdError + 'static)> {
    std::iter::successors(Some(error), |it| (*it).source())
}
