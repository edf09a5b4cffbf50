#pragma once

#include <QWidget>

#include "ui/export/picture.h"
#include "ui/snapshot/open_snapshot.h"

class QComboBox;
class QPushButton;

namespace tidemark {

class Caption;

/// The window's page for a CUDA memory snapshot.
class SnapshotPage : public QWidget {
public:
    /// `toModel` goes to the document's model, or asks for one.
    SnapshotPage(OpenSnapshot& open, const std::function<void()>& toModel);

    /// All below the controls, as it is now.
    Picture picture() const;

protected:
    void showEvent(QShowEvent* event) override;
    void hideEvent(QHideEvent* event) override;

private:
    void rebuild();
    void fillControls();
    void exportPicture();

    OpenSnapshot& open_;
    Caption* name_;
    QComboBox *gpus_, *cards_;
    QWidget *gpuChoice_, *cardChoice_;
    QPushButton* toModel_;
    QWidget* body_ = nullptr;
};

}  // namespace tidemark
