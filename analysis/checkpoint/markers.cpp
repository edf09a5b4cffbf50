// Markers and stretches: reading them off a plan, and the gestures on them.
#include "analysis/checkpoint/markers.h"

#include <algorithm>

#include "analysis/checkpoint/plan_draft.h"
#include "analysis/checkpoint/rules.h"

namespace tidemark {

MarkedPlan MarkerEditor::withMarkers(BoundPlan plan, std::vector<int> markers) const {
    const int count = static_cast<int>(stages_.size());
    std::vector<int> opened(count + 2);
    const auto bar = [&](Range places) {
        if (places.empty()) return;
        ++opened[places.begin];
        --opened[places.end];
    };
    for (const auto& region : plan.regions) {
        const Range over = stagesOver(stages_, kernelsOf(step_, region));
        bar({over.begin + 1, over.end});
    }
    if (!plan.dropped.empty()) {
        const Crossings crossings(step_, stages_);
        for (const int kernel : plan.dropped) bar(crossings.placesOf(kernel));
    }
    for (int place = 1; place < count; ++place) opened[place] += opened[place - 1];
    std::erase_if(markers, [&](int marker) { return marker <= 0 || marker >= count || opened[marker] > 0; });
    std::ranges::sort(markers);
    markers.erase(std::ranges::unique(markers).begin(), markers.end());
    return {std::move(plan), std::move(markers)};
}

MarkedPlan MarkerEditor::mark(BoundPlan plan) const {
    std::vector<int> markers;
    for (const auto& region : plan.regions) {
        const Range kernels = kernelsOf(step_, region), over = stagesOver(stages_, kernels);
        if (over.size() > 1 || kernels == kernelsOf(stages_, over))
            markers.insert(markers.end(), {over.begin, over.end});
    }
    const auto isKept = [&](int stage) { return treatmentOf(plan, {stage, stage + 1}) == Treatment::Kept; };
    for (int place = 1; place < std::ssize(stages_); ++place) {
        const Stage &before = stages_[place - 1], &after = stages_[place];
        if (isKept(place - 1) != isKept(place) ||
            (before.kind == after.kind &&
             transposed(step_, plan, before, after) != transposed(step_, plan, after, after)))
            markers.push_back(place);
    }
    return withMarkers(std::move(plan), std::move(markers));
}

Treatment MarkerEditor::treatmentOf(const BoundPlan& plan, Range stretch) const {
    const Range kernels = kernelsOf(stages_, stretch);
    const auto dropped = std::ranges::lower_bound(plan.dropped, kernels.begin);
    if (dropped != plan.dropped.end() && *dropped < kernels.end) return Treatment::Partly;
    std::vector<Range> outermost;
    for (const auto& region : plan.regions) {
        const Range covered = kernelsOf(step_, region);
        if (!covered.overlaps(kernels) || (!outermost.empty() && outermost.back().contains(covered))) continue;
        if (!region.kept.empty()) return Treatment::Partly;
        outermost.push_back(covered);
    }
    if (outermost.empty()) return Treatment::Kept;
    const auto whole = limiter_.withoutSpans(regionsOver(step_, stages_, stretch));
    const auto kernelsOfRegion = [&](const auto& region) { return kernelsOf(step_, region); };
    return outermost.front().contains(kernels) || std::ranges::equal(outermost, whole, {}, {}, kernelsOfRegion)
               ? Treatment::Recomputed
               : Treatment::Partly;
}

std::vector<Stretch> MarkerEditor::stretches(const MarkedPlan& marked) const {
    std::vector<Stretch> all;
    for (int stage = 0; stage < stages_.size(); stage = all.back().stages.end) {
        const Range stretch = stretchAt(marked, stage);
        all.push_back({stretch, treatmentOf(marked.plan, stretch)});
    }
    return all;
}

Range MarkerEditor::stretchAt(const MarkedPlan& marked, int stage) const {
    const auto next = std::ranges::upper_bound(marked.markers, stage);
    return {next == marked.markers.begin() ? 0 : next[-1],
            next == marked.markers.end() ? static_cast<int>(stages_.size()) : *next};
}

BoundPlan MarkerEditor::within(const BoundPlan& plan, std::span<const int> stages) const {
    const auto touches = [&](Range kernels) {
        const Range over = stagesOver(stages_, kernels);
        const auto first = std::ranges::lower_bound(stages, over.begin);
        return first != stages.end() && *first < over.end;
    };
    BoundPlan part = plan;
    std::erase_if(part.regions, [&](const auto& region) { return !touches(kernelsOf(step_, region)); });
    std::erase_if(part.dropped, [&](int kernel) { return !touches({kernel, kernel + 1}); });
    return part;
}

MarkedPlan MarkerEditor::limited(const MarkedPlan& marked) const {
    BoundPlan plan = limiter_.limit(marked.plan);
    return plan == marked.plan ? marked : mark(std::move(plan));
}

PlanDraft MarkerEditor::draftOf(const MarkedPlan& marked) const {
    return {step_, stages_, target(), marked.plan};
}

MarkedPlan MarkerEditor::settled(PlanDraft draft, const std::vector<int>& markers, Range touched,
                                 const MarkedPlan& before) const {
    normalize(step_, draft.plan);
    draft.holdAt(markers, {stretchAt(before, touched.begin).begin, stretchAt(before, touched.end - 1).end});
    BoundPlan plan = limiter_.limitEdit(std::move(draft.plan), before.plan);
    return whyNotApply(step_, plan).empty() ? withMarkers(std::move(plan), markers) : before;
}

MarkedPlan MarkerEditor::move(const MarkedPlan& marked, int from, int to) const {
    to = std::clamp<int>(to, 0, stages_.size());
    if (to == from) return marked;
    const Range passed{std::min(from, to), std::max(from, to)};
    const Range growing = from == 0 ? Range{} : stretchAt(marked, to > from ? from - 1 : from);
    const Range grown{std::min(growing.begin, to), std::max(growing.end, to)};

    PlanDraft draft = draftOf(marked);
    switch (from == 0 ? Treatment::Recomputed : treatmentOf(marked.plan, growing)) {
        case Treatment::Kept:
            draft.keep(passed);
            break;
        case Treatment::Partly:
            draft.imitate(growing, passed);
            break;
        case Treatment::Recomputed:
            draft.recompute(grown);
    }
    std::vector<int> markers = marked.markers;
    std::erase_if(markers, [&](int marker) { return passed.begin <= marker && marker <= passed.end; });
    markers.insert(std::ranges::lower_bound(markers, to), to);
    return settled(std::move(draft), markers, grown, marked);
}

MarkedPlan MarkerEditor::add(const MarkedPlan& marked, int marker) const {
    if (marker <= 0 || marker >= stages_.size() || std::ranges::binary_search(marked.markers, marker)) return marked;
    const Range stretch = stretchAt(marked, marker);
    PlanDraft draft = draftOf(marked);
    if (withMarkers(marked.plan, {marker}).markers.empty())
        draft.cutAt(marker);
    else if (!regionsOver(step_, stages_, {stretch.begin, marker}).empty())
        draft.recompute({stretch.begin, marker});
    std::vector<int> markers = marked.markers;
    markers.insert(std::ranges::lower_bound(markers, marker), marker);
    return settled(std::move(draft), markers, stretch, marked);
}

MarkedPlan MarkerEditor::remove(const MarkedPlan& marked, int marker) const {
    if (!std::ranges::binary_search(marked.markers, marker)) return marked;
    const Range before = stretchAt(marked, marker - 1), after = stretchAt(marked, marker);
    if (treatmentOf(marked.plan, before) != Treatment::Partly || treatmentOf(marked.plan, after) != Treatment::Partly)
        return move(marked, marker, before.begin);
    PlanDraft draft = draftOf(marked);
    draft.releaseAt(marker, {before.begin, after.end});
    std::vector<int> markers = marked.markers;
    std::erase(markers, marker);
    return settled(std::move(draft), markers, {before.begin, after.end}, marked);
}

MarkedPlan MarkerEditor::toggle(const MarkedPlan& marked, Range stretch) const {
    PlanDraft draft = draftOf(marked);
    if (treatmentOf(marked.plan, stretch) == Treatment::Recomputed || regionsOver(step_, stages_, stretch).empty())
        draft.keep(stretch);
    else
        draft.recompute(stretch);
    return settled(std::move(draft), marked.markers, stretch, marked);
}

}  // namespace tidemark
