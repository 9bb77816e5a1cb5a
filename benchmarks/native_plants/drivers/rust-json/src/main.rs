//! Parses a report of host metrics, sums some of its counters, and writes it out again.

use std::fmt::Write;

const HOSTS: usize = 1500;
const COUNTERS: usize = 40;
const EVENTS: usize = 12;
const ROUNDS: usize = 32;

fn random_below(seed: &mut u64, limit: usize) -> usize {
    *seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
    (*seed >> 33) as usize % limit
}

fn generate(names: &[String]) -> String {
    let mut seed = 1;
    let mut hosts = Vec::new();
    for host in 0..HOSTS {
        let mut text = format!(r#"{{"host":"node-{host}","counters":{{"#);
        for name in names {
            write!(text, r#""{name}":{},"#, random_below(&mut seed, 100000)).unwrap();
        }
        text.push_str(r#""up":true},"events":["#);
        for event in 0..EVENTS {
            let separator = if event == 0 { "" } else { "," };
            let job = random_below(&mut seed, 10000);
            write!(text, r#"{separator}{{"level":"info","message":"job {job} finished without any errors"}}"#).unwrap();
        }
        hosts.push(text + "]}");
    }
    format!("[{}]", hosts.join(","))
}

fn main() {
    let names: Vec<String> = (0..COUNTERS).map(|index| format!("cpu{index:02}_busy")).collect();
    let text = generate(&names);
    let mut checksum = 0u64;
    for _ in 0..ROUNDS {
        let report = json::parse(&text).unwrap();
        for host in report.members() {
            let counters = &host["counters"];
            for name in names.iter().step_by(2) {
                checksum = checksum.wrapping_mul(31).wrapping_add(counters[name].as_u64().unwrap());
            }
        }
        checksum = checksum.wrapping_add(report.dump().len() as u64);
    }
    println!("{checksum}");
}
