#include "analysis/checkpoint/description.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <utility>

#include "analysis/checkpoint/plan_draft.h"
#include "analysis/memory/offload.h"
#include "analysis/support/wording.h"

namespace tidemark {
namespace {

/// What people call the work of a kernel.
std::string_view kindOfWork(const Step& step, int index) {
    static const std::set<std::string_view> activations{
        "relu", "gelu", "silu", "tanh", "sigmoid", "mish", "hardswish", "hardsigmoid", "hardtanh", "leaky_relu", "elu"};
    const Kernel& kernel = step.kernels[index];
    const std::string_view op = kernel.op ? std::string_view(step.graph->ops[kernel.op].type) : "loss";
    const std::string_view module = step.graph->calls[step.callOf(index)].className();
    const auto moduleIs = [&](std::string_view word) { return module.find(word) != std::string_view::npos; };
    if (op.ends_with("attention")) return kernel.family == "where" ? "masks" : "attention";
    if (kernel.family == "matmul") return "matrix products";
    if (kernel.family == "conv") return "convolutions";
    if (op.ends_with("_norm") || moduleIs("Norm")) return "norms";
    if (activations.contains(kernel.family) || moduleIs("Activation") || moduleIs("GELU"))
        return "activation functions";
    if (op.starts_with("dropout")) return "dropout";
    if (kernel.family == "_to_copy") return "casts";
    if (kernel.family == "clone" || kernel.family == "cat") return "copies";
    if (op.find("pool") != std::string_view::npos) return "pooling";
    if (op.ends_with("loss")) return "the loss";
    return kernel.elementwise ? "element-wise operators" : "other operators";
}

/// "layers.0–31 and norm". Where that list would be long, a count.
std::string placesOf(const Stages& stages, const std::vector<int>& members) {
    constexpr std::size_t mostNamed = 3;
    std::vector<std::string> runs, names;
    const auto addOnce = [](std::vector<std::string>& items, const std::string& item) {
        if (std::ranges::count(items, item) == 0) items.push_back(item);
    };
    for (std::size_t first = 0, last = 0; first < members.size(); first = ++last) {
        while (last + 1 < members.size() && members[last + 1] == members[last] + 1 &&
               stages[members[last + 1]].isBlock == stages[members[first]].isBlock)
            ++last;
        const std::string &from = stages[members[first]].label, &to = stages[members[last]].label;
        if (const auto numbered = numberedSpan(from, to)) {
            addOnce(runs, *numbered);
        } else if (last - first > 1 && from != to) {
            addOnce(runs, fmt::format("{} to {}", from, to));
        } else {
            for (std::size_t i = first; i <= last; ++i) addOnce(runs, stages[members[i]].label);
        }
    }
    if (runs.size() <= mostNamed) return listed(runs);
    const int blocks = static_cast<int>(std::ranges::count_if(members, [&](int each) { return stages[each].isBlock; }));
    const int others = static_cast<int>(members.size()) - blocks;
    if (blocks > 0) {
        const auto all = std::ranges::count(stages, true, &Stage::isBlock);
        names.push_back(blocks == all ? fmt::format("all {} layers", all)
                                      : fmt::format("{} of the {} layers", blocks, all));
    }
    if (others > 0)
        names.push_back(fmt::format("{} {}part{}", others, blocks > 0 ? "other " : "", others == 1 ? "" : "s") +
                        (blocks > 0 ? "" : " of the model"));
    return listed(names);
}

/// "mostly norms and activation functions"
std::string mainKinds(const std::map<std::string_view, Bytes>& bytesByKind, Bytes total) {
    constexpr std::size_t mostNamed = 3;
    std::vector<std::pair<std::string_view, Bytes>> ranked(bytesByKind.begin(), bytesByKind.end());
    std::ranges::stable_sort(ranked, std::greater(), [](const auto& kind) { return kind.second; });
    std::vector<std::string> names;
    Bytes named = 0;
    for (const auto& [kind, bytes] : ranked) {
        if (names.size() == mostNamed || (named > total / 4 * 3 && bytes < total / 5)) break;
        names.emplace_back(kind);
        named += bytes;
    }
    return (named < total ? "mostly " : "") + listed(names);
}

/// The stages that run again whole, those that do in part, and how much of what the latter save is made again.
class Recomputation {
public:
    Recomputation(const Step& step, const Stages& stages, const BoundPlan& plan, const Schedule& schedule)
        : repeats_(step.forward.end), savedBy_(step.forward.end), inRegion_(step.forward.end) {
        for (const Run& run : schedule.runs)
            if (run.repeat && !run.byCompiler) nested |= ++repeats_[run.kernel] > 1;
        const Table<StorageId, char> needed = neededByBackward(step, {});
        for (const StorageId id : step.storages.ids()) {
            const Storage& storage = step.storages[id];
            if (needed[id] != 0 && step.isForward(storage.creator)) savedBy_[storage.creator] += storage.bytes;
        }
        for (const BoundPlan::Region& region : plan.regions) {
            const Range kernels = kernelsOf(step, region);
            std::fill(inRegion_.begin() + kernels.begin, inRegion_.begin() + kernels.end, 1);
            for (const int kernel : region.kept) inRegion_[kernel] = 0;
        }
        for (int stage = 0; stage < std::ssize(stages); ++stage) add(step, stage, stages[stage].kernels);
    }

    std::vector<int> whole, partly;
    std::vector<int> onTheWay;  ///< They run again, but remake nothing that was saved.
    Bytes saved = 0, remade = 0;
    std::map<std::string_view, Bytes> remadeByKind;
    bool nested = false;

private:
    void add(const Step& step, int stage, Range kernels) {
        Bytes all = 0, again = 0;
        bool runs = false, covered = true;
        for (int kernel = kernels.begin; kernel < kernels.end; ++kernel) {
            all += savedBy_[kernel];
            if (repeats_[kernel] > 0) again += savedBy_[kernel];
            runs |= repeats_[kernel] > 0;
            covered &= inRegion_[kernel] != 0;
        }
        if (!runs) return;
        if (covered) return whole.push_back(stage);
        if (again == 0) return onTheWay.push_back(stage);
        partly.push_back(stage);
        saved += all;
        remade += again;
        for (int kernel = kernels.begin; kernel < kernels.end; ++kernel)
            if (repeats_[kernel] > 0 && savedBy_[kernel] > 0)
                remadeByKind[kindOfWork(step, kernel)] += savedBy_[kernel];
    }

    std::vector<int> repeats_;
    std::vector<Bytes> savedBy_;
    std::vector<char> inRegion_;
};

std::string describeRecomputation(const Step& step, const Stages& stages, const BoundPlan& plan,
                                  const Schedule& schedule) {
    const Recomputation done(step, stages, plan, schedule);
    std::vector<std::string> clauses;
    if (!done.whole.empty()) clauses.push_back(placesOf(stages, done.whole) + " in full");
    if (!done.partly.empty()) {
        const Bytes percent = std::clamp<Bytes>(std::llround(100.0 * done.remade / done.saved), 1, 99);
        clauses.push_back(fmt::format("{}the saved tensors in {} ({})",
                                      done.remade == done.saved ? "" : fmt::format("{}% of ", percent),
                                      placesOf(stages, done.partly), mainKinds(done.remadeByKind, done.remade)));
    }
    if (clauses.empty() && done.onTheWay.empty()) return {};
    if (clauses.empty()) clauses.push_back("part of " + placesOf(stages, done.onTheWay));
    return fmt::format("recomputes {}{}", fmt::join(clauses, ", and "), done.nested ? ", some of it repeatedly" : "");
}

}  // namespace

std::string describe(const Step& step, const Stages& stages, const BoundPlan& plan, const Schedule& schedule) {
    const std::string recomputed = describeRecomputation(step, stages, plan, schedule);
    std::set<int> places;
    for (const Lifetime& life : schedule.lifetimes) {
        if (life.isOffloaded()) places.insert(stageOf(stages, step.storages[life.storage].creator));
    }
    if (places.empty()) return recomputed.empty() ? "recomputes nothing" : recomputed;
    return fmt::format("{}offloads {} from {} to the host", recomputed.empty() ? "" : recomputed + ", and ",
                       formatBytes(offloadedBytes(schedule)), placesOf(stages, {places.begin(), places.end()}));
}

std::string describe(const Step& step, const Stages& stages, const BoundPlan& plan) {
    return describe(step, stages, plan, plan.empty() ? Schedule() : schedulePlan(step, plan));
}

}  // namespace tidemark
