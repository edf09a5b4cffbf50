#include "ui/tables/sheet.h"

#include <fmt/format.h>

#include <cmath>

#include "src/io/buffer_csv.h"
#include "ui/theme/theme.h"
#include "ui/theme/words.h"

namespace tidemark {
namespace {

std::string rawHeading(const Sheet::Column& column) {
    constexpr std::array<const char*, 9> units{"", "",           "", " (bytes)", " (seconds)", " (FLOP)", " (fraction)",
                                               "", " (fraction)"};
    return column.heading.toStdString() + units[static_cast<int>(column.unit)];
}

std::string rawField(const Sheet::Cell& cell) {
    if (const auto* text = std::get_if<std::string>(&cell)) {
        const bool plain = text->find_first_of(",;\"\t\r\n") == std::string::npos && text->find_first_of("=+-@ ") != 0;
        return plain ? *text : csvField(*text);
    }
    const double value = std::get<double>(cell);
    if (!std::isfinite(value)) return {};
    return value == std::floor(value) ? fmt::format("{:.0f}", value) : fmt::format("{}", value);
}

}  // namespace

QColor Ink::color() const {
    const Theme& t = theme();
    if (const auto* category = std::get_if<Category>(&meaning_)) return t.bands[static_cast<int>(*category)];
    // Each kind of work has the colour of the memory that it makes.
    if (const auto* kind = std::get_if<TaskKind>(&meaning_))
        return std::array{
            t.kept, t.recomputed, t.bands[2], t.bands[0], t.bands[5], t.offloaded}[static_cast<int>(*kind)];
    if (const auto* bound = std::get_if<Bound>(&meaning_))
        return *bound == Bound::Stated ? t.faint : t.bounds[static_cast<int>(*bound)];
    return std::array{QColor(), t.faint, t.border, t.critical, t.overhead}[std::get<Plain>(meaning_)];
}

QString cellText(const Sheet::Cell& cell, Sheet::Unit unit) {
    if (const auto* text = std::get_if<std::string>(&cell)) return literal(*text);
    const double value = std::abs(std::get<double>(cell));
    const QString sign = std::get<double>(cell) < 0 ? "−" : "";
    if (value == 0) return "0";
    switch (unit) {
        case Sheet::Unit::Bytes:
            return sign + bytesText(std::llround(value));
        case Sheet::Unit::Seconds:
            return sign + secondsText(value);
        case Sheet::Unit::Flops:
            return sign + literal(formatFlops(value));
        case Sheet::Unit::Share:
            return sign + percentText(value);
        case Sheet::Unit::Change:
            return value < 0.0005 ? "0" : (sign.isEmpty() ? "+" : sign) + percentText(value);
        case Sheet::Unit::Ratio:
            return sign + QString::number(value, 'f', 2) + " ×";
        default:
            return sign + QString::number(std::llround(value));
    }
}

std::string delimitedText(const Sheet& sheet, char delimiter) {
    std::string text;
    const auto addLine = [&](const std::vector<Sheet::Cell>& cells) {
        for (std::size_t i = 0; i < cells.size(); ++i) {
            if (i > 0) text += delimiter;
            text += rawField(cells[i]);
        }
        text += "\r\n";
    };
    std::vector<Sheet::Cell> headings;
    for (const Sheet::Column& column : sheet.columns) headings.emplace_back(rawHeading(column));
    addLine(headings);
    for (const Sheet::Line& line : sheet.lines) addLine(line.cells);
    return text;
}

}  // namespace tidemark
