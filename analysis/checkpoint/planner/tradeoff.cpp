#include "analysis/checkpoint/planner/tradeoff.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <unordered_map>

#include "analysis/checkpoint/planner/min_cut.h"
#include "analysis/memory/replay.h"

namespace tidemark {
namespace {

/// A needed item is cut off from its maker by holding it; a repeated kernel is cut off from the sink by its time.
Tradeoff solveAt(const HoldProblem& problem, double price) {
    const int kernels = static_cast<int>(problem.seconds.size());
    const auto kernelNode = [](int kernel) { return kernel < 0 ? MinCut::sink : 2 + kernel; };
    const auto itemNode = [&](int item) { return problem.items[item].saved ? MinCut::source : 2 + kernels + item; };
    MinCut cut(2 + kernels + static_cast<int>(problem.items.size()));
    for (const auto& [kernel, item] : problem.reading) {
        if (!problem.items[item].saved) cut.addEdge(kernelNode(kernel), itemNode(item), INFINITY);
    }
    for (int item = 0; item < std::ssize(problem.items); ++item) {
        cut.addEdge(itemNode(item), kernelNode(problem.items[item].maker),
                    price * static_cast<double>(problem.items[item].bytes));
    }
    for (int kernel = 0; kernel < kernels; ++kernel)
        cut.addEdge(kernelNode(kernel), MinCut::sink, problem.seconds[kernel]);
    cut.solve();

    Tradeoff best{price};
    for (int kernel = 0; kernel < kernels; ++kernel) {
        if (!cut.withSource(kernelNode(kernel))) continue;
        best.repeated.push_back(kernel);
        best.seconds += problem.seconds[kernel];
    }
    for (int item = 0; item < std::ssize(problem.items); ++item) {
        if (cut.withSource(itemNode(item)) && !cut.withSource(kernelNode(problem.items[item].maker)))
            best.held += problem.items[item].bytes;
    }
    return best;
}

/// Between two known choices, the price at which they tie either finds a better one or proves that there is none.
std::vector<Tradeoff> traceCurve(const HoldProblem& problem, int most) {
    const double dearerThanAll = std::accumulate(problem.seconds.begin(), problem.seconds.end(), 1e-12);
    std::vector<Tradeoff> curve{solveAt(problem, 0), solveAt(problem, dearerThanAll)};
    while (std::ssize(curve) < most) {
        std::size_t widest = 0;
        double widestDoubt = 0;
        double tie = 0;
        for (std::size_t i = 1; i < curve.size(); ++i) {
            const Tradeoff& a = curve[i - 1];
            const Tradeoff& b = curve[i];
            if (a.held <= b.held) continue;
            const auto saving = static_cast<double>(a.held - b.held);
            const double price = (b.seconds - a.seconds) / saving;
            if (price <= a.price * (1 + 1e-9) || price >= b.price * (1 - 1e-9)) continue;
            // How far the true curve may lie below the chord, in seconds.
            const double doubt = saving * (price - a.price) * (b.price - price) / (b.price - a.price);
            if (doubt > widestDoubt) std::tie(widest, widestDoubt, tie) = std::tuple(i, doubt, price);
        }
        if (widest == 0) break;
        curve.insert(curve.begin() + static_cast<std::ptrdiff_t>(widest), solveAt(problem, tie));
    }
    return curve;
}

}  // namespace

HoldProblem holdProblem(const Step& step, Range kernels, std::span<const Save> saves,
                        const std::function<bool(int)>& canRepeat, const std::function<bool(StorageId)>& isFree) {
    HoldProblem problem;
    std::unordered_map<int, int> itemOf;
    const auto item = [&](StorageId id) {
        const Storage& storage = step.storages[id];
        if (storage.role != StorageRole::Activation || isFree(id)) return -1;
        const auto [entry, fresh] = itemOf.try_emplace(id.value, static_cast<int>(problem.items.size()));
        const bool remade = fresh && kernels.contains(storage.creator) && canRepeat(storage.creator);
        if (fresh) problem.items.push_back({storage.bytes, remade ? storage.creator - kernels.begin : -1});
        return entry->second;
    };
    problem.seconds.resize(kernels.size());
    for (int kernel = kernels.begin; kernel < kernels.end; ++kernel) {
        if (step.kernels[kernel].outputs.empty() || !canRepeat(kernel)) continue;
        forKernelAndWriters(step, kernel, [&](int part) {
            problem.seconds[kernel - kernels.begin] += step.kernels[part].seconds;
            for (const StorageId read : step.kernels[part].reads) {
                // What is overwritten later is not the item that backward needs. Calling it free keeps bounds valid.
                const std::vector<int>& writers = step.storages[read].writers;
                if (step.storages[read].creator == kernel || (!writers.empty() && writers.back() > part)) continue;
                if (const int needed = item(read); needed >= 0)
                    problem.reading.emplace_back(kernel - kernels.begin, needed);
            }
        });
    }
    for (const Save& save : saves) {
        if (const int saved = save.use.empty() ? -1 : item(save.storage); saved >= 0) problem.items[saved].saved = true;
    }
    return problem;
}

const std::vector<Tradeoff>& Tradeoffs::of(HoldProblem problem, int most) {
    std::unique_lock lock(mutex_);
    auto& known = *entries_.try_emplace({most, std::move(problem)}).first;
    lock.unlock();
    std::call_once(known.second.once, [&] { known.second.curve = traceCurve(known.first.second, most); });
    return known.second.curve;
}

}  // namespace tidemark
