#include <QTemporaryDir>
#include <QTest>

#include "tests/support/command.h"
#include "tests/support/registry.h"
#include "tests/support/toy_model.h"

namespace tidemark::test {

/// The `tidemark` command as scripts use it.
class CommandTest : public QObject {
    Q_OBJECT

    static Outcome run(const QString& command, const QStringList& options, QString model = {}) {
        if (model.isEmpty()) model = QString::fromStdString(sourceFile("tests/fixtures/exports/unet.pt2").string());
        return runCommand(QStringList{command, model, "--device", "cpu", "--optimizer=none"} + options);
    }

    Outcome underPlan(std::string_view text) const {
        writeFile(plan_.toStdString(), text);
        return run("analyze", {"--plan", plan_, "--json"});
    }

    QTemporaryDir folder_;
    const QString plan_ = folder_.filePath("plan.json");

private slots:
    void writtenPlanGivesThePromisedPeak() {
        const Json plain = run("analyze", {"--json"}).json();
        const Json planned = run("plan", {"--budget", "60%", "-o", plan_, "--json"}).json();
        QVERIFY(planned.at("peak_bytes").get<double>() <= 0.6 * plain.at("peak_bytes").get<double>());
        QVERIFY(planned.at("seconds").at("least_step") <= planned.at("seconds").at("step"));
        QVERIFY(run("analyze", {"--plan", plan_, "--json"}).json().at("peak_bytes") == planned.at("peak_bytes"));
        const Json points = run("frontier", {"--json"}).json().at("points");
        QVERIFY(std::ranges::any_of(
            points, [&](const Json& point) { return point.at("peak_bytes") == planned.at("peak_bytes"); }));
        QVERIFY(points.back().at("peak_bytes") == plain.at("peak_bytes"));
    }

    void strategiesWritePlansOrSchedules() {
        const Json revolve = run("plan", {"--budget", "3slots", "-o", plan_, "--json"}).json();
        QVERIFY(revolve.at("strategy") == "revolve" && revolve.at("slots") == 3);
        QVERIFY(run("analyze", {"--plan", plan_, "--json"}).json().at("peak_bytes") == revolve.at("peak_bytes"));
        QVERIFY(run("plan", {"--strategy", "DTR", "--budget", "60%", "-o", plan_}).output.contains("cannot apply"));
        QVERIFY(parseJson(readFile(plan_.toStdString(), 1 << 20)).at("format") == "tidemark-schedule");
        QVERIFY(run("frontier", {"--strategy", "chain", "--json"}).json().at("points").size() > 10);
        QCOMPARE(run("plan", {"--strategy", "sqrt", "--budget", "1%"}).status, 3);
        for (const char* option : {"--interval=0", "--interval=-1", "--interval=2x", "--strategy=best"})
            QCOMPARE(run("plan", {option}).status, 2);
    }

    void nodeLinkGraphGetsASchedule() {
        writeFile(plan_.toStdString(), R"({"nodes": [{"id": "a", "cost_cpu": 1, "cost_ram": 8},
            {"id": "b", "cost_cpu": 5, "cost_ram": 1}, {"id": "c", "cost_cpu": 5, "cost_ram": 8},
            {"id": "d", "cost_cpu": 5, "cost_ram": 1}, {"id": "e", "cost_cpu": 5, "cost_ram": 1}],
            "links": [{"source": "a", "target": "b"}, {"source": "b", "target": "c"}, {"source": "c", "target": "d"},
            {"source": "d", "target": "e"}, {"source": "a", "target": "e"}]})");
        const Json found = run("plan", {"--strategy", "free", "--budget", "10", "--json"}, plan_).json();
        QCOMPARE(found.at("schedule").dump(), R"(["a","b","c","d","a","e"])");
        QCOMPARE(run("plan", {"--strategy", "free", "--budget", "9"}, plan_).status, 3);
    }

    void impossibleBudgetGivesTheLowestPeak() {
        writeFile(plan_.toStdString(), "earlier work");
        const Outcome outcome = run("plan", {"--budget", "1MiB", "-o", plan_});
        QCOMPARE(outcome.status, 3);
        QVERIFY2(outcome.message.contains("lowest peak") && outcome.message.contains("weights"),
                 qPrintable(outcome.message));
        QCOMPARE(readFile(plan_.toStdString(), 100), "earlier work");
    }

    void outputNeverReplacesAnInput() {
        const std::string pins = R"({"format": "tidemark-plan", "version": 1})";
        writeFile(plan_.toStdString(), pins);
        const Outcome outcome = run("plan", {"--pin", plan_, "-o", folder_.filePath("./plan.json")});
        QCOMPARE(outcome.status, 2);
        QVERIFY2(outcome.message.contains("would replace an input"), qPrintable(outcome.message));
        QCOMPARE(readFile(plan_.toStdString(), 100), pins);
    }

    void badUsageExitsWithTwo() {
        for (const QStringList& options : {QStringList{"--budget", "-3GiB"},
                                           {"--mode", "dream"},
                                           {"--dim", "batch=2"},
                                           {"--nonsense"},
                                           {"--time-limit", "0"}}) {
            const Outcome outcome = run("plan", options);
            QCOMPARE(outcome.status, 2);
            QVERIFY(!outcome.message.isEmpty());
        }
    }

    void noNumberMayBeNanInfiniteOrNegative() {
        const QString picture = "render -o " + folder_.filePath("out.png");
        for (const QString& line : QStringList{
                 "plan --time-limit=", "frontier --time-limit=", "allocate --time-limit=", "plan --budget=",
                 "plan --interval=", "profile --top=", "schedule --workers=", "schedule --workers=2 --stages=",
                 "allocate --capacity=", "allocate --alignment=", "analyze --accumulate=", "analyze --ranks=",
                 "analyze --loss-chunks=", "analyze --dim=batch=", picture + " --scale=", picture + " --workers="}) {
            for (const char* value : {"nan", "NaN%", "inf", "-inf", "1e999", "-1"}) {
                const QStringList words = (line + value).split(' ');
                const Outcome outcome = run(words.front(), words.mid(1));
                QVERIFY2(outcome.status == 2 && !outcome.message.isEmpty(), qPrintable(line + value));
            }
        }
        QCOMPARE(run("plan", {"--time-limit", "50ms"}).status, 0);
    }

    void readsPlansAsEditorsSaveThem() {
        const Outcome clean =
            underPlan(R"({"format": "tidemark-plan", "version": 1, "recompute": [{"module": "up.0"}]})");
        QVERIFY(clean.json().at("seconds").at("recomputed") > 0);
        const Outcome windows = underPlan(
            "\xef\xbb\xbf{\"format\": \"tidemark-plan\",\r\n\"version\": 1.0,\r\n\"recompute\": [{\"module\": "
            "\"up.0\"}]}\r\n");
        QCOMPARE(windows.output, clean.output);
        const Outcome typed =
            underPlan(R"({"format": "tidemark-plan", "version": 1, "drop": [{"module": "up.0", "op": " Cat "}]})");
        QVERIFY(typed.json().at("seconds").at("recomputed") > 0);
    }

    void badPlanNamesTheFileAndTheCause() {
        const std::string head = R"({"format": "tidemark-plan", )";
        const std::pair<std::string, QString> cases[]{
            {head + R"("version": 1, "recompute": [{"module": "nowhere"}]})", "nowhere"},
            {head + R"("version": 1, "recomput": []})", "unknown field 'recomput'"},
            {head + R"("version": 4})", "version 4"},
            {head + R"("version": 1, "model": {"parameters": 5}})", "another model"},
            {head + R"("version": 1, "model": {"parameters": 1e300}})", "with 1e+300 parameters"},
            {head, "not valid JSON"},
            {"[]", "not a plan"},
        };
        for (const auto& [text, cause] : cases) {
            const Outcome outcome = underPlan(text);
            QCOMPARE(outcome.status, 2);
            QVERIFY2(outcome.message.contains("plan.json") && outcome.message.contains(cause),
                     qPrintable(outcome.message));
        }
    }
};

TIDEMARK_SUITE(CommandTest)

}  // namespace tidemark::test

#include "command_test.moc"
