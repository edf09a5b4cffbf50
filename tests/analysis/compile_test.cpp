#include <QTest>

#include "analysis/checkpoint/frontier.h"
#include "analysis/checkpoint/rules.h"
#include "analysis/memory/compiled_runs.h"
#include "analysis/passes/verifier.h"
#include "analysis/step/compilation.h"
#include "analysis/support/dice.h"
#include "analysis/support/error.h"
#include "src/io/model_file.h"
#include "src/io/plan_file.h"
#include "src/io/project/opening.h"
#include "src/io/setup_options.h"
#include "tests/support/random_step.h"
#include "tests/support/registry.h"
#include "tests/support/toy_model.h"

namespace tidemark::test {

class CompileTest : public QObject {
    Q_OBJECT

    static constexpr Bytes matrixBytes = Bytes{1024} * 64 * 4;

    static Step compiledStep(std::shared_ptr<const Graph> graph, Setup setup = measuredSetup()) {
        setup.compile = Compile::Model;
        return buildStep(std::move(graph), setup);
    }

    static Step llama(const SetupOptions& options) {
        return buildStep(readModel(sourceFile("resources/samples/llama_small.pt2")), parseSetup(options));
    }

    static Bytes heldBytes(const Step& step, const BoundPlan& plan = {}) {
        Bytes bytes = 0;
        for (const Lifetime& lifetime : schedulePlan(step, plan).lifetimes) {
            const bool made = step.storages[lifetime.storage].role == StorageRole::Activation;
            if (made && lifetime.category == Category::Saved) bytes += lifetime.bytes;
        }
        return bytes;
    }

    /// Follows each library kernel's operands back through the values that have no memory, and names a buffer that is
    /// gone by then. One that the reader overwrites ends a run early.
    static QString firstStaleRead(const Uses& uses) {
        const std::vector<Lifetime>& lifetimes = uses.schedule.lifetimes;
        for (int run = 0; run < uses.runs(); ++run) {
            const auto hasMemory = [&](int lifetime) { return lifetimes[lifetime].bytes > 0; };
            if (std::ranges::none_of(uses.outputs(run), hasMemory)) continue;
            const bool generated = compiledPart(uses.step, uses.schedule.runs[run].kernel).isFused();
            std::vector<int> operands(uses.reads(run).begin(), uses.reads(run).end());
            while (!operands.empty()) {
                const int operand = operands.back();
                operands.pop_back();
                const bool deferred = uses.step.compilation->of(lifetimes[operand].storage).deferred;
                const bool stale = hasMemory(operand) ? lifetimes[operand].last < run - static_cast<int>(generated)
                                                      : !generated && !deferred;
                if (stale)
                    return QString::fromStdString(uses.label(run) + " reads " +
                                                  uses.step.label(lifetimes[operand].storage));
                if (!hasMemory(operand))
                    std::ranges::copy(uses.reads(uses.maker(operand)), std::back_inserter(operands));
            }
        }
        return {};
    }

private slots:
    void aChainBetweenProductsIsOneKernelAndSavesItsEnds() {
        ToyModel toy(1024);
        TensorId x = toy.linear("in", toy.input(64), 64);
        for (const char* type : {"gelu", "tanh", "silu"}) x = toy.apply("act", type, {x});
        const auto graph = toy.finish(toy.linear("out", x, 64));
        const Step eager = buildStep(graph, measuredSetup()), step = compiledStep(graph);
        QCOMPARE(launchName(step, 1), "fused gelu, tanh, silu");
        QCOMPARE(step.kernels[1].bytesMoved + step.kernels[2].bytesMoved + step.kernels[3].bytesMoved, 2 * matrixBytes);
        QCOMPARE(heldBytes(eager), 3 * matrixBytes);
        QCOMPARE(heldBytes(step), 2 * matrixBytes);
        QCOMPARE(evaluate(step, BoundPlan()).recomputedSeconds, 0);
        const Setup onGpu{.device = findDevice("a100"), .optimizer = Optimizer::None};
        QVERIFY(evaluate(compiledStep(graph, onGpu), BoundPlan()).stepSeconds <
                evaluate(buildStep(graph, onGpu), BoundPlan()).stepSeconds);
        QCOMPARE(heldBytes(step, bindPlan(step, {.drop = {{{"act"}, "silu"}}})), matrixBytes);
    }

    void droppingAResultCostsAllThatIsComputedOnTheWayToIt() {
        const auto costAfter = [](const char* function) {
            ToyModel toy(1024);
            const TensorId x = toy.apply("act", function, {toy.linear("in", toy.input(64), 64)});
            const Step step = compiledStep(toy.finish(toy.linear("out", toy.apply("act", "neg", {x}), 64)));
            return evaluate(step, bindPlan(step, {.drop = {{{"act"}, "neg"}}})).recomputedSeconds;
        };
        QVERIFY(costAfter("abs") > 0);
        QVERIFY(costAfter("erf") > costAfter("abs"));
    }

    void inPlaceOperatorsAndMasksHaveNamesOfTheirOwn() {
        ToyModel toy(1024);
        const TensorId x = toy.apply("act", "relu_", {toy.linear("in", toy.input(64), 64)});
        const Step step = compiledStep(toy.finish(toy.linear("out", toy.apply("noise", "dropout", {x}), 64)));
        QCOMPARE(heldBytes(step), 2 * matrixBytes + matrixBytes / 4);
        Plan plan{.drop = {{{"noise"}, "dropout"}}};
        QCOMPARE(heldBytes(step, bindPlan(step, plan)), matrixBytes + matrixBytes / 4);
        plan.drop.insert(plan.drop.end(), {{{"noise"}, "dropout_mask"}, {{"act"}, "relu"}, {{"in"}, "matmul"}});
        QCOMPARE(heldBytes(step, bindPlan(step, plan)), 0);
    }

    void noKernelReadsAFreedBuffer() {
        for (int seed = 0; seed < 150; ++seed) {
            const EvaluatedStep eager = randomStep(seed, 30);
            const auto isOverwritten = [&](const Save& save) {
                const auto isLater = [&](int writer) { return writer >= save.after && eager.step.isForward(writer); };
                return !save.use.empty() && std::ranges::any_of(eager.step.storages[save.storage].writers, isLater);
            };
            if (std::ranges::any_of(eager.step.saves, isOverwritten)) continue;  // Autograd would raise.
            Step step = compiledStep(eager.step.graph, eager.step.setup);
            QCOMPARE(QString::fromStdString(faultIn(step)), "");
            Dice dice(seed);
            BoundPlan plan;
            for (int kernel = 0; kernel < step.forward.end; ++kernel) {
                if (dice.chance(seed % 3 * 0.4) && whyNotDrop(step, kernel).empty()) plan.dropped.push_back(kernel);
            }
            const EvaluatedStep compiled(std::move(step), plan);
            QVERIFY2(firstStaleRead(compiled.uses).isEmpty(),
                     qPrintable(QString::number(seed) + ": " + firstStaleRead(compiled.uses)));
        }
    }

    void theFrontierIsWhatTheSimulatorGives() {
        for (const char* compile : {"model", "layers"}) {
            const Step step = llama({{"compile", compile}, {"optimizer", "none"}, {"dim", "batch=8"}});
            const Frontier frontier = searchFrontier(step, findStages(step));
            QVERIFY(frontier.points.back().plan.empty());
            QVERIFY(2 * frontier.points.front().peakBytes < frontier.points.back().peakBytes);
            for (std::size_t index = 0; index < frontier.points.size(); index += 10) {
                const FrontierPoint& point = frontier.points[index];
                const EvaluatedStep planned(step, bindPlan(step, namePlan(step, point.plan)));
                QCOMPARE(planned.evaluation.peakBytes, point.peakBytes);
                QCOMPARE(planned.evaluation.stepSeconds, point.stepSeconds);
                QCOMPARE(firstStaleRead(planned.uses), "");
                const BoundPlan written = bindPlan(step, namePlan(step, withAssumedDrops(step, point.plan)));
                QCOMPARE(evaluate(step, written).peakBytes, point.peakBytes);
                QCOMPARE(evaluate(step, written).stepSeconds, point.stepSeconds);
            }
        }
    }

    void eachLayerIsAGraphAndTheRestIsBeyondPlans() {
        const Step step = llama({{"compile", "layers"}});
        const Stages stages = findStages(step);
        QCOMPARE(step.compilation->graphs, std::ranges::count_if(stages, &Stage::isBlock));
        QVERIFY(QString::fromStdString(whyNotRecompute(step, {&Graph::root, 1})).contains("within a compiled layer"));
        QVERIFY(QString::fromStdString(whyNotOffload(step)).contains("compiled"));
        ToyModel toy;
        Setup setup = measuredSetup();
        setup.compile = Compile::Layers;
        QVERIFY_THROWS_EXCEPTION(InputError, buildStep(toy.finish(toy.linear("only", toy.input(8), 8)), setup));
    }

    void aKernelThatIsNamedForAnEagerStepIsTheSameWhenCompiled() {
        const Step step = llama({{"compile", "layers"}});
        const auto keeping = [&](const KernelRef& kept) { return bindPlan(step, {{{{{"model.layers.0"}}, {kept}}}}); };
        const BoundPlan plan = keeping({{"model.layers.0"}, "matmul", 2});
        QVERIFY(plan == keeping({{"model.layers.0.self_attn.v_proj"}, "matmul", 0, true}));
        QVERIFY_THROWS_EXCEPTION(InputError, keeping({{"model.layers.0"}, "matmul", 0, true}));
    }

    void storedCompiledPlansOpenWhole() {
        const Opened project = openFile({sourceFile("tests/fixtures/projects/version4.tidemark")});
        const Step& step = project.step();
        QVERIFY(project.leftOut.empty() && step.compilation && step.pipeline && step.setup.tensorParallel == 2);
        QVERIFY(!project.plan.dropped.empty());
        QVERIFY(readPlan(sourceFile("tests/fixtures/projects/version3.plan.json"), step) == project.plan);
    }

    void aGraphReturnsAllItsGradientsAtOnce() {
        const auto addedByAccumulation = [](const char* compile) {
            const auto peakOf = [&](const char* count) {
                const Step step = llama({{"compile", compile},
                                         {"optimizer", "none"},
                                         {"dim", "batch=1"},
                                         {"dim", "sequence=8"},
                                         {"accumulate", count}});
                return static_cast<double>(evaluate(step, BoundPlan()).peakBytes) /
                       static_cast<double>(step.parameterBytes);
            };
            return peakOf("2") - peakOf("1");
        };
        QVERIFY(addedByAccumulation("model") > 0.95);
        QVERIFY(addedByAccumulation("layers") < 0.3);
    }
};

TIDEMARK_SUITE(CompileTest)

}  // namespace tidemark::test

#include "compile_test.moc"
