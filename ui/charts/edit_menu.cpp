#include "ui/charts/edit_menu.h"

#include <QMenu>

#include "ui/charts/effect_card.h"
#include "ui/theme/words.h"

namespace tidemark {

void offerEdit(QMenu& menu, Document& document, const QString& text, const PlanEdit& edit) {
    const EditEffect effect = effectOf(edit, document.state());
    // A finished setup may change the stages under an open menu.
    QAction* action =
        menu.addAction(text + '\t' + effectInBrief(effect), &menu, [&document, edit, model = document.state().model] {
            if (model == document.state().model) document.edit(edit);
        });
    action->setToolTip(toolTipOf(QStringList(text) + effectInLines(effect)));
    menu.setToolTipsVisible(true);
    QObject::connect(&document, &Document::modelChanged, &menu, &QMenu::close);
}

void offerFates(QMenu& menu, Document& document, Range kernels, CallId call) {
    if (document.model().step.backward.empty()) return;
    offerEdit(menu, document, "Recompute this", {.kind = PlanEdit::Kind::Recompute, .kernels = kernels, .call = call});
    offerEdit(menu, document, "Keep this", {.kind = PlanEdit::Kind::Keep, .kernels = kernels});
    if (document.setup().device.hostLinkBytesPerSecond > 0)
        offerEdit(menu, document, "Offload this", {.kind = PlanEdit::Kind::Offload, .kernels = kernels});
    menu.addSeparator();
}

}  // namespace tidemark
