#pragma once

#include <QPointF>

#include "src/document/document.h"

class QMenu;
class QPainter;
class QWidget;

// Notes as the graph and the timeline show and edit them. A note's number is its place in State::notes, from one.
namespace tidemark {

inline constexpr double pinRadius = 8;

struct Pin {
    int note = 0;
    QPointF centre;
};

void drawPin(QPainter& painter, const Pin& pin);
/// The note whose pin is there, or -1.
int noteUnder(const std::vector<Pin>& pins, QPointF point);
/// As literal text.
QStringList linesOfNote(const Note& note);
/// The lines of a pin's tool tip.
QStringList describeNote(const Note& note);

/// A note's pin, place and whole text, for a picture. Returns its height, and only measures without a painter.
double drawCallout(QPainter* painter, QPointF corner, double width, const State& state, int note);

/// Asks for the text of an existing note, which may also be removed.
void askToEditNote(QWidget& view, Document& document, int note);
/// Adds a note at the place of `blank`.
void askForNewNote(QWidget& view, Document& document, const Note& blank);
/// Edits the note that is at the same place as `blank`, or else adds one there.
void askForNoteAt(QWidget& view, Document& document, const Note& blank);
/// Adds items to write another note at the place of `blank`, and to edit or remove each of `notes`.
void offerNotes(QMenu& menu, QWidget& view, Document& document, const Note& blank, const std::vector<int>& notes);

}  // namespace tidemark
