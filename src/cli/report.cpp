#include "src/cli/report.h"

#include <fmt/format.h>

#include "src/cli/commands.h"
#include "src/cli/summary.h"
#include "src/io/json.h"

namespace tidemark {

Subject::Subject(const Options& options)
    : input(openInput(options)), step(input.step()), evaluation(input.evaluation), uses(step, evaluation.schedule) {}

void Subject::printTitle() const {
    fmt::print("{}: {}\n\n", printable(step.graph->name), printable(describe(step.setup)));
    if (step.pipeline)
        printFact("Covers", "one micro-batch through all stages, and every rank's update");
    else if (step.setup.mode == Mode::Train && step.setup.accumulate > 1)
        printFact("Covers", "one micro-batch and the update");
    if (!step.unmodelledOps.empty()) printFact("Unmodelled", fmt::format("{}", fmt::join(step.unmodelledOps, ", ")));
}

std::string shown(const OrderedJson& object, std::string_view key) {
    const OrderedJson& value = object.at(std::string(key));
    if (value.is_string()) return printable(value);
    if (value.is_boolean()) return value == true ? "yes" : "no";
    if (value.is_null()) return "-";
    if (key.ends_with("change_bytes")) return value == 0 ? "0" : (value > 0 ? "+" : "") + formatBytes(value);
    if (key.ends_with("bytes")) return formatBytes(value);
    if (key.ends_with("seconds")) return formatSeconds(value);
    if (key.ends_with("flops")) return formatFlops(value);
    if (key.ends_with("share")) return fmt::format("{:.1f}%", 100 * value.get<double>());
    return value.is_number_float() ? fmt::format("{:.2f}", value.get<double>()) : value.dump();
}

void printFact(std::string_view label, const std::string& text) {
    fmt::print("{:<15}{}\n", label, printable(text));
}

std::string tableText(std::string_view title, const OrderedJson& rows, std::initializer_list<Column> columns,
                      std::size_t limit) {
    if (rows.empty()) return {};
    const std::size_t count = std::min(rows.size(), limit);
    std::vector<std::string> lines(count + 1);
    for (const Column& column : columns) {
        std::vector<std::string> cells{std::string(column.heading)};
        for (std::size_t row = 0; row < count; ++row) cells.push_back(shown(rows[row], column.key));
        const std::size_t width = std::ranges::max(cells, {}, &std::string::size).size();
        const bool words = rows[0].at(std::string(column.key)).is_string();
        for (std::size_t line = 0; line <= count; ++line)
            lines[line] +=
                words ? fmt::format("  {:<{}}", cells[line], width) : fmt::format("  {:>{}}", cells[line], width);
    }
    for (std::string& line : lines) line.erase(line.find_last_not_of(' ') + 1);
    return fmt::format("\n{}{}\n{}\n", title, count < rows.size() ? fmt::format(" ({} of {})", count, rows.size()) : "",
                       fmt::join(lines, "\n"));
}

void printTable(std::string_view title, const OrderedJson& rows, std::initializer_list<Column> columns,
                std::size_t limit) {
    fmt::print("{}", tableText(title, rows, columns, limit));
}

}  // namespace tidemark
