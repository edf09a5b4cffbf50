#include <QTest>
#include <bit>
#include <set>

#include "analysis/support/dice.h"
#include "analysis/tasks/critical_path.h"
#include "analysis/tasks/loops.h"
#include "analysis/tasks/pipeline.h"
#include "analysis/timing/fusion.h"
#include "analysis/timing/utilisation.h"
#include "src/io/devices.h"
#include "tests/support/random_step.h"
#include "tests/support/registry.h"
#include "tests/support/toy_model.h"

namespace tidemark::test {

class TimingTest : public QObject {
    Q_OBJECT

    static EvaluatedStep onRoundDevice(ToyModel& model, TensorId output, Mode mode = Mode::Inference) {
        const Device device{.capacity = 1 << 30,
                            .bytesPerSecond = 1e9,
                            .launchSeconds = 1e-5,
                            .matrixFlopsPerSecond = {{DType::Float32, 1e10}}};
        return EvaluatedStep(buildStep(model.finish(output), {.device = device, .mode = mode}));
    }

    static bool isNear(double value, double expected) { return std::abs(value / expected - 1) < 1e-7; }

private Q_SLOTS:
    void gpuKernelBelowFullBandwidthIsMemoryBound() {
        ToyModel toy(1 << 16);
        const TensorId weights = toy.apply("", "softmax", {toy.linear("scores", toy.input(1024), 1024)});
        const EvaluatedStep model(buildStep(toy.finish(weights), {.device = findDevice("h200")}));
        const Bottlenecks bottlenecks = bottlenecksOf(model.uses, slackOf(buildTaskGraph(model.uses)));
        QCOMPARE(bottlenecks.ops[OpId{0}].bound(), Bound::Compute);
        QCOMPARE(bottlenecks.ops[OpId{1}].bound(), Bound::Memory);
        QCOMPARE(bottlenecks.total.secondsByBound[static_cast<int>(Bound::Stated)], 0.0);
    }

    void eachKernelIsBoundByItsLongestTerm() {
        ToyModel toy(256);
        const TensorId wide = toy.apply("net.act", "gelu", {toy.linear("net.wide", toy.input(256), 256)});
        const EvaluatedStep model = onRoundDevice(toy, toy.apply("", "tanh", {toy.linear("thin", wide, 1)}));
        const Bottlenecks bottlenecks = bottlenecksOf(model.uses, slackOf(buildTaskGraph(model.uses)));
        std::vector<std::string> rows;
        for (const Bottleneck& row : rankBottlenecks(*model.step.graph, bottlenecks, Grouping::Operator))
            rows.push_back(row.name.substr(0, row.name.find(':')) + " " + std::string(labelOf(row.load.bound())));
        QCOMPARE(rows, (std::vector<std::string>{"net.wide compute", "net.act memory", "thin memory", "t6 launch"}));
        const Bottleneck net = rankBottlenecks(*model.step.graph, bottlenecks, Grouping::Module).front();
        QCOMPARE(net.name, "net");
        QVERIFY(isNear(net.load.seconds, 2 * 256.0 * 256 * 256 / 1e10 + 2 * 4 * 256.0 * 256 / 1e9));
        const Utilisation used = utilisationOf(model.step, model.evaluation, bottlenecks.total, 10);
        QVERIFY(isNear(used.compute, 2 * 256.0 * 256 * 257 / 1e10 / model.evaluation.stepSeconds));
        QCOMPARE(std::ranges::max(used.pressure), used.peakCapacity);
    }

    void operatorsAndTypesAddUpToTheStep() {
        for (int seed = 0; seed < 20; ++seed) {
            const EvaluatedStep model = randomStep(seed, 30);
            const Bottlenecks bottlenecks = bottlenecksOf(model.uses, slackOf(buildTaskGraph(model.uses)));
            QCOMPARE(bottlenecks.total.secondsByBound[static_cast<int>(Bound::Stated)], 0.0);
            for (const Grouping grouping : {Grouping::Operator, Grouping::Type}) {
                double seconds = 0;
                for (const Bottleneck& row : rankBottlenecks(*model.step.graph, bottlenecks, grouping))
                    seconds += row.load.seconds;
                QCOMPARE(seconds, model.evaluation.stepSeconds);
            }
        }
    }

    void criticalPathTakesTheSlowerBranchBothWays() {
        ToyModel model;
        const TensorId x = model.linear("in", model.input(64), 64);
        const TensorId quick = model.apply("quick", "tanh", {model.apply("quick", "tanh", {x})});
        const TensorId slow = model.linear("back", model.linear("wide", x, 1024), 64);
        const Step step = buildStep(model.finish(model.apply("", "add", {quick, slow})), measuredSetup());
        std::vector<int> ops;
        for (const Task& task : criticalPathOf(step, schedulePlan(step, {})).tasks) {
            if (task.op && (ops.empty() || ops.back() != task.op.value)) ops.push_back(task.op.value);
        }
        QVERIFY(std::ranges::equal(std::span(ops).first(6), std::array{0, 3, 4, 5, 4, 3}));
        QCOMPARE(ops.back(), 0);
    }

    void cacheHitsAreThoseWithinTheReuseDistance() {
        for (int seed = 0; seed < 40; ++seed) {
            const EvaluatedStep model = randomStep(seed, 20);
            const Bytes cache = 4096 * (1 + seed % 8);
            std::vector<int> touched;
            double read = 0;
            double hit = 0;
            for (int run = 0; run < model.uses.runs(); ++run) {
                for (const int lifetime : model.uses.reads(run)) {
                    const auto previous = std::find(touched.rbegin(), touched.rend(), lifetime);
                    Bytes distance = model.uses.storage(lifetime).bytes;
                    for (const int other : std::set(touched.rbegin(), previous))
                        distance += model.uses.storage(other).bytes;
                    const auto bytes = static_cast<double>(model.uses.bytesRead(run, lifetime));
                    read += bytes;
                    if (previous != touched.rend() && distance <= cache) hit += bytes;
                    touched.push_back(lifetime);
                }
                std::ranges::copy(model.uses.outputs(run), std::back_inserter(touched));
            }
            QCOMPARE(cacheHitShare(model.uses, cache), hit / read);
        }
    }

    void compilingSparesAllButAChainsEnds() {
        for (const auto& [mode, passes] : {std::pair(Mode::Inference, 4), {Mode::Train, 4}}) {
            ToyModel toy(1024);
            TensorId x = toy.linear("in", toy.input(64), 64);
            for (const char* type : {"neg", "tanh", "neg"}) x = toy.apply("act", type, {x});
            const EvaluatedStep model = onRoundDevice(toy, toy.linear("out", x, 64), mode);
            const std::vector<Fusion> fusions = suggestFusions(model.uses);
            const auto forward = std::ranges::find(fusions, "Compile Module", &Fusion::text);
            QVERIFY(forward != fusions.end());
            QCOMPARE(forward->trafficBytes, passes * 1024 * 64 * 4);
            QVERIFY(forward->seconds > 0 && forward->seconds <= static_cast<double>(forward->trafficBytes) / 1e9);
        }
    }

    void aStackIsCarriedAndBranchesAreIndependent() {
        ToyModel toy(8);
        TensorId x = toy.input(16);
        for (const std::string block : {"a", "b", "c", "d"}) {
            std::vector<TensorId> heads;
            for (const char* head : {".q", ".k", ".v"})
                heads.push_back(toy.apply(block, "relu", {toy.linear(block + head, x, 4)}));
            x = toy.linear(block + ".out", toy.apply(block, "cat", heads), 16);
        }
        const EvaluatedStep model = onRoundDevice(toy, x);
        const std::vector<Loop> loops = findLoops(model.step);
        QCOMPARE(loops.size(), 2);
        QVERIFY(loops[0].trips == 4 && !loops[0].independent && !loops[0].sharesWeights);
        QCOMPARE(loops[0].carriedBytes, 8 * 16 * 4);
        QCOMPARE(loops[1].body, "Module, relu");
        QVERIFY(loops[1].trips == 3 && loops[1].occurrences == 4 && loops[1].independent);

        const Pipeline pipeline = splitPipeline(model.uses, 2);
        QCOMPARE(pipeline.stages.front().ops, (Range{0, 16}));
        QCOMPARE(pipeline.stages.front().sentBytes, 8 * 16 * 4);
        QCOMPARE(pipeline.stages.back().weightBytes, model.step.parameterBytes / 2);
        QCOMPARE(splitPipeline(model.uses, 50).stages.size(), 32);
    }

    void pipelineCutsAreTheBestOfAll() {
        Dice dice(1);
        for (int trial = 0; trial < 300; ++trial) {
            const int count = 1 + trial % 10;
            const int parts = dice.between(1, count);
            const double tolerance = trial % 2 == 0 ? 1e-9 : 0.21;
            std::vector<double> seconds(count);
            std::vector<Bytes> traffic(count);
            std::ranges::generate(seconds, [&] { return dice.between(1, 9); });
            std::ranges::generate(traffic, [&] { return dice.below(50); });
            const auto judge = [&](unsigned cuts) {
                std::pair<double, Bytes> cost;
                double part = 0;
                for (int item = 0; item < count; ++item) {
                    cost.first = std::max(cost.first, part += seconds[item]);
                    if ((cuts >> item & 1) == 0) continue;
                    cost.second += traffic[item];
                    part = 0;
                }
                return cost;
            };
            std::set<std::pair<double, Bytes>> all;
            for (unsigned cuts = 0; cuts < 1U << (count - 1); ++cuts) {
                if (std::popcount(cuts) + 1 == parts) all.insert(judge(cuts));
            }
            unsigned chosen = 0;
            for (const int end : balancedCuts(seconds, traffic, parts, tolerance))
                chosen |= end < count ? 1U << (end - 1) : 0;
            const double limit = all.begin()->first * (1 + tolerance);
            QVERIFY(std::popcount(chosen) + 1 == parts && judge(chosen).first <= limit);
            for (const auto& [longest, crossing] : all) QVERIFY(longest > limit || crossing >= judge(chosen).second);
        }
    }
};

TIDEMARK_SUITE(TimingTest)

}  // namespace tidemark::test

#include "timing_test.moc"
