#include <QLineEdit>
#include <QPushButton>

#include "tests/ui/desk.h"
#include "ui/advice/advice_panel.h"

using namespace tidemark;
using test::Desk;

class AdviceViewsTest : public QObject {
    Q_OBJECT

private slots:
    void aClickGivesTheFiguresThatTheAdvicePromised() {
        Desk desk;
        const Bytes before = desk.peak();
        auto& panel = desk.find<AdvicePanel>("advicePanel");
        desk.key(Qt::Key_2, Qt::ControlModifier);
        const std::vector<Advice> advice = panel.advice();
        QVERIFY(advice.size() > 2);
        for (const int row : {0, static_cast<int>(advice.size()) - 1}) {
            desk.clickRow("advice", row);
            QVERIFY(desk.document.setup() == advice[row].setup);
            QCOMPARE(desk.peak(), before + advice[row].peakChange);
            desk.undo();
            QCOMPARE(desk.peak(), before);
        }
    }

    void theLargestBatchFitsAndTheNextDoesNot() {
        Desk desk;
        desk.type("Budget", "3 GiB");
        desk.command("largest size");
        desk.click(desk.find("largestPlain"));
        const int plain = desk.find<QLineEdit>("Batch").text().toInt();
        QVERIFY(desk.document.result().plan.empty() && desk.peak() <= Bytes{3} << 30);
        desk.type("Batch", QString::number(plain + 1));
        QVERIFY(desk.headline().contains("Does not fit"));

        desk.click(desk.find("largestCheckpointed"));
        QVERIFY(desk.find<QLineEdit>("Batch").text().toInt() > plain);
        QVERIFY(desk.peak() <= Bytes{3} << 30);
    }
};

TIDEMARK_SUITE(AdviceViewsTest)
#include "advice_test.moc"
