"""The small projects whose comparisons the manual shows. Each function commits one into an empty repository."""

import re

from tests.support.program import ROOT

SPELL = """\
WORDS = {f"word{number}" for number in range(2_000)}


def is_known(word):
    return word in WORDS


text = [f"word{number % 2_500}" for number in range(50_000)]
for _ in range(20):
    text.sort(key=str.upper)
print(sum(not is_known(word) for word in text), "unknown words")
"""
SLOW_SPELL = SPELL.replace("{f", "[f", 1).replace("(2_000)}", "(2_000)]")
SHOP = """\
def cheapest(prices):
    return min(prices)


def total(prices):
    return sum(prices)
"""
SHOP_BENCHMARKS = """\
import shop

PRICES = [number * 7919 % 10_007 for number in range(10_000)]


def test_cheapest(benchmark):
    benchmark(shop.cheapest, PRICES)


def test_total(benchmark):
    benchmark(shop.total, PRICES)
"""
WORDS = """\
#include <iostream>
#include <string>
#include <vector>

static size_t longest(const std::vector<std::string>& words) {
    size_t most = 0;
    for (const std::string& word : words) most = std::max(most, word.size());
    return most;
}

int main() {
    std::vector<std::string> words(10000, std::string(40, 'x'));
    size_t sum = 0;
    for (int round = 0; round < 4000; ++round) {
        words[round].push_back('y');
        sum += longest(words);
    }
    std::cout << sum << "\\n";
}
"""
REVERSE = """\
#include <hip/hip_runtime.h>

constexpr int TILE = 2048;

__global__ void reverse(float* data) {
    __shared__ float tile[TILE];
    for (int i = threadIdx.x; i < TILE; i += blockDim.x) tile[i] = data[i];
    __syncthreads();
    for (int i = threadIdx.x; i < TILE; i += blockDim.x) data[i] = tile[TILE - 1 - i];
}
"""


def spelling(repo):
    """A set becomes a list, on the third of five commits."""
    repo.branch_from({"spell.py": SPELL})
    for text, subject in (
        (f"{SPELL}# Usage: spell.py\n", "Describe the usage"),
        (f"{SPELL}# Usage: python3 spell.py\n", "Name the interpreter"),
        (SLOW_SPELL, "Keep the words in their order"),
        (SLOW_SPELL.replace("not is_known(word)", "1 - is_known(word)"), "Count with numbers"),
        (SLOW_SPELL, "Count with not again"),
    ):
        repo.commit({"spell.py": text}, subject)


def pytest_suite(repo):
    files = {"shop.py": SHOP, "benchmarks/test_shop.py": SHOP_BENCHMARKS}
    repo.branch_from(files, {"shop.py": SHOP.replace("min(prices)", "sorted(prices)[0]")})


def compiled(repo):
    """A loop copies each string. The configuration is the README's."""
    (config,) = re.findall(r"^```toml\n(.*?)^```", (ROOT / "README.md").read_text(), re.M | re.S)
    slower = WORDS.replace("const std::string& word", "std::string word")
    repo.branch_from({"words.cpp": WORDS, "perf-compare.toml": config}, {"words.cpp": slower})


def kernel(repo):
    repo.branch_from({"reverse.hip": REVERSE}, {"reverse.hip": REVERSE.replace("2048", "16384")})
