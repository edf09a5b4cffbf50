#pragma once

#include "ui/snapshot/open_snapshot.h"

class QWidget;

namespace tidemark {

/// The answer in large figures and plain sentences.
QWidget* snapshotSummary(OpenSnapshot& open);

}  // namespace tidemark
