#pragma once

#include <QColor>
#include <QString>
#include <variant>

#include "analysis/memory/evaluation.h"
#include "analysis/tasks/task.h"
#include "src/layout/outline.h"

namespace tidemark {

/// A colour by its meaning, so that what has it outlasts a change of theme.
class Ink {
public:
    enum Plain : std::uint8_t { None, Neutral, Quiet, Critical, Overhead };

    Ink(Plain plain = None) : meaning_(plain) {}
    Ink(Bound bound) : meaning_(bound) {}
    Ink(TaskKind kind) : meaning_(kind) {}
    Ink(Category category) : meaning_(category) {}

    QColor color() const;  ///< Invalid for None.

private:
    std::variant<Plain, Bound, Category, TaskKind> meaning_;
};

/// A table of raw values, which is shown, drawn, copied and exported.
struct Sheet {
    enum class Unit : std::uint8_t { Text, Path, Count, Bytes, Seconds, Flops, Share, Ratio, Change };
    using Cell = std::variant<double, std::string>;

    struct Column {
        QString heading;
        Unit unit = Unit::Text;
        bool bar = false;
        bool exportOnly = false;  ///< Pictures leave it out.

        bool isText() const { return unit == Unit::Text || unit == Unit::Path; }
    };
    struct Line {
        std::vector<Cell> cells;
        Part part;
        Ink ink = Ink::Neutral;   ///< Of its bar.
        int depth = 0;            ///< In a tree.
        bool exportOnly = false;  ///< Folded away in that tree.
    };

    std::vector<Column> columns;  ///< The first takes the width that the others leave.
    std::vector<Line> lines;
    QString emptyText;
};

/// For a reader: "1.96 GiB".
QString cellText(const Sheet::Cell& cell, Sheet::Unit unit);

/// For a spreadsheet: raw numbers, with their units in the headings.
std::string delimitedText(const Sheet& sheet, char delimiter);

}  // namespace tidemark
