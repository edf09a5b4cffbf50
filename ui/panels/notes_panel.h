#pragma once

#include <QWidget>

#include "src/document/document.h"

namespace tidemark {

class RowList;
struct Row;

/// All the notes, numbered as their pins are. A click goes to a note's place.
class NotesPanel : public QWidget {
public:
    explicit NotesPanel(Document& document);

private:
    void refresh();
    void followCursor();
    Row rowAt(int index) const;
    /// The note that the list's cursor is on; -1 if there is none.
    int chosen() const;
    void goTo(int index);

    Document& document_;
    RowList* list_;
    QList<QAction*> needingNote_;
};

/// Every note in full.
QWidget* pictureOfNotes(const Document& document);

}  // namespace tidemark
