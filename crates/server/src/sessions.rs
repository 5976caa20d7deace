//! Sessions that outlive a request, with their settings and views.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rowmark::Session;

use crate::caller::Caller;
use crate::problem::{Kind, Problem};
use crate::random_text;

const MAX_OF_A_TOKEN: usize = 256;
const MAX_IDLE: Duration = Duration::from_secs(3600);

#[derive(Default)]
pub(crate) struct Sessions(Mutex<HashMap<String, Entry>>);

struct Entry {
    owner: Arc<str>,
    session: Arc<Session>,
    used: Instant,
}

impl Sessions {
    /// Returns its id.
    pub fn add(&self, caller: &Caller, session: Session) -> Result<String, Problem> {
        let (id, mut all) = (random_text().map_err(Problem::internal)?, self.0.lock());
        if all.values().filter(|entry| entry.owner == caller.name).count() >= MAX_OF_A_TOKEN {
            return Err(Problem::new(
                Kind::Busy,
                format!("this token has its limit of {MAX_OF_A_TOKEN} sessions"),
            )
            .with_hint("delete one"));
        }
        all.insert(
            id.clone(),
            Entry { owner: caller.name.clone(), session: Arc::new(session), used: Instant::now() },
        );
        Ok(id)
    }

    /// Another token's is not found.
    pub fn get(&self, caller: &Caller, id: &str) -> Result<Arc<Session>, Problem> {
        let mut all = self.0.lock();
        let entry =
            all.get_mut(id).filter(|entry| entry.owner == caller.name).ok_or_else(|| {
                Problem::new(Kind::NotFound, "there is no such session")
                    .with_hint("a session ends after an hour without use, and with the server")
            })?;
        entry.used = Instant::now();
        Ok(entry.session.clone())
    }

    pub fn remove(&self, caller: &Caller, id: &str) -> Result<(), Problem> {
        self.get(caller, id).map(|_| drop(self.0.lock().remove(id)))
    }

    pub fn drop_idle(&self) {
        self.0.lock().retain(|_, entry| {
            entry.used.elapsed() < MAX_IDLE || Arc::strong_count(&entry.session) > 1
        });
    }
}
