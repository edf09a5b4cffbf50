#include <QHash>
#include <QJsonArray>
#include <QSet>
#include <algorithm>

#include "ui/graph/graph_scene.h"

namespace tidemark {
namespace {

/// Visits the nodes that can open, each with a name that outlasts a new export: "model.layers.3" for a module,
/// "model/layers.0–31" for a fold, and "#2" after a name's second use. `visit` says whether to look inside.
template <class Visit>
void forNamedFolds(const Model& model, NodeId parent, const QString& parentName, const Visit& visit) {
    QHash<QString, int> uses;
    for (const NodeId id : model.outline.nodes[parent].children) {
        const Outline::Node& node = model.outline.nodes[id];
        if (node.children.empty()) continue;
        const ModuleCall* call = node.part.call ? &model.step.graph->calls[node.part.call] : nullptr;
        QString name =
            call ? QString::fromStdString(call->path) : parentName + '/' + QString::fromStdString(node.label);
        if (const int earlier = call ? call->ordinal : uses[name]++) name += '#' + QString::number(earlier + 1);
        if (visit(id, name)) forNamedFolds(model, id, name, visit);
    }
}

}  // namespace

QJsonObject GraphScene::saved() const {
    QJsonArray names;
    forNamedFolds(*wanted_, wanted_->outline.root, {}, [&](NodeId id, const QString& name) {
        if (open_.contains(id)) names << name;
        return open_.contains(id);
    });
    return {{"colour", colouringNames[static_cast<int>(colouring_)]},
            {"open", names},
            {"room", QJsonArray{room_.width(), room_.height()}}};
}

void GraphScene::restore(const QJsonObject& saved) {
    for (std::size_t i = 0; i < colouringNames.size(); ++i)
        if (saved["colour"] == colouringNames[i]) colouring_ = static_cast<Colouring>(i);
    colours_.reset();
    const auto sideOf = [&](int axis) { return std::clamp(saved["room"][axis].toDouble(), 0.0, 1e4); };
    room_ = sideOf(1) < 1 ? QSizeF(0, 0) : QSizeF(sideOf(0), sideOf(1));

    QSet<QString> names;
    for (const auto& name : saved["open"].toArray()) names << name.toString();
    std::set<NodeId> open;
    forNamedFolds(*wanted_, wanted_->outline.root, {}, [&](NodeId id, const QString& name) {
        // A fold is renamed when the number of layers changes, but the layers in it keep their paths.
        const auto& nodes = wanted_->outline.nodes;
        for (NodeId up = id; names.contains(name) && up != wanted_->outline.root; up = nodes[up].parent)
            open.insert(up);
        return !names.empty();
    });
    if (open.empty() && !(saved["open"].isArray() && names.empty()))
        showOverview();
    else
        layOut(std::move(open));
    Q_EMIT restyled();
}

}  // namespace tidemark
