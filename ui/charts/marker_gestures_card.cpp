// What the pointer is offered, and the card that tells its effect.
#include <QToolTip>
#include <algorithm>

#include "ui/charts/marker_gestures.h"
#include "ui/theme/words.h"

namespace tidemark {
namespace {

/// A pointer that is only passing gets no card.
constexpr int dwellMilliseconds = 120;

QString checkpointName(const Model& model, int place) {
    if (place <= 0 || place >= model.stages.size()) return "No checkpoint here";
    return "Checkpoint before " + literal(model.stages[place].label);
}

QString holdingText(const CutBytes& cut) {
    if (cut.held == cut.crossing) return "Holds " + bytesText(cut.held) + '.';
    return "Holds " + bytesText(cut.held) + " of the " + bytesText(cut.crossing) + " that cross it.";
}

}  // namespace

void MarkerGestures::hover(std::optional<QPointF> point) {
    pointer_ = point;
    const auto before = std::exchange(offered_, point ? editAt(*point) : std::nullopt);
    if (!offered_ && card_) card_->hide();
    if (offered_ == before) return;
    if (offered_ && offered_->kind == PlanEdit::Kind::Remove)
        surface_.setCursor(places_.lineOf(offered_->at).dx() == 0 ? Qt::SplitHCursor : Qt::SplitVCursor);
    else if (offered_ && offered_->kind == PlanEdit::Kind::Toggle)
        surface_.setCursor(Qt::PointingHandCursor);
    else
        surface_.unsetCursor();
    surface_.update();
    lane_.cancel();
    if (offered_) dwell_.start(card_ && card_->isVisible() ? 0 : dwellMilliseconds);
}

void MarkerGestures::preview() {
    if (!offered_) return;
    QToolTip::hideText();
    if (offered_->kind == PlanEdit::Kind::Remove && offered_->at == 0)
        return showCard({"A spare checkpoint", "Drag it into the model to recompute what it passes."}, {});
    lane_.follow([this, edit = *offered_, state = document_.state()](const Job& job) {
        job.deliver([this, edit, model = state.model, effect = effectOf(edit, state)] {
            if (edit.kind == PlanEdit::Kind::Toggle) {
                const MarkerEditor editor = document_.state().editor();
                const MarkedPlan& marked = document_.state().marked;
                const bool keeps =
                    editor.treatmentOf(marked.plan, editor.stretchAt(marked, edit.at)) == Treatment::Recomputed;
                return showCard({keeps ? "Click to keep this stretch" : "Click to recompute this stretch"}, effect);
            }
            showCard({checkpointName(*model, edit.at),
                      edit.kind == PlanEdit::Kind::Add ? "Double-click to add it. " + holdingText(effect.cut)
                                                       : holdingText(effect.cut) + " Drag to move it.",
                      edit.kind == PlanEdit::Kind::Add ? "" : "Double-click to remove it:"},
                     effect);
        });
    });
}

void MarkerGestures::followResult() {
    if (!drag_) {
        // The edit under the pointer is another now, or has another effect.
        hover(pointer_);
        return preview();
    }
    const Result& result = document_.result();
    if (!drag_->moved || !current || result.model != drag_->start.model) return;
    const bool stands = std::ranges::binary_search(document_.state().marked.markers, *current);
    showCard({checkpointName(*result.model, *current), stands ? holdingText(result.cuts[*current]) : ""},
             EditEffect{drag_->figures, PlanFigures(result.evaluation), document_.remark()});
}

void MarkerGestures::showCard(const QStringList& heading, const std::optional<EditEffect>& effect) {
    if (!card_) card_ = new EffectCard;
    if (pointer_) card_->present(surface_, *pointer_, heading, effect);
}

}  // namespace tidemark
