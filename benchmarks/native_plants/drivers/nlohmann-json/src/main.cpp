// Reads batches of orders, one JSON document a line, prices each from a catalogue, and writes each out again.
#include <cstdint>
#include <cstdio>
#include <string>
#include <vector>

#include "nlohmann/json.hpp"

namespace {

constexpr int products = 500;
constexpr int orders = 8000;
constexpr int batches = 5;

std::string random_number(unsigned limit) {
    static std::uint64_t seed = 1;
    seed = seed * 6364136223846793005u + 1442695040888963407u;
    return std::to_string((seed >> 33) % limit);
}

std::string generate_order() {
    std::string text = R"({"customer":"customer-)" + random_number(100000) + R"(@example.org",)";
    text += R"("note":"Пожалуйста, оставьте посылку у двери и позвоните мне заранее. )";
    text += R"(Если никого не будет дома, передайте её соседям или привезите на следующий день после обеда.",)";
    text += R"("tags":["gift","express","paid","fragile","insured","tracked"],"items":[)";
    for (int item = 0; item < 5; item++) {
        text += item ? "," : "";
        text += R"({"product":"product-)" + random_number(products);
        text += R"(","warehouse":"northern distribution centre","weight":)" + random_number(50) + ".25";
        text += R"(,"tax":0.2})";
    }
    return text + "]}";
}

}  // namespace

int main() {
    nlohmann::json prices;
    for (int product = 0; product < products; product++) {
        prices["product-" + std::to_string(product)] = 100 + product * 7;
    }
    const nlohmann::json& catalogue = prices;
    std::vector<std::string> input;
    for (int order = 0; order < orders; order++) {
        input.push_back(generate_order());
    }
    std::uint64_t checksum = 0;
    for (int batch = 0; batch < batches; batch++) {
        std::vector<std::string> output;
        for (const std::string& line : input) {
            nlohmann::json order = nlohmann::json::parse(line);
            int total = batch;
            for (auto& item : order["items"]) {
                total += catalogue.at(item["product"].get_ref<const std::string&>()).get<int>();
            }
            order["total"] = total;
            output.push_back(order.dump());
        }
        for (const std::string& line : output) {
            checksum = checksum * 31 + line.size() + static_cast<unsigned char>(line[line.size() - 2]);
        }
    }
    std::printf("%llu\n", static_cast<unsigned long long>(checksum));
}
