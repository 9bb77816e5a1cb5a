// Parses an indented map of features in a worker thread, sums some of its properties, and writes it out compactly.
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <thread>

#include "rapidjson/document.h"
#include "rapidjson/stringbuffer.h"
#include "rapidjson/writer.h"

namespace {

constexpr int features = 8000;
constexpr int rounds = 11;
const char* const properties[] = {
    "population_in_2000", "population_in_2010", "population_in_2020", "households_in_2000",
    "households_in_2010", "households_in_2020", "workplaces_in_2000", "workplaces_in_2010",
    "vehicles_in_2000",   "vehicles_in_2010",   "vehicles_in_2020",   "schools_in_2000",
    "schools_in_2010",    "schools_in_2020",    "rainfall",           "temperature",
    "latitude",           "longitude",          "density",            "perimeter",
    "workplaces_in_2020", "area",               "elevation",          "district",
    "postcode",           "rank",               "zone",               "revision",
};

std::string random_number(unsigned limit) {
    static std::uint64_t seed = 1;
    seed = seed * 6364136223846793005u + 1442695040888963407u;
    return std::to_string((seed >> 33) % limit);
}

std::string generate() {
    std::string text = "[";
    for (int feature = 0; feature < features; feature++) {
        text += feature ? ",\n    {\n" : "\n    {\n";
        for (const char* name : properties) {
            text += std::string("        \"") + name + "\": " + random_number(100000) + ".25,\n";
        }
        text += "        \"outline\": [";
        for (int point = 0; point < 24; point++) {
            text += point ? ",\n            [" : "\n            [";
            text += random_number(180) + ".";
            text += random_number(10000) + ", ";
            text += random_number(90) + ".";
            text += random_number(10000) + "]";
        }
        text += "\n        ]\n    }";
    }
    return text + "\n]";
}

std::uint64_t summarise(const std::string& text, bool write) {
    rapidjson::Document document;
    if (document.Parse(text.c_str()).HasParseError()) {
        std::exit(1);
    }
    std::uint64_t total = 0;
    for (const auto& feature : document.GetArray()) {
        for (const char* name : properties) {
            total = total * 31 + static_cast<std::uint64_t>(feature[name].GetDouble());
        }
        for (const auto& point : feature["outline"].GetArray()) {
            total += static_cast<std::uint64_t>(point[0].GetDouble() + point[1].GetDouble());
        }
    }
    if (write) {
        rapidjson::StringBuffer buffer;
        rapidjson::Writer<rapidjson::StringBuffer> writer(buffer);
        document.Accept(writer);
        total += buffer.GetSize();
    }
    return total;
}

}  // namespace

int main() {
    const std::string text = generate();
    std::uint64_t checksum = 0;
    std::thread worker([&] {
        for (int round = 0; round < rounds; round++) {
            checksum = checksum * 31 + summarise(text, round == 0);
        }
    });
    worker.join();
    std::printf("%llu\n", static_cast<unsigned long long>(checksum));
}
