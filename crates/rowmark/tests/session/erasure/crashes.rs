//! An erasure that stops at any of its writes is finished by the next run.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use rowmark_table::Error;

use super::{DAY, OTHERS, People, SUBJECT, erase_now};
use crate::configuration::Configuration;
use crate::intercept::{Step, intercept};

on_every_marking_table!(it_goes_on_after_a_crash_at_any_write);

#[tokio::test]
async fn it_goes_on_after_a_crash_under_delta_features() {
    it_goes_on_after_a_crash_at_any_write(Configuration::DELTA_WITH_FEATURES).await;
}

async fn it_goes_on_after_a_crash_at_any_write(configuration: Configuration) {
    for survived in 0.. {
        let people = People::new(configuration).await;
        people.warehouse.stamp_files().await;
        let writes = Arc::new(AtomicUsize::new(0));
        let counter = writes.clone();
        // From then on nothing works, so that it cannot clean up either.
        let storage = intercept(move |step, _| {
            let is_write =
                matches!(step, Step::Finish | Step::Publish | Step::Replace | Step::Delete);
            let count =
                counter.fetch_add(usize::from(is_write), Ordering::SeqCst) + usize::from(is_write);
            async move { if count > survived { Err(Error::unavailable("it crashed")) } else { Ok(()) } }
        });
        let outcome = people.warehouse.connect_through(storage).await.0.execute(&erase_now()).await;
        if writes.load(Ordering::SeqCst) <= survived {
            assert_eq!(outcome.unwrap().failure(), None);
            assert!(survived > 10);
            return;
        }
        let others = format!("SELECT * FROM t WHERE email <> '{SUBJECT}'");
        assert_eq!(people.connection.rows(&others).await, OTHERS, "after {survived} writes");

        // Metadata of a commit that never happened looks like a running writer's.
        people.warehouse.stamp_files().await;
        if people.states().await.is_empty() {
            people.connection.run(&erase_now()).await;
        }
        if people.connection.run(super::COMPLETE).await.failure().is_some() {
            people.warehouse.pass_time(4 * DAY).await;
            people.complete().await;
        }
        people.assert_gone().await;
        assert_eq!(people.files_with("sealed-subject").await, [""; 0], "after {survived} writes");
    }
}
