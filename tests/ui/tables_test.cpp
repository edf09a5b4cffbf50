#include <QClipboard>
#include <QTableView>

#include "tests/ui/exports.h"
#include "ui/tables/lists.h"

using namespace tidemark;
using test::Desk;

class TablesTest : public QObject {
    Q_OBJECT

    static QList<QStringList> copied(Desk& desk, QWidget& list) {
        QGuiApplication::clipboard()->clear();
        list.setFocus();
        desk.key(Qt::Key_C, Qt::ControlModifier);
        return test::rowsOfCsv(QGuiApplication::clipboard()->text().toUtf8(), '\t');
    }

    static bool isRectangular(const QList<QStringList>& rows) {
        return rows.size() > 1 &&
               std::ranges::all_of(rows, [&](const auto& row) { return row.size() == rows[0].size(); });
    }

private slots:
    void everyListIsCopiedWithItsHeadings() {
        Desk desk;
        test::keepPlanAs(desk, "first");
        for (const char* name : {"modules", "alive", "tensors", "advice", "plans"}) {
            test::showTabOf(desk, name);
            QVERIFY2(isRectangular(copied(desk, desk.find(name))), name);
        }
        desk.trigger("Time by operator type");
        const auto rows = copied(desk, *desk.find("timeTab").findChild<QTableView*>());
        QVERIFY(isRectangular(rows));
        double seconds = 0;
        for (const QStringList& row : rows) seconds += row[rows[0].indexOf("Time (seconds)")].toDouble();
        QCOMPARE(seconds, desk.document.result().evaluation.stepSeconds);
    }

    void exportedSizesAreExactAndNamesLiteral() {
        Desk desk(test::awkwardModel.toStdString());
        test::showTabOf(desk, "alive");
        desk.rightClick(*desk.find<QAbstractItemView>("alive").viewport(), {20, 10});
        desk.willAnswer({desk.folder.filePath("alive")});
        desk.trigger("Export alive");
        const QByteArray file = test::contentOf(desk.folder.filePath("alive.csv"));
        QVERIFY(file.startsWith("\xEF\xBB\xBF"));
        const auto rows = test::rowsOfCsv(file.mid(3));
        QVERIFY(isRectangular(rows));
        Bytes total = 0;
        for (const QStringList& row : rows) total += row[rows[0].indexOf("Size (bytes)")].toLongLong();
        QCOMPARE(total, desk.peak());
        QVERIFY(std::ranges::any_of(rows, [](const QStringList& row) { return row[0].contains(test::awkwardName); }));

        double grouped = 0;
        for (const Sheet::Line& line :
             groupedAliveSheet(desk.document.result(), desk.document.result().runOf({})).lines)
            grouped += std::get<double>(line.cells.back());
        QCOMPARE(grouped, 1.0 * desk.peak());
    }

    void textSurvivesAndNeverBecomesAFormula() {
        const QStringList kept{"a,b", "say \"no\"", "two\nlines", "tab\there", "a;=1", " padded", "größe ×", "1 - 2"};
        const QStringList formulas{"=1+1", "+A1", "-A1", "@SUM(A1)", " =1", "\t=1", "=\"a\",1"};
        Sheet sheet{{{"Text"}, {"Change", Sheet::Unit::Bytes}}};
        for (const QString& text : kept + formulas)
            sheet.lines.push_back({{text.toStdString(), -123456789012345678.0}});
        for (const char delimiter : {',', '\t'}) {
            const auto rows = test::rowsOfCsv(QByteArray::fromStdString(delimitedText(sheet, delimiter)), delimiter);
            QCOMPARE(rows.size(), sheet.lines.size() + 1);
            for (int i = 0; i < sheet.lines.size(); ++i)
                QCOMPARE(rows[i + 1], QStringList({i < kept.size() ? kept[i] : "'" + formulas[i - kept.size()],
                                                   "-123456789012345680"}));
        }
    }
};

TIDEMARK_SUITE(TablesTest)
#include "tables_test.moc"
