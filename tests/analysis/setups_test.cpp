#include <QTemporaryDir>
#include <QTest>

#include "analysis/buffers/pool.h"
#include "analysis/checkpoint/budget.h"
#include "analysis/simulation/best_plan.h"
#include "src/io/devices.h"
#include "src/io/files.h"
#include "src/io/model_file.h"
#include "src/io/plan_file.h"
#include "src/io/setup_options.h"
#include "tests/support/refusal.h"
#include "tests/support/registry.h"
#include "tests/support/toy_model.h"

namespace tidemark::test {

class SetupsTest : public QObject {
    Q_OBJECT

    static Step sample(const std::string& name, const SetupOptions& options) {
        return buildStep(readModel(sourceFile("tests/fixtures/exports/" + name + ".pt2")), parseSetup(options));
    }

    /// A small trainable layer, and then four of 1024 by 1024.
    static Step layers(const SetupOptions& options) {
        ToyModel model(1);
        TensorId x = model.linear("adapter", model.input(1), 1024);
        for (const char* path : {"base0", "base1", "base2", "base3"}) x = model.linear(path, x, 1024);
        return buildStep(model.finish(x), parseSetup(options));
    }

    static Bytes largestWorkspace(const Step& step) {
        return std::ranges::max(step.kernels, {}, &Kernel::workspace).workspace;
    }

private Q_SLOTS:
    void aPatternToFreezeCanNeitherHangNorCrash() {
        const auto frozenBy = [](const std::string& pattern) { return sample("llama_small", {{"freeze", pattern}}); };
        VERIFY_REFUSED(frozenBy(R"((\w+\.?)+lora)"), "backtracks too much");
        VERIFY_REFUSED(frozenBy(std::string(40'000, '(')), "longer than 4000 bytes");
        VERIFY_REFUSED(frozenBy("mlp("), "not a regular expression");
        VERIFY_REFUSED(frozenBy("lora"), "matches no parameter");
        QCOMPARE(frozenBy("^(?!.*(mlp|self_attn))").modelStateBytes, frozenBy("embed|norm|lm_head").modelStateBytes);
    }

    void cudaNeedsAnotherScoreMatrixInSoftmaxBackward() {
        constexpr std::int64_t length = 16384;
        const auto workspace = [](const char* device, const char* type) {
            ToyModel model(length);
            const TensorId scores = model.linear("scores", model.input(8), length);
            return largestWorkspace(
                buildStep(model.finish(model.apply("", type, {scores})), parseSetup({{"device", device}})));
        };
        QCOMPARE(workspace("h100", "softmax"), 4 * length * length);
        QVERIFY(workspace("h100", "log_softmax") < length * length);
        QCOMPARE(workspace("cpu", "softmax"), 0);
    }

    void droppedOutputsAreStoredOnlyWhereAskedFor() {
        const auto names = [](const SetupOptions& given) {
            return std::ranges::count(optionsOf(parseSetup(given)), "outputs", &SetupOptions::value_type::first);
        };
        QCOMPARE(names({}), 0);
        QVERIFY(parseSetup(optionsOf(parseSetup({{"outputs", "dropped"}}))).outputs == Outputs::Dropped);
    }

    void packedWeightsHoldTheirScalesAndUnpackOneAtATime() {
        constexpr Bytes elements = 1 << 20;
        constexpr Bytes adapter = 4096;
        const Evaluation whole = evaluate(layers({{"freeze", "base"}}), BoundPlan());
        // QLoRA's count without double quantisation is 4.5 bits a weight.
        for (const auto& [format, bytes] : {std::pair("8bit", elements + 4096), {"4bit", elements * 9 / 16}}) {
            const Step step = layers({{"freeze", "base"}, {"frozen-weights", format}});
            QCOMPARE(step.parameterBytes, adapter + 4 * bytes);
            const Evaluation packed = evaluate(step, BoundPlan());
            QCOMPARE((packed.peakBytes - step.parameterBytes) / elements, 4);
            QCOMPARE(packed.forwardFlops + packed.backwardFlops, whole.forwardFlops + whole.backwardFlops);
        }
    }

    void onlyFrozenLinearLayersArePacked() {
        VERIFY_REFUSED(layers({{"frozen-weights", "4bit"}}), "no linear layer is frozen");
        VERIFY_REFUSED(sample("llama_small", {{"freeze", "embed|lm_head|norm"}, {"frozen-weights", "8bit"}}),
                       "no linear layer is frozen");
        const SetupOptions inference{{"mode", "inference"}, {"frozen-weights", "8bit"}};
        QVERIFY(sample("gpt2_small", inference).parameterBytes < sample("gpt2_small", {}).parameterBytes / 2);
    }

    void eightBitAdamHoldsTwoBytesAParameter() {
        const Step step = layers({{"optimizer", "adamw-8bit"}});
        const double parameters = static_cast<double>(step.parameterBytes) / 4;
        QCOMPARE(std::lround(10 * static_cast<double>(step.modelStateBytes) / parameters), 10 * (4 + 4 + 2));
    }

    void aChunkedLossNeverMakesTheFullLogits() {
        const auto largest = [](const Step& step) {
            return std::ranges::max(step.storages, {}, &Storage::bytes).bytes;
        };
        const Step whole = sample("gpt2_small", {{"dim", "batch=64"}});
        const Step chunked = sample("gpt2_small", {{"dim", "batch=64"}, {"loss-chunks", "4"}});
        QCOMPARE(largest(chunked), largest(whole) / 4);
        QCOMPARE(evaluate(chunked, BoundPlan()).recomputedFlops, 2.0 * 64 * 512 * 768 * 50257);
        VERIFY_REFUSED(sample("resnet50", {{"loss-chunks", "4"}}), "no language-model head");
    }

    void lossChunksTravelInThePlanFile() {
        const QTemporaryDir folder;
        const std::string file = folder.filePath("plan.json").toStdString();
        const Step whole = sample("llama_small", {});
        const auto chunks = [&] { return readPlanSetup(file, whole.graph, whole.setup).setup.lossChunks; };
        writeFile(file, planText(Simulation(baselineOf(whole))));
        QCOMPARE(chunks(), 0);
        writeFile(file, planText(Simulation(baselineOf(sample("llama_small", {{"loss-chunks", "6"}})))));
        QCOMPARE(chunks(), 6);
        writeFile(file, R"({"format": "tidemark-plan", "version": 1, "loss_chunks": 0})");
        VERIFY_REFUSED(chunks(), "at least 1");
    }

    void deviceFilesAreReadOrRefusedByName() {
        const QTemporaryDir folder;
        const std::string file = folder.filePath("card.json").toStdString();
        const auto device = [&](const std::string& fields) {
            writeFile(file, "\xEF\xBB\xBF{" + fields + R"("matrix_flops_per_second": {"float32": 1e13}})" + "\r\n");
            return findDevice(file);
        };
        QCOMPARE(device(R"("capacity_bytes": "24 gb", "bytes_per_second": 1e12,)").capacity, 24'000'000'000);
        VERIFY_REFUSED(device(R"("capacity_bytes": 1e9,)"), "card.json: the device has no 'bytes_per_second'");
        VERIFY_REFUSED(device(R"("capacity_bytes": -1, "bytes_per_second": 1e12,)"), "positive");
        VERIFY_REFUSED(device(R"("capacity": 1e9,)"), "capacity");
        VERIFY_REFUSED(device(R"("capacity_bytes": 1e9, "runtime_bytes": 2e9, "bytes_per_second": 1e12,)"),
                       "runtime_bytes");
    }

    /// The most by which the CPU allocator's peak exceeded the peak between kernels, in real steps under plans.
    void workspaceCoversWhatWasMeasured() {
        for (const auto& [file, measured] : {std::pair("tests/fixtures/exports/resnet50.pt2", 88'410'048),
                                             {"tests/fixtures/cpu/mobilenet_v3_large.pt2", 25'690'112}}) {
            const Step step = buildStep(readModel(sourceFile(file)), measuredSetup());
            const Bytes workspace = largestWorkspace(step);
            QVERIFY(measured <= workspace && workspace < evaluate(step, BoundPlan()).peakBytes / 5);
        }
    }

    /// At each capacity the chosen plan must survive the simulated allocator, and use most of the device.
    void whatFitsSurvivesTheAllocator() {
        for (const char* name : {"llama_small", "resnet50"}) {
            Step step = sample(name, {{"dim", "batch=128"}});
            const Frontier frontier = searchFrontier(step, findStages(step));
            for (const int percent : {65, 75, 85, 95, 105}) {
                Device& device = step.setup.device;
                device.capacity = device.runtimeBytes + frontier.points.back().peakBytes * percent / 100;
                const FrontierPoint best = bestPlanFor(baselineOf(step), {}, frontier);
                const Bytes pool = device.capacity - device.runtimeBytes;
                QVERIFY(simulatePool(step, schedulePlan(step, best.plan), PoolKind::Caching, pool).fits);
                QVERIFY2(best.peakBytes > pool * 2 / 3, name);
            }
        }
    }
};

TIDEMARK_SUITE(SetupsTest)

}  // namespace tidemark::test

#include "setups_test.moc"
