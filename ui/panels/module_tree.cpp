#include "ui/panels/module_tree.h"

#include <QBoxLayout>
#include <QMenu>
#include <QPushButton>
#include <QRegularExpression>
#include <QScopedValueRollback>
#include <QTreeView>
#include <algorithm>

#include "ui/charts/edit_menu.h"
#include "ui/tables/lists.h"
#include "ui/tables/rows.h"
#include "ui/tables/table_actions.h"
#include "ui/theme/words.h"
#include "ui/widgets/parts.h"
#include "ui/widgets/titles.h"

namespace tidemark {
namespace {

enum class Measure : std::uint8_t { Saved, Time, Parameters };

double measureOf(const Cost& cost, Measure measure) {
    if (measure == Measure::Time) return cost.forwardSeconds + cost.backwardSeconds;
    return static_cast<double>(measure == Measure::Saved ? cost.savedBytes : cost.parameterBytes);
}

/// Matches the parameters of a module, or of all the modules in a fold; empty for anything else.
std::string freezePattern(const Model& model, const Outline::Node& node) {
    static const QRegularExpression special(R"(([\\^$.|?*+()\[\]{}]))");
    QStringList paths;
    const auto add = [&](const Outline::Node& module) {
        if (!module.part.call) return;
        paths << QString::fromStdString(model.step.graph->calls[module.part.call].path).replace(special, R"(\\1)");
    };
    add(node);
    if (paths.empty())
        for (NodeId child : node.children) add(model.outline.nodes[child]);
    if (paths.empty()) return {};
    return ('^' + (paths.size() > 1 ? '(' + paths.join('|') + ')' : paths[0]) + "\\.").toStdString();
}

}  // namespace

class ModuleTree::Nodes : public RowModel {
public:
    Nodes(Document& document, QObject* parent) : RowModel(parent), document_(document) {}

    void show(ModelPtr next) {
        beginResetModel();
        model = std::move(next);
        top_ = model->outline.nodes[model->outline.root].children;
        std::erase_if(top_, [&](NodeId id) { return !model->outline.nodes[id].part; });
        endResetModel();
    }

    static NodeId idOf(const QModelIndex& index) { return {static_cast<int>(index.internalId())}; }
    const Outline::Node& nodeOf(const QModelIndex& index) const { return model->outline.nodes[idOf(index)]; }

    QModelIndex indexOf(NodeId id) const {
        if (!id || id == model->outline.root) return {};
        const Outline::Node& node = model->outline.nodes[id];
        return createIndex(node.row - (node.depth == 1 ? model->outline.nodes[top_[0]].row : 0), 0, id.value);
    }
    QModelIndex index(int row, int column, const QModelIndex& parent) const override {
        return hasIndex(row, column, parent) ? indexOf(childrenOf(parent)[row]) : QModelIndex();
    }
    QModelIndex parent(const QModelIndex& child) const override { return indexOf(nodeOf(child).parent); }
    int rowCount(const QModelIndex& parent) const override { return static_cast<int>(childrenOf(parent).size()); }
    QStringList explain(const QModelIndex& index) const override { return describeNode(*model, idOf(index)); }

    Row rowAt(const QModelIndex& index) const override {
        const Outline::Node& node = nodeOf(index);
        const double own = measureOf(node.cost, measure), all = measureOf(model->costs.calls[Graph::root], measure);
        const auto& frozen = model->step.setup.freeze;
        Row row{.label = literal(node.label), .detail = literal(node.detail), .detailMayShorten = true};
        if (!frozen.empty() && std::ranges::count(frozen, freezePattern(*model, node))) row.label += " (frozen)";
        if (own <= 0) return row;
        row.value = measure == Measure::Time ? secondsText(own) : bytesText(static_cast<Bytes>(own));
        row.bar = own / all;
        row.barColor = measure == Measure::Saved ? theme().kept : theme().bands[0];
        if (measure == Measure::Saved && document_.result().model == model)
            row.barRecomputed = document_.result().recomputedShare(model->kernelsOf(node.part.ops));
        return row;
    }

    ModelPtr model;
    Measure measure = Measure::Saved;

private:
    const std::vector<NodeId>& childrenOf(const QModelIndex& parent) const {
        return parent.isValid() ? nodeOf(parent).children : top_;
    }

    Document& document_;
    std::vector<NodeId> top_;  ///< The root's children, without the model's inputs and output.
};

ModuleTree::ModuleTree(Document& document)
    : document_(document), nodes_(new Nodes(document, this)), view_(new QTreeView) {
    view_->setObjectName("modules");
    view_->setAccessibleName("Modules");
    view_->setHeaderHidden(true);
    view_->setUniformRowHeights(true);
    view_->setIndentation(14);
    view_->setContextMenuPolicy(Qt::CustomContextMenu);
    showRows(*view_, *nodes_);
    offerTable(*view_, document, "modules", [this] {
        const Result& result = document_.result();
        return modulesSheet(
            result, [&](NodeId id) { return result.model == nodes_->model && view_->isExpanded(nodes_->indexOf(id)); });
    });

    auto* choice = buttonOf("Saved for backward", "measure", true);
    choice->setMenu(new QMenu(choice));
    for (const auto& option : {std::pair{Measure::Saved, "Saved for backward"},
                               {Measure::Time, "Time"},
                               {Measure::Parameters, "Parameters"}})
        choice->menu()->addAction(option.second, this, [=, this] {
            nodes_->measure = option.first;
            choice->setText(option.second);
            view_->viewport()->update();
        });
    auto* column = columnIn(this);
    column->addLayout(
        rowOf({new Caption("Modules", &Theme::text, textFont(12, QFont::DemiBold)), nullptr, choice}, {12, 2, 4, 2}));
    column->addWidget(view_);

    connect(&document, &Document::modelChanged, this, &ModuleTree::followModel);
    connect(&document, &Document::selectionChanged, this, &ModuleTree::followSelection);
    connect(&document, &Document::resultChanged, view_->viewport(), qOverload<>(&QWidget::update));
    connect(view_, &QWidget::customContextMenuRequested, this, &ModuleTree::showMenu);
    connect(view_->selectionModel(), &QItemSelectionModel::selectionChanged, this,
            [this](const QItemSelection& chosen) {
                if (!following_ && !chosen.isEmpty()) document_.select(nodes_->nodeOf(chosen.front().topLeft()).part);
            });
    followModel();
}

void ModuleTree::followModel() {
    const ModelPtr before = nodes_->model, model = document_.state().model;
    if (before == model) return;
    std::vector<NodeId> open;
    if (before && before->step.graph == model->step.graph) {
        for (NodeId id : before->outline.nodes.ids()) {
            const Outline::Node& node = before->outline.nodes[id];
            if (node.parent && node.part && !node.children.empty() && view_->isExpanded(nodes_->indexOf(id)))
                open.push_back(model->outline.find(node.part));
        }
    } else {
        open = model->outline.overview();
    }
    nodes_->show(model);
    for (NodeId id : open) view_->expand(nodes_->indexOf(id));
    followSelection();
}

void ModuleTree::followSelection() {
    const QScopedValueRollback guard(following_, true);
    const QModelIndex index = nodes_->indexOf(nodes_->model->outline.find(document_.selection()));
    if (!index.isValid()) return view_->clearSelection();
    view_->setCurrentIndex(index);
    view_->scrollTo(index);
}

void ModuleTree::showMenu(QPoint point) {
    const QModelIndex index = view_->indexAt(point);
    if (!index.isValid()) return;
    const std::string pattern = freezePattern(*nodes_->model, nodes_->nodeOf(index));
    const bool frozen = std::ranges::count(document_.setup().freeze, pattern) > 0;
    const QString title = frozen ? "Unfreeze parameters" : "Freeze parameters";
    auto* menu = new QMenu(this);
    menu->setAttribute(Qt::WA_DeleteOnClose);
    const Part& part = nodes_->nodeOf(index).part;
    offerFates(*menu, document_, nodes_->model->kernelsOf(part.ops), part.call);
    QAction* action = menu->addAction(title, this, [=, this] {
        Setup setup = document_.setup();
        if (std::erase(setup.freeze, pattern) == 0) setup.freeze.push_back(pattern);
        document_.changeSetup(setup, title);
    });
    action->setEnabled(!pattern.empty() && nodes_->nodeOf(index).cost.parameterBytes > 0);
    menu->addSeparator();
    menu->addActions(view_->actions());
    menu->popup(view_->viewport()->mapToGlobal(point));
}

}  // namespace tidemark
