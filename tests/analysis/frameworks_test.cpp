#include <QTest>

#include "analysis/advice/advice.h"
#include "analysis/passes/passes.h"
#include "analysis/passes/verifier.h"
#include "analysis/support/dice.h"
#include "src/io/model_file.h"
#include "src/io/setup_options.h"
#include "src/io/snippet.h"
#include "tests/support/refusal.h"
#include "tests/support/registry.h"
#include "tests/support/toy_model.h"

namespace tidemark::test {

class FrameworksTest : public QObject {
    Q_OBJECT

    static std::shared_ptr<const Graph> sample(const std::string& name) {
        return readModel(sourceFile("resources/samples/" + name + ".pt2"));
    }
    static Step small(const SetupOptions& options) { return buildStep(sample("llama_small"), parseSetup(options)); }
    static Bytes peakOf(const Step& step) { return evaluate(step, BoundPlan()).peakBytes; }
    static std::int64_t runsOf(const Step& step, std::string_view kernel) {
        return std::ranges::count(step.kernels, kernel, &Kernel::name);
    }

    /// Liger's benchmark of a Llama MLP in bfloat16, in MiB. It also holds the upstream gradient and the result.
    static double mlpPeak(std::int64_t tokens, const char* kernels) {
        ToyModel model(tokens);
        const TensorId x = model.linear("before", model.input(1), 4096);
        const TensorId gate = model.apply("act", "silu", {model.linear("gate", x, 11008)});
        const TensorId gated = model.apply("", "mul", {gate, model.linear("up", x, 11008)});
        const Setup setup = parseSetup({{"precision", "bf16"}, {"optimizer", "none"}, {"kernels", kernels}});
        const Step step = buildStep(model.finish(model.linear("down", gated, 4096)), setup);
        return static_cast<double>(peakOf(step)) / 0x1p20;
    }

private Q_SLOTS:
    void optionsThatAreGivenWinOverTheRecipeInAnyOrder() {
        QVERIFY(parseSetup({{"recipe", "trainer"}}).optimizer == Optimizer::AdamWFused);
        const Setup setup = parseSetup({{"outputs", "held"}, {"optimizer", "sgd"}, {"recipe", "Trainer"}});
        QVERIFY(setup.optimizer == Optimizer::Sgd && setup.outputs == Outputs::Held);
        QVERIFY(setup.clipping == Clipping::TotalNorm);
        QVERIFY(parseSetup(optionsOf(setup)) == setup);
        QVERIFY(parseSetup({{"ranks", "8"}, {"recipe", "torchtitan"}}).sharding == Sharding::Zero3);
    }

    void anotherRecipeTakesBackOnlyWhatTheFirstSet() {
        const Setup titan = parseSetup({{"recipe", "torchtitan"}, {"optimizer", "adafactor"}});
        QVERIFY(parseSetup({{"recipe", "plain"}}, titan) == parseSetup({{"optimizer", "adafactor"}}));
    }

    void theTrainerKeepsFloat32StateForEmbeddings() {
        const Step plain = small({{"optimizer", "adamw-8bit"}});
        const auto table = std::ranges::find(plain.graph->ops, "embedding", &Op::type)->inputs[0];
        const std::int64_t elements = elementsOf(plain.shapes[table]);
        const Step trainer = small({{"recipe", "trainer"}, {"optimizer", "adamw-8bit"}});
        QCOMPARE(trainer.modelStateBytes - plain.modelStateBytes, 2 * (3 * elements - elements / 64));
    }

    /// DeepSpeed's own estimator: 2 bytes a weight, and 2 + 12 for its share, with float32 gradients in the update.
    void deepSpeedHasMastersAndABucket() {
        const Step step = buildStep(sample("llama3_8b"), parseSetup({{"recipe", "deepspeed"}, {"ranks", "8"}}));
        const auto weights = static_cast<double>(step.graph->parameterElements());
        QVERIFY(std::abs(static_cast<double>(step.modelStateBytes) / weights - (2 + 14.0 / 8)) < 0.001);
        QCOMPARE(std::ranges::find(step.storages, "DeepSpeed's bucket", &Storage::note)->bytes, 1'000'000'000);
    }

    void clippingReadsEachGradientTwiceAndRulesOutAnUpdateInBackward() {
        const Step clipped = small({{"clip", "norm"}});
        const auto moved = [&](std::string_view name) {
            return std::ranges::find(clipped.kernels, name, &Kernel::name)->bytesMoved / clipped.parameterBytes;
        };
        QCOMPARE(moved("_foreach_norm") + moved("_foreach_mul_"), 3);
        VERIFY_REFUSED(small({{"clip", "norm"}, {"update", "in-backward"}}), "turn clipping off");
    }

    void kernelsAreFoundByStructure() {
        const Step step = buildStep(sample("llama3_8b"), parseSetup({{"kernels", "Liger"}}));
        QCOMPARE(runsOf(step, "liger_rms_norm"), 2 * 32 + 1);
        QCOMPARE(runsOf(step, "liger_rope"), 2 * 2 * 32);
        QCOMPARE(runsOf(step, "liger_swiglu"), 32);
        QCOMPARE(runsOf(step, "rsqrt") + runsOf(step, "silu") + runsOf(step, "_log_softmax"), 0);
        const Step gpt2 = buildStep(sample("gpt2_small"), parseSetup({{"kernels", "liger"}}));
        QVERIFY(gpt2.assumptions.back().find("rms-norm or rope or swiglu") != std::string::npos);
        VERIFY_REFUSED(buildStep(sample("resnet50"), parseSetup({{"kernels", "rope"}})), "no operators that rope");
        VERIFY_REFUSED(parseSetup({{"kernels", "rope, flash"}}), "flash' is not one of");
        VERIFY_REFUSED(small({{"kernels", "liger"}, {"loss-chunks", "4"}}), "turn loss chunks off");
    }

    /// Liger Kernel's benchmark data (commit 2120862), on an A100: 6,372 and 4,474 MiB at 32,768 tokens, and 3,452 and
    /// 2,546 at 16,384. Its harness retains the graph, which only the plain MLP pays for.
    void theFusedMlpGrowsAsLigerMeasured() {
        constexpr double upstreamAndResult = 2 * 128;
        const double growth = mlpPeak(32768, "swiglu") - mlpPeak(16384, "swiglu");
        QVERIFY2(std::abs((growth + upstreamAndResult) / (4474.25 - 2546.25) - 1) < 0.1,
                 qPrintable(QString::number(growth)));
        QVERIFY(mlpPeak(32768, "swiglu") < mlpPeak(32768, "none"));
    }

    void aPlanWithFusedLayersIsPastedAsPlainCheckpoints() {
        const Step step = small({{"kernels", "liger"}});
        const Frontier frontier = searchFrontier(step, findStages(step));
        const std::string code = applySnippet(Simulation(baselineOf(step), frontier.points.front().plan), "plan.json");
        QVERIFY(code.starts_with("# The model must run Liger") && code.find("tidemark.apply") == std::string::npos);
    }

    void quantisedExpertsTakeAQuarter() {
        const auto graph = sample("olmoe");
        const SetupOptions options{{"freeze", "experts"}, {"other-weights", "as-trained"}};
        const Step whole = buildStep(graph, parseSetup(options));
        const Step packed = buildStep(graph, parseSetup({{"frozen-weights", "4bit-double"}}, whole.setup));
        const std::int64_t experts = std::int64_t{16} * 64 * 3 * 2048 * 1024;
        // QLoRA's figure for double quantisation is 4.127 bits a weight.
        const double bits = 16 - 8.0 * static_cast<double>(whole.parameterBytes - packed.parameterBytes) / experts;
        QVERIFY(std::abs(bits - 4.127) < 0.001);
        QCOMPARE(evaluate(packed, BoundPlan()).forwardFlops, evaluate(whole, BoundPlan()).forwardFlops);
        QCOMPARE(faultIn(packed), "");
    }

    void adviceOffersKernels() {
        const std::vector<Advice> lines = advise(Simulation(baselineOf(small({{"dim", "batch=64"}}))));
        for (const char* title : {"Liger's kernels", "RMSNorm kernel", "Linear cross-entropy kernel"})
            QVERIFY2(std::ranges::count(lines, title, &Advice::title) == 1, title);
    }

    void anyMixOfOptionsGivesASoundStepOrARefusal() {
        const auto graph = sample("llama_small");
        Dice dice(16);
        int built = 0;
        for (int round = 0; round < 150; ++round) {
            SetupOptions options{{"freeze", "mlp"}};
            for (const SetupOption& option : setupOptions()) {
                if (option.choices.empty() || dice.below(2) == 0) continue;
                options.emplace_back(option.name, option.choices[dice.below(std::ssize(option.choices))].name);
            }
            if (dice.below(3) == 0) options.emplace_back("accumulate", "2");
            if (gives(options, "shard") && parseSetup(options).sharding != Sharding::None)
                options.emplace_back("ranks", "4");
            const Setup setup = parseSetup(options);
            QVERIFY(parseSetup(optionsOf(setup)) == setup);
            std::string fault;
            const QString refusal = refusalOf([&] {
                const Step step = buildStep(graph, setup, [&](std::string_view, const Draft& draft) {
                    if (fault.empty()) fault = faultIn(draft);
                });
                const Stages stages = findStages(step);
                BoundPlan plan;
                for (int stage = 0; stage < std::ssize(stages) && !step.backward.empty(); ++stage) {
                    if (stages[stage].isBlock)
                        plan.regions.push_back(regionsOver(step, stages, {stage, stage + 1}).at(0));
                }
                built += evaluate(step, plan).peakBytes > 0 ? 1 : 0;
            });
            QVERIFY2(fault.empty(), (describe(setup) + ": " + fault).c_str());
            QVERIFY2(
                refusal.isEmpty() || refusal.contains("update in backward") || refusal.contains("on the host need"),
                qPrintable(refusal));
        }
        QVERIFY(built > 80);
    }
};

TIDEMARK_SUITE(FrameworksTest)

}  // namespace tidemark::test

#include "frameworks_test.moc"
