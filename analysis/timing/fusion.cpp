#include "analysis/timing/fusion.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <utility>

#include "analysis/graph/layout.h"
#include "analysis/pricing/roofline.h"
#include "analysis/step/compilation.h"

namespace tidemark {
namespace {

bool isSoftmax(const Kernel& kernel) {
    return kernel.name.find("softmax") != std::string_view::npos && !kernel.outputs.empty();
}

/// The class of the innermost module that has all these kernels.
std::string moduleAround(const Step& step, const std::vector<int>& kernels) {
    const Graph& graph = *step.graph;
    CallId call = step.callOf(kernels.front());
    for (const int kernel : kernels) {
        const OpId op = step.kernels[kernel].op;
        while (op && !graph.calls[call].ops.contains(op.value)) call = graph.calls[call].parent;
    }
    const ModuleCall& module = graph.calls[call];
    return std::string(call == Graph::root ? "the model" : module.type.empty() ? module.path : module.className());
}

/// "LlamaMLP's backward"
std::string placeOfLaunch(const Step& step, const std::vector<int>& members) {
    return moduleAround(step, members) + (step.isForward(members.front()) ? "" : "'s backward");
}

class FusionFinder {
public:
    explicit FusionFinder(const Uses& uses)
        : uses_(uses), step_(uses.step), lifetimes_(uses.schedule.lifetimes), taken_(uses.runs(), 0) {}

    std::vector<Fusion> run() {
        for (int run = 0; run < uses_.runs(); ++run) {
            if (taken_[run] == 0 && isSoftmax(uses_.kernel(run))) considerAttention(run);
        }
        if (!step_.compilation) compareWithCompiled();
        std::ranges::stable_sort(fusions_, std::greater<>(), &Fusion::seconds);
        return std::move(fusions_);
    }

private:
    /// The lifetime that a run makes or changes; -1 if none.
    int resultOf(int run) const {
        if (!uses_.outputs(run).empty()) return uses_.outputs(run).front();
        const auto reads = uses_.reads(run);
        return uses_.kernel(run).writes && !reads.empty() ? reads.front() : -1;
    }

    std::int64_t elementsIn(int lifetime) const {
        return lifetime < 0 ? -1 : elementsOf(uses_.storage(lifetime).shape);
    }

    Fusion& record(FusionKind kind, std::string text, std::vector<int> runs) {
        for (const int run : runs) taken_[run] = 1;
        const auto [entry, isNew] = indexOf_.try_emplace(text, fusions_.size());
        if (isNew) fusions_.push_back({kind, std::move(text)});
        fusions_[entry->second].places.push_back(std::move(runs));
        return fusions_[entry->second];
    }

    /// Follows the scores from a softmax, through element-wise kernels and into backward, as far as matrix products.
    void considerAttention(int softmax) {
        const std::int64_t elements = elementsIn(resultOf(softmax));
        std::set<int> scores;
        std::map<int, Bytes> trafficOf;  // By run.
        std::vector<int> pending{softmax};
        int makers = 0;
        int takers = 0;
        const auto visit = [&](int run, int lifetime) {
            const bool isNew = !trafficOf.contains(run);
            trafficOf[run] += lifetimes_[lifetime].bytes * (uses_.changes(run, lifetime) ? 2 : 1);
            if (uses_.kernel(run).matrixFlops > 0) {
                ++(uses_.maker(lifetime) == run ? makers : takers);
            } else if (isNew && run != softmax) {
                pending.push_back(run);
            }
        };
        while (!pending.empty()) {
            const int run = pending.back();
            pending.pop_back();
            const Kernel& kernel = uses_.kernel(run);
            const bool passesScores = kernel.elementwise || isSoftmax(kernel) || kernel.writes || kernel.reads.empty();
            constexpr std::size_t mostKernels = 64;
            if (!passesScores || taken_[run] != 0 || trafficOf.size() > mostKernels) return;
            for (const std::span<const int> touched : {uses_.reads(run), uses_.outputs(run)}) {
                for (const int lifetime : touched) {
                    if (elementsIn(lifetime) != elements || uses_.maker(lifetime) < 0) continue;
                    if (uses_.neededAfter(lifetime, uses_.runs())) return;
                    if (!scores.insert(lifetime).second) continue;
                    visit(uses_.maker(lifetime), lifetime);
                    for (const int reader : uses_.readers(lifetime)) visit(reader, lifetime);
                }
            }
        }
        if (makers > 0 && takers > 0) recordAttention(scores, trafficOf);
    }

    void recordAttention(const std::set<int>& scores, const std::map<int, Bytes>& trafficOf) {
        std::vector<int> runs;
        for (const auto& [run, bytes] : trafficOf) {
            if (taken_[run] != 0) return;
            runs.push_back(run);
        }
        std::vector<int> kernels;
        for (const int run : runs) kernels.push_back(uses_.schedule.runs[run].kernel);
        Fusion& fusion = record(FusionKind::Attention, "Use fused attention in " + moduleAround(step_, kernels), runs);
        double flops = 0;
        double scoreFlops = 0;
        Bytes moved = 0;
        DType computed = DType::Float32;
        for (const auto& [run, bytes] : trafficOf) {
            const Kernel& kernel = uses_.kernel(run);
            fusion.seconds += kernel.seconds;
            fusion.trafficBytes += std::min(bytes, kernel.bytesMoved);
            moved += kernel.bytesMoved - std::min(bytes, kernel.bytesMoved);
            flops += kernel.matrixFlops;
            if (scoreFlops > 0 || kernel.matrixFlops == 0) continue;
            scoreFlops = kernel.matrixFlops;
            computed = uses_.storage(resultOf(run)).dtype;
        }
        // A fused backward computes the scores again.
        if (uses_.kernel(runs.back()).phase == Phase::Backward) flops += scoreFlops;
        fusion.seconds -=
            secondsFor(step_.setup.device, {.matrixFlops = flops, .engine = Engine::Attention}, computed, moved);
        for (const int lifetime : scores) {
            if (lifetimes_[lifetime].category == Category::Saved) fusion.heldBytes += lifetimes_[lifetime].bytes;
        }
    }

    /// What eager mode spends on an operator's forward or backward, beside its matrix work.
    struct EagerWork {
        std::vector<int> runs;
        double seconds = 0, traffic = 0, held = 0;
        int parts = 0;  ///< The generated kernels among which that is shared.
    };

    /// The gain of each kernel that torch.compile would generate, over the operators that it takes in.
    void compareWithCompiled() {
        Setup setup = step_.setup;
        setup.compile = Compile::Model;
        const Step compiled = buildStep(step_.graph, setup);
        std::map<std::pair<OpId, Phase>, EagerWork> eager;
        const auto workOf = [&](const Kernel& kernel) -> EagerWork& { return eager[{kernel.op, kernel.phase}]; };
        for (int run = 0; run < uses_.runs(); ++run) {
            const Kernel& kernel = uses_.kernel(run);
            if (kernel.matrixFlops > 0 || uses_.schedule.runs[run].repeat || taken_[run] != 0) continue;
            EagerWork& work = workOf(kernel);
            work.runs.push_back(run);
            work.seconds += kernel.seconds;
            work.traffic += static_cast<double>(kernel.bytesMoved);
            for (const int made : uses_.outputs(run)) work.held += heldBytesOf(lifetimes_[made]);
        }
        std::vector<double> held(compiled.kernels.size(), 0);
        for (const Lifetime& lifetime : schedulePlan(compiled, {}).lifetimes) {
            if (heldBytesOf(lifetime) > 0 && compiled.storages[lifetime.storage].creator >= 0)
                held[compiled.storages[lifetime.storage].creator] += heldBytesOf(lifetime);
        }
        for (const Kernel& kernel : compiled.kernels) workOf(kernel).parts += static_cast<int>(kernel.matrixFlops == 0);
        for (const std::vector<int>& members : compiled.compilation->fusions) {
            EagerWork spared;
            for (const int member : members) {
                const Kernel& kernel = compiled.kernels[member];
                EagerWork& work = workOf(kernel);
                spared.seconds += work.seconds / work.parts - kernel.seconds;
                spared.traffic += work.traffic / work.parts - static_cast<double>(kernel.bytesMoved);
                spared.held += work.held / work.parts - held[member];
                std::ranges::move(std::exchange(work.runs, {}), std::back_inserter(spared.runs));
            }
            if (spared.runs.size() < 2 || spared.seconds <= 0) continue;
            std::ranges::sort(spared.runs);
            Fusion& fusion =
                record(FusionKind::Pointwise, "Compile " + placeOfLaunch(compiled, members), std::move(spared.runs));
            fusion.seconds += spared.seconds;
            fusion.trafficBytes += std::llround(std::max(0.0, spared.traffic));
            fusion.heldBytes += std::llround(std::max(0.0, spared.held));
        }
    }

    static double heldBytesOf(const Lifetime& lifetime) {
        return lifetime.category == Category::Saved ? static_cast<double>(lifetime.bytes) : 0;
    }

    const Uses& uses_;
    const Step& step_;
    const std::vector<Lifetime>& lifetimes_;
    std::vector<char> taken_;  ///< By run.
    std::vector<Fusion> fusions_;
    std::map<std::string, int> indexOf_;
};

}  // namespace

std::vector<Fusion> suggestFusions(const Uses& uses) {
    return FusionFinder(uses).run();
}

std::vector<Fusion> generatedKernelsOf(const Uses& uses) {
    const Step& step = uses.step;
    if (!step.compilation) return {};
    std::vector<int> runOf(step.kernels.size(), 0);
    for (int run = 0; run < uses.runs(); ++run) {
        if (!uses.schedule.runs[run].repeat) runOf[uses.schedule.runs[run].kernel] = run;
    }
    std::map<std::string, Fusion> byText;
    for (const std::vector<int>& members : step.compilation->fusions) {
        const std::string text = placeOfLaunch(step, members) + ": " + launchName(step, members.front());
        Fusion& fusion = byText.try_emplace(text, Fusion{.text = text}).first->second;
        std::vector<int>& runs = fusion.places.emplace_back();
        for (const int member : members) {
            runs.push_back(runOf[member]);
            fusion.seconds += step.kernels[member].seconds;
            fusion.trafficBytes += step.kernels[member].bytesMoved;
        }
    }
    std::vector<Fusion> all;
    for (auto& [text, fusion] : byText) all.push_back(std::move(fusion));
    std::ranges::stable_sort(all, std::greater<>(), &Fusion::seconds);
    return all;
}

}  // namespace tidemark
