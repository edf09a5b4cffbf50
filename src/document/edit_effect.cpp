#include "src/document/edit_effect.h"

#include <algorithm>

namespace tidemark {

PlanFigures::PlanFigures(const Evaluation& evaluation)
    : peakBytes(evaluation.peakBytes), extraTime(evaluation.extraTime()) {
    for (const CategoryBytes& live : evaluation.live)
        savedBytes = std::max(savedBytes, live[static_cast<int>(Category::Saved)]);
}

EditEffect effectOf(const PlanEdit& edit, const State& state) {
    const MarkedPlan edited = edit.appliedTo(state.editor(), state.marked);
    const Model& model = *state.model;
    const Evaluation before = state.simulate().evaluation, after = evaluate(model.step, edited.plan);
    EditEffect effect{PlanFigures(before), PlanFigures(after), remarkOn(edit, state, edited)};
    if (edit.kind == PlanEdit::Kind::Add || edit.kind == PlanEdit::Kind::Remove)
        effect.cut = cutBytesOf(model.step, model.stages, edit.kind == PlanEdit::Kind::Add ? after : before)[edit.at];
    return effect;
}

QString remarkOn(const PlanEdit& edit, const State& before, const MarkedPlan& edited) {
    if (edited.plan != before.marked.plan || (edit.kind == PlanEdit::Kind::Move && edit.at == edit.to)) return {};
    return QString::fromStdString("No effect: " + edit.whyNoEffect(before.editor(), before.marked) + '.');
}

QString titleOf(const PlanEdit& edit) {
    using enum PlanEdit::Kind;
    switch (edit.kind) {
        case Add:
            return "Add checkpoint";
        case Remove:
            return "Remove checkpoint";
        case Move:
            return "Move checkpoint";
        case Toggle:
            return "Recompute or keep stretch";
        case Recompute:
            return "Recompute this";
        case Keep:
            return "Keep this";
        case Offload:
            return "Offload this";
        case Drop:
            return "Drop tensor";
        case Hold:
            break;
    }
    return "Keep tensor";
}

}  // namespace tidemark
