// The edits of one module or one tensor.
#include <algorithm>

#include "analysis/checkpoint/markers.h"
#include "analysis/checkpoint/offloads.h"
#include "analysis/checkpoint/plan_draft.h"
#include "analysis/checkpoint/planner/options.h"
#include "analysis/checkpoint/rules.h"

namespace tidemark {
namespace {

void setMember(std::vector<int>& ascending, int value, bool member) {
    const auto place = std::ranges::lower_bound(ascending, value);
    const bool present = place != ascending.end() && *place == value;
    if (member && !present) ascending.insert(place, value);
    if (!member && present) ascending.erase(place);
}

std::string whyNotChoose(const Step& step, const Target& target, const BoundPlan& plan, int kernel) {
    if (!target.kernels) return onlyWholeModules(target);
    const auto around = std::ranges::count_if(
        plan.regions, [&](const auto& region) { return kernelsOf(step, region).contains(kernel); });
    if (around > 1) return "it is recomputed more than once";
    return around == 1 ? whyNotKeep(step, kernel) : whyNotDrop(step, kernel);
}

}  // namespace

MarkedPlan MarkerEditor::remarked(PlanDraft draft, Range touched, const MarkedPlan& before) const {
    normalize(step_, draft.plan);
    MarkedPlan edited = settled(draft, withMarkers(draft.plan, before.markers).markers, touched, before);
    if (edited.plan == before.plan) return before;
    for (const int marker : mark(edited.plan).markers)
        if (touched.begin <= marker && marker <= touched.end) setMember(edited.markers, marker, true);
    return edited;
}

void MarkerEditor::setHeld(BoundPlan& plan, int kernel, bool held) const {
    if (!whyNotChoose(step_, target(), plan, kernel).empty()) return;
    if (const int region = outerRegionOf(step_, plan, kernel); region >= 0)
        setMember(plan.regions[region].kept, kernel, held);
    else
        setMember(plan.dropped, kernel, !held);
}

std::vector<TensorChoice> MarkerEditor::choices(const BoundPlan& plan, Range kernels) const {
    const Table<StorageId, char> needed = neededByBackward(step_, plan);
    std::vector<TensorChoice> all;
    for (int kernel = kernels.begin; kernel < kernels.end; ++kernel) {
        const auto& outputs = step_.kernels[kernel].outputs;
        const bool held = holdsOutputs(step_, plan, kernel);
        // In a region, holding a matrix product saves time even if backward itself does not read it.
        const bool matters =
            outerRegionOf(step_, plan, kernel) >= 0 ? held || step_.kernels[kernel].matrixFlops > 0 : !held;
        if (outputs.empty() || !(matters || std::ranges::any_of(outputs, [&](StorageId id) { return needed[id]; })))
            continue;
        Bytes bytes = 0;
        for (StorageId output : outputs) bytes += step_.storages[output].bytes;
        all.push_back({kernel, bytes, held, whyNotChoose(step_, target(), plan, kernel)});
    }
    return all;
}

MarkedPlan MarkerEditor::hold(const MarkedPlan& marked, int kernel, bool held, bool inAllAlike) const {
    const int own = stageOf(stages_, kernel);
    PlanDraft draft = draftOf(marked);
    Range touched{own, own + 1};
    for (int stage = 0; stage < std::ssize(stages_); ++stage) {
        if (inAllAlike ? stages_[stage].kind != stages_[own].kind : stage != own) continue;
        setHeld(draft.plan, kernel - stages_[own].kernels.begin + stages_[stage].kernels.begin, held);
        touched = {std::min(touched.begin, stage), std::max(touched.end, stage + 1)};
    }
    return remarked(std::move(draft), touched, marked);
}

MarkedPlan MarkerEditor::recompute(const MarkedPlan& marked, Range kernels, CallId call) const {
    if (kernels.empty()) return marked;
    const Range over = stagesOver(stages_, kernels);
    // A region holds its input and its output, so around a single operator it would free nothing.
    const bool composite = step_.kernels[kernels.begin].op != step_.kernels[kernels.end - 1].op;
    const bool wholeStages = kernels == kernelsOf(stages_, over) && !regionsOver(step_, stages_, over).empty();
    const bool module = call && whyNotRecompute(step_, {&call, 1}).empty();
    PlanDraft draft = draftOf(marked);
    if (over.size() > 1 && !call) {
        for (int stage = over.begin; stage < over.end; ++stage)
            if (stages_[stage].recomputable()) draft.recompute({stage, stage + 1});
    } else if (wholeStages && (composite || !target().kernels)) {
        draft.recompute(over);
    } else if (module && composite && outerRegionOf(step_, marked.plan, kernels.begin) < 0) {
        addRegion(step_, draft.plan, {{call}}, false);
    } else {
        for (const TensorChoice& choice : choices(marked.plan, kernels)) setHeld(draft.plan, choice.kernel, false);
    }
    return remarked(std::move(draft), over, marked);
}

MarkedPlan MarkerEditor::keep(const MarkedPlan& marked, Range kernels) const {
    if (kernels.empty()) return marked;
    const Range over = stagesOver(stages_, kernels);
    PlanDraft draft = draftOf(marked);
    std::erase_if(draft.plan.offloaded, [&](const auto& each) { return kernels.contains(each.kernel); });
    if (over.size() > 1 || kernels == kernelsOf(stages_, over)) {
        draft.keep(over);
    } else {
        std::erase_if(draft.plan.regions,
                      [&](const auto& region) { return kernels.contains(kernelsOf(step_, region)); });
        for (const TensorChoice& choice : choices(draft.plan, kernels)) setHeld(draft.plan, choice.kernel, true);
    }
    return remarked(std::move(draft), over, marked);
}

MarkedPlan MarkerEditor::offload(const MarkedPlan& marked, Range kernels) const {
    BoundPlan plan = offloading(step_, stages_, marked.plan, kernels);
    return whyNotApply(step_, plan, target()).empty() ? MarkedPlan{std::move(plan), marked.markers} : marked;
}

}  // namespace tidemark
