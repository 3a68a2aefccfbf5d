use std::io::Write;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::cubin::{Packing, compiler};
use super::*;

#[allow(dead_code, reason = "the integration tests use the rest")]
#[path = "../../../tests/it/images/elf.rs"]
mod writer;
use writer::{Elf as Made, container};

fn from_disk(bytes: &[u8]) -> Option<Binary> {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(bytes).unwrap();
    read_file(&file).unwrap()
}

/// Gives at most `step` bytes at a time.
struct Trickle<'a>(&'a [u8], usize);

impl io::Read for Trickle<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let most = buffer.len().min(self.1);
        self.0.read(&mut buffer[..most])
    }
}

/// What a stream gives, and how often it had to be read.
fn from_stream(bytes: &[u8], step: usize) -> (Option<Binary>, usize) {
    let (mut reader, mut attempt) = (StreamReader::new(), Attempt::default());
    for passes in 1.. {
        match reader.read(&mut Trickle(bytes, step), bytes.len() as u64, attempt).unwrap() {
            Ok(binary) => return (binary, passes),
            Err(again) => attempt = again,
        }
    }
    unreachable!()
}

#[track_caller]
fn read(bytes: &[u8]) -> Binary {
    let binary = from_disk(bytes);
    assert_eq!(from_stream(bytes, 4099), (binary.clone(), 1));
    binary.unwrap()
}

fn sample() -> Made {
    Made::named("libk.so.1")
        .needs("libcudart.so.12")
        .needs_glibc("2.28")
        .runpath("$ORIGIN")
        .kernels("sm_70 sm_90a sm_100f compute_90", [12, 4])
        .kernels("sm_89", [12, 4])
}

#[test]
fn reads_links_and_targets_of_both_classes() {
    for made in [sample(), sample().for_32_bits(), sample().without_sections()] {
        let binary = read(&made.bytes());
        assert_eq!(binary.linking.needs, ["libcudart.so.12", "libc.so.6"]);
        assert_eq!(binary.linking.soname.as_deref(), Some("libk.so.1"));
        assert_eq!(binary.linking.glibc_needed.unwrap().as_str(), "2.28");
        assert_eq!(binary.kernels.union().to_string(), "7.0 8.9 compute_90 9.0a 10.0f");
        assert_eq!(binary.kernels.built_with.unwrap().as_str(), "12.4");
        assert_eq!((binary.kernels.groups.len(), binary.unreadable), (2, None));
    }
}

#[test]
fn relocatable_code_is_not_loadable() {
    let binary = read(&Made::default().kernels("sm_80", [12, 0]).relocatable("compute_50").bytes());
    assert_eq!(binary.kernels.union().to_string(), "8.0");
}

#[test]
fn the_arch_flag_means_nothing_before_hopper() {
    let binary = read(&Made::default().kernels("sm_60a", [9, 0]).bytes());
    assert_eq!(binary.kernels.union().to_string(), "6.0");
}

#[test]
fn a_search_path_may_be_very_long() {
    let path = "$ORIGIN/../a:".repeat(4000);
    assert_eq!(read(&Made::default().runpath(&path).bytes()).linking.runpath, Some(path));
}

#[test]
fn a_packed_file_keeps_its_links_and_has_unknown_code() {
    let mut bytes = Made::default().needs("libcuda.so.1").without_sections().bytes();
    bytes.extend(b"UPX!\x0d\x16");
    let binary = read(&bytes);
    assert_eq!(binary.linking.needs, ["libcuda.so.1"]);
    assert_eq!(binary.unreadable.as_deref(), Some("is packed with UPX"));
}

#[test]
fn a_broken_container_is_not_passed_over() {
    let good = container("sm_80", [12, 0], 64);
    // The magic number, the container's size, and an entry's header size, size and architecture.
    for offset in [0, 12, 22, 28, 46] {
        let mut bad = good.clone();
        bad[offset] ^= 0x40;
        for order in [[&good, &bad], [&bad, &good]] {
            let binary = read(&Made::default().fatbin(order[0]).fatbin(order[1]).bytes());
            assert!(binary.unreadable.unwrap().contains("damaged device code"), "{offset}");
        }
    }
}

#[test]
fn tables_beyond_what_a_stream_keeps_take_more_passes() {
    let bytes = sample().padded(70 << 20).bytes();
    let (binary, passes) = from_stream(&bytes, usize::MAX);
    assert_eq!(binary, from_disk(&bytes));
    assert_eq!((binary.unwrap().unreadable, passes), (None, 2));
}

#[test]
fn section_names_amid_symbols_take_one_pass() {
    // In these steps the table crosses the boundary between two searches.
    let first = (1 << 20) - (32 << 10) - sample().bytes().len();
    for before in (first..first + 512).step_by(8).chain([1 << 20]) {
        let bytes = sample().with_symbols([before, 600 << 10]).bytes();
        assert_eq!(from_stream(&bytes, 1 << 16), (from_disk(&bytes), 1), "{before}");
    }
}

#[test]
fn the_compiler_is_found_however_a_cubin_is_packed() {
    let cubin =
        [b"\x7fELF".as_slice(), &[0; 60], b"Cuda compilation tools, release 13.1, V13.1.80"]
            .concat();
    // Five literals, a match of 59 zeros, and the rest as literals.
    let lz4 = [&[0x5f], &cubin[..5], &[1, 0, 40, 0xf0, 31], &cubin[64..]].concat();
    let zstd = zstd::encode_all(&cubin[..], 0).unwrap();
    for (payload, packing) in
        [(&cubin, Packing::None), (&lz4, Packing::Lz4), (&zstd, Packing::Zstd)]
    {
        assert_eq!(compiler(payload, packing), Some([13, 1]));
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(5), failure_persistence: None, cases: 512, ..Default::default()
    })]

    #[test]
    fn a_truncated_binary_is_unreadable(length in 4..sample().bytes().len()) {
        prop_assert!(read(&sample().bytes()[..length]).unreadable.is_some());
    }

    #[test]
    fn a_corrupt_binary_has_the_same_links_from_disk_and_stream(
        changes in prop::collection::vec((any::<prop::sample::Index>(), prop_oneof![any::<u8>(), Just(255)], 1..9usize), 1..6),
        step in 1..600usize,
    ) {
        let mut bytes = sample().bytes();
        for (at, value, count) in changes {
            let at = at.index(bytes.len());
            bytes[at..].iter_mut().take(count).for_each(|byte| *byte = value);
        }
        let links = |binary: Option<Binary>| binary.map(|binary| binary.linking);
        prop_assert_eq!(links(from_stream(&bytes, step).0), links(from_disk(&bytes)));
    }

    #[test]
    fn containers_are_found_at_any_offset(before in 0..200_000usize, payload in 0..3000usize) {
        let one = container("sm_75 compute_75", [11, 8], payload);
        let bytes = [&vec![0x50; before], &one[..9], &one].concat();
        let kernels = read(&Made::default().fatbin(&bytes).without_sections().bytes()).kernels;
        prop_assert_eq!((kernels.union().to_string(), kernels.bytes), ("7.5+PTX".into(), one.len() as u64));
    }
}
