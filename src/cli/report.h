#pragma once

#include <nlohmann/json_fwd.hpp>

#include "analysis/buffers/uses.h"
#include "src/cli/input.h"

// What `profile`, `schedule`, `allocate` and `diff` share. Their text is drawn from their JSON, so the two cannot
// disagree.
namespace tidemark {

/// The step that the options name, under their plan.
struct Subject {
    explicit Subject(const Options& options);
    Subject(const Subject&) = delete;

    const Opened input;
    const Step& step;
    const Evaluation& evaluation;
    const Uses uses;

    void printTitle() const;
};

struct Column {
    std::string_view key;
    std::string_view heading;
};

/// A field for people. Its key says the unit: `_bytes`, `seconds`, `_flops` or `_share`.
std::string shown(const nlohmann::ordered_json& object, std::string_view key);

void printFact(std::string_view label, const std::string& text);

/// Empty if there are no rows.
std::string tableText(std::string_view title, const nlohmann::ordered_json& rows, std::initializer_list<Column> columns,
                      std::size_t limit = std::string::npos);
void printTable(std::string_view title, const nlohmann::ordered_json& rows, std::initializer_list<Column> columns,
                std::size_t limit = std::string::npos);

}  // namespace tidemark
