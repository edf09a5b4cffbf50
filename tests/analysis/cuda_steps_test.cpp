#include <QTest>
#include <map>

#include "analysis/buffers/device_use.h"
#include "analysis/checkpoint/plan.h"
#include "analysis/memory/evaluation.h"
#include "src/io/devices.h"
#include "src/io/json.h"
#include "src/io/model_file.h"
#include "tests/support/registry.h"
#include "tests/support/toy_model.h"

namespace tidemark::test {

/// Predictions against steps that PyTorch ran on an H200.
class CudaStepsTest : public QObject {
    Q_OBJECT

    static Setup setupOf(const Json& measured) {
        const std::map<std::string, Optimizer> updates{
            {"foreach", Optimizer::AdamW}, {"fused", Optimizer::AdamWFused}, {"for-loop", Optimizer::AdamWForLoop}};
        const Json& adamw = measured.at("adamw");
        return {.device = findDevice("h200"),
                .mode = measured.at("training") == true ? Mode::Train : Mode::Inference,
                .optimizer = adamw.is_null() ? Optimizer::None : updates.at(adamw.get<std::string>()),
                .precision = measured.at("autocast") == true ? Precision::AutocastBf16 : Precision::AsExported};
    }

    const Json models_ = parseJson(readFile(sourceFile("tests/fixtures/cuda/truth.json"), 1 << 20));

    std::vector<double> allocatedErrors_, reservedErrors_, timeErrors_;

    static double quantile(std::vector<double> errors, double share) {
        std::ranges::sort(errors);
        return errors.at(static_cast<std::size_t>(share * static_cast<double>(errors.size())));
    }

private Q_SLOTS:
    void peaksMatch_data() {
        QTest::addColumn<QString>("model");
        for (const auto& item : models_.items()) QTest::newRow(item.key().c_str()) << item.key().c_str();
    }

    void peaksMatch() {
        QFETCH(QString, model);
        const Json& truth = models_.at(model.toStdString());
        const auto graph = readModel(sourceFile(fmt::format("tests/fixtures/cuda/{}.pt2", model.toStdString())));
        for (const auto& item : truth.at("steps").items()) {
            const Json& measured = item.value();
            const Step step = buildStep(graph, setupOf(measured));
            QVERIFY(step.unmodelledOps.empty());
            Plan plan;
            if (measured.at("plan").is_string()) {
                for (const Json& module : truth.at("plans").at(measured.at("plan").get<std::string>()))
                    plan.recompute.push_back({{{module.get<std::string>()}}});
            }
            const Evaluation evaluation = evaluate(step, bindPlan(step, plan));
            const auto errorOf = [&](Bytes predicted, const char* counter) {
                return std::abs(static_cast<double>(predicted) / measured.at(counter).get<double>() - 1);
            };
            const DeviceUse use = deviceUseOf(step, evaluation);
            allocatedErrors_.push_back(errorOf(use.allocatedBytes, "max_memory_allocated"));
            reservedErrors_.push_back(errorOf(use.reservedBytes, "max_memory_reserved"));
            timeErrors_.push_back(std::abs(evaluation.stepSeconds / measured.at("step_seconds").get<double>() - 1));
            const double error = errorOf(evaluation.peakBytes, "peak_bytes");
            // A plain export does not show every Python variable; docs/accuracy.md lists this miss.
            const bool known = model == "llama_small_causal" && item.key() == "inference";
            QVERIFY2(error <= (known ? 0.02 : 0.01), fmt::format("{}: {}", item.key(), error).c_str());
        }
    }

    /// Over all the steps that `peaksMatch` has predicted.
    void pyTorchsCountersMatch() {
        QVERIFY(quantile(allocatedErrors_, 0.5) <= 0.005);
        QVERIFY(quantile(allocatedErrors_, 0.9) <= 0.03);
        QVERIFY(quantile(reservedErrors_, 0.5) <= 0.02);
    }

    void wallTimesMatch() {
        QVERIFY(quantile(timeErrors_, 0.5) <= 0.08);
        QVERIFY(quantile(timeErrors_, 0.9) <= 0.2);
        QVERIFY(std::ranges::max(timeErrors_) <= 0.4);
    }
};

TIDEMARK_SUITE(CudaStepsTest)

}  // namespace tidemark::test

#include "cuda_steps_test.moc"
