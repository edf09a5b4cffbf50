#include "ui/tables/text_table.h"

#include <QEvent>
#include <QPainter>
#include <QRegularExpression>
#include <QTextLayout>
#include <algorithm>
#include <cmath>
#include <numeric>

#include "ui/theme/drawing_tools.h"
#include "ui/theme/words.h"

namespace tidemark {
namespace {

constexpr double tableLineHeight = 16, tableRowPadding = 3, tableGap = 16, tableBarWidth = 56, tableFigureWidth = 62;
constexpr int tableInset = 12, mostLinesInCell = 30;

QFont fontOfCell(const TextTable::Cell& cell) {
    return textFont(12, cell.strong ? QFont::DemiBold : QFont::Normal);
}

double leadOfCell(const TextTable::Cell& cell) {
    return 14.0 * cell.indent + (!cell.swatch.isValid() ? 0 : cell.letter.isEmpty() ? 15 : 22);
}

double asideWidth(const TextTable::Cell& cell) {
    return cell.aside.isEmpty() ? 0 : 7 + textWidth(cell.aside, textFont(11));
}

double naturalWidth(const TextTable::Cell& cell) {
    if (cell.bar) return tableBarWidth + tableFigureWidth;
    return std::ceil(leadOfCell(cell) + textWidth(cell.text, fontOfCell(cell)) + asideWidth(cell)) + 1;
}

void paintTableCell(QPainter& painter, QRectF line, const TextTable::Cell& cell, const QStringList& lines, bool right) {
    const Theme& t = theme();
    const QPointF mark(line.left() + 14 * cell.indent, line.center().y());
    if (!cell.letter.isEmpty())
        drawLetterMark(painter, mark + QPointF(8, 0), cell.letter, cell.swatch);
    else if (cell.swatch.isValid())
        drawRounded(painter, {mark.x(), mark.y() - 4.5, 9, 9}, 2, cell.swatch);
    if (cell.bar) {
        // Nearer to its own figure than to the column before.
        const double length = std::max(0.0, line.width() - tableFigureWidth) * 0.8;
        const QRectF bar(line.right() - tableFigureWidth - length, mark.y() - 3, length, 6);
        painter.fillRect(bar, t.tint(t.text, 0.07));
        if (*cell.bar > 0)
            painter.fillRect(QRectF(bar.topLeft(), QSizeF(std::ceil(bar.width() * *cell.bar), 6)), cell.barColor);
    }
    line.adjust(leadOfCell(cell), 0, 0, 0);
    double used = 0;
    for (int i = 0; i < lines.size(); ++i) {
        if (i > 0) line.translate(0, tableLineHeight);
        used = drawLabel(painter, line.adjusted(0, 0, right ? 0 : 4, 0), lines[i], fontOfCell(cell), t.*cell.color,
                         right ? Qt::AlignRight : Qt::AlignLeft);
    }
    drawLabel(painter, line.adjusted(used > 0 ? used + 7 : 0, 0, 4, 0), cell.aside, textFont(11), t.muted);
}

}  // namespace

TextTable textTableOf(const Sheet& sheet, int mostLines) {
    std::vector<const Sheet::Line*> lines;
    for (const Sheet::Line& line : sheet.lines)
        if (!line.exportOnly) lines.push_back(&line);
    TextTable table{.footer = lines.empty() ? sheet.emptyText : ""};
    if (std::ssize(lines) > mostLines) {
        table.footer = QString("The first %1 of ").arg(mostLines) + countText(std::ssize(lines), "line") + '.';
        lines.resize(mostLines);
    }
    table.rows.resize(lines.size());
    for (std::size_t index = 0; index < sheet.columns.size(); ++index) {
        const Sheet::Column& column = sheet.columns[index];
        if (column.exportOnly) continue;
        table.columns.push_back({{.text = column.heading, .color = &Theme::muted}, !column.isText()});
        const auto sizeIn = [&](const Sheet::Line* line) { return std::abs(std::get<double>(line->cells[index])); };
        const double largest = column.bar && !lines.empty() ? sizeIn(std::ranges::max(lines, {}, sizeIn)) : 0;
        for (std::size_t row = 0; row < lines.size(); ++row) {
            TextTable::Cell cell{cellText(lines[row]->cells[index], column.unit)};
            if (cell.text == "0") cell.color = &Theme::faint;
            if (index == 0) cell.indent = lines[row]->depth;
            if (largest > 0) cell.bar = sizeIn(lines[row]) / largest;
            cell.barColor = lines[row]->ink.color();
            table.rows[row].push_back(std::move(cell));
        }
    }
    return table;
}

QStringList wrappedLines(const QString& text, const QFont& font, double width) {
    // A module's path may break after a dot.
    static const QRegularExpression afterDot(R"((?<=[\w*]\.)(?=[a-z_*]))");
    static const QRegularExpression beforeUnit(R"((?<=\d) (?=[KMGTP]iB))");
    constexpr QChar mayBreak(0x200b), noBreak(0xa0);
    const QString breakable = QString(text).replace(afterDot, mayBreak).replace(beforeUnit, noBreak);
    QTextLayout layout(breakable, font);
    QTextOption option;
    option.setWrapMode(QTextOption::WrapAtWordBoundaryOrAnywhere);
    layout.setTextOption(option);
    layout.setCacheEnabled(true);
    QStringList lines;
    layout.beginLayout();
    for (QTextLine line = layout.createLine(); line.isValid(); line = layout.createLine()) {
        line.setLineWidth(std::max(1.0, width));
        lines << breakable.mid(line.textStart(), line.textLength()).remove(mayBreak).replace(noBreak, ' ');
        while (lines.back().endsWith(' ')) lines.back().chop(1);
    }
    layout.endLayout();
    return lines;
}

void drawLetterMark(QPainter& painter, QPointF centre, const QString& letter, const QColor& color, bool filled) {
    drawDot(painter, centre, filled ? 8 : 7, filled ? color : theme().surface, filled ? theme().surface : color,
            filled ? 1 : 1.6);
    drawLabel(painter, {centre - QPointF(9, 8), QSizeF(18, 16)}, letter, textFont(10, QFont::Bold),
              filled ? inkOn(color) : theme().text, Qt::AlignHCenter);
}

TableStrips::TableStrips(TextTable table, double width) : table_(std::move(table)), width_(width) {
    lines_.resize(table_.rows.size() + 1);
    shareWidth();
    for (int strip = 0; strip < count(); ++strip) {
        for (int column = 0; column < std::ssize(widths_); ++column) {
            const TextTable::Cell& cell = cellAt(strip, column);
            const double room = widths_[column] - leadOfCell(cell);
            QStringList lines = naturalWidth(cell) <= widths_[column] || cell.bar
                                    ? QStringList(cell.text)
                                    : wrappedLines(cell.text, fontOfCell(cell), room);
            if (lines.size() > mostLinesInCell) lines = lines.first(mostLinesInCell) << "…";
            if (!cell.aside.isEmpty() && textWidth(lines.back(), fontOfCell(cell)) + asideWidth(cell) > room)
                lines << "";
            lines_[strip].push_back(lines);
        }
    }
    if (!table_.footer.isEmpty()) lines_.push_back({wrappedLines(table_.footer, textFont(11), width)});
}

const TextTable::Cell& TableStrips::cellAt(int strip, int column) const {
    return strip == 0 ? table_.columns[column].heading : table_.rows[strip - 1][column];
}

/// Narrow columns get what they need, and the others equal shares of the rest.
void TableStrips::shareWidth() {
    const int columns = static_cast<int>(table_.columns.size());
    widths_.assign(columns, 0);
    for (int strip = 0; strip < count(); ++strip)
        for (int column = 0; column < columns; ++column)
            widths_[column] = std::max(widths_[column], naturalWidth(cellAt(strip, column)));
    if (table_.evenColumns)
        std::fill(widths_.begin() + 1, widths_.end(), *std::max_element(widths_.begin() + 1, widths_.end()));
    std::vector<int> order(columns);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](int column) { return widths_[column]; });
    double left = width_ - tableGap * (columns - 1);
    leastWidth_ = width_ - left;
    for (int i = 0; i < columns; ++i) {
        double& width = widths_[order[i]];
        leastWidth_ += std::min(width, 120.0);
        left -= width = std::min(width, std::floor(left / (columns - i)));
    }
    for (double& width : widths_) width += std::floor(left / columns);
}

double TableStrips::heightOf(int strip) const {
    qsizetype most = 1;
    for (const QStringList& lines : lines_[strip]) most = std::max(most, lines.size());
    return most * tableLineHeight + 2 * tableRowPadding + (strip == 0 || strip > std::ssize(table_.rows) ? 3 : 0);
}

double TableStrips::height() const {
    double sum = 0;
    for (int strip = 0; strip < count(); ++strip) sum += heightOf(strip);
    return sum;
}

void TableStrips::paint(QPainter& painter, int strip, QPointF corner) const {
    QRectF line(corner.x(), corner.y() + tableRowPadding, width_, tableLineHeight);
    if (strip > std::ssize(table_.rows)) {
        for (const QString& words : lines_[strip][0]) {
            drawLabel(painter, line.adjusted(0, 3, 4, 3), words, textFont(11), theme().muted);
            line.translate(0, tableLineHeight);
        }
        return;
    }
    for (int column = 0; column < std::ssize(widths_); ++column) {
        line.setWidth(widths_[column]);
        paintTableCell(painter, line, cellAt(strip, column), lines_[strip][column], table_.columns[column].right);
        line.translate(widths_[column] + tableGap, 0);
    }
    painter.fillRect(QRectF(corner.x(), corner.y() + heightOf(strip) - 1, width_, 1),
                     strip == 0 ? theme().border : theme().tint(theme().divider, 0.7));
}

TextTableView::TextTableView(std::function<TextTable()> source) : source_(std::move(source)) {
    QSizePolicy policy(QSizePolicy::Expanding, QSizePolicy::Minimum);
    policy.setHeightForWidth(true);
    setSizePolicy(policy);
    refresh();
}

void TextTableView::refresh() {
    table_ = source_();
    QStringList spoken;
    for (const auto& row : table_.rows) {
        QStringList cells;
        for (const TextTable::Cell& cell : row) cells << cell.text;
        spoken << cells.join(", ");
    }
    setAccessibleDescription(spoken.join('\n'));
    updateGeometry();
    update();
}

QSize TextTableView::minimumSizeHint() const {
    return {static_cast<int>(TableStrips(table_, 1e5).leastWidth()) + 2 * tableInset, 0};
}

int TextTableView::heightForWidth(int width) const {
    return static_cast<int>(TableStrips(table_, width - 2 * tableInset).height()) + 4;
}

void TextTableView::changeEvent(QEvent* event) {
    if (event->type() == QEvent::PaletteChange) refresh();
}

void TextTableView::paintEvent(QPaintEvent* /*event*/) {
    QPainter painter(this);
    const TableStrips strips(table_, width() - 2 * tableInset);
    QPointF corner(tableInset, 0);
    for (int strip = 0; strip < strips.count(); corner.ry() += strips.heightOf(strip++))
        strips.paint(painter, strip, corner);
}

}  // namespace tidemark
