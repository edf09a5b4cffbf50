#include "ui/panels/tensor_panel.h"

#include <QBoxLayout>
#include <QCheckBox>
#include <algorithm>

#include "ui/charts/effect_card.h"
#include "ui/tables/rows.h"
#include "ui/tables/table_actions.h"
#include "ui/theme/words.h"
#include "ui/widgets/parts.h"

namespace tidemark {

TensorPanel::TensorPanel(Document& document)
    : document_(document),
      title_(new Caption({}, &Theme::muted, textFont(11))),
      alike_(new QCheckBox),
      list_(new RowList) {
    alike_->setObjectName("allAlike");
    alike_->setFont(textFont(11));
    list_->setObjectName("tensors");
    list_->setAccessibleName("Tensors held for backward");
    list_->emptyText = "This stage saves nothing for backward.";
    list_->rowAt = [this](int index) { return rowAt(index); };
    const auto editAt = [this](int index) {
        const TensorChoice& choice = choices_[index];
        return PlanEdit{.kind = choice.held ? PlanEdit::Kind::Drop : PlanEdit::Kind::Hold,
                        .at = choice.kernel,
                        .inAllAlike = alike_->isChecked()};
    };
    list_->explain = [=, this](int index) {
        return QStringList{rowAt(index).label,
                           choices_[index].held ? "Kept. Click to recompute it:" : "Recomputed. Click to keep it:"} +
               effectInLines(effectOf(editAt(index), document_.state()));
    };
    list_->onChosen = [=, this](int index) { document_.edit(editAt(index)); };
    offerTable(*list_, document, "keep or drop", [this] {
        using enum Sheet::Unit;
        Sheet sheet{{{"Tensor", Path}, {"For backward"}, {"Size", Bytes, true}, {"Time to make", Seconds}},
                    {},
                    list_->emptyText};
        const Step& step = document_.model().step;
        for (const TensorChoice& choice : choices_) {
            const Kernel& kernel = step.kernels[choice.kernel];
            sheet.lines.push_back({{step.label(kernel.outputs[0]), choice.held ? "held" : "made again",
                                    1.0 * choice.bytes, kernel.seconds},
                                   {},
                                   choice.held ? Category::Saved : Category::Recomputed});
        }
        return sheet;
    });
    auto* column = columnIn(this);
    column->addLayout(rowOf({title_, alike_}, {12, 0, 10, 0}));
    column->addWidget(list_);
    connect(&document, &Document::stateChanged, this, &TensorPanel::refresh);
    connect(&document, &Document::selectionChanged, this, &TensorPanel::refresh);
}

void TensorPanel::showEvent(QShowEvent* /*event*/) {
    refresh();
}

void TensorPanel::refresh() {
    const Model& model = document_.model();
    if (!isVisible() || model.stages.empty()) return list_->setCount(0);
    // Without a selection, the first of the model's repeated layers is what the user most likely wants.
    const Range selected = model.stagesOf(document_.selection());
    const auto first = model.stages.begin() + selected.begin;
    const auto last = selected.empty() ? model.stages.end() : model.stages.begin() + selected.end;
    const auto block = std::find_if(first, last, [](const Stage& stage) { return stage.isBlock; });
    stage_ = static_cast<int>((block == last ? first : block) - model.stages.begin());

    choices_ = document_.state().editor().choices(document_.state().marked.plan, model.stages[stage_].kernels);
    list_->setCount(static_cast<int>(choices_.size()));
    title_->setText("Held in " + literal(model.stages[stage_].label));
    const auto twins = std::ranges::count(model.stages, model.stages[stage_].kind, &Stage::kind);
    alike_->setText(QString("Change all %1 alike").arg(twins));
    alike_->setVisible(twins > 1);
}

Row TensorPanel::rowAt(int index) const {
    const TensorChoice& choice = choices_[index];
    const Model& model = document_.model();
    const Kernel& kernel = model.step.kernels[choice.kernel];
    const Stage& stage = model.stages[stage_];
    std::string label = model.names.shorten(model.step.label(kernel.outputs[0]));
    if (const auto at = label.find(stage.label + '.'); at != std::string::npos)
        label.erase(0, at + stage.label.size() + 1);
    const Range selected = document_.selection().ops;
    return {.label = literal(label),
            .detail = secondsText(kernel.seconds),
            .value = bytesText(choice.bytes),
            .checked = choice.held,
            .enabled = choice.whyFixed.empty(),
            .marked = selected.contains(kernel.op.value) && model.kernelsOf(selected).size() < stage.kernels.size()};
}

}  // namespace tidemark
