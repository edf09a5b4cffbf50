#include "ui/graph/graph_scene.h"

#include <QCoreApplication>
#include <QTransform>
#include <algorithm>
#include <map>

#include "src/document/notes.h"
#include "ui/theme/words.h"

namespace tidemark {

GraphScene::GraphScene(Document& document)
    : GraphScene(document, (QCoreApplication::applicationDirPath() + "/tidemark-layout").toStdString(),
                 std::chrono::seconds(20)) {}

GraphScene::GraphScene(Document& document, const std::string& helper, std::chrono::milliseconds patience)
    : document_(document), pathFollower_(document, this), dot_(helper, patience), lane_(document.jobs()) {
    connect(&document, &Document::modelChanged, this, &GraphScene::followModel);
    connect(&document, &Document::resultChanged, this, [this] {
        if (colouring_ == Colouring::Recomputation) colours_.reset();
        Q_EMIT replanned();
    });
    connect(&pathFollower_, &PathFollower::changed, this, [this] {
        criticalEdges_.reset();
        Q_EMIT restyled();
    });
    connect(&document, &Document::stateChanged, this, [this] {
        if (notes_ != document_.state().notes) findNotes();
    });
    lane_.onIdle = [this] {
        if (delivered_) return;
        // What could not be laid out must not be asked for again with every later change.
        failed_ = open_;
        if (drawn_ == wanted_) {
            open_.clear();
            for (const Box& box : drawing_.boxes)
                if (box.open) open_.insert(box.node);
        }
        Q_EMIT restyled();
    };
    wanted_ = document.state().model;
    restore(document.views().saved()["graph"].toObject());
}

void GraphScene::followModel() {
    const ModelPtr before = std::exchange(wanted_, document_.state().model);
    if (before == wanted_) return;
    if (before->step.graph != wanted_->step.graph) {
        colours_.reset();
        drawn_ = nullptr;
        drawing_ = {};
        wrap();
        return showOverview();
    }
    std::set<NodeId> open;
    for (NodeId node : open_)
        if (const NodeId same = wanted_->outline.find(before->outline.nodes[node].part)) open.insert(same);
    layOut(std::move(open));
}

void GraphScene::layOut(std::set<NodeId> open) {
    open_ = std::move(open);
    delivered_ = false;
    failed_.reset();
    lane_.replace("Laying out the graph",
                  [this, model = wanted_, open = open_, colouring = colouring_](const Job& job) {
                      const auto drawing = std::make_shared<layout::Drawing>(
                          layout::draw(model->outline, open, rulerFor(*model, colouring), dot_, job.stop));
                      job.deliver([this, model, drawing] {
                          colours_.reset();
                          const ModelPtr before = std::exchange(drawn_, model);
                          drawing_ = std::move(*drawing);
                          wrap();
                          delivered_ = true;
                          if (before != model) {
                              criticalEdges_.reset();
                              findNotes();
                          }
                          Q_EMIT drawn(!before);
                      });
                  });
}

void GraphScene::retry() {
    if (failed_) layOut(*failed_);
}

void GraphScene::showOverview() {
    const auto overview = wanted_->outline.overview();
    layOut({overview.begin(), overview.end()});
}

void GraphScene::setOpen(NodeId node, bool open) {
    if (drawn_ != wanted_ || wanted_->outline.nodes[node].children.empty()) return;
    std::set<NodeId> next = open_;
    if (open)
        next.insert(node);
    else
        next.erase(node);
    layOut(std::move(next));
}

void GraphScene::setAllOpen(NodeId node, bool open) {
    if (drawn_ != wanted_) return;
    std::set<NodeId> next = open_;
    for (std::vector<NodeId> todo{node}; !todo.empty();) {
        const NodeId id = todo.back();
        const auto& children = wanted_->outline.nodes[id].children;
        todo.pop_back();
        todo.insert(todo.end(), children.begin(), children.end());
        if (!open)
            next.erase(id);
        else if (!children.empty())
            next.insert(id);
    }
    layOut(std::move(next));
}

void GraphScene::reveal(const Part& part) {
    const Outline& outline = wanted_->outline;
    const NodeId node = outline.find(part);
    if (!node) return;
    std::vector<NodeId> closed;
    for (NodeId above = outline.nodes[node].parent; above && above != outline.root; above = outline.nodes[above].parent)
        if (!open_.contains(above)) closed.push_back(above);
    if (closed.empty()) return;
    open_.insert(closed.begin(), closed.end());
    layOut(open_);
}

void GraphScene::setColouring(Colouring colouring) {
    if (std::exchange(colouring_, colouring) == colouring) return;
    colours_.reset();
    layOut(open_);  // Other figures need other widths.
    Q_EMIT restyled();
}

const GraphColours& GraphScene::colours() const {
    if (!colours_) colours_.emplace(*drawn_, drawing_, document_.result(), colouring_);
    return *colours_;
}

const CriticalEdges& GraphScene::criticalEdges() const {
    if (!criticalEdges_) {
        const std::shared_ptr<const Result>& result = pathFollower_.result();
        const bool known = result && result->model == drawn_;
        criticalEdges_ = known ? CriticalEdges(drawn_->outline, result->criticalPath()) : CriticalEdges();
    }
    return *criticalEdges_;
}

const GraphScene::Box* GraphScene::boxAt(QPointF point) const {
    const int column = columns_.under(point.x());
    const Box* found = nullptr;
    for (int i = 0; i < (found ? found->end : std::ssize(drawing_.boxes));) {
        const Box& box = drawing_.boxes[i];
        const bool inside = pieceOf(box, column).contains(point);
        if (inside) found = &box;
        i = inside ? i + 1 : box.end;
    }
    return found;
}

const GraphScene::Box* GraphScene::boxOf(NodeId node) const {
    for (; drawn_ && node; node = drawn_->outline.nodes[node].parent)
        if (const int index = drawing_.boxOf[node]; index >= 0) return &drawing_.boxes[index];
    return nullptr;
}

void GraphScene::findNotes() {
    notes_ = document_.state().notes;
    noted_.clear();
    for (const Note& note : notes_) noted_.push_back(drawn_ ? drawn_->outline.find(partOf(*drawn_, note)) : NodeId{});
    Q_EMIT restyled();
}

std::vector<int> GraphScene::notesOn(const Box& box) const {
    std::vector<int> notes;
    for (int note = 0; note < noted_.size(); ++note)
        if (boxOf(noted_[note]) == &box) notes.push_back(note);
    return notes;
}

std::vector<Pin> GraphScene::pins(const QTransform& transform) const {
    std::vector<Pin> pins;
    std::map<const Box*, int> counts;
    for (int note = 0; drawn_ && note < noted_.size(); ++note) {
        if (!noted_[note]) continue;
        // The whole model has no box, so its notes stand at the drawing's corner.
        const Box* box = boxOf(noted_[note]);
        const QPointF corner = transform.map(box ? rectOf(*box).topRight() : QPointF(size().width(), 0));
        pins.push_back({note, corner + QPointF(2 * pinRadius * counts[box]++, 0)});
    }
    return pins;
}

}  // namespace tidemark
