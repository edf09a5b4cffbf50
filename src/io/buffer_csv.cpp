#include "src/io/buffer_csv.h"

#include <csv.h>

#include <cmath>
#include <memory>
#include <numeric>
#include <unordered_set>

#include "analysis/memory/evaluation.h"
#include "analysis/support/text.h"
#include "src/io/files.h"

namespace tidemark {
namespace {

using CsvRow = std::vector<std::string>;

std::vector<CsvRow> csvRows(std::string_view text, char delimiter) {
    csv_parser parser{};
    csv_init(&parser, CSV_STRICT | CSV_STRICT_FINI);
    const std::unique_ptr<csv_parser, decltype(&csv_free)> release(&parser, csv_free);
    csv_set_delim(&parser, delimiter);
    csv_set_blk_size(&parser, 1 << 20);
    std::vector<CsvRow> rows(1);
    const auto onField = [](void* field, std::size_t length, void* all) {
        static_cast<std::vector<CsvRow>*>(all)->back().emplace_back(static_cast<const char*>(field), length);
    };
    const auto onRow = [](int, void* all) { static_cast<std::vector<CsvRow>*>(all)->emplace_back(); };
    if (csv_parse(&parser, text.data(), text.size(), onField, onRow, &rows) != text.size() ||
        csv_fini(&parser, onField, onRow, &rows) != 0)
        refuse("row {} has a misplaced quotation mark", rows.size());
    return rows;
}

/// Takes "12.0" and "1.2E+01" too, but not "12.000", which may mean thousands, nor what a spreadsheet has rounded.
std::optional<std::int64_t> wholeNumberIn(std::string_view text) {
    if (const auto exact = parseNumber<std::int64_t>(text)) return exact;
    const auto value = parseNumber<double>(text);
    if (!value || text.ends_with(".000") || !(std::abs(*value) < 1e11) || *value != std::floor(*value)) return {};
    return static_cast<std::int64_t>(*value);
}

/// The place of each column that the header names, or -1.
struct BufferColumns {
    int id, lower, upper, size, alignment, offset;

    static BufferColumns of(const CsvRow& header) {
        const auto find = [&](std::string_view name) {
            const auto column = std::ranges::find(header, name, squeezed);
            if (std::ranges::count(header, name, squeezed) > 1) refuse("two columns are named '{}'", name);
            return column == header.end() ? -1 : static_cast<int>(column - header.begin());
        };
        return {find("id"), find("lower"), find("upper"), find("size"), find("alignment"), find("offset")};
    }
    bool complete() const { return std::min({id, lower, upper, size}) >= 0; }
};

BufferList buffersIn(std::span<const CsvRow> rows, std::size_t header, const BufferColumns& columns) {
    constexpr Bytes mostBytes = Bytes{1} << 58;
    constexpr Bytes widestAlignment = 1 << 30;
    BufferList list;
    std::unordered_set<std::string_view> ids;
    Bytes total = 0;
    std::size_t placed = 0;
    for (std::size_t index = header + 1; index < rows.size(); ++index) {
        const CsvRow& row = rows[index];
        if (std::ranges::all_of(row, &std::string::empty)) continue;
        if (row.size() != rows[header].size())
            refuse("row {} has {} fields, but the header has {}", index + 1, row.size(), rows[header].size());
        const auto whole = [&](int column, std::int64_t least, std::int64_t most) {
            const auto value = wholeNumberIn(row[column]);
            if (!value || *value < least || *value > most) {
                refuse("row {}: {} is '{:.40}', not a whole number from {} to {}", index + 1, rows[header][column],
                       row[column], least, most);
            }
            return *value;
        };
        const Buffer buffer{whole(columns.lower, 0, mostBytes), whole(columns.upper, 0, mostBytes),
                            whole(columns.size, 0, mostBytes)};
        if (buffer.upper < buffer.lower) refuse("row {}: the buffer ends before it begins", index + 1);
        if (!ids.insert(row[columns.id]).second)
            refuse("row {}: the id '{:.40}' is used twice", index + 1, row[columns.id]);
        if (buffer.size == total && total > 0 && squeezed(row[columns.id]) == "total")
            refuse("row {} is the total of the rows above, not a buffer: remove it", index + 1);
        if ((total += buffer.size) > mostBytes) refuse("the buffers come to more than {}", formatBytes(mostBytes));
        if (columns.alignment >= 0 && !row[columns.alignment].empty())
            list.alignment = std::lcm(list.alignment, whole(columns.alignment, 1, widestAlignment));
        if (list.alignment > widestAlignment)
            refuse("row {}: the alignments have no common multiple up to 1 GiB", index + 1);
        if (columns.offset >= 0 && !row[columns.offset].empty()) ++placed;
        list.ids.push_back(row[columns.id]);
        list.buffers.push_back(buffer);
    }
    // With every offset given it is an earlier result, which is placed anew.
    if (placed > 0 && placed < list.buffers.size()) refuse("buffers with fixed offsets are not supported");
    return list;
}

}  // namespace

std::string csvField(std::string text) {
    if (parseNumber<std::int64_t>(text)) return text;
    const std::size_t sign = text.find_first_of("=+-@\t\r");
    if (sign != std::string::npos && sign == text.find_first_not_of(" \n")) text.insert(0, "'");
    std::string field(csv_write(nullptr, 0, text.data(), text.size()), '\0');
    csv_write(field.data(), field.size(), text.data(), text.size());
    return field;
}

BufferList bufferListOf(const Step& step, const Schedule& schedule) {
    BufferList list{{}, buffersOf(schedule)};
    for (const Lifetime& lifetime : schedule.lifetimes) {
        list.ids.push_back(std::to_string(list.ids.size()));
        list.names.push_back(step.label(lifetime.storage));
    }
    return list;
}

BufferList parseBufferCsv(std::string_view text) {
    if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
    if (text.find('\0') != std::string_view::npos) refuse("not UTF-8 text: save it as CSV in UTF-8");
    // Spreadsheets in much of the world write semicolons. Rows are numbers, so the commonest mark is the delimiter.
    const char delimiter =
        std::ranges::max({',', ';', '\t'}, {}, [&](char mark) { return std::ranges::count(text, mark); });
    const std::vector<CsvRow> rows = csvRows(text, delimiter);
    for (std::size_t header = 0; header < rows.size(); ++header) {
        if (const auto columns = BufferColumns::of(rows[header]); columns.complete())
            return buffersIn(rows, header, columns);
    }
    refuse("no header names the columns id, lower, upper and size");
}

BufferList readBufferCsv(const std::filesystem::path& file) {
    return namingFile(file, [&] { return parseBufferCsv(readFile(file, Bytes{64} << 20)); });
}

std::string bufferCsvText(const BufferList& list, const Arena& arena) {
    std::string text = list.names.empty() ? "id,lower,upper,size,offset\n" : "id,lower,upper,size,offset,name\n";
    for (std::size_t index = 0; index < list.buffers.size(); ++index) {
        const Buffer& buffer = list.buffers[index];
        text += fmt::format("{},{},{},{},{}{}\n", csvField(list.ids[index]), buffer.lower, buffer.upper, buffer.size,
                            arena.offsets[index], list.names.empty() ? "" : "," + csvField(list.names[index]));
    }
    return text;
}

}  // namespace tidemark
