#pragma once

#include <QDialog>
#include <optional>

#include "ui/export/picture.h"

class QComboBox;
class QDoubleSpinBox;
class QLabel;

namespace tidemark {

class Caption;

/// How the user wants pictures.
struct PictureStyle {
    enum Format : std::uint8_t { Png, Svg, Pdf };

    std::optional<bool> dark;  ///< As the window, until the user chooses.
    Format format = Png;
    double scale = 2;

    bool isDark() const;
};

/// Shows a picture before it is saved or copied. What the user chooses stays in `style`.
class PictureDialog : public QDialog {
public:
    PictureDialog(QWidget& window, Document& document, View view, PictureStyle& style);

private:
    View view() const;
    void compose();
    void preview();
    void save();

    QWidget& window_;
    Document& document_;
    PictureStyle& style_;
    std::optional<Picture> picture_;
    QComboBox *views_, *themes_, *formats_;
    QDoubleSpinBox* scale_;
    QLabel* preview_;
    Caption* size_;
    QPushButton *copy_, *save_;
};

}  // namespace tidemark
