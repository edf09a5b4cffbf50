#include <QApplication>
#include <QLineEdit>
#include <QTimer>

#include "tests/support/toy_model.h"
#include "tests/ui/desk.h"

namespace tidemark::test {

class FormatsTest : public QObject {
    Q_OBJECT

    static QString projectFile(const std::string& relative) {
        return QString::fromStdString(sourceFile(relative).string());
    }

    /// Types into each field of the next dialog, with Return after each.
    static void willType(Desk& desk, const QStringList& sizes) {
        QTimer::singleShot(5, &desk.window, [&desk, sizes] {
            QWidget* dialog = QApplication::activeModalWidget();
            if (!dialog) return willType(desk, sizes);
            const auto fields = dialog->findChildren<QLineEdit*>();
            for (int i = 0; i < fields.size(); ++i) {
                QTest::keyClicks(fields[i], sizes.value(i));
                QTest::keyClick(fields[i], Qt::Key_Return);
            }
        });
    }

private slots:
    void openSizesAreAskedFor() {
        Desk desk(sampleModel("unet"));
        const QString file = projectFile("tests/fixtures/onnx/llama_small.legacy.onnx");
        desk.willAnswer({"Cancel"});
        desk.drop(file);
        QCOMPARE(desk.document.model().file.stem().string(), "unet");
        QCOMPARE(desk.error(), QString());
        willType(desk, {"2", "128"});
        desk.drop(file);
        QCOMPARE(desk.document.model().step.symbols, (Shape{2, 128}));
        const Bytes before = desk.peak();
        desk.type("Batch", "64");
        QVERIFY(desk.peak() > before);
    }

    void aDroppedListOfLayersIsAModel() {
        Desk desk(sampleModel("unet"));
        desk.drop(projectFile("resources/samples/layers.json"));
        QCOMPARE(desk.error(), QString());
        QCOMPARE(desk.document.model().stages.front().label, "embed");
    }
};

TIDEMARK_SUITE(FormatsTest)

}  // namespace tidemark::test

#include "formats_test.moc"
