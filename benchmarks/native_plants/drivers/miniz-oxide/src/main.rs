//! Compresses log segments in a worker thread, while the main thread reads each back and keeps the last copy.

use std::io::Write;
use std::sync::mpsc;
use std::thread;

use miniz_oxide::deflate::compress_to_vec_zlib;
use miniz_oxide::inflate::decompress_to_vec_zlib;

const SEGMENTS: usize = 36;
const SEGMENT_BYTES: usize = 400_000;
const READS: usize = 8;
const ACTIONS: [&str; 6] = ["opened", "closed", "renamed", "copied", "removed", "shared"];

fn random_below(seed: &mut u64, limit: usize) -> usize {
    *seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
    (*seed >> 33) as usize % limit
}

fn generate(seed: &mut u64) -> Vec<u8> {
    let mut segment = Vec::new();
    while segment.len() < SEGMENT_BYTES {
        let (user, file) = (random_below(seed, 1000), random_below(seed, 100000));
        let action = ACTIONS[random_below(seed, ACTIONS.len())];
        writeln!(segment, "info storage: user {user} {action} /documents/reports/{file}.txt").unwrap();
    }
    segment
}

fn main() {
    let (sender, receiver) = mpsc::sync_channel(2);
    let worker = thread::spawn(move || {
        let mut seed = 1;
        for _ in 0..SEGMENTS {
            sender.send(compress_to_vec_zlib(&generate(&mut seed), 7)).unwrap();
        }
    });
    let mut checksum = 0u64;
    let mut restored = Vec::new();
    for compressed in receiver {
        let mut segment = Vec::new();
        for read in 0..READS {
            segment = decompress_to_vec_zlib(&compressed).unwrap();
            for &byte in segment[read..].iter().step_by(101) {
                checksum = checksum.wrapping_mul(31).wrapping_add(byte.into());
            }
        }
        restored.push(segment);
    }
    worker.join().unwrap();
    println!("{}", checksum.wrapping_add(restored.iter().map(|segment| segment.len() as u64).sum()));
}
