#include "analysis/passes/passes.h"

#include <QTest>

#include "analysis/passes/verifier.h"
#include "analysis/pricing/cost_model.h"
#include "src/io/devices.h"
#include "src/io/model_file.h"
#include "src/io/setup_options.h"
#include "tests/support/random_step.h"
#include "tests/support/registry.h"
#include "tests/support/toy_model.h"

namespace tidemark::test {

class PassesTest : public QObject {
    Q_OBJECT

    static std::shared_ptr<const Graph> sampleGraph(const std::string& name) {
        return readModel(sourceFile("tests/fixtures/exports/" + name + ".pt2"));
    }

    /// With the name of the pass that left it.
    static QString firstFault(const std::shared_ptr<const Graph>& graph, const SetupOptions& options) {
        std::string found;
        buildStep(graph, parseSetup(options), [&](std::string_view pass, const Draft& draft) {
            if (const std::string fault = faultIn(draft); found.empty() && !fault.empty())
                found = fmt::format("{}, after {}: {}", graph->name, pass, fault);
        });
        return QString::fromStdString(found);
    }

private slots:
    void everyPassLeavesEveryFixtureSound() {
        const std::vector<SetupOptions> setups{
            {{"device", "cpu"}},
            {{"precision", "autocast-bf16"}, {"accumulate", "2"}},
            {{"precision", "bf16-master"}, {"update", "in-backward"}},
            {{"compile", "model"}, {"precision", "autocast-bf16"}, {"accumulate", "2"}},
            {{"compile", "model"}, {"device", "cpu"}, {"update", "in-backward"}},
            {{"compile", "model"}, {"mode", "inference"}},
            {{"mode", "inference"}}};
        int models = 0;
        for (const char* folder : {"tests/fixtures/cpu", "tests/fixtures/exports"}) {
            for (const auto& file : std::filesystem::directory_iterator(sourceFile(folder))) {
                if (file.path().extension() != ".pt2") continue;
                const auto graph = readModel(file.path());
                for (SetupOptions options : setups) {
                    if (file.path().stem() == "fixed_point") options.emplace_back("dim", "turns=3");
                    QCOMPARE(firstFault(graph, options), "");
                }
                ++models;
            }
        }
        QVERIFY(models > 20);
        for (int seed = 0; seed < 20; ++seed) QCOMPARE(faultIn(randomStep(seed, 40).step), "");
    }

    void passesCombineSoundly() {
        const auto graph = sampleGraph("llama_small");
        for (const char* sharding : {"ddp", "zero1", "zero2", "zero3"}) {
            for (const char* precision : {"autocast-fp16", "bf16"}) {
                QCOMPARE(firstFault(graph, {{"precision", precision},
                                            {"freeze", "mlp"},
                                            {"frozen-weights", "4bit"},
                                            {"loss-chunks", "4"},
                                            {"shard", sharding},
                                            {"ranks", "4"}}),
                         "");
            }
        }
    }

    void theVerifierFindsDamage() {
        const Step sound = buildStep(randomModel(3, 5), measuredSetup());
        QCOMPARE(faultIn(sound), "");
        const auto faultAfter = [&](const auto& damage) {
            Step step = sound;
            damage(step);
            return QString::fromStdString(faultIn(step));
        };
        QVERIFY(faultAfter([](Step& step) { step.saves.clear(); }).contains("not saved"));
        QVERIFY(faultAfter([](Step& step) { step.storages[step.kernels[0].reads[0]].lastUse = -1; }).contains("freed"));
        QVERIFY(faultAfter([](Step& step) { step.kernels.back().phase = Phase::Forward; }).contains("outside"));
        QVERIFY(faultAfter([](Step& step) { step.kernels[0].seconds = -1; }).contains("cost"));
    }

    void theHeadIsFoundUnderAnyName() {
        const auto named = sampleGraph("llama_small");
        const auto renamed = std::make_shared<Graph>(*named);
        const auto head =
            std::ranges::find_if(renamed->calls, [](const ModuleCall& call) { return call.path.ends_with("lm_head"); });
        QVERIFY(head != renamed->calls.end());
        head->path = "embed_out";
        const Setup setup = parseSetup({{"freeze", "proj|head"}, {"frozen-weights", "8bit"}, {"loss-chunks", "4"}});
        const Step step = buildStep(renamed, setup);
        QVERIFY(std::ranges::any_of(step.kernels, &Kernel::redone));
        for (const TensorId id : renamed->tensors.ids()) {
            const std::string& path = renamed->tensors[id].path;
            if (path.ends_with("head.weight")) QCOMPARE(step.dtypes[id], DType::Float32);
            if (path.ends_with("proj.weight")) QCOMPARE(step.dtypes[id], DType::UInt8);
        }
    }

    void aStepIsPricedForAnotherDeviceWithoutTracingAgain() {
        const auto graph = sampleGraph("resnet50");
        const Step traced = buildStep(graph, parseSetup({{"device", "a100"}}));
        const Step onH100 = buildStep(graph, parseSetup({{"device", "h100"}}));
        const Step priced = repriced(onH100, DeviceCosts(findDevice("a100")));
        QVERIFY(priced.kernels[0].seconds > onH100.kernels[0].seconds);
        for (std::size_t i = 0; i < traced.kernels.size(); ++i)
            QVERIFY(std::abs(priced.kernels[i].seconds - traced.kernels[i].seconds) <= tickSeconds);
    }

    void kernelsAreNamedByFamily() {
        QCOMPARE(familyOf("addmm"), "matmul");
        QCOMPARE(familyOf("_scaled_dot_product_flash_attention"), "attention");
        QCOMPARE(familyOf("clip"), "clamp");
        QCOMPARE(familyOf("mm_backward"), "mm_backward");
    }
};

TIDEMARK_SUITE(PassesTest)

}  // namespace tidemark::test

#include "passes_test.moc"
