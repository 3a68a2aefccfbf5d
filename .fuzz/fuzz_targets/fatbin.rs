//! The reader of device code must end, stay in bounds and report only what lies in its input.
#![no_main]

#[path = "../../src/inspect/binary/bytes.rs"]
mod bytes;
#[path = "../../src/inspect/binary/cubin.rs"]
mod cubin;
#[path = "../../src/inspect/binary/fatbin.rs"]
mod fatbin;

struct InMemory<'a> {
    bytes: &'a [u8],
    reached: u64,
}

impl fatbin::SequentialAccess for InMemory<'_> {
    fn peek(&mut self, offset: u64, length: usize) -> std::io::Result<&[u8]> {
        assert!(offset >= self.reached, "a stream cannot go back");
        self.reached = offset;
        Ok(&self.bytes[offset as usize..][..length])
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let all = 0..bytes.len() as u64;
    let containers = fatbin::scan(&mut InMemory { bytes, reached: 0 }, all.clone()).unwrap();
    let edges = containers.iter().flat_map(|container| [container.place.start, container.place.end]);
    assert!(edges.chain([all.end]).is_sorted());
    if let Ok(inside) = fatbin::within(&containers, &all) {
        assert_eq!(inside, containers);
    }
});
