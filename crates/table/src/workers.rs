//! Where the formats do work that can keep a core busy for long.

use crate::{Error, Result};

/// Whatever a decoder has to say against a file.
pub type Decoded<T> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

#[derive(Clone, Copy, Debug)]
pub enum Workers {
    /// Off the runtime's threads.
    Pool,
    /// In the calling task, so that no race between threads decides where a run is interrupted.
    Caller,
}

impl Workers {
    pub async fn run<T: Send + 'static>(
        self,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        match self {
            Self::Pool => tokio::task::spawn_blocking(work).await.map_err(Error::internal)?,
            Self::Caller => work(),
        }
    }

    /// Decodes the bytes of the file at `location`. Any failure is the file's, and in the pool so
    /// is a panic of the decoder.
    pub async fn decode<T: Send + 'static>(
        self,
        location: &str,
        work: impl FnOnce() -> Decoded<T> + Send + 'static,
    ) -> Result<T> {
        let outcome = match self {
            Self::Pool => tokio::task::spawn_blocking(work).await,
            Self::Caller => Ok(work()),
        };
        outcome.unwrap_or_else(|panic| Err(panic.into())).map_err(|it| Error::corrupt(location, it))
    }
}
