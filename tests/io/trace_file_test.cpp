#include "src/io/trace_file.h"

#include <zlib.h>

#include <QTemporaryDir>
#include <QTest>
#include <nlohmann/json.hpp>

#include "src/io/devices.h"
#include "src/io/files.h"
#include "src/io/model_file.h"
#include "tests/support/registry.h"

using namespace tidemark;

/// Traces of real runs are tested in tests/python; these are written out, so that every figure is known.
class TraceFileTest : public QObject {
    Q_OBJECT

    using Events = nlohmann::json;
    QTemporaryDir folder_;

    static Events span(const std::string& name, double start, double length, Events args = Events::object(),
                       const char* category = "cpu_op") {
        return {{"ph", "X"}, {"cat", category}, {"name", name}, {"ts", start}, {"dur", length}, {"args", args}};
    }
    static Events memory(double time, Bytes bytes, Bytes total, int deviceType) {
        const Events args{{"Bytes", bytes}, {"Total Allocated", total}, {"Device Type", deviceType}, {"Device Id", 0}};
        return {{"ph", "i"}, {"name", "[memory]"}, {"ts", time}, {"args", args}};
    }

    /// Two steps on a GPU: linear, then in backward a repeated relu and a product, then an update.
    static std::string gpuTrace() {
        Events events = Events::array();
        for (const int t : {1000, 0}) {
            events.push_back(span("aten::addmm", t + 2, 6, {{"External id", t + 1}}));
            events.push_back(span("aten::linear", t + 1, 8, {{"Sequence number", 0}}));
            events.push_back(span("gemm", t + 20, 40, {{"External id", t + 1}}, "kernel"));
            events.push_back(span("bias", t + 60, 2, {{"External id", t + 1}}, "kernel"));
            events.push_back(span("autograd::engine::evaluate_function: AddmmBackward0", t + 100, 50));
            events.push_back(span("aten::relu", t + 101, 5, {{"Sequence number", 1}}));
            events.push_back(span("aten::mm", t + 110, 5));
            events.push_back(span("Optimizer.step#SGD.step", t + 200, 20, Events::object(), "user_annotation"));
            events.push_back(span("Optimizer.step#SGD.step", t + 300, 20, Events::object(), "gpu_user_annotation"));
            events.push_back(span("aten::_foreach_add_", t + 201, 5));
            events.push_back(memory(t + 3, 512, 4096 + 512, 1));
            events.push_back(memory(t + 4, 99999, 99999, 0));
            events.push_back(memory(t + 120, -512, 4096, 1));
        }
        return Events{{"traceEvents", events}}.dump();
    }

    std::filesystem::path write(const std::string& text, bool compressed = false) {
        std::filesystem::path file = folder_.filePath("trace.json").toStdString();
        gzFile out = gzopen(file.c_str(), compressed ? "wb" : "wbT");
        gzwrite(out, text.data(), text.size());
        gzclose(out);
        return file;
    }

    static QString refusal(const std::filesystem::path& file) {
        try {
            readTrace(file);
        } catch (const InputError& error) {
            return error.what();
        }
        return {};
    }

private slots:
    void readsTheLastStepOfAGpuTrace() {
        for (const bool compressed : {false, true}) {
            const Trace trace = readTrace(write("\xEF\xBB\xBF" + gpuTrace(), compressed));
            QVERIFY(trace.backend == Backend::Cuda && trace.timed);
            QCOMPARE(trace.residentBytes.value_or(0), 4096);
            QStringList rows;
            for (const Trace::Launch& launch : trace.launches) {
                rows << QString::fromStdString(
                    fmt::format("{} {} {:.0f}us {}B phase{}{}", launch.name, launch.inner, launch.seconds * 1e6,
                                launch.live, static_cast<int>(launch.phase), launch.repeat ? " again" : ""));
            }
            QCOMPARE(rows, QStringList({"linear 1 42us 512B phase0", "addmm 0 42us 512B phase0",
                                        "relu 0 0us 512B phase1 again", "mm 0 0us 512B phase1",
                                        "_foreach_add_ 0 0us 0B phase2"}));
        }
    }

    void refusesWithTheFileAndTheCause() {
        const std::pair<std::string, const char*> cases[] = {
            {"", "broken or cut short"},
            {gpuTrace().substr(0, 500), "broken or cut short"},
            {R"({"format": "tidemark-plan"})", "no `traceEvents`"},
            {"[]", "no PyTorch operators"},
            {Events::array({span("aten::mm", 0, 1)}).dump(), "profile_memory=True"},
            {Events::array({span("aten::mm", 1e300, 1)}).dump(), "no time or size"},
            {std::string(100000, '['), "nested deeper"},
        };
        for (const auto& [text, cause] : cases) {
            const QString message = refusal(write(text));
            QVERIFY2(message.contains("trace.json") && message.contains(cause), qPrintable(message));
        }
        const auto cut = write(gpuTrace(), true);
        std::filesystem::resize_file(cut, 200);
        QVERIFY(refusal(cut).contains("or cut short"));
        QVERIFY(refusal(cut / "none").contains("cannot be read"));
    }

    void aTraceWithStrayAndMissingKernelsIsAligned() {
        Setup setup = defaultSetup();
        setup.device = findDevice("cpu");
        const Step step = buildStep(readModel(TIDEMARK_SOURCE_DIR "/tests/fixtures/exports/unet.pt2"), setup);
        const Evaluation evaluation = evaluate(step, BoundPlan());
        Trace trace{.name = "made up", .residentBytes = 1000};
        for (int kernel = 0; kernel < step.kernels.size(); ++kernel) {
            const Kernel& original = step.kernels[kernel];
            if (kernel % 25 == 7 && kernel != evaluation.peakRun) continue;
            trace.launches.push_back({.name = "view", .live = Bytes{1} << 40, .phase = original.phase});
            trace.launches.push_back({.name = std::string(original.name),
                                      .seconds = 0.5,
                                      .endSeconds = 2 * evaluation.endSeconds[kernel],
                                      .live = evaluation.totalAt(kernel) - 1000,
                                      .phase = original.phase});
        }
        const MeasuredRun run = alignTrace(step, evaluation, trace);
        QCOMPARE(run.live.size(), evaluation.live.size());
        QCOMPARE(run.live[evaluation.peakRun], evaluation.peakBytes);
        QCOMPARE(run.matchedRuns, std::ssize(trace.launches) / 2);
        const QString summary = QString::fromStdString(run.summary());
        QVERIFY2(summary.contains("as predicted") && summary.contains("predicted 50.0% lower"), qPrintable(summary));

        const Step timed = repriced(step, TraceCosts(trace));
        for (const Kernel& kernel : timed.kernels) QCOMPARE(kernel.measured, kernel.seconds == 0.5);
        QCOMPARE(std::ranges::count_if(timed.kernels, &Kernel::measured), run.matchedRuns);

        Setup compiled = step.setup;
        compiled.compile = Compile::Model;
        QVERIFY_THROWS_EXCEPTION(InputError, repriced(buildStep(step.graph, compiled), TraceCosts(trace)));
        trace.backend = Backend::Cuda;
        QVERIFY_THROWS_EXCEPTION(InputError, repriced(step, TraceCosts(trace)));
    }
};

TIDEMARK_SUITE(TraceFileTest)
#include "trace_file_test.moc"
