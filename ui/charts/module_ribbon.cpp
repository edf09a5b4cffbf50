#include "ui/charts/module_ribbon.h"

#include <QPainter>
#include <algorithm>

#include "ui/theme/drawing_tools.h"
#include "ui/theme/words.h"

namespace tidemark {
namespace {

void claimOps(const Outline& outline, NodeId id, Table<OpId, NodeId>& nodeOf) {
    const Range ops = outline.nodes[id].part.ops;
    std::fill(nodeOf.begin() + ops.begin, nodeOf.begin() + ops.end, id);
    for (const NodeId child : outline.nodes[id].children) claimOps(outline, child, nodeOf);
}

}  // namespace

void ModuleRibbon::layOut(const Result& result, const std::vector<int>& runs) {
    const Outline& outline = result.model->outline;
    if (std::exchange(model_, result.model) != result.model) {
        nodeOf_.assign(model_->step.graph->ops.size(), {});
        claimOps(outline, outline.root, nodeOf_);
    }
    columns_.clear();
    for (const int run : runs) {
        const OpId op = model_->step.kernels[result.evaluation.schedule.runs[run].kernel].op;
        columns_.push_back(op ? nodeOf_[op] : NodeId{});
    }
    cells_.clear();
    seams_.clear();
    split({outline.root, {0, static_cast<int>(columns_.size())}});
}

void ModuleRibbon::split(const Cell& cell) {
    constexpr int nameWidth = 64, numberWidth = 20;
    const auto& nodes = model_->outline.nodes;
    const Outline::Node& node = nodes[cell.node];
    std::vector<Cell> parts;
    int widest = 0;
    for (int column = cell.columns.begin; column < cell.columns.end; ++column) {
        NodeId child = columns_[column];
        if (!child) continue;
        while (nodes[child].depth > node.depth + 1) child = nodes[child].parent;
        // What the graph hides, such as a cast, goes with what ran before it.
        const bool adjoins = !parts.empty() && parts.back().columns.end == column;
        if (adjoins && (child == cell.node || child == parts.back().node))
            ++parts.back().columns.end;
        else if (child != cell.node)
            parts.push_back({child, {column, column + 1}});
        if (!parts.empty()) widest = std::max(widest, parts.back().columns.size());
    }
    const bool numbered = node.kind == Outline::Kind::Repeat && cell.columns.size() >= numberWidth * std::ssize(parts);
    if (!node.parent || (!parts.empty() && (widest >= nameWidth || numbered))) {
        for (const Cell& part : parts) split(part);
        return;
    }
    cells_.push_back(cell);
    if (node.kind != Outline::Kind::Repeat || cell.columns.size() < 4 * std::ssize(parts)) return;
    for (std::size_t i = 1; i < parts.size(); ++i) seams_.push_back(parts[i].columns.begin);
}

const ModuleRibbon::Cell* ModuleRibbon::cellAt(double column) const {
    const auto found =
        std::ranges::find_if(cells_, [&](const Cell& cell) { return cell.columns.contains(static_cast<int>(column)); });
    return found == cells_.end() ? nullptr : &*found;
}

void ModuleRibbon::paint(QPainter& painter, const QRectF& strip, const Part& selection) const {
    const Theme& t = theme();
    const QFont font = textFont(10);
    const auto boxOf = [&](const Cell& cell) {
        return QRectF(strip.left() + cell.columns.begin, strip.top(),
                      cell.columns.size() - (cell.columns.size() > 2 ? 1 : 0), strip.height());
    };
    const auto fillOf = [&](const Cell& cell) {
        const bool selected = selection && selection.ops.contains(model_->outline.nodes[cell.node].part.ops);
        return selected ? t.tint(t.accent, 0.3) : t.tint(t.text, 0.11);
    };
    for (const Cell& cell : cells_) painter.fillRect(boxOf(cell), fillOf(cell));
    for (const int seam : seams_)
        painter.fillRect(QRectF(strip.left() + seam - 1, strip.top(), 1, strip.height()), t.tint(t.text, 0.04));
    for (const Cell& cell : cells_) {
        const QRectF room = boxOf(cell).adjusted(2, 0, -2, 0);
        if (room.width() < 8) continue;
        // The longest end of its path that fits: "layers.12.mlp", "12.mlp" or "mlp".
        const auto& nodes = model_->outline.nodes;
        QString label = literal(nodes[cell.node].label);
        for (NodeId up = nodes[cell.node].parent; nodes[up].parent && label.count('.') < 4; up = nodes[up].parent) {
            // The outermost name is often the same for all, but a bare number needs it.
            const bool telling = nodes[up].depth > 1 || (!label.isEmpty() && label[0].isDigit());
            if (nodes[up].part.call && telling) label.prepend(literal(nodes[up].label) + '.');
        }
        while (textWidth(label, font) > room.width() && label.contains('.')) label = label.section('.', 1);
        const double spare = (room.width() - textWidth(label, font)) / 2;
        if (spare < 0 && room.width() < 36) continue;
        if (spare > 4) painter.fillRect(room.adjusted(spare - 4, 0, 4 - spare, 0), fillOf(cell));
        drawLabel(painter, room, label, font, t.text, Qt::AlignHCenter);
    }
}

}  // namespace tidemark
