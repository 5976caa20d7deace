//! Finding the secret, and making sure that it is the one that a table's records were made with.

use std::fmt;
use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::OwnFolder;
use super::secret::{Secret, random_bytes};
use crate::{Error, Result, Spellings};

const FINGERPRINT_FILE: &str = "secret.json";
/// The fingerprint is public, so a short secret could be guessed from it.
const MIN_CHARACTERS: usize = 16;
const HOW_TO_SET: &str = "set ROWMARK_SECRET, or `secret` in the configuration file";

#[derive(Default)]
pub struct Keyring {
    configured: Option<String>,
    /// Where a secret is kept, and generated, if none is configured.
    file: Option<PathBuf>,
    warehouse: String,
    notice: Mutex<Option<String>>,
}

#[derive(Serialize, Deserialize)]
struct Recorded {
    fingerprint: String,
}

impl Keyring {
    pub fn new(configured: Option<String>, file: Option<PathBuf>, warehouse: &str) -> Self {
        Self { configured, file, warehouse: warehouse.to_owned(), notice: Mutex::default() }
    }

    /// The table's secret. If it has none yet, ours becomes it, and is generated if need be.
    pub async fn secret(&self, own: &OwnFolder) -> Result<Secret> {
        if let Some(secret) = self.recorded_secret(own).await? {
            return Ok(secret);
        }
        let text = match self.text()? {
            Some(text) => text,
            None => self.generate(own).await?,
        };
        let fingerprint = Secret::derive(&text, &own.id).fingerprint;
        own.publish(FINGERPRINT_FILE, &Recorded { fingerprint }).await?;
        // Another may have been first.
        let recorded = self.recorded_secret(own).await?;
        recorded.ok_or_else(|| Error::unavailable("the secret's fingerprint was not stored"))
    }

    /// The same, but writes nothing: a table without a secret gets one that lasts for this call.
    pub async fn secret_for_reading(&self, own: &OwnFolder) -> Result<Secret> {
        match self.recorded_secret(own).await? {
            Some(secret) => Ok(secret),
            None => Ok(Secret::derive(&hex::encode(random_bytes::<32>()?), &own.id)),
        }
    }

    /// What the user has yet to be told about a secret that was generated.
    pub fn take_notice(&self) -> Option<String> {
        self.notice.lock().take()
    }

    async fn recorded_secret(&self, own: &OwnFolder) -> Result<Option<Secret>> {
        let Some(Recorded { fingerprint }) = own.read_if_present(FINGERPRINT_FILE).await? else {
            return Ok(None);
        };
        let fault = match self.text()?.map(|text| Secret::derive(&text, &own.id)) {
            Some(secret) if secret.fingerprint == fingerprint => return Ok(Some(secret)),
            Some(_) => "another secret than this one",
            None => "a secret, and there is none here",
        };
        let file =
            self.file.iter().map(|file| format!("; a generated one lies in {}", file.display()));
        Err(Error::invalid(format!("the records of {} are keyed with {fault}", own.table))
            .with_hint(format!("to give its secret, {HOW_TO_SET}{}", String::from_iter(file))))
    }

    fn text(&self) -> Result<Option<String>> {
        let text = match (&self.configured, &self.file) {
            (Some(text), _) => text.clone(),
            (None, Some(file)) => match fs::read_to_string(file) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
                read => read.map_err(|error| unreachable_file(file, &error))?,
            },
            (None, None) => return Ok(None),
        };
        if text.trim().chars().count() < MIN_CHARACTERS {
            let message = format!("the secret must have at least {MIN_CHARACTERS} characters");
            return Err(
                Error::invalid(message).with_hint("`openssl rand -hex 32` makes a good one")
            );
        }
        Ok(Some(text.trim().to_owned()))
    }

    async fn generate(&self, own: &OwnFolder) -> Result<String> {
        let nowhere = || {
            Error::invalid("there is no secret, and no place outside the warehouse to keep one")
                .with_hint(HOW_TO_SET)
        };
        let file = self.file.as_ref().ok_or_else(nowhere)?;
        let places = vec![file.to_string_lossy().into_owned(), self.warehouse.clone()];
        if let [file, warehouse] = &Spellings::default().folders(places).await?[..]
            && file.is_within(warehouse)
        {
            return Err(nowhere());
        }
        let draft = file.with_extension(own.env.ids.uuid().simple().to_string());
        let text = hex::encode(random_bytes::<32>()?);
        store(&text, &draft, file).map_err(|error| unreachable_file(file, &error))?;
        *self.notice.lock() = Some(format!(
            "generated a secret in {}: keep it safe, and give it to every machine that erases \
             from this table, verifies it or applies changes to it",
            file.display()
        ));
        self.text()?.ok_or_else(nowhere)
    }
}

/// Durably, for its owner alone, and never in place of a secret that another process has stored.
fn store(text: &str, draft: &Path, file: &Path) -> io::Result<()> {
    let folder = file.parent().unwrap_or(file);
    fs::create_dir_all(folder)?;
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let mut written = options.write(true).create_new(true).open(draft)?;
    let linked = writeln!(written, "{text}")
        .and_then(|()| written.sync_all())
        .and_then(|()| fs::hard_link(draft, file));
    fs::remove_file(draft)?;
    match linked {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(error),
        _ if cfg!(unix) => fs::File::open(folder)?.sync_all(),
        _ => Ok(()),
    }
}

fn unreachable_file(file: &Path, error: &io::Error) -> Error {
    Error::unavailable(format!("cannot use the secret's file {}: {error}", file.display()))
        .with_hint(HOW_TO_SET)
}

impl fmt::Debug for Keyring {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Keyring").field("file", &self.file).finish_non_exhaustive()
    }
}
