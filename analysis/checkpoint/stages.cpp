#include "analysis/checkpoint/stages.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <unordered_map>

#include "analysis/checkpoint/rules.h"
#include "analysis/graph/blocks.h"
#include "analysis/graph/short_names.h"

namespace tidemark {
namespace {

/// Whether markers stand within this call, rather than around it.
bool opens(const Step& step, const RepeatedLayers& blocks, CallId id) {
    if (id == Graph::root) return true;
    if (step.graph->calls[id].children.empty() || blocks.isBlock(id)) return false;
    return blocks.holdsBlock(id) || 4 * step.calls[id].kernels.size() >= step.forward.size();
}

void collectUnits(const Step& step, const RepeatedLayers& blocks, CallId id, std::vector<CallId>& units) {
    if (!opens(step, blocks, id)) return units.push_back(id);
    for (const CallId child : step.graph->calls[id].children) collectUnits(step, blocks, child, units);
}

bool canRecompute(const Step& step, const std::vector<CallId>& members) {
    return whyNotRecompute(step, members).empty();
}

std::vector<CallId> concatenated(std::vector<CallId> first, const std::vector<CallId>& second) {
    first.insert(first.end(), second.begin(), second.end());
    return first;
}

Stages cutStages(const Step& step) {
    const RepeatedLayers blocks(*step.graph);
    std::vector<CallId> units;
    collectUnits(step, blocks, Graph::root, units);
    Stages stages;
    const auto end = [&] { return stages.empty() ? 0 : stages.back().kernels.end; };
    const auto addCodeUntil = [&](int kernel) {
        if (kernel == end()) return;
        if (stages.empty() || stages.back().recomputable()) stages.push_back({.kernels = {end(), end()}});
        stages.back().kernels.end = kernel;
    };
    for (const CallId unit : units) {
        const Range kernels = step.calls[unit].kernels;
        addCodeUntil(kernels.begin);
        const bool alone = !kernels.empty() && canRecompute(step, {unit});
        if (alone) {
            stages.push_back({.members = {unit}, .kernels = kernels, .isBlock = blocks.isBlock(unit)});
        } else if (!stages.empty() && stages.back().recomputable() &&
                   canRecompute(step, concatenated(stages.back().members, {unit}))) {
            // No marker can stand before a module that only views its input, or changes it in place.
            stages.back().members.push_back(unit);
            stages.back().kernels.end = kernels.end;
        } else {
            addCodeUntil(kernels.end);
        }
    }
    addCodeUntil(step.forward.end);
    return stages;
}

/// Equal for stages that run the same kernels on the same sizes, wired alike.
std::string signatureOf(const Step& step, const Stage& stage) {
    std::string signature = std::to_string(stage.members.size());
    for (int index = stage.kernels.begin; index < stage.kernels.end; ++index) {
        const Kernel& kernel = step.kernels[index];
        signature.append(kernel.name).append(std::to_string(kernel.bytesMoved));
        for (const StorageId read : kernel.reads) {
            const int creator = step.storages[read].creator;
            signature.append(",").append(std::to_string(stage.kernels.contains(creator) ? index - creator : 0));
        }
    }
    return signature;
}

std::string labelOf(const Step& step, const Stage& stage) {
    if (stage.recomputable()) return shortPath(step.graph->calls[stage.members.front()].path);
    const Kernel& last = step.kernels[stage.kernels.end - 1];
    if (!last.op) return "loss";
    const bool makesMask = !last.outputs.empty() && step.storages[last.outputs.front()].dtype == DType::Bool;
    return makesMask ? "mask" : step.graph->ops[last.op].type;
}

/// The outermost call that the members from `first` on make up wholly, and how many members that takes.
std::pair<CallId, std::size_t> widestCall(const Step& step, std::span<const CallId> members) {
    const auto& calls = step.graph->calls;
    CallId widest = members.front();
    const Range ops{calls[widest].ops.begin, calls[members.back()].ops.end};
    while (calls[widest].parent != Graph::root && ops.contains(calls[calls[widest].parent].ops) &&
           calls[calls[widest].parent].ops != calls[widest].ops &&
           calls[calls[widest].parent].cannotRecompute.empty()) {
        widest = calls[widest].parent;
    }
    const auto after =
        std::ranges::find_if(members, [&](CallId member) { return calls[member].ops.begin >= calls[widest].ops.end; });
    return {widest, after - members.begin()};
}

}  // namespace

void placeSavesAndBackward(const Step& step, Stages& stages) {
    // A node's kernels belong to the stage of its operator; one that only makes views goes with the next kernel.
    std::vector<int> kernelsBefore(step.graph->ops.size() + 1, step.forward.end);
    for (int kernel = step.forward.end - 1; kernel >= 0; --kernel) {
        if (const OpId op = step.kernels[kernel].op; op && step.isForward(kernel)) kernelsBefore[op.value] = kernel;
    }
    for (int op = step.graph->ops.count() - 1; op >= 0; --op)
        kernelsBefore[op] = std::min(kernelsBefore[op], kernelsBefore[op + 1]);
    int save = static_cast<int>(step.saves.size());
    const auto position = [&](OpId op, int otherwise) { return op ? kernelsBefore[op.value] : otherwise; };
    for (Stage& stage : std::views::reverse(stages)) {
        stage.saves.end = save;
        while (save > 0 && position(step.saves[save - 1].op, step.forward.end) >= stage.kernels.begin) --save;
        stage.saves.begin = save;
        stage.backward = {step.backward.begin, step.backward.begin};
    }
    for (const Range pass : step.backwardPasses) {
        int kernel = pass.begin;
        for (Stage& stage : std::views::reverse(stages)) {
            const int begin = kernel;
            while (kernel < pass.end && position(step.kernels[kernel].op, pass.begin - 1) >= stage.kernels.begin)
                ++kernel;
            if (stage.backward.empty()) stage.backward = {begin, kernel};
        }
    }
}

std::string shortPath(std::string_view path) {
    std::size_t start = path.rfind('.');
    const auto isNumber = [&](std::size_t dot) {
        return dot + 1 < path.size() && std::isdigit(static_cast<unsigned char>(path[dot + 1])) != 0;
    };
    while (start != std::string_view::npos && start > 0 && isNumber(start)) start = path.rfind('.', start - 1);
    return std::string(path.substr(start + 1));
}

Stages findStages(const Step& step) {
    Stages stages = cutStages(step);
    placeSavesAndBackward(step, stages);
    std::unordered_map<std::string, int> kinds;
    std::map<std::string, int> labelCounts;
    for (std::size_t i = 0; i < stages.size(); ++i) {
        Stage& stage = stages[i];
        stage.label = labelOf(step, stage);
        stage.kind = kinds.emplace(signatureOf(step, stage), static_cast<int>(kinds.size())).first->second;
        stage.joinsPrevious = i > 0 && stage.recomputable() && stages[i - 1].recomputable() &&
                              canRecompute(step, concatenated(stages[i - 1].members, stage.members));
        ++labelCounts[stage.label];
    }
    const ShortNames names(*step.graph);
    for (Stage& stage : stages) {
        if (stage.recomputable() && labelCounts[stage.label] > 1)
            stage.label = names.shorten(step.graph->calls[stage.members.front()].path);
    }
    return stages;
}

std::vector<BoundPlan::Region> regionsOver(const Step& step, const Stages& stages, Range stretch) {
    std::vector<BoundPlan::Region> regions;
    for (int first = stretch.begin; first < stretch.end;) {
        std::vector<CallId> members = stages[first].members;
        for (++first; first < stretch.end && stages[first].joinsPrevious; ++first)
            members = concatenated(std::move(members), stages[first].members);
        if (members.empty()) continue;
        BoundPlan::Region& region = regions.emplace_back();
        for (std::span<const CallId> rest(members); !rest.empty();) {
            const auto [call, taken] = widestCall(step, rest);
            region.members.push_back(call);
            rest = rest.subspan(taken);
        }
    }
    return regions;
}

}  // namespace tidemark
