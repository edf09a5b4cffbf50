#include <QTest>

#include "analysis/checkpoint/stages.h"
#include "analysis/memory/evaluation.h"
#include "analysis/passes/passes.h"
#include "analysis/passes/verifier.h"
#include "analysis/placement/degrees.h"
#include "analysis/step/collective.h"
#include "src/io/model_file.h"
#include "src/io/setup_options.h"
#include "tests/support/refusal.h"
#include "tests/support/registry.h"
#include "tests/support/toy_model.h"

namespace tidemark::test {

class PlacementTest : public QObject {
    Q_OBJECT

    static std::shared_ptr<const Graph> fixture(const std::string& name) {
        return readModel(sourceFile("tests/fixtures/" + name));
    }

    static Step verifiedStep(const std::shared_ptr<const Graph>& graph, const SetupOptions& options) {
        return buildStep(graph, parseSetup(options), [](std::string_view pass, const Draft& draft) {
            const std::string fault = faultIn(draft);
            QVERIFY2(fault.empty(), fmt::format("{}, after {}: {}", draft.step.graph->name, pass, fault).c_str());
        });
    }

    static Step llama(SetupOptions options) {
        static const auto graph = fixture("exports/llama3_8b.pt2");
        options.insert(options.begin(), {{"dim", "batch=1"}, {"dim", "sequence=4096"}});
        return verifiedStep(graph, options);
    }

    static Bytes sentBy(const Step& step, std::string_view name) {
        Bytes sent = 0;
        for (const Kernel& kernel : step.kernels)
            sent += isCollective(kernel) && kernel.name == name ? kernel.bytesMoved : 0;
        return sent;
    }

    static constexpr Bytes hiddenBytes = Bytes{4096} * 4096 * 2;

private slots:
    void findsWhatAModelAllows() {
        const Divisibility large = divisibilityOf(*fixture("llama3_70b.pt2"));
        QCOMPARE(large.heads, 8);
        QCOMPARE(large.widths, 28672);
        for (const char* name : {"exports/gpt2_small.pt2", "cuda/bert_base.pt2", "cpu/vit_b_16.pt2"}) {
            const Divisibility model = divisibilityOf(*fixture(name));
            QCOMPARE(model.heads, 12);
            QCOMPARE(model.tensor(), 12);
        }
        QCOMPARE(divisibilityOf(*fixture("exports/resnet50.pt2")).tensor(), 1);
    }

    void everyLayoutLeavesASoundStep() {
        for (const char* name :
             {"exports/gpt2_small.pt2", "exports/llama_small.pt2", "cuda/bert_base.pt2", "cpu/bloom.pt2",
              "cpu/vit_b_16.pt2", "cpu/mlp32.pt2", "onnx/llama_small.legacy.onnx"}) {
            const auto graph = fixture(name);
            for (SetupOptions options : std::vector<SetupOptions>{{{"precision", "autocast-bf16"}},
                                                                  {{"tensor-split", "none"}, {"accumulate", "2"}},
                                                                  {{"recipe", "megatron"}},
                                                                  {{"recipe", "torchtitan"}},
                                                                  {{"mode", "inference"}}}) {
                if (graph->infersShapes) options.insert(options.end(), {{"dim", "batch=2"}, {"dim", "seq=64"}});
                const Bytes whole = verifiedStep(graph, options).parameterBytes;
                options.insert(options.end(), {{"tensor-parallel", "2"}, {"ranks", "4"}});
                const Bytes part = verifiedStep(graph, options).parameterBytes;
                QVERIFY2(2 * part >= whole && part < 0.6 * static_cast<double>(whole), name);
            }
        }
    }

    /// Korthikanti et al. count four all-reduces a layer, and as many bytes with sequence parallelism. The embedding
    /// and the head add one each.
    void sendsWhatThePaperCounts() {
        constexpr Bytes each = (4 * 32 + 2) * hiddenBytes * 3 / 4;
        const Step plain = llama({{"tensor-parallel", "4"}, {"tensor-split", "none"}});
        QCOMPARE(sentBy(plain, "all_reduce"), 2 * each);
        const Step sequence = llama({{"tensor-parallel", "4"}});
        QCOMPARE(sentBy(sequence, "all_gather"), each);
        QCOMPARE(sentBy(sequence, "reduce_scatter"), each);
        QVERIFY(evaluate(sequence, BoundPlan()).sentBytes() >= 2 * each);
    }

    void contextSendsKeysOrHeads() {
        // Keys and values have a quarter of the queries' heads each.
        constexpr Bytes part = hiddenBytes / 4;
        const Step ring = llama({{"context-parallel", "4"}});
        QCOMPARE(sentBy(ring, "send"), 32 * 3 * (part / 2) * (1 + 1 + 2));
        const Step swapped = llama({{"context-parallel", "4"}, {"context-exchange", "all-to-all"}});
        QCOMPARE(sentBy(swapped, "all_to_all"), 32 * 2 * (2 * part + part / 2) * 3 / 4);
        QCOMPARE(ring.symbols, llama({}).symbols);
    }

    void aRegionRepeatsItsCollectives() {
        const Step step = llama({{"tensor-parallel", "4"}});
        const Stages stages = findStages(step);
        BoundPlan plan;
        plan.regions.push_back({std::ranges::find_if(stages, &Stage::isBlock)->members});
        const Evaluation plain = evaluate(step, BoundPlan()), planned = evaluate(step, plan);
        // It stops before its last product, and so before the second reduce-scatter.
        QCOMPARE(planned.sentBytes() - plain.sentBytes(), 3 * hiddenBytes * 3 / 4);
        QVERIFY(planned.lanes.communication().exposedSeconds > plain.lanes.communication().exposedSeconds);
    }

    /// Megatron-LM's documentation of its distributed optimizer gives 6 + 12/d bytes a parameter.
    void megatronHoldsWhatItsManualSays() {
        for (const int ranks : {1, 8}) {
            const Step step = llama({{"recipe", "megatron"}, {"ranks", std::to_string(ranks)}});
            const double perParameter =
                2.0 * static_cast<double>(step.modelStateBytes) / static_cast<double>(step.parameterBytes);
            QVERIFY(std::abs(perParameter - (6 + 12.0 / ranks)) < 0.001);
        }
    }

    void padsASequenceThatDoesNotDivide() {
        const Step step = llama({{"dim", "sequence=4091"}, {"tensor-parallel", "2"}, {"context-parallel", "4"}});
        QVERIFY(step.assumptions.back().find("padded to 4096") != std::string::npos);
        QCOMPARE(evaluate(step, BoundPlan()).peakBytes,
                 evaluate(llama({{"tensor-parallel", "2"}, {"context-parallel", "4"}}), BoundPlan()).peakBytes);
    }

    void refusesWithTheNearestThatCanBe() {
        VERIFY_REFUSED(llama({{"tensor-parallel", "3"}}), "8 key-value heads: the nearest that does is 2 or 4");
        VERIFY_REFUSED(llama({{"tensor-parallel", "16"}}), "the nearest that does is 8");
        VERIFY_REFUSED(
            llama({{"tensor-parallel", "4"}, {"context-parallel", "4"}, {"context-exchange", "a2a"}}),
            "2 key-value heads of each tensor-parallel rank: the nearest that does is 2, or exchange by ring");
        VERIFY_REFUSED(llama({{"expert-parallel", "2"}, {"ranks", "2"}}), "needs experts");
        VERIFY_REFUSED(llama({{"expert-imbalance", "nan"}}), "not a factor");
        VERIFY_REFUSED(verifiedStep(fixture("exports/resnet50.pt2"), {{"tensor-parallel", "2"}}),
                       "none that can be split");
        VERIFY_REFUSED(verifiedStep(fixture("llama3_70b.pt2"), {{"context-parallel", "2"}}), "symbolic size");
    }
};

TIDEMARK_SUITE(PlacementTest)

}  // namespace tidemark::test

#include "placement_test.moc"
