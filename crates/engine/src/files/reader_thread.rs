//! Where text is read. A reader blocks on storage, which needs the runtime's pool of blocking
//! threads, so readers in that pool could fill it and wait for ever.

use std::thread;

use rowmark_table::{Error, Result};
use tokio::runtime::Handle;
use tokio::sync::oneshot;

/// Nested values are read by recursion.
const STACK_BYTES: usize = 16 << 20;

/// Starts `work` at once.
pub(super) fn on_reader_thread<T: Send + 'static, F: FnOnce() -> Result<T> + Send + 'static>(
    work: F,
) -> impl Future<Output = Result<T>> + use<T, F> {
    let (runtime, (sender, receiver)) = (Handle::current(), oneshot::channel());
    let (detached, until_detached) = oneshot::channel::<()>();
    let run = move || {
        // To detach a thread just as it ends can crash glibc.
        _ = until_detached.blocking_recv();
        let _entered = runtime.enter();
        _ = sender.send(work());
    };
    let started = thread::Builder::new().stack_size(STACK_BYTES).spawn(run).map(drop);
    drop(detached);
    async move {
        started.map_err(|error| Error::unavailable(format!("cannot start a thread: {error}")))?;
        receiver.await.map_err(|_| Error::internal("the reader of a file has stopped"))?
    }
}
