#include "ui/graph/critical_path_view.h"

#include <QMouseEvent>
#include <QPainter>
#include <QRegularExpression>
#include <algorithm>

#include "ui/charts/legend.h"
#include "ui/tables/table_actions.h"
#include "ui/theme/drawing_tools.h"
#include "ui/theme/words.h"

namespace tidemark {

CriticalPathView::CriticalPathView(Document& document) : document_(document) {
    setObjectName("criticalPath");
    setAccessibleName("Critical path");
    connect(&document, &Document::modelChanged, this, [this] {
        shares_.clear();
        update();
    });
    connect(&document, &Document::selectionChanged, this, qOverload<>(&QWidget::update));
    offerTable(*this, document, "critical path", [this] {
        using enum Sheet::Unit;
        if (shares_.empty()) gather();
        Sheet sheet{{{"Module", Path},
                     {"Operator"},
                     {"Count", Count},
                     {"Forward", Seconds},
                     {"Backward", Seconds},
                     {"Share", Sheet::Unit::Share, true}}};
        for (const auto& share : shares_)
            sheet.lines.push_back({{share.label.toStdString(), share.type.toStdString(), 1.0 * share.ops.size(),
                                    share.forwardSeconds, share.backwardSeconds,
                                    (share.forwardSeconds + share.backwardSeconds) / document_.model().path.seconds}});
        return sheet;
    });
}

void CriticalPathView::gather() {
    static const QRegularExpression layerNumber(R"((?<=[._])\d+(?=\.))");
    const Model& model = document_.model();
    const Graph& graph = *model.step.graph;
    std::map<std::pair<QString, std::string>, Share> byRole;
    for (OpId id : model.path.ops) {
        const Op& op = graph.ops[id];
        const Cost& cost = model.costs.ops[id];
        if (cost.forwardSeconds + cost.backwardSeconds <= 0) continue;
        const QString path = literal(graph.calls[op.call].path);
        const QString role = QString(path + '.').replace(layerNumber, "*").chopped(1);
        Share& share = byRole[{role, op.type}];
        share.label = share.ops.empty() || share.label == path ? path : role;
        share.type = literal(op.type);
        share.ops.push_back(id);
        share.forwardSeconds += cost.forwardSeconds;
        share.backwardSeconds += cost.backwardSeconds;
    }
    for (auto& [role, share] : byRole) shares_.push_back(std::move(share));
    std::ranges::stable_sort(shares_, std::greater(),
                             [](const Share& s) { return s.forwardSeconds + s.backwardSeconds; });
}

QRectF CriticalPathView::rowOf(int index) const {
    return {12, 82.0 + 22 * index, width() - 28.0, 22};
}

/// The path in execution order, each operator as wide as its time, with the selected ones marked.
void CriticalPathView::paintChain(QPainter& painter, const QRectF& strip) const {
    const Model& model = document_.model();
    painter.fillRect(strip, theme().critical);
    double x = strip.left();
    for (OpId id : model.path.ops) {
        const Cost& cost = model.costs.ops[id];
        const double span = (cost.forwardSeconds + cost.backwardSeconds) / model.path.seconds * strip.width();
        const QRectF cell(x, strip.top(), span, strip.height());
        if (document_.selection().ops.contains(id.value))
            painter.fillRect(cell.adjusted(0, 0, span < 1 ? 1 : 0, 0), theme().accent);
        else if (span > 4)
            painter.fillRect(QRectF(std::floor(cell.right()), cell.top(), 1, cell.height()), theme().surface);
        x += span;
    }
}

void CriticalPathView::paintEvent(QPaintEvent* /*event*/) {
    if (shares_.empty()) gather();
    const Theme& t = theme();
    const Model& model = document_.model();
    QPainter painter(this);
    painter.fillRect(rect(), t.surface);
    if (shares_.empty()) return;

    const Cost& whole = model.costs.calls[Graph::root];
    QRectF line(12, 6, width() - 28, 22);
    line.adjust(drawLabel(painter, line, secondsText(model.path.seconds), textFont(15, QFont::DemiBold), t.text) + 8, 0,
                0, 0);
    drawLabel(painter, line,
              QString("for the slowest chain of %1, each taken whole: %2 of the time without checkpoints or update")
                  .arg(countText(std::ssize(model.path.ops), "operator"),
                       percentText(model.path.seconds / (whole.forwardSeconds + whole.backwardSeconds))),
              textFont(), t.muted);
    paintChain(painter, {12, 38, width() - 28.0, 10});
    const double barsLeft = 12 + (width() - 28) * 0.48, barsWidth = width() - 16 - 126 - barsLeft;
    drawLabel(painter, rowOf(-1), "Slowest operators on the path", textFont(11), t.muted);
    drawLegend(&painter, {barsLeft, rowOf(-1).top() + 2}, 300, {{"Forward", t.bands[0]}, {"Backward", t.bands[1]}});

    const double scale = barsWidth / (shares_[0].forwardSeconds + shares_[0].backwardSeconds);
    for (int i = 0; i < shares_.size() && rowOf(i).bottom() <= height(); ++i) {
        const Share& share = shares_[i];
        const QRectF row = rowOf(i);
        const Range selected = document_.selection().ops;
        if (selected.size() == 1 && std::ranges::binary_search(share.ops, OpId{selected.begin}))
            painter.fillRect(QRectF(0, row.top(), width(), row.height()), palette().highlight());
        QRectF words(row.topLeft(), QPointF(barsLeft - 10, row.bottom()));
        const QString kind = share.type + (share.ops.size() > 1 ? QString(" × %1").arg(share.ops.size()) : "");
        const double room = std::min(words.width() / 3, textWidth(kind, textFont(11)) + 8);
        const double used = drawLabel(painter, words.adjusted(0, 0, -room, 0), share.label, textFont(), t.text,
                                      Qt::AlignLeft, Qt::ElideLeft);
        drawLabel(painter, words.adjusted(used > 0 ? used + 7 : 0, 0, 0, 0), kind, textFont(11), t.muted);
        const QRectF forward(barsLeft, row.top() + 6, share.forwardSeconds * scale, 10);
        painter.fillRect(forward, t.bands[0]);
        painter.fillRect(QRectF(forward.topRight(), QSizeF(share.backwardSeconds * scale, 10)), t.bands[1]);
        const double seconds = share.forwardSeconds + share.backwardSeconds;
        drawLabel(painter, row.adjusted(0, 0, -54, 0), secondsText(seconds), textFont(), t.text, Qt::AlignRight);
        drawLabel(painter, row, percentText(seconds / model.path.seconds), textFont(), t.muted, Qt::AlignRight);
    }
}

void CriticalPathView::mousePressEvent(QMouseEvent* event) {
    for (int i = 0; i < shares_.size(); ++i)
        if (const int op = shares_[i].ops.front().value; rowOf(i).contains(event->position()))
            document_.select({{op, op + 1}});
}

}  // namespace tidemark
