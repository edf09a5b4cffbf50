#include <QClipboard>
#include <QPlainTextEdit>

#include "src/document/notebook.h"
#include "src/document/notes.h"
#include "tests/ui/exports.h"

using namespace tidemark;
using test::Desk;

class NotesListTest : public QObject {
    Q_OBJECT

    static void writeInDialog(Desk& desk, const QString& words) {
        auto* text = QApplication::activeModalWidget()->findChild<QPlainTextEdit*>();
        QTest::keyClicks(text, words);
        QTest::keyClick(text, Qt::Key_Return);
        desk.settle();
    }

private slots:
    void generalNotesAreAddedEditedCopiedAndRemoved() {
        Desk desk(test::awkwardModel.toStdString());
        test::showTabOf(desk, "notes");
        QVERIFY(!desk.find("editNote").isEnabled());
        for (const char* words : {"=first, <b>", "second"}) {
            desk.click(desk.find("addNote"));
            writeInDialog(desk, words);
        }
        desk.clickRow("notes", 1);
        desk.key(Qt::Key_F2);
        writeInDialog(desk, " thought");
        desk.key(Qt::Key_C, Qt::ControlModifier);
        QCOMPARE(test::rowsOfCsv(QGuiApplication::clipboard()->text().toUtf8(), '\t'),
                 QList<QStringList>({{"Place", "Note"}, {"", "'=first, <b>"}, {"", "second thought"}}));
        for (int press = 0; press < 3; ++press) desk.key(Qt::Key_Delete);
        QVERIFY(desk.document.state().notes.empty() && !desk.find("removeNote").isEnabled());
        desk.undo();
        QCOMPARE(desk.document.state().notes.size(), 1);
    }

    void aClickGoesToTheNotesPlace() {
        Desk desk;
        const Model& model = desk.document.model();
        const Part layer = model.partOf({desk.layer(2), desk.layer(3)});
        const Run instant{model.step.backward.begin + 9};
        addNote(desk.document, noteOn(model, layer, "on a layer"));
        addNote(desk.document, noteAt(model, instant, "at an instant"));
        test::showTabOf(desk, "compare");
        test::showTabOf(desk, "notes");
        desk.clickRow("notes", 0);
        QVERIFY(desk.document.selection() == layer && desk.find("graph").isVisible());
        desk.key(Qt::Key_Down);
        desk.key(Qt::Key_Return);
        QCOMPARE(desk.document.instant().value_or(Run()).kernel, instant.kernel);
    }
};

TIDEMARK_SUITE(NotesListTest)
#include "notes_list_test.moc"
