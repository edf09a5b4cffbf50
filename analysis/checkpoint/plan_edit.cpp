#include "analysis/checkpoint/plan_edit.h"

#include <algorithm>

#include "analysis/checkpoint/offloads.h"
#include "analysis/checkpoint/rules.h"
#include "analysis/step/framework.h"

namespace tidemark {
namespace {

constexpr const char* onlyLooseCode = "code between modules cannot be recomputed as a whole";

std::string whyAlwaysCheckpoint(const MarkerEditor& editor) {
    return editor.target().spans ? "code between modules runs here, so it is a checkpoint in any case"
                                 : onlyWholeModules(editor.target()) + ", so it is a checkpoint in any case";
}

std::string whyMarkerIsIdle(const PlanEdit& edit, const MarkerEditor& editor, const MarkedPlan& marked) {
    const auto treatmentAt = [&](int stage) {
        return editor.treatmentOf(marked.plan, editor.stretchAt(marked, stage));
    };
    if (edit.at <= 0 || edit.at >= editor.stages().size())
        return edit.kind == PlanEdit::Kind::Move ? onlyLooseCode : "the ends of the model need no checkpoint";
    const Treatment before = treatmentAt(edit.at - 1), after = treatmentAt(edit.at);
    if (edit.kind == PlanEdit::Kind::Add) {
        if (std::ranges::binary_search(marked.markers, edit.at)) return "there is a checkpoint here already";
        return before == Treatment::Recomputed ? whyAlwaysCheckpoint(editor) : onlyLooseCode;
    }
    if (before == Treatment::Kept && after == Treatment::Kept) return "both sides are kept";
    if (before == Treatment::Recomputed && after == Treatment::Recomputed) return whyAlwaysCheckpoint(editor);
    if (edit.kind == PlanEdit::Kind::Remove && before == after)
        return "it holds nothing that could be recomputed from further back";
    return "the stages on the way are treated so already, or save nothing that can be recomputed";
}

std::string whyPartIsFixed(Range kernels, bool toHold, const MarkerEditor& editor, const MarkedPlan& marked) {
    const std::vector<TensorChoice> choices = editor.choices(marked.plan, kernels);
    if (choices.empty()) return "it makes no tensor that backward needs";
    const auto other = std::ranges::find(choices, !toHold, &TensorChoice::held);
    if (other == choices.end()) return toHold ? "it is kept already" : "it is recomputed already";
    return other->whyFixed.empty() ? "PyTorch could not apply the result" : other->whyFixed;
}

std::string whyNothingLeaves(Range kernels, const MarkerEditor& editor, const MarkedPlan& marked) {
    const Step& step = editor.step();
    if (std::string reason = whyNotOffload(step); !reason.empty()) return reason;
    if (!editor.target().kernels) return onlyWholeModules(editor.target());
    const BoundPlan wanted = offloading(step, editor.stages(), marked.plan, kernels);
    if (std::string reason = whyNotFitHost(step, wanted); !reason.empty()) return reason;
    const auto inside = [&](const BoundPlan::Offloaded& each) { return kernels.contains(each.kernel); };
    return std::ranges::any_of(wanted.offloaded, inside)
               ? "it is offloaded already"
               : "it holds no tensor that is large enough and can leave in time";
}

}  // namespace

MarkedPlan PlanEdit::appliedTo(const MarkerEditor& editor, const MarkedPlan& marked) const {
    switch (kind) {
        case Kind::Add:
            return editor.add(marked, at);
        case Kind::Remove:
            return editor.remove(marked, at);
        case Kind::Move:
            return editor.move(marked, at, to);
        case Kind::Toggle:
            return editor.toggle(marked, editor.stretchAt(marked, at));
        case Kind::Recompute:
            return editor.recompute(marked, kernels, call);
        case Kind::Keep:
            return editor.keep(marked, kernels);
        case Kind::Offload:
            return editor.offload(marked, kernels);
        default:
            return editor.hold(marked, at, kind == Kind::Hold, inAllAlike);
    }
}

std::string PlanEdit::whyNoEffect(const MarkerEditor& editor, const MarkedPlan& marked) const {
    if (editor.step().backward.empty()) return "there is no backward pass";
    switch (kind) {
        case Kind::Toggle:
            return onlyLooseCode;
        case Kind::Recompute:
        case Kind::Keep:
            return whyPartIsFixed(kernels, kind == Kind::Keep, editor, marked);
        case Kind::Offload:
            return whyNothingLeaves(kernels, editor, marked);
        case Kind::Drop:
        case Kind::Hold:
            return whyPartIsFixed({at, at + 1}, kind == Kind::Hold, editor, marked);
        default:
            return whyMarkerIsIdle(*this, editor, marked);
    }
}

}  // namespace tidemark
