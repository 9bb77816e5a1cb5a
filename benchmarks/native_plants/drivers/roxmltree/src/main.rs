//! Parses a product feed and sums some of the attributes and text of its entries.

use std::fmt::Write;

const ENTRIES: usize = 56000;
const ROUNDS: usize = 3;
const WORDS: [&str; 8] = ["durable ", "cotton ", "with ", "handle ", "for ", "outdoor ", "kitchen ", "and "];

fn random_below(seed: &mut u64, limit: usize) -> usize {
    *seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
    (*seed >> 33) as usize % limit
}

fn generate() -> String {
    let mut seed = 1;
    let mut text = String::from(r#"<feed xmlns:shop="urn:example:shop">"#);
    for entry in 0..ENTRIES {
        let (stock, price) = (random_below(&mut seed, 500), random_below(&mut seed, 10000));
        write!(text, r#"<shop:entry identifier="{entry}" availability="{stock}" condition="new">"#).unwrap();
        write!(text, r#"<shop:price currency="EUR">{price}</shop:price>"#).unwrap();
        text.push_str("<shop:category>home</shop:category><shop:brand>Acme</shop:brand><shop:description>");
        for _ in 0..56 {
            text.push_str(WORDS[random_below(&mut seed, WORDS.len())]);
        }
        text.push_str("</shop:description></shop:entry>");
    }
    text + "</feed>"
}

fn main() {
    let text = generate();
    let mut checksum = 0u64;
    for _ in 0..ROUNDS {
        let document = roxmltree::Document::parse(&text).unwrap();
        for node in document.descendants().filter(|node| node.is_element()) {
            let stock = node.attribute("availability").map_or(0, |value| value.parse().unwrap());
            let length = node.text().map_or(0, str::len) as u64;
            checksum = checksum.wrapping_mul(31).wrapping_add(stock + length);
        }
    }
    println!("{checksum}");
}
