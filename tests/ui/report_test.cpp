#include <QXmlStreamReader>

#include "src/document/notebook.h"
#include "src/io/plan_file.h"
#include "tests/ui/exports.h"
#include "ui/theme/words.h"

using namespace tidemark;
using test::Desk;

namespace {

struct ParsedPage {
    QString text;
    QSet<QString> elements, attributes;
    QStringList ids, headings, preformatted;
    bool wellFormed = false;
};

ParsedPage parsedPage(const QString& file) {
    ParsedPage page;
    QXmlStreamReader xml(test::contentOf(file));
    while (!xml.atEnd()) {
        if (xml.readNext() == QXmlStreamReader::Characters) page.text += xml.text().toString() + '\n';
        if (!xml.isStartElement()) continue;
        page.elements << xml.name().toString();
        for (const QXmlStreamAttribute& attribute : xml.attributes()) {
            page.attributes << attribute.name().toString();
            if (attribute.name() == u"id") page.ids << attribute.value().toString();
        }
        if (xml.name() == u"h2")
            page.headings << xml.readElementText();
        else if (xml.name() == u"pre")
            page.preformatted << xml.readElementText();
    }
    page.wellFormed = !xml.hasError();
    return page;
}

}  // namespace

class ReportTest : public QObject {
    Q_OBJECT

    static QString exportReport(Desk& desk, const QString& name) {
        desk.willAnswer({desk.folder.filePath(name)});
        desk.key(Qt::Key_E, Qt::ControlModifier | Qt::ShiftModifier);
        return desk.folder.filePath(name);
    }

private slots:
    void bothFormsSayTheSameAndKeepAwkwardTextLiteral() {
        const QString name = "<i>%1 &amp;</i>", note = "</p><script>x()</script> ]]> a->b 2x3 %2";
        Desk desk(test::awkwardModel.toStdString());
        test::keepPlanAs(desk, name);
        desk.type("Budget", "1%");
        addNote(desk.document, {note.toStdString() + "\nsecond\x01 line"});
        addNote(desk.document, {"Another note"});
        desk.settle();

        const ParsedPage page = parsedPage(exportReport(desk, "review.html"));
        QVERIFY(page.wellFormed);
        QVERIFY(page.text.trimmed().startsWith("awkward_names: memory plan"));
        QCOMPARE(page.headings, QStringList({"What could change", "The plan", "Plans compared", "Where the memory goes",
                                             "Bottlenecks", "Notes", "Assumptions"}));
        QVERIFY(page.elements.contains("svg"));
        QVERIFY(!page.elements.intersects({"script", "i", "a", "img", "image", "link"}));
        QVERIFY(!page.attributes.intersects({"href", "src"}));
        QCOMPARE(QSet(page.ids.begin(), page.ids.end()).size(), page.ids.size());

        const QString pdf = test::pagesOfPdf(exportReport(desk, "review.pdf")).join("");
        for (const QString& words : {name, note, test::awkwardName, bytesText(desk.peak()), QString("does not fit")}) {
            QVERIFY2(page.text.contains(words), qPrintable(words));
            QVERIFY2(pdf.contains(words), qPrintable(words + " in\n" + pdf));
        }
        for (const QString& heading : page.headings) QVERIFY(pdf.contains(heading));
    }

    void thePlanInTheReportIsTheOneOnScreen() {
        Desk desk;
        desk.type("Budget", "70%");
        const ParsedPage page = parsedPage(exportReport(desk, "review.html"));
        QVERIFY(page.preformatted.value(0).contains(R"(tidemark.apply(model, "llama_small-plan.json"))"));
        QFile plan(desk.folder.filePath("plan.json"));
        QVERIFY(plan.open(QIODevice::WriteOnly));
        plan.write(page.preformatted.value(1).toUtf8());
        plan.close();
        QVERIFY(readPlan(plan.fileName().toStdString(), desk.document.model().step) ==
                desk.document.state().marked.plan);
    }

    void whatTheAuthorZoomedOrClickedLeavesNoTrace() {
        Desk desk;
        const QByteArray before = test::contentOf(exportReport(desk, "before.html"));
        desk.clickRow("modules", 0);
        desk.click(*desk.find<QAbstractScrollArea>("timeline").viewport(), {200, 100});
        desk.key(Qt::Key_W);
        const Part selected = desk.document.selection();
        QVERIFY(test::contentOf(exportReport(desk, "after.html")) == before);
        QVERIFY(selected && desk.document.selection() == selected && desk.document.instant());
    }

    void longNotesRunOverPagesAndLoseNoLine() {
        Desk desk(test::awkwardModel.toStdString());
        QStringList lines;
        for (int i = 0; i < 150; ++i) lines << QString("line %1 of the note").arg(i);
        addNote(desk.document, {lines.join('\n').toStdString()});
        const QStringList pages = test::pagesOfPdf(exportReport(desk, "long.pdf"));
        QCOMPARE(pages.join("").split('\n').filter("of the note"), lines);
        for (int page = 0; page < pages.size(); ++page)
            QVERIFY(pages[page].contains(QString("%1 of %2").arg(page + 1).arg(pages.size())));
    }

    void theCommandNeedsNoDisplayAndNamesNoFolder() {
        const QTemporaryDir folder;
        QVERIFY(QDir(folder.path()).mkdir("private-home"));
        const QString home = folder.filePath("private-home/");
        QVERIFY(QFile::copy(test::awkwardModel, home + "net.pt2"));
        QFile device(home + "card.json");
        QVERIFY(device.open(QIODevice::WriteOnly));
        device.write(
            R"({"capacity_bytes": "8 GiB", "bytes_per_second": 1e12, "matrix_flops_per_second": {"float32": 1e13}})");
        device.close();
        for (const QString out : {"report.html", "report.PDF", "window.svg", "window.png"}) {
            QCOMPARE(test::runWithoutDisplay({out.startsWith("report") ? "report" : "render", home + "net.pt2",
                                              "--device", device.fileName(), "--budget", "90%", "-o", home + out}),
                     std::pair(0, QString()));
            const QByteArray content = test::contentOf(home + out);
            QVERIFY(content.size() > 10000 && !content.contains("private-home"));
        }
        const QString pdf = test::pagesOfPdf(home + "report.PDF").join("");
        QVERIFY(pdf.contains("net: memory plan") && !pdf.contains("private-home"));

        const auto [status, message] =
            test::runWithoutDisplay({"report", home + "net.pt2", "-o", home + "report.docx"});
        QVERIFY(status == 2 && message.contains(".html or .pdf") && !QFile::exists(home + "report.docx"));
    }
};

TIDEMARK_SUITE(ReportTest)
#include "report_test.moc"
