//! Running plans on Apache DataFusion Ballista. Internal to rowmark: no stability promise.
//!
//! Ballista cuts plans into stages, schedules their tasks, shuffles, and retries. This crate starts
//! it with the engine's codec, and is the engine's client of it.

mod client;
mod executor;
mod hold;
mod job;
mod scheduler;
mod status;

use std::sync::Arc;

use ballista_core::serde::BallistaPhysicalExtensionCodec;
use rowmark_engine::PlanCodec;

pub use client::Client;
pub use executor::Executor;
pub use scheduler::Scheduler;

/// A plan holds a line for each file that it reads. This is the most that gRPC allows.
const MESSAGE_BYTES: u32 = i32::MAX as u32;
const HEARTBEAT_SECONDS: u64 = 2;
/// An executor that has been silent for so long is lost, and its tasks run again.
const SILENCE_SECONDS: u64 = 15;

fn codec() -> Arc<PlanCodec> {
    Arc::new(PlanCodec(Some(Arc::new(BallistaPhysicalExtensionCodec::default()))))
}
