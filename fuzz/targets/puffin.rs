#![no_main]

#[path = "../checks/puffin.rs"]
mod puffin;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    puffin::check(input);
});
