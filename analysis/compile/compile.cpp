#include "analysis/compile/compile.h"

#include <algorithm>

#include "analysis/compile/joint_graph.h"
#include "analysis/forward/operator_runner.h"
#include "analysis/graph/arguments.h"
#include "analysis/memory/compiled_runs.h"
#include "analysis/ops/rule.h"

namespace tidemark {
namespace {

class StepCompiler {
public:
    StepCompiler(Step& step, Compilation& compilation, const Table<OpId, int>& graphOf)
        : step_(step), compilation_(compilation), graphOf_(graphOf), joint_{step, compilation} {}

    void run() {
        lower();
        findBoundaries();
        deferProducts();
        for (int kernel = 0; kernel < count(); ++kernel)
            joint_.librariesBefore.push_back(
                kernel == 0 ? 0 : joint_.librariesBefore.back() + static_cast<int>(!joint_.isFused(kernel - 1)));
        joint_.librariesBefore.push_back(count());
        partition(joint_);
        fuse(joint_);
        placeTemporaries();
    }

private:
    int count() const { return static_cast<int>(step_.kernels.size()); }
    int graphOf(int kernel) const { return compilation_.of(kernel).graph; }
    /// By its operator, though it may itself run eagerly.
    int graphAround(int kernel) const { return step_.kernels[kernel].op ? graphOf_[step_.kernels[kernel].op] : -1; }

    void lower() {
        compilation_.values.resize(step_.storages.size());
        joint_.readers.resize(step_.storages.size());
        for (int index = 0; index < count(); ++index) {
            const Kernel& kernel = step_.kernels[index];
            // Autograd adds to `.grad`, and calls its hooks, when the graph has returned.
            const bool accumulates = kernel.writes && step_.storages[kernel.writes].role == StorageRole::Gradient;
            const int graph = kernel.phase == Phase::Update || accumulates ? -1 : graphAround(index);
            joint_.traits.push_back(graph < 0 ? KernelTraits() : traitsOf(step_, kernel));
            compilation_.parts.push_back({graph, joint_.traits.back().lowering});
            compilation_.graphs = std::max(compilation_.graphs, graph + 1);
            for (const StorageId read : kernel.reads) joint_.readers[read].push_back(index);
        }
    }

    /// By kernel: the last one of the forward or backward graph that it runs in.
    std::vector<int> graphEnds() const {
        std::vector<int> ends(count());
        for (int kernel = count() - 1, next = -1; kernel >= 0; --kernel) {
            ends[kernel] = kernel;
            if (step_.kernels[kernel].phase == Phase::Update) continue;
            if (next >= 0 && graphAround(next) == graphAround(kernel) &&
                step_.kernels[next].phase == step_.kernels[kernel].phase)
                ends[kernel] = ends[next];
            next = kernel;
        }
        return ends;
    }

    bool staysInGraph(StorageId id, int graphEnd) const {
        const Storage& storage = step_.storages[id];
        const Kernel& maker = step_.kernels[storage.creator];
        if (storage.role != (maker.phase == Phase::Forward ? StorageRole::Activation : StorageRole::Temporary))
            return false;
        if (maker.name == "cat" && argumentAs<Size>(step_.graph->ops[maker.op], cachedInInference) != nullptr)
            return false;
        // Autocast's cache, which holds such casts to the end, is not traced.
        const bool castsWeight =
            maker.name == "_to_copy" && step_.storages[maker.reads.front()].role == StorageRole::Weight;
        return (storage.lastUse <= graphEnd || castsWeight) && std::ranges::all_of(joint_.readers[id], [&](int reader) {
                   return graphOf(reader) == graphOf(storage.creator);
               });
    }

    /// A graph frees its own values at their last use. Its arguments and results last until it returns.
    void findBoundaries() {
        const std::vector<int> ends = graphEnds();
        Table<StorageId, char> returned(step_.storages.size(), 0);
        for (const TensorId output : step_.graph->outputs) {
            if (const StorageId id = step_.storageOf[output]) returned[id] = 1;
        }
        for (const StorageId id : step_.storages.ids()) {
            Storage& storage = step_.storages[id];
            const bool compiled = graphOf(storage.creator) >= 0;
            const bool internal = compiled && returned[id] == 0 && staysInGraph(id, ends[storage.creator]);
            compilation_.values[id].internal = internal;
            if (compiled)
                storage.lastUse = internal ? storage.creator : std::max(storage.lastUse, ends[storage.creator]);
            for (const int reader : joint_.readers[id]) {
                const bool isSave = step_.isForward(storage.creator) && !step_.isForward(reader);
                if (graphOf(reader) >= 0 && !isSave)
                    storage.lastUse = std::max(storage.lastUse, internal ? reader : ends[reader]);
            }
        }
        for (int kernel = 0; kernel < step_.forward.end; ++kernel) {
            const Kernel& work = step_.kernels[kernel];
            const auto isPlain = [&](StorageId id) {
                return compilation_.values[id].internal && step_.storages[id].writers.empty();
            };
            compilation_.parts[kernel].repeatable = step_.isForward(kernel) && !work.outputs.empty() &&
                                                    work.name != channelsLastCopy &&
                                                    std::ranges::all_of(work.outputs, isPlain);
        }
    }

    /// A product that is only added to a weight's gradient becomes one `addmm` with the sum. For a tied embedding that
    /// keeps the gradient of the logits until the end of backward.
    void deferProducts() {
        for (int kernel = step_.backward.begin; kernel < step_.backward.end; ++kernel) {
            const Kernel& sum = step_.kernels[kernel];
            if (sum.name != "add" || sum.phase != Phase::Backward || !joint_.isFused(kernel) || sum.reads.size() != 2)
                continue;
            const Storage& result = step_.storages[sum.outputs.front()];
            if (result.shape.size() != 2 || compilation_.values[sum.outputs.front()].internal) continue;
            StorageId product;
            for (const StorageId read : sum.reads) {
                if (compilation_.values[read].internal && joint_.readers[read].size() == 1 &&
                    step_.kernels[step_.storages[read].creator].name == "mm")
                    product = read;
            }
            if (!product) continue;
            compilation_.values[product].deferred = true;
            compilation_.parts[kernel].lowering = Lowering::Library;
            joint_.traits[kernel] = {};
        }
    }

    /// The buffers that no plan changes are settled once, in the step itself.
    void placeTemporaries() {
        Schedule schedule;
        for (int kernel = 0; kernel < count(); ++kernel) schedule.runs.push_back({kernel});
        for (const StorageId id : step_.storages.ids()) {
            const Storage& storage = step_.storages[id];
            if (storage.role == StorageRole::Activation || storage.creator < 0) continue;
            schedule.lifetimes.push_back({id, Category::Temporaries, storage.bytes, storage.creator, storage.lastUse});
        }
        BufferPlanner buffers(step_, compilation_);
        buffers.place(schedule, {0, count()});
        for (int index = 0; index < std::ssize(schedule.lifetimes); ++index) {
            const Lifetime& lifetime = schedule.lifetimes[index];
            const int overwriter = buffers.overwriterOf(index);
            step_.storages[lifetime.storage].bytes = lifetime.bytes;
            step_.storages[lifetime.storage].lastUse = std::max(lifetime.last, overwriter);
            if (overwriter < 0) continue;
            compilation_.values[lifetime.storage].overwritten = compilation_.parts[overwriter].overwrites = true;
        }
    }

    Step& step_;
    Compilation& compilation_;
    const Table<OpId, int>& graphOf_;
    JointGraph joint_;
};

}  // namespace

bool JointGraph::isReadByLibrary(StorageId storage, Phase phase) const {
    return std::ranges::any_of(readers[storage],
                               [&](int reader) { return step.kernels[reader].phase == phase && !isFused(reader); });
}

void compileStep(Step& step, const Table<OpId, int>& graphOf) {
    auto compilation = std::make_shared<Compilation>();
    StepCompiler(step, *compilation, graphOf).run();
    step.compilation = std::move(compilation);
}

}  // namespace tidemark
