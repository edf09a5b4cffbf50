#include "tests/support/command.h"
#include "tests/ui/desk.h"

using namespace tidemark;

class TuningTest : public QObject {
    Q_OBJECT

private slots:
    void aTraceOutlastsItsSetupInATunedDevice() {
        const QString model = TIDEMARK_SOURCE_DIR "/resources/samples/unet.pt2";
        test::Desk desk(model.toStdString(), {{"device", "cpu"}, {"optimizer", "none"}});
        const QString trace = desk.folder.filePath("step.json"), device = desk.folder.filePath("tuned.json");
        writeFile(trace.toStdString(), test::slowTraceOf(desk.document.model()));
        desk.drop(trace);
        const double measured = desk.document.result().evaluation.stepSeconds;
        desk.trigger("Tune the device");
        QCOMPARE(desk.error(), "");
        QVERIFY(!desk.document.model().baseline->trace());
        QVERIFY(std::abs(desk.document.result().evaluation.stepSeconds / measured - 1) < 1e-3);

        const auto secondsWith = [&](const QStringList& options) {
            const QStringList line = QStringList{"analyze", model, "--optimizer=none", "--json"} + options;
            const test::Outcome outcome = test::runCommand(line);
            if (outcome.status != 0) qWarning() << outcome.message;
            return outcome.status == 0 ? outcome.json().at("seconds").at("step").get<double>() : 0.0;
        };
        secondsWith({"--device=cpu", "--trace", trace, "--tune-device", device});
        const double ratio =
            secondsWith({"--device", device, "--dim=batch=3"}) / secondsWith({"--device=cpu", "--dim=batch=3"});
        QVERIFY2(std::abs(ratio - 3) < 0.05, qPrintable(QString::number(ratio)));
    }
};

TIDEMARK_SUITE(TuningTest)
#include "tuning_test.moc"
