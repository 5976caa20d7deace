#![no_main]

#[path = "../checks/vector.rs"]
mod vector;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    vector::check(input);
});
