#include "ui/profile/sheet_view.h"

#include <QHeaderView>
#include <QPainter>
#include <QScrollBar>
#include <QStyledItemDelegate>
#include <numeric>

#include "ui/tables/table_actions.h"
#include "ui/theme/drawing_tools.h"
#include "ui/theme/words.h"

namespace tidemark {
namespace {

constexpr double sheetBarWidth = 40, sheetPadding = 12;

class SheetHeader : public QHeaderView {
public:
    explicit SheetHeader(QWidget* parent) : QHeaderView(Qt::Horizontal, parent) {
        setSectionsClickable(true);
        setSectionResizeMode(Fixed);
        setFixedHeight(22);
    }

protected:
    void paintSection(QPainter* painter, const QRect& box, int section) const override {
        const Theme& t = theme();
        const bool sorted = sortIndicatorSection() == section;
        const QString arrow = !sorted ? "" : sortIndicatorOrder() == Qt::AscendingOrder ? " ↑" : " ↓";
        painter->fillRect(box, t.surface);
        painter->fillRect(box.adjusted(0, box.height() - 1, 0, 0), t.divider);
        drawLabel(*painter, QRectF(box).adjusted(sheetPadding, 0, -4, 0),
                  model()->headerData(section, Qt::Horizontal).toString() + arrow, textFont(11),
                  sorted ? t.text : t.muted,
                  Qt::Alignment(model()->headerData(section, Qt::Horizontal, Qt::TextAlignmentRole).toInt()));
    }
};

}  // namespace

class SheetView::Lines : public QAbstractTableModel {
public:
    using QAbstractTableModel::QAbstractTableModel;

    void reset(const Sheet& shown) {
        beginResetModel();
        sheet = &shown;
        order_.resize(shown.lines.size());
        std::iota(order_.begin(), order_.end(), 0);
        largest = 0;
        for (int column = 0; column < columnCount({}); ++column) {
            if (!shown.columns[column].bar) continue;
            for (const Sheet::Line& line : shown.lines)
                largest = std::max(largest, std::get<double>(line.cells[column]));
        }
        endResetModel();
    }

    const Sheet::Line& lineAt(int row) const { return sheet->lines[order_[row]]; }
    Qt::Alignment alignment(int column) const {
        return column == 0 || sheet->columns[column].isText() ? Qt::AlignLeft : Qt::AlignRight;
    }

    int rowCount(const QModelIndex& parent) const override {
        return parent.isValid() ? 0 : static_cast<int>(order_.size());
    }
    int columnCount(const QModelIndex& /*parent*/) const override {
        return sheet ? static_cast<int>(sheet->columns.size()) : 0;
    }

    QVariant data(const QModelIndex& index, int role) const override {
        if (role != Qt::DisplayRole && role != Qt::ToolTipRole) return {};
        const Sheet::Cell& cell = lineAt(index.row()).cells[index.column()];
        const QString text = cellText(cell, sheet->columns[index.column()].unit);
        if (role == Qt::DisplayRole) return text;
        return std::holds_alternative<std::string>(cell) && !text.isEmpty() ? toolTipOf({text}) : QVariant();
    }

    QVariant headerData(int section, Qt::Orientation orientation, int role) const override {
        if (orientation == Qt::Vertical || section >= columnCount({})) return {};
        if (role == Qt::TextAlignmentRole) return alignment(section).toInt();
        if (role == Qt::InitialSortOrderRole)
            return sheet->columns[section].isText() ? Qt::AscendingOrder : Qt::DescendingOrder;
        return role == Qt::DisplayRole ? sheet->columns[section].heading : QVariant();
    }

    void sort(int column, Qt::SortOrder direction) override {
        if (column < 0 || column >= columnCount({})) return;
        Q_EMIT layoutAboutToBeChanged();
        std::ranges::stable_sort(order_, [&](int a, int b) {
            if (direction == Qt::DescendingOrder) std::swap(a, b);
            return sheet->lines[a].cells[column] < sheet->lines[b].cells[column];
        });
        Q_EMIT layoutChanged();
    }

    const Sheet* sheet = nullptr;
    double largest = 0;  ///< A full bar.

private:
    std::vector<int> order_;
};

class SheetView::CellPainter : public QStyledItemDelegate {
public:
    explicit CellPainter(SheetView& view) : QStyledItemDelegate(&view), view_(view) {}

    void paint(QPainter* painter, const QStyleOptionViewItem& option, const QModelIndex& index) const override {
        const Theme& t = theme();
        const Lines& lines = *view_.lines_;
        const Sheet::Line& line = lines.lineAt(index.row());
        if (line.part && view_.document_.selection().ops.contains(line.part.ops))
            painter->fillRect(option.rect, option.palette.highlight());
        QRectF box = QRectF(option.rect).adjusted(sheetPadding, 0, -4, 0);
        if (lines.sheet->columns[index.column()].bar) {
            const double share = lines.largest > 0 ? std::get<double>(line.cells[index.column()]) / lines.largest : 0;
            const QRectF bar(box.left(), box.center().y() - 3, std::max(sheetBarWidth, box.width() - 66), 6);
            painter->fillRect(bar, t.tint(t.text, 0.07));
            if (share > 0)
                painter->fillRect(QRectF(bar.topLeft(), QSizeF(std::ceil(bar.width() * share), 6)), line.ink.color());
        }
        const QString text = index.data().toString();
        const bool quiet = text == "0" || (index.column() > 0 && lines.alignment(index.column()) == Qt::AlignLeft);
        drawLabel(*painter, box, text, textFont(), quiet ? t.muted : t.text, lines.alignment(index.column()),
                  lines.sheet->columns[index.column()].unit == Sheet::Unit::Path ? Qt::ElideLeft : Qt::ElideRight);
    }

private:
    const SheetView& view_;
};

SheetView::SheetView(Document& document) : document_(document), lines_(new Lines(this)) {
    setHorizontalHeader(new SheetHeader(this));
    setModel(lines_);
    setItemDelegate(new CellPainter(*this));
    setFrameShape(QFrame::NoFrame);
    setShowGrid(false);
    setSelectionMode(NoSelection);
    setTabKeyNavigation(false);
    setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
    setSortingEnabled(true);
    setMinimumHeight(44);
    verticalHeader()->hide();
    verticalHeader()->setMinimumSectionSize(22);
    verticalHeader()->setDefaultSectionSize(22);
    connect(this, &QTableView::clicked, this,
            [this](const QModelIndex& index) { document_.select(lines_->lineAt(index.row()).part); });
    connect(&document, &Document::selectionChanged, this, &SheetView::revealSelection);
    offerTable(*this, document, "profile", [this] {
        Sheet sorted{lines_->sheet ? lines_->sheet->columns : std::vector<Sheet::Column>()};
        for (int row = 0; row < lines_->rowCount({}); ++row) sorted.lines.push_back(lines_->lineAt(row));
        return sorted;
    });
}

void SheetView::display(const Sheet& sheet) {
    QStringList headings;
    for (const Sheet::Column& column : sheet.columns) headings << column.heading;
    const bool same = std::exchange(headings_, headings) == headings;
    const int scrolled = verticalScrollBar()->value();
    const int sorted = horizontalHeader()->sortIndicatorSection();
    lines_->reset(sheet);
    sortByColumn(same ? sorted : -1, horizontalHeader()->sortIndicatorOrder());
    fitColumns();
    verticalScrollBar()->setValue(same ? scrolled : 0);
    if (!same) revealSelection();
}

/// Columns at the right give way when the first would be too narrow to read.
void SheetView::fitColumns() {
    constexpr int sampledLines = 200;
    if (!lines_->sheet || lines_->sheet->columns.empty()) return;
    const std::vector<Sheet::Column>& columns = lines_->sheet->columns;
    const int count = static_cast<int>(columns.size());
    const int whole = viewport()->width() - 8;
    std::vector<int> widths;
    for (int column = 0; column < count; ++column) {
        double widest = columns[column].isText() || columns[column].unit == Sheet::Unit::Count ? 0 : 50;
        const int stride = std::max(1, lines_->rowCount({}) / sampledLines);
        for (int row = 0; row < lines_->rowCount({}); row += row < sampledLines / 4 ? 1 : stride)
            widest = std::max(widest, textWidth(lines_->index(row, column).data().toString(), textFont()));
        if (columns[column].bar) widest = sheetBarWidth + 66;
        widest = std::max(widest, textWidth(columns[column].heading + " ↓", textFont(11)));
        widths.push_back(std::min(whole / (column == 0 ? 1 : 3), static_cast<int>(widest + sheetPadding + 6)));
    }
    const int wanted = widths[0];
    widths[0] = whole;
    for (int column = 1; column < count; ++column) {
        const bool fits = column <= 2 || widths[0] - widths[column] >= std::min(wanted, 130);
        setColumnHidden(column, !fits);
        if (fits) widths[0] -= widths[column];
    }
    // What the names do not need goes to the bars.
    const int spare = std::max(0, widths[0] - wanted - 24);
    const auto bars = std::ranges::count(columns, true, &Sheet::Column::bar);
    widths[0] -= spare;
    for (int column = 0; column < count; ++column)
        setColumnWidth(column, widths[column] + (columns[column].bar ? spare / static_cast<int>(bars) : 0));
}

void SheetView::revealSelection() {
    viewport()->update();
    if (!isVisible() || hasFocus()) return;
    for (int row = 0; row < lines_->rowCount({}); ++row) {
        const Part& part = lines_->lineAt(row).part;
        if (part && document_.selection().ops.contains(part.ops))
            return scrollTo(lines_->index(row, 0), PositionAtCenter);
    }
}

void SheetView::currentChanged(const QModelIndex& current, const QModelIndex& previous) {
    QTableView::currentChanged(current, previous);
    // Taking the focus makes the first line current, which is no choice.
    if (current.isValid() && previous.isValid()) document_.select(lines_->lineAt(current.row()).part);
}

void SheetView::resizeEvent(QResizeEvent* event) {
    QTableView::resizeEvent(event);
    fitColumns();
}

void SheetView::paintEvent(QPaintEvent* event) {
    if (!lines_->sheet || lines_->rowCount({}) > 0) return QTableView::paintEvent(event);
    QPainter painter(viewport());
    drawLabel(painter, {sheetPadding, 4, width() - 2 * sheetPadding, 22}, lines_->sheet->emptyText, textFont(),
              theme().muted);
}

}  // namespace tidemark
