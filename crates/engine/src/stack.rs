//! Room for recursion. DataFusion plans and runs by it, and the deepest statement within our
//! limits needs more than a Tokio thread has.

use std::future::poll_fn;
use std::pin::pin;

use futures::{Stream, StreamExt, stream};

const PLANNING_BYTES: usize = 32 << 20;
/// For the operators between one join and the next, and the expressions in them.
const OPERATOR_BYTES: usize = 1 << 20;

/// Polls `future` on a new stack, unless the thread's own is large.
pub async fn with_planning_stack<F: Future>(future: F) -> F::Output {
    let mut future = pin!(future);
    // Twice as much, so that a call within this one finds enough.
    poll_fn(|cx| {
        stacker::maybe_grow(PLANNING_BYTES, 2 * PLANNING_BYTES, || future.as_mut().poll(cx))
    })
    .await
}

/// Polls an operator's output on a new stack when little of the present one is left.
pub(crate) fn with_operator_stack<S: Stream + Unpin>(mut rows: S) -> impl Stream<Item = S::Item> {
    stream::poll_fn(move |cx| {
        stacker::maybe_grow(OPERATOR_BYTES, 8 * OPERATOR_BYTES, || rows.poll_next_unpin(cx))
    })
}
