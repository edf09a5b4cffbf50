#include "ui/graph/graph_scene.h"

#include <QCoreApplication>
#include <algorithm>

#include "ui/theme/words.h"

namespace tidemark {

GraphScene::GraphScene(Document& document)
    : document_(document),
      dot_((QCoreApplication::applicationDirPath() + "/tidemark-layout").toStdString()),
      lane_(document.jobs()) {
    connect(&document, &Document::modelChanged, this, &GraphScene::followModel);
    followModel();
}

void GraphScene::followModel() {
    const ModelPtr& model = document_.state().model;
    if (model == wanted_) return;
    std::set<NodeId> open;
    if (wanted_ && wanted_->step.graph == model->step.graph) {
        for (NodeId node : open_) open.insert(model->outline.find(wanted_->outline.nodes[node].part));
    } else {
        const auto overview = model->outline.overview();
        open.insert(overview.begin(), overview.end());
        drawn_ = nullptr;
        drawing_ = {};
    }
    layOut(model, std::move(open));
}

void GraphScene::layOut(ModelPtr model, std::set<NodeId> open) {
    wanted_ = std::move(model);
    open_ = std::move(open);
    lane_.replace("Laying out the graph", [this, model = wanted_, open = open_](const Job& job) {
        job.deliver([this, model, drawing = layout::draw(model->outline, open, nodeWidth, dot_, job.stop)] {
            const bool fresh = !std::exchange(drawn_, model);
            drawing_ = drawing;
            Q_EMIT drawn(fresh);
        });
    });
    // A layout that failed or was stopped must not be asked for again with every later one.
    lane_.onIdle = [this] {
        if (drawn_ != wanted_) return;
        for (const auto& box : drawing_.boxes)
            if (!box.open) open_.erase(box.node);
    };
}

void GraphScene::setOpen(NodeId node, bool open) {
    if (drawn_ != wanted_ || wanted_->outline.nodes[node].children.empty()) return;
    std::set<NodeId> next = open_;
    if (open)
        next.insert(node);
    else
        next.erase(node);
    layOut(wanted_, std::move(next));
}

void GraphScene::reveal(const Part& part) {
    const Outline& outline = wanted_->outline;
    const NodeId node = outline.find(part);
    if (!node) return;
    std::set<NodeId> next = open_;
    for (NodeId above = outline.nodes[node].parent; above && above != outline.root; above = outline.nodes[above].parent)
        next.insert(above);
    if (next != open_) layOut(wanted_, std::move(next));
}

QRectF GraphScene::rectOf(const layout::Drawing::Box& box) {
    return {box.corner.x, box.corner.y, box.size.x, box.size.y};
}

const layout::Drawing::Box* GraphScene::boxAt(QPointF point) const {
    for (auto box = drawing_.boxes.rbegin(); box != drawing_.boxes.rend(); ++box)
        if (rectOf(*box).contains(point)) return &*box;
    return nullptr;
}

const layout::Drawing::Box* GraphScene::boxOf(const Part& part) const {
    if (!drawn_) return nullptr;
    for (NodeId node = drawn_->outline.find(part); node; node = drawn_->outline.nodes[node].parent)
        if (const auto box = std::ranges::find(drawing_.boxes, node, &layout::Drawing::Box::node);
            box != drawing_.boxes.end())
            return &*box;
    return nullptr;
}

QStringList describeNode(const Model& model, NodeId id) {
    const Outline::Node& node = model.outline.nodes[id];
    const Graph& graph = *model.step.graph;
    const bool named = node.part.call && node.part.call != Graph::root;
    QStringList lines{literal(named ? graph.calls[node.part.call].path : node.label), literal(node.detail)};
    if (!node.part) return lines;
    if (const Op& last = graph.ops[OpId{node.part.ops.end - 1}]; !last.outputs.empty())
        lines << "Output " + literal(formatShape(model.step.shapes[last.outputs[0]])) + ", " +
                     literal(nameOf(model.step.dtypes[last.outputs[0]]));
    lines << "Forward " + secondsText(node.cost.forwardSeconds) + ", backward " +
                 secondsText(node.cost.backwardSeconds);
    if (node.cost.matrixFlops > 0) lines.back() += ", " + literal(formatFlops(node.cost.matrixFlops));
    lines << "Saves " + bytesText(node.cost.savedBytes) + " without checkpoints";
    if (node.cost.parameterBytes > 0) lines << "Parameters " + bytesText(node.cost.parameterBytes);
    if (node.stubs > 0) lines << "Also reads " + countText(node.stubs, "widely shared input");
    return lines;
}

}  // namespace tidemark
